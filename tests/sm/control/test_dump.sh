#!/bin/bash
# A dump holds what a support case needs and no key, and the lab serves it.
# shellcheck source=tests/system/lib.sh
. "$srcdir/tests/system/lib.sh"

lab_start fat3,radix=4 --smp-time 0
(umask 077 && echo 0x5ec2e7c0ffee1234 >m_keys)
printf '%s\n' "[security]" "sm_key = 0x7a57e5a17ed00d" "sa_key = 0x5a5a1ad5beef" "m_key_file = m_keys" >sm.conf
ibsmd_start sm host0
ibsmd_wait_up sm
lab_do describe host3 $'x\nSwitch 4 "S-1"'
ctl sm drain core1 >/dev/null
ctl sm dump >case.dump
for part in 'state +master' 'sm_key = \(hidden\)' 'draining core1' 'verified +yes' 'ibsm_master 1'; do
	check "it has $part" grep -qE "^#\\| .*$part" case.dump
done
check "and no key" not grep -iE '5ec2e7c0ffee|7a57e5a17ed00d|5a5a1ad5beef' case.dump
ctl sm --json status | jq -c '[.switches, .links]' >before
stop_all
check "it fails without a daemon" not ctl sm dump

rm -r sm.state
lab_start "$work/case.dump" --smp-time 0
ibsmd_start sm host0
ibsmd_wait_up sm
equal "the lab serves it" "$(ctl sm --json status | jq -c '[.switches, .links]')" "$(cat before)"
ibsmd_stop sm
