"""The depth-first pass that brings the tree up to date, visiting only what a change reaches.

Opening a node *sweeps* its children: their rows are corrected from the masks, in one tight loop.
That finishes most leaves. The others, and columns that need a new child, are left pending, and are
then visited one by one. A child that falls just below the threshold is kept, since it often returns.
"""

from tidemine.jit import in_place_kernel, step
from tidemine.mining.bits import lowest_bit
from tidemine.mining.closed.changes import next_due
from tidemine.mining.closed.masks import BITS, count_whole, fold, mask_changes, narrow
from tidemine.mining.closed.nodes import extend, publish, retire
from tidemine.mining.closed.tree import (
    DONE,
    EARLIER,
    NO_ROOM,
    NONE,
    OVER_LIMIT,
    PRUNED,
    RESHAPED,
    Changes,
    Results,
    Scratch,
    Tree,
    children_of,
    count_of,
    items_of,
    new_node,
    padded,
    row_of,
    set_cell,
)
from tidemine.mining.counting import is_dense, project, tally
from tidemine.mining.lanes import LANES, load, prefetch, where_equal
from tidemine.mining.store import Index

_MOST_WHOLE_WORDS = 1 << 22
"""Past this, what is new beneath a node is counted from the window piece by piece."""
_EVERY_LANE = (1 << LANES) - 1


@in_place_kernel
def search(index: Index, tree: Tree, results: Results, scratch: Scratch, changes: Changes) -> int:
    """Run the pass, or resume it. Level 0 is an anchor, and `used.depth` levels are open."""
    used, state = tree.used[0], tree.state[0]
    while True:
        if used.depth == 0:
            rank = next_due(changes, state.cursor)
            if rank < 0:
                return DONE
            if not _open_anchor(index, tree, scratch, changes, rank):
                return NO_ROOM
            state.cursor, is_thorough = rank - 1, True
        else:
            level = scratch.levels[used.depth - 1]
            if level.cursor == level.stop:
                used.depth -= 1
                continue
            column = scratch.pending[level.cursor]
            if state.live > state.most_results or used.cells + used.entries > state.most_cells:
                return OVER_LIMIT
            if not _has_room(tree, results, scratch, column):
                return NO_ROOM
            level.cursor += 1
            known = _visit(index, tree, results, scratch, column)
            if known == NONE:
                continue
            is_thorough = _open(index, tree, scratch, column, known)
        _sweep(tree, results, scratch, is_thorough)


@step
def _open_anchor(index: Index, tree: Tree, scratch: Scratch, changes: Changes, rank: int) -> bool:
    if not mask_changes(tree, scratch, changes, rank):
        return False
    root, level = tree.roots[rank], scratch.levels[0]
    root.known, changes.due[rank] = tree.nodes[root.anchor].width, 0
    tree.cells[row_of(root.anchor)] = index.by_item[root.item].count
    level.node, level.cursor = root.anchor, 0
    tree.used[0].depth = 1
    return True


@step
def _sweep(tree: Tree, results: Results, scratch: Scratch, is_thorough: bool) -> None:
    """Correct the children that the change reaches, or all, and list the columns to visit."""
    depth, state, masks, pending = tree.used[0].depth, tree.state[0], scratch.masks, scratch.pending
    level = scratch.levels[depth - 1]
    parent, start, first = level.node, level.changed, level.cursor
    stride, children = padded(tree.nodes[parent].width), children_of(tree, parent)
    split, end = start + level.removed_words * stride, start + level.words * stride
    reached = first
    for run in range(0, stride if depth > 1 else LANES, LANES):
        untouched, word = _EVERY_LANE * (not is_thorough), start
        while word < end:
            untouched &= where_equal(load(masks, word + run), 0)
            word += stride
        wanted = _EVERY_LANE & ~(untouched | where_equal(load(tree.cells, children + run), EARLIER))
        while wanted:
            pending[reached] = run + lowest_bit(wanted)
            prefetch(tree.cells, row_of(tree.cells[children + pending[reached]]))
            reached, wanted = reached + 1, wanted & (wanted - 1)
    stop = first
    for at in range(first, reached):
        column = pending[stop] = pending[at]
        child, count = tree.cells[children + column], count_of(tree, parent, column)
        if child >= 0:
            node = tree.nodes[child]
            extension = fold(tree, masks, start, split, end, stride, column, child, count)
            if count < state.keep or node.result == NONE:
                node.news |= RESHAPED
            else:
                results.counts[node.result], results.extension_counts[node.result] = (
                    count,
                    extension,
                )
            node.next = extension
            stop += (node.news | node.width | state.forced) != 0
            prefetch(tree.cells, node.columns + node.room)
        elif child == NONE or count < state.min_count:
            tree.cells[children + column] = NONE
            stop += count >= state.min_count
        else:
            strays = 0
            for word in range(split, end, stride):
                strays |= masks[word + column] & ~masks[word + PRUNED - child]
            stop += strays != 0
    level.stop = stop


