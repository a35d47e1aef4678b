#!/bin/bash
# Prometheus's own checker reads the metrics and the alerts in the guide, which names every metric.
# shellcheck source=tests/system/lib.sh
. "$srcdir/tests/system/lib.sh"
# shellcheck source=tests/support/web.sh
. "$srcdir/tests/support/web.sh"

command -v promtool >/dev/null || skip "promtool is not installed"
guide=$srcdir/docs/monitoring.md

lab_start fat2,radix=4 --smp-time 0
serve_web
rename_hostile
for route in /metrics /metrics/ports; do
	web $route >scraped
	check "$route has the hostile name" grep -qF 'node="\"><script>' scraped
	check "promtool accepts $route" promtool check metrics <scraped
	while read -r name; do
		grep -qE "\`${name}[\`{]" "$guide" || fail "the guide lacks $name"
	done < <(sed -n 's/^# TYPE ibsm_\([a-z_]*\) .*/\1/p' scraped)
done
sed -n '/^groups:/,/summary:/p' "$guide" >alerts.yml
check "promtool accepts the alerts" prints '3 rules found' promtool check rules alerts.yml
ibsmd_stop sm
