"""Works out from a CSV file's first lines how it holds transactions, or says that it cannot."""

import math
import re
from collections import Counter
from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

from tidemine.events.cells import split
from tidemine.events.source import Source
from tidemine.events.tables import find_column
from tidemine.events.wording import listed, quoted
from tidemine.settings.events import FileSettings, Layout
from tidemine.settings.paths import alternatives

_DELIMITERS = "\t;,"
_SAMPLE_LINES = 1000
_TITLE_ROWS = 30
_NUMERIC = re.compile(r"[-+]?\d[\d.,:/ TZ+-]*")
_QUANTITY = re.compile(r"\d+([.,]\d+)?([eE][-+]?\d+)?")
_WORDS = dict.fromkeys(["", "false", "f", "no", "n", "?"], 0.0)
_WORDS |= dict.fromkeys(["true", "t", "yes", "y", "x"], 1.0)
_NUMBERED = re.compile(r"(?:(item|product|column|col|v|x)[ _.]?)?(\d+)", re.IGNORECASE)
_HOW = (
    "for a row per item, give --items-field and --session-field; otherwise give --layout baskets "
    "(a basket a line, no header), onehot or rows"
)
_TITLE_OR_BASKET = "may be a title or a basket: remove it, or give --layout baskets to count it"


class Wanted(NamedTuple):
    """The fields that the settings name."""

    items: Sequence[str]
    """Empty unless they were given."""
    others: Sequence[str]
    whole_rows: bool
    """Every column is needed, so a table will do even if no field is named."""


class Plan(NamedTuple):
    layout: Layout
    delimiter: str
    header: list[str]
    skip: int
    """How many lines come before the data."""
    labels: frozenset[int] = frozenset()
    """The columns of a one-hot table that label its rows."""


class _Row(NamedTuple):
    cells: list[str]
    end: int
    """Its last line."""

    @property
    def filled(self) -> list[str]:
        return list(filter(None, self.cells))


def plan_of(source: Source, head: str, wanted: Wanted, file: FileSettings) -> Plan | None:
    """None for a file with no rows."""
    lines = [line + "\n" for line in head.split("\n", _SAMPLE_LINES)[:-1]]
    delimiters, skip = file.delimiter or _DELIMITERS, 0
    if lines and (hint := re.fullmatch(r'"?sep=([ -~\t])"?\s*', lines[0], re.IGNORECASE)):
        delimiters, skip, lines[0] = file.delimiter or hint[1], 1, "\n"
    samples = {delimiter: _sample(lines, delimiter) for delimiter in delimiters}
    # The delimiter is the one that splits most rows, and then the one that splits them alike.
    delimiter = max(samples, key=lambda one: _fit(samples[one]))
    rows = samples[delimiter]
    if not rows:
        return None
    if wanted.items or wanted.others:
        return _named_plan(source, {delimiter: rows} | samples, wanted, file.layout)
    top = _header_index(rows)
    header, body = rows[top], rows[top + 1 :]
    layout = file.layout or _guess(source, rows, top, wanted.whole_rows)
    if layout == "baskets":
        skip = header.end if _is_numbering(header, body) else skip
        return Plan(layout, delimiter, [], skip)
    labels = _labels(header, body) if layout == "onehot" else frozenset()
    return Plan(layout, delimiter, header.cells, header.end, labels)


def quantity(cell: str) -> float:
    """How many of its item a one-hot cell says that the row holds; NaN if it does not say."""
    if _QUANTITY.fullmatch(cell):
        return float(cell.replace(",", "."))
    return _WORDS.get(cell.lower(), math.nan)


def _sample(lines: list[str], delimiter: str) -> list[_Row]:
    reader = split(lines, delimiter)
    rows = [_Row([cell.strip() for cell in cells], reader.line_num) for cells in reader]
    return [row for row in rows if any(row.cells)]


def _fit(rows: list[_Row]) -> tuple[int, int]:
    widths = Counter(len(row.cells) for row in rows if len(row.cells) > 1)
    return widths.total(), max(widths.values(), default=0)


def _named_plan(
    source: Source, samples: dict[str, list[_Row]], wanted: Wanted, layout: Layout | None
) -> Plan:
    """The header is the first row that has all the named columns."""
    fields = [*wanted.items, *wanted.others]
    if layout == "baskets" or (layout == "onehot" and wanted.items):
        raise source.error(f"--layout {layout} does not go with the field {quoted(fields[0])}")
    for delimiter, rows in samples.items():
        for top, header in enumerate(rows[:_TITLE_ROWS]):
            if not _lacking(fields, header):
                body = rows[top + 1 :]
                named = _indexes(fields, header)
                labels = _labels(header, body) | named
                if layout is None:
                    onehot = not wanted.items and _is_onehot(header, body, labels)
                    layout = "onehot" if onehot else "rows"
                return Plan(layout, delimiter, header.cells, header.end, labels)
    rows = next(iter(samples.values()))
    header = rows[_header_index(rows)]
    lacking = listed(_lacking(fields, header))
    raise source.error(f"there is no column {lacking}; columns seen: {listed(header.filled)}")


