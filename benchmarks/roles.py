"""What each role costs, through a real broker: python -m benchmarks.roles"""

import tempfile
from itertools import cycle, islice
from pathlib import Path

import msgspec

from benchmarks.common import heading, line
from benchmarks.failover import baskets
from benchmarks.ingest import CPU, MINING, PARTITIONS, clicks
from tests.broker import Broker
from tests.kafka.harness import Rig, event, until

EVENTS = 6_000_000
SESSIONS = ("--session-field", "session")
SHOPS = 16


def in_shops(values):
    """The clicks of a session are a hundred apart, so they stay in one shop."""
    for number, value in enumerate(values):
        yield value[:-1] + b',"shop":%b}' % msgspec.json.encode(f"shop{number % 100 % SHOPS}")


def fill(rig, values, count):
    producer = rig.producer()
    for partition in islice(cycle(range(PARTITIONS)), count // 5000):
        rig.send(islice(values, 5000), partition, producer=producer)


def drain(rig, values, count, *flags, target=None):
    """Each role has the input to itself. Its CPU time is counted from when it has started."""

    def start(role):
        return rig.start(*MINING, *flags, "--role", role, quick=())

    rig.create(partitions=PARTITIONS)
    idle, start_up = {role: start(role) for role in ("mine", "ingest")}, {}
    for role, replica in idle.items():
        start_up[role] = replica.await_status("running").metric(CPU)
    for replica in idle.values():
        replica.stop()
    fill(rig, values, count)
    ingest = start("ingest")
    until(lambda: ingest.metric("tidemine_relayed_records_total") == count, "ingest", 600, 0.5)
    line("an ingest replica", count / (ingest.metric(CPU) - start_up["ingest"]) / 1e6, unit="M/s")
    line(
        "batches, for each event", ingest.metric("tidemine_relayed_bytes_total") / count, unit=" B"
    )
    ingest.stop()
    miner, applied = start("mine"), 'tidemine_events_total{outcome="applied"}'
    until(lambda: miner.metric(applied) == count, "the miner", 600, 0.5)
    line("a mine replica", count / (miner.metric(CPU) - start_up["mine"]) / 1e6, target, "M/s")
    miner.stop()


def main():
    segments = ("--segment-field", "shop", "--partitions", 2)
    cases = [
        ("single clicks", clicks(EVENTS), EVENTS, SESSIONS, 2),
        (
            f"clicks in {SHOPS} segments",
            in_shops(clicks(EVENTS)),
            EVENTS,
            SESSIONS + segments,
            None,
        ),
        ("ten-item baskets", map(event, baskets(EVENTS // 3)), EVENTS // 3, (), None),
    ]
    with Broker() as broker, tempfile.TemporaryDirectory() as logs:
        for number, (name, values, count, flags, target) in enumerate(cases):
            heading(f"Draining {name} on roles, in events for each CPU second")
            with Rig(broker.address, f"roles{number}", Path(logs)) as rig:
                drain(rig, values, count, *flags, target=target)


if __name__ == "__main__":
    main()
