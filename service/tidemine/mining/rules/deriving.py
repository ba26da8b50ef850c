"""Association rules, from the closed itemsets alone."""

from collections.abc import Iterable
from dataclasses import dataclass
from fractions import Fraction

import numpy as np

from tidemine.baskets import NO_BASKETS, Baskets, Bools, Bytes, Floats, Longs
from tidemine.mining.primitives.arrays import Records
from tidemine.mining.primitives.lookup import marked_in, match
from tidemine.mining.results.ordering import Spelling
from tidemine.mining.results.patterns import Patterns
from tidemine.mining.results.sequences import Rules, is_among, taken
from tidemine.mining.rules.basis import basis
from tidemine.mining.rules.family import FREQUENT, NEARLY_FREE, Family
from tidemine.mining.rules.finding import ANYWHERE, FOUND, LEFT, RIGHT, Finder, confidence_of
from tidemine.mining.rules.holders import NO_HOLDERS, Holders, holders_of
from tidemine.mining.rules.keeper import FamilyKeeper
from tidemine.mining.rules.measures import p_values
from tidemine.settings.constraints import ANY_LENGTH
from tidemine.settings.mining import MiningSettings

_ROUNDING = 1e-12
"""Floats settle a comparison of lifts unless its sides are this close, relatively."""
_P_ROUNDING = 1e-9
_SPARE_ENTRIES = 1 << 22
_ENTRIES_A_RULE = 8
"""With the former, the most items that the itemsets examined for rules may hold between them."""
_NO_ROLES = np.zeros(0, np.uint8)


@dataclass(slots=True)
class Derived:
    """Rules as they were found: not yet named or sorted."""

    patterns: Patterns
    lists: Baskets
    found: Records
    p_values: Floats | None
    min_count: int
    """Above the itemsets' threshold if there were too many rules."""
    era: object
    """While it is the same, a rule keeps its `whole` and `choice`, by which `found` is sorted."""
    stands_alone: bool

    def rules(self, rows: Longs | None = None) -> Rules:
        """Those in these rows, or all, in their fixed order."""
        rows = np.arange(len(self.found)) if rows is None else rows
        found, spelling = self.found.take(rows), self.patterns.spelling
        wholes, antecedents = found["whole"].astype(np.int64), found["antecedent"].astype(np.int64)
        sides = (
            spelling.spell(self.lists, antecedents),
            spelling.spell(self.lists, wholes, antecedents),
        )
        return Rules(
            names=spelling.names,
            size=self.patterns.size,
            antecedents=sides[0],
            consequents=sides[1],
            counts=found["count"].copy(),
            antecedent_counts=found["antecedent_count"].copy(),
            consequent_counts=found["consequent_count"].copy(),
            p_values=taken(self.p_values, rows),
            approximate=self._approximate(spelling, wholes, sides),
            stands_alone=self.stands_alone,
        ).sorted()

    def _approximate(
        self, spelling: Spelling, wholes: Longs, sides: Iterable[Baskets]
    ) -> Bools | None:
        """An itemset whose count is scaled is always closed, and so a row of the table."""
        if (marks := self.patterns.approximate) is None:
            return None
        scaled = spelling.spell(self.patterns.table.itemsets, np.flatnonzero(marks))
        parts = spelling.spell(self.lists, wholes), *sides
        found: Bools = np.logical_or.reduce([match(part, scaled) >= 0 for part in parts])
        return found


def most_entries(limit: int) -> int:
    return min(_SPARE_ENTRIES + _ENTRIES_A_RULE * limit, 2**31 - 1)


def keeper_for(settings: MiningSettings, former: FamilyKeeper | None = None) -> FamilyKeeper:
    """A keeper of the family that these settings' rules need: the former one if it is."""
    kind = FREQUENT if settings.rules in ("single", "all") else NEARLY_FREE
    longest = ANY_LENGTH if settings.rules == "basis" else settings.lengths[1]
    shape = kind, most_entries(settings.max_rules), longest
    return former if former and former.shape == shape else FamilyKeeper(*shape)


