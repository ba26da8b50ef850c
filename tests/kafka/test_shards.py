"""A job whose search runs on Ray, on a real broker."""

import pytest

from tests.kafka.checker import check_every_flush
from tests.kafka.harness import event
from tests.oracle import read_dat
from tests.shards.cluster import ray_cluster

pytestmark = pytest.mark.xdist_group("kafka")


def test_every_flush_is_exact_though_an_actor_is_killed(rig, data, monkeypatch):
    events = [event(basket) for basket in read_dat(data / "chess.dat")]
    rig.create()
    rig.send(events[:2000])
    with ray_cluster() as cluster:
        for name, value in cluster.environment.items():
            monkeypatch.setenv(name, value)
        flags = "--window", 2000, "--min-count", 1320, "--rules", "none"
        service = rig.start(*flags, "--shards", 2, "--ray", cluster.address)
        rig.await_input()
        assert cluster.kill_actor()
        rig.send(events[2000:2020])
        rig.await_input()
        service.stop()
    assert "lost the actor of shard" in service.log
    last = check_every_flush(rig.read(rig.input), rig.messages(), 2000)
    assert last["offsets"] == {"0": 2020}
