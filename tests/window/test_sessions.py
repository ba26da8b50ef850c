"""One key with very many sessions, in the orders that are hardest for finding its neighbours."""

from collections import Counter

import numpy as np
import pytest

from tidemine.baskets import Baskets
from tidemine.events.batch import Events, Labels
from tidemine.settings.window import WindowSettings
from tidemine.window.segments import Windows

COUNT, GAP = 60_000, 2
ORDERS = {
    "shuffled": lambda times: np.random.default_rng(2).permutation(times),
    "reversed": lambda times: times[::-1].copy(),
    "ends in turn": lambda times: np.column_stack([times, times[::-1]]).ravel()[: len(times)],
}


@pytest.mark.kernels
@pytest.mark.parametrize("order", ORDERS)
def test_sessions_do_not_depend_on_the_order_of_events(order):
    times = np.random.default_rng(1).integers(1, GAP + 3, COUNT).cumsum()
    windows = Windows(WindowSettings(session_gap=f"{GAP}s"), sessions=True)
    for some in np.split(ORDERS[order](times), 10):
        baskets = Baskets(np.arange(len(some) + 1), np.arange(len(some), dtype=np.int32))
        keys = Labels(np.zeros(len(some), np.int32), ["bot"])
        windows.apply(Events(baskets, some.tolist(), some * 10**6, keys))
        windows.take()
    expected = np.split(times, np.flatnonzero(np.diff(times) > GAP) + 1)
    found = Counter(map(frozenset, windows.transactions(None)))
    assert found == Counter(frozenset(session.tolist()) for session in expected)
