#!/bin/bash
# Continuous pings lose nothing while the manager moves routes, restarts and fails over.

# shellcheck source=tests/kernel/lib.sh
. tests/kernel/lib.sh

pause=0.5

# stream NAME FROM ADDRESS: 50 pings a second.
stream() {
	spawn "$1" nsenter --net="/run/netns/${device[$2]}" ping -n -i 0.02 "$3"
}

answers() {
	grep -c 'bytes from' "$work/$1.log"
}

has_no_gap() {
	awk -F'icmp_seq=' '/bytes from/ { number = $2 + 0; seen[number] = 1; if (number > last) last = number }
		END { for (number = 1; number < last; number++) if (!seen[number]) lost = lost " " number
			if (lost) { print "lost:" lost; exit 1 } }' "$work/$1.log"
}

# Whether both streams go on for another half second, and have had every answer so far.
nothing_lost() {
	local name enough

	for name in ping4 ping6; do
		enough=$(($(answers $name) + 25))
		await logged $name 'bytes from' $enough && has_no_gap $name || return
	done
}

spines_in_use() {
	spine_between host8 host31 && spine_between host9 host30
}

# have_moved BEFORE
have_moved() {
	local now

	now=$(spines_in_use) && [[ $now != "$1" ]]
}

configure <<<$'[routing]\nrebalance = no'
fabric_start host0 host4 host8 host9 host30 host31
manager_start
eventually "hosts work" hosts_work
ibsmlab watch-routes on
stream ping4 host8 "${ipv4[host31]}"
stream ping6 host9 "${ipv6[host30]}"
check "pings flow" nothing_lost

before=$(spines_in_use)
spine=$(spine_between host8 host31)
ibsmctl drain "$spine" >/dev/null
check "a drain of $spine moves them" have_moved "$before"
check "and loses none" nothing_lost
ibsmctl undrain "$spine" >/dev/null
check "nor does its end" nothing_lost

# While no manager runs, three leaves are made to reach leaf7 through one spine.
systemctl stop ibsmd
for leaf in leaf{0..2}; do
	for host in host{28..31}; do
		ibsmlab set-route "$leaf" "$host" 5
	done
done
manager_start
check "a restart loses no ping" nothing_lost

before=$(spines_in_use)
configure <<<$'[routing]\nrebalance_after = 1s'
systemctl reload ibsmd
eventually "a rebalance moves them" have_moved "$before"
eventually "and ends" says ibsmd 'the subnet is up'
check "and loses none" nothing_lost

standby_start
systemctl stop ibsmd
eventually "a master that stops hands over" says ibsmd@lab1 'the subnet is up'
check "and no ping is lost" nothing_lost
manager_start
check "nor when it takes over again" nothing_lost

eventually "the other stands by again" says ibsmd@lab1 standby
manager_kill
check "and no ping is lost" nothing_lost
eventually "hosts work" hosts_work

# A new master keeps the multicast trees that it found for a minute.
signal ping4 TERM
signal ping6 TERM
sleep 70
check "hosts still work when the new master has dropped what it inherited" hosts_work
no_violations
