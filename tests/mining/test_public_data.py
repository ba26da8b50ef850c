"""The engine against published counts and pyfim, on real data."""

import csv
from collections import defaultdict

import pytest

from tests import oracle
from tests.mining.feeder import counted, ruled
from tests.needs import fim
from tidemine import Miner

MOST_CLOSED, MOST_FREQUENT = 300_000, 1_000_000


@pytest.mark.parametrize("name", ["T10I4D100K", "bms1", "chess", "mushroom", "retail"])
def test_published_counts(data, name):
    published = defaultdict(dict)
    with (data / "fimi04_counts.csv").open() as file:
        for row in csv.DictReader(file):
            if row["dataset"] == name:
                published[int(row["min_count"])][row["kind"]] = int(row["count"])
    miner = Miner(min_count=max(published))
    miner.update(oracle.read_dat(data / f"{name}.dat"))
    checked = 0
    for min_count, counts in sorted(published.items(), reverse=True):
        if counts.get("closed", 0) > MOST_CLOSED:
            break
        snapshot = miner.retune(min_count=min_count)
        ours = {"closed": len(snapshot.closed()), "maximal": len(snapshot.maximal())}
        if counts.get("frequent", MOST_FREQUENT) < MOST_FREQUENT:
            ours["frequent"] = sum(map(len, snapshot.frequent_batches()))
        shared = ours.keys() & counts.keys()
        assert {k: ours[k] for k in shared} == {k: counts[k] for k in shared}, min_count
        checked += len(shared)
    assert checked >= 9


@pytest.mark.parametrize(
    ("name", "window", "threshold"),
    [
        ("bms1", 30_000, {"min_support": "0.1%"}),
        ("retail", 50_000, {"min_support": "0.1%"}),
        ("retail", 20_000, {"min_count": 5}),
        ("retail", 5_000, {"top": 2_000}),
        ("T10I4D100K", 50_000, {"min_support": "0.1%"}),
        ("mushroom", 4_000, {"min_support": "10%"}),
        ("mushroom", 500, {}),
        ("chess", 2_000, {"min_support": "70%"}),
    ],
)
def test_sliding_agrees_with_pyfim(data, name, window, threshold):
    baskets = oracle.read_dat(data / f"{name}.dat")
    miner = Miner(window=window, **threshold)
    step = window // 50
    starts = range(0, len(baskets), step)
    for start in starts:
        snapshot = miner.update(baskets[start : start + step])
        if start in starts[:: -(len(starts) // 4)][:4]:
            held = baskets[: start + step][-window:]
            assert counted(snapshot.closed()) == oracle.closed(held, snapshot.min_count)
            assert counted(snapshot.maximal()) == oracle.maximal(held, snapshot.min_count)


def test_single_rules_agree_with_pyfim(data):
    baskets = oracle.read_dat(data / "retail.dat")[:30_000]
    found = fim().arules(baskets, supp=-15, conf=50, zmin=2, mode="o", report="ab")
    theirs = {(frozenset(body), frozenset([head])): (a, b) for head, body, a, b in found}
    assert ruled(Miner(min_count=15).update(baskets).rules(kind="single")) == theirs
