"""The vocabulary against a dict, on every kind of value that a caller can pass."""

import copy
import gc
import pickle
import random
import sys

import numpy as np
import pytest

from tidemine import InputError
from tidemine.names import clean
from tidemine.window.vocabulary import Vocabulary

pytestmark = pytest.mark.kernels


class Loud(str):
    def __hash__(self):
        raise AssertionError("the caller's code ran")

    __eq__ = strip = __hash__


def random_value(rng):
    kind = rng.randrange(10)
    if kind == 0:
        return rng.choice([None, float("nan"), "", np.int8(3), np.str_("a "), Loud("a"), Loud(" ")])
    if kind == 1:
        # Python gives the same hash to numbers that are 2**61 - 1 apart.
        bases = [0, 97, 2**63, -(2**63), 2**64, 2**64 + 2**61 - 1, 10**40]
        return rng.choice(bases) + rng.randint(-2, 2)
    stem = "x" * rng.choice([0, 0, 5, 6, 7, 8, 14, 15, 16, 300])
    return stem + "".join(rng.choices("ab\0 é\xa0\u3000\ud800\udfff\U0001f600", k=rng.randrange(4)))


@pytest.mark.parametrize("seed", range(5))
def test_ids_agree_with_a_dict(seed):
    rng, vocabulary, model = random.Random(seed), Vocabulary(), {}
    for _ in range(150):
        baskets = [
            rng.choice([list, tuple])(random_value(rng) for _ in range(rng.choice([0, 1, 5, 70])))
            for _ in range(rng.randrange(8))
        ]
        values = [value for basket in baskets for value in basket]
        names = [clean(value) for value in values]
        assert vocabulary.find(values).tolist() == [model.get(name, -1) for name in names]
        offsets, ids = vocabulary.read(baskets)
        assert np.diff(offsets).tolist() == [len(basket) for basket in baskets]
        for name, code in zip(names, ids.tolist(), strict=True):
            assert code == (-1 if name is None else model.setdefault(name, code))
        assert len(vocabulary) == len(model)
        for name, code in model.items():
            assert (type(vocabulary.names[code]), vocabulary.names[code]) == (type(name), name)
        if rng.random() < 0.2:
            model = {name: code for name, code in model.items() if rng.random() < 0.5}
            vocabulary.keep(np.isin(np.arange(len(vocabulary.names)), list(model.values())))


def test_every_space_is_trimmed():
    spaces = [chr(code) for code in range(sys.maxunicode + 1) if not chr(code).strip()]
    vocabulary = Vocabulary()
    vocabulary.intern([name for space in spaces for name in (space, space + "a", "a" + space)])
    assert vocabulary.names == ["a"]


def test_only_names_with_a_code_are_added():
    vocabulary = Vocabulary()
    for codes in ([2, 0], [2, 0, 2, 2], []):
        ids = vocabulary.encode(("a", "b", " c"), np.array(codes, np.int32))
        assert [vocabulary.names[code] for code in ids] == ["abc"[code] for code in codes]
    assert len(vocabulary) == 2


@pytest.mark.parametrize("code", [-1, 3])
def test_a_code_without_a_name_is_refused(code):
    with pytest.raises(IndexError):
        Vocabulary().encode(["a", "b", "c"], np.array([code], np.int32))


@pytest.mark.parametrize("baskets", [(["a"],), [{"a"}], [["a"], "bc"], [None]])
def test_other_containers_are_not_read(baskets):
    vocabulary = Vocabulary()
    assert (vocabulary.read(baskets), vocabulary.names) == (None, [])


@pytest.mark.parametrize("value", [True, 1.5, b"a", ["a"], np.timedelta64(1, "s")])
def test_other_values_are_refused(value):
    with pytest.raises(InputError):
        Vocabulary().intern([1, "a", value])


def test_one_reference_is_held_for_as_long_as_the_name():
    vocabulary, name = Vocabulary(), "".join(["a long ", "name"])
    before = sys.getrefcount(name)
    for _ in range(3):
        vocabulary.read([[name, name], (name,)])
        assert sys.getrefcount(name) == before + 1
        vocabulary.keep(np.zeros(1, np.bool_))
        assert sys.getrefcount(name) == before


def test_the_collector_is_left_as_it_was():
    for switch, enabled in ((gc.disable, False), (gc.enable, True)):
        switch()
        Vocabulary().intern(["a", "\ud800"])
        assert gc.isenabled() == enabled


@pytest.mark.parametrize("clone", [copy.deepcopy, lambda value: pickle.loads(pickle.dumps(value))])
def test_a_copy_stands_alone(clone):
    vocabulary, names = Vocabulary(), ["a", "a longer name", 2**70]
    vocabulary.intern(names)
    other = clone(vocabulary)
    del vocabulary
    assert other.intern([*names, "b"]).tolist() == [0, 1, 2, 3]
