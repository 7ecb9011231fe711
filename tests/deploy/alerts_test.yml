rule_files: [../../deploy/prometheus/alerts.yml]
tests:
  - name: a busy service with a few bad captures raises nothing
    interval: 1m
    input_series:
      - {series: 'splatkiln_store_up{instance="a"}', values: 1x20 0 1x20}
      - {series: splatkiln_queued_jobs, values: 30x40}
      - {series: splatkiln_queue_age_seconds, values: 900x40}
      - {series: 'splatkiln_workers{state="idle"}', values: 0x40}
      - {series: 'splatkiln_workers{state="busy"}', values: 2x40}
      - {series: 'splatkiln_workers{state="quarantined"}', values: 0x40}
      - {series: 'splatkiln_jobs_ended_total{outcome="succeeded"}', values: 0+5x40}
      - {series: 'splatkiln_jobs_ended_total{outcome="failed"}', values: 0+1x40}
      - {series: 'splatkiln_job_retries_total{reason="handed_back"}', values: 0+1x40}
      - {series: 'splatkiln_worker_connected{instance="w"}', values: 1x40}
    promql_expr_test:
      - {expr: 'max_over_time(ALERTS{alertstate="firing"}[1h])', eval_time: 40m, exp_samples: []}

  - name: one failure on a quiet day raises nothing
    interval: 1m
    input_series:
      - {series: 'splatkiln_jobs_ended_total{outcome="succeeded"}', values: 0x40}
      - {series: 'splatkiln_jobs_ended_total{outcome="failed"}', values: 0x20 1x20}
    alert_rule_test:
      - {alertname: SplatkilnJobsFailing, eval_time: 40m, exp_alerts: []}

  - name: a service in trouble
    interval: 1m
    input_series:
      - {series: 'splatkiln_store_up{instance="a"}', values: 1x40}
      - {series: 'splatkiln_store_up{instance="b"}', values: 0x40}
      - {series: splatkiln_queued_jobs, values: 3x40}
      - {series: splatkiln_queue_age_seconds, values: 3000+60x40}
      - {series: 'splatkiln_workers{state="idle"}', values: 0x40}
      - {series: 'splatkiln_workers{state="quarantined"}', values: 1x40}
      - {series: 'splatkiln_jobs_ended_total{outcome="succeeded"}', values: 0x40}
      - {series: 'splatkiln_jobs_ended_total{outcome="failed"}', values: 0+1x40}
      - {series: 'splatkiln_job_retries_total{reason="worker_lost"}', values: 0+1x40}
      - {series: 'splatkiln_worker_connected{instance="w"}', values: 0x40}
    promql_expr_test:
      - expr: count by (alertname, instance) (ALERTS{alertstate="firing"})
        eval_time: 40m
        exp_samples:
          - {labels: '{alertname="SplatkilnStoreDown", instance="b"}', value: 1}
          - {labels: '{alertname="SplatkilnNoWorkers"}', value: 1}
          - {labels: '{alertname="SplatkilnQueueSlow"}', value: 1}
          - {labels: '{alertname="SplatkilnJobsFailing"}', value: 1}
          - {labels: '{alertname="SplatkilnWorkersDying"}', value: 1}
          - {labels: '{alertname="SplatkilnWorkerQuarantined"}', value: 1}
          - {labels: '{alertname="SplatkilnWorkerDisconnected", instance="w"}', value: 1}

  - name: the last server goes
    interval: 1m
    input_series:
      - {series: splatkiln_store_up, values: 1x5 stale}
    alert_rule_test:
      - {alertname: SplatkilnServerDown, eval_time: 7m, exp_alerts: []}
      - alertname: SplatkilnServerDown
        eval_time: 9m
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations: {summary: No splatkiln server answers.}
