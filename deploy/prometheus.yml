global:
  scrape_interval: 5s

scrape_configs:
  - job_name: victim
    static_configs:
      - targets: ["victim-metrics:9464"]
