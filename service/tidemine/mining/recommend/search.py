"""Finds, for a cart, the k items with the best rules, without listing any rules.

Rules with one antecedent item come from that item's row of pair counts. For the longer ones, a
closed itemset C offers the rule from X, its part in the cart, to each of its other items. No other
antecedent within C can do better, and the first itemset met with that X has the count of X itself.
Rows and itemsets come by falling count, so each walk ends once no rule could enter the best k.
"""

import math
from typing import NamedTuple

import numpy as np

from tidemine.baskets import Ints, Longs
from tidemine.jit import in_place_kernel, routine, step
from tidemine.mining.arrays import Records
from tidemine.mining.recommend.postings import Postings
from tidemine.mining.recommend.rows import (
    COUNT,
    HEAD,
    HEADER,
    INCOMPLETE,
    NO_ROW,
    SORTED_BELOW,
    Sums,
    add,
    add_chunk,
)

PICK = np.dtype(
    [("score", np.float64)]
    + [(name, np.int64) for name in ("item", "item_count", "count", "antecedent_count")]
    + [(name, np.int64) for name in ("length", "source", "lot")]
)
"""An item and its rule. `source` is the antecedent's label if its `length` is 1, or an itemset."""
NO_ITEM = -1
_BARRED = -(2**31)
_ROUNDING = 1 - 1e-12
_BITS = 62


class Query(NamedTuple):
    """A rule's score is `count / (weight * antecedent_count + damping)`.

    With `discount`, that is divided by the eighth root of the recommended item's count.
    """

    weight: float
    damping: float
    discount: bool
    min_lift: float
    min_pair_count: int
    size: int
    fill: bool


class Counts(NamedTuple):
    cells: Ints
    cards: Ints
    lots: Longs
    long_offsets: Longs
    long_items: Ints


class Best(NamedTuple):
    heap: Records
    """The worst pick is first."""
    marks: Ints
    """By label: its place in the heap plus one; if in the cart, -1 less its place; or _BARRED."""


@in_place_kernel
def search(
    offsets: Longs,
    items: Ints,
    excluded: Ints,
    query: Query,
    counts: Counts,
    postings: Postings,
    sums: Sums,
    marks: Ints,
    antecedents: Longs,
    picks: Records,
) -> None:
    """Fill a row of picks for each cart, best first. The last column is spare.

    Carts hold distinct labels, and get sorted. `antecedents` is a zeroed table of keys, counts and
    carts, whose length is a power of two above the number of any cart's distinct X.
    """
    for label in excluded:
        marks[label] = _BARRED
    for number in range(len(picks)):
        cart, best = items[offsets[number] : offsets[number + 1]], Best(picks[number], marks)
        for pick in best.heap:
            pick.score, pick.item, pick.item_count = -1, NO_ITEM, 0
        _enter(cart, counts.cards, marks)
        for label in cart:
            if counts.cards[label, HEAD] != INCOMPLETE:
                _offer_partners(np.int64(label), query, counts, sums, best)  # type: ignore
        if len(postings.rows):
            _offer_itemsets(cart, number + 1, query, counts, postings, antecedents, best)
        if query.fill and best.heap[0].item == NO_ITEM:
            _offer_popular(query, counts, best)
        _sort(best, counts.lots)
        for label in cart:
            marks[label] = 0


@step
def _enter(cart: Ints, cards: Ints, marks: Ints) -> None:
    """Sort the cart, commonest item first, and mark it."""
    for k in range(1, len(cart)):
        label, at = cart[k], k
        while at and cards[cart[at - 1], COUNT] < cards[label, COUNT]:
            cart[at] = cart[at - 1]
            at -= 1
        cart[at] = label
    for place in range(len(cart)):
        marks[cart[place]] = -1 - place


@step
def _needed(query: Query, best: Best, antecedent_count: int) -> float:
    """A rule with a lower count cannot enter the heap. An item's count is at least its rule's."""
    least = max(best.heap[0].score, 0) * (query.weight * antecedent_count + query.damping)
    return float(least * _discount(query, least) * _ROUNDING)


@step
def _discount(query: Query, count: float) -> float:
    return math.sqrt(math.sqrt(math.sqrt(count))) if query.discount else 1.0


