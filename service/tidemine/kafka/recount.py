"""Mines a window from scratch for `verify`. It shares no code or data structure with the engine.

Every count is a tally of the transactions that hold an itemset, so there is nothing to go stale.
"""

from collections.abc import Iterator, Sequence
from fractions import Fraction
from itertools import chain
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

Numbers: TypeAlias = NDArray[np.int64]
Codes: TypeAlias = tuple[int, ...]
Items: TypeAlias = tuple[str, ...]


class Table:
    """The transactions' frequent items as codes, the commonest item being 0."""

    def __init__(self, baskets: Sequence[Sequence[str]], min_count: int) -> None:
        self.size, self.min_count = len(baskets), min_count
        seen: dict[str, int] = {}
        flat = chain.from_iterable(baskets)
        items = np.fromiter((seen.setdefault(item, len(seen)) for item in flat), np.int64)
        counts = np.bincount(items)
        order = np.argsort(-counts, kind="stable")
        names = list(seen)
        self._names = [names[item] for item in order[counts[order] >= min_count]]
        codes = np.argsort(order)[items]
        frequent = codes < len(self._names)
        rows = np.repeat(np.arange(self.size), np.fromiter(map(len, baskets), np.int64))
        self._codes = codes[frequent]
        self._lengths = np.bincount(rows[frequent], minlength=self.size)
        self._starts = np.cumsum(self._lengths) - self._lengths

    def named(self, codes: Sequence[int]) -> Items:
        return tuple(sorted(self._names[code] for code in codes))

    def within(self, rows: Numbers) -> "Part":
        lengths = self._lengths[rows]
        ends = lengths.cumsum()
        places = np.repeat(self._starts[rows] - ends + lengths, lengths)
        return Part(self._codes[places + np.arange(len(places))], rows.repeat(lengths), self)


class Part:
    """Some transactions of a table, with the items that are frequent among them."""

    def __init__(self, codes: Numbers, rows: Numbers, table: Table) -> None:
        self._codes, self._rows = codes, rows
        tally = np.bincount(codes)
        frequent = np.flatnonzero(tally >= table.min_count)
        self.counts: dict[int, int] = dict(
            zip(frequent.tolist(), tally[frequent].tolist(), strict=True)
        )

    def split(self, items: list[int]) -> Iterator[tuple[int, Numbers]]:
        """Each of these items, which ascend, with the transactions that hold it."""
        if items:
            chosen = np.flatnonzero(np.isin(self._codes, items, kind="table"))
            rows = self._rows[chosen[np.argsort(self._codes[chosen], kind="stable")]]
            ends = np.cumsum([self.counts[item] for item in items[:-1]], dtype=np.int64)
            yield from zip(items, np.split(rows, ends), strict=True)


def closed(table: Table) -> dict[Items, tuple[int, bool]]:
    """Each closed itemset's count, and whether it is maximal.

    An itemset grows only by items below the last one added. If its closure then gains a higher
    item, another branch finds it (the prefix-preserving test of Uno's LCM).
    """
    found = {}
    stack: list[tuple[frozenset[int], float, Numbers]]
    stack = [(frozenset(), np.inf, np.arange(table.size))]
    while stack:
        parent, last, rows = stack.pop()
        part = table.within(rows)
        closure = frozenset(item for item, count in part.counts.items() if count == len(rows))
        if any(item > last for item in closure - parent):
            continue
        if closure:
            found[table.named(list(closure))] = len(rows), len(part.counts) == len(closure)
        extensions = [item for item in part.counts if item < last and item not in closure]
        stack += ((closure, item, held) for item, held in part.split(extensions))
    return found


def rules(
    table: Table, productive: bool, min_confidence: Fraction, min_lift: Fraction
) -> dict[tuple[Items, Items], tuple[int, int]]:
    """Each rule with one consequent: its count and its antecedent's.

    Antecedents are visited after all of their subsets. One with the same count as a subset says
    nothing new, nor does any superset of it, so productive rules stop there.
    """
    found = {}
    sizes: dict[Codes, int] = {}
    # The highest confidence in each item, over an antecedent and its subsets.
    best: dict[Codes, dict[int, Fraction]] = {}
    stack: list[tuple[Codes, Numbers]] = [((), np.arange(table.size))]
    while stack:
        antecedent, rows = stack.pop()
        simpler = [antecedent[:at] + antecedent[at + 1 :] for at in range(len(antecedent))]
        if productive and any(sizes.get(part, 0) <= len(rows) for part in simpler):
            continue
        part = table.within(rows)
        others = [item for item in part.counts if item not in antecedent]
        highest = {}
        for item in others:
            confidence = Fraction(part.counts[item], len(rows))
            rival = max(best[each][item] for each in simpler) if productive and simpler else 0
            highest[item] = Fraction(max(confidence, rival))
            wanted = antecedent and confidence > rival and confidence >= min_confidence
            if wanted and confidence >= min_lift * best[()][item]:
                sides = table.named(antecedent), table.named([item])
                found[sides] = part.counts[item], len(rows)
        if productive or not antecedent:
            sizes[antecedent], best[antecedent] = len(rows), highest
        lower = [item for item in others if not antecedent or item < antecedent[-1]]
        stack += reversed([((*antecedent, item), held) for item, held in part.split(lower)])
    return found
