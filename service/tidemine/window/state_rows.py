"""A window's rows to a block, and a segment's blocks back to a window."""

from collections.abc import Sequence

import msgspec
import numpy as np

from tidemine.baskets import Baskets, Longs
from tidemine.window.layout import (
    FIRST,
    KEY,
    LATEST,
    NEXT_NUMBER,
    NUMBER,
    PLACE,
    SERIAL,
    SESSION_WIDTH,
    TIME,
    UNSAVED,
    USED,
)
from tidemine.window.state_chain import Link, weigh
from tidemine.window.state_format import Block, pack, pack_steps, unpack, unpack_steps
from tidemine.window.upkeep import reindex
from tidemine.window.vocabulary import pick
from tidemine.window.window import Window


def to_block(window: Window, segment: str | None, link: Link) -> Block:
    """The rows of a link's range that are in the window now, and its removals."""
    live = window.live_rows(link.low, link.high)
    offsets, ids = window.baskets(live)
    names, items = window.items.decode(ids)
    rows = window.log.rows.take(live, axis=0)
    block = Block(
        segment=segment,
        low=link.low,
        high=link.high,
        removed=pack_steps(link.removed, 0),
        numbers=pack_steps(rows[:, NUMBER], link.low),
        times=pack_steps(rows[:, TIME], 0),
        lengths=pack(offsets[1:] - offsets[:-1]),
        items=pack(items),
        names=msgspec.Raw(msgspec.msgpack.encode(names)),
    )
    if rows.shape[1] > KEY:
        keyed = rows[:, KEY] >= 0
        block.keyed = pack(keyed.astype(np.int32))
        block.keys = pick(window.keys.names, rows[keyed, KEY])
    if rows.shape[1] == SESSION_WIDTH:
        block.places = pack(rows[:, NUMBER] - rows[:, PLACE])
        block.spans = pack(rows[:, TIME] - rows[:, FIRST])
    return block


def load(window: Window, blocks: Sequence[Block]) -> list[Link]:
    """Fill an empty window from its blocks, which are in order, and give a link for each."""
    numbers = [unpack_steps(block.numbers, block.low) for block in blocks]
    removals = [unpack_steps(block.removed, 0) for block in blocks]
    stored, removed = np.concatenate(numbers), np.sort(np.concatenate(removals))
    lengths = [unpack(block.lengths) for block in blocks]
    alive = [~_among(own, removed) for own in numbers]
    window.reserve(
        sum(int(mask.sum()) for mask in alive),
        sum(int(own[mask].sum()) for own, mask in zip(lengths, alive, strict=True)),
    )
    links = []
    for i, block in enumerate(blocks):
        _append(window, block, numbers[i], lengths[i], np.flatnonzero(alive[i]))
        weights = weigh(lengths[i])
        needed = removals[i][_among(removals[i], stored)]
        written = int(weights.sum()) + len(removals[i])
        links.append(Link(block.low, block.high, int(weights[alive[i]].sum()), needed, written))
    window.log.cells[UNSAVED] = window.log.cells[NEXT_NUMBER] = blocks[-1].high
    reindex(window.log)
    return links


def _append(window: Window, block: Block, numbers: Longs, lengths: Longs, live: Longs) -> None:
    baskets = Baskets(np.concatenate([[0], lengths.cumsum()]), unpack(block.items, np.int32))
    offsets, codes = baskets.take(live)
    ids = window.items.encode(msgspec.msgpack.decode(block.names), codes)
    keys = np.full(len(live), -1)
    if block.keys:
        keyed = unpack(block.keyed)
        present = keyed[live] > 0
        keys[present] = window.keys.intern(pick(block.keys, (keyed.cumsum() - 1)[live[present]]))
    window.fit_names()

    log = window.log
    first = log.cells[USED]
    log.cells[USED] = stop = first + len(live)
    log.offsets[first : stop + 1] = offsets + log.offsets[first]
    log.items[log.offsets[first] : log.offsets[stop]] = ids
    rows = log.rows[first:stop]
    rows[:, SERIAL] = -1
    rows[:, NUMBER] = numbers[live]
    rows[:, TIME] = unpack_steps(block.times, 0)[live]
    log.cells[LATEST] = rows[:, TIME].max(initial=log.cells[LATEST])
    if rows.shape[1] > KEY:
        rows[:, KEY] = keys
    if rows.shape[1] == SESSION_WIDTH:
        rows[:, PLACE] = rows[:, NUMBER] - unpack(block.places)[live]
        rows[:, FIRST] = rows[:, TIME] - unpack(block.spans)[live]


def _among(values: Longs, ordered: Longs) -> np.ndarray:
    if not len(ordered):
        return np.zeros(len(values), np.bool_)
    found: np.ndarray = ordered.take(ordered.searchsorted(values), mode="clip") == values
    return found
