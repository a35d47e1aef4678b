#!/bin/bash
# For the same files, OpenSM and ibsmd after import leave the same P_Key membership, SL2VL and
# arbitration tables on the lab.
# shellcheck source=tests/system/lib.sh
. "${srcdir:-.}/tests/system/lib.sh"

command -v opensm >/dev/null || skip "opensm is not installed"
export OSM_CACHE_DIR=$work/cache OSM_TMP_DIR=$work

# Runs on a node, and prints the tables of each linked port. Keys after the first are sorted: the
# index of a new key is each manager's own choice. On a switch's other ports a full key admits the
# limited one too, so OpenSM leaves that out.
cat >read-tables <<'END'
keys() {
	smpquery pkeys "$@" 2>/dev/null | grep -o '0x[0-9a-f]*'
}
sorted() {
	grep -v '^0x[08]000$' | sort | xargs
}
strongest() {
	local all key

	all=$(cat)
	for key in $all; do
		((key & 0x8000)) || [[ $all != *$(printf '%#06x' $((key | 0x8000)))* ]] && echo "$key"
	done
}
read_port() {
	local guid=$1 port=$2 kind=$3 lid=$4 peer=$5 first

	echo "== $kind $guid port $port"
	[[ $port != 1 ]] || keys "$lid" | { read -r first && echo "keys: $first, $(sorted)"; }
	[[ $kind == CA || $peer == SW ]] || keys "$lid" "$port" | strongest | sorted
	[[ $kind == SW ]] || port=
	{ smpquery sl2vl "$lid" $port && smpquery vlarb "$lid" $port; } | grep -v '^#'
	smpquery portinfo "$lid" $port | grep -E '^(VLHighLimit|OperVLs)'
}
rm -f port-*
while read -r guid port rest; do
	read_port "$guid" "$port" $rest >"port-$guid-$port" &
done < <(ibnetdiscover -p | awk 'NF > 9 && / - / { print $4, $3, $1, $2, $8 }')
wait
cat port-*
END

# tables_after NAME COMMAND...: on a fabric fresh from power-on. It sweeps twice: the first time,
# OpenSM fits a switch's tables to the lanes that its ports had before it set them.
tables_after() {
	stop_all
	lab_start "$shape" --smp-time 0
	for _ in first second; do
		on host0 "${@:2}" >"$1.log" 2>&1 || fail "$1 did not bring the fabric up"
	done
	on host0 bash read-tables >"$1.tables"
}

compare() {
	rm -rf cache state
	mkdir cache
	echo "partition_config_file $work/partitions.conf" >>opensm.conf
	ibsmctl import-opensm opensm.conf >ibsmd.conf 2>import.log
	tables_after opensm timeout "$patience" opensm --once -F opensm.conf -f "$work/opensm-own.log"
	tables_after ibsmd ibsmd --once -F ibsmd.conf --state-dir state --socket "$work/ibsmd.sock"
	check "$1: both arbitration tables of 16 ports were read" test "$(grep -c '^WEIGHT' ibsmd.tables)" = 32
	check "$1: they are the same" diff -u opensm.tables ibsmd.tables
}

shape=fat2,radix=4,leaves=2,spines=1
load_topology "$shape"
mapfile -t guid < <(sed -n 's/^\[1\](\([0-9a-f]*\)).*/0x\1/p' fabric.topo | sort)

cat >partitions.conf <<END
storage=0x10, ipoib : ${guid[1]}=full, ${guid[2]}, SELF=limited;
storage=0x8010, defmember=full : ${guid[3]}, ${guid[1]}=limited;
unnumbered : ${guid[2]}=full, ALL=limited, ALL_SWITCHES=full;
first=0x20, indx0 : ${guid[3]}=both;
later=0x30 : ${guid[1]}=limited, ALL_CAS=full;
END
cat >opensm.conf <<END
qos TRUE
max_op_vls 3
qos_ca_sl2vl 0,1,2,3,4,5,6,7,15
qos_ca_high_limit 6
qos_swe_vlarb_low 0:64,1:128,2:0,3:255,5:1
END
compare "tenants on four lanes"
check "and they hold the partitions" grep -q '^keys: 0x8020, 0x0001 0x7fff 0x8010 0x8030$' ibsmd.tables

cat >partitions.conf <<END
Default=0x7fff, ipoib : ALL=full, ${guid[1]}=both;
two=0x40 : ALL_CAS=both, ${guid[2]}=full;
END
printf 'qos TRUE\nallow_both_pkeys TRUE\n' >opensm.conf
compare "both keys, and OpenSM's own tables"
