"""The maximal engine on the papers' examples, on published counts and beside pyfim."""

import csv
import random

import pytest

from tests import oracle
from tests.mining.feeder import counted
from tests.mining.test_cases import GALICIA, arrows, baskets, spelled
from tidemine import Miner, SettingsError, TooManyPatterns

MOST_MAXIMAL = 120_000


def maximal(**settings):
    return Miner(engine="maximal", **settings)


def test_zigzag_example():
    miner = maximal(min_support=0.5)
    assert spelled(miner.update(baskets("ACTW ACTW CDW")).maximal()) == {"ACTW": 2}
    snapshot = miner.update(baskets("CDTW CDW CD"))
    assert spelled(snapshot.maximal()) == {"CTW": 3, "CDW": 3}
    assert set(spelled(snapshot.emerged())) == {"CDW"}
    assert set(spelled(snapshot.declined())) == {"ACTW"}


def test_galicia_example():
    snapshot = maximal(min_support=0.3).update(baskets(GALICIA))
    assert set(spelled(snapshot.maximal())) == {"abc", "bcd", "cf", "efh", "fgh"}
    assert repr(snapshot) == "Snapshot(size=9, min_count=3, maximal=5)"


def test_asking_for_rules_counts_the_subsets():
    snapshot = maximal(min_count=2, rules="single").update(baskets("abc abc ab a"))
    assert arrows(snapshot.rules())["a>b"].confidence == 3 / 4


@pytest.mark.parametrize("subsets", [False, True])
def test_a_long_itemset_does_not_have_its_subsets_listed(subsets):
    snapshot = maximal(min_count=2, subsets=subsets).update([range(2000)] * 2)
    assert [len(row.items) for row in snapshot.itemsets()] == [2000]


@pytest.mark.parametrize("method", ["closed", "frequent", "rules", "generators", "lattice"])
@pytest.mark.parametrize("threshold", [{"min_count": 1}, {"top": 3}, {"containing": "a"}])
def test_without_subsets_there_are_only_maximal_itemsets(method, threshold):
    snapshot = maximal(**threshold).update(baskets("ab ab a") * 5)
    assert spelled(snapshot.itemsets()) == {"ab": 10}
    with pytest.raises(SettingsError, match="subsets=True"):
        getattr(snapshot, method)()


@pytest.mark.parametrize(
    ("settings", "complaint"),
    [
        ({"subsets": False, "rules": "all"}, "not enough for rules"),
        ({"subsets": False, "recommend": True}, "not enough for recommend"),
        ({"subsets": False, "compare": True}, "not enough for compare"),
        ({"subsets": False, "history": 5}, "not enough for history"),
        ({"relaxation": 0.01, "recommend": True}, "recommend needs exact counts"),
        ({"relaxation": 0.01, "compare": True}, "compare needs exact counts"),
        ({"relaxation": 2}, "from 0 to 1"),
        ({"relaxation": 0.01, "engine": "closed"}, "for the maximal engine"),
        ({"shards": 2}, "only the closed engine"),
    ],
)
def test_settings_that_cannot_be_met_are_refused(settings, complaint):
    with pytest.raises(SettingsError, match=complaint):
        Miner(**{"engine": "maximal", "window": 10} | settings)


def test_a_miner_that_compares_keeps_its_subsets():
    miner = maximal(window=40, compare=True, subsets=True, min_count=5)
    with pytest.raises(SettingsError, match="not enough for compare"):
        miner.retune(subsets=False)
    snapshot = miner.update([["tea"]] * 60 + [["tea", "jam"]] * 20)
    assert [trend[:3] for trend in snapshot.trends()] == [(("jam", "tea"), 20, 0)]


def test_recommendations_are_those_of_the_closed_engine():
    snapshots = [
        Miner(engine=engine, min_count=2, recommend=True).update(baskets(GALICIA))
        for engine in ("maximal", "closed")
    ]
    assert snapshots[0].recommend(["e", "f"]) == snapshots[1].recommend(["e", "f"]) != []


def test_the_limit_counts_maximal_itemsets():
    miner = maximal(min_count=3, max_itemsets=5)
    assert len(miner.update(baskets(GALICIA)).maximal()) == 5
    with pytest.raises(TooManyPatterns) as caught:
        miner.retune(max_itemsets=4)
    assert len(miner.retune(min_count=caught.value.min_count).maximal()) <= 4


@pytest.mark.kernels
@pytest.mark.parametrize("seed", range(3))
def test_wide_and_sparse_streams_agree_with_pyfim(seed):
    """Over 64 partners to an item, a Delta of several words, and pairs that are not retained."""
    rng = random.Random(seed)
    wide = [[k for k in range(150) if rng.random() < 0.9] for _ in range(8)]
    stream = [[int(rng.random() ** 3 * 900) for _ in range(rng.randint(0, 9))] for _ in range(6000)]
    for basket in wide:
        stream[rng.randrange(6000)] = basket
    miner = maximal(window=3000, min_count=3 + seed)
    for end in range(3000, 6001, 500):
        snapshot = miner.update(stream[end - 500 if end > 3000 else 0 : end])
        assert counted(snapshot.maximal()) == oracle.maximal(stream[end - 3000 : end], 3 + seed)


@pytest.mark.parametrize("name", ["T10I4D100K", "bms1", "chess", "mushroom", "retail"])
def test_published_counts(data, name):
    with (data / "fimi04_counts.csv").open() as file:
        rows = [r for r in csv.DictReader(file) if (r["dataset"], r["kind"]) == (name, "maximal")]
    published = {int(r["min_count"]): int(r["count"]) for r in rows}
    published = {least: total for least, total in published.items() if total <= MOST_MAXIMAL}
    miner = maximal(min_count=max(published))
    miner.update(oracle.read_dat(data / f"{name}.dat"))
    assert {least: len(miner.retune(min_count=least).maximal()) for least in published} == published
    assert len(published) >= 6


@pytest.mark.parametrize(
    ("name", "window", "support", "subsets"),
    [
        ("chess", 2_000, "50%", False),
        ("mushroom", 4_000, "5%", False),
        ("mushroom", 4_000, "30%", True),
        ("bms1", 30_000, "0.1%", True),
        ("retail", 70_000, "0.1%", False),
    ],
)
def test_sliding_agrees_with_pyfim(data, name, window, support, subsets):
    stream = oracle.read_dat(data / f"{name}.dat")
    miner, step = maximal(window=window, min_support=support, subsets=subsets), window // 25
    miner.update(stream[:window])
    starts = range(window, len(stream), step)
    for start in starts:
        snapshot = miner.update(stream[start : start + step])
        if start in (starts[len(starts) // 2], starts[-1]):
            mine = oracle.closed if subsets else oracle.maximal
            held = stream[: start + step][-window:]
            assert counted(snapshot.itemsets()) == mine(held, snapshot.min_count)
