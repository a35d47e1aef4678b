#!/bin/bash
# saquery and osmtest against the real daemon, on the lab. With ALL_FLOWS=1 it also runs those of
# osmtest's flows that take minutes.
# shellcheck source=tests/system/lib.sh
. "$srcdir/tests/system/lib.sh"

# lists COUNT FIELD ARGUMENT...: whether saquery prints that many records, each with that field.
lists() {
	on host3 saquery -t 10000 "${@:3}" >records || fail "saquery ${*:3}"
	equal "saquery ${*:3}" "$(grep -Eic -- "$2" records)" "$1"
}

flow() {
	check "osmtest -f $*" prints 'TEST .* PASS' on host3 osmtest -t 5000 -l osmtest.out -f "$@"
}

# Eight hosts, and six switches of four ports and an enhanced port 0.
lab_start fat2,radix=4 --smp-time 0
printf '[sa]\nallow_proxy_joins = yes\n[security]\nsa_key = 0x1\n' >sm.conf
ibsmd_start sm host0
ibsmd_wait_up sm

lists 1 'SA ClassPortInfo' CPI
lists 14 'NodeRecord dump' NR
lists 38 'PortInfoRecord dump' PIR
lists 1 'PortInfoRecord dump' -s
lists 32 'LinkRecord dump' LR
lists 6 'SwitchInfoRecord dump' SWIR
lists 6 'LFT Record dump' LFTR
lists 6 'MFT Record dump' MFTR
lists 158 'SL2VLTableRecord dump' SL2VL
lists 76 'VLArbTableRecord dump' VLAR
lists 1 'PKeyTableRecord dump' --smkey 1 PKTR 1/1/0
lists 62 'PKeyTableRecord dump' --smkey 1 PKTR
lists 1 'GUIDInfo Record dump' GIR 1/0
lists 56 'GUIDInfo Record dump' GIR
lists 1 'SMInfoRecord dump' SMIR
lists 196 'PathRecord dump' PR
lists 1 'MCMember Record dump' MCMR
lists 0 'Record dump' SR
lists 0 'Record dump' IIR

if command -v osmtest >/dev/null; then
	flow c
	flow q
	flow m -M1
	flow m -M2
	if [[ -n ${ALL_FLOWS:-} ]]; then
		for arguments in v a s 'm -M3' 'm -M4' 'f -s1' 'f -s2' 'f -s3' 'f -s4'; do
			# shellcheck disable=SC2086 # a flow with its option
			flow $arguments
		done
	fi
fi

ibsmd_stop sm
check "the lab saw nothing wrong" lab_do violations
