"""Real data through `feed`, `run`, `tail` and `verify`."""

import json
import shutil
import subprocess
import sys

import pytest

from tests.kafka.checker import replay, truth
from tests.needs import missing
from tests.oracle import read_dat

pytestmark = pytest.mark.xdist_group("kafka-2")


def through_kcat(rig):
    if not shutil.which("kcat"):
        missing("kcat is not installed")
    command = ["kcat", "-C", "-e", "-q", "-b", rig.address, "-t", rig.output]
    lines = subprocess.run(command, capture_output=True, check=True).stdout.splitlines()
    return [json.loads(line) for line in lines]


def rows(lines):
    """Each segment's results, whatever flush they came from."""
    fields = ("min_count", "itemsets", "rules")
    return {
        message["segment"]: [message["window"]["size"], *(message[field] for field in fields)]
        for message in map(json.loads, lines.splitlines())
    }


@pytest.mark.parametrize(("name", "window"), [("bms1", 30_000), ("retail", 50_000)])
def test_what_kcat_reads_rebuilds_the_last_window(rig, data, name, window):
    baskets = read_dat(data / f"{name}.dat")[-window:]
    rig.command("feed", data / f"{name}.dat")
    service = rig.start("--window", window, "--min-support", "0.1%", "--flush-size", 7000)
    rig.await_input()
    service.stop()
    messages = through_kcat(rig)
    *_, (last, itemsets) = replay(messages)
    assert (last["type"], last["min_count"]) == ("diff", window // 1000)
    assert itemsets == truth(baskets, window // 1000)
    assert rig.command("verify").stdout.endswith("exact\n")


def test_online_retail_on_six_partitions_ends_as_the_file_does(rig, data):
    file = data / "online_retail.csv.gz"
    flags = ["--window", "30d", "--items-field", "StockCode", "--session-field", "InvoiceNo"]
    flags += ["--time-field", "InvoiceDate", "--segment-field", "Country"]
    flags += ["--min-support", "3%", "--min-count", "4"]
    rig.command("feed", file, "--partitions", 6, "--key-field", "InvoiceNo")
    assert all(rig.ends().values()) and sum(rig.ends().values()) == 541_909
    service = rig.start(*flags)
    rig.await_input()
    service.stop()
    command = [sys.executable, "-m", "tidemine", "mine", file, *flags, "--format", "json"]
    expected = rows(subprocess.run(command, capture_output=True, check=True).stdout)
    assert len(expected) > 20
    assert rows(rig.command("tail", "--once", "--format", "json").stdout) == expected
    assert rig.command("verify").stdout.count("exact") == len(expected)