def _indexes(fields: Sequence[str], header: _Row) -> set[int]:
    paths = [path for field in fields for path in alternatives(field)]
    return {index for path in paths for index in find_column(path, header.cells)}


def _lacking(fields: Sequence[str], header: _Row) -> list[str]:
    return [field for field in fields if not _indexes([field], header)]


def _header_index(rows: list[_Row]) -> int:
    """The row that is the header, if the file has one: the first that is about as wide as any."""
    width = max(len(row.filled) for row in rows)
    for index, row in enumerate(rows[:_TITLE_ROWS]):
        if len(row.filled) >= width or len(row.filled) >= max(width - 1, 3):
            return index
        if len(row.filled) > 2:
            break
    return 0


def _guess(source: Source, rows: list[_Row], top: int, whole_rows: bool) -> Layout:
    header, body = rows[top], rows[top + 1 :]
    if _is_onehot(header, body, _labels(header, body)):
        return "onehot"
    if not body or _is_numbering(header, body):
        return "baskets"
    below = {cell for row in body for cell in row.filled}
    regular = all(len(row.cells) == len(header.cells) for row in body)
    typed = any(
        name and not _NUMERIC.fullmatch(name) and _is_numeric(_column(body, index))
        for index, name in enumerate(header.cells)
    )
    if not below.isdisjoint(header.filled) or not (regular or typed):
        if _has_title(rows):
            raise source.error(f"{quoted(rows[0].filled[0])} {_TITLE_OR_BASKET}", rows[0].end)
        return "baskets"
    if typed and whole_rows:
        return "rows"
    raise source.error(f"{listed(header.filled)} may be a header: {_HOW}", header.end)


def _has_title(rows: list[_Row]) -> bool:
    """Whether the first row is a comment, or a phrase set apart that is no item further down."""
    first, *others = rows[0].filled
    if others or any(first in row.cells for row in rows[1:]):
        return False
    gaps = [after.end - before.end > 1 for before, after in pairwise(rows)]
    return first.startswith("# ") or (" " in first and any(gaps[:3]) and not any(gaps[3:]))


def _column(rows: list[_Row], index: int) -> list[str]:
    """The cells that are not blank."""
    return [row.cells[index] for row in rows if index < len(row.cells) and row.cells[index]]


def _is_numeric(cells: list[str]) -> bool:
    numbers = sum(bool(_NUMERIC.fullmatch(cell)) for cell in cells)
    return len(cells) > 1 and numbers >= 0.9 * len(cells)


def _is_marks(cells: list[str]) -> bool:
    """A stray cell is left for the reader to name."""
    marks = sum(count for cell, count in Counter(cells).items() if quantity(cell) in (0, 1))
    return marks >= 0.9 * len(cells)


def _labels(header: _Row, body: list[_Row]) -> frozenset[int]:
    """Columns with no name, and a first one that is different in every row."""
    unnamed = {index for index, name in enumerate(header.cells) if not name}
    first = next(index for index, name in enumerate(header.cells) if name)
    cells = _column(body, first)
    is_id = len(set(cells)) == len(body) and not _is_marks(cells)
    return frozenset(unnamed | {first} if is_id else unnamed)


def _is_onehot(header: _Row, body: list[_Row], labels: frozenset[int]) -> bool:
    columns = [_column(body, index) for index in range(len(header.cells)) if index not in labels]
    below = {cell for column in columns for cell in column}
    return (
        sum(map(bool, columns)) > 1
        and all(map(_is_marks, columns))
        and below.isdisjoint(header.filled)
        and all(len(row.cells) >= len(header.filled) for row in body[:2])
    )


def _is_numbering(header: _Row, body: list[_Row]) -> bool:
    """Whether the header only numbers the columns, as in Item 1, Item 2, and no item is like it."""
    names = [_NUMBERED.fullmatch(cell) for cell in header.filled]
    numbers = [int(name[2]) for name in names if name]
    if len(names) < 2 or numbers not in ([*range(len(names))], [*range(1, len(names) + 1)]):
        return False
    stems = {name[1] for name in names if name}
    items = (_NUMBERED.fullmatch(cell) for row in body for cell in row.filled)
    return bool(body) and not any(item and item[1] in stems for item in items)
