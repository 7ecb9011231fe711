global:
  scrape_interval: 5s # A job on a GPU may last only seconds.
rule_files: [alerts.yml]
scrape_configs:
  - job_name: splatkiln-server
    static_configs:
      - targets: [server:7421]
  - job_name: splatkiln-worker
    dns_sd_configs:
      - {names: [workers], type: A, port: 7430}
