#!/bin/bash
# ibsmctl import-opensm: a default is silent, and any other value is carried over or noted.
# shellcheck source=tests/system/lib.sh
. "${srcdir:-.}/tests/system/lib.sh"

export OSM_CACHE_DIR=$work
echo 'Default=0x7fff : ALL=full;' >partitions.conf

import() {
	ibsmctl import-opensm opensm.conf >out.log 2>notes.log
}

# Another valid value for the option $1, whose default is $2.
other_value() {
	case "$1 $2" in
	*sl2vl\ \(null\)) echo 1,0 ;;
	*vlarb_*) echo 1:9 ;;
	*\ TRUE) echo FALSE ;;
	*\ FALSE) echo TRUE ;;
	*\ *\ * | *:*) echo 1 1 ;;
	*\ [-0-9]*) printf '%u\n' $(($2 + 1)) ;;
	*) echo other ;;
	esac
}

# each_setting_counts FILE: the file has only defaults.
each_setting_counts() {
	local key value lines number=0 plain out lost=

	cp "$1" opensm.conf
	import
	check "$1: defaults are silent" not grep -q '^opensm.conf:[0-9]' notes.log
	plain=$(<out.log)
	mapfile -t lines <"$1"
	while read -r key value; do
		number=$((number + 1))
		printf '%s\n' "${lines[@]:0:number-1}" "$key $(other_value "$key" "$value")" \
			"${lines[@]:number}" >opensm.conf
		import || fail "$key stops the import"
		out=$(<out.log)
		[[ $out != "$plain" || $(<notes.log) == *"opensm.conf:$number: "*"$key"* ]] || lost+=" $key"
	done <"$1"
	equal "$1: of $number changed settings, those lost in silence" "$lost" ""
}

cat >nvidia <<'END'
qos TRUE
qos_policy_file (null)
qos_high_limit -1
qos_swe_sl2vl (null)
qos_sw2sw_sl2vl (null)
qos_sw2sw_vlarb_low (null)
qos_sw2sw_high_limit -1
max_op_vls 2
max_op_vls_ca 0
max_neighbor_mtu 0
max_rate_enum 63
max_wire_smps 32
max_wire_smps_per_device 2
transaction_timeout 100
scatter_ports 8
force_log_flush TRUE
fdr10 255
master_sm_priority 14
m_key_per_port FALSE
routing_threads_num 0
offsweep_balancing_enabled FALSE
offsweep_balancing_window 180
sa_etm_max_num_srvcs 0
hm_num_reboots 10
hm_sw_noisy_action report
ar_sl_mask 0xffff
tenants_policy_file /etc/opensm/tenants-policy.conf
END
each_setting_counts nvidia
cp nvidia opensm.conf
import
equal "NVIDIA's version gets two notes" "$(wc -l <notes.log)" 2
check "on adaptive routing" logged notes 'static routing_engine'
check "and on its priority" logged notes 'which is 14 unless set'

printf '%s\n' 'max_neighbor_mtu 3' 'max_wire_smps_per_device 1' 'routing_threads_num 4' \
	'max_rate_enum 17' 'sa_enhanced_trust_model TRUE' 'sa_etm_max_num_event_subs 5' >opensm.conf
import
equal "equivalents are carried over" "$(grep ' = ' out.log | head -n 7 | xargs)" \
	"mtu = 1024 device_window = 1 threads = 4 protect = no sa_key = 0x1 max_rate = 200G max_subscriptions_per_port = 5"

# The installed OpenSM lists its own options.
if command -v opensm >/dev/null && [[ $(opensm --version) == *3.3.23* ]]; then
	opensm --config /dev/null --create-config template >/dev/null
	grep '^[a-z]' template | grep -v '^partition_config_file' >plain
	each_setting_counts plain
	cp plain opensm.conf
	import
	check "and it gets no note" test ! -s notes.log
fi
