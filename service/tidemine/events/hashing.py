"""Hashes of text, for the tables that number it."""

import secrets
from typing import Any

from numpy import uint64

from tidemine.baskets import Bytes
from tidemine.jit import step

SEED = secrets.randbits(62)
"""Numbers follow first appearance whatever the seed. It keeps input from aiming at one slot."""
_MIX = uint64(0x9E3779B97F4A7C15)


@step
def word(data: Bytes, at: int, left: int) -> Any:
    """The next eight bytes as one number, or as many as are `left`."""
    value = uint64(0)
    if not left:
        return value
    if len(data) >= 8:
        first = min(at, len(data) - 8)
        for k in range(8):  # compiles to one load
            value |= uint64(data[uint64(first + k)]) << uint64(8 * k)
        value >>= uint64(8 * (at - first))
    else:
        for k in range(8):  # a fixed count, since a branch on the length is seldom predicted
            value |= uint64(data[uint64(min(at + k, len(data) - 1))]) << uint64(8 * k)
    return value if left >= 8 else value & ((uint64(1) << uint64(8 * left)) - uint64(1))


@step
def mix(digest: Any, value: Any) -> Any:
    return (digest ^ (digest >> uint64(29)) ^ value) * _MIX


@step
def digest_of(data: Bytes, start: int, length: int, seed: int) -> Any:
    digest = uint64(seed + length)
    for k in range(0, length, 8):
        digest = mix(digest, word(data, start + k, length - k))
    return digest


@step
def home(digest: Any, slots: int) -> Any:
    """The first slot to try, among a power of two."""
    return ((digest ^ (digest >> uint64(32))) * _MIX >> uint64(32)) & uint64(slots - 1)