def derive(patterns: Patterns, settings: MiningSettings, keeper: FamilyKeeper) -> Derived:
    """The rules that the settings ask for. They have p-values if the settings limit those."""
    alone = settings.is_constrained or settings.rules in ("all", "basis")
    tested = None if settings.max_p_value is None else np.zeros(0)
    if settings.rules == "none":
        nothing = NO_BASKETS, np.zeros(0, FOUND), tested
        return Derived(patterns, *nothing, patterns.min_count, None, alone)
    patterns = patterns.with_subsets()
    unfinished = keeper.follow(patterns.table, patterns.size, patterns.min_count)
    family, min_count = keeper.family, max(patterns.min_count, unfinished + 1)
    roles = _roles(patterns.spelling, settings) if settings.required else _NO_ROLES
    derived = Derived(patterns, family.lists, np.zeros(0, FOUND), tested, min_count, None, alone)
    if settings.rules == "basis":
        holders = holders_of(family, len(patterns.table.names))
        least = confidence_of(settings.min_confidence)
        room = most_entries(settings.max_rules)
        derived.lists, found, unfinished = basis(family, holders, least, room)
        derived.min_count = max(min_count, unfinished + 1)
        found = found[found["count"] >= derived.min_count]
        found = found[_meets(derived.lists, found, roles, settings)]
        _gather(derived, [found], family, holders, settings)
    else:
        derived.era = keeper.era
        finder = Finder(family, settings, roles, min_count)
        if settings.rules == "all":
            finder.stay_within(_most_tested(settings))
            derived.min_count = finder.min_count
        _gather(derived, finder, family, NO_HOLDERS, settings)
    if keeper.release():
        _detach(derived)
    return derived


def _most_tested(settings: MiningSettings) -> int:
    """Rules that fail a limit on lift or p-value never reach `max_rules`, and still take time."""
    is_filtered = settings.min_lift is not None or (settings.max_p_value or 1) < 1
    return 2 * most_entries(settings.max_rules) if is_filtered else settings.max_rules


def _detach(derived: Derived) -> None:
    """Hold on to only those of the family's itemsets that the rules have."""
    found = derived.found
    used, rows = np.unique(np.append(found["whole"], found["antecedent"]), return_inverse=True)
    found["whole"], found["antecedent"] = rows.reshape(2, -1)
    derived.lists, derived.era = derived.lists.take(used.astype(np.int64)), None


def _gather(
    derived: Derived,
    chunks: Iterable[Records],
    family: Family,
    holders: Holders,
    settings: MiningSettings,
) -> None:
    """Keep the rules that pass the limits on measures, from a count that leaves few enough."""
    for found in chunks:
        if settings.min_lift is not None:
            found = found[_has_lift(found, derived.patterns.size, settings.min_lift)]
        if derived.p_values is not None and settings.max_p_value is not None:
            highest = settings.max_p_value * (1 + _P_ROUNDING)
            values = p_values(family, holders, derived.lists, found, highest)
            passes = values <= highest
            found, derived.p_values = found[passes], np.append(derived.p_values, values[passes])
        derived.found = np.append(derived.found, found) if len(derived.found) else found
        if (excess := len(derived.found) - settings.max_rules) > 0:
            counts = derived.found["count"]
            derived.min_count = int(np.partition(counts, excess - 1)[excess - 1]) + 1
            rows = np.flatnonzero(counts >= derived.min_count)
            derived.found = derived.found.take(rows)
            if derived.p_values is not None:
                derived.p_values = derived.p_values[rows]
            if isinstance(chunks, Finder):
                chunks.min_count = derived.min_count


def _roles(spelling: Spelling, settings: MiningSettings) -> Bytes:
    wanted = {ANYWHERE: settings.containing, LEFT: settings.antecedent, RIGHT: settings.consequent}
    roles = np.zeros(len(spelling.names), np.uint8)
    for role, items in wanted.items():
        roles[is_among(spelling.names, items)] |= role
    return roles[spelling.places]


def _meets(lists: Baskets, found: Records, roles: Bytes, settings: MiningSettings) -> Bools:
    wholes, antecedents, (shortest, longest) = found["whole"], found["antecedent"], settings.lengths
    lengths = np.diff(lists.offsets)[wholes]
    meets: Bools = (shortest <= lengths) & (lengths <= longest)
    if settings.required:
        meets &= marked_in(lists, roles > 0)[wholes] == len(settings.required)
        meets &= marked_in(lists, roles & LEFT > 0)[antecedents] == len(settings.antecedent)
        meets &= marked_in(lists, roles & RIGHT > 0)[antecedents] == 0
    return meets


def _has_lift(found: Records, size: int, least: Fraction) -> Bools:
    above = found["count"].astype(np.int64) * size
    below = found["antecedent_count"].astype(np.int64) * found["consequent_count"]
    lifts, rounded = above / below, float(least)
    enough: Bools = lifts >= rounded
    close = np.flatnonzero(np.abs(lifts - rounded) <= rounded * _ROUNDING)
    exact = above[close].astype(object), below[close].astype(object)
    enough[close] = exact[0] * least.denominator >= exact[1] * least.numerator
    return enough
