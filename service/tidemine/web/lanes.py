"""Work that may take a while leaves the event loop for a lane: one thread, and a short queue.

So a query waits only for others of its kind. A lane that has used up its share of a core rests,
which leaves the processor and the GIL to the flush loop however many queries there are.
"""

import asyncio
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from threading import Event
from typing import TypeVar

from tidemine.stream.desk import Unavailable

T = TypeVar("T")

MOST_WAITING = 64
BURST_SECONDS = 0.5
"""Processor time that an idle lane saves up."""
OVERHEAD_SECONDS = 0.0003
"""About what a request costs the event loop, which is charged to its lane too."""


class Lane:
    def __init__(self, name: str, share: float) -> None:
        self._name, self._share, self._waiting = name, share, 0
        self._worker, self._closed = ThreadPoolExecutor(1, f"http-{name}"), Event()
        self._paid_until = -float("inf")

    async def run(self, work: Callable[[], T]) -> T:
        if self._waiting >= MOST_WAITING:
            raise Unavailable(f"{MOST_WAITING} {self._name} requests are waiting already")
        self._waiting += 1
        try:
            return await asyncio.get_running_loop().run_in_executor(self._worker, self._paced, work)
        finally:
            self._waiting -= 1

    def close(self) -> None:
        self._closed.set()
        self._worker.shutdown(wait=False, cancel_futures=True)

    def _paced(self, work: Callable[[], T]) -> T:
        now = time.monotonic()
        self._paid_until = max(self._paid_until, now - BURST_SECONDS / self._share)
        if self._paid_until > now:
            self._closed.wait(self._paid_until - now)
        start = time.thread_time()
        try:
            return work()
        finally:
            self._paid_until += (time.thread_time() - start + OVERHEAD_SECONDS) / self._share


class Lanes:
    def __init__(self) -> None:
        self.listing, self.count = Lane("listing", 0.3), Lane("count", 0.2)
        self.recommend, self.metrics = Lane("recommend", 1), Lane("metrics", 0.2)

    def close(self) -> None:
        for lane in vars(self).values():
            lane.close()
