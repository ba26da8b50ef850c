"""Prints what rose, from the CSV file of trends that is named."""

import sys

import pandas as pd

# Items are text: left to itself, pandas would read 007 as a number and NA as missing.
trends = pd.read_csv(sys.argv[1], dtype={"items": str}, keep_default_na=False)
for trend in trends[trends["z"] > 0].to_dict("records"):
    print("{items}: {before} visits, then {count} ({growth:.1f}x)".format(**trend))
