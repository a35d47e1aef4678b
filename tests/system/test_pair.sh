#!/bin/bash
# Two real daemons keep in step through libibumad, on ibsim and on the lab.
# shellcheck source=tests/system/lib.sh
. "$srcdir/tests/system/lib.sh"

host2=0x0200c90300000009

ask() {
	ibsmctl --socket "$work/$1.sock" "${@:2}"
}

for simulator in sim lab; do
	rm -rf one.state two.state
	"${simulator}_start" fat2,radix=4
	printf '%s\n' "[partition default]" "limited = all" | tee one.conf >two.conf
	ibsmd_start one host0 --priority 9
	ibsmd_wait_up one
	mkdir two.state
	cp one.state/secret two.state/
	ibsmd_start two host7
	eventually "$simulator: the standby gets in step" prints 'standby_in_step.* 1$' ask one metrics
	check "a partition is made at the standby" ask two partition add job --pkey 0x42 "$host2"
	check "and a drain at the master" ask one drain leaf1 3
	eventually "the standby has been told all" prints 'standby_lag_seconds.* 0$' ask one metrics

	signal one KILL
	reap one
	ibsmd_wait_up two
	check "it takes over from what it was told" logged two 'starting from what the last master told'
	check "with the tenant" ask two path host2 host2 --pkey 0x42
	check "and the drain" prints ' drained ' ask two drains
	check "and moves no route" prints '^ibsm_lft_writes_total 0' ask two metrics

	ask two partition remove job >/dev/null
	ibsmd_start one host0 --priority 9
	ibsmd_wait_up one
	check "the first returns, and has caught up" not ask one path host2 host2 --pkey 0x42
	ibsmd_stop two
	ibsmd_stop one
	stop_all
done
