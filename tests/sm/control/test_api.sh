#!/bin/bash
# The API for cloud controllers, over HTTP and TLS, on a pair of real daemons.
# shellcheck source=tests/system/lib.sh
. "$srcdir/tests/system/lib.sh"

command -v openssl >/dev/null || skip "openssl is not installed"

controller() {
	python3 "$srcdir/tests/sm/control/controller.py" "$@"
}

ask() {
	ibsmctl --socket "$work/$1.sock" "${@:2}"
}

# configure NAME PORT [LINE...]
configure() {
	printf '%s\n' "[partition default]" "limited = all" "[partition storage]" "pkey = 0x10" "[api]" \
		"listen = $2" "credentials_file = users" "pkeys = 0x1-0x6fff" "${@:3}" >"$1.conf"
}

refuses() {
	not ibsmd --check --config bad.conf --state-dir bad.state 2>bad.log && logged bad "$1"
}

flap_cables() {
	for ((leaf = 1; ; leaf = leaf % 6 + 1)); do
		lab_do link-down "leaf$leaf" spine$((leaf % 4))
		await lab_do check
		lab_do link-up "leaf$leaf" spine$((leaf % 4))
		await lab_do check
		echo repaired
	done
}

printf '\xef\xbb\xbf# Users\r\nadmin:pass#word\r\n\r\nrobot : t0ken\r\n' >users
chmod 600 users
configure bad 192.0.2.1:9316
check "beyond loopback it needs TLS" refuses 'bad.conf:6: beyond loopback the API needs TLS'

read -r first second < <(controller free-ports)
lab_start fat2,radix=8
configure one "$first"
configure two "$second"
printf '[subnet]\nflap_hold = never\n' | tee -a one.conf >>two.conf
ibsmd_start one host0 --priority 9
ibsmd_wait_up one
mkdir two.state
cp one.state/secret two.state/
ibsmd_start two host31
eventually "the standby gets in step" prints 'standby_in_step.* 1$' ask one metrics

check "each route does what clients depend on" controller routes "$first"
check "bad requests are refused, and change nothing" controller refusals "$first"
check "the log names the user" logged one 'partition add api_pkey_0xab, as the API user admin at 127'
check "a standby answers 503" controller standby "$second"

lab_do reset # index0 has moved keys on a running port, as it was asked to
spawn cables flap_cables
check "1,000 tenants are made by 16 callers while cables fail" controller make "$first" 1000
check "which are repaired meanwhile" logged cables repaired
signal one KILL
reap one
eventually "all survive a failover" controller count "$second" 1000
check "and the other manager removes them" controller remove "$second" 1000
signal cables TERM
check "and no key stays on a port" prints '^default .* 1 +43 ' ask two partitions
check "nothing unsafe was written" lab_do violations

openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=localhost \
	-addext subjectAltName=IP:127.0.0.1 -keyout api.key -out api.crt 2>/dev/null
configure two "$second" "certificate_file = api.crt" "key_file = api.key" "max_requests_per_second = 5"
ask two reload >/dev/null
check "it speaks TLS, and limits the rate" controller tls "$second" api.crt
check "no log holds a secret" not grep -q 'pass#word\|t0ken' one.log two.log
ibsmd_stop two
