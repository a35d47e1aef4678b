# shellcheck shell=bash
# For tests of the HTTP server. Source it after tests/system/lib.sh.

# Starts the daemon "sm" on host0, with HTTP on a free port added to sm.conf.
serve_web() {
	http_port=$(python3 -c 'import socket
print(socket.create_server(("127.0.0.1", 0)).getsockname()[1])')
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
