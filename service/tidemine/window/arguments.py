"""The Python API's arguments, checked and turned into arrays.

Baskets go from the caller's strings to a window's ids in one pass that runs no Python code. Only
when it fails are they read again, slowly, to say which one is wrong.
"""

from collections.abc import Iterable, Mapping
from contextlib import suppress
from datetime import date
from reprlib import repr as short
from typing import Any

import numpy as np

from tidemine.baskets import Baskets, Item, Longs
from tidemine.errors import InputError
from tidemine.events.frames import as_list, is_frame, one_hot
from tidemine.events.times import read_time
from tidemine.names import clean
from tidemine.window.vocabulary import Vocabulary, clean_all

_PLAIN_BASKETS = frozenset([list, tuple, set, frozenset])
_EPOCH_SIZES = np.array([10**11, 10**14, 10**17])
"""From these up, an epoch number is in milliseconds, microseconds and nanoseconds."""
_LATEST = 253_402_300_800 * 10**6
"""The year 10000."""


def read_baskets(given: Any, vocabulary: Vocabulary, max_items: int) -> Baskets:
    """Baskets in a vocabulary's ids, with -1 for a blank item."""
    if type(given) is not list and is_frame(given):
        (offsets, codes), labels = one_hot(given)
        ids = vocabulary.intern(read_names("columns", labels))
        baskets = Baskets(offsets, ids[codes])
    else:
        baskets = _from_lists(given if type(given) is list else _rows(given), vocabulary)
    if len(baskets.items) > max_items:
        _check_lengths(baskets, max_items)
    return baskets


def read_names(argument: str, given: Any) -> list[Item | None]:
    """Trimmed names, with None for one that is blank."""
    values = _listed(argument, given)
    with suppress(InputError):
        return clean_all(values)
    names = []
    for place, value in enumerate(values):
        try:
            names.append(clean(value))
        except InputError as error:
            raise InputError(f"In {argument}[{place}], {error}.") from None
    return names


def read_keys(argument: str, given: Any) -> list[Item]:
    """Ids or sessions, none of which may be blank."""
    names: list[Any] = read_names(argument, given)
    if None in names:
        raise InputError(f"{argument}[{names.index(None)}] is missing or blank.")
    return names


def read_times(given: Any) -> Longs:
    """Microseconds since the epoch, from datetimes, ISO 8601 text or epoch numbers."""
    if getattr(getattr(given, "dtype", None), "kind", None) == "M":
        # Asking for the type makes pandas give zoned times in UTC, and not as objects.
        values = np.asarray(given, "datetime64[us]")
    elif hasattr(given, "dtype") and np.ndim(given) == 1:
        values = np.asarray(given)
    else:
        listed = _listed("times", given)
        if set(map(type, listed)) not in ({int}, {float}):
            return _read_singly(listed)
        values = np.array(listed)
    if values.ndim == 1 and values.dtype.kind in "Mif":
        times = _from_numbers(values)
        if (np.abs(times.astype(np.float64)) < _LATEST).all():
            return times.astype(np.int64)
    return _read_singly(_listed("times", values))


def _listed(argument: str, given: Any) -> list[Any]:
    is_column = isinstance(given, Iterable) and getattr(given, "ndim", 1) > 0
    if not is_column or isinstance(given, str | bytes | bytearray | Mapping) or is_frame(given):
        raise InputError(f"{argument} must be a list, not {type(given).__name__} {short(given)}.")
    return as_list(given)


def _rows(given: Any) -> list[Any]:
    # Such a matrix could be read as the items 0 and 1, but that is hardly ever what was meant.
    one_hot_matrix = hasattr(given, "tocsr") or (
        isinstance(given, np.ndarray)
        and given.ndim == 2
        and given.size > 0
        and given.dtype.kind in "biuf"
        and np.isin(given, (0, 1)).all()
    )
    if one_hot_matrix:
        raise InputError("A one-hot matrix has no names for its items: put it in a DataFrame.")
    return _listed("baskets", given)


def _from_lists(baskets: list[Any], vocabulary: Vocabulary) -> Baskets:
    try:
        while (numbered := vocabulary.read(baskets)) is None:
            baskets = _as_lists(baskets)
    except InputError:
        for row, basket in enumerate(baskets):
            read_names(f"baskets[{row}]", basket)
        raise
    return numbered


def _as_lists(baskets: list[Any]) -> list[list[Any]]:
    if _PLAIN_BASKETS.issuperset(map(type, baskets)):
        return list(map(list, baskets))
    return [_listed(f"baskets[{row}]", basket) for row, basket in enumerate(baskets)]


def _check_lengths(baskets: Baskets, max_items: int) -> None:
    offsets, items = baskets
    for row in np.flatnonzero(offsets[1:] - offsets[:-1] > max_items).tolist():
        length = np.count_nonzero(np.unique(items[offsets[row] : offsets[row + 1]]) >= 0)
        if length > max_items:
            raise InputError(
                f"baskets[{row}] has {length:,} different items, and max_items is {max_items:,}."
            )


def _from_numbers(values: np.ndarray) -> np.ndarray:
    """As in events, the size of an epoch number tells its unit."""
    if values.dtype.kind == "M":
        return values.astype("datetime64[us]").view(np.int64)
    units = _EPOCH_SIZES.searchsorted(np.abs(values, dtype=np.float64), side="right")
    times: np.ndarray = values * np.array([10**6, 10**3, 1, 1])[units]
    times[(units == 3) & np.isfinite(times)] //= 1000
    return times.round()


def _read_singly(values: list[Any]) -> Longs:
    times = np.empty(len(values), np.int64)
    for row, value in enumerate(values):
        try:
            times[row] = read_time(
                value.isoformat() if isinstance(value, date) else str(value), None
            )
        except ValueError:
            raise InputError(
                f"times[{row}] is {short(value)}, not a datetime, ISO 8601 text or an epoch number."
            ) from None
    return times
