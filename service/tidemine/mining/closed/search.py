"""The depth-first pass that brings the tree up to date, visiting only what a change reaches.

Each level of the stack has *masks*: for each column of its node, a bitmap of the transactions that
hold the node and that column. They lie word by word, each run of columns followed by a word that
marks the added transactions. Under a known node the masks cover only the changed transactions, and
correct the children's rows. Under a new node they are *whole*, and give the rows outright.
"""

import numpy as np

from tidemine.baskets import Ints, Words
from tidemine.jit import in_place_kernel, step
from tidemine.mining.bits import bit, popcount
from tidemine.mining.closed.nodes import extend, fold, publish, retire
from tidemine.mining.closed.tree import (
    DONE,
    EARLIER,
    NO_ROOM,
    NONE,
    OVER_LIMIT,
    PRUNED,
    Results,
    Scratch,
    Tree,
    columns_of,
    has_room,
    new_node,
    row_of,
    weight,
)
from tidemine.mining.counting import is_dense, occurrences, project, tally
from tidemine.mining.store import Index

_MOST_WHOLE_WORDS = 1 << 21
"""Past this, a new node's children are each counted from the window instead."""
_EVERY_BIT = ~np.uint64(0)


@in_place_kernel
def search(index: Index, tree: Tree, results: Results, scratch: Scratch) -> int:
    """Run the pass, or resume it. Level 0 is an anchor, and `used.depth` levels are open."""
    used, state = tree.used[0], tree.state[0]
    while True:
        if used.depth == 0:
            while state.cursor >= 0 and _is_settled(tree, state.cursor):
                state.cursor -= 1
            if state.cursor < 0:
                return DONE
            if not _open_anchor(index, tree, scratch, state.cursor):
                return NO_ROOM
            state.cursor -= 1
        column = _next_column(tree, results, scratch)
        if column == NONE:
            used.depth -= 1
        elif state.live > state.most_results or weight(tree) > state.most_cells:
            return OVER_LIMIT
        elif _can_visit(index, tree, results, scratch, column):
            scratch.levels[used.depth - 1].cursor = column + 1
            _visit(index, tree, results, scratch, column)
        else:
            return NO_ROOM


@step
def _is_settled(tree: Tree, rank: int) -> bool:
    root = tree.roots[rank]
    return bool(root.changes == NONE and root.known > 0 and not tree.state[0].forced)


@step
def _open_anchor(index: Index, tree: Tree, scratch: Scratch, rank: int) -> bool:
    root, want = tree.roots[rank], tree.used[1]
    changed, removed, change = 0, 0, root.changes if root.known else NONE
    while change != NONE:
        index.found[changed] = scratch.change_slots[change]
        removed += not index.alive[index.found[changed]]
        changed += 1
        change = scratch.change_links[change]
    words, stride = (changed + 63) >> 6, root.known + 1
    want.masks, want.depth = words * stride, 2
    if want.masks > len(scratch.masks) or want.depth > len(scratch.levels):
        return False
    partners = tree.column_items[columns_of(tree, root.anchor)][: root.known]
    for w in range(words):
        masks = scratch.masks[w * stride :]
        project(index, index.found[64 * w : min(changed, 64 * w + 64)], partners, masks)
        first_added = max(removed - 64 * w, 0)
        masks[root.known] = ~(bit(first_added) - bit(0)) if first_added < 64 else np.uint64(0)
    level = scratch.levels[0]
    level.node, level.known, level.words = root.anchor, root.known, words
    level.cursor = level.masks = level.whole = 0
    root.known, root.changes = tree.nodes[root.anchor].width, NONE
    tree.used[0].depth = 1
    return True


@step
def _next_column(tree: Tree, results: Results, scratch: Scratch) -> int:
    """The open node's next column whose child needs a visit, dropping children on the way."""
    depth, state = tree.used[0].depth, tree.state[0]
    level = scratch.levels[depth - 1]
    if depth == 1:
        return 0 if level.cursor == 0 else NONE
    node = tree.nodes[level.node]
    children = tree.column_children[columns_of(tree, level.node)]
    masks, stride = scratch.masks[level.masks :], level.known + 1
    for j in range(level.cursor, node.width):
        child = children[j]
        if child == EARLIER:
            continue
        if tree.cells[node.row + tree.column_sources[node.columns + j]] < state.min_count:
            if child >= 0:
                retire(tree, results, child)
                node.children -= 1
            children[j] = NONE
            continue
        if child == NONE or (child >= 0 and state.forced):
            return j
        for w in range(level.words):
            word = masks[w * stride + j]
            if child <= PRUNED:
                word &= masks[w * stride + level.known] & ~masks[w * stride + PRUNED - child]
            if word:
                return j
    return NONE


@step
def _count_of(index: Index, tree: Tree, scratch: Scratch, column: int) -> int:
    depth = tree.used[0].depth
    parent = tree.nodes[scratch.levels[depth - 1].node]
    if depth == 1:
        return int(index.counts[tree.column_items[parent.columns]])
    return int(tree.cells[parent.row + tree.column_sources[parent.columns + column]])


