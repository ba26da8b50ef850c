"""Our batch reader against the client's own unpacking."""

import struct
from types import SimpleNamespace

import pytest
from crc32c import crc32c
from hypothesis import given
from hypothesis import strategies as st
from kafka import TopicPartition
from kafka.consumer.fetcher import Fetcher
from kafka.protocol.consumer import IsolationLevel
from kafka.record import MemoryRecords
from kafka.record.default_records import DefaultRecordBatchBuilder
from kafka.record.legacy_records import LegacyRecordBatchBuilder

from tidemine.errors import InputError
from tidemine.kafka.client.record_batches import joined, unpack

pytestmark = pytest.mark.kernels

APPEND_TIME, CONTROL = 8, 32
ROOM = 1 << 30

blobs = st.none() | st.binary(max_size=9) | st.just(b"compressible " * 40)
records = st.tuples(st.integers(1, 3), st.integers(0, 2**41), blobs, blobs, st.booleans())
steps = st.one_of(
    st.tuples(st.integers(0, 2), st.sampled_from(["commit", "abort"])),
    st.tuples(
        st.integers(-1, 2),
        st.tuples(st.lists(records, max_size=4), st.integers(0, 4), st.sampled_from([0, 8])),
    ),
)


def sealed(packed):
    struct.pack_into(">I", packed, 17, crc32c(packed[21:]))
    return bytes(packed)


def batch(base, rows, codec=0, producer=-1, flags=0, removed=0):
    """Rows are (offset delta, time, key, value, headers). The last `removed` were compacted."""
    builder = DefaultRecordBatchBuilder(2, codec, producer >= 0, producer, 0, 0, ROOM)
    for row in rows:
        builder.append(*row)
    packed = builder.build()
    struct.pack_into(">q", packed, 0, base)
    packed[22] |= flags
    struct.pack_into(">i", packed, 23, (rows[-1][0] if rows else 0) + removed)
    return sealed(packed)


def marker(offset, producer, commit):
    return batch(
        offset, [(0, 1, struct.pack(">hh", 0, commit), bytes(6), [])], 0, producer, CONTROL
    )


def log_of(script):
    """Batches as (last offset, bytes), and aborted transactions as (producer, first, last)."""
    batches, aborted, begun, offset = [], [], {}, 0
    for producer, action in script:
        if isinstance(action, str):
            if producer in begun:
                aborted += [(producer, begun[producer], offset)] * (action == "abort")
                del begun[producer]
                batches.append((offset, marker(offset, producer, action == "commit")))
                offset += 1
            continue
        listed, codec, flags = action
        rows, delta = [], -1
        for gap, time, key, value, headed in listed:
            delta += gap
            rows.append((delta, time, key, value, [("h", b"v")] * headed))
        begun.setdefault(producer, offset)
        last = offset + max(delta, 0) + len(rows) % 2
        batches.append((last, batch(offset, rows, codec, producer, flags, len(rows) % 2)))
        offset = last + 1
    return batches, aborted


def listed(run):
    columns = run.offsets.tolist(), run.timestamps.tolist(), run.keys.tolist(), run.values.tolist()
    return list(zip(*columns, strict=True))


@given(st.lists(steps, max_size=14), st.integers(0, 12), st.integers(0, 70))
def test_it_agrees_with_the_client(script, position, cut_short):
    batches, transactions = log_of(script)
    packed = b"".join(packed for last, packed in batches if last >= position)
    packed = packed[: max(0, len(packed) - cut_short)]
    aborted = [(producer, first) for producer, first, last in transactions if last >= position]
    theirs = Fetcher.PartitionRecords(
        position,
        TopicPartition("t", 0),
        MemoryRecords(packed),
        isolation_level=IsolationLevel.READ_COMMITTED,
        aborted_transactions=[SimpleNamespace(producer_id=p, first_offset=f) for p, f in aborted],
    )
    expected = [(r.offset, r.timestamp, r.key, r.value) for r in theirs.take()]
    run = unpack(packed, position, aborted, ROOM)
    assert listed(run) == expected
    assert run.position == theirs.next_fetch_offset
    both = joined([run, run])
    assert both.values.tolist() == 2 * run.values.tolist()
    assert both.keys.tolist() == 2 * run.keys.tolist()


def test_a_marker_that_compaction_emptied_is_passed_where_the_client_raises():
    packed = batch(0, [], producer=7, flags=CONTROL) + batch(
        1, [(0, 5, b"k", b"v", [])], producer=7
    )
    assert listed(unpack(packed, 0, [], ROOM)) == [(1, 5, b"k", b"v")]
    where, committed = TopicPartition("t", 0), IsolationLevel.READ_COMMITTED
    with pytest.raises(RuntimeError):
        Fetcher.PartitionRecords(0, where, MemoryRecords(packed), isolation_level=committed).take()


def test_decompression_stops_at_the_room_and_goes_on_from_there():
    batches = [batch(offset, [(0, 1, None, bytes(1000), [])], codec=4) for offset in range(5)]
    run = unpack(b"".join(batches), 0, [], room=1500)
    assert (run.offsets.tolist(), run.position) == ([0, 1], 2)


def test_a_flipped_bit_fails_the_checksum():
    packed = bytearray(batch(0, [(0, 1, None, b"value", [])]))
    packed[-3] ^= 1
    with pytest.raises(InputError, match="checksum"):
        unpack(bytes(packed), 0, [], ROOM)


@given(st.binary(min_size=7, max_size=30), st.integers(-1, 4))
def test_nonsense_under_a_good_checksum_is_never_read_past_its_batch(body, count):
    packed = bytearray(batch(0, []) + body)
    struct.pack_into(">i", packed, 8, len(packed) - 12)
    struct.pack_into(">i", packed, 57, count)
    try:
        run = unpack(sealed(packed), 0, [], ROOM)
    except InputError as error:
        assert "malformed" in str(error)
    else:
        for spans in (run.keys, run.values):
            assert (spans.starts + spans.lengths <= len(packed)).all()


def test_the_format_before_kafka_0_11_is_named():
    builder = LegacyRecordBatchBuilder(1, 0, ROOM)
    builder.append(0, 1, None, bytes(100))
    with pytest.raises(InputError, match="older than Kafka"):
        unpack(bytes(builder.build()), 0, [], ROOM)