@step
def _has_room(tree: Tree, results: Results, scratch: Scratch, column: int) -> bool:
    """Whether the worst that a visit can need fits. If not, the pass can resume with it."""
    used, want = tree.used[0], tree.used[1]
    level = scratch.levels[used.depth - 1]
    parent, child = tree.nodes[level.node], tree.cells[children_of(tree, level.node) + column]
    rows = tree.nodes[child].children if child >= 0 else 0
    cells = used.cells + (rows + 4) * (2 * parent.room + LANES)
    whole_words = min(
        (count_of(tree, level.node, column) // BITS + 1) * parent.room, _MOST_WHOLE_WORDS
    )
    masks = level.end + (level.words + level.whole_words) * parent.room + whole_words
    if (
        (cells <= len(tree.cells))
        & (masks <= len(scratch.masks))
        & (level.stop + parent.room <= len(scratch.pending))
        & (used.depth + 2 <= len(scratch.levels))
        & (used.results < len(results.counts))
        & (used.entries + used.ranks <= len(results.entries))
        & (used.labels + parent.room <= len(results.labelled))
    ):
        return True
    want.cells, want.masks, want.pending = cells, masks, level.stop + parent.room
    want.depth, want.results = used.depth + 2, used.results + 1
    want.entries, want.labels = used.entries + used.ranks, used.labels + parent.room
    return False


@step
def _visit(index: Index, tree: Tree, results: Results, scratch: Scratch, column: int) -> int:
    """Settle a pending column. If its child is to be opened, returns how many columns it had."""
    used, state = tree.used[0], tree.state[0]
    level = scratch.levels[used.depth - 1]
    parent, at = tree.nodes[level.node], children_of(tree, level.node) + column
    item = scratch.path[used.depth - 1] = tree.codes[parent.columns + column]
    child, is_new = tree.cells[at], tree.cells[at] < 0
    if is_new:
        child = _create(index, tree, scratch, column)
    node = tree.nodes[child]
    news, extension, node.news = node.news, node.next, 0

    # If other items now fill all its transactions, it is another itemset, or none.
    if news & RESHAPED:
        retire(tree, results, child)
        is_frequent = node.count >= state.min_count
        witness = (
            publish(tree, results, level.node, child, tree.rank_of[item]) if is_frequent else NONE
        )
        if node.result == NONE:
            if used.depth > 1:
                tree.cells[at] = PRUNED - witness if is_frequent else NONE
                parent.children -= not is_new
            if is_new:
                used.cells = LANES * child
            return NONE
        tree.cells[at] = child
        parent.children += is_new
        results.counts[node.result], results.extension_counts[node.result] = node.count, extension

    known = node.width
    if (news or state.forced) and extension >= state.min_count:
        extend(tree, scratch, level.node, child, tree.rank_of[item])
    return int(known) if node.width else NONE


@step
def _create(index: Index, tree: Tree, scratch: Scratch, column: int) -> int:
    depth = tree.used[0].depth
    level = scratch.levels[depth - 1]
    parent, count = tree.nodes[level.node], count_of(tree, level.node, column)
    child, stride = new_node(tree, parent.room), padded(parent.width)
    row = tree.cells[row_of(child) :]
    if level.whole_words:
        count_whole(scratch.masks, level.whole, level.whole_words, stride, column, row)
    else:
        tally(index, scratch.path[:depth], count, items_of(tree, level.node), row)
    tree.nodes[child].next = fold(tree, scratch.masks, 0, 0, 0, stride, column, child, count)
    return child


@step
def _open(index: Index, tree: Tree, scratch: Scratch, column: int, known: int) -> bool:
    """Push a column's child, with its masks. Tells whether all its columns need a look."""
    used, masks = tree.used[0], scratch.masks
    above, level = scratch.levels[used.depth - 1], scratch.levels[used.depth]
    child = tree.cells[children_of(tree, above.node) + column]
    width, their_stride = tree.nodes[child].width, padded(tree.nodes[above.node].width)
    end, words, removed_words, whole_words = above.end, 0, 0, 0
    for w in range(above.words if known else 0):
        theirs = above.changed + w * their_stride
        if masks[theirs + column]:
            narrow(tree, masks, theirs, masks[theirs + column], child, known, masks, end)
            end, words = end + padded(width), words + 1
            removed_words += w < above.removed_words
    level.node, level.cursor, level.changed, level.whole = child, above.stop, above.end, end
    for w in range(above.whole_words):
        theirs = above.whole + w * their_stride
        if masks[theirs + column]:
            narrow(tree, masks, theirs, masks[theirs + column], child, width, masks, end)
            end, whole_words = end + padded(width), whole_words + 1
    used.depth += 1
    if known < width and not whole_words:
        whole_words = _project_whole(index, tree, scratch, known)
        end += whole_words * padded(width)
    level.words, level.removed_words, level.whole_words, level.end = (
        words,
        removed_words,
        whole_words,
        end,
    )
    if known < width and tree.nodes[child].children:
        _count_new_columns(index, tree, scratch, known)
    return bool(known < width or tree.state[0].forced)


@step
def _project_whole(index: Index, tree: Tree, scratch: Scratch, known: int) -> int:
    """Read the open node's transactions once, if that beats doing so for each new column."""
    depth = tree.used[0].depth
    level, itemset = scratch.levels[depth - 1], scratch.path[: depth - 1]
    node, items, reading = tree.nodes[level.node], items_of(tree, level.node), 0
    # Beneath a common itemset, whole masks are long, and every open node would have to copy them.
    if 2 * known > node.width and node.count > 4 * tree.state[0].min_count:
        return 0
    for column in range(known, node.width):
        is_later = tree.cells[children_of(tree, level.node) + column] != EARLIER
        # What is new here is often new further down, too.
        reads = 3 * (node.children > 0) + 2 * is_later
        reading += reads * (count_of(tree, level.node, column) + (node.count >> 4))
    words, stride = (node.count + BITS - 1) // BITS, padded(node.width)
    if reading <= 2 * node.count or words * stride > _MOST_WHOLE_WORDS:
        return 0
    if is_dense(index, itemset, node.count >> 2, items):
        return 0
    project(index, itemset, items, stride, scratch.masks[level.whole :])
    return int(words)


@step
def _count_new_columns(index: Index, tree: Tree, scratch: Scratch, known: int) -> None:
    """Fill the open node's new columns in its children's rows."""
    depth = tree.used[0].depth
    level, sums = scratch.levels[depth - 1], scratch.sums
    items, found = items_of(tree, level.node), 0
    children = tree.cells[children_of(tree, level.node) :][:known]
    columns, stride = scratch.pending[level.cursor :], padded(len(items))
    for column, child in enumerate(children):
        columns[found], scratch.picked[found] = column, items[column]
        found += child >= 0
    for new in range(known, len(items)):
        if level.whole_words:
            count_whole(scratch.masks, level.whole, level.whole_words, stride, new, sums)
        else:
            scratch.path[depth - 1], count = items[new], count_of(tree, level.node, new)
            tally(index, scratch.path[:depth], count, scratch.picked[:found], sums)
        for k, old in enumerate(columns[:found]):
            together = sums[old] if level.whole_words else sums[k]
            set_cell(tree, children[old], new, together, count_of(tree, level.node, old))