@step
def _describe(best: Best, antecedent_count: int, length: int, source: int, lot: int) -> None:
    """Set the antecedent of the offers that follow."""
    offer = best.heap[-1]
    offer.antecedent_count, offer.length = antecedent_count, length
    offer.source, offer.lot = source, lot


@routine
def _offer_partners(label: int, query: Query, counts: Counts, sums: Sums, best: Best) -> None:
    cells, own = counts.cells, counts.cards[label, COUNT]
    if own < query.min_pair_count:
        return
    base, listed = np.int64(counts.cards[label, HEAD]), _add_long_baskets(label, counts, sums)
    while base != NO_ROW and cells[base, 0] != NO_ROW:
        listed = add_chunk(sums, listed, cells, base)  # type: ignore
        base = np.int64(cells[base, 0])
    gain = 0
    for k in range(listed):
        gain = max(gain, sums.doubled[np.uint32(sums.partners[k])] >> 1)
    _describe(best, own, 1, label, counts.lots[label])
    needed = max(query.min_pair_count, _needed(query, best, own))
    for at in range(base + HEADER, base + HEADER + (0 if base == NO_ROW else cells[base, 1])):
        partner, count = np.int64(cells[at, 0]), cells[at, 1]
        if count < SORTED_BELOW and count + gain < needed:
            break
        total, sums.doubled[partner] = count + (sums.doubled[partner] >> 1), 0
        if total >= needed:
            _offer(partner, total, query, counts, best)  # type: ignore
            needed = max(needed, _needed(query, best, own))
    # After a break, none of these is enough. Otherwise they are the partners that the base lacks.
    for k in range(listed):
        partner = np.int64(sums.partners[k])
        total, sums.doubled[partner] = sums.doubled[partner] >> 1, 0
        if total >= needed:
            _offer(partner, total, query, counts, best)  # type: ignore


@step
def _add_long_baskets(label: int, counts: Counts, sums: Sums) -> int:
    offsets, items, listed = counts.long_offsets, counts.long_items, 0
    for basket in range(len(offsets) - 1):
        low, high = offsets[basket], offsets[basket + 1] - 1
        while low < high:
            middle = (low + high) >> 1
            low, high = (middle + 1, high) if items[middle] < label else (low, middle)
        if items[low] == label:
            for at in range(offsets[basket], offsets[basket + 1]):
                listed = add(sums, listed, items[at], 1)
    return listed


@routine
def _offer_itemsets(
    cart: Ints,
    turn: int,
    query: Query,
    counts: Counts,
    postings: Postings,
    antecedents: Longs,
    best: Best,
) -> None:
    """Take each itemset at the rarest of its items in the cart."""
    offsets, items, rivals = postings.offsets, postings.items, 0
    for place in range(len(cart)):
        label = cart[place]
        start, stop = postings.starts[label], postings.starts[label + 1]
        rivals += start < stop
        shortest = 1 if counts.cards[label, HEAD] == INCOMPLETE else 2
        needed = _needed(query, best, np.int64(1))  # type: ignore
        for at in range(start, stop if rivals >= shortest else start):
            row = postings.rows[at]
            count = np.int64(postings.counts[row])
            if count < needed:
                break
            length, key, lot = _in_cart(items[offsets[row] : offsets[row + 1]], place, counts, best)
            if length < shortest:
                continue
            own = counts.cards[label, COUNT] if length == 1 else count
            own = _first_count(antecedents, key, own, turn)
            enough = _needed(query, best, own)
            if length == rivals:
                # This is the longest possible antecedent, so no other has a lower count.
                needed = enough
            if count >= enough:
                _describe(best, own, length, label if length == 1 else row, lot)
                for entry in range(offsets[row], offsets[row + 1]):
                    _offer(np.int64(items[entry]), count, query, counts, best)  # type: ignore


@step
def _in_cart(itemset: Ints, last: int, counts: Counts, best: Best) -> tuple[int, int, int]:
    """The length, key and lot of an itemset's part in the cart; no length if it passes `last`.

    The key has a bit for each place, and past those a 64-bit hash.
    """
    length = key = lot = 0
    for label in itemset:
        mark = best.marks[np.uint32(label)]
        if _BARRED < mark < 0:
            place = -1 - mark
            if place > last:
                return 0, 0, 0
            length, lot = length + 1, lot + counts.lots[label]
            key += 1 << place if place < _BITS else _mixed(place)
    return length, key, lot


