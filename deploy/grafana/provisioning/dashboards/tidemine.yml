apiVersion: 1

providers:
  - name: tidemine
    type: file
    options:
      path: /etc/grafana/dashboards
