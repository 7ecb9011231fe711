apiVersion: 1
providers:
  - name: splatkiln
    type: file
    options: {path: /etc/grafana/dashboards}
