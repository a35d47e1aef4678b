#!/bin/bash
# A running ibsmd on ibsim, while the fabric and then the daemon itself fail.
# shellcheck source=tests/system/lib.sh
. "${srcdir:-.}/tests/system/lib.sh"

count_down() {
	on "$observer" iblinkinfo --line | grep -c 'Down/'
}

works_with_down() {
	[[ $(count_down) == "$1" ]] && fabric_works
}

# restart WHY: the manager comes back, and finds nothing to move.
restart() {
	ibsmd_start sm host0
	ibsmd_wait_up sm
	equal "$1: LIDs stay" "$(lids)" "$known_lids"
	equal "$1: tables stay" "$(forwarding_tables)" "$known_tables"
}

sim_start fat2,radix=8
ibsmd_start sm host0
ibsmd_wait_up sm
check "the fabric works" works_with_down 0
known_lids=$(lids)

sim_do Unlink leaf3 5
eventually "a failed cable is routed around" works_with_down 2
sim_do ReLink leaf3 5
eventually "it comes back into service" works_with_down 0
sim_do Unlink host9
eventually "a host leaves" works_with_down 1
sim_do ReLink host9
eventually "it returns" works_with_down 0
sim_do Unlink spine1
eventually "a failed spine is routed around" works_with_down 8
sim_do ReLink spine1
eventually "it returns" works_with_down 0
equal "no LID has changed" "$(lids)" "$known_lids"

ibsmd_stop sm
check "after SIGTERM the fabric forwards" fabric_works
known_tables=$(forwarding_tables)
restart "after SIGTERM"

signal sm KILL
reap sm
restart "after SIGKILL"
ibsmd_stop sm

truncate -s 100 sm.state/lids
cp sm.state/lids damaged
restart "with damaged state"
check "the damage is reported" logged sm 'lids.*(damaged|cut short)'
check "the damaged file is kept" cmp damaged sm.state/lids.*
ibsmd_stop sm

# A directory in the way of its draft makes every save fail, as on a full disk, even for root.
rm sm.state/*
mkdir sm.state/lids.new
ibsmd_start sm host0
eventually "with state that cannot be saved, the subnet comes up" logged sm 'subnet up'
eventually "under an alarm" ibsmd_says sm 'master: cannot save state file lids'
equal "LIDs stay" "$(lids)" "$known_lids"
equal "tables stay" "$(forwarding_tables)" "$known_tables"
sim_do Unlink leaf3 6
eventually "and repairs go on" works_with_down 2
ibsmd_stop sm

# Slow agents draw the first bring-up out, so that the kill falls within it.
stop_all
rm -r sm.state
lab_start fat2,radix=6 --smp-time 2ms --vl15-queue 64
ibsmd_start sm host0
await prints '^Lid:\.*[1-9][0-9]{0,3}$' on host0 smpquery -D portinfo 0 1
signal sm KILL
reap sm
given=$(lids | grep -Ev ' (0|65535)$')
ibsmd_once sm host0
equal "killed while it starts, it finishes next time" "$exit_status" 0
equal "and keeps the LIDs that it gave" "$(comm -23 <(echo "$given") <(lids))" ""
check "the lab agrees" prints works lab_do check
