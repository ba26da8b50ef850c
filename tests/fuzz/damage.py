"""Seeded damage for the parsers. FUZZ_ROUNDS multiplies the number of tries."""

import os
import random

ROUNDS = int(os.environ.get("FUZZ_ROUNDS", "1"))
EDGES = (0, 1, -1, 2, 127, 128, 255, 2**15, 2**31 - 1, 2**31, -(2**31), 2**62, 2**63 - 1, -(2**63))


def tries(count):
    """A generator of random numbers for each try, seeded with the try's number."""
    return map(random.Random, range(count * ROUNDS))


def damaged(data, rng):
    """The bytes with a few of them changed, dropped, repeated or put in."""
    data = bytearray(data)
    for _ in range(rng.choice((1, 1, 1, 2, 5))):
        at = rng.randint(0, len(data))
        stop = at + rng.choice((1, 1, 2, 8))
        new = [b"", data[at:stop] * 2, *[bytes([rng.choice((0, 1, 127, 128, 255))])] * 2]
        data[at:stop] = rng.choice([*new, rng.randbytes(len(data[at:stop]))])
    return bytes(data)


def text_of(pieces, rng):
    return "".join(rng.choices(pieces, k=rng.randint(0, 8)))
