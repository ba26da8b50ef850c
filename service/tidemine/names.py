"""What a caller's value means as an item, an id or a session."""

from numbers import Integral
from reprlib import repr as short

import numpy as np

from tidemine.baskets import Item
from tidemine.errors import InputError


def clean(value: object) -> Item | None:
    """The name that a caller's value stands for, or None for a missing or blank one."""
    if isinstance(value, str):
        return str.strip(value) or None
    if isinstance(value, Integral) and not isinstance(value, bool | np.timedelta64):
        return int(value)
    # pandas.NA is known by name, since pandas may not be installed.
    if value is None or type(value).__name__ == "NAType":
        return None
    if isinstance(value, float | np.floating):
        return _whole(value)
    raise InputError(f"{short(value)} is a {type(value).__name__}, not a str or an int")


def numbers_first(name: Item) -> tuple[bool, Item]:
    """A key by which names of both kinds can be sorted."""
    return isinstance(name, str), name


def _whole(value: float | np.floating) -> int | None:
    """pandas turns a column of integers into floats as soon as one of them is missing."""
    if np.isnan(value):
        return None
    if not float(value).is_integer():
        raise InputError(f"{value} is a float, not a str or a whole number")
    if abs(value) >= 2 ** (np.finfo(type(value)).nmant + 1):
        raise InputError(
            f"{value} is a float so large that it may have lost digits: read it as text or Int64"
        )
    return int(value)
