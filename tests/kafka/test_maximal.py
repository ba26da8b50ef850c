"""The maximal engine through `run`, `tail` and `verify`."""

import json

import pytest

from tests import naive
from tests.kafka.harness import event
from tests.maximal.test_relaxation import START

pytestmark = pytest.mark.xdist_group("kafka")


def test_a_job_moves_from_maximal_itemsets_to_estimates_of_their_subsets(rig):
    rig.create()
    rig.send([event(word) for word in START])
    flags = ["--window", 500, "--min-count", 10, "--engine", "maximal"]
    service = rig.start(*flags)
    rig.await_input()
    service.stop()
    assert "2 maximal itemsets, 0 rules: exact" in rig.command("verify").stdout
    message = json.loads(rig.command("tail", "--once", "--format", "json").stdout)
    assert message["kind"] == "maximal"
    counts = {frozenset(row["items"]): row["count"] for row in message["itemsets"]}
    assert counts == naive.maximal(START, 10)

    service = rig.start(*flags, "--relaxation", "25%")
    for words in (["z"], ["ab"] * 5):
        rig.send([event(word) for word in words])
        rig.await_input()
    service.stop()
    assert "rows marked approximate" in rig.command("verify").stdout
    assert "~20" in rig.command("tail", "--once").stdout
