# shellcheck shell=bash
# For tests that run the real programs. Source it from the build folder:
#
#	. "$srcdir/tests/system/lib.sh"
#	sim_start fat2,radix=4                   (or lab_start)
#	ibsmd_start sm host0 --priority 5
#	ibsmd_wait_up sm
#	check "the fabric forwards" fabric_works
#
# The test then runs in a scratch folder, with the built programs on its PATH, and stops at the
# first command that fails. Whatever it started is ended with it, and a failure shows the logs.

set -euo pipefail

builddir=$PWD
srcdir=$(cd "${srcdir:-.}" && pwd)
work=$(mktemp -d "${TMPDIR:-/tmp}/ibsm.XXXXXX")
patience=${PATIENCE:-60} # seconds; only a failing test waits this long
pause=0.02               # between tries
declare -A pids          # by name
simulator=
observer= # the node that the fabric is read from

PATH=$builddir/sm/daemon:$builddir/ctl:$builddir/lab:$PATH:/usr/sbin:/sbin
export LC_ALL=C
unset NOTIFY_SOCKET WATCHDOG_USEC WATCHDOG_PID IBSIM_SERVER_NAME

# ibsim's library is preloaded ahead of a sanitizer's, and reads past its own buffers.
export ASAN_OPTIONS="verify_asan_link_order=0:suppressions=$srcdir/tests/system/asan.supp"
export LSAN_OPTIONS="print_suppressions=0:suppressions=$srcdir/tests/system/lsan.supp"
export TSAN_OPTIONS="halt_on_error=1:suppressions=$srcdir/tests/system/tsan.supp"

clean_up() {
	local status=$? log

	stop_all
	if ((status != 0 && status != 77)); then
		for log in "$work"/*.log; do
			[[ ! -s $log ]] || printf '\n--- %s\n%s\n' "${log##*/}" "$(tail -n 40 "$log")"
		done >&2
	fi
	rm -rf "$work"
}
trap clean_up EXIT
trap 'exit 1' HUP INT TERM
cd "$work"

# Assertions

fail() {
	echo "FAIL: $*" >&2
	exit 1
}

skip() {
	echo "SKIP: $*"
	exit 77
}

# check WHAT COMMAND...
check() {
	"${@:2}" || fail "$1"
	echo "ok: $1"
}

not() {
	! "$@"
}

# equal WHAT ACTUAL EXPECTED
equal() {
	[[ $2 == "$3" ]] || fail "$1: got '$2', expected '$3'"
	echo "ok: $1"
}

# await COMMAND...: runs it until it succeeds. Fails, with its last output, when patience runs out.
await() {
	local deadline=$((SECONDS + patience))

	until "$@" >"$work/await.out" 2>&1; do
		((SECONDS < deadline)) || { cat "$work/await.out" >&2; return 1; }
		sleep "$pause"
	done
}

# eventually WHAT COMMAND...
eventually() {
	check "$1" await "${@:2}"
}

# prints PATTERN COMMAND...: whether the command succeeds, with output that matches.
prints() {
	local output

	output=$("${@:2}" 2>&1) && grep -Eq -- "$1" <<<"$output" && return
	echo "$output" >&2
	return 1
}

# logged NAME PATTERN [COUNT]: whether at least COUNT lines of NAME.log match.
logged() {
	(($(grep -Ec -- "$2" "$work/$1.log") >= ${3:-1}))
}

# Processes

# spawn NAME COMMAND...: runs it in the background, with its output in NAME.log.
spawn() {
	: >"$work/$1.log"
	"${@:2}" >>"$work/$1.log" 2>&1 &
	pids[$1]=$!
}

has_ended() {
	! kill -0 "${pids[$1]}" 2>/dev/null
}

# reap NAME: waits for it to end, and sets $exit_status.
reap() {
	await has_ended "$1" 2>/dev/null || fail "$1 did not end"
	exit_status=0
	wait "${pids[$1]}" 2>/dev/null || exit_status=$?
	unset "pids[$1]"
}

# signal NAME SIGNAL
signal() {
	kill -s "$2" "${pids[$1]}"
}

stop_all() {
	local name

	for name in "${!pids[@]}"; do
		kill -s KILL "${pids[$name]}" || true
		wait "${pids[$name]}" || true
		unset "pids[$name]"
	done 2>/dev/null
}

# Simulators. Each takes a topology file, or a description such as fat2,radix=4. Nodes are named by
# their descriptions.

load_topology() {
	"$builddir/tests/system/topology" "$1" >"$work/fabric.topo"
	observer=$(awk -F'"' '/^Ca/ { name = $4 } END { print name }' "$work/fabric.topo")
}

