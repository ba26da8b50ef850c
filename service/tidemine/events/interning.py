"""Numbers the distinct strings of a batch, so that each becomes a Python object only once."""

from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np
from numpy import uint64

from tidemine.baskets import Bytes, Ints, Longs
from tidemine.events.hashing import SEED, digest_of, home, word
from tidemine.events.records import Spans
from tidemine.jit import kernel, step


class Interned(NamedTuple):
    codes: Ints
    names: list[str]
    """Trimmed, so one may be blank or listed twice."""
    garbled: list[int]
    """The codes of strings that are not UTF-8. Their names are blank."""


def intern(spans: Spans, binary: bool = False) -> Interned:
    """With `binary`, a string that is not text is named by its bytes in hexadecimal."""
    codes = np.empty(spans.size, np.int32)
    firsts = np.empty(spans.size, np.int64)
    slots = np.zeros(1 << (2 * spans.size).bit_length(), np.int32)
    frozen = spans.frozen()
    count, size = _number(*frozen, SEED, slots, np.empty(spans.size, np.uint64), firsts, codes)
    joined = np.empty(size + count, np.uint8)
    padded = _join(*frozen, firsts[:count], joined)
    with suppress(UnicodeDecodeError):
        names = str(joined[:-1].data, "utf-8").split("\0")
        if len(names) == count:
            return Interned(codes, list(map(str.strip, names)) if padded else names, [])
    return Interned(codes, *_singly(spans.take(firsts[:count]), binary))


def _singly(distinct: Spans, binary: bool) -> tuple[list[str], list[int]]:
    names, garbled = [], []
    for code, raw in enumerate(distinct.tolist()):
        raw = raw or b""
        try:
            name = raw.decode()
        except UnicodeDecodeError:
            name = None
        if binary and (name is None or "\0" in name):
            name = "0x" + raw.hex()
        if name is None:
            garbled.append(code)
        names.append((name or "").strip())
    return names, garbled


@step
def _same_tail(data: Bytes, start: int, other: int, length: int) -> bool:
    k = 8
    while k < length and word(data, start + k, length - k) == word(data, other + k, length - k):
        k += 8
    return k >= length


@kernel
def _number(
    data: Bytes,
    starts: Longs,
    lengths: Longs,
    seed: int,
    slots: Ints,
    heads: Any,
    firsts: Longs,
    codes: Ints,
) -> tuple[int, int]:
    """Fills `codes`, and each code's first string. Gives their number and their total length."""
    count = size = 0
    mask = uint64(len(slots) - 1)
    for i in range(len(starts)):
        start, length = starts[i], lengths[i]
        head = word(data, start, length)
        slot = home(digest_of(data, start, length, seed), len(slots))
        while slots[slot]:
            code = uint64(slots[slot] - 1)
            first = uint64(firsts[code])
            is_like = heads[code] == head and lengths[first] == length
            if is_like and _same_tail(data, start, starts[first], length):
                break
            slot = (slot + uint64(1)) & mask
        if slots[slot] == 0:
            heads[count], firsts[count] = head, i
            count += 1
            size += length
            slots[slot] = count
        codes[i] = slots[slot] - 1
    return count, size


@kernel
def _join(data: Bytes, starts: Longs, lengths: Longs, chosen: Longs, joined: Bytes) -> bool:
    """Copies the chosen strings, each with a zero after it. Says whether any may need trimming."""
    at = 0
    padded = False
    for i in chosen:
        start, length = starts[i], lengths[i]
        for k in range(length):
            joined[uint64(at + k)] = data[uint64(start + k)]
        if length:
            padded |= not (32 < data[start] < 128 and 32 < data[start + length - 1] < 128)
        joined[at + length] = 0
        at += length + 1
    return padded
