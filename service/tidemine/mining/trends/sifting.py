"""Tells the changes that stand out from chance, and from each other. See docs/trends.md."""

import math

import numpy as np

from tidemine.baskets import Ints, Longs, Words
from tidemine.jit import in_place_kernel, routine, step
from tidemine.mining.bits import bit
from tidemine.mining.measures import fisher
from tidemine.mining.trends.results import Trends

_MOST_HIDDEN = 2000
"""Only the strongest hidden itemsets pass an explanation on, which bounds the work for each."""


def least_z(level: float) -> float:
    """Below this z-score, Fisher's test cannot reach the level, so it need not be run."""
    return math.sqrt(-math.log(level))


def sift(trends: Trends, level: float, limit: int) -> Trends:
    """The first `limit` whose p-value is within the level, also given each stronger relative."""
    rows, signatures = np.empty((2, len(trends)), np.int64), np.empty(len(trends), np.uint64)
    sizes = trends.size, trends.before_size
    counts = trends.counts, trends.befores
    listed = _sift(*trends.items, *counts, *sizes, level, limit, rows[0], rows[1], signatures)
    return trends.take(rows[0, :listed])


@in_place_kernel
def _sift(
    offsets: Longs,
    items: Ints,
    counts: Ints,
    befores: Ints,
    size: int,
    before_size: int,
    level: float,
    limit: int,
    listed: Longs,
    stronger: Longs,
    signatures: Words,
) -> int:
    """`stronger` gathers the rows that may explain later ones, each with a bit for each item."""
    found = known = 0
    for row in range(len(counts)):
        count, before = counts[row] + 0, befores[row] + 0  # Widened, for one signature.
        rose = count * before_size > before * size
        if found == limit or not _stands_out(count, size, before, before_size, rose, level):
            continue
        own, signature = items[offsets[row] : offsets[row + 1]], np.uint64(0)
        for item in own:
            signature |= bit(item)
        is_news = True
        for k in range(known):
            shared = signatures[k] & signature
            if shared != signatures[k] and shared != signature:
                continue
            other = stronger[k]
            theirs = items[offsets[other] : offsets[other + 1]]
            held, had = counts[other] + 0, befores[other] + 0
            if _is_within(theirs, own):
                is_news = _stands_out(count, held, before, had, rose, level)
            elif _is_within(own, theirs):
                rest, former_rest = size - held, before_size - had
                is_news = _stands_out(count - held, rest, before - had, former_rest, rose, level)
            if not is_news:
                break
        if is_news or known - found < _MOST_HIDDEN:
            stronger[known], signatures[known] = row, signature
            known += 1
        listed[found] = row
        found += is_news
    return found


@routine
def _stands_out(
    count: int, size: int, before: int, before_size: int, rose: bool, level: float
) -> bool:
    """Whether a share moved that way, by Fisher's exact test with its tail doubled."""
    both, total = count + before, size + before_size
    lead = float(count * before_size - before * size)
    variance = float(both) * (total - both) * size * before_size / max(total, 1)
    if (lead if rose else -lead) <= 0 or lead * lead < -math.log(level) * variance:
        return False
    seen, drawn = (count, size) if rose else (before, before_size)
    return 2 * fisher(seen, drawn, both, total) <= level


@step
def _is_within(part: Ints, whole: Ints) -> bool:
    """Both are sorted."""
    matched = 0
    for item in whole:
        if matched < len(part) and part[matched] == item:
            matched += 1
    return matched == len(part)
