global:
  scrape_interval: 1s
  evaluation_interval: 1s
rule_files: [alerts.yml]
scrape_configs:
  - job_name: tidemine-oncall
    static_configs:
      - targets: ["127.0.0.1:8000"]
