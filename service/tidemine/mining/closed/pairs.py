"""Finds the items and pairs that the search must count exactly: those at or above `reach`.

There are far too many pairs to count each. The others share the counters of a small table, the
sketch, so a counter is an upper bound for every pair in it. When an added transaction takes a
counter to `reach`, its pair is counted over the window and, if it is close, becomes a partner.

The invariant: each pair of ranked items is a partner in both their anchors, or else is below `reach`
and included in the sketch.
"""

from tidemine.baskets import Ints
from tidemine.jit import in_place_kernel, step
from tidemine.mining.arrays import Codes
from tidemine.mining.bits import ONE
from tidemine.mining.closed.tree import (
    DONE,
    EARLIER,
    NO_ROOM,
    NONE,
    OVER_LIMIT,
    UNRANKED,
    Results,
    Scratch,
    Tree,
    add_column,
    columns_of,
    has_room,
    new_node,
    weight,
    widen,
)
from tidemine.mining.counting import occurrences, tally
from tidemine.mining.store import Index, transaction

_FIRST_ROOM = 4
_HIDDEN = 1 << 30
_CELLS_A_PAIR = 19
"""A column and a cell in each of two anchors, at twice their size, and the record that links it."""


@in_place_kernel
def rank_items(index: Index, tree: Tree, items: Codes) -> int:
    """Give a rank, and an anchor, to each of the items that has reached `reach`."""
    used, want, reach = tree.used[0], tree.used[1], tree.state[0].reach
    for item in items:
        if tree.rank_of[item] == UNRANKED and index.counts[item] >= reach:
            want.ranks = used.ranks + 1
            if not has_room(tree, 2, _FIRST_ROOM, _FIRST_ROOM) or want.ranks > len(tree.roots):
                return NO_ROOM
            root = tree.roots[used.ranks]
            root.item, root.anchor, root.known, root.changes = item, new_node(tree, 0), 0, NONE
            root.suspected = False
            widen(tree, root.anchor, _FIRST_ROOM)
            add_column(tree, root.anchor, item, 0, new_node(tree, _FIRST_ROOM))
            tree.cells[tree.nodes[root.anchor + 1].row] = index.counts[item]
            tree.rank_of[item] = used.ranks
            used.ranks += 1
    return DONE


@in_place_kernel
def deal_changes(
    index: Index, tree: Tree, results: Results, scratch: Scratch, changed: Codes
) -> int:
    """Hand each changed transaction to the roots of its items."""
    dealt = 0
    for slot in changed:
        dealt += index.starts[slot + 1] - index.starts[slot]
    tree.used[1].changes = dealt
    if dealt > len(scratch.change_slots):
        return NO_ROOM
    dealt = 0
    for slot in changed:
        for item in transaction(index, slot):
            if tree.rank_of[item] != UNRANKED:
                root = tree.roots[tree.rank_of[item]]
                scratch.change_slots[dealt], scratch.change_links[dealt] = slot, root.changes
                root.changes = dealt
                dealt += 1
                if index.counts[item] == 0:
                    results.label_of[item] = NONE
    return DONE


@in_place_kernel
def find_partners(index: Index, tree: Tree, scratch: Scratch, sketch: Ints) -> int:
    """Bring the sketch up to date, root by root, and link the pairs that have reached `reach`."""
    state = tree.state[0]
    while _link(tree, scratch):
        while 0 <= state.cursor < state.surveyed and tree.roots[state.cursor].changes == NONE:
            state.cursor -= 1
        rank = state.cursor
        if rank < 0:
            return DONE
        if weight(tree) + _CELLS_A_PAIR * rank > state.most_cells:
            return OVER_LIMIT
        tree.used[1].pairs, tree.used[1].depth = rank, 2
        if rank > len(scratch.pairs) or len(scratch.path) < 2:
            return NO_ROOM
        scratch.path[0] = tree.roots[rank].item
        partners = tree.column_items[columns_of(tree, tree.roots[rank].anchor)]
        # While its rank is hidden, a partner is passed over like any earlier item.
        for item in partners:
            tree.rank_of[item] += _HIDDEN
        if rank >= state.surveyed:
            _survey(index, tree, scratch, sketch, rank)
        else:
            _follow(index, tree, scratch, sketch, rank)
        for item in partners:
            tree.rank_of[item] -= _HIDDEN
        state.cursor -= 1
    return NO_ROOM


