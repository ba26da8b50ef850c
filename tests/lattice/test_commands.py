"""`mine --engine lattice`, and `mine --format dot` as Graphviz reads it."""

import json
import shutil
import subprocess
from pathlib import Path
from xml.etree import ElementTree

import pytest

from tests.cli.conftest import cli  # noqa: F401
from tests.lattice.test_engine import FREQUENT, GALICIA, all_but_one, baskets
from tests.needs import missing

SVG = "{http://www.w3.org/2000/svg}"


@pytest.fixture
def mine(cli):  # noqa: F811
    def run(events, flags, **options):
        lines = [json.dumps(e if isinstance(e, dict) else {"items": e}) + "\n" for e in events]
        Path("in.jsonl").write_text("".join(lines))
        return cli("mine", "in.jsonl", *flags.split(), **options)

    return run


def drawn(result):
    """The lines of text in each node and cluster, and each edge as its nodes' first lines."""
    if not shutil.which("dot"):
        missing("Graphviz is not installed")
    done = subprocess.run(["dot", "-Tsvg"], input=result.stdout_bytes, capture_output=True)
    assert (done.returncode, done.stderr) == (0, b"")
    parts = {"node": {}, "edge": {}, "cluster": {}, "graph": {}}
    for group in ElementTree.fromstring(done.stdout).iter(f"{SVG}g"):
        texts = [text.text for text in group.findall(f"{SVG}text")]
        parts[group.get("class")][group.find(f"{SVG}title").text] = texts
    edges = {tuple(parts["node"][end][0] for end in edge.split("->")) for edge in parts["edge"]}
    return list(parts["node"].values()), edges, list(parts["cluster"].values())


@pytest.mark.parametrize("threshold", ["--min-support 20%", "--top 6 --min-count 1"])
def test_every_message_is_that_of_the_default_engine(mine, threshold):
    events = baskets(*GALICIA, "abcd", "abcde", *GALICIA[::-1], "xy", "xyz") * 8
    flags = f"{threshold} --window 9 --flush-size 2 --format jsonl --engine"
    ours, theirs = (mine(events, f"{flags} {engine}").stdout for engine in ("lattice", "closed"))
    assert ours == theirs and '"dropped_rules":[{' in ours


@pytest.mark.parametrize("form", ["table", "jsonl", "dot"])
def test_the_limit_stops_with_a_message(mine, form):
    result = mine(all_but_one(40), f"--engine lattice --max-itemsets 500 --format {form}", status=2)
    assert "--engine closed" in result.stderr and not result.stdout


def test_the_papers_diagram(mine):
    nodes, edges, _ = drawn(mine(baskets(*GALICIA), "--min-support 30% --format dot"))
    counts = {items.replace(" + ", ""): int(count) for items, count in nodes}
    assert counts == FREQUENT | {"(all transactions)": 9}
    wanted = "c>bc c>cd c>cf d>cd f>cf f>ef f>fh g>fgh bc>abc bc>bcd cd>bcd ef>efh fh>efh fh>fgh"
    assert {">".join(edge).replace(" + ", "") for edge in edges} == {
        *wanted.split(),
        *(f"(all transactions)>{item}" for item in "cdfg"),
    }


def test_limits_and_constraints_draw_a_part(mine):
    def part(flags):
        nodes, edges, _ = drawn(mine(baskets(*GALICIA), f"--min-support 0.3 --format dot {flags}"))
        return len(nodes), len(edges)

    assert part("--limit 4") == (4, 3)
    assert part("--min-length 2") == (9, 6)
    assert part("--containing h") == (3, 2)
    assert part("--min-count 10") == (0, 0)
    assert "--format dot" in mine([], "--format dot --show rules", status=2).stderr


def test_names_stay_text(mine):
    names = ['say "hi"', "back\\", r"\N\l", "<b>x</b>", "&lt;", "a -> b;}", "żółć 🍞", "x" * 4000]
    events = [{"items": [name], "shop": '"\\G&amp;'} for name in [*names, "bell\x07\nend"]]
    nodes, _, clusters = drawn(mine(events, "--min-count 1 --segment-field shop --format dot"))
    shown = {"".join(lines[:-1]) for lines in nodes}
    assert shown == {*names, r"bell\x07\nend", "(all transactions)"}
    assert clusters == [['"\\G&amp;']]
