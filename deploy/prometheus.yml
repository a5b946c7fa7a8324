global:
  scrape_interval: 5s
  evaluation_interval: 5s

rule_files: [alerts.yml]

scrape_configs:
  - job_name: victim
    static_configs:
      - targets: ["victim-metrics:9464"]
