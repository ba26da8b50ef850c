"""Every metric, declared and explained. The table in docs/metrics.md is made from this file.

Figures about events and patterns move only when a flush has committed. No label holds an item or
a segment, so the number of series is fixed.
"""

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, ProcessCollector

OUTCOMES = ("applied", "skipped", "dead_letter", "too_old", "duplicate", "stale", "capped")
_SECONDS = (0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30)


class Metrics:
    def __init__(self) -> None:
        self.registry = registry = CollectorRegistry()
        ProcessCollector(registry=registry)

        def counter(name: str, meaning: str, *labels: str) -> Counter:
            return Counter(name, meaning, labels, "tidemine", registry=registry)

        def gauge(name: str, meaning: str, *labels: str) -> Gauge:
            return Gauge(name, meaning, labels, "tidemine", registry=registry)

        self.events = counter(
            "events_total",
            "Input records by outcome: applied, skipped (by a filter), dead_letter, too_old (for "
            "the window), duplicate, stale (its id holds a later event) or capped (its session is "
            "full).",
            "outcome",
        )
        self.lost = counter(
            "lost_offsets_total", "Input offsets that retention deleted before they were read."
        )
        self.lag = gauge("lag_records", "Input records that were waiting at the last commit.")
        self.lag_seconds = gauge(
            "lag_seconds",
            "How far event time was behind the clock at the last commit; 0 if nothing waited.",
        )
        self.window_size = gauge("window_transactions", "Transactions in all windows.")
        self.segments = gauge("segments", "Windows held.")
        self.patterns = gauge(
            "patterns", "Patterns in all windows, by kind: closed, maximal or rule.", "kind"
        )
        self.emerged = counter("emerged_itemsets_total", "Itemsets that became frequent.")
        self.declined = counter("declined_itemsets_total", "Itemsets that stopped being frequent.")
        self.threshold = gauge(
            "threshold_transactions", "The min_count in force; with segments, the highest."
        )
        self.limited = gauge(
            "limited_segments", "Windows whose threshold was raised by max_itemsets or max_rules."
        )
        self.flushes = counter("flushes_total", "Flushes committed.")
        self.output = counter("output_bytes_total", "Bytes of output messages committed.")
        self.stage_seconds = Histogram(
            "flush_stage_seconds",
            "Time of each stage of a flush: window, mine, rules, diff, encode, recommend, state "
            "and commit.",
            ["stage"],
            "tidemine",
            registry=registry,
            buckets=_SECONDS,
        )
        self.last_commit = gauge(
            "last_commit_timestamp_seconds", "When the last flush committed, in Unix time."
        )
        self.restores = counter(
            "restores_total", "Times that this replica took the job and read its stored state."
        )
        self.status = gauge(
            "status",
            "1 for this replica's status and 0 for the others: starting, standby, restoring, "
            "running, disconnected or stopping.",
            "status",
        )