@step
def _counter(sketch: Ints, rank: int, partner_rank: int) -> int:
    """One root's counters lie side by side, from a scattered start."""
    return (((rank * 0x9E3779B97F4A7C1) >> 20) + partner_rank) & (len(sketch) - 1)


@step
def _survey(index: Index, tree: Tree, scratch: Scratch, sketch: Ints, rank: int) -> None:
    """Count an item with all later items over the window. None of that is in the sketch yet."""
    state, totals = tree.state[0], index.totals[0]
    itemset, sums, later = scratch.path[:1], scratch.sums, scratch.picked
    count, found = index.counts[itemset[0]], 0
    if rank * totals.size <= count * totals.entries:
        for other in range(rank):
            later[found] = tree.roots[other].item
            found += tree.rank_of[later[found]] < rank
        tally(index, itemset, count, later[:found], sums)
    else:
        # The item's transactions are shorter, all together, than the list of later items.
        for slot in occurrences(index, itemset):
            for item in transaction(index, slot):
                index.marks[item] = 0
        for slot in index.found[:count]:
            for item in transaction(index, slot):
                later[found] = item
                found += (tree.rank_of[item] < rank) & (index.marks[item] == 0)
                index.marks[item] += ONE
        for j in range(found):
            sums[j] = index.marks[later[j]]
    for j in range(found):
        if sums[j] >= state.reach:
            _propose(tree, scratch, later[j], sums[j])
        else:
            sketch[_counter(sketch, rank, tree.rank_of[later[j]])] += sums[j]
            state.mass += sums[j]


@step
def _follow(index: Index, tree: Tree, scratch: Scratch, sketch: Ints, rank: int) -> None:
    """Apply an item's changed transactions to the sketch."""
    state, later = tree.state[0], scratch.sums
    change, suspects = tree.roots[rank].changes, 0
    while change != NONE:
        slot = scratch.change_slots[change]
        found = 0
        for item in transaction(index, slot):
            later[found] = tree.rank_of[item]
            found += tree.rank_of[item] < rank
        sign = 1 if index.alive[slot] else -1
        state.mass += sign * found
        for partner_rank in later[:found]:
            counter = _counter(sketch, rank, partner_rank)
            sketch[counter] += sign
            if sketch[counter] >= state.reach and sign > 0:
                suspect = tree.roots[partner_rank]
                scratch.picked[suspects] = suspect.item
                suspects += not suspect.suspected
                suspect.suspected = True
        change = scratch.change_links[change]
    for partner in scratch.picked[:suspects]:
        tree.roots[tree.rank_of[partner]].suspected = False
        scratch.path[1] = partner
        count = len(occurrences(index, scratch.path[:2]))
        if 4 * count >= 3 * state.reach:
            sketch[_counter(sketch, rank, tree.rank_of[partner])] -= count
            state.mass -= count
            _propose(tree, scratch, partner, count)


@step
def _propose(tree: Tree, scratch: Scratch, partner: int, count: int) -> None:
    pair = scratch.pairs[tree.used[0].pairs]
    pair.item, pair.partner, pair.count = scratch.path[0], partner, count
    tree.used[0].pairs += 1


@step
def _link(tree: Tree, scratch: Scratch) -> bool:
    """Enter the proposed pairs in both their anchors. False if room ran out first."""
    used = tree.used[0]
    while used.pairs:
        pair = scratch.pairs[used.pairs - 1]
        first = tree.roots[tree.rank_of[pair.item]].anchor
        second = tree.roots[tree.rank_of[pair.partner]].anchor
        room = 2 * (tree.nodes[first].room + tree.nodes[second].room)
        if not has_room(tree, 0, room, room):
            return False
        for anchor, item in ((first, pair.partner), (second, pair.item)):
            width = tree.nodes[anchor].width
            if width == tree.nodes[anchor].room:
                widen(tree, anchor, 2 * width)
            add_column(tree, anchor, item, 0, EARLIER)
            tree.cells[tree.nodes[anchor + 1].row + width] = pair.count
        used.pairs -= 1
    return True
