"""`Miner.update` from lists of strings, against one re-mine of the same window by pyfim."""

import time
from statistics import mean

from benchmarks.common import CASES, dataset, heading, line, mean_line, remine, timed
from tidemine import Miner

TARGETS = [35, 100, 30, 30, 15, 15]
PEER_SAMPLES = 8


def slide_through(baskets, window, step, **settings):
    """Our seconds for each flush through the rest of the data, and the peer's mean for a window."""
    miner = Miner(window=window, **settings)
    miner.update(baskets[:window])
    ends = range(window + step, len(baskets) + 1, step)
    seconds, thresholds = [], []
    for end in ends:
        batch = baskets[end - step : end]
        start = time.perf_counter()
        snapshot = miner.update(batch)
        seconds.append(time.perf_counter() - start)
        thresholds.append(snapshot.min_count)
    samples = sorted({(2 * k + 1) * len(ends) // (2 * PEER_SAMPLES) for k in range(PEER_SAMPLES)})
    peer = mean(remine(baskets[ends[k] - window : ends[k]], thresholds[k], 1) for k in samples)
    return seconds, peer


def compare(label, baskets, window, step, target=None, **settings):
    seconds, peer = slide_through(baskets, window, step, **settings)
    note = f"{mean(seconds) * 1e3:.3f} ms, worst {max(seconds) * 1e3:.1f}; pyfim {peer * 1e3:.1f}"
    line(label, peer / mean(seconds), target, note=note)
    return peer / mean(seconds)


def _cases(share, cases=CASES, targets=(None,) * 6):
    return [
        compare(
            f"{name} {window:,} at {support}",
            dataset(name),
            window,
            max(1, round(window * share)),
            target,
            min_support=support,
        )
        for (name, window, support), target in zip(cases, targets, strict=False)
    ]


def one_percent():
    heading("A slide of 1% of the window")
    mean_line(_cases(0.01, targets=TARGETS), 30)


def other_slides():
    heading("A slide of 0.1%")
    mean_line(_cases(0.001), 150)
    heading("A slide of 10%")
    mean_line(_cases(0.1), 5)
    heading("A slide of one transaction")
    mean_line(_cases(0, [case for case in CASES if case[2] == "0.1%"]), 600)


def cold():
    for title, is_turnover in (("A cold start", False), ("A full turnover of the window", True)):
        heading(title)
        ratios = []
        for name, window, support in CASES:
            first, last = dataset(name)[:window], dataset(name)[-window:]
            runs = []
            for _ in range(3):
                miner = Miner(window=window, min_support=support)
                if is_turnover:
                    miner.update(first)
                runs.append(timed(miner.update, last))
            ours, peer = min(run[0] for run in runs), remine(last, runs[0][1].min_count, 3)
            ratios.append(peer / ours)
            note = f"{ours * 1e3:.1f} ms; pyfim {peer * 1e3:.1f}"
            line(f"{name} {window:,} at {support}", peer / ours, 1, note=note)
        mean_line(ratios, 2)
