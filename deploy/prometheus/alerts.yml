# Servers that share a store all report the same gauges, hence max(); their counters add up.
groups:
  - name: splatkiln
    rules:
      - alert: SplatkilnServerDown
        expr: absent(splatkiln_store_up)
        for: 2m
        labels: {severity: critical}
        annotations: {summary: No splatkiln server answers.}
      - alert: SplatkilnStoreDown
        expr: splatkiln_store_up == 0
        for: 2m
        labels: {severity: critical}
        annotations: {summary: "{{ $labels.instance }} cannot reach the job store."}
      - alert: SplatkilnNoWorkers
        expr: max(splatkiln_queued_jobs) > 0 and max(splatkiln_workers{state=~"idle|busy"}) == 0
        for: 10m
        labels: {severity: critical}
        annotations: {summary: Jobs are queued and no worker can take them.}
      - alert: SplatkilnQueueSlow
        expr: max(splatkiln_queue_age_seconds) > 3600
        for: 5m
        labels: {severity: warning}
        annotations: {summary: A job has been queued for over an hour.}
      - alert: SplatkilnJobsFailing
        # One bad capture is its owner's concern.
        expr: >
          sum(increase(splatkiln_jobs_ended_total{outcome="failed"}[30m]))
          > clamp_min(sum(increase(splatkiln_jobs_ended_total{outcome="succeeded"}[30m])), 4)
        for: 5m
        labels: {severity: warning}
        annotations: {summary: More jobs fail than succeed.}
      - alert: SplatkilnWorkersDying
        expr: sum(increase(splatkiln_job_retries_total{reason=~"worker_lost|stuck"}[30m])) > 3
        for: 5m
        labels: {severity: warning}
        annotations: {summary: Jobs keep losing their workers.}
      - alert: SplatkilnWorkerQuarantined
        expr: max(splatkiln_workers{state="quarantined"}) > 0
        labels: {severity: warning}
        annotations: {summary: A worker's device keeps faulting; `splatkiln workers` names it.}
      - alert: SplatkilnWorkerDisconnected
        expr: splatkiln_worker_connected == 0
        for: 5m
        labels: {severity: warning}
        annotations: {summary: "{{ $labels.instance }} reaches no server."}
