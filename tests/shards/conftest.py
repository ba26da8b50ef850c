from weakref import WeakValueDictionary

import pytest


@pytest.fixture
def always_split(monkeypatch):
    """Even the smallest search is split, on a machine of any size."""
    monkeypatch.setattr("tidemine.mining.shards.search._LARGE_BUILD", 0)
    monkeypatch.setattr("tidemine.mining.shards.threads._HANDOVER", -1e-9)
    monkeypatch.setattr("tidemine.mining.shards.actors._HANDOVER", -1e-9)
    monkeypatch.setattr("tidemine.mining.shards.threads._cores", lambda: 3)
    monkeypatch.setattr("tidemine.mining.shards.threads._crews", WeakValueDictionary())
