"""Runs the named parts, or all of them."""

import argparse

from benchmarks import slides
from benchmarks.common import CASES, dataset, quiet_collector
from tidemine.cli.compiling import compile_all

PARTS = {
    "slide": slides.one_percent,
    "slides": slides.other_slides,
    "cold": slides.cold,
}


def main():
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("parts", nargs="*", metavar="PART", help=", ".join(PARTS))
    parts = parser.parse_args().parts or PARTS
    if unknown := [part for part in parts if part not in PARTS]:
        parser.error(f"there is no part {unknown[0]!r}")
    compile_all()
    for name, _, _ in CASES:
        dataset(name)
    for part in parts:
        with quiet_collector():
            PARTS[part]()


main()
