#!/bin/bash
# ibsmd beside OpenSM. Prints the results table of docs/performance.md, and keeps it in bench.md.
#
#	run.sh [ROW]...

[[ -z ${SELENE:-} ]] || SELENE=$(realpath -e "$SELENE") || exit
# shellcheck source=tests/bench/measure.sh
. "${srcdir:-.}/tests/bench/measure.sh"

all_rows=(ceiling cold-fat3 cold-fat2 repair-selene repair-fat3 routes-fat3 routes-selene events
	outage jobs delays scaling sa failover edits idle soak)

fat3=fat3,radix=36 fat2=fat2,radix=128 selene=${SELENE:-fat3,radix=26} delayed=fat3,radix=16
scale=("fat3,radix=16" "fat3,radix=34" "fat3,radix=56")
torus=torus,x=8,y=8,z=8 job_size=64 idle_seconds=60 soak_rounds=1000
if [[ -n ${SMALL:-} ]]; then
	fat3=fat3,radix=8 fat2=fat2,radix=16 selene=fat3,radix=6 delayed=fat3,radix=6
	scale=("fat3,radix=4" "fat3,radix=8")
	torus=torus,x=4,y=4,z=2 job_size=8 idle_seconds=3 soak_rounds=50
fi
read -ra managers <<<"${MANAGERS:-ibsmd opensm}"
ceiling=

# Formats

# Two or three figures, which is all that repeats from run to run.
rounded() {
	awk -v x="$1" 'BEGIN { printf x < 0.995 ? "%.2g" : x < 9.95 ? "%.1f" : "%.0f", x }' |
		sed -E ':a; s/^([0-9]+)([0-9]{3})/\1,\2/; ta'
}

duration() {
	if (($(calc "($1 < 0.9995)"))); then echo "$(rounded "$(calc "$1 * 1000")") ms"; else echo "$(rounded "$1") s"; fi
}

name_of() {
	if [[ $1 == "${SELENE:-}" ]]; then echo Selene; else echo "\`$1\`"; fi
}

# cost PREFIX: whichever of time, SMPs and memory were measured.
cost() {
	[[ -n ${figure[$1.seconds]:-} ]] || { echo "${figure[$1.failure]:-not run}"; return; }
	printf %s "$(duration "${figure[$1.seconds]}")"
	[[ -z ${figure[$1.smps]:-} ]] || printf ', %s SMPs' "$(rounded "${figure[$1.smps]}" | sed 's/\.0$//')"
	[[ -z ${figure[$1.mib]:-} ]] || printf ', %s MiB' "$(rounded "${figure[$1.mib]}")"
}

# gain OPENSM_PREFIX IBSMD_PREFIX
gain() {
	[[ -n ${figure[$1.seconds]:-} && -n ${figure[$2.seconds]:-} ]] || return 0
	printf '%s× as fast' "$(rounded "$(calc "${figure[$1.seconds]} / ${figure[$2.seconds]}")")"
	[[ -z ${figure[$1.mib]:-} ]] ||
		printf ', %s%% of the memory' "$(rounded "$(calc "100 * ${figure[$2.mib]} / ${figure[$1.mib]}")")"
}

say() {
	printf '%s\n' "$@" | tee -a "$builddir/bench.md"
}

# report WORK OPENSM IBSMD REMARK
report() {
	say "| $1 | $2 | $3 | $4 |"
}

# compare WORK [SUFFIX] [REMARK]
compare() {
	local remarks

	remarks=$(gain "opensm${2:-}" "ibsmd${2:-}")
	report "$1" "$(cost "opensm${2:-}")" "$(cost "ibsmd${2:-}")" "$remarks${remarks:+${3:+; }}${3:-}"
}

with_opensm() {
	[[ " ${managers[*]} " == *" opensm "* ]]
}

# Rows

row_ceiling() {
	fresh_fabric sim fat2,radix=8
	sample_program ibsim on "$home" "$builddir/tests/bench/ceiling"
	ceiling=${figure[ibsim.bare_smps_per_second]}
	report "SMPs a second on ibsim" "" "$(rounded "${figure[ibsim.transport_smps_per_second]}")" \
		"its ceiling, with bare libibumad, is $(rounded "$ceiling")"
}

cold_start() {
	local manager remark=

	for manager in "${managers[@]}"; do
		measure_cold_start "$manager" sim "$1"
	done
	[[ -z $ceiling || -z ${figure[ibsmd.smps]:-} ]] ||
		remark="$(rounded "$(calc "100 * ${figure[ibsmd.smps]} / ${figure[ibsmd.seconds]} / $ceiling")")% of the ceiling"
	compare "Cold start, \`$1\`, ibsim" "" "$remark"
	[[ $1 != "$fat3" ]] || fat3_silence=${figure[opensm.silence]:-}
}

row_cold-fat3() {
	cold_start "$fat3"
}

