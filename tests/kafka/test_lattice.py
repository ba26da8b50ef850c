"""The lattice engine as a service."""

import pytest

from tests.kafka.checker import check_every_flush
from tests.kafka.harness import event
from tests.lattice.test_engine import GALICIA, all_but_one

pytestmark = pytest.mark.xdist_group("kafka")

FLAGS = ("--window", 20, "--min-count", 3, "--max-itemsets", 500)


def test_past_the_limit_it_stops_and_another_engine_goes_on_from_there(rig):
    rig.create()
    rig.send([event(word) for word in GALICIA * 4])
    service = rig.start(*FLAGS, "--engine", "lattice", "--flush-size", 10)
    rig.await_input()
    rig.send([event(map(str, basket)) for basket in all_but_one(10)])
    assert "--engine closed" in service.refusal()
    stopped = rig.messages()
    assert 36 <= stopped[-1]["offsets"]["0"] < 46
    assert not any(message["limited"] for message in stopped)

    rig.start(*FLAGS[:4])
    rig.await_input()
    messages = rig.messages()
    assert messages[-1]["offsets"] == {"0": 46}
    check_every_flush(rig.read(rig.input), messages, 20)
