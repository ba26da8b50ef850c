"""What happens to one node once its counts are known: it is published, extended or retired."""

import numpy as np

from tidemine.baskets import Ints
from tidemine.jit import step
from tidemine.mining.closed.tree import (
    EARLIER,
    NONE,
    Results,
    Scratch,
    Tree,
    add_column,
    columns_of,
    row_of,
    widen,
)
from tidemine.mining.counting import tally
from tidemine.mining.store import Index


@step
def fold(row: Ints, changes: Ints, before: int, count: int, least: int) -> tuple[bool, bool, int]:
    """Add the changes to the head of a row; the rest is new, and already counted.

    Tells whether the set of perfect extensions changed, whether an extension became frequent, and
    the count of the commonest extension that is not perfect.
    """
    was, now, enough = np.int32(before), np.int32(count), np.int32(least)
    reshaped = crossed = False
    best = np.int32(0)
    for j in range(len(changes)):
        old = row[j]
        new = row[j] = np.int32(old + changes[j])
        reshaped |= (old == was) != (new == now)
        crossed |= (old < enough) & (new >= enough)
        best = max(best, new if new < now else np.int32(0))
    rest = row[len(changes) :]
    for j in range(len(rest)):
        reshaped |= rest[j] == now
        crossed |= rest[j] >= enough
        best = max(best, rest[j] if rest[j] < now else np.int32(0))
    return reshaped, crossed, int(best)


@step
def retire(tree: Tree, results: Results, top: int) -> None:
    """Kill the results of a node and all beneath it, and take away its columns."""
    tree.nodes[top].next = NONE
    while top != NONE:
        node = tree.nodes[top]
        children, top = tree.column_children[columns_of(tree, top)], node.next
        if node.result != NONE:
            results.counts[node.result] = 0
            tree.state[0].live -= 1
        for child in children:
            if child >= 0:
                tree.nodes[child].next, top = top, child
        node.result, node.width, node.children = NONE, 0, 0


@step
def publish(tree: Tree, results: Results, parent: int, child: int, item: int) -> int:
    """Give a node a result: its parent's items and its perfect extensions, `item` among them.

    If one of those is earlier, the itemset belongs to another branch: this returns that column.
    """
    used, node = tree.used[0], tree.nodes[child]
    items = tree.column_items[columns_of(tree, parent)]
    end = used.entries
    for j, count in enumerate(row_of(tree, child, len(items))):
        if count == node.count:
            if tree.rank_of[items[j]] > tree.rank_of[item]:
                return j
            if results.label_of[items[j]] == NONE:
                results.label_of[items[j]], results.labelled[used.labels] = used.labels, items[j]
                used.labels += 1
            results.entries[end] = results.label_of[items[j]]
            end += 1
    above = tree.nodes[parent].result
    if above != NONE:
        for at in range(results.starts[above], results.starts[above + 1]):
            results.entries[end] = results.entries[at]
            end += 1
    node.result = used.results
    used.results += 1
    results.starts[used.results] = used.entries = end
    tree.state[0].live += 1
    return NONE


@step
def extend(index: Index, tree: Tree, scratch: Scratch, parent: int, child: int) -> None:
    """Give a node a column for each frequent extension that lacks one.

    A node needs no columns until one of them is later, and could lead to a child.
    """
    node, least = tree.nodes[child], tree.state[0].min_count
    items = tree.column_items[columns_of(tree, parent)]
    row, known = row_of(tree, child, len(items)), node.width
    sources = tree.column_sources[columns_of(tree, child)]
    for source in sources:
        row[source] = -row[source]
    found = 0
    for j in range(len(row)):
        scratch.picked[found] = j
        found += (row[j] >= least) & (row[j] < node.count)
    for source in sources:
        row[source] = -row[source]
    rank, later = tree.rank_of[scratch.path[tree.used[0].depth - 1]], known > 0
    for source in scratch.picked[:found]:
        later |= tree.rank_of[items[source]] < rank
    if not (found and later):
        return
    if known + found > node.room:
        widen(tree, child, known + found + (known >> 1) + (found >> 3))
    for source in scratch.picked[:found]:
        is_later = tree.rank_of[items[source]] < rank
        add_column(tree, child, items[source], source, NONE if is_later else EARLIER)
    if node.children:
        _count_new_columns(index, tree, scratch, child, known)


@step
def _count_new_columns(index: Index, tree: Tree, scratch: Scratch, owner: int, known: int) -> None:
    """Fill the new columns in the children's rows, with one count over the window for each."""
    node, depth, columns = tree.nodes[owner], tree.used[0].depth, columns_of(tree, owner)
    items, children = tree.column_items[columns], tree.column_children[columns]
    found = 0
    for j in range(known):
        scratch.picked[found] = items[j]
        found += children[j] >= 0
    for new in range(known, node.width):
        scratch.path[depth] = items[new]
        count = tree.cells[node.row + tree.column_sources[node.columns + new]]
        tally(index, scratch.path[: depth + 1], count, scratch.picked[:found], scratch.sums)
        k = 0
        for child in children[:known]:
            if child >= 0:
                tree.cells[tree.nodes[child].row + new] = scratch.sums[k]
                k += 1
