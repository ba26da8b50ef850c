"""The loop on a file. Nothing is printed until all of it has been read and mined."""

import shutil
import sys
from collections.abc import Callable, Iterable
from tempfile import SpooledTemporaryFile

import click

from tidemine.cli.compiling import announcing_compilation
from tidemine.cli.printing import Listing, print_listings
from tidemine.cli.reading import file_events
from tidemine.errors import TooManyPatterns
from tidemine.settings.output import MineSettings
from tidemine.stream.job import Job
from tidemine.stream.loop import run_loop
from tidemine.stream.messages import Results
from tidemine.stream.ports import Flush, StillClock
from tidemine.stream.replay import CallSink, Replay
from tidemine.stream.segment import Segment

_SPOOL_BYTES = 32 * 2**20


def mine_file(path: str, settings: MineSettings) -> None:
    job = Job(_needed(settings), publish=settings.format == "jsonl")
    segments = job.publisher.segments
    with announcing_compilation():
        if settings.format == "jsonl":
            _print_messages(path, settings, job)
        else:
            _replay(path, settings, job, lambda flush: None)
            _require_complete(segments.items())
            listings = [
                _listing(results, segments[results.header.segment], settings)
                for results in job.publisher.snapshots()
            ]
            print_listings(listings, settings, segmented=bool(settings.segment_field))
    if hint := _hint(list(segments.values()), settings):
        click.echo(hint, err=True)


def _needed(settings: MineSettings) -> MineSettings:
    """Without the work that this format would not show. No result depends on when flushes fall."""
    spared: dict[str, object] = {"recommend": False}
    if settings.format in ("table", "csv"):
        spared["flush_size"] = None
    if not settings.prints_rules:
        spared["rules"] = "none"
    elif settings.format == "csv" or settings.sort_by == "p_value":
        spared["max_p_value"] = settings.max_p_value or 1
    return settings.model_copy(update=spared)


def _replay(path: str, settings: MineSettings, job: Job, take: Callable[[Flush], None]) -> None:
    with file_events(path, settings) as batches:
        run_loop(job, Replay(batches), CallSink(take), StillClock())


def _print_messages(path: str, settings: MineSettings, job: Job) -> None:
    with SpooledTemporaryFile(_SPOOL_BYTES) as spool:

        def take(flush: Flush) -> None:
            if flush.summary.totals.limited:
                _require_complete(job.publisher.segments.items(), f" at flush {flush.number}")
            spool.writelines(message.value + b"\n" for message in flush.messages)

        _replay(path, settings, job, take)
        spool.seek(0)
        shutil.copyfileobj(spool, sys.stdout.buffer)
        sys.stdout.flush()


def _require_complete(segments: Iterable[tuple[str | None, Segment]], when: str = "") -> None:
    limited = [(name, segment) for name, segment in segments if segment.limited]
    if not limited:
        return
    name, segment = max(limited, key=lambda named: named[1].report.rules_min_count)
    fits = segment.report.rules_min_count
    where = "the window" if name is None else f"segment {name!r}"
    subsets = segment.snapshot.patterns.subsets
    has_room = not (segment.snapshot.limited or (subsets and subsets.min_count == fits))
    what = "rules" if has_room else "itemsets"
    raise TooManyPatterns(
        f"{where} has more {what} than --max-{what} allows{when}, in number or in memory: "
        f"--min-count {fits} fits",
        fits,
    )


def _listing(results: Results, segment: Segment, settings: MineSettings) -> Listing:
    if settings.itemsets == "frequent":
        return Listing(results, segment.snapshot.frequent_batches())
    if settings.itemsets == "maximal":
        return Listing(results, [segment.snapshot.maximal()])
    return Listing(results, [segment.report.itemsets])


def _hint(segments: list[Segment], settings: MineSettings) -> str | None:
    """Why a result is empty."""
    if not any(segment.snapshot.size for segment in segments):
        return "No transactions were found" + (": check --where." if settings.where else ".")
    if not any(segment.report.itemsets for segment in segments):
        least = min(segment.snapshot.min_count for segment in segments)
        return (
            f"No itemset {'that meets the constraints ' * settings.is_constrained}"
            f"is in {least:,} or more transactions: "
            "try a lower --min-count or --min-support."
        )
    if settings.show == "rules" and not any(segment.report.rules for segment in segments):
        return "No rule was found: try a lower --min-confidence or --min-count."
    return None
