"""Turns SIGTERM and Ctrl-C into a request to stop after the flush in hand."""

import signal
from collections.abc import Iterator
from contextlib import contextmanager
from threading import Event, Thread
from types import FrameType


@contextmanager
def stopping() -> Iterator[Event]:
    """An event that the first signal sets. The same signal again ends the process at once."""
    stop = Event()

    def request(number: int, _frame: FrameType | None) -> None:
        signal.signal(number, signal.SIG_DFL)
        # This thread may have been interrupted inside `stop.wait`, holding the event's lock.
        Thread(target=stop.set).start()

    before = {number: signal.signal(number, request) for number in (signal.SIGTERM, signal.SIGINT)}
    try:
        yield stop
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)
