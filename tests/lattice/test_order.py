"""The Hasse diagram, meet, join and closure, against the `concepts` package and brute force."""

import random
from concurrent.futures import ThreadPoolExecutor
from itertools import product

import concepts
import pytest

from tests import naive
from tests.mining.feeder import counted
from tidemine import InputError, Miner, SettingsError

pytestmark = pytest.mark.kernels
ENGINES = ["closed", "lattice"]


def random_baskets(seed):
    rng = random.Random(seed)
    items, density = "abcdefg"[: rng.randint(2, 7)], rng.uniform(0.2, 0.9)
    return [[i for i in items if rng.random() < density] for _ in range(rng.randint(1, 14))]


def their_lattice(baskets):
    """With an item that nothing holds, so that the bottom has no transactions."""
    items = [*"abcdefg", "none"]
    table = [[item in basket for item in items] for basket in baskets]
    return concepts.Context([f"t{n}" for n in range(len(baskets))], items, table).lattice


@pytest.mark.parametrize("engine", ENGINES)
@pytest.mark.parametrize("min_count", [1, 3])
def test_the_lattice_agrees_with_the_concepts_package(engine, min_count):
    def frequent(theirs):
        return {frozenset(c.intent): len(c.extent) for c in theirs if len(c.extent) >= min_count}

    def one(concept):
        return counted([concept] if concept else [])

    for seed in range(25):
        baskets = random_baskets(seed)
        theirs = their_lattice(baskets)
        ours = Miner(min_count=min_count, engine=engine).update(baskets).lattice()
        kept = [c for c in theirs if len(c.extent) >= min_count]
        assert counted(ours.concepts()) == frequent(theirs)
        assert one(ours.top) == frequent([theirs.supremum])
        for concept in kept:
            assert counted(ours.parents(concept.intent)) == frequent(concept.upper_neighbors)
            assert counted(ours.children(concept.intent)) == frequent(concept.lower_neighbors)
        for a, b in product(kept[:8], kept[-8:]):
            assert one(ours.meet(a.intent, b.intent)) == frequent([a & b])
            assert one(ours.join(a.intent, b.intent)) == frequent([a | b])
        for items in naive.subsets("abcd"):
            assert one(ours.closure(items)) == frequent([theirs(items)])
        listed = [frozenset(concept.items) for concept in ours.concepts()]
        edges = [(listed[parent], listed[child]) for parent, child in ours.edges()]
        wanted = {(frozenset(c.intent), x) for c in kept for x in frequent(c.lower_neighbors)}
        assert len(edges) == len(wanted) and set(edges) == wanted
        assert ours.edges(5).tolist() == [pair for pair in ours.edges().tolist() if pair[1] < 5]


def test_many_items_and_parents_from_many_threads():
    baskets = [list(range(200)), *([n, n + 1] for n in range(199))]
    lattice = Miner(min_count=1).update(baskets).lattice()
    with ThreadPoolExecutor(4) as pool:
        children = list(pool.map(lambda n: lattice.children([n]), range(1, 199)))
    assert children == [[((n - 1, n), 2), ((n, n + 1), 2)] for n in range(1, 199)]
    assert lattice.parents([0, 199]) == [((n, n + 1), 2) for n in range(199)]


def test_what_is_unknown_or_not_frequent_has_no_concept():
    lattice = Miner(min_count=2).update([["a", "b"], ["a"], [1], [1]]).lattice()
    assert lattice.closure(["b"]) is lattice.closure(["1"]) is lattice.join(["b"], ["a"]) is None
    assert lattice.parents(["b"]) == lattice.children(["caviar"]) == []
    assert lattice.children(lattice.top) == [((1,), 2), (("a",), 2)]
    with pytest.raises(InputError, match="list of items"):
        lattice.closure("ab")
    empty = Miner().update([]).lattice()
    assert (empty.top, len(empty), empty.edges().shape) == (None, 0, (0, 2))


def test_constraints_on_items_give_part_of_the_lattice_and_those_on_length_change_nothing():
    baskets = [list(basket) for basket in ("abc", "ab", "ad", "bd")]
    part = Miner(min_count=1, containing="b").update(baskets).lattice()
    assert part.top == (("b",), 3)
    assert part.parents(["a", "b"]) == [(("b",), 3)]
    with pytest.raises(SettingsError, match="only the itemsets that hold 'b'"):
        part.closure(["a"])
    short = Miner(min_count=1, max_length=1).update(baskets).lattice()
    assert short.closure(["c"]) == (("a", "b", "c"), 1)
