#!/bin/bash
# Prometheus's own checker reads the metrics and the alerts, and the guide names every metric. A real
# Prometheus then answers each query of the dashboard.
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
check "promtool accepts the alerts" prints '9 rules found' promtool check rules "$srcdir/etc/alerts.yml"

prometheus=127.0.0.1:$(free_port)
cat >prometheus.yml <<END
global: {scrape_interval: 500ms, evaluation_interval: 500ms}
rule_files: [$(realpath "$srcdir/etc/alerts.yml")]
scrape_configs:
  - {job_name: subnet, static_configs: [{targets: ["127.0.0.1:$http_port"]}]}
  - {job_name: ports, metrics_path: /metrics/ports, static_configs: [{targets: ["127.0.0.1:$http_port"]}]}
END
spawn prometheus prometheus --config.file=prometheus.yml --storage.tsdb.path=series --web.listen-address="$prometheus"

has_data() {
	curl --silent --fail --noproxy '*' --data-urlencode "query=$1" "http://$prometheus/api/v1/query" |
		jq --exit-status '.data.result | length > 0' >/dev/null
}

while read -r query; do
	eventually "the dashboard gets data for $query" has_data "$query"
done < <(jq --raw-output '.panels[].targets[].expr' "$srcdir/etc/grafana-dashboard.json")
eventually "the bad link raises an alert" has_data 'ALERTS{alertname="BadLink"}'
ibsmd_stop sm
