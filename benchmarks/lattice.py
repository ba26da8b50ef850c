"""The lattice engine against pyfim's re-mine of all closed itemsets; then what builds on it."""

import random
import tempfile
from contextlib import redirect_stdout
from pathlib import Path
from statistics import mean

from benchmarks.common import data_folder, dataset, heading, line, remine, timed
from benchmarks.slides import compare
from tidemine import Miner
from tidemine.cli.files.batch import mine_file
from tidemine.settings.output import MineSettings

CASES = [("bms1", 10_000, 6, 600), ("retail", 5_000, 4.5, 220)]
EVERYTHING = {"engine": "lattice", "min_count": 1}


def _compile():
    for engine in ("closed", "lattice"):
        miner = Miner(engine=engine, min_count=1)
        lattice = miner.update([["a", "b"], ["a"], ["b"]]).lattice()
        lattice.parents(["a", "b"]), lattice.children(["a"]), lattice.edges()
        miner.impact([["a", "c"]]).rules_gained()


def slides():
    _compile()
    heading("The lattice engine, all closed itemsets: a slide of 1% of the window")
    for name, window, target, _ in CASES:
        compare(f"{name} {window:,}", dataset(name), window, window // 100, target, **EVERYTHING)
    heading("A slide of one transaction")
    for name, window, _, target in CASES:
        compare(f"{name} {window:,}", dataset(name), window, 1, target, **EVERYTHING)
    heading("A cold start")
    for name, window in (("bms1", 10_000), ("retail", 5_000), ("mushroom", 2_000)):
        baskets = dataset(name)[:window]
        ours = min(timed(Miner(**EVERYTHING).update, baskets)[0] for _ in range(2))
        line(f"{name} {window:,}", remine(baskets, 1) / ours, note=f"{ours * 1e3:.0f} ms")


def insertion():
    """GALICIA's experiment. Nothing expires, and the rerun is of all the transactions so far."""
    _compile()
    heading("One insertion into bms1 against a rerun by pyfim (the paper: about 100x)")
    baskets, miner, done = dataset("bms1"), Miner(**EVERYTHING), 0
    for end in (10_000, 20_000, 40_000):
        miner.update(baskets[done : end - 2000])
        ours = mean(timed(miner.update, [basket])[0] for basket in baskets[end - 2000 : end])
        peer, done = remine(baskets[:end], 1, 1), end
        note = f"{ours * 1e3:.3f} ms; pyfim {peer * 1e3:.0f}"
        line(f"the 2,000 before {end:,}", peer / ours, 100, note=note)


def questions():
    _compile()
    for name, size in (("retail", 5_000), ("retail", 40_000)):
        snapshot = Miner(**EVERYTHING, max_itemsets=2_000_000).update(dataset(name)[:size])
        heading(f"snapshot.lattice() on {len(snapshot.closed()):,} closed itemsets of {name}")
        lattice = snapshot.lattice()
        line("the first question", timed(lattice.closure, ["39"])[0] * 1e3, unit=" ms")
        asked = random.Random(1).sample(lattice.concepts(), 200)
        for question in (lattice.closure, lattice.parents, lattice.children):
            seconds = [timed(question, concept)[0] for concept in asked]
            note = f"worst {max(seconds) * 1e3:.1f}"
            line(question.__name__, mean(seconds) * 1e3, unit=" ms", note=note)
        seconds, edges = timed(lattice.edges)
        line(f"all {len(edges):,} edges", seconds * 1e3, unit=" ms")
    _impact()
    _dot()


def _impact():
    heading("The impact of 10 baskets on retail 5,000 at 0.2%, against pyfim's re-mine")
    baskets = dataset("retail")
    for engine, least in (("lattice", 1), ("closed", 10)):
        miner = Miner(window=5_000, min_count=10, engine=engine)
        miner.update(baskets[:5_000])

        def ask(start, miner=miner):
            impact = miner.impact(baskets[start : start + 10])
            return impact.new_closed(), impact.emerged(), impact.declined()

        ours = mean(timed(ask, start)[0] for start in range(5_000, 5_200, 10))
        peer = remine(baskets[10:5_010], least)
        line(f"{engine}, from a count of {least}", peer / ours, note=f"{ours * 1e3:.1f} ms")


def _dot():
    heading("mine on all of retail at 0.02%, in one process")
    with tempfile.TemporaryDirectory() as folder:
        for form in ("csv", "dot"):
            settings = MineSettings(min_support="0.02%", format=form)
            with Path(folder, form).open("w") as output, redirect_stdout(output):
                path = str(data_folder() / "retail.dat")
                seconds = min(timed(mine_file, path, settings)[0] for _ in range(2))
            line(f"--format {form}", seconds * 1e3, unit=" ms")
