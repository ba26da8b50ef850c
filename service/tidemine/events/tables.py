"""What a file reader gives: a batch of JSON records, or a table of columns."""

import re
import unicodedata
from collections.abc import Callable, Mapping, Sequence
from itertools import pairwise
from typing import NamedTuple

from tidemine.baskets import Longs
from tidemine.events.columns import Column
from tidemine.events.interning import intern
from tidemine.events.records import Records
from tidemine.events.rows import Rows
from tidemine.events.wording import listed


class JsonBatch(NamedTuple):
    records: Records
    lines: Longs


class Table(NamedTuple):
    columns: Mapping[str, Column]
    """By path, spelled as the settings spell it."""
    lines: Longs
    objects: Callable[[], Sequence[object]]
    """The whole rows as Python objects, ready to be written as JSON."""

    def rows(self, paths: Sequence[str]) -> Rows:
        size = len(self.lines)
        columns = {path: self.columns.get(path) or Column.missing(size) for path in paths}
        return Rows(size, columns, lambda _: listed(self.columns))


def text_table(cells: Mapping[str, Column], lists: Mapping[str, Column], lines: Longs) -> Table:
    """A table of columns with one text in each row, and columns with a list of them."""

    def objects() -> list[dict[str, object]]:
        names = [*cells, *lists]
        columns = [*map(_texts, cells.values()), *map(_lists, lists.values())]
        return [dict(zip(names, row, strict=True)) for row in zip(*columns, strict=True)]

    return Table({**cells, **lists}, lines, objects)


def _texts(column: Column) -> list[str]:
    codes, names, _ = intern(column.values)
    return [names[code] for code in codes.tolist()]


def _lists(column: Column) -> list[list[str]]:
    texts, offsets = _texts(column), column.offsets.tolist()
    return [list(filter(None, texts[start:end])) for start, end in pairwise(offsets)]


def find_column(name: str, header: Sequence[str]) -> list[int]:
    """The columns with just this name; or else those that differ only in case and spacing."""
    exact = [index for index, cell in enumerate(header) if cell.strip() == name]
    return exact or [index for index, cell in enumerate(header) if _plain(cell) == _plain(name)]


def _plain(name: str) -> str:
    return re.sub(r"[\s_-]", "", unicodedata.normalize("NFKC", name).casefold())
