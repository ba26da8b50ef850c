"""Every flush of a random stream is compared with brute force."""

import math
import random
from fractions import Fraction

import pytest

from tests import naive
from tests.mining.feeder import Feeder, counted, ruled
from tidemine.mining.report import Report
from tidemine.settings.mining import MiningSettings

pytestmark = pytest.mark.kernels


def random_settings(rng):
    choices = {
        "min_count": [None, None, 1, 2, 3, 6],
        "min_support": [None, None, "2%", 0.1, 0.3],
        "top": [None, None, None, 1, 7, 60],
        "max_itemsets": [10**6, 10**6, 10**6, 3, 25],
        "rules": ["productive", "productive", "single", "basis"],
        "min_confidence": [0, 0.5, 0.75],
        "min_lift": [None, None, 1, 1.25],
    }
    return {name: rng.choice(values) for name, values in choices.items()}


def random_basket(rng, flush, variety, longest):
    """Items drift, so they appear, become frequent, fade and leave. Some travel together."""
    first = flush // 4
    items = {first + int(rng.random() ** 2 * variety) for _ in range(rng.randint(0, longest))}
    if first + 1 in items and rng.random() < 0.9:
        items.add(first + 3)
    return [f"i{item}" for item in items]


def expected_threshold(baskets, settings):
    share = math.ceil((settings.min_support or 0) * len(baskets))
    is_given = settings.min_support or settings.min_count
    min_count = max(share, settings.min_count or 1) if is_given else 5
    counts = sorted(naive.closed(baskets, min_count).values(), reverse=True)
    top = settings.top or (None if is_given else 1000)
    if top and len(counts) >= top:
        min_count = counts[top - 1]
    if sum(count >= min_count for count in counts) > settings.max_itemsets:
        return counts[settings.max_itemsets] + 1, True
    return min_count, False


def stream(seed):
    """Snapshots of a random stream, with random removals and changes of settings."""
    rng = random.Random(seed)
    window, variety = rng.choice([2, 8, 30, 150]), rng.choice([4, 8, 25])
    longest, feeder = rng.choice([3, 7]), Feeder(**random_settings(rng))
    for flush in range(30):
        slide = rng.choice([0, 1, 1, 2, 5, window // 3, window + 1])
        added = [random_basket(rng, flush, variety, longest) for _ in range(slide)]
        excess = max(0, len(feeder.held) + slide - window) + rng.choice([0, 0, 0, 1, 4])
        held = list(feeder.held)
        removed = rng.sample(held, min(excess, len(held))) if seed % 2 else held[:excess]
        yield feeder.update(added, removed), feeder
        if rng.random() < 0.15:
            yield feeder.tracker.retune(MiningSettings(**random_settings(rng))), feeder


@pytest.mark.parametrize("seed", range(150))
def test_itemsets(seed, monkeypatch):
    if seed % 3 == 0:
        monkeypatch.setattr("tidemine.mining.crossing._MOST_PASSES", 0)
    closed_before, frequent_before = {}, {}
    for snapshot, feeder in stream(seed):
        baskets, min_count = feeder.baskets, snapshot.min_count
        closed, frequent = naive.closed(baskets, min_count), naive.frequent(baskets, min_count)
        assert snapshot.size == len(baskets)
        assert (min_count, snapshot.limited) == expected_threshold(baskets, snapshot.settings)
        assert counted(snapshot.closed()) == closed
        assert counted(snapshot.maximal()) == naive.maximal(baskets, min_count)
        assert counted(snapshot.frequent()) == frequent
        assert counted(snapshot.emerged()).keys() == closed.keys() - frequent_before.keys()
        assert counted(snapshot.declined()).keys() == closed_before.keys() - frequent.keys()
        closed_before, frequent_before = closed, frequent


@pytest.mark.parametrize("seed", range(200, 240))
def test_rules(seed):
    for snapshot, feeder in stream(seed):
        wanted = snapshot.settings
        assert ruled(snapshot.rules()) == naive.rules(
            feeder.baskets,
            snapshot.min_count,
            wanted.min_confidence,
            wanted.rules,
            wanted.min_lift or 0,
        )


@pytest.mark.parametrize("seed", range(300, 330))
def test_changes_lead_from_one_report_to_the_next(seed):
    def rows(itemsets, rules):
        flagged = zip(itemsets, itemsets.maximal, strict=True)
        told = slice(2, 5 if report.snapshot.settings.rules == "basis" else 4)
        counts = {rule[:2]: rule[told] for rule in rules}
        return {row.items: (row.count, flag) for row, flag in flagged} | counts

    earlier = None
    for snapshot, _ in stream(seed):
        report = Report(snapshot, earlier)
        if earlier:
            changes = report.since(earlier)
            old, new = rows(earlier.itemsets, earlier.rules), rows(report.itemsets, report.rules)
            assert rows(changes.itemsets, changes.rules) == dict(new.items() - old.items())
            dropped = rows(changes.dropped_itemsets, changes.dropped_rules)
            assert dropped.keys() == old.keys() - new.keys()
        earlier = report


@pytest.mark.parametrize("seed", range(600, 660))
def test_a_report_that_follows_another_has_the_rules_of_a_fresh_one(seed, monkeypatch):
    if seed % 5 == 0:
        monkeypatch.setattr("tidemine.mining.keeper._MOST_KEPT", 100)
    rng = random.Random(seed)
    kind, variety = ["productive", "productive", "all", "basis"][seed % 4], rng.choice([4, 7, 10])
    feeder, report = Feeder(min_count=rng.choice([1, 2, 4]), rules=kind), None
    for flush in range(60):
        added = [random_basket(rng, flush // 3, variety, 9) for _ in range(rng.choice([1, 1, 3]))]
        added = [[*basket, "often"] if flush % 25 else basket for basket in added]
        snapshot = feeder.update(added, list(feeder.held)[: -rng.choice([12, 14])])
        report = Report(snapshot, report)
        assert ruled(report.rules) == ruled(snapshot.rules())


@pytest.mark.parametrize("seed", range(400, 420))
def test_snapshots_keep_their_contents_and_a_fixed_order(seed):
    kept = [(snapshot, feeder.baskets) for snapshot, feeder in stream(seed)]
    for snapshot, baskets in kept:
        closed = naive.closed(baskets, snapshot.min_count)
        rows = [(tuple(sorted(items)), count) for items, count in closed.items()]
        assert list(snapshot.closed()) == sorted(rows, key=lambda row: (-row[1], row[0]))
        rules = list(snapshot.rules())
        assert rules == sorted(rules, key=lambda rule: (-rule.count, *rule[:2]))


@pytest.mark.parametrize("seed", range(500, 520))
def test_too_many_rules_raise_their_own_threshold(seed):
    rng = random.Random(seed)
    baskets = [random_basket(rng, 0, 8, 7) for _ in range(60)]
    report = Report(Feeder(min_count=2, max_rules=5, min_confidence=0).update(baskets))
    fitting = report.rules_min_count
    assert report.rules_limited
    assert counted(report.itemsets) == naive.closed(baskets, 2)
    assert ruled(report.rules) == naive.rules(baskets, fitting, Fraction(0))
    assert len(report.rules) <= 5 < len(naive.rules(baskets, fitting - 1, Fraction(0)))
