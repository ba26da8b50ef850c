"""Results to the JSON of the output topic, cut into parts that fit a limit."""

import sys
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from typing import Final, TypeAlias

import numpy as np

from tidemine.baskets import Baskets
from tidemine.mining.results import Itemsets, Rules
from tidemine.stream.messages import Header, Results, Uncounted
from tidemine.stream.rows import Column, Rows, Texts, escape_controls, quote, write_rows

Patterns: TypeAlias = Itemsets | Rules | Uncounted

_TEMPLATES = {
    "itemsets": b'{"items":[%],"count":%,"support":%,"maximal":%},',
    "rules": b'{"antecedent":[%],"consequent":[%],"count":%,"antecedent_count":%,'
    b'"support":%,"confidence":%,"lift":%},',
    "dropped_itemsets": b'{"items":[%]},',
    "dropped_rules": b'{"antecedent":[%],"consequent":[%]},',
    "emerged": b"[%],",
    "declined": b"[%],",
}
_MEASURES: Final = ("support", "confidence", "lift")
_OPENINGS = {field: b',"%s":[' % field.encode() for field in _TEMPLATES}
# The lists' own names and brackets, and ten digits each for `part` and `parts`.
_FRAME_BYTES = sum(len(opening) + 1 for opening in _OPENINGS.values()) + 20


def encode(results: Results, max_bytes: int = sys.maxsize) -> list[bytes]:
    """The parts of one message. Only a part with a single row can be over `max_bytes`."""
    quoted: dict[int, Texts] = {}
    lists = {}
    for field in _TEMPLATES:
        if patterns := getattr(results, field):
            if id(patterns.names) not in quoted:
                quoted[id(patterns.names)] = quote(patterns.names)
            lists[field] = _rows(field, patterns, quoted[id(patterns.names)])
    header = results.header
    opening = _opening(header)
    parts = _cut(lists, max_bytes - len(opening) - _FRAME_BYTES)
    if len(parts) == 1:
        return [_join(opening, parts[0])]
    return [
        _join(_opening(header.model_copy(update={"part": number, "parts": len(parts)})), part)
        for number, part in enumerate(parts)
    ]


def stream_snapshot(results: Results, itemsets: Iterable[Itemsets]) -> Iterator[bytes | memoryview]:
    """One uncut message in pieces, with any number of batches as its `itemsets`."""
    opening = _OPENINGS["itemsets"]
    before, _, after = encode(replace(results, itemsets=None))[0].partition(opening)
    yield before + opening
    for number, batch in enumerate(filter(None, itemsets)):
        yield b"," if number else b""
        yield _rows("itemsets", batch, quote(batch.names)).data[:-1]
    yield after


def lists_of(patterns: Patterns) -> list[Baskets]:
    if isinstance(patterns, Rules):
        return [patterns.antecedents, patterns.consequents]
    return [patterns.items]


def columns_of(patterns: Itemsets | Rules) -> list[Column]:
    """The values that follow a row's items."""
    if isinstance(patterns, Rules):
        return [patterns.counts, patterns.antecedent_counts, *map(patterns.measure, _MEASURES)]
    return [patterns.counts, patterns.counts / patterns.size, patterns.maximal]


def _opening(header: Header) -> bytes:
    """A message up to its first list."""
    return escape_controls(header.model_dump_json(by_alias=True).encode())[:-1]


def _rows(field: str, patterns: Patterns, names: Texts) -> Rows:
    columns = []
    if field in ("itemsets", "rules") and not isinstance(patterns, Uncounted):
        columns = columns_of(patterns)
    return write_rows(_TEMPLATES[field], names, lists_of(patterns), columns)


def _cut(lists: Mapping[str, Rows], room: int) -> list[dict[str, memoryview]]:
    """Fill one part after another with whole rows."""
    if sum(len(rows.data) for rows in lists.values()) <= room:
        return [{field: rows.data[:-1] for field, rows in lists.items()}]
    parts: list[dict[str, memoryview]] = [{}]
    used = 0
    for field, (data, offsets) in lists.items():
        row = 0
        while row < len(offsets) - 1:
            start = int(offsets[row])
            stop = int(np.searchsorted(offsets, start + room - used, "right")) - 1
            if stop <= row and used:
                parts.append({})
                used = 0
                continue
            row = max(stop, row + 1)
            parts[-1][field] = data[start : offsets[row] - 1]
            used += int(offsets[row]) - start
    return parts


def _join(opening: bytes, part: Mapping[str, memoryview]) -> bytes:
    pieces: list[bytes | memoryview] = [opening]
    for field, start in _OPENINGS.items():
        pieces += start, part.get(field, b""), b"]"
    return b"".join([*pieces, b"}"])