row_cold-fat2() {
	cold_start "$fat2"
}

row_repair-selene() {
	local manager

	for manager in "${managers[@]}"; do
		measure_repairs "$manager" "$selene" hosts
	done
	compare "A cable fails, $(name_of "$selene"), ibsim" .cable
	compare "The cable returns, $(name_of "$selene"), ibsim" .mended
	compare "A host returns, $(name_of "$selene"), ibsim" .host
}

row_repair-fat3() {
	local manager

	for manager in "${managers[@]}"; do
		measure_repairs "$manager" "$fat3"
	done
	compare "A cable fails, \`$fat3\`, ibsim" .cable
}

measure_routing() {
	sample_program routing "$builddir/tests/routing/bench" "$@"
}

# routes FABRIC OPENSM_ENGINE [OPENSM_SECONDS]
routes() {
	local silence=${3:-}

	if with_opensm && [[ -z $silence ]]; then
		measure_cold_start opensm sim "$1" --routing_engine "$2"
		silence=${figure[opensm.silence]}
		forget_samples
	fi
	measure_routing "$1" cables
	figure[opensm.seconds]=$silence
	figure[ibsmd.seconds]=${figure[routing.plan_seconds]}
	compare "Computing all routes, $(name_of "$1"), against $2" "" \
		"that includes verification, which alone takes $(duration "${figure[routing.verify_seconds]}")"
}

row_routes-fat3() {
	routes "$fat3" ftree "${fat3_silence:-}"
}

row_routes-selene() {
	routes "$selene" dfsssp
}

# planned EVENT: how long its plan took, and how that compares with a cold start's.
planned() {
	local seconds=${figure[routing.$1_seconds]}

	echo "$(duration "$seconds") ($(rounded "$(calc "$seconds / ${figure[routing.plan_seconds]}")")×)"
}

row_events() {
	measure_routing "$selene"
	report "Planning when 70 switches return, $(name_of "$selene")" "not run" "$(planned seventy_on)" \
		"in brackets, against a cold plan"
	report "Planning when half lose power, and return" "not run" "$(planned half_off), $(planned half_on)" ""
	report "The slowest plan for any event tried" "not run" "$(planned slowest_repair)" ""
	forget_samples
	measure_routing "${scale[-1]}" cables
	report "Planning when a cable fails, \`${scale[-1]}\`" "not run" "$(planned cable_down)" ""
}

row_outage() {
	measure_outage "$selene"
	report "Half of the switches lose power, and return, $(name_of "$selene"), lab" "not run" \
		"$(cost off); $(cost on)" ""
	measure_interruption "$torus"
	report "A cable fails during a rebalance, \`$torus\`, lab" "not run" "$(cost repair)" ""
}

# Each run takes other hosts, from a cluster that the runs before have partly filled.
row_jobs() {
	local run pattern at hosts

	fresh_fabric lab "$selene"
	start_manager ibsmd
	settle
	awk -F'"' '/^Ca/ && $4 !~ /Mellanox/ { split($4, word, " "); print word[1] }' fabric.topo | sort -u |
		shuf --random-source=<(yes ibsm) | split -l "$job_size" - hosts.
	hosts=(hosts.*)
	for pattern in ring all-to-all; do
		for run in $(seq "$(runs_of ibsmd)"); do
			at=$(now)
			ctl sm job add "job$run" --pattern $pattern "$(sort -V "${hosts[run - 1]}" | paste -sd,)" >/dev/null
			sample "$pattern.seconds" "$(calc "($(now) - $at) / 1e6")"
		done
	done
	report "Adding a job of $job_size hosts, $(name_of "$selene"), lab" "not run" \
		"$(cost ring) for rings, $(cost all-to-all) for all-to-all" ""
}

# A wide window loses SMPs here, so OpenSM also runs with its default of 4.
row_delays() {
	local manager lab_options="--smp-time 100us --vl15-queue 4"

	for manager in "${managers[@]}"; do
		measure_cold_start "$manager" lab "$delayed"
	done
	compare "Cold start, \`$delayed\`, lab with delays and drops"
	with_opensm || return 0
	samples=()
	measure_cold_start opensm lab "$delayed" --maxsmps 4
	compare "The same, against OpenSM's default window"
}

row_scaling() {
	local fabric entries planning lab_options="--smp-time 0"

	for fabric in "${scale[@]}"; do
		forget_samples
		RUNS=1 measure_cold_start ibsmd lab "$fabric"
		stop_all
		RUNS=1 measure_routing "$fabric" cables
		entries=$(awk '/^Switch/ { s++ } /^(Switch|Ca)/ { n++ } END { print s * n }' fabric.topo)
		planning=${figure[routing.plan_seconds]}
		report "Cold start, \`$fabric\` ($(rounded "$(grep -c ^Ca fabric.topo)") hosts), lab" "not run" \
			"$(cost ibsmd); routes and verification $(duration "$planning")" \
			"$(rounded "$(calc "$planning * 1e9 / $entries")") ns and $(rounded "$(calc "${figure[ibsmd.mib]} * 1048576 / $entries")") bytes for each table entry"
	done
}

