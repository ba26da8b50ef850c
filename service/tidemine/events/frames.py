"""Columns and one-hot frames of pandas and Polars, read without importing either library."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from tidemine.baskets import Baskets, Longs
from tidemine.errors import InputError


def is_frame(value: object) -> bool:
    return hasattr(value, "columns") and hasattr(value, "dtypes")


def as_list(column: Any) -> list[Any]:
    """A column's values as Python objects, by the library's own bulk conversion if it has one."""
    for method in ("tolist", "to_list", "to_pylist"):
        if hasattr(column, method):
            return list(getattr(column, method)())
    return list(column)


def one_hot(frame: Any) -> tuple[Baskets, list[object]]:
    """Each row's set columns, as places in the list of column labels. A missing value is unset."""
    labels, rows = [], [np.zeros(0, np.int64)]
    for label, column in _columns(frame):
        labels.append(label)
        rows.append(_set_rows(label, column))
    owners = np.concatenate(rows)
    codes = np.repeat(np.arange(len(labels), dtype=np.int32), [len(part) for part in rows[1:]])
    offsets = np.concatenate([[0], np.bincount(owners, minlength=len(frame)).cumsum()])
    return Baskets(offsets, codes[np.argsort(owners, kind="stable")]), labels


def _columns(frame: Any) -> Iterator[tuple[object, Any]]:
    if hasattr(frame, "iter_columns"):
        return ((column.name, column) for column in frame.iter_columns())
    return ((label, column.array) for label, column in frame.items())


def _set_rows(label: object, column: Any) -> Longs:
    if hasattr(column, "sp_index") and not len(_ones(label, np.array([column.fill_value]))):
        rows: Longs = column.sp_index.to_int_index().indices[_ones(label, column.sp_values)]
        return rows
    if hasattr(column, "isna") and np.asarray(column).dtype == object:
        # pandas.NA cannot be compared, so it has to go first.
        return _ones(label, column.to_numpy(object, na_value=None))
    return _ones(label, np.asarray(column))


def _ones(label: object, values: np.ndarray) -> Longs:
    if values.dtype == np.bool_ and values.ndim == 1:
        return np.flatnonzero(values)
    if values.dtype == object and all(np.isscalar(v) or v is None for v in values):
        values = np.array([0 if value is None else value for value in values])
    if values.dtype.kind not in "biuf" or values.ndim != 1:
        raise InputError(
            f"Column {label!r} does not hold True and False or 1 and 0, as a one-hot frame does. "
            "For a column of lists of items, pass that column alone."
        )
    others = values[(values != 0) & (values != 1) & ~np.isnan(values)]
    if len(others):
        raise InputError(
            f"Column {label!r} holds {others[0]}, but a one-hot frame holds True and False or 1 "
            "and 0. Leave out columns that are not items, and pass quantities as `frame > 0`."
        )
    return np.flatnonzero(values == 1)
