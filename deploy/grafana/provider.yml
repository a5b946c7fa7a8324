apiVersion: 1

providers:
  - name: blackrange
    type: file
    options:
      path: /etc/grafana/dashboards
