#!/bin/bash
# A manager that we did not write works on the lab, and mastership passes between it and ibsmd.

# shellcheck source=tests/system/lib.sh
. "${srcdir:-.}/tests/system/lib.sh"

command -v opensm >/dev/null || skip "opensm is not installed"
export OSM_CACHE_DIR=$work OSM_TMP_DIR=$work
printf 'force_log_flush TRUE\nsminfo_polling_timeout 500\n' >opensm.conf

# opensm_start NODE PRIORITY
opensm_start() {
	spawn opensm become "$1" opensm -F opensm.conf -f "$work/opensm-file.log" -p "$2"
}

# OpenSM's default routes have a credit loop once a cable is out.
master_has_priority() {
	prints "priority $1 state 3" on host9 sminfo && lab_do check allow-credit-loops
}

lft_writes() {
	lab_do stats | awk '$1 == "lft-writes" { print $2 }'
}

lab_start fat2,radix=8
opensm_start host0 5
eventually "OpenSM brings the fabric up" master_has_priority 5
equal "saquery lists every node" "$(on host9 saquery NR | grep -c 'NodeRecord dump')" 44
check "OpenSM has made no violation" lab_do violations

# OpenSM writes its repair in no order, which sometimes closes a forwarding loop for a moment.
lab_do link-down leaf3 spine1
eventually "OpenSM hears of a failed cable" lab_do check allow-credit-loops
before=$(lids)

ibsmd_start sm host20 --priority 1
eventually "ibsmd is its standby" logged sm 'now standby'
ibsmd_stop sm

lab_do reset
ibsmd_start sm host20 --priority 9
eventually "OpenSM hands over to a better ibsmd" master_has_priority 9
ibsmd_wait_up sm
check "which takes the credit loop out" lab_do check
check "writes the block of each of 12 switches back" test "$(lft_writes)" -ge 12
check "and makes few other writes" test "$(lft_writes)" -le 16
check "and makes no violation" lab_do violations

ibsmd_stop sm
eventually "a stopped ibsmd gives mastership back" master_has_priority 5

ibsmd_start sm host20 --priority 1
eventually "ibsmd is standby again" logged sm 'now standby'
signal opensm KILL
reap opensm
eventually "it takes over from a dead OpenSM" master_has_priority 1

opensm_start host0 5
eventually "and hands over to one that returns" master_has_priority 5
equal "no LID has changed" "$(lids)" "$before"
ibsmd_stop sm
