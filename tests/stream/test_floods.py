"""The whole loop keeps publishing, in bounded memory, whatever the stream brings."""

import gc
import tracemalloc
from itertools import combinations

import pandas as pd

from tests import oracle
from tests.stream.memory import Cluster


def published(cluster):
    held = cluster.reader.segments[None].itemsets
    return {frozenset(items): count for items, (count, _) in held.items()}


def test_baskets_that_each_lack_a_different_item():
    items = [f"item-{number}" for number in range(61)]
    events = [{"items": items[:k] + items[k + 1 :]} for k in range(61)]
    cluster = Cluster(window=1000, min_count=2, flush_size=20, max_itemsets=2000, max_rules=2000)
    cluster.run(events)
    assert len(cluster.flushes) == 4
    assert all(message["limited"] for message in cluster.messages)
    # A set of k items is closed, and is in all the baskets but k.
    most = 61 - cluster.messages[-1]["min_count"]
    sets = [frozenset(chosen) for k in range(1, most + 1) for chosen in combinations(items, k)]
    assert sets
    assert published(cluster) == {chosen: 61 - len(chosen) for chosen in sets}


def test_online_retail_at_a_count_of_two(data):
    rows = pd.read_csv(data / "online_retail.csv.gz", dtype=str, nrows=20_000)
    events = rows[["InvoiceNo", "StockCode"]].to_dict("records")
    fields = {"items_field": "StockCode", "session_field": "InvoiceNo"}
    cluster = Cluster(window="all", min_count=2, max_itemsets=3000, max_rules=3000, **fields)
    cluster.run(events, flush_size=4000)
    last = cluster.messages[-1]
    assert len(cluster.flushes) == 5
    assert last["limited"]
    invoices = rows.groupby("InvoiceNo").StockCode.agg(set)
    assert published(cluster) == oracle.closed(invoices, last["min_count"]) != {}


def test_memory_is_flat_over_a_hundred_window_lengths_of_new_items_and_ids():
    window, used = 200, []
    events = [
        {"items": [f"a{n:07}", f"b{n // 5:07}", f"c{n // 20:07}"], "id": f"order-{n:07}"}
        for n in range(100 * window)
    ]
    cluster = Cluster(window=window, min_count=3, id_field="id", flush_size=window)
    cluster.run(events[: 3 * window])  # loads the kernels

    def measure(_):
        cluster.flushes.clear()
        gc.collect(1)
        used.append(tracemalloc.get_traced_memory()[0])

    cluster.reader.read = lambda _: None  # it would fill pydantic's cache of strings
    cluster.after_commit = measure
    tracemalloc.start()
    try:
        cluster.run(events[3 * window :])
    finally:
        tracemalloc.stop()
    assert len(used) >= 97
    # Python's own caches go on filling for a while. One name kept an event would be megabytes.
    assert max(used[80:]) < max(used[10:30]) + 100_000
