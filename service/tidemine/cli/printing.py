"""Prints finished results to standard output, as tables, CSV or JSON."""

import sys
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from tidemine.cli import spreadsheet
from tidemine.mining.results import Itemsets
from tidemine.settings.output import Format, OutputSettings
from tidemine.stream.encoding import stream_snapshot
from tidemine.stream.messages import Results

_UNWRAPPED = 100_000


class Listing(NamedTuple):
    """A segment's results, and the itemsets to print in place of its closed ones."""

    results: Results
    itemsets: Iterable[Itemsets]


def print_results(results: Iterable[Results], format: Format) -> None:
    listings = [Listing(one, [one.itemsets] if one.itemsets is not None else []) for one in results]
    segmented = any(listing.results.header.segment is not None for listing in listings)
    print_listings(listings, OutputSettings(format=format), segmented)


def print_listings(listings: list[Listing], output: OutputSettings, segmented: bool) -> None:
    if output.format == "table":
        _print_tables(listings, output)
    elif output.format == "csv":
        sys.stdout.buffer.writelines(_csv(listings, output.show or "itemsets", segmented))
    else:
        for listing in listings:
            sys.stdout.buffer.writelines(stream_snapshot(*listing))
            sys.stdout.buffer.write(b"\n")
    # A closed pipe must show now, where it is handled, and not as Python exits.
    sys.stdout.flush()


def _csv(
    listings: list[Listing], kind: spreadsheet.Kind, segmented: bool
) -> Iterator[bytes | memoryview]:
    yield spreadsheet.heading(kind, segmented)
    for results, itemsets in listings:
        for patterns in itemsets if kind == "itemsets" else [results.rules]:
            if patterns:
                yield spreadsheet.lines(patterns, results.header.segment)


def _print_tables(listings: list[Listing], output: OutputSettings) -> None:
    from rich.console import Console

    from tidemine.cli import view

    console = Console(width=None if sys.stdout.isatty() else _UNWRAPPED)
    for number, (results, batches) in enumerate(listings):
        console.line(number > 0)
        console.print(view.window_line(results.header))
        if output.show != "rules":
            console.line()
            console.print(view.itemset_listing(batches, output.itemsets, output.limit))
        if output.show != "itemsets" and results.rules is not None:
            console.line()
            console.print(view.rule_table(results.rules, output.limit))
