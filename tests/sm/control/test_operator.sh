#!/bin/bash
# ibsmctl and the HTTP server against the real daemon, as an operator uses them.
# shellcheck source=tests/system/lib.sh
. "$srcdir/tests/system/lib.sh"
# shellcheck source=tests/support/web.sh
. "$srcdir/tests/support/web.sh"

status_of() {
	"$@" >/dev/null 2>&1 && echo 0 || echo $?
}

# completes WORD...: what bash offers for the last word.
completes() {
	COMP_WORDS=(ibsmctl --socket "$work/sm.sock" "$@")
	COMP_CWORD=$((${#COMP_WORDS[@]} - 1))
	(set +eu && _ibsmctl ibsmctl "${COMP_WORDS[-1]}" "${COMP_WORDS[-2]}" && echo "${COMPREPLY[*]}")
}

for word in $(ibsmctl --help | sed -n 's/^  \([a-z-]\+\).*/Cm.\1/p') \
	$(ibsmctl --help | grep -oE -- '--[a-z0-9-]+' | sed 's/^-/Fl./'); do
	grep -q "$word" "$srcdir/man/ibsmctl.8" || fail "the manual page lacks $word"
done

lab_start fat3,radix=16 --smp-time 0
printf '0x%s "rack 1 top"\r\n' "$(sed -n 's/^Switch.*"S-\([0-9a-f]*\)".*"leaf0".*/\1/p' fabric.topo)" >names
printf '%s\n' "[manager]" "node_name_map = names" >sm.conf
serve_web
equal "the socket's mode" "$(stat -c %a sm.sock)" 660
equal "a wrong command line" "$(status_of ctl sm path host1)" 2
for command in "events --last x" "topology --format svg" "member add job all --membership half" \
	"status --instance" ; do
	read -ra words <<<"$command"
	equal "the status of $command" "$(status_of ctl sm "${words[@]}")" 2
done
check "help for an offline command" prints dump-fts ibsmctl help plan
equal "a failed command" "$(status_of ctl sm path host1 nobody)" 1
equal "no daemon" "$(ibsmctl --json --socket none status 2>/dev/null | jq 'has("error")')" true
check "the map names a switch" prints '^rack 1 top port 1 +host0 port 1 +active' ctl sm links "rack 1 top"

spawn follower ibsmctl --socket "$work/sm.sock" --json events --follow
ctl sm health --refresh --check

# A bad optic on the way from host8 to host99.
IFS=: read -r switch port < <(ctl sm --json path host8 host99 | jq -r '.hops[1].from | "\(.node):\(.port)"')
lab_do counter "$switch:$port" symbol-errors 5000
equal "health finds the bad optic" "$(ctl sm --json health --refresh |
	jq -r '.findings[0] | "\(.problem) \(.port.node):\(.port.port)"')" "symbol-errors $switch:$port"
lab_do watch-routes on
ctl sm drain "$switch" "$port"
ctl sm path host8 host99 >text
check "the path avoids it" not grep "$switch port $port " text
check "no route was interrupted" lab_do violations
lab_do watch-routes off
eventually "a follower hears of it" logged follower '^\{"number".*"draining '

lab_do link-down leaf3:1
eventually "the cabling is compared" prints 'missing +leaf3 port 1 +host24 port 1' \
	ctl sm health --topology fabric.topo

# The saved topology has another node, of the same name, on host9's cable.
guid_of() { ctl sm --json nodes "$1" | jq -r '.nodes[0].guid[2:]'; }
one=$(guid_of host9) other=$(guid_of host10)
ctl sm topology | sed "s/H-$one/H-spare/; s/H-$other/H-$one/; s/H-spare/H-$other/; /guid=/d" >swapped.topo
check "a namesake is told apart" prints "should lead to host9 port 1, with the GUID 0x$other" \
	ctl sm health --topology swapped.topo

rename_hostile
for command in status nodes links health events partitions multicast qos drains verify topology \
	"topology --format graphviz" "topology --format slurm" metrics "path host2 $hostile_lid"; do
	read -ra words <<<"$command"
	ctl sm --json "${words[@]}" | iconv -f UTF-8 -t UTF-8 | jq -e 'has("error") | not' >/dev/null ||
		fail "$command does not give JSON"
	ctl sm "${words[@]}" | iconv -f UTF-8 -t UTF-8 >text || fail "$command does not give UTF-8"
	not grep -E $'^forged|\x1b' text || fail "$command lets a description out"
done
ctl sm topology >exported.topo
ctl sm health --topology exported.topo >text
check "an export with such a name reads back" not grep -E 'missing|miscabled|unexpected' text

# shellcheck source=ctl/ibsmctl.bash
. "$srcdir/ctl/ibsmctl.bash"
equal "a command completes" "$(completes he)" health
equal "an option completes" "$(completes health --r)" --refresh
equal "a name completes" "$(completes drain ra)" 'rack\ 1\ top'
completes nodes "" >/dev/null
check "completion runs nothing in a name" test ! -e ran

python3 "$srcdir/tests/sm/control/clients.py" "$work/sm.sock" "$http_port"

: >other.conf
spawn other become host5 ibsmd --config other.conf --state-dir other.state --socket "$work/sm.sock"
reap other
check "a live daemon keeps its socket" logged other 'another ibsmd is using it'
ctl sm status >/dev/null

signal sm KILL
reap sm
reap follower
equal "a follower fails with its daemon" "$exit_status" 1
ibsmd_start sm host0
ibsmd_wait_up sm
check "a stale socket is taken over, and the drain kept" prints "port $port .* drained" ctl sm drains

: >sm.conf
ctl sm reload
check "a reload can turn HTTP off" not web /metrics
ibsmd_stop sm
check "the socket is removed" test ! -e sm.sock
