"""The slow, obvious twin of every engine and rule kind. Itemsets are frozensets."""

from collections import Counter
from fractions import Fraction
from itertools import combinations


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


def rules(baskets, min_count, min_confidence=Fraction(1, 2), kind="productive", min_lift=0):
    """(antecedent, consequent) -> (count, antecedent count)."""
    counts = {frozenset(): len(baskets), **frequent(baskets, min_count)}

    def confidence(x, y):
        return Fraction(counts[x | y], counts[x])

    def wanted(x, y):
        lift = confidence(x, y) / confidence(frozenset(), y)
        if kind == "none" or confidence(x, y) < min_confidence or lift < min_lift:
            return False
        simpler = (part for part in subsets(x) if part != x)
        return kind == "single" or all(confidence(x, y) > confidence(part, y) for part in simpler)

    sides = ((z - {i}, frozenset([i])) for z in counts if len(z) > 1 for i in z)
    return {(x, y): (counts[x | y], counts[x]) for x, y in sides if wanted(x, y)}
