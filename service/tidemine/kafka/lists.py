"""Reads back a job's recommendations topic, to go on from it or to empty it.

Both need the job's last owner to have been fenced.
"""

from collections.abc import Callable

from tidemine.errors import SettingsError
from tidemine.kafka.cluster import Cluster
from tidemine.kafka.sink import Outgoing
from tidemine.kafka.state import live_records
from tidemine.settings.kafka import RunSettings
from tidemine.stream.lists import Mirror, lists_of


def mirror_of(
    cluster: Cluster,
    job: RunSettings,
    check: Callable[[], None],
    owns: Callable[[str | None], bool] = lambda _: True,
) -> Mirror | None:
    """Of the lists of the segments that it `owns`."""
    if (topic := job.recommendations_topic) is None:
        return None
    records = live_records(cluster, topic, True, check)
    held = lists_of(job.name, records)
    if len(held) < len(records):
        raise SettingsError(
            f"topic {topic} holds records that the job {job.name} did not write: give "
            "--recommendations-topic a topic of its own"
        )
    return Mirror(
        job.name, job.recommendations_k, [one for one in held.values() if owns(one.segment)]
    )


def withdrawals(
    cluster: Cluster, job: str, topic: str | None, check: Callable[[], None] | None = None
) -> list[Outgoing]:
    """Tombstones for the job's lists on a topic that it will no longer keep true."""
    if topic is None or cluster.describe(topic) is None:
        return []
    held = lists_of(job, live_records(cluster, topic, True, check))
    return [Outgoing(topic, key, None, partition=0) for key in held]
