"""What one flush publishes for a window, and how that differs from an earlier flush.

Only the rows that changed are named and sorted. They are told by their numbers where those have
lasted, and the rest by their items.
"""

from typing import NamedTuple, TypeVar

import numpy as np

from tidemine.baskets import Bools, Longs
from tidemine.jit import in_place_kernel
from tidemine.mining.primitives.arrays import Records
from tidemine.mining.results.deferred import DeferredRules
from tidemine.mining.results.sequences import Itemsets, Rules
from tidemine.mining.results.snapshot import Snapshot
from tidemine.mining.rules.deriving import Derived, derive, keeper_for
from tidemine.mining.rules.keeper import FamilyKeeper

R = TypeVar("R", Itemsets, Rules)


class Changes(NamedTuple):
    itemsets: Itemsets
    """Those that are new, or whose count or maximality changed."""
    dropped_itemsets: Itemsets
    rules: Rules
    """Those that are new, or in which something changed that a reader cannot work out."""
    dropped_rules: Rules


class Report:
    """`earlier`, a report on the same window in the same thread, spares most of the work."""

    def __init__(self, snapshot: Snapshot, earlier: "Report | None" = None) -> None:
        self.snapshot, self.itemsets = snapshot, snapshot.itemsets()
        self._keeper: FamilyKeeper = keeper_for(
            snapshot.settings, earlier._keeper if earlier else None
        )
        self._derived = derive(snapshot.patterns, snapshot.settings, self._keeper)
        self.rules: Rules = DeferredRules(len(self._derived.found), self._derived.rules)
        self.rules_min_count = self._derived.min_count
        self.rules_limited = self.rules_min_count > snapshot.min_count

    def since(self, earlier: "Report") -> Changes:
        now, before = self.snapshot.patterns, earlier.snapshot.patterns
        moves = self.snapshot.moves_since(earlier.snapshot)
        itemsets = now.itemsets(moves.changed), before.itemsets(moves.gone)
        if len(moves.fresh):
            itemsets = _cancel(*itemsets, "counts", "maximal")
        return Changes(*itemsets, *_rule_changes(self._derived, earlier._derived))


def _rule_changes(now: Derived, before: Derived) -> tuple[Rules, Rules]:
    is_exact = now.patterns.approximate is None and before.patterns.approximate is None
    if now.era is not None and now.era is before.era and now.p_values is None and is_exact:
        changed, gone = np.empty(len(now.found), np.int64), np.empty(len(before.found), np.int64)
        totals = _merge(now.found, before.found, now.stands_alone, changed, gone)
        changes = now.rules(changed[: totals[0]]), before.rules(gone[: totals[1]])
        # An item that left the window and came back has a new label, and so its rules new numbers.
        names, places = now.patterns.spelling
        if len(names) == len(places):
            return changes
    else:
        changes = now.rules(), before.rules()
    columns = ["counts", "antecedent_counts"] + ["consequent_counts"] * now.stands_alone
    return _cancel(*changes, *columns, *([] if now.p_values is None else ["p_values"]))


def _cancel(now: R, before: R, *columns: str) -> tuple[R, R]:
    """The rows that are new or differ in one of the columns; and those that went."""
    if not (now and before):
        return now, before
    places = now.places_in(before)
    changed: Bools = places < 0
    if changed.all():
        return now, before
    for name in columns:
        former = getattr(before, name)
        changed |= former is None or getattr(now, name) != former[places]
    changed |= _marks(now) != _marks(before)[places]
    gone = np.ones(len(before) + 1, np.bool_)
    gone[places] = False
    return now.take(np.flatnonzero(changed)), before.take(np.flatnonzero(gone[:-1]))


def _marks(rows: Itemsets | Rules) -> Bools:
    return np.zeros(len(rows), np.bool_) if rows.approximate is None else rows.approximate


@in_place_kernel
def _merge(
    now: Records, before: Records, stands_alone: bool, changed: Longs, gone: Longs
) -> tuple[int, int]:
    changes = losses = k = 0
    for row in range(len(now) + 1):
        key = (now[row].whole << 32) | now[row].choice if row < len(now) else 1 << 62
        while k < len(before) and (before[k].whole << 32) | before[k].choice < key:
            gone[losses] = k
            losses += 1
            k += 1
        if row < len(now):
            rule, differs = now[row], True
            if k < len(before) and (before[k].whole << 32) | before[k].choice == key:
                old = before[k]
                differs = (
                    (rule.count != old.count)
                    | (rule.antecedent_count != old.antecedent_count)
                    | (stands_alone & (rule.consequent_count != old.consequent_count))
                )
                k += 1
            changed[changes] = row
            changes += differs
    return changes, losses
