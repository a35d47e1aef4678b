#!/bin/bash
# The HTTP server and the control socket, with clients that are slow, many or odd.
# shellcheck source=tests/system/lib.sh
. "${srcdir:-.}/tests/system/lib.sh"
# shellcheck source=tests/support/web.sh
. "$srcdir/tests/support/web.sh"

# clients CASE...
clients() {
	python3 "$srcdir/tests/system/servers.py" "$work/sm.sock" "$http_port" "${pids[sm]}" "$@"
}

# http_with LINE...: reloads with these lines in [http].
http_with() {
	printf '%s\n' "[partition default]" "full = all" "[http]" "$@" >sm.conf
	ctl sm reload >/dev/null
}

status_for_host() {
	curl --silent --noproxy '*' --output /dev/null --write-out '%{http_code}' \
		--header "Host: $1" "http://127.0.0.1:$http_port${2:-/api/status}"
}

refused() {
	printf '%s\n' "[http]" "$1" >check.conf
	! ibsmd --check --config check.conf 2>check.log && logged check 'check.conf:2: '
}

lab_start fat3,radix=24 --smp-time 0
printf '%s\n' "[partition default]" "full = all" >sm.conf
serve_web
ctl sm health --refresh >/dev/null # so that /metrics/ports has all its lines

clients endless_lines old_protocol half_closed slow_clients crowds followers few_files no_files
equal "failing to accept is logged once by each server" "$(grep -c 'cannot accept' sm.log)" 2

for host in localhost "LocalHost.:$http_port" 127.0.0.1 "[::1]:80" "$HOSTNAME"; do
	equal "the host $host is served" "$(status_for_host "$host")" 200
done
for host in other.example "other.example:$http_port" localhost.other.example 127.0.0.1.example; do
	equal "the host $host is refused" "$(status_for_host "$host")" 403
done
equal "the page is refused too" "$(status_for_host other.example /)" 403
http_with "listen = $http_port" "hosts = proxy.example, Other.Example."
equal "a proxy's name can be listed" "$(status_for_host other.example:443)" 200
equal "which admits no other" "$(status_for_host example)" 403
check "a URL is not a host name" refused "hosts = https://proxy.example"

for address in "$(printf %#x "$http_port")" "127.0.0.1:$(printf %#x "$http_port")"; do
	http_with
	check "nothing listens" not web /metrics
	http_with "listen = $address"
	check "listen = $address is understood" prints ibsm_master web /metrics
done
for address in 224.0.0.1:80 '[fe80::1]:80' '[ff02::1]:80'; do
	check "listen = $address is refused" refused "listen = $address"
done
ibsmd_stop sm
