"""Follows an output topic from its latest snapshots, which it finds by reading backwards."""

import logging
from collections.abc import Iterator
from math import inf
from threading import Event

import msgspec

from tidemine.errors import InputError, SettingsError
from tidemine.kafka.cluster import EARLIEST, LATEST, Cluster
from tidemine.kafka.failures import Interrupted, explained
from tidemine.stream.reader import Reader

log = logging.getLogger(__name__)

_FIRST_STRIDE = 8
_WAIT = 0.1


class _Glimpse(msgspec.Struct):
    """As much of a message as places it. Its rows are skipped without being built."""

    flush: int
    full: bool = False


class Follower:
    """Keeps `reader` up to date, as far as flush number `until`."""

    def __init__(self, cluster: Cluster, topic: str, until: float = inf) -> None:
        if cluster.describe(topic) is None:
            raise SettingsError(f"there is no topic {topic}: check --name, or start the job")
        self.reader = Reader()
        self._cluster, self._topic, self._until = cluster, topic, until
        firsts, ends = cluster.offsets(topic, EARLIEST), cluster.offsets(topic, LATEST)
        self._positions = {p: self._last_snapshots(p, firsts[p], end) for p, end in ends.items()}

    def catch_up(self, committed: bool = True) -> None:
        """Read what is committed by now or, without `committed`, all that has been sent."""
        for partition, end in self._cluster.offsets(self._topic, LATEST, committed).items():
            start = self._positions.get(partition, 0)
            for _, _, value in self._cluster.scan(self._topic, partition, start, end):
                if value and (self._until == inf or self._glimpse(value).flush <= self._until):
                    self.reader.read(value)
            self._positions[partition] = max(start, end)

    def follow(self, stop: Event) -> Iterator[Reader]:
        """The reader, several times a second until `stop` is set, and on through any outage."""
        away = False
        while not stop.is_set():
            yield self.reader
            try:
                with explained():
                    self._read_round()
                away = False
            except Interrupted as error:
                if not away:
                    log.warning("%s; retrying", error)
                away = True
                stop.wait(_WAIT)

    def _read_round(self) -> None:
        cluster, topic = self._cluster, self._topic
        positions = {p: self._positions.get(p, 0) for p in cluster.topic(topic).leaders}
        for partition, fetched in cluster.fetch(topic, positions, _WAIT).items():
            if fetched is None:
                # The reader sees the gap, says so, and waits for the next snapshot.
                self._positions[partition] = cluster.offsets(topic, EARLIEST)[partition]
                continue
            for value in filter(None, fetched.run.values.tolist()):
                self.reader.read(value)
            self._positions[partition] = fetched.run.position

    def _last_snapshots(self, partition: int, first: int, end: int) -> int:
        start, flush = end, None
        for offset, glimpse in self._backwards(partition, first, end):
            if flush is not None and glimpse.flush != flush:
                break
            if glimpse.full and glimpse.flush <= self._until:
                flush = glimpse.flush
            start = offset
        return start

    def _backwards(self, partition: int, first: int, end: int) -> Iterator[tuple[int, _Glimpse]]:
        stride = _FIRST_STRIDE
        while end > first:
            start = max(first, end - stride)
            records = self._cluster.scan(self._topic, partition, start, end)
            yield from reversed([(at, self._glimpse(value)) for at, _, value in records if value])
            end, stride = start, 2 * stride

    def _glimpse(self, value: bytes) -> _Glimpse:
        try:
            return msgspec.json.decode(value, type=_Glimpse)
        except (ValueError, msgspec.MsgspecError, RecursionError) as error:
            raise InputError(f"{self._topic} is not tidemine's output ({error})") from None
