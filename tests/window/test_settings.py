from datetime import timedelta

import numpy as np
import pytest

from tidemine.errors import SettingsError
from tidemine.settings.validation import validated
from tidemine.settings.window import WindowSettings


@pytest.mark.parametrize(
    ("given", "meant"),
    [
        ("50000", 50_000),
        (" 50_000 ", 50_000),
        (np.int64(7), 7),
        ("all", None),
        ("ALL", None),
        ("100ms", timedelta(milliseconds=100)),
        ("1.5s", timedelta(seconds=1.5)),
        ("5m", timedelta(minutes=5)),
        ("1h30m", timedelta(minutes=90)),
        ("30d", timedelta(days=30)),
        ("2w", timedelta(days=14)),
        (timedelta(hours=1), timedelta(hours=1)),
    ],
)
def test_window(given, meant):
    assert WindowSettings(window=given).window == meant


@pytest.mark.parametrize(
    "given",
    [0, -1, True, 2.5, 10**12, "", "0s", "-1h", "1M", "1y", "hour", "9" * 15 + "w", timedelta(-1)],
)
def test_bad_window_is_named(given):
    with pytest.raises(SettingsError, match=r"^window must be"):
        validated(WindowSettings, {"window": given})


def test_duration_needs_a_unit_unless_it_is_zero():
    assert WindowSettings(session_gap="0").session_gap == timedelta(0)
    with pytest.raises(SettingsError, match="session_gap must be a length of time with its unit"):
        validated(WindowSettings, {"session_gap": "30"})
