"""Cuts JSON Lines, a JSON array or a run of indented objects into records."""

import json
import re
from collections.abc import Iterator

import numpy as np

from tidemine.events.lines import CHUNK, UNDECODED, Text, too_long
from tidemine.events.records import Records
from tidemine.events.tables import JsonBatch

_ARRAY = re.compile(r"\s*\[\s*([\[{]|\]\s*\Z)")
_INDENTED = re.compile(r"\s*\{[ \t]*\n")
_BLANKS = re.compile(r"[ \t\n]*")


def read_json(text: Text, longest: int) -> Iterator[JsonBatch]:
    """The first bytes tell the form, since files of each are saved under the others' names."""
    if _ARRAY.match(text.head):
        yield from _batches(_Cursor(text, longest).elements())
    elif _INDENTED.match(text.head):
        yield from _batches(_Cursor(text, longest).values())
    else:
        for chunk in text.chunks(longest):
            values, lines = chunk.lines()
            yield JsonBatch(Records(values), lines)


def _batches(values: Iterator[tuple[bytes, int]]) -> Iterator[JsonBatch]:
    while True:
        records, lines, size = [], [], 0
        for record, line in values:
            records.append(record)
            lines.append(line)
            size += len(record)
            if size >= CHUNK:
                break
        if not records:
            return
        yield JsonBatch(Records.of(records), np.array(lines, np.int64))


class _Cursor:
    """Walks a document one value at a time, holding little more than that value.

    Nothing shows where the next value starts after a syntax error, so none can be skipped.
    """

    def __init__(self, text: Text, longest: int) -> None:
        self._text = text
        self._longest = longest
        self._skip_value = json.JSONDecoder(parse_int=len, parse_float=len).raw_decode
        self._buffer, self._at, self._line = "", 0, 1

    def values(self) -> Iterator[tuple[bytes, int]]:
        while self._peek():
            yield from self._value()

    def elements(self) -> Iterator[tuple[bytes, int]]:
        self._take("[")
        if self._peek() != "]":
            yield from self._value()
            while self._peek() == ",":
                self._at += 1
                yield from self._value()
        self._take("]")
        if self._peek():
            raise self._text.source.error("there is more after the JSON array", self._line)

    def _take(self, mark: str) -> None:
        if self._peek() != mark:
            reason = f"it is not valid JSON: the array needs a comma or {mark} here"
            raise self._text.source.error(reason, self._line)
        self._at += 1

    def _peek(self) -> str:
        """The next character that is not blank; nothing at the end."""
        while True:
            blanks = _BLANKS.match(self._buffer, self._at)
            assert blanks
            self._line += blanks[0].count("\n")
            self._at = blanks.end()
            if self._at < len(self._buffer) or not self._read_more():
                return self._buffer[self._at : self._at + 1]

    def _read_more(self) -> bool:
        more = self._text.read(len(self._buffer) - self._at)
        if more:
            self._buffer, self._at = self._buffer[self._at :] + more, 0
        return bool(more)

    def _value(self) -> Iterator[tuple[bytes, int]]:
        """The next value and its line, unless it is not in the file's encoding."""
        self._peek()
        end = self._value_end()
        value, line = self._buffer[self._at : end], self._line
        self._at, self._line = end, line + value.count("\n")
        if not value.isascii() and UNDECODED.search(value):
            self._text.source.fault(line, self._text.undecoded)
        else:
            yield value.encode(), line

    def _value_end(self) -> int:
        source = self._text.source
        while True:
            try:
                return self._skip_value(self._buffer, self._at)[1]
            except RecursionError:
                raise source.error("it is nested too deep (--max-nesting)", self._line) from None
            except json.JSONDecodeError as error:
                # A value that the buffer cuts short fails in its last token.
                cut = error.pos > len(self._buffer) - 16 or error.msg.startswith("Unterminated")
                if cut and len(self._buffer) - self._at > self._longest:
                    raise source.error(too_long(self._longest), self._line) from None
                if not (cut and self._read_more()):
                    line = self._line + self._buffer.count("\n", self._at, error.pos)
                    reason = f"it is not valid JSON: {error.msg.lower().removesuffix(' at')}"
                    raise source.error(reason, line) from None
