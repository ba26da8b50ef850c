"""The real commands at a usual size and at ten times that, one direction at a time.

Each runs under a cap on resident memory and on CPU time, and its results are checked. Linux only.
Run from the project's root: python -m benchmarks.stress
"""

import asyncio
import json
import re
import resource
import subprocess
import sys
import tempfile
import time
from collections import Counter
from contextlib import suppress
from pathlib import Path
from threading import Thread

import numpy as np

from benchmarks.common import heading, line
from tests import oracle
from tests.broker import HOST, Broker
from tests.kafka.harness import Rig, event

MOST_MEGABYTES, MOST_CPU_SECONDS = 2048, 240
_NO_GROWTH, _LINEAR, _BY_PAIRS = 2, 12, 100
"""What ten times the size may cost, by what the job needs."""


class Cap:
    """Kills a process that passes a cap, and knows what it has used."""

    def __init__(self, process):
        self.process, self.seconds, self.megabytes = process, 0.0, 0.0
        resource.prlimit(process.pid, resource.RLIMIT_CPU, (MOST_CPU_SECONDS,) * 2)
        Thread(target=self._watch, daemon=True).start()

    def _watch(self):
        folder = Path(f"/proc/{self.process.pid}")
        # A process that has ended has no memory, and then no folder.
        with suppress(OSError):
            while peak := re.search(r"VmHWM:\s+(\d+)", (folder / "status").read_text()):
                ticks = (folder / "stat").read_text().rpartition(")")[2].split()[11:13]
                self.seconds, self.megabytes = sum(map(int, ticks)) / 100, int(peak[1]) / 1024
                if self.megabytes > MOST_MEGABYTES:
                    self.process.kill()
                time.sleep(0.02)


def draws(count, length=10, items=20_000):
    """A row for each basket, with Zipf's popularity."""
    weights = 1 / np.arange(10, items + 10)
    rng = np.random.default_rng(1)
    return rng.choice(items, (count, length), p=weights / weights.sum()).astype(np.int32)


def mine(folder, window=50_000, length=10, items=20_000, top=1000):
    """A window fills, and then slides by a fifth in steps of 1%."""
    rows, path = draws(window * 6 // 5, length, items), folder / "baskets.dat"
    np.savetxt(path, rows, "%d")
    flags = "--window", window, "--flush-size", window // 100, "--top", top, "--format", "json"
    command = [sys.executable, "-m", "tidemine", "mine", path, *map(str, flags)]
    cap = Cap(subprocess.Popen(command, stdout=subprocess.PIPE))
    output = cap.process.communicate()[0]
    assert cap.process.returncode == 0, f"mine ended with {cap.process.returncode}"
    message = json.loads(output)
    found = {frozenset(map(int, row["items"])): row["count"] for row in message["itemsets"]}
    assert found == oracle.closed(map(np.ndarray.tolist, rows[-window:]), message["min_count"])
    return cap.seconds, cap.megabytes


def start(rig, *flags):
    service = rig.start("--min-count", 5, *flags, quick=())
    return service, Cap(service.process)


def finish(rig, service, cap):
    rig.await_input()
    used = cap.seconds, cap.megabytes
    service.stop()
    rig.command("verify")
    return used


def segments(rig, count):
    """A twentieth of them find no room, and each of their events must become a dead letter."""
    rows, total = draws(21 * count, 4, 20).tolist(), count * 21 // 20
    rig.create()
    rig.send(event(items, shop=f"shop-{n % total}") for n, items in enumerate(rows))
    flags = "--window", 15, "--segment-field", "shop", "--max-segments", count
    used = finish(rig, *start(rig, *flags))
    assert len(rig.read(rig.dead_letters)) == 20 * (total - count)
    return used


def partitions(rig, count):
    """The same events, however many partitions hold them."""
    rows, producer = draws(120_000).tolist(), rig.producer()
    rig.create(partitions=count)
    for partition in range(count):
        rig.send(map(event, rows[partition::count]), partition, producer=producer)
    service, cap = start(rig, "--window", 100_000, "--top", 1000)
    return finish(rig, service, cap)


def clients(rig, count):
    """Events go on coming while clients ask, and a quarter of those never finish or read."""
    rows = draws(60_000).tolist()
    rig.create()
    rig.send(map(event, rows[:50_000]))
    service, cap = start(rig, "--window", 50_000, "--top", 1000, "--recommend")
    rig.await_input()
    feeder = Thread(target=_trickle, args=(rig, rows[50_000:]))
    feeder.start()
    statuses = asyncio.run(_crowd(service.port, count, feeder))
    assert statuses[b"200"] and statuses.keys() <= {b"200", b"503", "dropped"}, statuses
    assert service.get("/readyz")[0] == 200
    print(f"    {count} clients: {dict(statuses)}")
    return finish(rig, service, cap)


def _trickle(rig, rows):
    producer = rig.producer()
    for first in range(0, len(rows), 200):
        rig.send(map(event, rows[first : first + 200]), producer=producer)
        time.sleep(0.1)


async def _crowd(port, count, feeder):
    paths = ["/recommend?item=1&item=2", "/itemsets?limit=1000", "/count?item=1&item=7", "/status"]
    statuses = Counter()

    async def client(number):
        request = f"GET {paths[number % 4]} HTTP/1.1\r\nHost: {HOST}\r\n\r\n".encode()
        reader, writer = await asyncio.open_connection(HOST, port)
        is_slow = number % 16 < 4
        if is_slow:
            writer.write(request * 20 if number % 2 else request[:20])
        try:
            while feeder.is_alive():
                await asyncio.sleep(0.5)
                if not is_slow:
                    writer.write(request)
                    head = await reader.readuntil(b"\r\n\r\n")
                    await reader.readexactly(int(re.search(rb"content-length: (\d+)", head)[1]))
                    statuses[head.split()[1]] += 1
        except (asyncio.IncompleteReadError, ConnectionError):
            statuses["dropped"] += 1
        writer.close()

    await asyncio.gather(*map(client, range(count)))
    return statuses


def compare(what, size, target, run):
    usual, large = run(size), run(10 * size)
    for name, unit, small, big in zip(("time", "memory"), ("s", "MB"), usual, large, strict=True):
        note = f"{small:,.1f} {unit} at {size:,}; {big:,.1f} {unit} at {10 * size:,}"
        line(f"{what}: {name}", big / small, target, note=note, at_most=True)


def main():
    heading(f"Ten times the size: CPU time and peak memory, under a cap of {MOST_MEGABYTES:,} MB")
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        mine(folder, 1000)
        compare("window", 200_000, _LINEAR, lambda size: mine(folder, window=size))
        compare("basket length", 10, _BY_PAIRS, lambda size: mine(folder, length=size))
        compare("distinct items", 100_000, _NO_GROWTH, lambda size: mine(folder, items=size))
        with Broker() as broker:
            for run, size, target in [
                (segments, 1000, _LINEAR),
                (partitions, 12, _NO_GROWTH),
                (clients, 50, _LINEAR),
            ]:

                def on_kafka(size, run=run):
                    with Rig(broker.address, f"{run.__name__}-{size}", folder) as rig:
                        return run(rig, size)

                compare(run.__name__, size, target, on_kafka)


if __name__ == "__main__":
    main()
