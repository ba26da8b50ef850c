from fractions import Fraction

from hypothesis import given
from hypothesis import strategies as st

from tests import naive
from tests.kafka.checker import truth
from tidemine.kafka import recount

windows = st.lists(st.lists(st.sampled_from("abcdef"), unique=True), max_size=20)


@given(windows, st.integers(1, 5))
def test_closed_itemsets_equal_brute_force(baskets, min_count):
    found = recount.closed(recount.Table(baskets, min_count))
    assert {frozenset(items): facts for items, facts in found.items()} == truth(
        baskets, min_count, naive
    )


@given(
    windows,
    st.integers(1, 4),
    st.sampled_from(["productive", "single"]),
    st.sampled_from([Fraction(0), Fraction(1, 2), Fraction(3, 4)]),
    st.sampled_from([Fraction(0), Fraction(6, 5)]),
)
def test_rules_equal_brute_force(baskets, min_count, kind, confidence, lift):
    found = recount.rules(recount.Table(baskets, min_count), kind == "productive", confidence, lift)
    assert {
        (frozenset(x), frozenset(y)): counts for (x, y), counts in found.items()
    } == naive.rules(baskets, min_count, confidence, kind, lift)


def test_a_long_itemset_does_not_have_its_subsets_listed():
    table = recount.Table(2 * [[f"{item:02}" for item in range(40)]] + [[]], 2)
    assert list(recount.closed(table).values()) == [(2, True)]
    assert len(recount.rules(table, True, Fraction(1, 2), Fraction(0))) == 40 * 39
