"""The ends of the flush loop. Kafka, files and the demo differ only in these."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple, Protocol

from tidemine.events.batch import Events


class DeadLetter(NamedTuple):
    """A record that could not be read, as it arrived."""

    partition: int
    offset: int
    key: bytes | None
    value: bytes | None
    reason: str


@dataclass(frozen=True, slots=True)
class Intake:
    """What one read of a source gave."""

    events: Events
    offsets: Mapping[int, int]
    """For each partition, the next offset after all that has been handed over."""
    marks: Mapping[int, int] = field(default_factory=dict)
    """For each partition, the running maximum of time at that offset."""
    dead_letters: Sequence[DeadLetter] = ()
    skipped: int = 0
    """Records that a filter left out."""
    lost: int = 0
    """Offsets that retention deleted before they were read."""
    lag: int = 0
    """Records still waiting."""
    idle: bool = False
    """A live source is known to be caught up and had nothing to give, so time may pass."""


class Message(NamedTuple):
    key: bytes
    value: bytes


@dataclass(frozen=True, slots=True)
class Flush:
    """All that one flush writes: a sink commits the whole or nothing."""

    number: int
    messages: Sequence[Message]
    dead_letters: Sequence[DeadLetter]
    state: Sequence[tuple[bytes, bytes | None]]
    """Keys and values for the state topic; None is a tombstone."""
    offsets: Mapping[int, int]


class Source(Protocol):
    def read(self, limit: int, timeout: float) -> Intake | None:
        """At most `limit` events, waiting up to `timeout` seconds. None once the input has ended."""


class Sink(Protocol):
    def commit(self, flush: Flush) -> None: ...
