"""Streams with known changes, for tests and benchmarks."""

import random
from functools import cache
from itertools import pairwise

import numpy as np

from tidemine import Miner
from tidemine.cli.files.groceries import grocery_baskets

DAY = 86_400 * 10**6
ATTRIBUTES = {
    "service": ["auth", "cart", "search", "pay", "mail", "feed", "ads", "media"],
    "version": [1, 2, 3, 4],
    "region": ["eu", "us", "asia"],
    "host": range(20),
    "method": ["GET", "GET", "GET", "POST"],
    "path": range(30),
    "client": ["web", "web", "ios", "android"],
    "plan": ["free", "free", "free", "paid"],
    "cache": ["hit", "miss"],
}


def failing_log(seed, window=30_000):
    """Two windows of requests. In the second, version 3 of cart takes errors from 0.5% to 1%."""
    rng = random.Random(seed)
    for number in range(2 * window):
        event = {name: rng.choice(values) for name, values in ATTRIBUTES.items()}
        is_failing = number >= window and (event["service"], event["version"]) == ("cart", 3)
        yield event | {"status": 500 if rng.random() < (0.16 if is_failing else 0.005) else 200}


@cache
def _year():
    events = grocery_baskets()
    names = [events.names[code] for code in events.baskets.items.tolist()]
    return [names[a:b] for a, b in pairwise(events.baskets.offsets.tolist())], events.times


def groceries(until, days):
    """The Complete Journey baskets of so many days before a date, and their times."""
    baskets, times = _year()
    end = np.datetime64(until, "us").astype(np.int64)
    start, stop = times.searchsorted([end - days * DAY, end])
    return baskets[start:stop], times[start:stop]


def quiet_share(seed):
    """With the year's baskets shuffled, the share of weekly 14-day windows that have no trend."""
    baskets, times = _year()
    baskets = random.Random(seed).sample(baskets, len(baskets))
    miner, quiet = Miner(window="14d", compare=True), []
    for start, stop in pairwise(times.searchsorted(range(times[0], times[-1], 7 * DAY))):
        trends = miner.update(baskets[start:stop], times=times[start:stop]).trends()
        quiet += [not trends] * trends.filled
    return sum(quiet) / len(quiet)
