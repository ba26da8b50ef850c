"""Draws docs/slides.svg from the benchmark's output.

python -m benchmarks slide slides | python -m benchmarks.chart
"""

import re
import sys
from collections import defaultdict

from matplotlib import pyplot, ticker

SLIDES = {"A slide of 0.1%": 0.1, "A slide of 1% of the window": 1, "A slide of 10%": 10}


def main():
    ratios, slide = defaultdict(dict), None
    for text in sys.stdin:
        if not text.startswith(" "):
            slide = SLIDES.get(text.strip())
        elif slide and (found := re.match(r" +(.+ at \S+) +([\d,.]+)x", text)):
            ratios[found[1]][slide] = float(found[2].replace(",", ""))
    pyplot.rcParams["svg.fonttype"] = "none"
    figure, axes = pyplot.subplots(figsize=(7, 4), layout="constrained")
    for case, points in ratios.items():
        axes.loglog(*zip(*sorted(points.items()), strict=True), marker="o", label=case)
    axes.axhline(1, color="grey", linewidth=1)
    axes.set(xlabel="slide, as a share of the window", ylabel="times faster than a pyfim re-mine")
    axes.xaxis.set_major_formatter(ticker.StrMethodFormatter("{x:g}%"))
    axes.yaxis.set_major_formatter(ticker.StrMethodFormatter("{x:g}x"))
    axes.spines[["top", "right"]].set_visible(False)
    axes.legend(frameon=False)
    figure.savefig("docs/slides.svg", metadata={"Date": None, "Creator": None})


if __name__ == "__main__":
    main()
