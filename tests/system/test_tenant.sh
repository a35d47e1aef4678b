#!/bin/bash
# A tenant with root on one host tries the standard tools, on a fabric that has only partitions
# configured. Each is tried on an open fabric too, to show that it would otherwise get through.
# shellcheck source=tests/system/lib.sh
. "$srcdir/tests/system/lib.sh"

command -v opensm >/dev/null || skip "opensm is not installed"
export OSM_CACHE_DIR=$work OSM_TMP_DIR=$work
printf 'force_log_flush TRUE\n' >opensm.conf

ask() {
	ibsmctl --socket "$work/sm.sock" "$@"
}

# start SECURITY...: host2 and host3 are the tenant red, and host4 is blue.
start() {
	lab_start fat2,radix=4
	rm -rf sm.state
	printf '%s\n' "[partition red]" "pkey = 0x11" "full = 0x0200c90300000009, 0x0200c9030000000d" \
		"[partition blue]" "pkey = 0x12" "full = 0x0200c90300000011" "[security]" "$@" >sm.conf
	ibsmd_start sm host0
	ibsmd_wait_up sm
}

sees_blue() {
	prints host4 on host2 saquery -t 100 "$@" NR
}

maps_the_fabric() {
	prints spine0 on host2 ibnetdiscover -t 20
}

# host3 is on port 2 of the tenant's own leaf.
cuts_a_link() {
	on host2 ibportstate -t 20 -D 0,1 2 disable &>/dev/null
}

start_opensm() {
	spawn opensm become host2 opensm -F opensm.conf -f "$work/opensm-file.log" -p 15
}

start "protect = no" "sa_key = 0x1"
eventually "open: saquery lists other tenants" sees_blue --smkey 1
eventually "open: ibnetdiscover maps the fabric" maps_the_fabric
eventually "open: ibportstate cuts a link" cuts_a_link
start_opensm
eventually "open: opensm is handed mastership" logged sm 'handing mastership over'
ibsmd_stop sm
stop_all

start
check "saquery lists the tenant's own hosts" prints host3 on host2 saquery NR
check "but no other tenant" not sees_blue
check "nor with the well-known key" not sees_blue --smkey 1
check "ibnetdiscover maps nothing" not maps_the_fabric
check "ibportstate cuts no link" not cuts_a_link
check "so the neighbour is still there" ask path host2 host3
start_opensm
eventually "opensm raises an alarm that names its host" prints 'host2 port 1 cannot prove' ask status
check "and is handed nothing" not logged sm 'handing mastership over'
ibsmd_stop sm
stop_all

# On ibsim no M_Key is checked, as if the tenant had them all. It still cannot prove the secret.
sim_start fat2,radix=4
rm -rf sm.state
ibsmd_start sm host0
ibsmd_wait_up sm
ibsmd_stop sm
start_opensm
eventually "while ibsmd is down, opensm makes itself master" logged opensm 'MASTER state'
ibsmd_start sm host0
eventually "a restarted ibsmd names it" prints 'host2 port 1 cannot prove' ask status
check "and does not stand by" prints '^state +master' ask status
ibsmd_stop sm
