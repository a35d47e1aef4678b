#!/bin/bash
# The package's units, udev rule and user, under systemd.

# shellcheck source=tests/kernel/lib.sh
. tests/kernel/lib.sh

has_priority() {
	prints "priority $1 state 3" sminfo -C "${device[host31]}"
}

has_restarted() {
	(($(property ibsmd NRestarts) >= $1))
}

# as_nobody GROUP COMMAND...
as_nobody() {
	setpriv --reuid=nobody --regid="$1" --clear-groups "${@:2}"
}

equal "the package leaves the service disabled" "$(property ibsmd UnitFileState)" disabled
equal "and stopped" "$(property ibsmd ActiveState)" inactive

modprobe --remove ib_umad
check "the service is ready before any device exists" systemctl start ibsmd
check "it has loaded ib_umad" test -d /sys/module/ib_umad
eventually "it says that it waits" says ibsmd 'waiting for a port'
first_process=$(property ibsmd MainPID)
sleep 40 # longer than the watchdog allows

fabric_start host0 host4 host31
eventually "it brings the subnet up once the device appears" says ibsmd 'the subnet is up'
equal "in the same process" "$(property ibsmd MainPID)" "$first_process"
equal "which runs as its own user" "$(stat -c %U "/proc/$first_process")" ibsmd
equal "to whom udev has given the devices" "$(stat -c %U /dev/infiniband/{umad,issm}0 | uniq)" ibsmd
eventually "hosts work" hosts_work
check "its group may use ibsmctl" prints master as_nobody ibsmd ibsmctl status
check "others may not" prints 'Permission denied' not as_nobody nogroup ibsmctl status

configure <<<$'[manager]\npriority = 7'
check "a reload succeeds" systemctl reload ibsmd
check "and is in force when it returns" has_priority 7
configure <<<$'[manager]\npriority = 99'
check "a reload of a bad file fails" prints failed not systemctl reload ibsmd
check "and leaves the old one in force" has_priority 7
check "a start with that file fails" prints failed not systemctl restart ibsmd
equal "for good" "$(property ibsmd ActiveState)" failed

# Without a port of its own, it would take another host's when its device is removed.
configure <<<$'[manager]\nport = lab0'
manager_start
kill -s STOP "$(property ibsmd MainPID)"
patience=90 eventually "a stopped process is replaced" has_restarted 1
check "by the watchdog" journal_has ibsmd 'Watchdog timeout'
eventually "the new one brings the subnet up" says ibsmd 'the subnet is up'
eventually "hosts work" hosts_work

host_off host0
eventually "the service waits for it" says ibsmd 'waiting for a port'
ibsmlab power-on host0
host_up host0
eventually "and brings the subnet up when it returns" says ibsmd 'the subnet is up'
eventually "hosts work" hosts_work

systemctl stop ibsmd
equal "it stops cleanly" "$(property ibsmd Result)" success

echo >/etc/ibsmd/lab1.conf
systemctl start ibsmd@lab1
eventually "an instance manages the subnet from its own port" says ibsmd@lab1 'the subnet is up'
check "hosts know it as their manager" prints "sm guid $(printf 0x%x "$(guid host4)")" \
	sminfo -C "${device[host31]}"
check "ibsmctl finds it" prints master ibsmctl --instance lab1 status
check "it has its own state" test -s /var/lib/ibsmd-lab1/lids
printf '[manager]\npriority = 3\n' >/etc/ibsmd/lab1.conf
systemctl reload ibsmd@lab1
check "and reloads its own file" has_priority 3
eventually "hosts work" hosts_work
no_violations
