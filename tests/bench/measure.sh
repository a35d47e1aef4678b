# shellcheck shell=bash disable=SC2034 # the figures are for the caller
# Runs either manager, "ibsmd" or "opensm", under the meter. Each measurement leaves its figures in
# ${figure[MANAGER.NAME]}, as the median over the runs.

# shellcheck source=tests/system/lib.sh
. "${srcdir:-.}/tests/system/lib.sh"

declare -A figure samples
patience=${PATIENCE:-1800}
opensm_tuning=$'max_wire_smps 64\nuse_ucast_cache TRUE\nrouting_engine ftree'

calc() {
	awk "BEGIN { printf \"%.9g\", $1 }"
}

now() {
	echo "${EPOCHREALTIME/./}"
}

runs_of() {
	if [[ $1 == ibsmd ]]; then echo "${RUNS:-3}"; else echo "${OPENSM_RUNS:-1}"; fi
}

# sample NAME VALUE
sample() {
	samples[$1]+="$2 "
	figure[$1]=$(tr ' ' '\n' <<<"${samples[$1]% }" | sort -g | awk '{ v[NR] = $1 } END { print v[int((NR + 1) / 2)] }')
}

forget_samples() {
	samples=() figure=()
}

# sample_program PREFIX COMMAND...: takes its lines of "name value".
sample_program() {
	local name value run

	for run in $(seq "$(runs_of ibsmd)"); do
		"${@:2}" >"run$run.out"
		while read -r name value; do
			sample "$1.$name" "$value"
		done <"run$run.out"
	done
}

read_meter() {
	read -r smps smps_to_last_write last_write longest_silence peak_kib < <(od -An -v -tu8 -w40 meter)
}

cpu_ticks() {
	sed 's/.*) //' "/proc/${pids[sm]}/stat" | awk '{ print $12 + $13 }'
}

resident_kib() {
	awk '/^VmRSS/ { print $2 }' "/proc/${pids[sm]}/status"
}

