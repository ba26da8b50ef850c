"""Results to the JSON of the output topic, cut into parts that fit a limit."""

import sys
from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import cache
from typing import TypeAlias

import numpy as np
import zstandard

from tidemine.mining.results.ordering import Names
from tidemine.mining.results.sequences import Itemsets, Rules
from tidemine.mining.trends.results import Trends
from tidemine.stream.messages import Header, Results, Uncounted
from tidemine.stream.output.rows import Column, Rows, Texts, escape_controls, quote, write_rows
from tidemine.stream.ports import Message

Patterns: TypeAlias = Itemsets | Rules | Trends | Uncounted
_Part: TypeAlias = dict[str, list[memoryview]]

_KEYS = {
    "itemsets": ("items",),
    "rules": ("antecedent", "consequent"),
    "dropped_itemsets": ("items",),
    "dropped_rules": ("antecedent", "consequent"),
    "emerged": (),
    "declined": (),
    "trends": ("items",),
}
_OPENINGS = {field: b',"%s":[' % field.encode() for field in _KEYS}
# The lists' own names and brackets, and ten digits each for `part` and `parts`.
_FRAME_BYTES = sum(len(opening) + 1 for opening in _OPENINGS.values()) + 20
_ROWS_AT_ONCE = 1 << 16
_PLAIN_BYTES = 32 << 20
"""Past this much of a message, its parts wait for the sink compressed."""


def encode(results: Results) -> bytes:
    """One uncut message."""
    return encode_parts(results, b"", sys.maxsize)[0].value


def encode_parts(results: Results, key: bytes, max_bytes: int) -> list[Message]:
    """The parts of one message. Only a part with a single row can be over `max_bytes`."""
    header, opening = results.header, _opening(results.header)
    messages, held = [], 0
    for part in _cut(_written(results), max_bytes - len(opening) - _FRAME_BYTES):
        lists = _join(part, header)
        body = zstandard.compress(lists, 1) if held > _PLAIN_BYTES else lists
        messages.append(Message(key, opening, body, len(lists), is_packed=body is not lists))
        held += len(lists)
    if len(messages) == 1:
        return messages
    return [
        message._replace(
            opening=_opening(header.model_copy(update={"part": number, "parts": len(messages)}))
        )
        for number, message in enumerate(messages)
    ]


def stream_snapshot(results: Results, itemsets: Iterable[Itemsets]) -> Iterator[bytes | memoryview]:
    """One uncut message in pieces, with any number of batches as its `itemsets`."""
    opening = _OPENINGS["itemsets"]
    before, _, after = encode(replace(results, itemsets=None)).partition(opening)
    yield before + opening
    for number, batch in enumerate(filter(None, itemsets)):
        yield b"," if number else b""
        yield _rows("itemsets", batch).data[:-1]
    yield after


def columns_of(patterns: Itemsets | Rules | Trends, every_count: bool = False) -> dict[str, Column]:
    """The values that follow a row's items."""
    columns: dict[str, Column] = {"count": patterns.counts}
    if isinstance(patterns, Trends):
        return columns | {"before": patterns.befores, "z": patterns.z}
    if isinstance(patterns, Itemsets):
        columns |= {"support": patterns.counts / patterns.size, "maximal": patterns.maximal}
    else:
        columns["antecedent_count"] = patterns.antecedent_counts
        if every_count or patterns.stands_alone:
            columns["consequent_count"] = patterns.consequent_counts
        columns.update(patterns.measures.items())
    if patterns.approximate is not None:
        columns["approximate"] = patterns.approximate
    return columns


def _opening(header: Header) -> bytes:
    """A message up to its first list."""
    unused = {
        name for name in ("earlier", "partition", "partitions") if getattr(header, name) is None
    }
    return escape_controls(header.model_dump_json(by_alias=True, exclude=unused).encode())[:-1]


def _written(results: Results) -> Iterator[tuple[str, Rows]]:
    for field in _KEYS:
        patterns = getattr(results, field)
        total = 0 if patterns is None else len(patterns)
        for start in range(0, total, _ROWS_AT_ONCE):
            some = patterns[start : start + _ROWS_AT_ONCE] if total > _ROWS_AT_ONCE else patterns
            yield field, _rows(field, some)


def _rows(field: str, patterns: Patterns) -> Rows:
    columns = {}
    if field in ("itemsets", "rules", "trends") and not isinstance(patterns, Uncounted):
        columns = columns_of(patterns)
    template = _template(_KEYS[field], *columns)
    return write_rows(template, _quoted(patterns), patterns.sides, columns.values())


@cache
def _template(lists: tuple[str, ...], *columns: str) -> bytes:
    pairs = [f'"{name}":[%]' for name in lists] + [f'"{name}":%' for name in columns]
    return b"{%s}," % ",".join(pairs).encode() if pairs else b"[%],"


def _quoted(patterns: Patterns) -> Texts:
    names = patterns.names
    memo: dict[str, Texts] = names.memo if isinstance(names, Names) else {}
    if "json" not in memo:
        memo["json"] = quote(names)
    return memo["json"]


def _cut(lists: Iterable[tuple[str, Rows]], room: int) -> Iterator[_Part]:
    """Fill one part after another with whole rows."""
    part: _Part = {}
    used = 0
    for field, (data, offsets) in lists:
        start = 0
        while start < len(data):
            stop = len(data)
            if stop - start > room - used:
                stop = int(
                    offsets[np.searchsorted(offsets, start + max(room - used, 0), "right") - 1]
                )
            if stop == start and used:
                yield part
                part, used = {}, 0
                continue
            if stop == start:
                stop = int(offsets[np.searchsorted(offsets, start, "right")])
            part.setdefault(field, []).append(data[start:stop])
            used, start = used + stop - start, stop
    yield part


def _join(part: _Part, header: Header) -> bytes:
    pieces: list[bytes | memoryview] = []
    for field, start in _OPENINGS.items():
        if field != "trends" or header.earlier:
            *rows, last = part.get(field, [b""])
            pieces += start, *rows, last[:-1], b"]"
    return b"".join([*pieces, b"}"])
