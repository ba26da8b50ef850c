"""Picks the events that meet --where."""

import fnmatch
import re
from collections.abc import Callable, Sequence

import numpy as np

from tidemine.baskets import Bools
from tidemine.events.columns import NESTED, Column, count_by_row
from tidemine.events.interning import intern
from tidemine.settings.paths import parse_condition


class Filter:
    """The `=` conditions on one field, of which one must hold; or its `!=`, which all must."""

    def __init__(self, field: str, negated: bool, values: Sequence[str]) -> None:
        self.field = field
        self._negated = negated
        self._blank = "" in values
        self._anything = "*" in values
        # fnmatch writes patterns that cannot backtrack for long. Only its * is wanted here.
        patterns = (fnmatch.translate(re.sub(r"[\[?]", r"[\g<0>]", value)) for value in values)
        self._match: Callable[[str], object] = re.compile("|".join(patterns)).match

    def passes(self, column: Column) -> Bools:
        """A list matches if any element does. No value at all matches only the empty pattern."""
        codes, names, _ = intern(column.values, column.binary)
        matches = np.array([bool(name and self._match(name)) for name in names], np.bool_)
        hits = count_by_row(matches[codes], column.offsets) > 0
        if self._anything:
            hits |= column.states == NESTED
        if self._blank:
            filled = np.array([bool(name) for name in names], np.bool_)
            hits |= (count_by_row(filled[codes], column.offsets) == 0) & (column.states != NESTED)
        return ~hits if self._negated else hits


def filters_of(conditions: Sequence[str]) -> list[Filter]:
    groups: dict[tuple[str, bool], list[str]] = {}
    for field, negated, value in map(parse_condition, conditions):
        groups.setdefault((field, negated), []).append(value)
    return [Filter(field, negated, values) for (field, negated), values in groups.items()]
