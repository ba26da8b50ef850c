"""Recommendations by trying every antecedent in the cart."""

from itertools import combinations
from math import sqrt

from tidemine.mining.recommend.recommender import DAMPING

SCORES = {
    "balanced": lambda both, left, right: both / (left + DAMPING) / sqrt(sqrt(sqrt(right))),
    "confidence": lambda both, left, right: both / left,
    "support": lambda both, left, right: both,
}


def count(baskets, items):
    return sum(set(items) <= set(basket) for basket in baskets)


def best_rules(baskets, cart, min_count, ranking="balanced", min_lift=0):
    """For each item outside the cart that has a rule, its best score and its own count."""
    best = {}
    for length in range(1, len(cart) + 1):
        for left in combinations(cart, length):
            holders = [basket for basket in baskets if set(left) <= set(basket)]
            for item in {item for basket in holders for item in basket} - set(cart):
                both, right = count(holders, [item]), count(baskets, [item])
                is_frequent = both >= min_count or (length == 1 and both >= 5)
                if is_frequent and both * len(baskets) >= min_lift * len(holders) * right:
                    found = SCORES[ranking](both, len(holders), right), right
                    best[item] = max(best.get(item, found), found)
    return best


def check_reason(found, baskets, cart, ranking="balanced"):
    """Asserts that the rule is true of the baskets. Returns its score and its item's count."""
    assert set(found.because) <= set(cart)
    assert found.item not in cart
    both, left = count(baskets, [found.item, *found.because]), count(baskets, found.because)
    right = count(baskets, [found.item])
    assert (found.confidence, found.lift) == (both / left, both * len(baskets) / (left * right))
    return SCORES[ranking](both, left, right), right


def check(snapshot, baskets, cart, k, exclude=(), ranking="balanced", min_lift=0):
    found = snapshot.recommend(cart, k, exclude, ranking=ranking, min_lift=min_lift)
    best = best_rules(baskets, cart, snapshot.min_count, ranking, min_lift)
    best = {item: key for item, key in best.items() if item not in exclude}
    keys = [check_reason(one, baskets, cart, ranking) for one in found]
    assert len({one.item for one in found}) == len(found)
    assert keys == [best[one.item] for one in found] == sorted(best.values(), reverse=True)[:k]
    return found
