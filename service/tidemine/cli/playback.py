"""The loop at a pace that people can follow, watched through its own output as `tail` would."""

from collections.abc import Iterable
from contextlib import AbstractContextManager, nullcontext

from tidemine.cli.compiling import compile_all
from tidemine.cli.groceries import grocery_baskets
from tidemine.cli.live import LiveView
from tidemine.cli.reading import file_events
from tidemine.cli.signals import stopping
from tidemine.events.batch import Events
from tidemine.settings.output import DemoSettings
from tidemine.stream.job import Job
from tidemine.stream.loop import run_loop
from tidemine.stream.monitor import Monitor, Status
from tidemine.stream.ports import Flush, SystemClock
from tidemine.stream.reader import Reader
from tidemine.stream.replay import CallSink, Paced, Replay
from tidemine.web.server import serve


def play(path: str | None, settings: DemoSettings) -> None:
    monitor, reader, clock = Monitor(), Reader(), SystemClock()
    with _events(path, settings) as batches, serve(settings.http, monitor) as url:
        compile_all(settings.compare)
        monitor.enter(Status.RUNNING)
        replay = Replay(batches)
        title = f"tidemine demo: {path or 'a year of grocery baskets'}"
        with stopping() as stop, LiveView(title) as view:

            def show(flush: Flush) -> None:
                for message in flush.messages:
                    reader.read(message.value)
                notes = f"{replay.position:,} events", url and f"{url}/metrics", "Ctrl-C to stop"
                view.show(reader, ", ".join(filter(None, notes)))

            source = Paced(replay, clock, stop.wait, settings.rate, settings.seconds)
            run_loop(Job(settings), source, CallSink(show), clock, stop, monitor.committed)


def _events(path: str | None, settings: DemoSettings) -> AbstractContextManager[Iterable[Events]]:
    if path is not None:
        return file_events(path, settings, bar=False)
    return nullcontext([grocery_baskets(settings)])
