import re
from datetime import UTC, datetime, timedelta, timezone

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.events.reading import CLOCK, SECOND, decode, events_of, reason_for
from tidemine.events.records import Spans
from tidemine.events.times import UNREAD, read_common, read_time

pytestmark = pytest.mark.kernels

NOON = 1_706_702_400 * SECOND
"""2024-01-31 12:00 UTC."""
HOUR = 3600 * SECOND


def time_of(value, **more):
    return events_of([{"items": [], "t": value}], time_field="t", **more)[0].time


@pytest.mark.parametrize(
    ("value", "after_noon"),
    [
        ("2024-01-31T12:00:00Z", 0),
        ("2024-01-31t12:00:00z", 0),
        ("2024-01-31 12:00:00", 0),
        (" 2024-01-31T12:00:00 ", 0),
        ("2024-01-31T12:00", 0),
        ("2024-01-31T17:30:00+05:30", 0),
        ("2024-01-31T07:00:00-0500", 0),
        ("2024-01-31 13:00:00+01", 0),
        ("2024-01-31 12:00:00.5 UTC", 500_000),
        ("2024-01-31T12:00:00.123456789Z", 123_456),
        ("20240131T120000Z", 0),
        ("2024-W05-3T12:00", 0),
        ("2024-01-31", -12 * HOUR),
        ("2024-01-31+01:00", -13 * HOUR),
        (20240131, -12 * HOUR),
        (202401311200, 0),
        ("20240131120001", SECOND),
        ("20240131120000.5", 500_000),
        ("2024/1/31 9:00", -3 * HOUR),
        (1706702400, 0),
        ("1706702400", 0),
        (1706702400.25, 250_000),
        (1706702400001, 1000),
        ("1706702400000.5", 500),
        (1706702400000001, 1),
        (1706702400000001999, 1),
        ("1.7067024e9", 0),
    ],
)
def test_forms_that_need_no_format(value, after_noon):
    assert time_of(value) == NOON + after_noon


def test_formats():
    assert time_of("31/01/2024 12:00", time_format="%d/%m/%Y %H:%M") == NOON
    assert time_of("31/Jan/2024:13:00:00 +0100", time_format="%d/%b/%Y:%H:%M:%S %z") == NOON
    assert time_of(1500, time_format="ms") == 1_500_000
    assert time_of(20240131, time_format="s") == 20240131 * SECOND
    value = {"items": [], "t": "2024-01-31"}
    assert "does not fit" in reason_for(value, time_field="t", time_format="%d/%m/%Y")


def test_a_time_that_spans_fields():
    event = {"items": [], "y": 2024, "m": 1, "d": 31, "date": "2024-01-31", "clock": "12:00:00"}
    for fields, time_format, time in [
        (["y", "m", "d"], None, NOON - 12 * HOUR),
        (["d", "m", "y"], "%d %m %Y", NOON - 12 * HOUR),
        (["date", "clock"], None, NOON),
    ]:
        assert events_of([event], time_field=fields, time_format=time_format)[0].time == time
    assert "no field 'hour'" in reason_for(event, time_field=["date", "hour"])


@pytest.mark.parametrize(
    ("text", "pattern"),
    [("01/02/2024", "%d/%m/%Y"), ("12/1/10 8:26", "%m/%d/%y %H:%M"), ("25.12.2024", "%d.%m.%Y")],
)
def test_day_and_month_order_is_never_guessed(text, pattern):
    assert repr(pattern) in reason_for({"items": [], "t": text}, time_field="t")
    assert time_of(text, time_format=pattern) > 0


@pytest.mark.parametrize(
    ("texts", "patterns"),
    [
        (["31/01/2024"], ["%d/%m/%Y"]),
        (["01/02/2024", "01/31/2024"], ["%m/%d/%Y"]),
        (["01/02/2024", "31/01/2024", "01/31/2024"], ["%d/%m/%Y", "%m/%d/%Y"]),
        (["31/31/2024"], []),
    ],
)
def test_only_the_orders_that_fit_the_dates_are_offered(texts, patterns):
    decoded = decode([{"items": [], "t": text} for text in texts], time_field="t")
    assert re.findall(r"'(%.*?)'", decoded.rejected[0][1]) == patterns


@pytest.mark.parametrize(
    "value", ["soon", "2023-02-29T00:00:00", "2024-01-31T25:00:00", True, "1e99", 10**40, "", None]
)
def test_what_is_not_a_time(value):
    assert "--time-f" in reason_for({"items": [], "t": value}, time_field="t")


def test_the_far_future_is_refused_and_the_near_future_is_not():
    times = ["2099-01-01T00:00:00Z", CLOCK + 300 * SECOND, CLOCK + 301 * SECOND]
    values = [{"items": [], "t": time} for time in times]
    decoded = decode(values, time_field="t")
    assert decoded.rows.tolist() == [1]
    assert "2099-01-01" in decoded.rejected[0][1]
    assert decode(values, time_field="t", future_tolerance="1h").rows.tolist() == [1, 2]


def test_the_record_timestamp_is_the_default():
    decoded = decode([{"items": []}] * 4, timestamps=[5, -1, CLOCK // 1000 + 10**6, 2**63 - 1])
    assert decoded.events.times.tolist() == [5000, CLOCK]


@given(
    st.datetimes(datetime(1970, 1, 1), datetime(2099, 12, 31)),
    st.integers(-1439, 1439),
    st.sampled_from(["seconds", "milliseconds", "microseconds"]),
)
def test_the_kernel_reads_iso_as_python_does(moment, minutes, precision):
    text = moment.replace(tzinfo=timezone(timedelta(minutes=minutes))).isoformat("T", precision)
    since = datetime.fromisoformat(text) - datetime(1970, 1, 1, tzinfo=UTC)
    assert read_common(Spans.of([text.encode()]), None)[0] == since // timedelta(microseconds=1)


@settings(max_examples=500)
@given(
    st.from_regex(r"[0-9]{0,21}(\.[0-9]{0,9})?", fullmatch=True)
    | st.from_regex(
        r"(19|20|21)[0-9]{2}-[01][0-9]-[0-3][0-9][T x]"
        r"[0-2][0-9]:[0-6][0-9]:[0-6][0-9][0-9.:Z+-]{0,8}",
        fullmatch=True,
    ),
    st.sampled_from([None, "s", "ms", "us", "ns"]),
)
def test_whatever_the_kernel_reads_python_reads_alike(text, unit):
    time = read_common(Spans.of([text.encode()]), unit)[0]
    assert time == UNREAD or time == read_time(text, unit)
