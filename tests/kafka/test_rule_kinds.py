"""Rule kinds and constraints through `run`, `tail` and `verify`."""

import json

import pytest

from tests import naive
from tests.kafka.harness import event

pytestmark = pytest.mark.xdist_group("kafka")

WORDS = ["abcdefgh", "abcef", "cdfgh", "efgh", "g", "efh", "abcd", "bcd", "d", "abcd", "abcde"]


@pytest.mark.parametrize(("kind", "item"), [("basis", ""), ("all", "c")])
def test_a_job_publishes_the_rules_that_verify_finds_and_tail_picks_from(rig, kind, item):
    rig.create()
    rig.send([event(word) for word in WORDS])
    flags = ["--window", 9, "--flush-size", 3, "--min-count", 2, "--max-p-value", 1]
    service = rig.start(*flags, "--rules", kind, *(["--consequent", item] if item else []))
    rig.await_input()
    service.stop()
    assert "exact" in rig.command("verify").stdout
    choice = ["--antecedent", "b", "--sort-by", "lift"]
    rules = json.loads(rig.command("tail", "--once", "--format", "json", *choice).stdout)["rules"]
    every = naive.rules(WORDS[-9:], 2, kind=kind)
    expected = {(x, y) for x, y in every if "b" in x and set(item) <= y}
    assert {(frozenset(r["antecedent"]), frozenset(r["consequent"])) for r in rules} == expected
    lifts = [rule["lift"] for rule in rules]
    assert len(set(lifts)) > 1
    assert lifts == sorted(lifts, reverse=True)
