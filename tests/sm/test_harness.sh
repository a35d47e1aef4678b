#!/bin/sh
# The harness itself: a seed replays a run exactly, and a scenario can fail.
set -eu

replay() {
	IBSM_TEST_LOG=2 tests/sm/random_faults "$1" 2>&1 | cksum
}

# fails PATTERN LINE...: whether a scenario that ends with these lines fails, and says why.
fails() {
	pattern=$1
	shift
	! output=$(printf '%s\n' 'fabric fat2,radix=4' 'start host0' settle "$@" |
		tests/sm/scenario /dev/stdin 2>&1) && echo "$output" | grep -- "$pattern"
}

test "$(replay 5)" = "$(replay 5)"
test "$(replay 5)" != "$(replay 6)"
fails ':4: expected masters = 2, but it is "1"' 'expect masters = 2'
fails 'not settled.*dead end' 'set-route leaf1 host7 255' 'settle 1s'
fails 'recorded a violation' 'set-route leaf0 host1 3' 'set-route spine0 host1 1' \
	'degrade leaf0:4 4xNDR' 'run 1s'
fails 'no manager is running' 'kill host0' 'settle 1s'
fails 'cannot fail' 'expect smps >= 0'

# An excuse covers one kind, at the nodes that it names.
for excuse in 'illegal-set leaf0 spine0' 'forwarding-loop leaf1' nothing; do
	fails 'recorded a violation' "excuse $excuse" 'set-route leaf0 host1 3' \
		'set-route spine0 host1 1' 'degrade leaf0:4 4xNDR' 'run 1s'
done
