"""The HTTP API of a real job: /recommend while it mines, and the other routes on large results.

Run from the project's root: python -m benchmarks.serving
"""

import asyncio
import json
import multiprocessing
import tempfile
import time
from contextlib import contextmanager
from itertools import cycle, islice
from pathlib import Path
from urllib.parse import urlencode

import numpy as np

from benchmarks.common import dataset, heading, line, quiet_collector
from tests.broker import HOST, Broker
from tests.kafka.harness import Rig, event, until

EVENTS_A_SECOND, REQUESTS_A_SECOND, SECONDS = 20_000, 500, 15
RETAIL = ["--window", 50_000, "--min-support", "0.1%", "--recommend"]
FLOOD = ["--window", 3000, "--min-support", "55%", "--rules", "single", "--recommend"]
"""On chess, this is hundreds of thousands of itemsets, and all the rules that a job allows."""
LARGE = {
    "/itemsets": "",
    "/itemsets, filtered": "?item=29&min_length=5&sort=length&limit=1000",
    "/rules": "",
    "/rules, by lift": "?sort=lift",
    "/rules, filtered": "?item=29&sort=confidence&limit=1000",
    "/recommend": "?item=29&item=36&item=40",
    "/count": "?item=29&item=36",
    "/items": "?q=2",
    "/graph": "",
    "/lattice": "?item=29&item=36",
    "/history": "?item=29",
}


class Client:
    """Keeps its connections, and opens another whenever all are busy, up to a hundred."""

    def __init__(self, port):
        self.port, self.idle, self.room = port, [], asyncio.Semaphore(100)

    async def get(self, target):
        async with self.room:
            await self.exchange(target)

    async def exchange(self, target):
        while self.idle and self.idle[-1][0].at_eof():
            self.idle.pop()[1].close()
        link = self.idle.pop() if self.idle else await asyncio.open_connection(HOST, self.port)
        reader, writer = link
        writer.write(f"GET {target} HTTP/1.1\r\nHost: {HOST}\r\n\r\n".encode())
        head = await reader.readuntil(b"\r\n\r\n")
        await reader.readexactly(int(head.partition(b"content-length:")[2].split()[0]))
        self.idle.append(link)
        assert head.split()[1] == b"200", (target, head)

    def close(self):
        for _, writer in self.idle:
            writer.close()


async def open_loop(port, targets, others):
    """Each latency counts from when its request was due, so a stall cannot hide the ones behind.

    Meanwhile each of `others` is asked for over and over.
    """
    client, rival, start = Client(port), Client(port), time.perf_counter()
    dues = (
        start + np.random.default_rng(1).exponential(1 / REQUESTS_A_SECOND, len(targets)).cumsum()
    )

    async def timed(target, due):
        await client.get(target)
        return time.perf_counter() - due

    async def flood(target):
        while time.perf_counter() < dues[-1]:
            await rival.get(target)

    floods, requests = [asyncio.create_task(flood(target)) for target in others], []
    for target, due in zip(targets, dues.tolist(), strict=True):
        await asyncio.sleep(due - time.perf_counter())
        requests.append(asyncio.create_task(timed(target, due)))
    seconds = await asyncio.gather(*requests)
    await asyncio.gather(*floods)
    client.close()
    rival.close()
    return np.array(seconds) * 1000


def produce(address, topic, name, rate):
    producer = Rig(address, "feeder", None).producer(linger_ms=20)
    values, sent, start = cycle([event(basket) for basket in dataset(name)]), 0, time.monotonic()
    while True:
        due = int((time.monotonic() - start) * rate)
        for value in islice(values, min(due - sent, 10_000)):
            producer.produce(topic, value)
            sent += 1
        producer.poll(0)
        time.sleep(0.01)


@contextmanager
def mining(address, name, flags, rate):
    """A job whose window is full, and is fed `rate` events a second."""
    with (
        tempfile.TemporaryDirectory() as logs,
        Rig(address, f"http-{time.time_ns()}", Path(logs)) as rig,
    ):
        rig.create()
        rig.send(map(event, dataset(name)[: flags[1]]))
        service = rig.start(*flags, quick=())
        rig.await_input()
        arguments = address, rig.input, name, rate
        feeder = multiprocessing.get_context("spawn").Process(target=produce, args=arguments)
        feeder.start()
        try:
            until(lambda: status(service)["flush"] > 3, "the feeder")
            yield service
        finally:
            feeder.kill()
            feeder.join()


def status(service):
    return json.loads(service.get("/status")[1])


def carts(name, seconds):
    """Up to ten items of real baskets."""
    baskets = islice(cycle(dataset(name)[::-1]), REQUESTS_A_SECOND * seconds)
    return ["/recommend?" + urlencode({"item": items[:10], "k": 5}, True) for items in baskets]


def under_load(label, service, targets, others=(), target=None):
    before, start = status(service), time.monotonic()
    with quiet_collector():
        millis = asyncio.run(open_loop(service.port, targets, others))
    after, seconds = status(service), time.monotonic() - start
    note = (
        f"median {np.median(millis):.1f}, worst {millis.max():.0f}; "
        f"{(after['events'] - before['events']) / seconds:,.0f} events/s, "
        f"{after['flush'] - before['flush']} flushes, the last in {after['flush_seconds']:.2f} s"
    )
    line(label, np.percentile(millis, 99), target, " ms", note, at_most=True)


def recommend_latency(address):
    heading(f"/recommend at {REQUESTS_A_SECOND} requests a second, 99th percentile")
    with mining(address, "retail", RETAIL, EVENTS_A_SECOND) as service:
        under_load("while retail is mined", service, carts("retail", SECONDS), target=10)
        others = ["/count?item=39&item=48"] * 8 + ["/rules?sort=lift&limit=1000"] * 2
        under_load("and /count and /rules are flooded", service, carts("retail", 8), others)
        flood = carts("retail", 1)[:16]
        under_load("and /recommend itself is flooded", service, carts("retail", 8), flood)


def large_results(address):
    with mining(address, "chess", FLOOD, 1) as service:
        (sizes,) = json.loads(service.get("/segments")[1])["segments"]
        heading(f"Routes on {sizes['itemsets']:,} itemsets and {sizes['rules']:,} rules")
        for label, query in LARGE.items():
            flush = status(service)["flush"]
            until(lambda: status(service)["flush"] > flush, "a flush")  # noqa: B023
            first, again = (millis_of(service, label.split(",")[0] + query) for _ in range(2))
            line(f"{label}, first of a flush", first, unit=" ms", note=f"then {again:.1f} ms")
            time.sleep((first + again) / 300)  # Or the next would be slowed to the lane's share.
        probes = ["/healthz"] * REQUESTS_A_SECOND * 6
        under_load(
            "/healthz, 99th percentile, beside /rules", service, probes, ["/rules?sort=lift"]
        )


def millis_of(service, target):
    start = time.perf_counter()
    code, body = service.get(target)
    assert code == 200, (target, code, body)
    return (time.perf_counter() - start) * 1000


def main():
    with Broker() as broker:
        recommend_latency(broker.address)
        large_results(broker.address)


if __name__ == "__main__":
    main()
