"""Kernels that go over many rows of a log: the net change, compaction, and names still in use."""

import numpy as np

from tidemine.baskets import Bools, Bytes, Ints, Longs
from tidemine.jit import in_place_kernel, kernel
from tidemine.window.layout import (
    DEAD,
    FRONT,
    LAST_RANK,
    LEAVERS,
    LEAVING,
    NEVER,
    NEXT_SERIAL,
    QUEUED,
    SERIAL,
    SIZE,
    STRAGGLERS,
    UNREPORTED,
    USED,
    Log,
)
from tidemine.window.rows import enter, key_of


@kernel
def report(cells: Longs, rows: Longs, fates: Bytes, leavers: Ints) -> tuple[Longs, Longs, Longs]:
    """The rows added and removed since the last call, and the serials of the removed."""
    added = np.empty(cells[USED] - cells[UNREPORTED], np.int64)
    additions = 0
    for row in range(cells[UNREPORTED], cells[USED]):
        if fates[row] >= QUEUED and rows[row, SERIAL] < 0:
            rows[row, SERIAL] = cells[NEXT_SERIAL] + additions
            added[additions] = row
            additions += 1
    removed = np.empty(cells[LEAVERS], np.int64)
    serials = np.empty(cells[LEAVERS], np.int64)
    removals = 0
    for k in range(cells[LEAVERS]):
        row = leavers[k]
        fates[row] = DEAD
        if rows[row, SERIAL] >= 0:
            removed[removals], serials[removals] = row, rows[row, SERIAL]
            removals += 1
    cells[NEXT_SERIAL] += additions
    cells[UNREPORTED] = cells[USED]
    cells[LEAVERS] = 0
    return added[:additions], removed[:removals], serials[:removals]


@in_place_kernel
def compact(log: Log) -> None:
    """Close the gaps that dead rows left. The log needs `reindex` afterwards."""
    kept = end = unreported = 0
    for row in range(log.cells[USED]):
        if log.fates[row] == DEAD:
            continue
        if key_of(log, row) >= 0:
            log.holders[key_of(log, row)] = -1
        # Unsigned indices spare numba's check for negative ones, so the copy is vectorized.
        start, length = np.uint64(log.offsets[row]), log.offsets[row + 1] - log.offsets[row]
        for k in range(length):
            log.items[np.uint64(end + k)] = log.items[start + np.uint64(k)]
        for column in range(log.rows.shape[1]):
            log.rows[kept, column] = log.rows[row, column]
        log.fates[kept], log.offsets[kept] = log.fates[row], end
        end += length
        kept += 1
        unreported += row < log.cells[UNREPORTED]
    log.offsets[kept] = end
    log.cells[USED], log.cells[UNREPORTED] = kept, unreported


@in_place_kernel
def reindex(log: Log) -> None:
    """Rebuild all that refers to rows by index, from the rows themselves."""
    cells = log.cells
    cells[SIZE] = cells[FRONT] = cells[STRAGGLERS] = cells[LEAVERS] = 0
    cells[LAST_RANK] = NEVER
    for row in range(cells[USED]):
        if log.fates[row] == LEAVING:
            log.leavers[cells[LEAVERS]] = row
            cells[LEAVERS] += 1
        else:
            enter(log, row)


@in_place_kernel
def mark_names(log: Log, items: Bools, keys: Bools) -> None:
    """Mark the keys in the window, and the items in it or in the next Delta."""
    for row in range(log.cells[USED]):
        if log.fates[row] != DEAD:
            for k in range(log.offsets[row], log.offsets[row + 1]):
                items[log.items[k]] = True
        if log.fates[row] >= QUEUED and key_of(log, row) >= 0:
            keys[key_of(log, row)] = True
