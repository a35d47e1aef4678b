# shellcheck shell=bash
# For tests of the HTTP server. Source it after tests/system/lib.sh.

free_port() {
	python3 -c 'import socket
print(socket.create_server(("127.0.0.1", 0)).getsockname()[1])'
}

# Starts the daemon "sm" on host0, with HTTP on a free port added to sm.conf.
serve_web() {
	http_port=$(free_port)
	printf '%s\n' "[http]" "listen = $http_port" >>sm.conf
	ibsmd_start sm host0
	ibsmd_wait_up sm
}

# web ROUTE
web() {
	curl --silent --fail --noproxy '*' "http://127.0.0.1:$http_port$1"
}

# Gives host1 and spine0 names that would do harm as anything but text, and a fault to show them.
rename_hostile() {
	local node

	hostile_lid=$(ctl sm --json nodes host1 | jq '.nodes[0].lid')
	ctl sm health --refresh >/dev/null
	for node in host1 spine0; do
		lab_do counter "$node:1" symbol-errors 200
		lab_do describe "$node" $'"><script>document.title=7*6</script>$(>ran)\\\nforged\xff\x1b[m'
	done
	eventually "the names are seen" prints 'script.*forged' ctl sm nodes "$hostile_lid"
	ctl sm health --refresh >/dev/null
}

# Starts a headless browser for page(). It ends when the script does.
browser_start() {
	local browser flags=(--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking
		--disable-component-update --disable-sync --no-proxy-server "--window-size=1400,1000"
		--user-data-dir="$work/profile")

	browser=$(command -v chromium || command -v chromium-browser) || skip "chromium is not installed"
	((EUID != 0)) || flags+=(--no-sandbox)
	mkfifo to-browser from-browser
	python3 "${srcdir:?}/tests/sm/control/browser.py" "$browser" "${flags[@]}" <to-browser >from-browser 2>browser.log &
	browser_pid=$!
	exec {to_browser}>to-browser {from_browser}<from-browser
}

# Returns once the browser has stopped writing to its profile.
browser_stop() {
	echo >&"$to_browser"
	wait "$browser_pid"
}

# page EXPRESSION: prints its value.
page() {
	local answer

	echo "${1//$'\n'/ }" >&"$to_browser"
	read -r answer <&"$from_browser"
	echo "$answer"
}

# visit PORT
visit() {
	page "!Page.navigate {\"url\": \"http://127.0.0.1:$1/\"}" >/dev/null
	await prints "^$1 true" page 'location.port + " " + (typeof refreshedAt === "number")' 2>/dev/null ||
		fail "the page did not load"
}
