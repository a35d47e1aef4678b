#!/bin/bash
# ibsmd and its port, on the lab, whose soft HCA keeps the kernel's rules.
# shellcheck source=tests/system/lib.sh
. "${srcdir:-.}/tests/system/lib.sh"

lab_start fat2,radix=4

WATCHDOG_USEC=300000 ibsmd_start waiter host0 --guid absent0
eventually "with no device it is ready all the same" logged waiter-notify '^READY=1$'
eventually "and says what it waits for" ibsmd_says waiter 'waiting for a port: absent0 is not on this host'

lab_do link-down host0:1
ibsmd_once sm host0
equal "--once does not wait for a link" "$exit_status" 1
ibsmd_start sm host0
eventually "the service does" ibsmd_says sm 'waiting for a port: .* port 1 has no link'

eventually "the watchdog is fed while waiting" logged waiter-notify '^WATCHDOG=1$' 8
equal "the wait is logged once" "$(grep -c waiting waiter.log)" 1
ctl waiter status 2>status.log && fail "status succeeded with no port"
check "ibsmctl says what it waits for" logged status 'waiting for a port: absent0'
check "a dry run works while waiting" prints '"valid": *true' ctl waiter --json reload --dry-run
signal waiter HUP
eventually "it reloads while waiting" logged waiter-notify '^READY=1$' 2
ibsmd_stop waiter

lab_do link-up host0:1
ibsmd_wait_up sm
check "the subnet comes up with the link" fabric_works

ibsmd_start rival host0
reap rival
equal "a second manager on the port fails" "$exit_status" 1
check "naming port and cause" logged rival 'error: .* port 1: .*another subnet manager'
equal "in one line" "$(wc -l <rival.log)" 1
ibsmd_stop sm

lab_do silence host3
printf '[smp]\ntimeout = 100ms\nretries = 1\n' >sm.conf
ibsmd_once sm host0
equal "--once fails if a port cannot be brought up" "$exit_status" 1
check "and says which" logged sm 'not fully up: .*leaf1'

ibsmd_start sm host0
eventually "the alarm shows in the status" ibsmd_says sm 'master: .*leaf1'
lab_do power-off host0
reap sm
equal "it exits when the device goes" "$exit_status" 1
check "and says so" logged sm 'port 1: cannot receive: .*removed'

# A host with a port on each of two subnets.
stop_all
cat >two.topo <<'END'
Ca 2 "H-0000000000000010" # "both"
[1](11) "H-0000000000000020"[1] # 4xEDR
[2](12) "H-0000000000000030"[1] # 4xEDR

Ca 1 "H-0000000000000020" # "left"
[1](21) "H-0000000000000010"[1] # 4xEDR

Ca 1 "H-0000000000000030" # "right"
[1](31) "H-0000000000000010"[2] # 4xEDR
END
lab_start two.topo
ibsmd_start first both
ibsmd_wait_up first
check "the port not chosen is logged" logged first 'not chosen: .* port 2 has a link too'
ibsmd_once named both --guid 0x11
check "a named port is never swapped" logged named 'error: .* port 1: .*another subnet manager'
ibsmd_start second both
ibsmd_wait_up second
check "a held port gives way to the next" logged second 'ibsmd .* port 2, GUID'
check "and is named" logged second 'not chosen: .* port 1: .*another subnet manager'
ibsmd_start third both
reap third
equal "with every port held, it fails" "$exit_status" 1
equal "in one line" "$(wc -l <third.log)" 1
ibsmd_stop second
ibsmd_stop first
