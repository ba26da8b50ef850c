"""Names to small dense ids and back. The id of a name that has left is used again."""

from array import array
from collections.abc import Iterable, Sequence
from itertools import repeat
from numbers import Integral
from reprlib import repr as short

import numpy as np

from tidemine.baskets import Bools, Ints, Item
from tidemine.errors import InputError
from tidemine.jit import kernel

_FREE = ""
"""The name of an id that is not in use. No real name is blank."""


def clean(value: object) -> Item | None:
    """The name that a caller's value stands for, or None for a missing or blank one."""
    if isinstance(value, str):
        return str.strip(value) or None
    if isinstance(value, Integral) and not isinstance(value, bool):
        return int(value)
    # pandas.NA is known by name, since pandas may not be installed.
    if value is None or type(value).__name__ == "NAType":
        return None
    if isinstance(value, float | np.floating) and np.isnan(value):
        return None
    raise InputError(f"{short(value)} is a {type(value).__name__}, not a str or an int")


class Vocabulary(dict[Item, int]):
    """Indexing by a caller's value gives its id, a new one if need be, or -1 if it is blank.

    Only a value that is not yet a name is cleaned, so the usual lookup runs no Python code.
    """

    __slots__ = ("_free", "has_ints", "names")

    def __init__(self) -> None:
        self.names: list[Item] = []
        self.has_ints = False
        """Whether True or 1.0 might find the name 1, and so slip past `clean`."""
        self._free = array("i")

    def __missing__(self, value: object) -> int:
        name = clean(value)
        if name is None:
            return -1
        if name is not value and name in self:
            return self[name]
        self.has_ints |= type(name) is int
        if self._free:
            code = self._free.pop()
            self.names[code] = name
        else:
            code = len(self.names)
            self.names.append(name)
        self[name] = code
        return code

    def encode(self, names: Sequence[Item], codes: Ints) -> Ints:
        """The id of `names[code]` for each code. The names are clean, and may be unused."""
        used, places = distinct(codes, len(names))
        return self.intern(pick(names, used)).take(places)

    def decode(self, ids: Ints) -> tuple[list[Item], Ints]:
        """The distinct names of some ids, and each id's place among them."""
        used, places = distinct(ids, len(self.names))
        return pick(self.names, used), places

    def intern(self, names: Sequence[Item]) -> Ints:
        """The ids of clean names. New ones are added in bulk, as most ids and sessions are new."""
        ids = self._find(names, len(names))
        missed = (ids < 0).nonzero()[0]
        if len(missed):
            unknown = pick(names, missed)
            added = self._add(list(dict.fromkeys(unknown)))
            ids[missed] = added if len(added) == len(missed) else self._find(unknown, len(missed))
        return ids

    def find(self, names: Sequence[Item]) -> Ints:
        """The ids of clean names, with -1 for one that is unknown."""
        return self._find(names, len(names))

    def keep(self, wanted: Bools) -> None:
        """Forget every name whose id is not marked."""
        unwanted = np.flatnonzero(~wanted)[::-1].tolist()
        names = self.names
        for code in unwanted:
            self.pop(names[code], None)
            names[code] = _FREE
        self._free = array("i", unwanted)
        if len(unwanted) > 4 * len(self):
            # A dict keeps its largest table until it is cleared.
            kept = dict(self)
            self.clear()
            self.update(kept)

    def _find(self, names: Iterable[Item], count: int) -> Ints:
        return np.fromiter(map(self.get, names, repeat(-1)), np.int32, count)

    def _add(self, names: list[Item]) -> list[int]:
        spared = max(0, len(self._free) - len(names))
        ids = self._free[spared:].tolist()
        del self._free[spared:]
        for code, name in zip(ids, names, strict=False):
            self.names[code] = name
        rest, first = names[len(ids) :], len(self.names)
        self.names += rest
        ids += range(first, len(self.names))
        self.update(zip(names, ids, strict=True))
        return ids


def pick(names: Sequence[Item], codes: np.ndarray) -> list[Item]:
    return [names[code] for code in codes.tolist()]


@kernel
def distinct(codes: Ints, bound: int) -> tuple[Ints, Ints]:
    """The distinct codes as they first occur, and each code's place among those.

    It costs by the codes and not by their `bound`: the table is never cleared, and an entry is
    believed only if the list agrees with it.
    """
    table = np.empty(bound, np.int32)
    used = np.empty(len(codes), np.int32)
    places = np.empty(len(codes), np.int32)
    count = 0
    for i in range(len(codes)):
        code = codes[i]
        place = table[code]
        if not (0 <= place < count and used[place] == code):
            place = table[code] = count
            used[count] = code
            count += 1
        places[i] = place
    return used[:count], places
