#!/bin/bash
# The real daemon, with state files that are unreadable, damaged or cannot be saved.
# shellcheck source=tests/system/lib.sh
. "$srcdir/tests/system/lib.sh"

host2=0x0200c90300000009

ask() {
	ibsmctl --socket "$work/sm.sock" "$@"
}

check_config() {
	ibsmd --check --config sm.conf --state-dir sm.state
}

# The names and contents of the state files.
state_image() {
	find sm.state -type d -print -o -exec cksum {} + | sort
}

# is_refused CAUSE: by the start and by --check, which both leave every file as it is.
is_refused() {
	local before

	before=$(state_image)
	ibsmd_start sm host0
	reap sm
	((exit_status == 1)) && logged sm "$1" && not check_config 2>check.log && logged check "$1" &&
		[[ $(state_image) == "$before" ]]
}

start() {
	ibsmd_start sm host0
	await prints '^converged +yes' ask status || fail "ibsmd did not converge"
}

lab_start fat2,radix=4
printf '%s\n' "[partition default]" "limited = all" >sm.conf

# A directory in the way of its draft makes a save fail, as on a full disk, even for root.
mkdir -p sm.state/isolation.new
start
eventually "a failed save raises an alarm" prints 'cannot save state file isolation' ask status
rmdir sm.state/isolation.new
eventually "and is retried" logged sm 'alarm cleared'
check "until the file is there" grep -q ' yes$' sm.state/isolation
ask partition add job --pkey 0x42 "$host2" >/dev/null
ask drain leaf1 3 >/dev/null
ibsmd_stop sm

for name in lids partitions isolation drains; do
	mv "sm.state/$name" whole
	mkdir "sm.state/$name"
	check "a directory for $name" is_refused "state file $name cannot be read: Is a directory"
	rmdir "sm.state/$name"
	sed '1s/ 2$/ 3/' whole >"sm.state/$name"
	check "a later version of $name" is_refused "state file $name .* format version 3"
	mv whole "sm.state/$name"
done

cp sm.state/partitions whole
truncate -s 40 sm.state/partitions
check "--check warns of damage" prints 'warning: state file partitions is damaged' check_config
start
check "damage raises an alarm" prints 'partitions is damaged' ask status
check "and the tenant keeps its key" ask path host2 host2 --pkey 0x42
cp whole sm.state/partitions
eventually "a restored file is taken up" logged sm 'alarm cleared'
check "with its partition" prints '^job ' ask partitions
ibsmd_stop sm

: >sm.state/partitions
start
check "one command gives a damaged file up" ask discard partitions
check "and the tenant with it" not ask path host2 host2 --pkey 0x42
check "which ends the alarm" prints '^ibsm_alarm 0' ask metrics
ibsmd_stop sm