@step
def _mixed(number: int) -> int:
    number = (number ^ (number >> 31)) * 0x2545F4914F6CDD1D
    number = (number ^ (number >> 29)) * 0x5851F42D4C957F2D
    return number ^ (number >> 32)


@step
def _first_count(table: Longs, key: int, count: int, turn: int) -> int:
    """The count that this key first came with, in this cart's turn."""
    at = _mixed(key) & (len(table) - 1)
    while table[at, 2] == turn and table[at, 0] != key:
        at = (at + 1) & (len(table) - 1)
    if table[at, 2] != turn:
        table[at, 0], table[at, 1], table[at, 2] = key, count, turn
    return int(table[at, 1])


@step
def _offer_popular(query: Query, counts: Counts, best: Best) -> None:
    _describe(best, query.size, 0, 0, 0)
    for label in range(len(counts.cards)):
        count = np.int64(counts.cards[label, COUNT])
        if count and count >= best.heap[0].item_count:
            _offer(label, count, query, counts, best)  # type: ignore


@routine
def _offer(label: int, count: int, query: Query, counts: Counts, best: Best) -> None:
    """Keep an item with the rule just described, if that is among the best and its own best."""
    heap, mark = best.heap, best.marks[label]
    if mark < 0:
        return
    offer, spare = heap[-1], len(heap) - 1
    offer.item, offer.item_count, offer.count = label, counts.cards[label, COUNT], count
    offer.score = 0
    if offer.length:
        if count * query.size / (offer.antecedent_count * offer.item_count) < query.min_lift:
            return
        offer.score = count / (query.weight * offer.antecedent_count + query.damping)
        offer.score /= _discount(query, float(offer.item_count))
    if mark:
        if _has_better_rule(heap, spare, mark - 1):
            _sink(best, counts.lots, np.int64(mark - 1), spare)  # type: ignore
    elif _outranks(heap, counts.lots, spare, 0):
        if heap[0].item != NO_ITEM:
            best.marks[heap[0].item] = 0
        _sink(best, counts.lots, np.int64(0), spare)  # type: ignore


@step
def _has_better_rule(heap: Records, first: int, second: int) -> bool:
    a, b = heap[first], heap[second]
    if a.score != b.score:
        return bool(a.score > b.score)
    if a.count != b.count:
        return bool(a.count > b.count)
    if a.antecedent_count != b.antecedent_count:
        return bool(a.antecedent_count < b.antecedent_count)
    return bool(a.length < b.length if a.length != b.length else a.lot < b.lot)


@step
def _outranks(heap: Records, lots: Longs, first: int, second: int) -> bool:
    a, b = heap[first], heap[second]
    if a.score != b.score:
        return bool(a.score > b.score)
    if a.item_count != b.item_count:
        return bool(a.item_count > b.item_count)
    return bool(a.item != NO_ITEM and lots[a.item] < lots[b.item])


@routine
def _sink(best: Best, lots: Longs, at: int, length: int) -> None:
    """Put the spare pick into the heap's first `length` places, in the stead of the one `at`."""
    heap, spare = best.heap, len(best.heap) - 1
    while True:
        child = 2 * at + 1
        if child + 1 < length and _outranks(heap, lots, child, child + 1):
            child += 1
        is_last = child >= length or not _outranks(heap, lots, spare, child)
        heap[at] = heap[spare if is_last else child]
        if heap[at].item != NO_ITEM:
            best.marks[heap[at].item] = at + 1
        if is_last:
            return
        at = child


@step
def _sort(best: Best, lots: Longs) -> None:
    """Turn the heap into a list, best first, and clear its marks."""
    heap = best.heap
    for end in range(len(heap) - 2, 0, -1):
        heap[-1] = heap[end]
        heap[end] = heap[0]
        _sink(best, lots, np.int64(0), end)  # type: ignore
    for at in range(len(heap) - 1):
        if heap[at].item != NO_ITEM:
            best.marks[heap[at].item] = 0
