"""Checks on the columns that a caller gives beside the baskets."""

from collections.abc import Sized

import numpy as np

from tidemine.baskets import Longs
from tidemine.errors import InputError
from tidemine.settings.window import FUTURE_TOLERANCE, MICROSECOND


def check_length(argument: str, values: Sized, count: int) -> None:
    if len(values) != count:
        raise InputError(
            f"{argument}= needs one value for each basket, but has {len(values)} for {count}."
        )


def check_future(times: Longs, clock: int) -> None:
    ahead = np.flatnonzero(times > clock + FUTURE_TOLERANCE // MICROSECOND)
    if len(ahead):
        moment = np.datetime64(times.item(ahead[0]) // 10**6, "s")
        raise InputError(
            f"times[{ahead[0]}] is {moment} UTC, over five minutes ahead of the clock, and would "
            "expire the window early. A time without a zone is read as UTC."
        )
