"""The loop at a pace that people can follow, watched through its own output as `tail` would."""

from collections.abc import Iterable

from tidemine.cli import groceries
from tidemine.cli.compiling import compile_all
from tidemine.cli.live import LiveView
from tidemine.cli.reading import file_events
from tidemine.cli.signals import stopping
from tidemine.events.batch import Events
from tidemine.settings.demo import DemoSettings
from tidemine.stream.job import Job
from tidemine.stream.loop import run_loop
from tidemine.stream.monitor import Monitor, Status
from tidemine.stream.ports import Flush, SystemClock
from tidemine.stream.reader import Reader
from tidemine.stream.replay import CallSink, Paced, Replay
from tidemine.web.server import serve


def play(path: str | None, settings: DemoSettings) -> None:
    if path is None:
        groceries.refuse_file_settings(settings)
        settings, events = settings.for_groceries(), groceries.grocery_baskets()
        _replay([events], groceries.CREDIT, settings, groceries.head_start(events, settings))
    else:
        settings = settings.for_file()
        with file_events(path, settings, bar=False) as batches:
            _replay(batches, path, settings)


def _replay(
    batches: Iterable[Events], data: str, settings: DemoSettings, head_start: int = 0
) -> None:
    monitor, reader, clock, replay = Monitor(), Reader(), SystemClock(), Replay(batches)
    with serve(settings.http, monitor) as url:
        compile_all(settings.compare)
        monitor.enter(Status.RUNNING, f"replaying {data}")
        with stopping() as stop, LiveView(f"tidemine demo: {data}", link=url) as view:

            def show(flush: Flush) -> None:
                for message in flush.messages:
                    reader.read(message.value)
                view.show(reader, f"{replay.position:,} events, Ctrl-C to stop")

            def stay() -> None:
                monitor.enter(Status.RUNNING, f"replayed {data}; the last window stays to explore")

            pace = settings.rate, settings.seconds, head_start, stay if settings.stay else None
            source = Paced(replay, clock, stop.wait, *pace)
            run_loop(Job(settings), source, CallSink(show), clock, stop, monitor.committed)
