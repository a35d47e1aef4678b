#!/bin/bash
# The soft HCA under libibumad and the standard tools, and ibsmlab's commands.

# shellcheck source=tests/system/lib.sh
. "${srcdir:-.}/tests/system/lib.sh"

# refused PATTERN COMMAND...: whether the command fails, and says why.
refused() {
	local output

	! output=$("${@:2}" 2>&1) && grep -Eq -- "$1" <<<"$output"
}

cabling() {
	"$builddir/tests/system/topology" "$1" | grep -Eo '^\[[0-9]+\].*"[SH]-[0-9a-f]+"\[[0-9]+\]' | sort
}

lab_start fat2,radix=4
check "the judge fails a fabric with no manager" refused 'no manager' lab_do check
printf '[partition default]\nfull = all\n[partition jobs]\npkey = 0x10\nfull = all\n[security]\nprotect = no\n' >sm.conf
ibsmd_start sm host0
ibsmd_wait_up sm
check "the judge passes it once it is up" lab_do check
check "libibumad sees what the kernel would show" on host5 "$builddir/tests/lab/umad_check"

check "ibstat" prints 'State: Active' on host3 ibstat
check "a program can run on a switch" prints 'Switch .lab0' on spine1 ibstat
on host3 ibnetdiscover >found.topo
equal "ibnetdiscover finds the cabling" "$(cabling found.topo)" "$(cabling fat2,radix=4)"
check "iblinkinfo and dump_fts" fabric_works
far=$(on host7 ibstat | awk '/Base lid/ { print $3 }')
near=$(on host3 ibstat | awk '/Base lid/ { print $3 }')
check "ibtracert" prints 'To ca .* "host7"' on host3 ibtracert "$near" "$far"
lab_do counter host7 symbol-errors 77
check "perfquery" prints 'SymbolErrorCounter:\.+77$' on host3 perfquery "$far"
check "perfquery resets" prints 'SymbolErrorCounter:\.+0$' on host3 sh -c "perfquery -R $far; perfquery $far"

lab_do degrade leaf1 spine0 1xSDR
eventually "a degraded link shows" prints '1X +2.5 Gbps +Active' on host3 iblinkinfo
lab_do link-down leaf2:3
check "a pulled cable shows" prints 'Down/ Polling' on host3 iblinkinfo
eventually "and is routed around" lab_do check
check "ibsmd has made no violation" lab_do violations

check "hardware refuses what ibsim forgives" refused 'set portinfo failed' on host3 ibportstate "$far" 1 arm
check "and the lab records it" refused 'host7 port 1: illegal Set of PortInfo: Armed, from Active' lab_do violations
lab_do reset
check "until it is reset" lab_do violations

check "an unknown node is named" refused '"nobody"' on nobody true
check "a bad argument is named" refused 'link-down: .*"leaf0:9"' lab_do link-down leaf0:9
check "a second server is refused" refused 'in use' ibsmlab serve pair --socket "$work/lab.sock"
lab_do power-off host6
check "a node that is off has no device" equal devices "$(on host6 ibstat -l)" ""
ibsmd_stop sm
signal fabric TERM
reap fabric
equal "the server ends cleanly" "$exit_status" 0
check "and removes its socket" not test -e "$work/lab.sock"

spawn early ibsmlab stats --socket "$work/late.sock"
spawn late ibsmlab serve pair --socket "$work/late.sock"
reap early
equal "a command waits for a server that is starting" "$exit_status" 0
