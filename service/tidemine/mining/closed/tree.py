"""The search tree's layout, and how it takes memory.

Items are ranked, commonest first. An item is *later* than another if its rank is lower, so a
search starts from a rare item and extends it by commoner ones.

A node is a closed itemset. Its *columns* are the items that extend it frequently (or once did),
earlier ones too, and each later column may lead to a child. Its *row* counts the node together with
every column of its parent. That row alone shows whether the node is closed and maximal.

A ranked item's *root* node has an *anchor* in place of a parent. The anchor's columns are the item
itself and then its partners, the items with which it is counted exactly.

Memory is only ever taken from the end of each array. What falls out of use is reclaimed when the
engine builds a new tree, so a published row's items never move or change.
"""

from typing import NamedTuple

import numpy as np

from tidemine.baskets import Ints, Longs, Words
from tidemine.jit import step, view
from tidemine.mining.arrays import Codes, Records, grown, record

NONE = -1
EARLIER = -2
"""In place of a child: the column is an earlier item, whose own subtree covers that itemset."""
PRUNED = -3
"""In place of a child: `PRUNED - j` says that the earlier column `j` is in all its transactions."""
UNRANKED = 2**31 - 1

DONE, NO_ROOM, OVER_LIMIT = range(3)

_NODE = record("row columns width room children count result next", np.int32)
_ROOT = record("item anchor known changes suspected", np.int32)
_LEVEL = record("node cursor known masks words whole")
_PAIR = record("item partner count", np.int32)
_SIZES = record("nodes cells columns results entries labels masks depth pairs ranks changes")
_PASS = record(
    "min_count reach forced surveyed cursor added linked live mass most_results most_cells"
)


class Tree(NamedTuple):
    used: Records
    """Two records of sizes: what is in use, and what a kernel that ran out of room wants."""
    state: Records
    nodes: Records
    cells: Ints
    column_items: Codes
    column_sources: Codes
    """Where the column's count is in the node's own row."""
    column_children: Ints
    rank_of: Ints
    roots: Records


class Results(NamedTuple):
    """One row for each closed itemset. A dead row has count 0."""

    starts: Longs
    entries: Ints
    """The rows' items, as labels. Unlike an item's id, a label never passes to another name."""
    counts: Ints
    extension_counts: Ints
    label_of: Ints
    labelled: Ints


class Scratch(NamedTuple):
    levels: Records
    path: Codes
    masks: Words
    sums: Ints
    picked: Codes
    pairs: Records
    change_slots: Codes
    change_links: Ints
    """Each root's changed transactions, as a linked list: the removed ones, then the added."""


def plant() -> tuple[Tree, Results, Scratch]:
    ints, codes = np.zeros(0, np.int32), np.zeros(0, np.uint32)
    tree = Tree(
        used=np.zeros(2, _SIZES),
        state=np.zeros(1, _PASS),
        nodes=np.zeros(0, _NODE),
        cells=ints,
        column_items=codes,
        column_sources=codes,
        column_children=ints,
        rank_of=ints,
        roots=np.zeros(0, _ROOT),
    )
    results = Results(np.zeros(1, np.int64), ints, ints, ints, ints, ints)
    masks = np.zeros(0, np.uint64)
    scratch = Scratch(
        np.zeros(0, _LEVEL), codes, masks, ints, codes, np.zeros(0, _PAIR), codes, ints
    )
    return tree, results, scratch


def make_room(
    tree: Tree, results: Results, scratch: Scratch, item_count: int
) -> tuple[Tree, Results, Scratch]:
    """The same contents, in arrays as long as the kernels want."""
    want = dict(zip(_SIZES.names or (), tree.used[1].item(), strict=True))
    tree = tree._replace(
        nodes=grown(tree.nodes, want["nodes"]),
        cells=grown(tree.cells, want["cells"]),
        column_items=grown(tree.column_items, want["columns"]),
        column_sources=grown(tree.column_sources, want["columns"]),
        column_children=grown(tree.column_children, want["columns"]),
        rank_of=grown(tree.rank_of, item_count, UNRANKED),
        roots=grown(tree.roots, want["ranks"]),
    )
    counts = grown(results.counts, want["results"])
    results = Results(
        starts=grown(results.starts, len(counts) + 1),
        entries=grown(results.entries, want["entries"]),
        counts=counts,
        extension_counts=grown(results.extension_counts, want["results"]),
        label_of=grown(results.label_of, item_count, NONE),
        labelled=grown(results.labelled, want["labels"]),
    )
    scratch = Scratch(
        levels=grown(scratch.levels, want["depth"]),
        path=grown(scratch.path, want["depth"]),
        masks=grown(scratch.masks, want["masks"]),
        sums=grown(scratch.sums, len(tree.roots) + 1),
        picked=grown(scratch.picked, len(tree.roots) + 1),
        pairs=grown(scratch.pairs, want["pairs"]),
        change_slots=grown(scratch.change_slots, want["changes"]),
        change_links=grown(scratch.change_links, want["changes"]),
    )
    return tree, results, scratch


@step
def has_room(tree: Tree, nodes: int, cells: int, columns: int) -> bool:
    """Whether this much more fits. A kernel asks before each step, so that it can be resumed."""
    used, want = tree.used[0], tree.used[1]
    want.nodes, want.cells = used.nodes + nodes, used.cells + cells
    want.columns = used.columns + columns
    return (
        want.nodes <= len(tree.nodes)
        and want.cells <= len(tree.cells)
        and want.columns <= len(tree.column_items)
    )


@step
def weight(tree: Tree) -> int:
    """The memory in use, in cells."""
    used = tree.used[0]
    return int(16 * used.nodes + used.cells + 3 * used.columns + used.entries)


@step
def new_node(tree: Tree, cells: int) -> int:
    used = tree.used[0]
    node = tree.nodes[used.nodes]
    node.row, node.result = used.cells, NONE
    node.columns = node.width = node.room = node.children = node.count = 0
    used.nodes += 1
    used.cells += cells
    return int(used.nodes - 1)


@view
def row_of(tree: Tree, node: int, width: int) -> Ints:
    start = tree.nodes[node].row
    return tree.cells[start : start + width]


@step
def columns_of(tree: Tree, node: int) -> slice:
    start = tree.nodes[node].columns
    return slice(start, start + tree.nodes[node].width)


@step
def widen(tree: Tree, node: int, room: int) -> None:
    """Move a node's columns, and its children's rows, to where there is room for more."""
    used, moved = tree.used[0], tree.nodes[node]
    for j in range(moved.width):
        old, new = moved.columns + j, used.columns + j
        tree.column_items[new] = tree.column_items[old]
        tree.column_sources[new] = tree.column_sources[old]
        child = tree.column_children[new] = tree.column_children[old]
        if child >= 0:
            row = row_of(tree, child, moved.width)
            tree.nodes[child].row = used.cells
            fresh = row_of(tree, child, moved.width)
            for k in range(len(row)):
                fresh[k] = row[k]
            used.cells += room
    moved.columns, moved.room = used.columns, room
    used.columns += room


@step
def add_column(tree: Tree, node: int, item: int, source: int, child: int) -> None:
    owner = tree.nodes[node]
    at = owner.columns + owner.width
    tree.column_items[at], tree.column_sources[at], tree.column_children[at] = item, source, child
    owner.width += 1
