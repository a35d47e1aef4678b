# shellcheck shell=bash
# For scenarios in the guest, which run the installed ibsmd under systemd and ask what hosts see.
#
# The fabric has 4 spines, and 8 leaves of 4 hosts. Of the hosts that the kernel gets, the first
# runs ibsmd.service, and the second may run ibsmd@lab1.service.

# shellcheck source=lab/guest/hosts.sh
. /opt/guest/hosts.sh
# shellcheck source=tests/system/lib.sh
. tests/system/lib.sh

PATH=$srcdir/tests/kernel:$PATH
patience=30 # by the guest's clock, which a busy machine does not affect
pause=2
cm_port=7471
nvme_port=4420
started=$(date +@%s.%6N)

# fabric_start HOST...: the kernel gets these.
fabric_start() {
	local host

	lab_up fat2,radix=8 "$@"
	for host in "${hosts[@]}"; do
		spawn "listener-$host" nsenter --net="/run/netns/${device[$host]}" \
			cm_probe listen "$cm_port" "$nvme_port"
	done
}

# host_off HOST
host_off() {
	ibsmlab power-off "$1"
	patience=90 eventually "the kernel removes $1's device" not test -e "/sys/class/infiniband/${device[$1]}"
}

quietly() {
	"$@" >/dev/null 2>&1
}

# The managers

# configure: gives both managers the file on standard input.
configure() {
	tee /etc/ibsmd/lab1.conf >/etc/ibsmd/ibsmd.conf
}

# property UNIT NAME
property() {
	systemctl show --value --property="$2" "$1"
}

# says UNIT PATTERN: whether the unit's status line matches.
says() {
	prints "$2" property "$1" StatusText
}

# journal_has UNIT PATTERN
journal_has() {
	journalctl --quiet --since="$started" --unit="$1" --grep="$2" >/dev/null
}

manager_start() {
	systemctl start ibsmd
	eventually "ibsmd.service brings the subnet up" says ibsmd 'the subnet is up'
}

# It has the higher GUID, and so the worse claim.
standby_start() {
	systemctl start ibsmd@lab1
	eventually "ibsmd@lab1.service stands by" says ibsmd@lab1 standby
}

standby_is_in_step() {
	prints '^ibsm_standby_in_step.* 1$' ibsmctl metrics
}

# With no chance to hand over, and no restart.
manager_kill() {
	systemctl kill --signal=KILL ibsmd
	systemctl stop ibsmd
	eventually "the standby takes over from a killed master" says ibsmd@lab1 'the subnet is up'
}

# The fabric

# attribute HOST NAME: of its port, as its kernel has it.
attribute() {
	echo "$(<"/sys/class/infiniband/${device[$1]}/ports/1/$2")"
}

lid() {
	echo $(($(attribute "$1" lid)))
}

guid() {
	local gid

	gid=$(attribute "$1" gids/0)
	gid=${gid//:/}
	echo "0x${gid:16}"
}

# spine_between FROM TO: the one that the switches' tables send packets through.
spine_between() {
	ibtracert -C "${device[$1]}" "$(lid "$1")" "$(lid "$2")" | grep -o 'spine[0-9]*'
}

lab_count() {
	ibsmlab stats | awk -v name="$1" '$1 == name { print $2 }'
}

# What hosts experience. Each check prints what is wrong.

# addresses_of HOST...
addresses_of() {
	local host

	for host; do
		echo "${ipv4[$host]} ${ipv6[$host]}"
	done
}

# pings FROM ADDRESS...: with packets of $ip_mtu bytes over IPv6, which cannot be fragmented.
ip_mtu=2044
pings() {
	at "$1" fping --unreach --retry=1 --interval=1 --dontfrag --size=$((ip_mtu - 48)) "${@:2}"
}

# all_nodes_answer FROM COUNT: whether just that many hosts answer a ping to ff02::1. ping stops at
# the first answer to its last request, so only the first request is heard out.
all_nodes_answer() {
	local answers

	answers=$(at "$1" ping -n -c 2 -i 0.25 -W 1 ff02::1%ib0 | grep -c 'icmp_seq=1 ')
	((answers == $2)) || { echo "$answers of $2 hosts answered $1 at ff02::1"; return 1; }
}

connects() {
	at "$1" cm_probe connect "$cm_port" "${@:2}"
}

# reaches FROM TO...
reaches() {
	local addresses

	read -d '' -ra addresses < <(addresses_of "${@:2}")
	pings "$1" "${addresses[@]}" && connects "$1" "${addresses[@]}" >/dev/null && return
	echo "$1 does not reach all of: ${*:2}"
	return 1
}

# hosts_work [HOST]...: whether each reaches each other, and no one else hears their multicast.
hosts_work() {
	local from to others

	(($#)) || set -- "${hosts[@]}"
	for from; do
		others=()
		for to; do
			[[ $to == "$from" ]] || others+=("$to")
		done
		all_nodes_answer "$from" $# && reaches "$from" "${others[@]}" || return
	done
}

no_violations() {
	check "the lab has seen no violation" ibsmlab violations
}
