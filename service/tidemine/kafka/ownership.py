"""Picks a job's one owner: the member of its consumer group that holds the state partition.

The group only chooses. Safety comes from the transactional id, by which each new owner fences the
last. A membership lasts for one term at most, so a replica fences only on a fresh assignment.
"""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from threading import Event, Thread
from typing import Any

from kafka import ConsumerRebalanceListener, KafkaConsumer
from kafka.coordinator.assignors.sticky.sticky_assignor import StickyPartitionAssignor

from tidemine.kafka import internals
from tidemine.kafka.failures import Interrupted
from tidemine.kafka.options import Options
from tidemine.settings.kafka import JobTopics

_NO_GENERATION = -1
_METADATA_SECONDS = 10


class Membership(ConsumerRebalanceListener):  # type: ignore[misc]
    """Polled from its own thread, so that no restore or flush keeps the group waiting."""

    def __init__(self, consumer: Any, patience: float) -> None:
        self.joined = Event()
        self.chosen = Event()
        self.leaving = Event()
        self._consumer = consumer
        self._patience = patience
        self._checked = time.monotonic()
        self._ended: Exception | None = None

    def check(self) -> None:
        """Raises once the term is over. A replica that stops calling this gives up the job."""
        self._checked = time.monotonic()
        if self._ended:
            raise self._ended

    def on_partitions_assigned(self, assigned: set[Any]) -> None:
        if assigned:
            self._consumer.pause(*assigned)
            self.chosen.set()
        elif self.chosen.is_set():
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
        except Exception as error:
            self._ended = error
        finally:
            self._consumer.close(autocommit=False, timeout_ms=1000)

    def on_partitions_lost(self, lost: set[Any]) -> None:
        self._ended = Interrupted("the group evicted this replica")


@contextmanager
def member(options: Options, job: JobTopics) -> Iterator[Membership]:
    """Join the job's group, and leave it on the way out so that a standby takes over at once."""
    strategy = {"partition_assignment_strategy": [StickyPartitionAssignor]}
    consumer = internals.connect(KafkaConsumer, options, group_id=job.name, **strategy)
    membership = Membership(consumer, options.seconds("max_poll_interval_ms"))
    consumer.subscribe([job.state_topic], listener=membership)
    thread = Thread(target=membership.keep, name="membership", daemon=True)
    thread.start()
    try:
        yield membership
    finally:
        membership.leaving.set()
        thread.join()
