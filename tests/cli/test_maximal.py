"""The maximal engine and its marks, through `mine`."""

import csv
import io
import json
from pathlib import Path

import pytest

from tests.maximal.test_relaxation import START
from tidemine.cli.display.printing import print_results
from tidemine.settings.output import ViewSettings
from tidemine.stream.output.encoding import encode
from tidemine.stream.reader import Reader

RELAXED = f"--min-count 10 --relaxation 25% --rules single --flush-size {len(START)}"


@pytest.fixture
def mine(cli):
    words = [*START, "abc", *["ab"] * 5]
    Path("in.dat").write_text("".join(" ".join(word) + "\n" for word in words))
    return lambda flags, **how: cli("mine", "in.dat", "--engine", "maximal", *flags.split(), **how)


def test_by_default_there_are_maximal_itemsets_and_no_rules(mine):
    message = json.loads(mine("--min-count 10 --format json").stdout)
    assert (message["kind"], message["rules"]) == ("maximal", [])
    assert [row["items"] for row in message["itemsets"]] == [["z"], ["a", "b", "c"]]
    table = mine("--min-count 10").stdout
    assert "2 maximal itemsets" in table
    assert "rule" not in table


@pytest.mark.parametrize(
    "flags",
    ["--subsets", "--rules all", "--min-confidence 0.1", "--itemsets closed", "--recommend"],
)
def test_a_flag_that_needs_subsets_turns_them_on(mine, cli, flags):
    flags += " --min-count 10 --format json"
    ours, closed = (
        json.loads(r.stdout) for r in (mine(flags), cli("mine", "in.dat", *flags.split()))
    )
    assert ours["kind"] == "closed"
    assert (ours["itemsets"], ours["rules"]) == (closed["itemsets"], closed["rules"])


def test_rules_cannot_be_shown_without_subsets(mine):
    assert "--subsets" in mine("--no-subsets --show rules", status=2).stderr


def followed(mine):
    reader = Reader()
    for line in mine(f"{RELAXED} --format jsonl").stdout.splitlines():
        reader.read(line.encode())
    return reader.segments[None].results()


def test_estimates_are_marked_in_messages_and_for_their_reader(mine):
    held = json.loads(encode(followed(mine)))
    message = json.loads(mine(f"{RELAXED} --format json").stdout)
    assert held["approximate"]
    assert (held["itemsets"], held["rules"]) == (message["itemsets"], message["rules"])
    marked = {"".join(row["items"]) for row in held["itemsets"] if row["approximate"]}
    assert marked == {"ab", "ac", "bc"}
    assert all(rule["approximate"] for rule in held["rules"])


@pytest.mark.parametrize("show", ["itemsets", "rules"])
def test_estimates_are_marked_in_tables_and_csv(mine, show, capsys):
    results, choice = [followed(mine)], ViewSettings(show=show)
    print_results(results, "table", choice)
    assert "~22" in capsys.readouterr().out
    print_results(results, "csv", choice)
    rows = csv.DictReader(io.StringIO(capsys.readouterr().out))
    assert {row["approximate"] for row in rows if row["count"] == "22"} == {"true"}
