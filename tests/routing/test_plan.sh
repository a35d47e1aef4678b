#!/bin/bash
# ibsmctl plan, as an operator uses it.
# shellcheck source=tests/system/lib.sh
. "$srcdir/tests/system/lib.sh"

# field FILTER ARGUMENT...
field() {
	ibsmctl --json plan "${@:2}" | jq -r "$1"
}

# refuses STATUS PATTERN ARGUMENT...
refuses() {
	local status=0

	ibsmctl plan "${@:3}" >out 2>err || status=$?
	((status == $1)) && [[ ! -s out ]] && prints "$2" cat err
}

cat >small.topo <<'END'
Switch	4 "S-0000000000000010"	# "left" lid 7
[1]	"H-0000000000000020"[1]
[3]	"S-0000000000000011"[3]
[4]	"S-0000000000000011"[4]

Switch	4 "S-0000000000000011"	# "right" lid 7
[1]	"H-0000000000000030"[1]
[3]	"S-0000000000000010"[3]
[4]	"S-0000000000000010"[4]

Switch	4 "S-0000000000000012"	# "alone"

Ca	1 "H-0000000000000020"	# "alpha"
[1](21)	"S-0000000000000010"[1]	# lid 9 lmc 0

Ca	1 "H-0000000000000030"	# "beta"
[1](31)	"S-0000000000000011"[1]
END

check "the report is readable" prints '^engine reason +the fabric is a tree of 3 levels$' ibsmctl plan fat3,radix=4
equal "a file is routed, without what is cut off" \
	"$(field '[.switches, .host_port_count, .trunks, .nodes_cut_off, .verified] | @csv' small.topo)" 2,2,2,1,true
equal "minhop gives way on a ring" "$(field .engine torus,x=6,y=1,z=1 -R minhop)" acyclic
equal "unless credit loops are allowed" \
	"$(field '[.verified, .credit_loop] | @csv' torus,x=6,y=1,z=1 -R minhop --allow-credit-loops)" false,true
equal "roots make a tree" "$(field .engine torus,x=3,y=3,z=1 --root sw4)" hierarchical

equal "a spine that the roots omit costs nothing" \
	"$(field .bandwidth_percent fat2,radix=6 --root spine0 --root spine1)" "$(field .bandwidth_percent fat2,radix=6)"
check "and is named" prints 'roots omit.*: spine2 ' ibsmctl plan fat2,radix=6 --root spine0 --root spine1

equal "a failed spine costs bandwidth, and no host" \
	"$(field '.after_failure.bandwidth_percent < .bandwidth_percent and .after_failure.host_port_count == 32' \
		fat2,radix=8 --fail spine1)" true
equal "failed cables can cut nodes off" \
	"$(field .after_failure.nodes_cut_off small.topo --fail left:3 --fail right:4)" 2

ibsmctl plan small.topo --fail left:3 --dump-fts tables >/dev/null
equal "the dump has each switch" "$(grep -c '^4 valid lids dumped' tables)" 2
check "with the file's LIDs, and the repaired routes" \
	prints "^0x0009 004 : \(Channel Adapter portguid 0x0000000000000021: 'alpha'\)$" cat tables

check "an unknown engine is refused" refuses 2 'ftree is not a routing engine' small.topo -R ftree
check "so is an unknown option" refuses 2 'no option --frob' small.topo --frob
check "and no file" refuses 2 'one topology file'
check "a missing file is named" refuses 1 'gone.topo' gone.topo
check "so is an unknown node" refuses 1 'gamma' small.topo --fail gamma
check "and a port with no cable" refuses 1 'left port 2 has no cable' small.topo --fail left:2
check "too many LIDs are refused" refuses 1 'more than the 49151 LIDs' fat2,radix=36 --lmc 7
check "a dump that cannot be written is an error" refuses 1 'none/tables' small.topo --dump-fts none/tables
equal "errors are JSON too" "$(field 'has("error")' gone.topo 2>/dev/null || true)" true
check "so is a report that cannot be written" not sh -c 'ibsmctl plan small.topo >/dev/full'

printf '%s\n' '7 host[0-7]' '8 host0' '9 cpu[1-2]' '10 host[8-11]' '11 host[11-15]' >running.jobs
equal "jobs of one host, or of none that is known, are passed over" \
	"$(field .jobs fat2,radix=8 --jobs running.jobs 2>notes.log)" 2
check "unknown hosts are named" logged notes 'running.jobs:3: unknown hosts: cpu'
check "and so is a job that is replaced" logged notes 'running.jobs:5: job 11 replaces job 10,'
