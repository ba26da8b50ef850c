"""Deals the roots out to shards by the time that they took, and tells when a deal has gone bad."""

import heapq
from collections.abc import Sequence

import numpy as np

from tidemine.baskets import Floats, Ints
from tidemine.mining.primitives.arrays import Codes, grown
from tidemine.mining.shards.shard import Outcome

_HEAVY_A_SHARD = 32
"""So many of the costliest roots are placed one by one."""


def dealt(seconds: Floats, shards: int) -> Ints:
    """A shard for each root. The light go to and fro, then the heavy to whoever has least."""
    order, homes = np.argsort(-seconds, kind="stable"), np.empty(len(seconds), np.int32)
    placed = min(_HEAVY_A_SHARD * shards, int(np.count_nonzero(seconds)))
    heavy, light = order[:placed], order[placed:]
    turns = np.arange(len(light)) % (2 * shards)
    homes[light] = np.minimum(turns, 2 * shards - 1 - turns)
    loads = np.bincount(homes[light], seconds[light], shards)
    queue = sorted(zip(loads.tolist(), range(shards), strict=True))
    for root, cost in zip(heavy.tolist(), seconds[heavy].tolist(), strict=True):
        load, shard = queue[0]
        homes[root] = shard
        heapq.heapreplace(queue, (load + cost, shard))
    return homes


class Ledger:
    """The processor time of one set of trees, from their building on."""

    def __init__(self, shards: int) -> None:
        self._by_shard, self._by_rank = np.zeros(shards), np.zeros(0)
        self._ranked = np.zeros(0, np.int32)
        self._checked = 0.0

    @property
    def seconds(self) -> float:
        return float(self._by_shard.sum())

    def note(self, outcomes: Sequence[Outcome]) -> None:
        ranked = outcomes[0].ranked
        if len(ranked) > len(self._ranked):
            self._ranked, self._by_rank = ranked.copy(), grown(self._by_rank, len(ranked), 0)
        for shard, outcome in enumerate(outcomes):
            self._by_rank[: len(ranked)] += outcome.seconds
            self._by_shard[shard] += outcome.seconds.sum()

    def homes(self, items: Codes, item_count: int) -> Ints:
        """A better deal, for new trees that rank these items."""
        seconds = np.zeros(item_count)
        seconds[self._ranked] = self._by_rank[: len(self._ranked)]
        return dealt(seconds[items], len(self._by_shard))

    def has_lost(self, seconds: float) -> bool:
        """Whether the best deal would by now have spared the slowest shard this much."""
        slowest, shards = self._by_shard.max(), len(self._by_shard)
        if slowest - self._by_shard.mean() < seconds or slowest < self._checked + seconds:
            return False
        # One root may outweigh a whole shard, and then no deal helps.
        self._checked, homes = slowest, dealt(self._by_rank, shards)
        return bool(slowest - np.bincount(homes, self._by_rank, shards).max() >= seconds)
