"""Codes that stand for names: which of them a batch uses, and the names that they stand for."""

from collections.abc import Sequence

import numpy as np

from tidemine.baskets import Ints, Item
from tidemine.jit import kernel


def pick(names: Sequence[Item], codes: np.ndarray) -> list[Item]:
    return [names[code] for code in codes.tolist()]


@kernel
def distinct(codes: Ints, bound: int) -> tuple[Ints, Ints]:
    """The distinct codes as they first occur, and each code's place among those.

    It costs by the codes and not by their `bound`: the table is never cleared, and an entry is
    believed only if the list agrees with it.
    """
    table = np.empty(bound, np.int32)
    used = np.empty(len(codes), np.int32)
    places = np.empty(len(codes), np.int32)
    count = 0
    for i in range(len(codes)):
        code = codes[i]
        place = table[code]
        if not (0 <= place < count and used[place] == code):
            place = table[code] = count
            used[count] = code
            count += 1
        places[i] = place
    return used[:count], places
