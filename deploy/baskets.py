"""Writes the demo's baskets as gzipped JSON Lines, so that the feeder's image needs no pandas."""

import gzip
import sys
from itertools import pairwise

import orjson

from tidemine.cli.files.groceries import grocery_baskets

events = grocery_baskets()
offsets, codes = events.baskets
with gzip.open(sys.argv[1], "wb", compresslevel=1) as file:
    for start, stop in pairwise(offsets.tolist()):
        items = [events.names[code] for code in dict.fromkeys(codes[start:stop].tolist())]
        file.write(orjson.dumps({"items": items}, option=orjson.OPT_APPEND_NEWLINE))
