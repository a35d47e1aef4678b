#!/bin/bash
# Hosts reach each other after a cold start, after faults, and after changes to their addresses.

# shellcheck source=tests/kernel/lib.sh
. tests/kernel/lib.sh

every_host() {
	local host

	for host in "${hosts[@]}"; do
		prints "$2" attribute "$host" "$1" || return
	done
}

has_mtu() {
	prints "mtu $2 " at "$1" ip link show ib0
}

fabric_start host0 host4 host8 host9 host31
manager_start
eventually "hosts work after a cold start, with the configuration as installed" hosts_work
check "their MTU is $ip_mtu" has_mtu host8 $ip_mtu

spine=$(spine_between host8 host31)
ibsmlab link-down leaf2 "$spine"
eventually "hosts work after a cable that they used is lost" hosts_work

spine=$(spine_between host31 host9)
ibsmlab power-off "$spine"
eventually "hosts work after a spine that they used is lost" hosts_work

ibsmlab reboot leaf2 1s
eventually "hosts work after their leaf has rebooted" hosts_work

configure <<-END
	[subnet]
	prefix = fec0:0:0:1::
END
systemctl reload ibsmd
eventually "hosts have a new prefix" every_host gids/0 '^fec0:0000:0000:0001:'
eventually "and work with it" hosts_work

configure <<-END
	[subnet]
	prefix = fec0:0:0:1::
	lmc = 2
END
systemctl reload ibsmd
eventually "hosts have a new LMC" every_host lid_mask_count '^2$'
eventually "and work with it" hosts_work

cat >>/etc/ibsmd/ibsmd.conf <<-END
	[partition default]
	full = all
	ipoib_mtu = 4096
END
systemctl reload ibsmd
ip_mtu=4092
for host in "${hosts[@]}"; do
	at "$host" ip link set ib0 mtu $ip_mtu
done
eventually "hosts work at the largest MTU, $ip_mtu" hosts_work
no_violations
