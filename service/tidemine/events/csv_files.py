"""CSV and TSV files as tables: a row per item, a basket a line, or one-hot."""

import re
from collections.abc import Iterator
from itertools import chain

import numpy as np

from tidemine.baskets import Longs
from tidemine.events.cells import Cutter, Grid
from tidemine.events.columns import Column, running
from tidemine.events.fields import paths_of
from tidemine.events.interning import intern
from tidemine.events.layouts import NO, YES, Plan, Wanted, plan_of
from tidemine.events.lines import Chunk, Text
from tidemine.events.records import Spans
from tidemine.events.source import Source
from tidemine.events.tables import Table, find_column, text_table
from tidemine.events.wording import listed, quoted
from tidemine.settings.events import ITEMS, FileSettings

_QUANTITY = re.compile(r"\d+([.,]\d+)?")
_UNMARKED = -1


def read_csv(text: Text, wanted: Wanted, file: FileSettings, longest: int) -> Iterator[Table]:
    source, chunks = text.source, text.chunks(longest)
    for first in chunks:
        if plan := plan_of(source, first.data.decode(), wanted, file):
            break
    else:
        return
    cutter = Cutter(source, plan.delimiter, longest)
    names = _column_names(source, plan, wanted)
    data = first.data.split(b"\n", plan.skip)[-1]
    for chunk in chain([Chunk(data, first.first + plan.skip)], chunks):
        if plan.layout == "baskets":
            baskets, lines = cutter.lists(chunk)
            yield text_table({}, {ITEMS: baskets}, lines)
        elif plan.layout == "onehot":
            grid = cutter.grid(chunk, len(plan.header), range(len(plan.header)))
            yield _onehot(source, plan, names, grid)
        else:
            indexes = list(dict.fromkeys(names.values()))
            grid = cutter.grid(chunk, len(plan.header), indexes)
            cells = {name: grid.columns[indexes.index(index)] for name, index in names.items()}
            yield text_table({name: Column.of(one) for name, one in cells.items()}, {}, grid.lines)
    cutter.finish()


def _column_names(source: Source, plan: Plan, wanted: Wanted) -> dict[str, int]:
    """The columns to pass on. Those that the settings name are spelled as they spell them."""
    fields = [*wanted.items, *wanted.others]
    if plan.layout == "rows" and not wanted.items and not wanted.whole_rows:
        if not find_column(ITEMS, plan.header):
            seen = listed(filter(None, plan.header))
            raise source.error(f"name the column of items with --items-field; columns seen: {seen}")
        fields.append(ITEMS)
    names = {}
    for path in paths_of(fields):
        indexes = find_column(path, plan.header)
        if len(indexes) > 1:
            raise source.error(f"{len(indexes)} columns are named {quoted(path)}", plan.skip)
        if indexes:
            names[path] = indexes[0]
    if plan.layout == "rows" and wanted.whole_rows:
        named = set(names.values())
        for index, name in enumerate(plan.header):
            if name and index not in named:
                names.setdefault(name, index)
    return dict(sorted(names.items(), key=lambda pair: pair[1]))


def _onehot(source: Source, plan: Plan, names: dict[str, int], grid: Grid) -> Table:
    indexes = [index for index in range(len(plan.header)) if index not in plan.labels]
    marks = np.zeros((len(indexes), len(grid.lines)), np.int8)
    for place, index in enumerate(indexes):
        codes, texts, _ = intern(grid.columns[index])
        marks[place] = np.array([_mark(text) for text in texts], np.int8)[codes]
    faulty = (marks == _UNMARKED).any(axis=0)
    for row in np.flatnonzero(faulty).tolist():
        index = indexes[marks[:, row].argmin()]
        cell = quoted((grid.columns[index].at(row) or b"").decode())
        reason = f"{quoted(plan.header[index])} holds {cell}, where a one-hot table has 0 or 1"
        source.fault(grid.lines[row], reason)
    kept: Longs = np.flatnonzero(~faulty)
    held = marks.T[kept]
    items = Spans.of([plan.header[index].encode() for index in indexes])
    baskets = Column.of(items.take(np.nonzero(held)[1]), running(held.sum(axis=1)))
    cells = {name: Column.of(grid.columns[index].take(kept)) for name, index in names.items()}
    return text_table(cells, {ITEMS: baskets}, grid.lines[kept])


def _mark(cell: str) -> int:
    """1 if the cell says that the row holds its item, and 0 if it says not."""
    if _QUANTITY.fullmatch(cell):
        return float(cell.replace(",", ".")) > 0
    return 1 if cell.lower() in YES else 0 if cell.lower() in NO else _UNMARKED
