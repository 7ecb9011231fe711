#!/usr/bin/env bash
# Every dashboard query and alert finds its series in a Prometheus that watches real jobs.
# shellcheck source=tests/deploy/support.sh
source "$(dirname "$0")/support.sh"

start_service
cat >prometheus.yml <<YAML
global: {scrape_interval: 200ms}
scrape_configs:
  - job_name: splatkiln
    static_configs:
      - targets:
          - 127.0.0.1:$(logged_port server.log '/metrics on port ')
          - 127.0.0.1:$(logged_port worker.log '/metrics on port ')
YAML
prometheus --config.file=prometheus.yml --storage.tsdb.path=series \
  --web.listen-address=127.0.0.1:0 &>prometheus.log &
api=http://127.0.0.1:$(logged_port prometheus.log 'Listening on" address=127.0.0.1:')/api/v1/query

answers() {
  curl -s --noproxy '*' --data-urlencode "query=$1" "$api" |
    jq -e 'any(.data.result[]?; .value[1] != "NaN")' >/dev/null 2>&1
}

splatkiln-example-scene scene
eventually answers 'splatkiln_store_up'
splatkiln run scene -o result --resolution 4 --iterations 50
splatkiln submit scene --resolution 4 --iterations 1000000 # Still training when the queries run.

jq -er '.panels[].targets[].expr | gsub("\\$__(rate_interval|range)"; "5m")' \
  "$root/deploy/grafana/dashboards/splatkiln.json" >queries
grep -ohP 'splatkiln_\w+(\{\w[^}]*\})?' "$root/deploy/prometheus/alerts.yml" >>queries
while read -r query; do eventually answers "$query"; done <queries
echo "$(wc -l <queries) queries answered"
