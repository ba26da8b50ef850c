"""Results as tables for people. Users' text goes in as `Text`, which rich never reads as markup."""

from collections.abc import Iterable

import numpy as np
from rich import box
from rich.bar import Bar
from rich.console import RenderableType
from rich.table import Table
from rich.text import Text

from tidemine.baskets import Baskets, Longs
from tidemine.cli.text import printable
from tidemine.mining.results import Itemsets, Rules
from tidemine.stream.messages import Header, Uncounted

ACCENT = "cyan"


def window_line(header: Header) -> Text:
    """What was mined, and at which threshold."""
    window = header.window
    line = Text()
    if header.segment is not None:
        line.append(printable(header.segment), f"bold {ACCENT}").append(": ")
    line.append(f"{window.size:,}", "bold").append(" transaction" + "s" * (window.size != 1))
    if window.start and window.end:
        line.append(f" from {window.start:%Y-%m-%d %H:%M:%S} to {window.end:%Y-%m-%d %H:%M:%S} UTC")
    line.append(", min count ").append(f"{header.min_count:,}", "bold")
    if header.min_count <= window.size:
        line.append(f" ({_percent(header.min_count / window.size)})")
    if header.limited:
        line.append(f", limited (rules from count {header.rules_min_count:,})", "bold yellow")
    if header.lag:
        line.append(f", {header.lag:,} records behind", "yellow")
    if header.lost:
        line.append(f", {header.lost:,} input offsets lost", "bold red")
    return line


def itemset_listing(batches: Iterable[Itemsets], kind: str, limit: int) -> RenderableType:
    """A table of the first batch, which has the highest counts. Billions more may follow."""
    filled = filter(None, batches)
    first = next(filled, None)
    if first is None:
        return Text(counted(f"{kind} itemset", 0, limit), "bold")
    title = counted(f"{kind} itemset", len(first), limit)
    if next(filled, None):
        title = f"Top {min(limit, len(first)):,} of the first {len(first):,} {kind} itemsets"
    return itemset_table(first, title, limit)


def itemset_table(itemsets: Itemsets, title: str, limit: int, live: bool = False) -> Table:
    """The most frequent first, but single items, which say least, after all the others."""
    single = np.diff(itemsets.items.offsets) == 1
    rows = np.lexsort((-itemsets.counts, single))[:limit]
    table = _table(title, ["count", "support"], "items", live)
    most = int(itemsets.counts[rows].max(initial=1))
    for row in rows:
        count = int(itemsets.counts[row])
        bar = [Bar(most, 0, count, color=ACCENT)] if live else []
        items = spell(itemsets, itemsets.items, row)
        table.add_row(f"{count:,}", _percent(count / itemsets.size), *bar, items)
    return table


def rule_table(rules: Rules, limit: int, live: bool = False) -> RenderableType:
    """By leverage: confidence or lift alone would fill the top with rare coincidences."""
    confidence, lift = rules.measure("confidence"), rules.measure("lift")
    rows: Longs = np.argsort(rules.counts * (1 / lift - 1), kind="stable")[:limit]
    title = counted("rule", len(rules), limit)
    if not rules:
        return Text(title, "bold")
    table = _table(title, ["count", "confidence", "lift"], "rule", live, bar=False)
    for row in rows:
        rule = spell(rules, rules.antecedents, row).append(" => ", f"bold {ACCENT}")
        rule.append(spell(rules, rules.consequents, row))
        table.add_row(f"{rules.counts[row]:,}", f"{confidence[row]:.1%}", f"{lift[row]:,.2f}", rule)
    return table


def counted(noun: str, total: int, shown: int) -> str:
    """
    >>> counted("rule", 1, 20), counted("rule", 1500, 20)
    ('1 rule', 'Top 20 of 1,500 rules')
    """
    return f"Top {shown:,} of " * (shown < total) + f"{total:,} {noun}" + "s" * (total != 1)


def spell(patterns: Itemsets | Rules | Uncounted, lists: Baskets, row: int) -> Text:
    codes = lists.items[lists.offsets[row] : lists.offsets[row + 1]]
    names = (Text(printable(str(patterns.names[code]))) for code in codes)
    return Text.assemble((" + ", ACCENT)).join(names)


def _table(title: str, numbers: list[str], words: str, live: bool, bar: bool = True) -> Table:
    """A live table has one line a row, so that the screen holds still."""
    table = Table(
        title=Text(title, "bold"),
        title_justify="left",
        box=box.SIMPLE_HEAD,
        show_edge=False,
        pad_edge=False,
        header_style="dim",
        border_style="dim",
        expand=live,
        min_width=len(title),
    )
    for name in numbers:
        table.add_column(name, justify="right", no_wrap=True)
    if live and bar:
        table.add_column(width=6)
    table.add_column(words, ratio=1, no_wrap=live, overflow="ellipsis" if live else "fold")
    return table


def _percent(share: float) -> str:
    return f"{share:.2%}" if share >= 0.001 else f"{share:.4%}"
