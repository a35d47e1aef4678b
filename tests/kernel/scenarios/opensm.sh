#!/bin/bash
# OpenSM as a control: hosts pass the same checks under it, and join the same groups.

# shellcheck source=tests/kernel/lib.sh
. tests/kernel/lib.sh

export OSM_CACHE_DIR=$work OSM_TMP_DIR=$work

# Send-only members are left out: a host becomes one only when it has something to send.
full_members() {
	saquery -C "${device[host31]}" --smkey 1 MCMR | awk -F'[.][.]+' '
		/MGID/ { group = $2 }
		/PortGid/ { port = $2 }
		/JoinState/ && $2 ~ /[13579bdf]$/ { print group, port }' | sort
}

members_are_as_under_opensm() {
	full_members | diff opensm-members.out -
}

fabric_start host0 host8 host31
spawn opensm opensm -g "$(guid host0)" -f "$work/opensm-file.log"
eventually "hosts work under OpenSM" hosts_work
full_members >opensm-members.out
equal "all are in its broadcast group" "$(grep -c '^ff12:401b:ffff::ffff:ffff ' opensm-members.out)" 3

signal opensm KILL
reap opensm
ibsmlab reset
configure <<<$'[security]\nsa_key = 0x1'
manager_start
eventually "hosts join the same groups under ibsmd" members_are_as_under_opensm
eventually "and work" hosts_work

systemctl restart ibsmd
eventually "they join them again after a restart" members_are_as_under_opensm
no_violations
