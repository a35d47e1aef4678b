#!/bin/bash
# Two tenants and their storage, with the default protection and QoS, before and after a failover.

# shellcheck source=tests/kernel/lib.sh
. tests/kernel/lib.sh

red=(host8 host31)
blue=(host9 host30)
storage_server=host12

storage_address() {
	echo "${ipv4[$1]/#10.0.0./10.0.1.}"
}

# child_up HOST PKEY ADDRESS: an interface in another partition.
child_up() {
	at "$1" ip -batch - <<-END
		link add link ib0 name ib0.$2 type ipoib pkey 0x$2
		link set ib0.$2 up
		address add $3/24 dev ib0.$2
	END
}

# tell HOST INTERFACE ADDRESS OWNER: gives a host another's link address, so that it needs no ARP.
tell() {
	local link_address

	link_address=$(at "$4" ip -json link show "$2" | jq -r '.[0].address')
	at "$1" ip neighbour replace "$3" lladdr "$link_address" dev "$2"
}

# introduce HOST HOST
introduce() {
	tell "$1" ib0 "${ipv4[$2]}" "$2"
	tell "$1" ib0.8010 "$(storage_address "$2")" "$2"
}

# is_cut_off FROM ADDRESS...
is_cut_off() {
	local address

	[[ -z $(at "$1" fping --alive --retry=1 "${@:2}") ]] || return
	for address in "${@:2}"; do
		prints 'the path query failed' not connects "$1" "$address" || return
	done
}

uses_storage() {
	local host server

	server=$(storage_address $storage_server)
	for host; do
		pings "$host" "$server" && prints 'P_Key 0x[08]010' connects "$host" "$server" || return
	done
}

# pkeys HOST: the one at index 0, and then the others in order of value.
pkeys() {
	local table=/sys/class/infiniband/${device[$1]}/ports/1/pkeys

	{ cat "$table/0" && sort "$table"/[1-9]*; } | grep -v 0x0000 | xargs
}

# gets_sl FROM TO PORT SL
gets_sl() {
	prints "SL $4," at "$1" cm_probe connect "$3" "${ipv4[$2]}" &&
		prints "SL $4," at "$1" cm_probe connect "$3" "${ipv6[$2]}"
}

# host8 asks its switch to disable host9's port.
set_is_refused() {
	local refusals

	refusals=$(lab_count m-key-refusals)
	not ibportstate -C "${device[host8]}" -D 0,1 2 disable >/dev/null 2>&1 &&
		(($(lab_count m-key-refusals) > refusals)) && prints ACTIVE attribute host9 state
}

# sa_hides ASKER HOST: even if the asker gives OpenSM's default key.
sa_hides() {
	saquery -C "${device[$1]}" NR >nodes.out && grep -q "$(guid "$1")" nodes.out || return
	saquery -C "${device[$1]}" --smkey 1 NR >>nodes.out 2>&1
	not grep "$(guid "$2")" nodes.out
}

judge_tenants() {
	eventually "red hosts reach each other, and nobody else hears them" hosts_work "${red[@]}"
	eventually "so do blue hosts" hosts_work "${blue[@]}"
	eventually "both reach the storage server" uses_storage host8 host9
	check "red does not reach blue, in its own partition or in the storage's" \
		is_cut_off host8 "${ipv4[host9]}" "$(storage_address host9)"
	check "nor blue red" is_cut_off host9 "${ipv4[host8]}" "$(storage_address host8)"
	equal "a red host holds its own key first, and not blue's" "$(pkeys host8)" "0x8101 0x0010 0x7fff"
	check "a red connection has red's SL" gets_sl host8 host31 "$cm_port" 1
	check "a blue one has the default" gets_sl host9 host30 "$cm_port" 0
	check "one to the NVMe port has its rule's" gets_sl host9 host30 "$nvme_port" 3
	check "a host cannot write to its switch" set_is_refused
	check "nor read it" not quietly smpquery -C "${device[host8]}" -D nodeinfo 0,1
	check "the SA tells the storage server nothing of a host that is not its client" \
		sa_hides $storage_server host31
}

fabric_start host0 host4 $storage_server "${red[@]}" "${blue[@]}"
configure <<-END
	[partition default]
	limited = all

	[partition red]
	pkey = 0x0101
	full = $(guid host8), $(guid host31)
	index0 = yes

	[partition storage]
	pkey = 0x0010
	full = $(guid $storage_server)
	limited = $(guid host8), $(guid host9)

	[class red]
	sl = 1
	share = 30%

	[class nvme]
	sl = 3
	share = 30%

	[rule nvme]
	class = nvme
	protocol = nvme-of

	[rule red]
	class = red
	partition = red
END
manager_start
systemctl start ibsmd@lab1
eventually "a standby that lacks the secret says so" says ibsmd@lab1 secret
install -m 600 -o ibsmd -g ibsmd /var/lib/ibsmd/secret /var/lib/ibsmd-lab1/
eventually "it gets in step once it has the file" standby_is_in_step
check "blue is made at run time" quietly ibsmctl partition add blue --pkey 0x0102 --exclusive --index0 \
	"$(guid host9)" "$(guid host30)"
equal "its key takes index 0 from the default one, which is the only harm" \
	"$(ibsmlab violations 2>/dev/null | sed 's/.*: //; s/to [12] //' | uniq -c | xargs)" \
	"2 a P_Key moved from index 0 on an Active port"
ibsmlab reset
# ib0 follows the key at index 0, but Linux moves its IPv6 groups only when it is next brought up.
for host in "${red[@]}" "${blue[@]}"; do
	interface_restart "$host"
done
for host in $storage_server host8 host9; do
	child_up "$host" 8010 "$(storage_address "$host")"
done
introduce host8 host9
introduce host9 host8

judge_tenants
manager_kill
judge_tenants
no_violations