sim_start() {
	local nodes switches ports

	umad2sim=$(sed -n 's/^sim_so=//p' "$(command -v ibsim-run)") || fail "install ibsim-utils"
	load_topology "$1"
	read -r nodes switches ports < <(awk '/^(Switch|Ca|Rt)/ { n++; s += /^S/; p += $2 + 1 }
		END { print n + 1, s + 1, p + 1 }' "$work/fabric.topo")
	rm -f "$work/console"
	mkfifo "$work/console"
	simulator=sim
	export IBSIM_SOCKNAME=${work##*/}-$RANDOM
	spawn fabric sim_exec -s -N "$nodes" -S "$switches" -P "$ports" -L 49152 "$work/fabric.topo"
	await logged fabric 'simulator ready' || fail "ibsim did not start"
}

sim_exec() {
	exec ibsim "$@" <>"$work/console"
}

# sim_node NODE: its name in ibsim.
sim_node() {
	awk -F'"' -v name="$1" '/^(Switch|Ca|Rt)/ && ($4 == name || $2 == name) { print $2; exit }' \
		"$work/fabric.topo"
}

# sim_do Unlink|ReLink|Clear NODE [PORT]
sim_do() {
	printf '%s "%s"%s\n' "$1" "$(sim_node "$2")" "${3:+[$3]}" >"$work/console"
}

lab_start() {
	load_topology "$1"
	simulator=lab
	rm -f "$work/lab.sock"
	spawn fabric ibsmlab serve "$work/fabric.topo" --socket "$work/lab.sock" "${@:2}"
	await test -S "$work/lab.sock" || fail "ibsmlab did not start"
}

# lab_do COMMAND...: injects a fault, or asks the lab something.
lab_do() {
	ibsmlab "$1" --socket "$work/lab.sock" "${@:2}"
}

# become NODE COMMAND...: replaces the shell with the command, running at that node. $PRELOAD names
# a library to load ahead of the simulator's.
become() {
	if [[ $simulator == sim ]]; then
		SIM_HOST=$(sim_node "$1") LD_PRELOAD="${PRELOAD:-} $umad2sim" exec "${@:2}"
	fi
	LD_PRELOAD=${PRELOAD:-} exec ibsmlab exec --socket "$work/lab.sock" --node "$1" -- "${@:2}"
}

# on NODE COMMAND...
on() {
	(become "$@")
}

# The fabric, as infiniband-diags read it

# Whether every port that has a link is Active.
links_active() {
	local links

	links=$(on "$observer" iblinkinfo --line) && grep -q 'Active/' <<<"$links" &&
		! grep -E 'Initialize/|Armed/' <<<"$links"
}

# Whether every switch has a route that arrives, to every LID.
routes_arrive() {
	on "$observer" ibnetdiscover -p >"$work/ports.out" && forwarding_tables >"$work/tables.out" &&
		awk -f "$srcdir/tests/system/routes.awk" "$work/ports.out" "$work/tables.out"
}

fabric_works() {
	links_active && routes_arrive
}

forwarding_tables() {
	on "$observer" dump_fts -n
}

# Each port's GUID and LID.
lids() {
	on "$observer" ibnetdiscover -p | awk '{ print $4, $2 }' | sort -u
}

# The daemon. Instance NAME has NAME.conf (empty unless the test wrote it), NAME.state, NAME.sock,
# NAME.log, and what it told the service manager in NAME-notify.log.

# ibsmd_start NAME NODE [OPTION]...
ibsmd_start() {
	local notify=$work/$1.notify

	[[ -e $work/$1.conf ]] || : >"$work/$1.conf"
	[[ -n ${pids[$1-notify]:-} ]] || {
		rm -f "$notify"
		spawn "$1-notify" "$builddir/tests/system/listen" "$notify"
		await test -S "$notify"
		chmod a+w "$notify"
	}
	: >"$work/$1-notify.log"
	# shellcheck disable=SC2086 # $WRAPPER is a command with its arguments
	NOTIFY_SOCKET=$notify spawn "$1" become "$2" ${WRAPPER:-} "${IBSMD:-ibsmd}" --config "$work/$1.conf" \
		--state-dir "$work/$1.state" --socket "$work/$1.sock" "${@:3}"
}

# ibsmd_says NAME PATTERN: whether its latest status line matches.
ibsmd_says() {
	grep '^STATUS=' "$work/$1-notify.log" | tail -n 1 | grep -E -- "$2"
}

is_up_or_ended() {
	has_ended "$1" || ibsmd_says "$1" 'the subnet is up'
}

ibsmd_wait_up() {
	if ! await is_up_or_ended "$1" || has_ended "$1"; then
		fail "$1 did not bring the subnet up"
	fi
}

# ibsmd_stop NAME: sanitizers report at exit, so end every test with this.
ibsmd_stop() {
	signal "$1" TERM
	reap "$1"
	((exit_status == 0)) || fail "$1 exited with status $exit_status"
}

# ibsmd_once NAME NODE [OPTION]...: runs it with --once, and sets $exit_status.
ibsmd_once() {
	ibsmd_start "$@" --once
	reap "$1"
}

# ctl NAME ARGUMENT...
ctl() {
	ibsmctl --socket "$work/$1.sock" "${@:2}"
}
