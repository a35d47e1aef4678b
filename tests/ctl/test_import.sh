#!/bin/bash
# ibsmctl import-opensm: what it carries over, what it reports, and what it refuses.
# shellcheck source=tests/system/lib.sh
. "${srcdir:-.}/tests/system/lib.sh"

export OSM_CACHE_DIR=$work

# import ARGUMENT...: leaves the configuration in out.log, and the notes in notes.log.
import() {
	ibsmctl import-opensm "$@" >out.log 2>notes.log && ibsmd --check --config out.log >/dev/null
}

# has SECTION LINE...: whether the section has exactly these lines.
has() {
	equal "[$1]" "$(awk -v name="[$1]" '/^\[|^$/ { on = 0 } on; $0 == name { on = 1 }' out.log)" \
		"$(printf '%s\n' "${@:2}")"
}

noted() {
	check "notes $1" logged notes "$1"
}

# refuses FILE TEXT PATTERN
refuses() {
	printf '%b' "$2" >"$1"
	check "refuses $3" not import "$1"
	check "names the place" logged notes "^$1:$3"
	check "prints no configuration" test ! -s out.log
}

printf 'lmc 2\nsharp_enabled 2\n' >small.conf
equal "the JSON form" \
	"$(ibsmctl --json import-opensm small.conf |
		jq -c '[(.configuration | test("\nlmc = 2\n")), any(.notes[]; test("sharp_enabled"))]')" \
	'[true,true]'

cat >opensm.conf <<'END'
guid 0x0002c90300000011
sm_priority 0x0e
sweep_interval 0
lmc 0
max_op_vls 3
packet_life_time 0x14
leaf_head_of_queue_lifetime 0x0a
transaction_retries 99
sm_key 0x0000000000001122
m_key 0x0000000000003344
vs_key 0x0000000000005566
part_enforce off
daemon FALSE
console local
routing_engine ar_ftree,updn
root_guid_file /nowhere/roots
virt_enabled 2
sharp_enabled 2
qos TRUE
qos_vlarb_high 1:32
qos_ca_sl2vl 0,1,1,
prefix_routes_file /nowhere/prefixes
torus_config /etc/rdma/torus-2QoS.conf
END
cat >partitions.conf <<'END'
default=0xffff, ipoib, mtu=5, rate=16 : ALL, SELF=full, ALL_SWITCHES=full;
my store = 0x8010, indx0, defmember=full, ipoib, sl=1 :
	0x11, 18=lim, # in decimal
	0x13=both
	mgid=ff12:401b::16, sl=2
;
again=0x10 : 0x11=limited; lab : 0x14=full, ALL=limited
END
cat >qos-policy.conf <<'END'
qos-ulps
	default : 2
	sdp, port-num 10- 20 : 3
	any, source-target-port-guid 0x15 : 3
end-qos-ulps
port-groups
	port-group
		name: Switches
		port-guid: 0x21-0x23,
			0x25
		port-name: node 1/P2
		partition: my store
	end-port-group
end-port-groups
qos-levels
	qos-level
		name: Bulk
		sl: 4
		mtu-limit: 4
		rate-limit: 7
		packet-life: 12
		pkey: 0x10
	end-qos-level
end-qos-levels
qos-match-rules
	qos-match-rule
		use: to: storage
		destination: Switches
		pkey: 0x8010
		qos-level-name: Bulk
	end-qos-match-rule
end-qos-match-rules
END
printf '0x0000000000000100 # spine\n' >roots
printf '0x0000000000000011 0x0004 0x0004\n\n0x0000000000000012 0x0004 0x0004\n' >guid2lid

check "a site's files import" import opensm.conf
has manager "port = 0x0002c90300000011" "priority = 14" "sweep_interval = never"
has subnet "lanes = 4" "switch_lifetime = never" "host_head_of_queue_lifetime = 4 ms"
has routing "engine = hierarchical" "roots = 0x0000000000000100"
has security "sm_key = 0x0000000000001122" "enforce_partitions = no" \
	"# As loose as OpenSM. Remove these lines once it is gone for good." "protect = no" \
	"m_key_protection = 0" "sa_key = 0x1"
has "qos adapter" "sl2vl = 0,1,1"
has "partition default" "pkey = 0x7fff" "ipoib_mtu = 4096" "ipoib_rate = 100G" \
	"full = manager, switches" "limited = all"
has "partition my-store" "pkey = 0x0010" "index0 = yes" "ipoib_sl = 1" "full = 0x0000000000000013" \
	"limited = 0x0000000000000011, 0x0000000000000012"
has "partition lab" "pkey = 0x0001" "ipoib = no" "limited = all"
has "multicast ff12-401b-8010--16" "mgid = ff12:401b:8010::16" "partition = my-store" "qkey = 0xb1b" \
	"mtu = 2048" "rate = 10G" "sl = 2"