# Lists "SWITCH PORT PEER" for the cables of each leaf that has two trunks. Every switch may have an
# aggregation node, so one adapter does not make a leaf.
leaf_cables() {
	awk -F'"' 'function flush() { if (hosts > 1 && trunks > 1) printf "%s", list; list = ""; hosts = trunks = 0 }
		/^(Switch|Ca|Rt)/ { flush(); name = /^Switch/ ? $2 : "" }
		/^\[/ && name { list = list name " " substr($1, 2) + 0 " " $2 "\n"; if ($2 ~ /^S/) trunks++; else hosts++ }
		END { flush() }' fabric.topo
}

# fresh_fabric sim|lab FABRIC [OPTION]...: the manager will run on the first leaf's first host.
fresh_fabric() {
	stop_all
	rm -rf sm.state sys-*
	"$1_start" "${@:2}"
	leaf_cables >cables
	home=$(awk '$3 ~ /^H/ { print $3; exit }' cables)
	home=$(awk -F'"' -v id="$home" '/^Ca/ && $2 == id { print $4 }' fabric.topo)
}

# start_manager MANAGER [OPTION]...
start_manager() {
	head -c 40 /dev/zero >meter
	export METER=$work/meter
	started=$(now)
	if [[ $1 == ibsmd ]]; then
		PRELOAD=$builddir/tests/bench/meter.so ibsmd_start sm "$home" "${@:2}"
		return
	fi
	mkdir -p sm.state
	printf '%s\n' "$opensm_tuning" >opensm.conf
	PRELOAD=$builddir/tests/bench/meter.so OSM_CACHE_DIR=$work/sm.state OSM_TMP_DIR=$work/sm.state \
		spawn sm become "$home" opensm -F opensm.conf -f "$work/sm.state/log" "${@:2}"
}

# Waits for a second with no write and next to no computing.
settle() {
	local written ticks

	while :; do
		read_meter
		written=$last_write ticks=$(cpu_ticks)
		sleep 1
		! has_ended sm || fail "the manager ended"
		read_meter
		((last_write == 0 || last_write != written || $(cpu_ticks) - ticks >= $(getconf CLK_TCK) / 10)) || break
	done
}

# check_fabric MANAGER: a time counts only if the subnet came up. The lab can judge every route too,
# but OpenSM's ftree leaves out some between switches.
check_fabric() {
	if [[ $simulator == lab && $1 == ibsmd ]]; then
		lab_do check
	else
		observer=$home links_active
	fi >check.log 2>&1
}

# measure_cold_start MANAGER sim|lab FABRIC [MANAGER OPTION]...: the lab takes $lab_options.
measure_cold_start() {
	local run

	for run in $(seq "$(runs_of "$1")"); do
		# shellcheck disable=SC2086 # a list of options
		fresh_fabric "$2" "$3" ${lab_options:-}
		start_manager "$1" --once "${@:4}"
		wait "${pids[sm]}" || fail "$1 did not bring $3 up"
		unset 'pids[sm]'
		read_meter
		figure[$1.failure]=
		if ! check_fabric "$1"; then
			[[ $1 == opensm ]] || fail "ibsmd left the subnet unfinished"
			figure[$1.failure]="exits with the subnet unfinished" figure[$1.seconds]=
			return
		fi
		sample "$1.seconds" "$(calc "($last_write - $started) / 1e6")"
		sample "$1.smps" "$smps_to_last_write"
		sample "$1.mib" "$(calc "$peak_kib / 1024")"
		sample "$1.silence" "$(calc "$longest_silence / 1e6")"
	done
}

# react NAME Unlink|ReLink SWITCH PORT: from the fault to the last write.
react() {
	local before at

	read_meter
	before=$smps at=${EPOCHREALTIME/./}
	printf '%s "%s"[%s]\n' "${@:2:3}" >console
	settle
	((last_write > at)) || fail "$1: the manager wrote nothing"
	sample "$1.seconds" "$(calc "($last_write - $at) / 1e6")"
	sample "$1.smps" $((smps_to_last_write - before))
}

# pick S|H RUN: a trunk or a host's cable, from a different leaf in each run, far from the manager.
pick() {
	tac cables | awk -v kind="$1" -v run="$2" '$3 ~ "^" kind { if (!($1 in port)) leaf[++n] = $1; port[$1] = $2 }
		END { name = leaf[(run - 1) % (n - 1) + 1]; print name, port[name] }'
}

# measure_repairs MANAGER FABRIC [hosts]
measure_repairs() {
	local run leaf port

	fresh_fabric sim "$2"
	start_manager "$1"
	settle
	for run in $(seq "$(runs_of "$1")"); do
		if [[ -n ${3:-} ]]; then
			read -r leaf port < <(pick H "$run")
			sim_do Unlink "$leaf" "$port"
			settle
			react "$1.host" ReLink "$leaf" "$port"
		fi
		read -r leaf port < <(pick S "$run")
		react "$1.cable" Unlink "$leaf" "$port"
		if [[ -n ${3:-} ]] || ((run < $(runs_of "$1"))); then
			react "$1.mended" ReLink "$leaf" "$port"
		fi
	done
	check_fabric "$1" || fail "$1 left the subnet unfinished"
}

# power NAME off|on: from the last of the switches in 'victims' to the last write.
power() {
	local at victim

	signal sm STOP
	while read -r victim; do
		lab_do "power-$2" "$victim"
	done <victims
	at=$(now)
	signal sm CONT
	until settle && ctl sm metrics | grep -q '^ibsm_converged 1'; do :; done
	sample "$1.seconds" "$(calc "($last_write - $at) / 1e6")"
}

# measure_outage FABRIC: the manager's own leaf stays on.
measure_outage() {
	fresh_fabric lab "$1"
	awk -F'"' '/^Switch/ { print $2 }' fabric.topo | grep -vxF "$(awk '{ print $1; exit }' cables)" >switches
	shuf -n $(($(wc -l <switches) / 2)) --random-source=<(yes ibsm) switches >victims
	start_manager ibsmd
	settle
	power off off
	power on on
	check_fabric ibsmd || fail "ibsmd left the subnet unfinished"
}

# measure_interruption TORUS: a cable fails, and another once the rebalance is being planned.
measure_interruption() {
	local at

	fresh_fabric lab "$1"
	printf '[routing]\nrebalance_after = 2s\n' >sm.conf
	start_manager ibsmd
	settle
	lab_do link-down sw5 sw6
	await logged sm 'converged: [1-9]' || fail "the first cable was not repaired"
	sleep 2.3
	at=$(now)
	lab_do link-down sw21 sw22
	pause=0.005 await prints '^ibsm_convergences_total 3' ctl sm metrics || fail "the second cable was not repaired"
	sample repair.seconds "$(calc "($(now) - $at) / 1e6")"
	: >sm.conf
}

standby_is_ready() {
	ctl "$1" metrics >metrics.out && grep -q '^ibsm_converged 1' metrics.out &&
		grep -q '^ibsm_standby_in_step.* 1$' metrics.out && grep -q '^ibsm_standby_lag.* 0$' metrics.out
}

# measure_failover FABRIC KILL|TERM: two managers trade places. Hosts are told of a new master in the
# order in which they were found, so each end of the list of hosts is watched.
measure_failover() {
	local run master=sm standby=other probe longest gap hosts
	declare -A at

	# shellcheck disable=SC2086 # a list of options
	fresh_fabric lab "$1" $lab_options
	rm -rf other.state
	mapfile -t hosts < <(awk '$3 ~ /^H/ { print $3 }' cables)
	at=([sm]=${hosts[0]} [other]=${hosts[${#hosts[@]} / 2]} [near]=${hosts[1]} [far]=${hosts[-1]})
	ibsmd_start sm "${at[sm]}"
	ibsmd_wait_up sm
	for run in $(seq "$(runs_of ibsmd)"); do
		# Each starts with a lower priority than the last, so that it waits for its turn.
		((run > 1)) || { printf '[manager]\npriority = 15\n' >sm.conf && ctl sm reload >/dev/null && : >sm.conf; }
		ibsmd_start "$standby" "${at[$standby]}" --priority $((15 - run))
		await ibsmd_says "$standby" standby || fail "the second manager did not stand by"
		pause=0.5 await standby_is_ready "$master" || fail "the standby did not get in step"
		for probe in near far; do
			spawn $probe become "${at[$probe]}" "$builddir/tests/bench/sa_gap"
			await logged $probe '^answered' || fail "the SA does not answer"
		done
		signal "$master" "$2"
		reap "$master"
		pause=0.5 ibsmd_wait_up "$standby"
		longest=0
		for probe in near far; do
			signal $probe TERM
			reap $probe
			gap=$(awk '/^gap/ { print $2 }' $probe.log)
			((gap < longest)) || longest=$gap
		done
		sample "$2.seconds" "$(calc "$longest / 1e6")"
		prints '^ibsm_lft_writes_total 0' ctl "$standby" metrics || fail "the new master wrote routes"
		read -r master standby <<<"$standby $master"
	done
	lab_do check >check.log 2>&1 || fail "the new master left the subnet unfinished"
}
