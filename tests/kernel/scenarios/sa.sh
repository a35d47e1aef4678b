#!/bin/bash
# The SA over the kernel's RMPP, with a GRH, and as osmtest sees it.

# shellcheck source=tests/kernel/lib.sh
. tests/kernel/lib.sh

table() {
	saquery -C "${device[host31]}" -t 20000 "$1"
}

# Whether five requests get the table as it was without loss. A request that is itself lost fails,
# and is made again; a table that differs is never excused.
survives_loss() {
	local tries whole=0

	for ((tries = 0; tries < 15 && whole < 5; tries++)); do
		table "$1" >lossy.out 2>>saquery.log || continue
		cmp "$1.out" lossy.out || return
		whole=$((whole + 1))
	done
	((whole == 5))
}

flow() {
	check "osmtest -f $*" prints 'TEST .* PASS' osmtest -g "$(guid host31)" -t 5000 -l osmtest.out -f "$@"
}

configure <<<$'[sa]\nallow_proxy_joins = yes\n[security]\nsa_key = 0x1' # osmtest needs both
fabric_start host0 host9 host31
manager_start
eventually "hosts work" hosts_work

# 32 hosts, and 12 switches with ports 0 to 8.
table NR >NR.out
equal "saquery lists every node" "$(grep -c 'Record dump' NR.out)" 44
table PIR >PIR.out
equal "every port" "$(grep -c 'Record dump' PIR.out)" 140
equal "and every path, in over 600 segments" "$(table PR | grep -c 'Record dump')" $((44 * 44))

ibsmlab noise gmp-loss 5%
check "the nodes arrive whole when 5% of segments and ACKs are lost" survives_loss NR
check "so do the ports" survives_loss PIR
ibsmlab noise gmp-loss 0

flow c
flow v
flow q
flow s
flow m -M2

# The kernel addresses such a port's requests to the SA's well-known GUID, and takes no reply that
# lacks a GRH.
host_off host9
echo yes >/sys/module/ibsmlab/parameters/require_grh
ibsmlab power-on host9
host_up host9
echo no >/sys/module/ibsmlab/parameters/require_grh
eventually "a port that needs a GRH joins its broadcast group" prints LOWER_UP at host9 ip link show ib0
eventually "and is told its paths" at host9 cm_probe route "$cm_port" "${ipv4[host31]}"
no_violations
