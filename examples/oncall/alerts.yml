groups:
  - name: logs
    rules:
      - alert: ErrorsRising
        expr: max by (itemset) (tidemine_trend_z_score{itemset=~".*level=error.*"}) > 6
        # A trend lasts only until the window before holds as much of it.
        keep_firing_for: 10m
        annotations:
          summary: "Far more lines than in the five minutes before have {{ $labels.itemset }}."
