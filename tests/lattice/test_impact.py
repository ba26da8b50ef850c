"""`Miner.impact` and `Miner.transactions`."""

import random

import pytest

from tests import naive
from tests.lattice.test_engine import GALICIA, all_but_one, baskets, spelled
from tests.mining.feeder import counted, ruled
from tidemine import InputError, Miner, SettingsError, TooManyPatterns

ENGINES = [{"engine": "closed"}, {"engine": "lattice"}, {"engine": "maximal", "subsets": True}]


@pytest.mark.kernels
@pytest.mark.parametrize(
    ("engine", "new"), [("lattice", {"e": 5, "abce": 3, "abcde": 2}), ("closed", {"e": 5})]
)
def test_the_papers_example(engine, new):
    miner = Miner(engine=engine, min_support="30%")
    miner.update(baskets(*GALICIA))
    impact = miner.impact(baskets("abcd", "abcde"))
    assert impact.snapshot.min_count == 4
    assert spelled(impact.declined()).keys() == {"cf", "efh", "fgh"}
    assert spelled(impact.emerged()) == {"abcd": 4}
    assert spelled(impact.new_closed()) == new


@pytest.mark.parametrize("settings", ENGINES, ids=str)
@pytest.mark.parametrize("seed", range(3))
def test_impact_is_what_an_update_would_do_and_leaves_no_trace(settings, seed):
    rng, window, held = random.Random(seed), [6, 20, 90][seed % 3], []
    wanted = {"window": window, "min_support": 0.2, "recommend": True, "compare": True}
    miner, untouched = Miner(**wanted, **settings), Miner(**wanted, **settings)

    def some(most, flush):
        items = range(flush // 2, flush // 2 + 6)
        return [rng.sample(items, rng.randint(0, 5)) for _ in range(rng.randint(0, most))]

    for flush in range(10):
        asked = some(4, flush + 2)
        impact, then = miner.impact(asked), (held + asked)[-window:]
        least, was = impact.snapshot.min_count, max(1, -(-len(held) // 5))
        closed, closed_now = naive.closed(then, least), naive.closed(held, was)
        kept = naive.closed(then, 1) if settings["engine"] == "lattice" else closed
        rules, rules_now = naive.rules(then, least), naive.rules(held, was)

        added = some(window // 2, flush)
        ours, theirs = miner.update(added), untouched.update(added)
        for part in ("closed", "maximal", "emerged", "declined", "rules", "trends"):
            assert getattr(ours, part)() == getattr(theirs, part)()
        assert ours.recommend([flush // 2]) == theirs.recommend([flush // 2])

        assert counted(impact.new_closed()) == without(kept, naive.closed(held, 1))
        if settings["engine"] == "maximal":
            closed, closed_now = naive.maximal(then, least), naive.maximal(held, was)
        assert counted(impact.emerged()) == without(closed, naive.frequent(held, was))
        assert counted(impact.declined()) == without(closed_now, naive.frequent(then, least))
        assert ruled(impact.rules_gained()) == without(rules, rules_now)
        assert ruled(impact.rules_lost()) == without(rules_now, rules)
        held = (held + added)[-window:]


def without(rows, others):
    return {key: value for key, value in rows.items() if key not in others}


@pytest.mark.parametrize("settings", ENGINES, ids=str)
def test_a_full_window_expires_its_oldest_but_only_in_the_answer(settings):
    counting = Miner(window=2, min_count=2, **settings)
    counting.update(baskets("ab", "ab"))
    assert spelled(counting.impact(baskets("c")).declined()) == {"ab": 2}
    assert counting.count(["a"]) == 2
    timed = Miner(window="10s", min_count=2, **settings)
    timed.update(baskets("ab", "ab"), times=[1000, 1001], ids=[1, 2])
    assert spelled(timed.impact(baskets("c"), times=[2000]).declined()) == {"ab": 2}
    assert spelled(timed.impact(remove=[1]).declined()) == {"ab": 2}
    assert timed.update(baskets("c"), times=[1002]).size == 3


def test_the_maximal_engine_tells_of_maximal_itemsets():
    miner = Miner(engine="maximal", min_support="50%")
    miner.update(baskets("ACTW", "ACTW", "CDW"))
    impact = miner.impact(baskets("CDTW", "CDW", "CD"))
    assert spelled(impact.emerged()) == {"CDW": 3}
    assert spelled(impact.declined()) == {"ACTW": 2}
    with pytest.raises(SettingsError, match="subsets"):
        impact.new_closed()
    with pytest.raises(SettingsError, match="relaxation"):
        Miner(engine="maximal", subsets=True, relaxation=0.1).impact(baskets("A"))


def test_a_question_that_fails_harms_nothing():
    miner = Miner(engine="lattice", min_count=1, max_itemsets=100)
    miner.update(baskets("ab"))
    with pytest.raises(TooManyPatterns):
        miner.impact(all_but_one(10))
    with pytest.raises(InputError):
        miner.impact([[1.5]])
    assert spelled(miner.update(baskets("a")).closed()) == {"a": 2, "ab": 1}


@pytest.mark.parametrize("engine", ["closed", "lattice"])
def test_constraints_narrow_the_answer(engine):
    miner = Miner(engine=engine, min_count=1, containing="e", max_length=4)
    miner.update(baskets(*GALICIA))
    assert spelled(miner.impact(baskets("abcde")).new_closed()) == {"e": 5, "abce": 3}


@pytest.mark.parametrize("column", [None, "ids", "sessions"])
def test_the_transactions_that_hold_an_itemset(column):
    rng, miner, held = random.Random(1), Miner(window=12), {}
    for number in range(150):
        key, basket = rng.randrange(20) if column else number, set(rng.sample("abcdefgh", 3))
        basket.add(f"only {number}")
        miner.update([list(basket)], **({column: [key]} if column else {}))
        former = held.pop(key, set())
        held[key] = basket | former if column == "sessions" else basket
        held = dict(list(held.items())[-12:])
        for items in ([], ["a"], ["a", "b"], ["caviar"]):
            found = [(place, id, set(had)) for place, id, had in miner.transactions(items)]
            assert found == [
                (place, column and key, had)
                for place, (key, had) in enumerate(held.items())
                if had.issuperset(items)
            ]
            shared = found and (tuple(sorted(naive.closure(held.values(), set(items)))), len(found))
            assert miner.closure(items) == (shared or None)
