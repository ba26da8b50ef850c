"""What each role costs, through a real broker: python -m benchmarks.roles"""

import tempfile
from itertools import count
from pathlib import Path

from benchmarks.common import heading, line
from benchmarks.failover import baskets
from benchmarks.ingest import CPU, MINING, RATE, clicks, fill, latency, start_up_seconds
from tests.broker import Broker
from tests.kafka.harness import Rig, event, until

CLICKS, BASKETS, SHOPS = 5_000_000, 2_000_000, 16
SESSIONS = ("--session-field", "session")
APPLIED, MEMORY = 'tidemine_events_total{outcome="applied"}', "process_resident_memory_bytes"
BURST = 5000


def in_shops(values):
    """The clicks of a session are a hundred apart, so they stay in one shop."""
    for number, value in enumerate(values):
        yield value[:-1] + b',"shop":"%d"}' % (number % 100 % SHOPS)


def relay(rig, events, flags):
    """Ingest works alone, and then the miner. Gives that, its start-up, and ingest's figures."""

    def start(role):
        return rig.start(*flags, "--role", role, quick=())

    start_up = [start_up_seconds(rig, *flags, "--role", role) for role in ("mine", "ingest")]
    start("mine").await_status("running").stop()
    ingest = start("ingest")
    until(lambda: ingest.metric("tidemine_relayed_records_total") == events, "ingest", 600, 0.3)
    rate = events / (ingest.metric(CPU) - start_up[1])
    size = ingest.metric("tidemine_relayed_bytes_total") / events
    ingest.stop()
    return start("mine"), start_up[0], rate, size


def reached(miner, events):
    until(lambda: miner.metric(APPLIED) >= events, "the miner", 600, 0.3)
    return miner.metric(APPLIED), miner.metric(CPU)


def drain(rig, name, events, *flags, target=None):
    """Most of a backlog has left the window again before a flush, and is never mined."""
    heading(f"Draining {name} on roles, in events for each CPU second")
    miner, start_up, rate, size = relay(rig, events, flags)
    line("an ingest replica", rate / 1e6, unit="M/s", note=f"{size:.0f} B an event in batches")
    line("a mine replica", events / (reached(miner, events)[1] - start_up) / 1e6, target, "M/s")
    miner.stop()


def slide(rig, name, events, window, *flags):
    """Half of the events fill the window, and the rest move it on by 1% a flush."""
    heading(f"Sliding a window of {window:,} {name} on a mine replica")
    flags = "--window", window, "--min-support", "0.1%", "--flush-size", events // 200, *flags
    miner, *_ = relay(rig, events, (*flags, "--flush-interval", "1h"))
    (first, before), (last, after) = reached(miner, events // 2), reached(miner, events)
    line(
        "an event, mined, published and stored", 1e6 * (after - before) / (last - first), unit=" us"
    )
    line("resident memory", miner.metric(MEMORY) / 1e6, unit=" MB")
    miner.stop()
    state = {record.key: record.value for record in rig.read(f"{rig.name}.mine-state")}
    line(
        "stored state, a transaction",
        sum(map(len, filter(None, state.values()))) / window,
        unit=" B",
    )


def measure(address, logs):
    numbers = count()

    def job(topic):
        rig = Rig(address, f"{logs.name}-{next(numbers)}", logs)
        rig.input = f"{logs.name}-{topic}"
        return rig

    fill(job("clicks"), in_shops(clicks(CLICKS)), CLICKS, BURST)
    fill(job("baskets"), map(event, baskets(BASKETS)), BASKETS, BURST)
    with job("clicks") as rig:
        drain(rig, "single clicks", CLICKS, *MINING, *SESSIONS, target=2)
    with job("clicks") as rig:
        shops = "--segment-field", "shop", "--partitions", 2, "--window", 50_000 // SHOPS
        drain(rig, f"clicks of {SHOPS} segments", CLICKS, *SESSIONS, *shops, "--min-count", 50)
    with job("baskets") as rig:
        drain(rig, "ten-item baskets", BASKETS, *MINING)
    with job("clicks") as rig:
        slide(rig, "sessions of ten clicks", CLICKS, CLICKS // 20, *SESSIONS)
    with job("baskets") as rig:
        slide(rig, "ten-item baskets", BASKETS, BASKETS // 2)
    with job("live") as rig:
        heading(f"Produce to result on roles, at {RATE:,} events a second with 100 ms flushes")
        latency(rig, ("mine", "ingest"))


def main():
    with Broker() as broker, tempfile.TemporaryDirectory(prefix="roles") as logs:
        measure(broker.address, Path(logs))


if __name__ == "__main__":
    main()