row_sa() {
	sample_program sa "$builddir/tests/sm/sa/bench" "$fat3"
	report "Path records a second on one core, \`$fat3\`, in process" "not run" \
		"$(rounded "$(calc "${figure[sa.path_records_per_second]} / 1e6")") million" ""
	report "99th-percentile answer during a full reroute, likewise" "not run" \
		"$(rounded "${figure[sa.reroute_p99_ms]}") ms" \
		"the slowest takes $(rounded "${figure[sa.reroute_worst_ms]}") ms, and the reroute $(duration "${figure[sa.reroute_seconds]}")"
}

row_failover() {
	local fabric lab_options="--smp-time 100us --vl15-queue 4"

	for fabric in "$selene" "$fat3"; do
		forget_samples
		measure_failover "$fabric" KILL
		measure_failover "$fabric" TERM
		report "Longest gap in SA answers at a failover, $(name_of "$fabric"), lab with delays and drops" "not run" \
			"$(cost KILL) after \`kill -9\`, $(cost TERM) after a clean stop" ""
	done
}

row_edits() {
	local controller=(python3 "$srcdir/tests/sm/control/controller.py") port few many

	fresh_fabric lab fat2,radix=8
	read -r port _ < <("${controller[@]}" free-ports)
	(umask 077 && echo 'admin:pass#word' >users)
	printf '%s\n' "[partition default]" "limited = all" "[partition storage]" "pkey = 0x10" "[api]" \
		"listen = $port" "credentials_file = users" >sm.conf
	ibsmd_start sm host0
	ibsmd_wait_up sm
	few=$("${controller[@]}" time-edits "$port")
	"${controller[@]}" make "$port" 1000
	many=$("${controller[@]}" time-edits "$port")
	ibsmd_stop sm
	: >sm.conf
	report "Making or removing a tenant over the API, \`fat2,radix=8\`, lab" "not run" \
		"$(duration "$few") beside none, $(duration "$many") beside 1,000" ""
}

row_idle() {
	local manager ticks
	declare -A share=([opensm]="not run")

	for manager in "${managers[@]}"; do
		fresh_fabric sim "$selene"
		start_manager "$manager"
		settle
		[[ $manager != ibsmd ]] || sleep $idle_seconds # until its audit has begun
		ticks=$(cpu_ticks)
		sleep $idle_seconds
		share[$manager]="$(rounded "$(calc "100 * ($(cpu_ticks) - $ticks) / $(getconf CLK_TCK) / $idle_seconds")")% of a core"
	done
	report "Idle for $idle_seconds s, $(name_of "$selene"), ibsim" "${share[opensm]}" "${share[ibsmd]}" ""
}

# Each round, a cable fails and returns; each tenth, the daemon also reloads and sweeps.
row_soak() {
	local round=0 leaf port early

	fresh_fabric sim "$delayed"
	printf '[subnet]\nflap_hold = 0\n' >sm.conf
	start_manager ibsmd
	settle
	while read -r leaf port _; do
		for verb in Unlink ReLink; do
			sim_do $verb "$leaf" "$port"
			sleep 0.02
		done
		if ((++round % 10 == 0)); then
			signal sm HUP
			ctl sm sweep >/dev/null
		fi
		if ((round == soak_rounds / 5)); then
			settle
			early=$(resident_kib)
		fi
	done < <(grep -v "^$(head -c 18 cables)" cables | shuf -r -n $soak_rounds --random-source=<(yes ibsm))
	settle
	check_fabric ibsmd || fail "ibsmd left the subnet unfinished"
	rm sm.conf
	report "Memory over $(rounded $soak_rounds) faults and returns, \`$delayed\`, ibsim" "not run" \
		"$(rounded "$(calc "$early / 1024")") MiB after a fifth, $(rounded "$(calc "$(resident_kib) / 1024")") MiB at the end" ""
}

(($#)) || set -- "${all_rows[@]}"
for row; do
	[[ $(type -t "row_$row") == function ]] || fail "no row '$row'; there are: ${all_rows[*]}"
done
! with_opensm || command -v opensm >/dev/null || fail "install opensm, or set MANAGERS=ibsmd"

: >"$builddir/bench.md"
say "Measured on $(nproc) cores of $(sed -n 's/^model name\s*: //p' /proc/cpuinfo | head -n 1), Linux $(uname -r | cut -d. -f1,2)." \
	"" "| Work | OpenSM | ibsmd | Comparison |" "|---|---|---|---|"
for row; do
	began=$SECONDS
	forget_samples
	"row_$row"
	stop_all
	timings+=" $row $((SECONDS - began)) s,"
done
echo "Took:${timings%,}" >&2
