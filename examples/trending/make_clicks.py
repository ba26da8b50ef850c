"""Writes four weeks of made-up clicks as a spreadsheet saves them, with the newest row first.

In the last week, visitors take up the umbrella and drop the sun hat.
"""

import csv
import random
import sys
from datetime import datetime, timedelta

PRODUCTS = ["café mug", "tea pot", "notebook", "pencil", "lamp", "socks", "scarf", "candle"]
START, DAYS, VISITS_A_DAY = datetime(2024, 9, 2), 28, 100

rng, rows = random.Random(0), []
for visit in range(DAYS * VISITS_A_DAY):
    time = START + timedelta(days=visit / VISITS_A_DAY)
    is_wet = visit >= (DAYS - 7) * VISITS_A_DAY
    viewed = [product for product in PRODUCTS if rng.random() < 0.25]
    viewed += ["umbrella"] * (rng.random() < (0.2 if is_wet else 0.05))
    viewed += ["sun hat"] * (rng.random() < (0.04 if is_wet else 0.15))
    rows += [(f"{time:%d.%m.%Y %H:%M}", f"v{visit}", product) for product in viewed]

sys.stdout.reconfigure(encoding="utf-8-sig", newline="")
csv.writer(sys.stdout, delimiter=";").writerows([("Time", "Visit", "Product"), *reversed(rows)])
