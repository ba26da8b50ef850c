"""A replica's life: stand by, restore, run, and after any interruption start over.

Nothing in memory outlives a term. Whatever ended it, the next one starts from what was committed.
"""

import time
from collections.abc import Callable
from threading import Event

from tidemine.errors import StateError
from tidemine.events.decoder import Decoder
from tidemine.kafka import topics
from tidemine.kafka.cluster import Cluster, connected
from tidemine.kafka.failures import Interrupted
from tidemine.kafka.lists import mirror_of, withdrawals
from tidemine.kafka.options import Options
from tidemine.kafka.ownership import Membership, member
from tidemine.kafka.sink import KafkaSink, Outgoing, writing
from tidemine.kafka.source import KafkaSource, replaced, starting_offsets
from tidemine.kafka.state import ORIGIN_KEY, Origin, live_records, stored
from tidemine.kafka.watchdog import Watchdog
from tidemine.settings.kafka import RunSettings
from tidemine.stream.checkpoint import WAY_OUT
from tidemine.stream.job import Job
from tidemine.stream.loop import run_loop
from tidemine.stream.monitor import Monitor, Status
from tidemine.stream.ports import Flush, SystemClock

_FIRST_BACKOFF, _LONGEST_BACKOFF = 0.1, 2.0
_PROBE_SECONDS = 2.0


class Replica:
    def __init__(self, settings: RunSettings, monitor: Monitor, stop: Event) -> None:
        self._settings, self._monitor, self._stop = settings, monitor, stop
        self._options = Options(settings)
        self._backoff = _FIRST_BACKOFF

    def serve(self) -> None:
        """Until `stop` is set. Raises only what a person must put right."""
        while not self._stop.is_set():
            try:
                with connected(self._options) as cluster:
                    self._term(cluster)
            except Interrupted as error:
                self._monitor.enter(Status.DISCONNECTED, str(error))
                self._stop.wait(self._backoff)
                self._backoff = min(2 * self._backoff, _LONGEST_BACKOFF)
        self._monitor.enter(Status.STOPPING)

    def _term(self, cluster: Cluster) -> None:
        settings, monitor = self._settings, self._monitor
        cluster.topic(settings.input_topic)
        room = topics.prepare(cluster, settings)
        with member(self._options, settings) as membership:
            if not self._stand_by(cluster, membership):
                return
            monitor.enter(Status.RESTORING)
            watchdog = Watchdog(monitor, self._stop, membership.check)
            with writing(self._options, settings, watchdog) as writer:
                job, first = self._restore(cluster, membership.check)
                topic = settings.input_topic
                offsets = job.offsets or starting_offsets(cluster, topic, settings.start)
                source = KafkaSource(
                    cluster, topic, Decoder(settings), watchdog, offsets, job.marks
                )
                sink = KafkaSink(writer, settings, room, first)
                with monitor.jobs.holding(job.desk):
                    monitor.enter(Status.RUNNING)
                    run_loop(job, source, sink, SystemClock(), self._stop, self._committed)

    def _stand_by(self, cluster: Cluster, membership: Membership) -> bool:
        """True once the group has chosen this replica; False if it is stopped first."""
        probed = time.monotonic()
        while not membership.chosen.wait(0.1):
            membership.check()
            if self._stop.is_set():
                return False
            if time.monotonic() > probed + _PROBE_SECONDS:
                # The group's client retries in silence, and /readyz must tell of an outage.
                cluster.describe(self._settings.state_topic)
                probed = time.monotonic()
                if not membership.joined.is_set():
                    self._monitor.enter(Status.STARTING, "waiting for the consumer group")
            if membership.joined.is_set() and not membership.chosen.is_set():
                self._monitor.enter(Status.STANDBY)
        return not self._stop.is_set()

    def _restore(self, cluster: Cluster, check: Callable[[], None]) -> tuple[Job, list[Outgoing]]:
        """The job, and the records that join its first commit."""
        settings, topic = self._settings, self._settings.input_topic
        records, before = stored(live_records(cluster, settings.state_topic, True, check))
        origin = Origin(
            input_topic=topic,
            input_topic_id=cluster.topic(topic).id,
            output_topic=settings.results_topic,
            recommendations_topic=settings.recommendations_topic,
        )
        if (
            before
            and before.input_topic == topic
            and before.input_topic_id != origin.input_topic_id
        ):
            raise replaced(topic)
        if not records and cluster.admin.list_group_offsets(settings.name)[settings.name]:
            raise StateError(
                f"the consumer group {settings.name} has offsets but {settings.state_topic} is "
                f"empty, so the state was lost or the group is another program's: {WAY_OUT}"
            )
        first = [Outgoing(settings.state_topic, ORIGIN_KEY, origin.model_dump_json().encode())]
        if before and before.recommendations_topic != origin.recommendations_topic:
            first += withdrawals(cluster, settings.name, before.recommendations_topic, check)
        mirror, pin_start = mirror_of(cluster, settings, check), settings.start != "earliest"
        return Job(settings, records, topic, pin_start=pin_start, mirror=mirror), first

    def _committed(self, flush: Flush) -> None:
        self._backoff = _FIRST_BACKOFF
        self._monitor.committed(flush)
