#!/bin/bash
# A standby keeps in step through the kernel's MAD layer while packets are lost, and takes over.

# shellcheck source=tests/kernel/lib.sh
. tests/kernel/lib.sh

pause=0.5

standby() {
	ibsmctl --instance lab1 "$@"
}

has_all_members() {
	(($(standby partitions large | grep -c ^0x03000000) == 2000))
}

groups_at() {
	"$@" --json multicast | jq -c '[.groups[] | [.mgid, .mlid]] | sort'
}

configure <<<$'[partition default]\nfull = all'
fabric_start host0 host4 host31
manager_start
eventually "hosts work" hosts_work

# 2,000 members make a file of some 800 packets.
mapfile -t absent < <(printf '0x03000000%08x\n' {1..2000})
check "a large partition is made" quietly ibsmctl partition add large "${absent[@]}"

ibsmlab noise gmp-loss 5%
standby_start
eventually "it gets in step when 5% of packets are lost" standby_is_in_step
check "and has every member" has_all_members
check "a command to the standby reaches the master" quietly standby drain spine3
eventually "the standby is in step again" standby_is_in_step
ibsmlab noise gmp-loss 0

eventually "hosts work" hosts_work
groups=$(groups_at ibsmctl)
manager_kill
check "the new master has the drain" prints spine3 standby drains
check "and the partition" has_all_members
equal "groups keep their MLIDs" "$(groups_at standby)" "$groups"
check "it has moved no route" prints '^ibsm_lft_writes_total 0' standby metrics
eventually "hosts work" hosts_work
no_violations
