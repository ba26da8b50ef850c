"""Takeover and restore on a real broker, with the default timeouts.

Run from the project's root: python -m benchmarks.failover
"""

import tempfile
import time
from pathlib import Path

import numpy as np

from benchmarks.common import heading, line
from tests.broker import Broker
from tests.kafka.harness import Rig, event, until

ITEMS, BASKET = 20_000, 10
REPEATS = 3


def baskets(count):
    """Ten items each, with Zipf's popularity."""
    weights = 1 / np.arange(10, ITEMS + 10)
    draws = np.random.default_rng(1).choice(ITEMS, (count, BASKET), p=weights / weights.sum())
    return ([f"sku-{item}" for item in row.tolist()] for row in draws)


def start(rig, size):
    return rig.start("--window", size, "--min-support", "0.1%", quick=())


def first_commit(service):
    """Its Unix time."""
    return until(lambda: service.metric("tidemine_last_commit_timestamp_seconds"), "a commit")


def hand_over(rig, size, end):
    """Seconds to a standby's first commit, from `end(owner)` and from its being chosen."""
    owner, standby = rig.services[-1], start(rig, size).await_status("standby")
    ended = time.time()
    end(owner.process)
    until(lambda: "restoring" in standby.log, "the takeover")
    chosen = time.time()
    committed = first_commit(standby)
    assert standby.metric("tidemine_window_transactions") == size
    return committed - ended, committed - chosen


def main():
    cases = [
        ("takeover of 100,000 after a crash", 100_000, lambda owner: owner.kill(), 0, 15),
        ("takeover of 100,000 after a clean stop", 100_000, lambda owner: owner.terminate(), 0, 3),
        ("restore of 1,000,000, to its first commit", 1_000_000, lambda o: o.terminate(), 1, 5),
    ]
    heading(f"Failover, the worst of {REPEATS}")
    with Broker() as broker, tempfile.TemporaryDirectory() as logs:
        for number, (what, size, end, since, target) in enumerate(cases):
            with Rig(broker.address, f"failover-{number}", Path(logs)) as rig:
                rig.create()
                rig.send(map(event, baskets(size * 6 // 5)))
                start(rig, size)
                rig.await_input()
                worst = max(hand_over(rig, size, end)[since] for _ in range(REPEATS))
                line(what, worst, target, " s", at_most=True)


if __name__ == "__main__":
    main()
