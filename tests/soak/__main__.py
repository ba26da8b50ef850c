"""`python -m tests.soak`. TIDEMINE_DATA names the folder that holds retail.dat."""

import argparse
import os
import random
import shutil
import signal
import statistics
import sys
import tempfile
import time
from collections import Counter
from importlib.util import find_spec
from pathlib import Path

from tests.broker import Broker, NoBroker
from tests.kafka.checker import check_dead_letters, check_every_flush
from tests.kafka.harness import CLEANED, Rig
from tests.oracle import read_dat
from tests.soak.faults import FULL, SHORT, WINDOW, Replicas
from tests.soak.traffic import PARTITIONS, traffic


def soak(rig, broker, baskets, counts, seed):
    dice = random.Random(seed)
    faults = list(Counter(counts).elements())
    dice.shuffle(faults)
    rig.create(partitions=PARTITIONS)
    rig.create(rig.state, config=CLEANED)
    replicas, recoveries = Replicas(rig, broker, dice), {fault: [] for fault in counts}
    with traffic(rig, baskets, seed):
        for number, fault in enumerate(faults, 1):
            recoveries[fault].append(seconds := replicas.suffer(fault))
            print(f"{number}/{len(faults)} {fault}: back in {seconds:.1f} s", file=sys.stderr)
        print(rig.command("verify").stdout, end="")
    rig.await_input()
    replicas.stop()
    for fault, seconds in recoveries.items():
        middle, worst = statistics.median(seconds), max(seconds)
        print(f"{fault}: {len(seconds)}, back in {middle:.1f} s (median), {worst:.1f} s (worst)")


def check(rig):
    inputs, kept, written = rig.read(rig.input), len(rig.read(rig.state)), rig.ends(rig.state)[0]
    last = check_every_flush(inputs, rig.messages(), WINDOW)
    letters = check_dead_letters(inputs, rig.read(rig.dead_letters))
    assert kept < written / 4, "the cleaner did not run"
    print(f"{len(inputs):,} records, of which {letters:,} became dead letters, each once")
    print(f"the cleaner left {kept:,} records of the state topic's {written:,} offsets")
    print(f"all {last['flush']:,} flushes equal pyfim on the input up to their offsets")


def main():
    parser = argparse.ArgumentParser(prog="python -m tests.soak", description=__doc__)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--short", action="store_true", help="about a minute, in place of ten")
    options = parser.parse_args()
    file = Path(os.environ.get("TIDEMINE_DATA", ""), "retail.dat")
    if not file.is_file() or not find_spec("fim"):
        sys.exit("The soak needs pyfim, and TIDEMINE_DATA to name the folder of retail.dat.")
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    logs, began = Path(tempfile.mkdtemp(prefix="soak-")), time.monotonic()
    print(f"seed {options.seed}; if it fails, the logs stay in {logs}", file=sys.stderr)
    try:
        with Broker() as broker, Rig(broker.address, "soak", logs) as rig:
            soak(rig, broker, read_dat(file), SHORT if options.short else FULL, options.seed)
            check(rig)
    except NoBroker as error:
        sys.exit(f"Cannot run Kafka: {error}.")
    shutil.rmtree(logs)
    print(f"passed in {time.monotonic() - began:.0f} s")


if __name__ == "__main__":
    main()
