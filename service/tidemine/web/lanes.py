"""Work that may take a while leaves the event loop for a lane: one thread, and a short queue.

So each kind of query can use one core at most, and waits only for others of its kind.
"""

import asyncio
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

from tidemine.stream.desk import Unavailable

T = TypeVar("T")

MOST_WAITING = 64


class Lane:
    def __init__(self, name: str) -> None:
        self._name, self._waiting = name, 0
        self._worker = ThreadPoolExecutor(1, f"http-{name}")

    async def run(self, work: Callable[[], T]) -> T:
        if self._waiting >= MOST_WAITING:
            raise Unavailable(f"{MOST_WAITING} {self._name} requests are waiting already")
        self._waiting += 1
        try:
            return await asyncio.get_running_loop().run_in_executor(self._worker, work)
        finally:
            self._waiting -= 1

    def close(self) -> None:
        self._worker.shutdown(wait=False, cancel_futures=True)


class Lanes:
    def __init__(self) -> None:
        self.listing, self.count = Lane("listing"), Lane("count")
        self.recommend, self.metrics = Lane("recommend"), Lane("metrics")

    def close(self) -> None:
        for lane in vars(self).values():
            lane.close()
