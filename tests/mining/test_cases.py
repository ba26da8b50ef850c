"""Small inputs with known answers, from the two papers and from other miners' mistakes."""

import itertools
import pickle
from concurrent.futures import ThreadPoolExecutor

import pytest

from tidemine import InputError, Miner, SettingsError, TooManyPatterns

GALICIA = "abcdefgh abcef cdfgh efgh g efh abcd bcd d"


def baskets(text):
    return [list(word) for word in text.split()]


def spelled(itemsets):
    return {"".join(items): count for items, count in itemsets}


def arrows(rules):
    return {"".join(rule.antecedent) + ">" + "".join(rule.consequent): rule for rule in rules}


def test_galicia_example():
    miner = Miner(min_support=0.3)
    snapshot = miner.update(baskets(GALICIA))
    threes = dict.fromkeys(["cf", "abc", "bcd", "efh", "fgh"], 3)
    closed = dict.fromkeys("cdf", 5) | dict.fromkeys(["g", "bc", "cd", "ef", "fh"], 4) | threes
    assert spelled(snapshot.closed()) == closed
    assert spelled(snapshot.maximal()) == threes
    rule = arrows(snapshot.rules(kind="single"))["e>h"]
    assert (rule.support, rule.confidence) == (3 / 9, 3 / 4)
    rare = {"abcd": 2, "efgh": 2, "abcef": 2, "cdfgh": 2, "abcdefgh": 1}
    assert spelled(miner.retune(min_count=1).closed()) == closed | rare


def test_galicia_insertion_and_removal():
    miner = Miner(min_count=1)
    before = spelled(miner.update(baskets(GALICIA.replace("cdfgh ", "")), ids=range(8)).closed())
    after = spelled(miner.update(baskets("cdfgh"), ids=[8]).closed())
    assert after.keys() - before.keys() == {"c", "f", "cd", "cf", "fh", "fgh", "cdfgh"}
    assert spelled(miner.update(remove=[8]).closed()) == before


def test_an_itemset_that_only_becomes_closed_has_not_emerged():
    miner = Miner(min_support=0.3)
    miner.update(baskets(GALICIA))
    snapshot = miner.update(baskets("abcd abcde"))
    assert "e" in spelled(snapshot.closed())
    assert set(spelled(snapshot.emerged())) == {"abcd"}
    assert set(spelled(snapshot.declined())) == {"cf", "efh", "fgh"}


def test_zigzag_example():
    miner = Miner(min_support=0.5)
    assert set(spelled(miner.update(baskets("ACTW ACTW CDW")).maximal())) == {"ACTW"}
    assert set(spelled(miner.update(baskets("CDTW CDW CD")).maximal())) == {"CTW", "CDW"}


def test_limits_are_exact_and_inclusive():
    assert "ab" in spelled(Miner(min_support=0.07).update(baskets("ab " * 7 + "c " * 93)).closed())
    snapshot = Miner(min_count=1).update(baskets("ab ab ab a c"))
    assert "a>b" in arrows(snapshot.rules(min_confidence=0.75, min_lift=1.25))
    assert "a>b" not in arrows(snapshot.rules(min_confidence="0.75000000000000000001"))


def test_a_share_that_was_divided_out_is_exact_too():
    snapshot = Miner(min_support=5 / 7).update(baskets("ab ab ab ab ab a c"))
    assert snapshot.min_count == 5
    assert "a>b" in arrows(snapshot.rules(min_confidence=5 / 6))


def test_an_itemset_in_every_transaction_is_reported():
    snapshot = Miner(min_count=1).update(baskets("ab ab"))
    assert spelled(snapshot.closed()) == spelled(snapshot.maximal()) == {"ab": 2}
    assert spelled(snapshot.frequent()) == {"ab": 2, "a": 2, "b": 2}


def test_a_productive_rule_beats_its_simpler_forms():
    rules = arrows(Miner(min_count=2).update(baskets("abc abc ab d d")).rules())
    assert "a>b" in rules
    assert "ac>b" not in rules


def test_long_equal_baskets_are_one_itemset():
    snapshot = Miner(min_count=2).update([range(40), range(40), []])
    assert list(snapshot.closed()) == [(tuple(range(40)), 2)]
    assert len(snapshot.rules()) == 40 * 39
    assert len(set(itertools.islice(snapshot.frequent(), 100_000))) == 100_000
    with pytest.raises(TooManyPatterns, match="min_count=3"):
        snapshot.rules(kind="single")


def test_nothing_frequent_gives_the_usual_shape():
    snapshot = Miner(min_count=9).update(baskets("ab c"))
    assert list(snapshot.closed()) == list(snapshot.rules()) == list(snapshot.frequent()) == []
    assert list(snapshot.closed().to_pandas()) == ["items", "count", "support", "maximal"]
    assert snapshot.rules().to_pandas().shape == (0, 12)


@pytest.mark.parametrize("support", [0, -1, 5, "abc", float("nan"), "1e999999999"])
def test_a_bad_support_points_the_way(support):
    with pytest.raises(SettingsError, match=r"at most 1.*5%.*--min-count"):
        Miner(min_support=support)


def test_a_flood_names_a_threshold_that_fits_and_passes():
    miner = Miner(window=60, min_count=2, max_itemsets=5_000)
    with pytest.raises(TooManyPatterns, match="min_count=58") as raised:
        miner.update([[item for item in range(60) if item != lack] for lack in range(60)])
    assert miner.count([0, 1]) == 58
    assert len(miner.retune(min_count=raised.value.min_count).closed()) == 60 + 60 * 59 // 2
    with pytest.raises(TooManyPatterns):
        miner.retune(min_count=2)
    assert spelled(miner.update(baskets("ab " * 60)).closed()) == {"ab": 60}


def test_results_are_sequences():
    closed = Miner(min_count=1).update([["b", 10], ["b", 9], ["a"]]).closed()
    rows = [(("b",), 2), ((9, "b"), 1), ((10, "b"), 1), (("a",), 1)]
    assert closed == rows
    assert (closed[-1], closed[1:3], closed[::-1]) == (rows[-1], rows[1:3], rows[::-1])
    assert pickle.loads(pickle.dumps(closed)) == rows
    with pytest.raises(IndexError):
        closed[4]


def test_snapshots_are_read_in_other_threads_while_the_miner_moves_on():
    def read(snapshot):
        return list(snapshot.closed()), list(snapshot.rules()), list(snapshot.emerged())

    stream = [[[n % 7, n % 5 + 7, n // 40 + 20] for n in range(k, k + 9)] for k in range(0, 900, 9)]
    alone, shared = Miner(window=50, min_count=2), Miner(window=50, min_count=2)
    with ThreadPoolExecutor(3) as pool:
        futures = [pool.submit(read, shared.update(batch)) for batch in stream]
    assert [future.result() for future in futures] == [read(alone.update(b)) for b in stream]


def test_a_window_past_what_the_store_can_address_is_refused(monkeypatch):
    monkeypatch.setattr("tidemine.mining.store.MOST_ENTRIES", 1000)
    miner = Miner(min_count=2)
    for _ in range(10):
        assert miner.update([["a", "b"]] * 50).closed()
    with pytest.raises(InputError, match="1,000 items in all"):
        miner.update([["a"]])
