#!/bin/bash
# .ci/layers passes a small tree that obeys its table, and names each fault that is planted in it.
set -euo pipefail

layers=$(cd "${srcdir:-.}" && pwd)/.ci/layers
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
mkdir -p "$work/clean/docs/internals"
cd "$work/clean"

cat >docs/internals/architecture.md <<'END'
| Folder | Job | May use |
|---|---|---|
| `util/` | Tools | |
| `sm/subnet/` | The model | `util/` |
| `sm/`, `sm/parts/` | The manager | `sm/subnet/` and what it uses |
| `sm/sa/` | An observer | `sm/sm.h` |
| `sm/daemon/` | The process | `sm/`, libevent |
| `lab/` | The lab, with a row that allows too much | `sm/` |
| `ctl/` | The tool | `util/` |
END

# unit FILE FUNCTION [CALLEE]...: writes and compiles a file with one function.
unit() {
	local file=$1 function=$2 callee
	shift 2
	mkdir -p "${file%/*}" "build/${file%/*}"
	{
		for callee; do echo "void $callee(void);"; done
		echo "void $function(void) {"
		for callee; do echo "$callee();"; done
		echo "}"
	} >"$file"
	cc -c -o "build/${file%.c}.o" "$file"
}

# Starts again from the clean tree.
afresh() {
	cd "$work" && rm -rf planted && cp -r clean planted && cd planted
}

refused() {
	local output

	if output=$("$layers" build 2>&1) || ! grep -- "$1" <<<"$output"; then
		echo "FAIL: expected \"$1\", and got: $output"
		exit 1
	fi
}

unit util/text.c text
unit sm/subnet/subnet.c subnet text
unit sm/sm.c sm_public subnet text
unit sm/round.c sm_private
echo 'void sm_public(void); /* not sm_private() */' >sm/sm.h
unit sm/sa/sa.c sa sm_public
unit sm/daemon/loop.c loop sm_private event_add
unit ctl/main.c ctl text
echo 'struct twin {};' >util/text.h
for n in 1 2 3 4 5 6; do
	unit sm/step$n.c step$n step$((n % 6 + 1))
done
"$layers" build

afresh
unit util/up.c up subnet
refused '^util/up.c: uses subnet of sm/subnet/subnet.c, which the row of util/'

afresh
unit sm/daemon/skip.c skip subnet
refused '^sm/daemon/skip.c: uses subnet of'

afresh
unit sm/sa/pry.c pry sm_private
refused '^sm/sa/pry.c: uses sm_private of sm/round.c'

afresh
unit sm/ping.c ping pong
unit sm/parts/pong.c pong ping
refused 'cycle of 2 files, but no cycle may cross a folder'
refused 'sm/ping.c uses pong of sm/parts/pong.c'

afresh
unit sm/step6.c step6 step7
unit sm/step7.c step7 step1
refused '^sm/step1.c: is in a cycle of 7 files'

afresh
unit sm/new/new.c new
refused '^sm/new/new.c: sm/new/ has no row'

afresh
echo '#include "sm/sm.h"' >>util/text.h
echo '#include "util/text.h"' >>ctl/main.c
refused '^ctl/main.c: includes sm/sm.h, .* nothing from sm/'

afresh
unit lab/judge.c judge sm_public
refused '^lab/judge.c: uses sm_public of sm/sm.c, but the lab may not'

afresh
unit sm/timer.c timer event_add
refused '^sm/timer.c: uses event_add, .* libevent'

afresh
mkdir tests
echo 'struct twin {};' >tests/test_twin.c
refused 'struct twin is in tests/test_twin.c too'

afresh
rm build/sm/sm.o
refused 'sm.o is missing'
