global:
  scrape_interval: 5s
  evaluation_interval: 5s

rule_files:
  - alerts.yml

scrape_configs:
  # One scrape job for each tidemine job, with all of its replicas, whatever their role. The alerts
  # expect its name to start with "tidemine".
  - job_name: tidemine
    static_configs:
      - targets: ["tidemine:8000"]
