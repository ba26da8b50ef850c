"""Picks who does what: each partition goes to one member of a consumer group.

The group only chooses. Safety comes from the transactional id, by which each new owner fences the
last. A membership ends with its first eviction, so a replica fences only while it is a member.
"""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from threading import Event, Thread
from typing import Any

from kafka import ConsumerRebalanceListener, KafkaConsumer
from kafka.coordinator.assignors.sticky.sticky_assignor import StickyPartitionAssignor
from kafka.errors import InconsistentGroupProtocolError

from tidemine.errors import SettingsError
from tidemine.kafka.client import internals
from tidemine.kafka.client.failures import Interrupted
from tidemine.kafka.client.options import Options

_NO_GENERATION = -1
_METADATA_SECONDS = 10


class Membership(ConsumerRebalanceListener):  # type: ignore[misc]
    """Polled from its own thread, so that no restore or flush keeps the group waiting."""

    def __init__(self, consumer: Any, patience: float, sole: bool) -> None:
        """With `sole` there is one partition, and losing it ends the membership."""
        self.held: frozenset[int] = frozenset()
        self._sole = sole
        self.joined = Event()
        self.chosen = Event()
        self.leaving = Event()
        self._consumer = consumer
        self._patience = patience
        self._checked = time.monotonic()
        self._ended: Exception | None = None

    def check(self) -> None:
        """Raises once the term is over. A replica that stops calling this gives up the job."""
        self.keep_alive()
        if self._ended:
            raise self._ended

    def keep_alive(self) -> None:
        self._checked = time.monotonic()

    def holds(self, partition: int) -> bool:
        return partition in self.held and not (self._ended or self.leaving.is_set())

    def on_partitions_assigned(self, assigned: set[Any]) -> None:
        self.held = frozenset(each.partition for each in assigned)
        if assigned:
            self._consumer.pause(*assigned)
            self.chosen.set()
        elif self._sole and self.chosen.is_set():
            self._ended = Interrupted("the group gave the job to another replica")
        self.joined.set()

    def on_partitions_revoked(self, revoked: set[Any]) -> None:
        """Every rebalance starts so. The owner goes on, as the sticky assignor will keep it."""

    def keep(self) -> None:
        try:
            internals.await_metadata(self._consumer, _METADATA_SECONDS)
            while not self.leaving.is_set() and not self._ended:
                self._consumer.poll(timeout_ms=100)
                generation = self._consumer.group_metadata().generation_id
                if self.chosen.is_set() and generation == _NO_GENERATION:
                    self.on_partitions_lost(set())
                if time.monotonic() - self._checked > self._patience:
                    raise Interrupted("made no progress within max_poll_interval_ms")
        except InconsistentGroupProtocolError:
            self._ended = SettingsError(
                "the job's running replicas have another --role or other settings than this one: "
                "give it the same, or stop them all first (one that crashed stays in the group "
                "until its session times out)"
            )
        except Exception as error:
            self._ended = error
        finally:
            self._consumer.close(autocommit=False, timeout_ms=1000)

    def on_partitions_lost(self, lost: set[Any]) -> None:
        self._ended = Interrupted("the group evicted this replica")


@contextmanager
def member(
    options: Options, group: str, topic: str, terms: str | None = None
) -> Iterator[Membership]:
    """Join a group, and leave it on the way out so that the others take over at once.

    Replicas that share a topic name their `terms`, which become the name of the group's protocol.
    So the broker itself turns away one that has others.
    """
    assignor = StickyPartitionAssignor()
    assignor.name = terms or assignor.name
    strategy = {"partition_assignment_strategy": [assignor]}
    consumer = internals.connect(KafkaConsumer, options, group_id=group, **strategy)
    membership = Membership(consumer, options.seconds("max_poll_interval_ms"), terms is None)
    consumer.subscribe([topic], listener=membership)
    thread = Thread(target=membership.keep, name="membership", daemon=True)
    thread.start()
    try:
        yield membership
    finally:
        membership.leaving.set()
        thread.join()
