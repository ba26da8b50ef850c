"""What one flush publishes for a window, and how that differs from an earlier flush."""

from typing import NamedTuple, TypeVar

import numpy as np

from tidemine.baskets import Bools, Longs
from tidemine.mining.results import Itemsets, Rules
from tidemine.mining.rules import derive
from tidemine.mining.snapshot import Snapshot

R = TypeVar("R", Itemsets, Rules)


class Changes(NamedTuple):
    itemsets: Itemsets
    """Those that are new, or whose count or maximality changed."""
    dropped_itemsets: Itemsets
    rules: Rules
    """Those that are new, or whose count or antecedent's count changed."""
    dropped_rules: Rules


class Report:
    def __init__(self, snapshot: Snapshot) -> None:
        self.snapshot, self.itemsets = snapshot, snapshot.closed()
        derived = derive(self.itemsets, snapshot.min_count, snapshot.settings)
        self.rules, self.rules_min_count = derived
        self.rules_limited = self.rules_min_count > snapshot.min_count

    def since(self, earlier: "Report") -> Changes:
        itemset_places = self.snapshot.places_in(earlier.snapshot)
        rule_places = self.rules.places_in(earlier.rules)
        return Changes(
            *_compare(self.itemsets, earlier.itemsets, itemset_places, "maximal"),
            *_compare(self.rules, earlier.rules, rule_places, "antecedent_counts"),
        )


def _compare(now: R, before: R, places: Longs, column: str) -> tuple[R, R]:
    """The rows that are new or differ in their count or one more column; and those that went."""
    changed: Bools = places < 0
    if before:
        for name in ("counts", column):
            changed |= getattr(now, name) != getattr(before, name)[places]
    gone = np.ones(len(before) + 1, np.bool_)
    gone[places] = False
    return now.take(np.flatnonzero(changed)), before.take(np.flatnonzero(gone[:-1]))
