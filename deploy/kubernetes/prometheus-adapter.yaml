# Values for prometheus-adapter's Helm chart. They give the workers' autoscaler its metric.
rules:
  external:
    - seriesQuery: splatkiln_queued_jobs
      resources:
        overrides:
          namespace: {resource: namespace}
      name: {as: splatkiln_unfinished_jobs}
      metricsQuery: max(splatkiln_queued_jobs{<<.LabelMatchers>>} + splatkiln_running_jobs{<<.LabelMatchers>>})
