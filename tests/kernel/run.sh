#!/bin/bash
# Runs in the guest: the named scenarios, or all of them, each on a clean machine.

cd "$(dirname "$0")/../.." || exit
# shellcheck source=tests/kernel/log.sh
. tests/kernel/log.sh
export SYSTEMD_PAGER='' SYSTEMD_COLORS=0
failed=()

clean_machine() {
	systemctl stop ibsmd 'ibsmd@*' ibsmlab 2>/dev/null
	systemctl reset-failed
	ip -all netns delete
	until [[ -z $(ls /sys/class/infiniband) ]]; do
		sleep 5 # IPoIB tries to leave its groups, with no manager to answer
	done
	rm -rf /var/lib/ibsmd* /etc/ibsmd
	cp -a /tmp/installed-configuration /etc/ibsmd
}

run_scenario() {
	local status=0

	echo "--- $1"
	if ! bash "tests/kernel/scenarios/$1.sh"; then
		status=1
		journalctl --lines=40 --output=short-monotonic --no-hostname \
			SYSLOG_IDENTIFIER={ibsmd,ibsmlab,ibsmctl,kernel}
	fi
	clean_machine
	kernel_log_is_clean || status=1
	((status == 0)) || failed+=("$1")
}

(($#)) || set -- service repair continuity tenants replication sa planted opensm
echo "Linux $(uname -r), $(systemctl --version | head -n 1), $(ibsmd --version)"
cp -a /etc/ibsmd /tmp/installed-configuration
# Boot has warnings about the emulated machine. An oops or a WARN() would have stopped the guest.
dmesg --clear
for scenario; do
	run_scenario "$scenario"
done
if ((${#failed[@]})); then
	echo "Failed on the real kernel: ${failed[*]}"
	exit 1
fi
echo "Passed on the real kernel: $*"
