"""Association rules, from the closed itemsets alone."""

from fractions import Fraction
from typing import NamedTuple

import numpy as np

from tidemine.baskets import NO_BASKETS, Baskets, Bools, Ints, Longs
from tidemine.jit import in_place_kernel
from tidemine.mining.family import FREQUENT, NEARLY_FREE, Family, build
from tidemine.mining.results import Itemsets, Rules
from tidemine.settings.mining import MiningSettings

_ROUNDING = 1e-12
"""Floats settle a comparison unless its sides are this close, relatively."""
_SPARE_ENTRIES = 1 << 22
_ENTRIES_A_RULE = 8
"""With the former, the most items that the itemsets examined for rules may hold between them."""


class Derived(NamedTuple):
    rules: Rules
    min_count: int
    """Above the itemsets' threshold if there were too many rules."""


def derive(closed: Itemsets, min_count: int, settings: MiningSettings) -> Derived:
    """The rules that the settings ask for, in their fixed order."""
    if settings.rules == "none" or not closed:
        return Derived(_no_rules(closed), min_count)
    is_productive = settings.rules == "productive"
    most_entries = _SPARE_ENTRIES + _ENTRIES_A_RULE * settings.max_rules
    family, unfinished = build(closed, NEARLY_FREE if is_productive else FREQUENT, most_entries)
    rules = _select(closed, family, is_productive, settings.min_confidence)
    keep = _at_least(*rules.ratio("confidence"), settings.min_confidence)
    if settings.min_lift is not None:
        keep &= _at_least(*rules.ratio("lift"), settings.min_lift)
    # The rules come by falling count.
    rows = np.flatnonzero(keep)
    if len(rows) > settings.max_rules:
        unfinished = max(unfinished, int(rules.counts[rows[settings.max_rules]]))
    rows = rows[rules.counts[rows] > unfinished]
    rules = rules if len(rows) == len(rules) else rules.take(rows)
    return Derived(rules.sorted(), max(min_count, unfinished + 1))


def _no_rules(closed: Itemsets) -> Rules:
    none = np.zeros(0, np.int32)
    return Rules(
        names=closed.names,
        size=closed.size,
        antecedents=NO_BASKETS,
        consequents=NO_BASKETS,
        counts=none,
        antecedent_counts=none,
        consequent_counts=none,
    )


def _select(closed: Itemsets, family: Family, is_productive: bool, confidence: Fraction) -> Rules:
    lookup, counts = family.lookup, family.itemsets["count"]
    entries = lookup.offsets[family.progress[0]["itemsets"]]
    best, found = np.empty((entries, 2), np.int32), np.empty((entries, 2), np.int32)
    item_counts = np.empty(len(closed.names), np.int32)
    least = float(confidence) * (1 - _ROUNDING)
    total = _find_rules(family, is_productive, least, best, item_counts, found)
    members, places = found[:total].T
    consequents, antecedents = lookup.items[places], family.subsets[places].astype(np.int64)
    return Rules(
        names=closed.names,
        size=closed.size,
        antecedents=Baskets(lookup.offsets, lookup.items).take(antecedents),
        consequents=Baskets(np.arange(total + 1), consequents),
        counts=counts[members],
        antecedent_counts=counts[antecedents],
        consequent_counts=item_counts[consequents],
    )


def _at_least(numerators: Longs, denominators: Longs, limit: Fraction) -> Bools:
    ratios, rounded = numerators / denominators, float(limit)
    enough = ratios >= rounded
    close = np.flatnonzero(np.abs(ratios - rounded) <= rounded * _ROUNDING)
    above, below = numerators[close].astype(object), denominators[close].astype(object)
    enough[close] = above * limit.denominator >= below * limit.numerator
    return enough


@in_place_kernel
def _find_rules(
    family: Family, is_productive: bool, least: float, best: Ints, item_counts: Ints, found: Ints
) -> int:
    """List the members, and the places of their consequents, that make rules.

    Beside each item of a member, `best` gets the highest confidence with which any subset of the
    other items predicts it, as a numerator and a denominator.
    """
    offsets, total = family.lookup.offsets, 0
    for member in family.members:
        start, stop, count = offsets[member], offsets[member + 1], family.itemsets[member].count
        if stop - start == 1:
            item_counts[family.lookup.items[start]] = count
        for at in range(start, stop):
            above, below = count, family.itemsets[family.subsets[at]].count
            is_rule = stop - start > 1 and above >= least * below
            other = start
            while is_productive and other < stop:
                if other != at:
                    simpler = offsets[family.subsets[other]] + at - start - (other < at)
                    if np.int64(best[simpler, 0]) * below >= np.int64(above) * best[simpler, 1]:
                        above, below, is_rule = best[simpler, 0], best[simpler, 1], False
                other += 1
            best[at, 0], best[at, 1] = above, below
            found[total, 0], found[total, 1] = member, at
            total += is_rule
    return total
