"""Reads all of the input's partitions as one stream in time order, in bounded memory.

It reads in rounds. A round asks every partition that has room for more, and only a partition that
the latest round found caught up may be passed by the others.
"""

import logging
import time
from collections.abc import Mapping
from datetime import timedelta

from tidemine.errors import StateError
from tidemine.events.batch import UNTIMED
from tidemine.events.decoder import Decoder
from tidemine.kafka.backlog import Backlog
from tidemine.kafka.cluster import EARLIEST, LATEST, Cluster, Fetched
from tidemine.kafka.failures import Interrupted, explained
from tidemine.kafka.merge import Lane, release
from tidemine.kafka.watchdog import Watchdog
from tidemine.settings.kafka import Start
from tidemine.stream.checkpoint import WAY_OUT
from tidemine.stream.ports import Intake

log = logging.getLogger(__name__)

_LONGEST_WAIT = 0.1
"""The broker gathers records for this long, so a busy topic costs few rounds."""
_RETRY_SECONDS = 0.25


def starting_offsets(cluster: Cluster, topic: str, start: Start) -> dict[int, int]:
    if not isinstance(start, timedelta):
        return cluster.offsets(topic, EARLIEST if start == "earliest" else LATEST)
    ends = cluster.offsets(topic, LATEST)
    found = cluster.offsets(topic, max(0, int((time.time() - start.total_seconds()) * 1000)))
    return ends | {partition: offset for partition, offset in found.items() if offset >= 0}


class KafkaSource:
    def __init__(
        self,
        cluster: Cluster,
        topic: str,
        decoder: Decoder,
        watchdog: Watchdog,
        offsets: Mapping[int, int],
        marks: Mapping[int, int],
    ) -> None:
        self._cluster, self._topic, self._watchdog = cluster, topic, watchdog
        self._topic_id = cluster.topic(topic).id
        self._backlog = Backlog(decoder)
        self._lanes = {p: Lane(offset, marks.get(p, UNTIMED)) for p, offset in offsets.items()}
        self._ends: dict[int, int] = {}
        self._backlogged = set(self._lanes)
        self._lost = 0

    def read(self, limit: int, timeout: float) -> Intake:
        self._watchdog.check()
        lanes, idle = self._lanes, False
        tickets = release(lanes, self._backlogged, limit)
        if not len(tickets):
            idle = self._try_round(min(timeout, _LONGEST_WAIT))
            tickets = release(lanes, self._backlogged, limit)
        claimed = self._backlog.claim(tickets)
        offsets = {partition: lane.offset for partition, lane in lanes.items()}
        lost, self._lost = self._lost, 0
        return Intake(
            claimed.events,
            offsets,
            {partition: lane.mark for partition, lane in lanes.items()},
            claimed.dead_letters,
            claimed.skipped,
            lost,
            lag=sum(max(0, end - offsets[partition]) for partition, end in self._ends.items()),
            idle=idle and not len(tickets),
            dead_letter=claimed.dead_letter,
        )

    def _try_round(self, wait: float) -> bool:
        """True if every partition is known to have nothing more. An outage keeps the window."""
        try:
            with explained():
                settled = self._round(wait)
        except Interrupted as error:
            self._backlogged = set(self._lanes)
            self._watchdog.trouble(str(error))
            self._watchdog.stop.wait(_RETRY_SECONDS)
            return False
        self._watchdog.recovered()
        return settled

    def _round(self, wait: float) -> bool:
        self._follow_topic()
        lanes, share = self._lanes, self._cluster.share(len(self._lanes))
        # The partition that holds the others back is asked first, so no batch is too large for it.
        turn = sorted(lanes, key=lambda p: (p not in self._backlogged, lanes[p].top, p))
        asked = {p: lanes[p].position for p in turn if lanes[p].size < share}
        behind = any(self._ends.get(p, -1) > position for p, position in asked.items())
        answers = self._cluster.fetch(self._topic, asked, 0 if behind else wait)
        fetched = {p: answer for p, answer in answers.items() if answer}
        for partition in answers.keys() - fetched.keys():
            self._skip_lost(partition)
        self._hold(fetched)
        caught_up = {p for p, (run, stable_end, _) in fetched.items() if run.position >= stable_end}
        self._backlogged = lanes.keys() - caught_up
        # An open transaction may be hiding events, so time does not pass while there is one.
        return not self._backlogged and all(run.position >= end for run, _, end in fetched.values())

    def _hold(self, fetched: Mapping[int, Fetched]) -> None:
        if runs := {p: answer.run for p, answer in fetched.items() if len(answer.run.offsets)}:
            self._backlog.add(runs, self._lanes, time.time_ns() // 1000)
        for partition, answer in fetched.items():
            self._lanes[partition].position = answer.run.position
            self._ends[partition] = answer.stable_end

    def _follow_topic(self) -> None:
        topic = self._cluster.topic(self._topic)
        if topic.id != self._topic_id:
            raise replaced(self._topic)
        for partition in topic.leaders.keys() - self._lanes.keys():
            log.info("reading the new partition %d of %s", partition, self._topic)
            self._lanes[partition] = Lane(0)
            self._backlogged.add(partition)

    def _skip_lost(self, partition: int) -> None:
        lane, where = self._lanes[partition], f"partition {partition} of {self._topic}"
        if len(lane):
            return  # The loss is told with the offsets that pass it, and so is counted once.
        first = self._cluster.offsets(self._topic, EARLIEST)[partition]
        if first > lane.position:
            lost = f"offsets {lane.position} to {first - 1} of {where}"
            log.warning("%s were deleted before they were read", lost)
            self._lost += first - lane.position
            lane.position = first
        elif (end := self._cluster.offsets(self._topic, LATEST, False)[partition]) < lane.position:
            raise StateError(
                f"{where} ends at offset {end}, yet the job has read up to {lane.position}, so the "
                f"broker has lost records: {WAY_OUT}"
            )


def replaced(topic: str) -> StateError:
    return StateError(
        f"topic {topic} was deleted and created again, so the job's offsets no longer fit it: "
        + WAY_OUT
    )
