"""The slow, obvious twin of every engine and rule kind. Itemsets are frozensets."""

from collections import Counter
from fractions import Fraction
from itertools import combinations
from math import comb


def subsets(items):
    return (frozenset(part) for k in range(len(items) + 1) for part in combinations(items, k))


def frequent(baskets, min_count):
    counts = Counter(part for basket in baskets for part in subsets(set(basket)) if part)
    return {items: count for items, count in counts.items() if count >= min_count}


def closed(baskets, min_count):
    counts = frequent(baskets, min_count)
    absorbed = {x - {i} for x, count in counts.items() for i in x if counts.get(x - {i}) == count}
    return {x: count for x, count in counts.items() if x not in absorbed}


def maximal(baskets, min_count):
    counts = frequent(baskets, min_count)
    extended = {x - {i} for x in counts for i in x}
    return {x: count for x, count in counts.items() if x not in extended}


def counts(baskets, min_count):
    """With the empty itemset."""
    return {frozenset(): len(baskets), **frequent(baskets, min_count)}


def closure(baskets, items):
    return frozenset.intersection(*(frozenset(b) for b in baskets if items <= set(b)))


def generators(baskets, min_count):
    found, count = {x: set() for x in closed(baskets, min_count)}, counts(baskets, min_count)
    for x in count if found else ():
        if all(count[x - {i}] > count[x] for i in x) and closure(baskets, x):
            found[closure(baskets, x)].add(x)
    return found


def basis(baskets, min_count):
    """Pseudo-closed itemsets with what they imply, and the edges of the Hasse diagram."""
    if len(baskets) < min_count:
        return []
    closures = {x: closure(baskets, x) for x in counts(baskets, min_count)}
    pseudo = []
    for x in sorted(closures, key=len):
        if x != closures[x] and all(closures[p] <= x for p in pseudo if p < x):
            pseudo.append(x)
    lattice, edges = set(closures.values()), []
    for z in lattice:
        below = [x for x in lattice if x < z]
        edges += [(x, z - x) for x in below if not any(x < other for other in below)]
    return [(p, closures[p] - p) for p in pseudo] + edges


def rules(baskets, min_count, min_confidence=Fraction(1, 2), kind="productive", min_lift=0):
    """(antecedent, consequent) -> (count, antecedent count)."""
    count = counts(baskets, min_count)

    def confidence(x, y):
        return Fraction(count[x | y], count[x])

    def wanted(x, y):
        lift = confidence(x, y) / confidence(frozenset(), y)
        if kind == "none" or confidence(x, y) < min_confidence or lift < min_lift:
            return False
        simpler = (confidence(part, y) for part in subsets(x) if part != x)
        return kind != "productive" or all(confidence(x, y) > other for other in simpler)

    if kind == "basis":
        sides = basis(baskets, min_count)
    elif kind == "all":
        sides = ((x, z - x) for z in count for x in subsets(z) if x and x != z)
    else:
        sides = ((z - {i}, frozenset([i])) for z in count if len(z) > 1 for i in z)
    return {(x, y): (count[x | y], count[x]) for x, y in sides if wanted(x, y)}


def p_value(count, x, y):
    def tail(simpler):
        total, hits, drawn = count[simpler], count[simpler | y], count[x]
        seen = range(count[x | y], drawn + 1)
        return sum(comb(hits, k) * comb(total - hits, drawn - k) for k in seen) / comb(total, drawn)

    return max((tail(x - {i}) for i in x), default=1)


def meets(wanted, *sides):
    """Whether an itemset, or the two sides of a rule, meet the settings' constraints."""
    items = frozenset().union(*sides)
    return (
        (wanted.min_length or 0) <= len(items) <= (wanted.max_length or len(items))
        and set(wanted.containing) <= items
        and set(wanted.antecedent) <= sides[0]
        and set(wanted.consequent) <= sides[-1]
    )
