#!/bin/bash
# The status page, in a real browser.
# shellcheck source=tests/system/lib.sh
. "$srcdir/tests/system/lib.sh"
# shellcheck source=tests/support/web.sh
. "$srcdir/tests/support/web.sh"

# shows PATTERN SELECTOR: once the page has been refreshed.
shows() {
	prints "$1" page "refresh().then(() => document.querySelector('$2').innerText)"
}

# drawn SELECTOR
drawn() {
	page "refresh().then(() => document.querySelectorAll('#drawing $1').length)"
}

# finds PATTERN TEXT
finds() {
	prints "$1" page "cataloguedAt = -Infinity; document.querySelector('#find').value = '$2'; search().then(() => document.querySelector('#found').innerText)"
}

agrees_with_check() {
	local style=good

	ctl sm health --check >/dev/null 2>&1 || style='(warning|critical)'
	prints "^pill $style$" page "refresh().then(() => document.querySelector('#verdict').className)"
}

# The least ratio of any text's colour to what is behind it, as WCAG has it.
contrast='(() => {
	const parts = colour => colour.match(/[0-9.]+/g).map(Number);
	const light = colour => parts(colour).slice(0, 3).map(v => v / 255)
		.map(v => v <= 0.04045 ? v / 12.92 : ((v + 0.055) / 1.055) ** 2.4)
		.reduce((sum, v, i) => sum + v * [0.2126, 0.7152, 0.0722][i], 0.05);
	const behind = e => (c => parts(c)[3] === 0 ? behind(e.parentElement) : c)(getComputedStyle(e).backgroundColor);
	return Math.min(...[...document.querySelectorAll("body *")]
		.filter(e => e instanceof HTMLElement && e.offsetParent && e.firstChild?.nodeType === 3)
		.map(e => light(getComputedStyle(e).color) / light(behind(e))).map(r => Math.max(r, 1 / r))) >= 4.5;
})()'

browser_start
lab_start fat2,radix=12 --smp-time 0
printf '%s\n' "[health]" "counter_interval = never" "[subnet]" "flap_hold = never" >sm.conf
serve_web
web / >source.html
check "the page names no other site" not grep -E '(src|href)="(https?:)?//' source.html
visit "$http_port"
check "it says what is not known" shows '^no problem so far; counters not read yet' '#verdict'
ctl sm health --refresh >/dev/null
check "and then that all is well" shows '^healthy$' '#verdict'
check "and how old it is" shows '^updated [0-9]+ s ago' '#age'

ctl sm job add train7 'host[6,12]' >/dev/null
guid=$(ctl sm --json nodes host20 | jq -r '.nodes[0].port_guid')
check "a host is found, with its switch and port" finds 'adapter host20 .* on leaf3 port 3' host20
check "and by its GUID" finds '1 match adapter host20' "$guid"
check "so is a job" finds 'job train7 2 hosts' train7
check "and a partition" finds 'partition default 0x7fff' default
check "nothing else is" finds 'no match' nonesuch
finds leaf3 leaf3
page 'document.querySelector("#found button").click()'
check "a switch shows its ports" shows 'Ports of leaf3 .* 3 host20 port 1 active .* 12 spine5 port 4' '#ports'

ctl sm drain leaf1 7 >/dev/null
equal "a drained cable is marked, and not its switches" "$(drawn path.drained) $(drawn rect.drained)" "1 0"
for port in 8 9 10 11 12; do
	lab_do link-down "leaf1:$port"
done
eventually "a drain that is in use stands out" shows '^in-use$' '#drains .pill.in-use'
check "the verdict is that of health --check" agrees_with_check
page 'getSelection().selectAllChildren(document.querySelector("#health tbody").rows[0].cells[2])'
selected=$(page 'getSelection().toString()')
equal "text stays selected" "$(page 'refresh().then(() => getSelection().toString())')" "${selected:-some text}"
for scheme in dark light; do
	page "!Emulation.setEmulatedMedia {\"features\": [{\"name\": \"prefers-color-scheme\", \"value\": \"$scheme\"}]}" >/dev/null
	equal "$scheme text has contrast" "$(page "$contrast")" true
done
for port in 8 9 10 11 12; do
	lab_do link-up "leaf1:$port"
done
ctl sm undrain leaf1 7 >/dev/null
eventually "all is well again" shows '^healthy$' '#verdict'

lab_do power-off spine2
eventually "a lost spine is one finding" shows '^1 warning$' '#verdict'
check "it stays on the map, marked lost" prints '^[1-9]' drawn rect.lost
equal "and no leaf is blamed" "$(drawn rect.warning)" 0
lab_do power-on spine2
for host in {36..71}; do
	lab_do link-down "host$host"
done
eventually "hosts that are down are counted" shows 'Host ports 36 of 72' '#tiles'
check "and listed" shows 'host71 port 1 leaf11 port 6 is down' '#health'
eventually "they fail no check" agrees_with_check

check "the first event is not among the latest" not shows 'now master' '#events' 2>/dev/null
check "history can be paged" prints 'now master' page '(async () => {
	while (!document.querySelector("#older").disabled) await turnPage(1);
	return document.querySelector("#events").innerText; })()'

# More than the link could carry in ten minutes, so that it is full however long the test has taken.
lab_do counter leaf0:7 transmit-data 4000000000000
lab_do counter spine0:1 receive-data 4000000000000
ctl sm health --refresh >/dev/null
check "a hot spot is listed" shows 'spine0 port 1 .*100%' '#busiest'
equal "and drawn" "$(drawn path.busy)" 1

printf '%s\n' "[health]" "expected_topology = $work/absent.topo" >>sm.conf
ctl sm reload >/dev/null
eventually "a saved topology that cannot be read counts" shows '^cabling not compared' '#verdict'
check "as it does for health --check" agrees_with_check
sed -i '$d' sm.conf
ctl sm reload >/dev/null

rename_hostile
check "names are text" shows '"><script>document.title=7' '#health'
equal "no name ran, or became an element" "$(page 'document.title + document.scripts.length')" "2 critical - InfiniBand subnet1"

master_port=$http_port
http_port=$(free_port)
printf '%s\n' "[http]" "listen = $http_port" >standby.conf
ibsmd_start standby host7
eventually "a standby is shown" shows 'host7 port 1 standby standby, in step' '#tiles'
signal standby STOP
eventually "and said not to answer once it is stopped" shows 'host7 port 1 silent does not answer' '#tiles'
signal standby CONT
signal sm STOP
eventually "the page of a stopped daemon goes stale by itself" prints '^stale' page 'document.title'
visit "$http_port"
eventually "the other page says that it does not answer" shows 'host0 port 1 silent does not answer' '#tiles'
ibsmd_stop standby
signal sm CONT
visit "$master_port"
lab_do link-down host0
eventually "a manager that is cut off is not healthy" prints '^pill critical' page 'refresh().then(() => document.querySelector("#verdict").className)'
check "nor does health --check pass" agrees_with_check
stop_all

rm -r sm.state
: >sm.conf
lab_start torus,x=4,y=4,z=1,hosts=1 --smp-time 0
lab_do link-down host9
serve_web
visit "$http_port"
lab_do link-down sw5 sw6
eventually "on a torus, a fault is marked" prints '^1$' drawn path.warning
equal "it is not drawn as a tree" "$(drawn text.level)" 0
equal "and the link can be seen" "$(page 'document.querySelector("#drawing path.warning").getTotalLength() > 70')" true
ibsmd_stop sm
browser_stop
