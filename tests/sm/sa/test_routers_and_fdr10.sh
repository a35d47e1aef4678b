#!/bin/bash
# On one fabric and from the same files, OpenSM and ibsmd give the same records for paths through
# routers and over FDR10, and leave the same FDR10 settings on the ports.
# shellcheck source=tests/system/lib.sh
. "${srcdir:-.}/tests/system/lib.sh"

command -v opensm >/dev/null || skip "opensm is not installed"
export OSM_CACHE_DIR=$work OSM_TMP_DIR=$work

own=fec0:0:0:1:200:0:0
cat >opensm.conf <<END
subnet_prefix 0xfec0000000000001
partition_config_file $work/partitions.conf
prefix_routes_file $work/prefix-routes.conf
END
cat >partitions.conf <<END
Default=0x7fff : ALL=full;
blue=0x10 : 0x0200000000001101=full, 0x0200000000002201=full;
END
cat >prefix-routes.conf <<END
fec0000000000002 200000000002201  # without 0x
0xfec0000000000003 0x0200000000002301
0xfec0000000000004 *
END

# ask SOURCE DGID [OPTION]...: the record, with names for LIDs. For a GID that no route has, OpenSM
# gives an empty table and ibsmd an error.
ask() {
	echo "== $*"
	on host1 saquery -t 10000 PR --sgid "$own:$1" --dgid "$2" "${@:3}" 2>>saquery.log |
		awk -F'[.]+' 'NR == FNR { name[$1] = $2; next }
			/[ds]lid/ { print $1, name[$2]; next }
			{ print }' names - || true
}

# survey NAME
survey() {
	local route

	eventually "$1 brings the fabric up" lab_do check
	eventually "and answers" prints dlid on host1 saquery PR --sgid "$own:1101" --dgid "$own:1201"
	on host1 ibnetdiscover -p | awk '{ print $2 "." $4 }' >names
	{
		ask 1101 fec0:0:0:2::7 --pkey 0xffff
		ask 1101 fec0:0:0:2::7 --pkey 0x8010
		ask 1101 fec0:0:0:3::7
		ask 1101 fec0:0:0:3::7 --pkey 0x8010
		ask 1301 fec0:0:0:2::7
		ask 1301 fec0:0:0:4::7
		ask 1301 fec0:0:0:5::7
		ask 1301 fe80:0:0:5::7
		ask 1101 "$own:1301"
		ask 1301 "$own:1201"
		ask 1101 "$own:1001"
		for route in "0,1 8" "0,1,8 8" "0,1,8 1" "0,1,8,1 1"; do
			# shellcheck disable=SC2086 # a directed route and a port
			on host1 smpquery -D mepi $route | grep -v '^#'
		done
	} >"$1.answers"
}

start_fabric() {
	stop_all
	lab_start "$srcdir/etc/routers.topo" --smp-time 0
	lab_do hardware host2 fdr10-off 1
}

start_fabric
spawn opensm become host0 opensm -F opensm.conf -f "$work/opensm-own.log"
survey opensm

start_fabric
ibsmctl import-opensm opensm.conf >sm.conf 2>import.log
ibsmd_start sm host0
ibsmd_wait_up sm
survey ibsmd

check "the answers are the same" diff -u opensm.answers ibsmd.answers
equal "five paths go through routers" "$(grep -c 'hop_flow_raw.*0xFF$' ibsmd.answers)" 5
equal "FDR10 is enabled on four ports" "$(grep -c 'LinkSpeedEnabled.*0x01' ibsmd.answers)" 4

check "a link that trained without it is QDR" prints 4xQDR ctl sm links host2
check "which health reports" prints 'runs at 4xQDR; both ends support 4xFDR10' ctl sm health
ctl sm port reset host2
eventually "and it trains at FDR10 next time" prints 'active +4xFDR10' ctl sm links host2
check "as iblinkinfo sees too" prints 'FDR10.*host2' on host1 iblinkinfo --line

ctl sm --json path host1 fec0:0:0:2::7 >path.json
equal "ibsmctl path takes a remote GID" "$(jq -r '.to.node, .route, .remote_gid' path.json | xargs)" \
	"gate2 line1 fec0:0:0:2::7"
check "and local ones" prints host3 ctl sm path "$own:1101" "$own:1301"
check "it says why there is no path" prints 'no \[route\] has its prefix' \
	not ctl sm path host1 fec0:0:0:5::7
ibsmd_stop sm