has "group group-Switches" \
	'ports = 0x0000000000000021-0x0000000000000023, 0x0000000000000025, "node 1"/2, 0x0000000000000011' \
	"ports = 0x0000000000000012, 0x0000000000000013"
has "class Bulk" "sl = 4" "mtu = 2048" "rate = 40G" "lifetime = 16 ms"
has "class default" "sl = 2"
has "rule to--storage" "destination = group-Switches" "partition = 0x0010" "class = Bulk"
has "rule sdp" "class = sl3" "service_id = 0x000000000001000a-0x0000000000010014"
has "rule any" "class = sl3" "endpoint = 0x0000000000000015"
has lids "0x0000000000000011 = 4"
equal "match rules come first" "$(grep -m1 '^\[rule' out.log)" "[rule to--storage]"

noted "^opensm.conf:8: transaction_retries 99 is not carried over"
noted "^opensm.conf:10: m_key is not carried over"
noted "^opensm.conf:11: vs_key is not carried over"
noted "^opensm.conf:14: console local is not carried over"
noted "adaptive routing is not supported; ibsmd installs static"
noted "virtual ports are not supported"
noted "prefix_routes_file: found no /nowhere/prefixes"
noted "SHARP is not supported"
noted "^qos-policy.conf:22: the pkey of a qos-level"
noted "^guid2lid:3: LID 4 "
check "says nothing of defaults" not logged notes "daemon|lmc|torus"
check "shows no key in a note" not logged notes "1122|3344|5566"
check "keeps the M_Key out of the configuration" not logged out 3344

cp out.log plain
for file in opensm.conf partitions.conf qos-policy.conf roots guid2lid; do
	sed -i -e '1s/^/\xef\xbb\xbf/' -e 's/$/\r/' "$file"
done
import opensm.conf
check "files saved on Windows give the same" cmp plain out.log

check "the M_Key goes to its own file" import --m-key-file key opensm.conf
equal "which holds it privately" "$(stat -c %a key) $(<key)" "600 0x0000000000003344"
check "the import can be repeated" import --m-key-file key opensm.conf
echo 0x1 >key
check "but another key is never overwritten" not import --m-key-file key opensm.conf

printf 'partition_config_file /nowhere/p.conf\nqos_sl2vl 0,1\n' >off.conf
import off.conf
noted "found no /nowhere/p.conf, so every port is a full member"
noted 'qos_sl2vl is not carried over: OpenSM ignores it without "qos TRUE"'
check "with QoS off, no table is set" not logged out '^\[(qos|class)'
import --qos off.conf
check "but with --qos it is" logged out '^sl2vl = 0,1$'

echo 'a=0x1 : 0x11=full, 0x12, ALL_SWITCHES=limited, ALL_ROUTERS=full;' >order
import order
noted "^order:1: ALL_SWITCHES does not override 1 port named before it"
check "but not what cannot widen access" not logged notes ALL_ROUTERS

# reads FILE TEXT PATTERN: it is imported as written, with a note that OpenSM took it otherwise.
reads() {
	printf '%b' "$2" >"$1"
	check "imports, with the note $3" import "$1"
	noted "^$1:$3"
}

reads odd 'a=0x1 : 0x11=full\n;' '2: OpenSM 3.3 rejects a file with a semicolon on its own'
reads odd 'a=0x1 : ALL;\r\n' ' OpenSM 3.3 rejects a file with CRLF'
reads odd 'a=0x1 : all;' '1: OpenSM 3.3 rejects a file with ALL or SELF in lower case'
reads odd 'no_partition_enforcement true' '1: OpenSM 3.3 ignores this line'
reads odd 'lmc=2' '1: OpenSM 3.3 ignores this line'
reads odd 'qos yes' '1: OpenSM takes qos yes for FALSE'
reads odd '\xef\xbb\xbflmc 2' '1: OpenSM takes the byte order mark here for text'
reads odd 'perfmgr_sweep_time_s 9' '1: OpenSM ignores perfmgr_sweep_time_s without "perfmgr TRUE"'
reads odd 'root_guid_file roots' '1: OpenSM ignores root_guid_file with this routing_engine'
reads odd 'reassign_lids TRUE' ' OpenSM ignores guid2lid'
reads odd '\xef\xbb\xbf# ours\na=0x1 : ALL;' ' OpenSM 3.3 rejects a file with a byte order mark'
reads odd 'a=0x1 :\xc2\xa0ALL;' '1: OpenSM takes the no-break space'
reads odd 'a=0x1, DefMember=full : ALL;' '1: OpenSM ignores the flag DefMember'
reads odd 'a=0x1 : none;' '1: OpenSM 3.3 rejects a file with "none" for "NONE"'
reads odd 'a=0x1 :\nmgid=ff12:401b::1, mtu=5\nALL;' '2: OpenSM does not create the group'

