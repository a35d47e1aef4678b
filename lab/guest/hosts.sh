# shellcheck shell=bash
# For the guest: a lab whose chosen adapters are hosts, each with IPoIB in a network namespace.
#
# The first host has the device lab0 and the addresses 10.0.0.1 and fd00::1, the second lab1,
# 10.0.0.2 and fd00::2, and so on. All share the guest's kernel and files.

export IBSMLAB_SOCKET=/run/ibsmlab.sock
hosts=()
declare -A device ipv4 ipv6 # by host

# at HOST COMMAND...
at() {
	[[ -n ${device[$1]:-} ]] || { echo "at: $1 is not one of the guest's hosts" >&2; return 1; }
	nsenter --net="/run/netns/${device[$1]}" "${@:2}"
}

# The kernel's interface for a device, while no host has it. Its address ends in the port's GUID.
interface_of() {
	local gid address file

	read -r gid <"/sys/class/infiniband/$1/ports/1/gids/0" || return
	gid=${gid//:/}
	for file in /sys/class/net/ib*/address; do
		read -r address <"$file" || continue
		if [[ ${address//:/} == *"${gid:16}" ]]; then
			basename "${file%/address}"
			return
		fi
	done
	return 1
} 2>/dev/null

# interface_restart HOST
interface_restart() {
	at "$1" ip -batch - <<-END
		link set lo up
		link set ib0 down
		link set ib0 up
		address replace ${ipv4[$1]}/24 dev ib0
		address replace ${ipv6[$1]}/64 dev ib0
	END
}

# host_up HOST: waits for its device, and configures ib0.
host_up() {
	local name=${device[$1]} interface deadline=$((SECONDS + 120))

	until interface=$(interface_of "$name"); do
		((SECONDS < deadline)) || { echo "$name did not appear" >&2; return 1; }
		sleep 0.1
	done
	[[ -e /run/netns/$name ]] || ip netns add "$name"
	ip link set "$interface" netns "$name" name ib0
	interface_restart "$1"
}

# lab_up TOPOLOGY HOST...: the lab runs as ibsmlab.service.
lab_up() {
	local host number=0

	hosts=("${@:2}")
	for host in "${hosts[@]}"; do
		device[$host]=lab$number
		number=$((number + 1))
		ipv4[$host]=10.0.0.$number
		ipv6[$host]=fd00::$number
	done
	modprobe --all ib_umad ib_ipoib rdma_ucm
	systemd-run --quiet --collect --same-dir --unit=ibsmlab \
		ibsmlab serve "$1" --socket "$IBSMLAB_SOCKET" "${hosts[@]/#/--kernel=}"
	until ibsmlab stats >/dev/null 2>&1; do
		if ! systemctl --quiet is-active ibsmlab; then
			journalctl --output=cat --identifier=ibsmlab >&2
			return 1
		fi
	done
	for host in "${hosts[@]}"; do
		host_up "$host" || return
	done
	udevadm settle
}