@step
def _can_visit(index: Index, tree: Tree, results: Results, scratch: Scratch, column: int) -> bool:
    used, want = tree.used[0], tree.used[1]
    level = scratch.levels[used.depth - 1]
    parent = tree.nodes[level.node]
    child, widest = tree.column_children[parent.columns + column], 2 * parent.width + 2
    rows = tree.nodes[child].children if child >= 0 else 0
    whole_words = ((_count_of(index, tree, scratch, column) + 63) >> 6) * (parent.width + 1)
    own_words = max(level.words * (parent.width + 1), min(whole_words, _MOST_WHOLE_WORDS))
    want.masks = level.masks + level.words * (level.known + 1) + own_words
    want.depth, want.results = used.depth + 2, used.results + 1
    want.entries, want.labels = used.entries + used.ranks, used.labels + parent.width
    return (
        has_room(tree, 1, parent.room + rows * widest, widest)
        and want.masks <= len(scratch.masks)
        and want.depth <= len(scratch.levels)
        and want.results <= len(results.counts)
        and want.entries <= len(results.entries)
        and want.labels <= len(results.labelled)
    )


@step
def _visit(index: Index, tree: Tree, results: Results, scratch: Scratch, column: int) -> None:
    """Update or create the open node's child, and open it in turn if it has columns."""
    used, state = tree.used[0], tree.state[0]
    level = scratch.levels[used.depth - 1]
    parent, count = tree.nodes[level.node], _count_of(index, tree, scratch, column)
    at, itemset = parent.columns + column, scratch.path[: used.depth]
    itemset[-1] = tree.column_items[at]
    child, known, is_new = tree.column_children[at], level.known, tree.column_children[at] < 0

    # 1. Bring its row up to date.
    if is_new:
        child, known = new_node(tree, parent.room), 0
    node, row = tree.nodes[child], row_of(tree, child, parent.width)
    if is_new and not level.whole:
        tally(index, itemset, count, tree.column_items[columns_of(tree, level.node)], row)
    else:
        masks = scratch.masks[level.masks :]
        _sum_masks(masks, level.words, column, row if is_new else scratch.sums[:known])
    reshaped, crossed, extension = fold(
        row, scratch.sums[:known], node.count, count, state.min_count
    )
    node.count = count

    # 2. If other items now fill all its transactions, it is another itemset, or none.
    if reshaped or node.result == NONE or count < state.min_count:
        retire(tree, results, child)
        if count < state.min_count:
            return
        witness = publish(tree, results, level.node, child, itemset[-1])
        if witness != NONE:
            if used.depth > 1:
                tree.column_children[at] = PRUNED - witness
                parent.children -= not is_new
            if is_new:
                used.nodes, used.cells = child, node.row
            return
        crossed = True
    tree.column_children[at] = child
    parent.children += is_new
    results.counts[node.result], results.extension_counts[node.result] = count, extension

    # 3. Give it the columns that have become frequent, and open it.
    known = node.width
    if extension >= state.min_count and (crossed or state.forced):
        extend(index, tree, scratch, level.node, child)
    if node.width:
        _open(index, tree, scratch, child, column, known)


@step
def _sum_masks(masks: Words, words: int, column: int, sums: Ints) -> None:
    """For each column, the added transactions that it shares with `column`, less the removed."""
    width = len(sums)
    for j in range(width):
        sums[j] = 0
    for w in range(words):
        others = masks[w * (width + 1) :]
        added, removed = others[column] & others[width], others[column] & ~others[width]
        if added | removed:
            for j in range(width):
                sums[j] += popcount(others[j] & added) - popcount(others[j] & removed)


@step
def _open(index: Index, tree: Tree, scratch: Scratch, child: int, column: int, known: int) -> None:
    """Push a node, with masks for its `known` columns; or, if it had none, whole masks for all."""
    used, node = tree.used[0], tree.nodes[child]
    above, level = scratch.levels[used.depth - 1], scratch.levels[used.depth]
    level.node, level.cursor, level.words = child, 0, 0
    level.masks = above.masks + above.words * (above.known + 1)
    level.whole, level.known = above.whole, node.width if above.whole else known
    if level.known:
        sources = tree.column_sources[node.columns : node.columns + level.known]
        for w in range(above.words):
            theirs = scratch.masks[above.masks + w * (above.known + 1) :]
            holders = theirs[column]
            if holders:
                ours = scratch.masks[level.masks + level.words * (level.known + 1) :]
                for j in range(len(sources)):
                    ours[j] = theirs[sources[j]] & holders
                ours[level.known] = theirs[above.known]
                level.words += 1
    else:
        _project_whole(index, tree, scratch, child)
    used.depth += 1


@step
def _project_whole(index: Index, tree: Tree, scratch: Scratch, child: int) -> None:
    """Read a new node's transactions once, if that is quicker than once for each child."""
    node, depth = tree.nodes[child], tree.used[0].depth
    level, itemset, columns = scratch.levels[depth], scratch.path[:depth], columns_of(tree, child)
    items, words, reading = tree.column_items[columns], (node.count + 63) >> 6, 0
    for at in range(columns.start, columns.stop):
        if tree.column_children[at] != EARLIER:
            reading += 2 * tree.cells[node.row + tree.column_sources[at]] + (node.count >> 3)
    too_large = words * (node.width + 1) > _MOST_WHOLE_WORDS
    if too_large or reading <= 2 * node.count or is_dense(index, itemset, node.count >> 2, items):
        return
    slots = occurrences(index, itemset)
    for w in range(words):
        masks = scratch.masks[level.masks + w * (node.width + 1) :]
        project(index, slots[64 * w : 64 * w + 64], items, masks)
        masks[node.width] = _EVERY_BIT
    level.whole, level.known, level.words = True, node.width, words
