#!/bin/bash
# The status page, in a real browser.
# shellcheck source=tests/system/lib.sh
. "$srcdir/tests/system/lib.sh"
# shellcheck source=tests/support/web.sh
. "$srcdir/tests/support/web.sh"

browser=$(command -v chromium || command -v chromium-browser) || skip "chromium is not installed"
flags=(--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking
	--disable-component-update --disable-sync --no-proxy-server --user-data-dir="$work/profile")
((EUID != 0)) || flags+=(--no-sandbox)

lab_start fat3,radix=4 --smp-time 0
serve_web
rename_hostile
ctl sm drain core1 >/dev/null
web / >source.html
check "the page names no other site" not grep -E '(src|href)="(https?:)?//' source.html

timeout 120 "$browser" "${flags[@]}" --virtual-time-budget=3000 --dump-dom \
	"http://127.0.0.1:$http_port/" 2>browser.log | sed '/^<script>$/,$d' >page.html
check "the verdict is shown, and no name ran" grep -q '<title>2 critical - ' page.html
check "names are text" grep -qF '<td class="">"&gt;&lt;script&gt;' page.html
check "no name became an element" not grep -q '<script' page.html
check "each level is drawn" grep -q '>Level 2<.*>4 switches<.*>Level 1<.*>8 switches<.*>Leaves<' page.html
equal "bad links are marked" "$(grep -o '<path class="critical"' page.html | wc -l)" 2
check "the drained switch is marked" grep -q '<rect class="drained"' page.html
ibsmd_stop sm
