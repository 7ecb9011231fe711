#!/usr/bin/env bash
# Prometheus accepts the configuration, and each alert fires when it should.
# shellcheck source=tests/deploy/support.sh
source "$(dirname "$0")/support.sh"

promtool check config "$root/deploy/prometheus/prometheus.yml"
promtool test rules "$root/tests/deploy/alerts_test.yml"