# rejected TEXT CAUSE: the same, for a policy.
rejected() {
	reads odd "$1" ".*OpenSM 3.3 rejects a file with $2"
}

ulps='qos-ulps\ndefault : 0\n'
level='qos-level\nname: default\nsl: 1\nend-qos-level\n'
rejected 'qos-ulps\nsdp : 1\nend-qos-ulps\n' 'no default qos-level'
rejected "${ulps}srp : 1\nend-qos-ulps\n" 'a rule of the form "srp"'
rejected "${ulps}sdp, pkey 1 : 1\nend-qos-ulps\n" 'a rule of the form "sdp, pkey"'
rejected "${ulps}ipoib, pkey 1 : 1\nend-qos-ulps\n" 'an ipoib rule for a partition that lacks'
rejected "${ulps}END-QOS-ULPS\n" 'capitals in a keyword'
rejected "${ulps}end-qos-ulps\n# the end" 'no line feed after its last comment'
rejected "$level" 'a part whose start or end is missing'
rejected "qos-levels\n$level" 'a part whose start or end is missing'
rejected 'qos-levels\nqos-level\nname: default\nend-qos-level\nend-qos-levels\n' 'a qos-level that has no sl'
printf '%b' "${ulps}ipoib : 1\ndefault : 3\nend-qos-ulps\n" >good
import good
check "a policy that OpenSM applies needs no note" test ! -s notes.log
has "class default" "sl = 3"

printf 'qos TRUE\nqos_policy_file (null)\n' >null.conf
import null.conf
noted "^null.conf:2: qos-policy.conf is not carried over"
check "a policy that OpenSM does not read stays out" not logged out '^\[class'

printf '0x100\nupper_tier\n0x200\n' >groups
printf 'guid 0x21, 0x22\nrouting_engine ar_updn\nroot_guid_file groups\nm_key_per_port TRUE\n' >vendor.conf
check "NVIDIA's forms import" import vendor.conf
has manager "port = 0x0000000000000021"
has routing "engine = hierarchical" "roots = 0x0000000000000100, 0x0000000000000200"
noted '^groups:2: the root "upper_tier" is not carried over'
noted "^vendor.conf:1: only the first guid"
noted "^vendor.conf:4: m_key_per_port TRUE .* can manage no port"

import <(echo 'lmc 3')
has subnet "lmc = 3"

echo '# nothing yet' >empty
import --partitions empty small.conf
noted "^empty: it defines no partition"
check "and the fabric stays open" not logged out '^\[partition'

check "a partitions file alone imports" import --qos partitions.conf
check "as does a policy alone" import qos-policy.conf

printf '%s\r\n' 'fec0000000000002  2c9 # far' '' '0xfe80000000000001 *' '* 0 rest' >prefixes
echo 'fdr10 2' >routed.conf
import --prefix-routes prefixes routed.conf
has "route line1" "prefix = 0xfec0000000000002" "routers = 0x00000000000002c9"
has "route line4" "prefix = any" "routers = any"
noted "^prefixes:3: the route to 0xfe80000000000001 is not carried over"
noted "^prefixes:4: the words after the GUID are ignored"
has subnet "enable_fdr10 = no"
noted "^routed.conf:1: fdr10 2 becomes"
echo 'fec0::2 *' >prefixes
check "a bad prefix is refused" not import --prefix-routes prefixes routed.conf
noted '^prefixes:1: "fec0::2" is neither'

refuses bad 'a=0x1 : 0x11=full,\n 0x1g;' '2: "0x1g" is not a port GUID'
refuses bad 'a=0x1 : ALL=full\nb=0x2 : ALL;' '2: .*semicolon missing'
refuses bad 'a=0x1 : 0x11=full 0x12;' '1: expected full, limited or both'
refuses bad 'a=0x1 : ALL;\nb=0x2, ipoib ALL;' '2: .*no colon'
refuses bad 'a=\nb=0x2 : ALL;' '2: P_Key'
refuses bad 'a=0x1, mtu=2048 : ALL;' '1: mtu: 2048 is more than 5'
refuses bad 'qos TRUE\nqos_vlarb_low 0:300' '2: qos_vlarb_low: 300'
refuses bad 'lmc two' '1: lmc: "two" is not a number'
refuses bad 'qos-ulps\n ipoib : 16\nend-qos-ulps' '2: SL'
refuses bad 'qos-ulps\n ipoib : 1\n' '1: this qos-ulps has no end'
refuses bad 'qos-level\n sl: 1\n sl: 2\nend-qos-level' '3: sl is set already'
