"""How a job is spread: the record that stands in its state topic in place of the windows.

Only the holder of the job's first transactional id writes it, so it changes with the state.
"""

from collections.abc import Callable
from hashlib import sha256
from threading import Lock
from typing import Any, Self, TypeVar
from uuid import UUID
from zlib import crc32

import msgspec

from tidemine.errors import SettingsError, StateError
from tidemine.kafka.client.cluster import EARLIEST, LATEST, Cluster
from tidemine.kafka.client.failures import Interrupted
from tidemine.kafka.input.source import replaced
from tidemine.settings.job import JobSettings
from tidemine.settings.kafka import JobTopics, RunSettings
from tidemine.settings.sources import flag
from tidemine.stream.checkpoint import WAY_OUT, Checkpoint, describe

FIRST = 0
"""The miner that lays the job out, writes its dead letters and holds its tuning."""
LAYOUT_KEY = b"roles"
BOOKMARK_KEY = b"batches"

_LIMITS = ("future_tolerance", "max_record_bytes", "max_nesting", "max_item_length", "max_items")
"""They decide which records are dead letters, and may change between runs."""

T = TypeVar("T")


class Layout(msgspec.Struct, frozen=True):
    id: UUID
    """New with every move to roles, so that the batches and offsets of another are ignored."""
    partitions: int
    input_topic_id: str
    offsets: dict[int, int]
    """Where the input stood when the job was laid out."""
    settings: dict[str, Any]
    closed: bool = False
    """One process has begun to take the job back."""

    def require_fit(self, cluster: Cluster, settings: RunSettings) -> None:
        """Refuses a replica that would make something else of the input."""
        Checkpoint(self.settings, proven=True).require_same_meaning(recorded(settings))
        self.require_same_topic(cluster, settings)

    def require_same_topic(self, cluster: Cluster, settings: RunSettings) -> None:
        if cluster.topic(settings.input_topic).id != self.input_topic_id:
            raise replaced(settings.input_topic)

    def require_same_limits(self, settings: RunSettings) -> None:
        ours = recorded(settings)
        for name in _LIMITS:
            if self.settings.get(name) != ours[name]:
                raise SettingsError(
                    f"{flag(name)} is {ours[name]} here and {self.settings.get(name)} for the "
                    "mine replicas: give both roles the same, and restart the mine replicas first"
                )

    def is_(self, other: "Layout | None") -> bool:
        return other is not None and other.id == self.id

    def with_(self, **changes: Any) -> Self:
        return msgspec.structs.replace(self, **changes)


class Bookmark(msgspec.Struct):
    """Where a miner goes on from. It is stored with the windows."""

    layout: UUID
    topic_id: str
    position: int
    """No batch before this offset is still needed."""
    gaps: dict[int, int] = {}
    """Offsets up to which input partitions are read from the input itself."""


def partition_of(segment: str | None, partitions: int) -> int:
    return FIRST if segment is None else crc32(segment.encode(errors="replace")) % partitions


def recorded(settings: RunSettings) -> dict[str, Any]:
    limits = {name: str(getattr(settings, name)) for name in _LIMITS}
    return describe(settings, settings.input_topic) | limits


def fingerprint(settings: RunSettings) -> str:
    """Of all that decides what is published, and not of how fast or where it is mined."""
    names = JobSettings.model_fields.keys() - {"flush_interval", "flush_size", "shards", "ray"}
    names |= {"recommendations_topic", "recommendations_k"}
    deciding = settings.model_dump(mode="json", include=names) | recorded(settings)
    deciding = {name: deciding[name] for name in deciding.keys() & names}
    topics = settings.input_topic, settings.results_topic
    return sha256(msgspec.json.encode([topics, deciding], order="sorted")).hexdigest()[:16]


def parse(value: bytes | None, kind: type[T]) -> T:
    try:
        return msgspec.json.decode(value or b"", type=kind)
    except (ValueError, msgspec.DecodeError):
        name = kind.__name__.lower()
        raise StateError(f"the stored state's {name} is damaged or missing: {WAY_OUT}") from None


class LayoutWatch:
    """Follows the state topic for all of a replica's threads, which bring their own clusters."""

    def __init__(self, job: JobTopics) -> None:
        self._topic = job.state_topic
        self._lock = Lock()
        self._topic_id, self._position = "", 0
        self._value: bytes | None = None

    def current(
        self, cluster: Cluster, check: Callable[[], None] | None = None, settled: bool = True
    ) -> Layout | None:
        """None unless the job runs on roles. `settled` waits for a change that is under way."""
        if (topic := cluster.describe(self._topic)) is None:
            return None
        first = cluster.offsets(self._topic, EARLIEST)[0]
        end = cluster.offsets(self._topic, LATEST, committed=not settled)[0]
        with self._lock:
            if topic.id != self._topic_id or first > self._position:
                self._topic_id, self._position, self._value = topic.id, first, None
            start, value = self._position, self._value
        for _, key, found in cluster.scan(self._topic, 0, start, end, check):
            value = found if key == LAYOUT_KEY else value
        with self._lock:
            if topic.id == self._topic_id and end > self._position:
                self._position, self._value = end, value
        layout = parse(value, Layout) if value else None
        return None if layout is None or layout.closed else layout


def gone() -> Interrupted:
    return Interrupted("the job's layout has changed")
