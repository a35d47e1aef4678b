#!/bin/bash
# ibsmd as a service: its command line, what it tells systemd, reloads, and several instances.
# shellcheck source=tests/system/lib.sh
. "${srcdir:-.}/tests/system/lib.sh"

# refuses PATTERN OPTION...
refuses() {
	local status=0

	ibsmd --state-dir unused "${@:2}" 2>refusal.log || status=$?
	((status == 2)) && logged refusal "$1"
}

priority_is() {
	prints "priority $1 state 3" on host7 sminfo
}

# reload: waits until the service manager would see it finished.
reload() {
	local before

	before=$(grep -c '^READY=1' sm-notify.log)
	signal sm HUP
	await logged sm-notify '^READY=1' $((before + 1))
}

printf '[manager]\npriority = 3\n' >sm.conf
printf '[manager]\npriority = 4\npriorty = 5\n' >bad.conf
check "--check accepts a good file" prints valid ibsmd --check -F sm.conf --state-dir unused
printf '[class a]\nsl = 3\nshare = 70%%\n[class b]\nsl = 1\nshare = 30%%\n' >odd.conf
check "--check passes a doubtful QoS policy" prints valid ibsmd --check -F odd.conf
check "--check warns of it" grep -q 'odd.conf: warning: no class has SL 0' <(ibsmd --check -F odd.conf 2>&1)
check "--check names file and line" refuses 'bad.conf:3: .*priority' --check -F bad.conf
check "a named file must exist" refuses 'absent.conf' --check -F absent.conf
check "flags are checked like keys" refuses 'priority.*16' --check -F sm.conf -p 16
check "an unknown flag is refused" refuses 'help' --fast
check "so is a stray argument" refuses 'unexpected argument' sm.conf
check "none of that made state" test ! -e unused
check "a bad file stops the start" refuses 'bad.conf:3' -F bad.conf -g absent0

sim_start fat2,radix=4
WATCHDOG_USEC=60000 ibsmd_start sm host0
eventually "readiness is sent" logged sm-notify '^READY=1$'
ibsmd_wait_up sm
eventually "the watchdog is fed" logged sm-notify '^WATCHDOG=1$' 3
check "the file is in force" priority_is 3

printf '[manager]\npriority = 6\n' >sm.conf
reload
check "a reload is announced" logged sm-notify '^RELOADING=1$'
check "and takes effect" priority_is 6
cp bad.conf sm.conf
reload
check "a bad file is reported" logged sm 'sm.conf:3: '
check "and changes nothing" priority_is 6
rm sm.conf
reload
check "nor does a vanished one" priority_is 6
check "the fabric works throughout" fabric_works

ibsmd_start rival host1 --state-dir "$work/sm.state"
reap rival
equal "a second daemon may not share the state" "$exit_status" 1
check "and says so" logged rival 'another ibsmd is using .*sm.state'
check "it never claimed to be ready" not logged rival-notify READY

# A second subnet on the same host, under a user with no privileges.
first_subnet=$IBSIM_SOCKNAME
pids[first_subnet]=${pids[fabric]}
mv fabric.topo first.topo
sim_start torus,x=3,y=1,z=1
if ((EUID == 0)); then
	chmod 1777 "$work"
	install -m 755 "$(command -v ibsmd)" "$srcdir"/tests/system/*.supp "$work"
	install -m 644 /dev/null second.conf
	export ASAN_OPTIONS=${ASAN_OPTIONS/$srcdir\/tests\/system/$work}
	export LSAN_OPTIONS=${LSAN_OPTIONS/$srcdir\/tests\/system/$work}
	export TSAN_OPTIONS=${TSAN_OPTIONS/$srcdir\/tests\/system/$work}
	WRAPPER="setpriv --reuid=nobody --regid=nogroup --clear-groups --no-new-privs" IBSMD=$work/ibsmd \
		ibsmd_start second host0
else
	ibsmd_start second host0
fi
ibsmd_wait_up second
check "an unprivileged instance brings its subnet up" fabric_works
check "with state of its own" test "$(stat -c %u second.state/lids)" != 0
check "each instance has its socket" test -S sm.sock -a -S second.sock
ibsmd_stop second

mv first.topo fabric.topo
IBSIM_SOCKNAME=$first_subnet
check "the first instance is untouched" priority_is 6
ibsmd_stop sm
eventually "the stop is announced" logged sm-notify '^STOPPING=1$'
check "the socket is removed" test ! -e sm.sock
