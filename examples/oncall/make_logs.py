"""Makes up a shop's request log, as JSON lines that end now.

`python make_logs.py quiet` gives ten ordinary minutes. `python make_logs.py incident` gives the
last half minute, in which one version of the checkout fails in one region.
"""

import json
import random
import sys
from datetime import UTC, datetime, timedelta

LINES_A_SECOND = 40
ROUTES = {"catalog": ["/search", "/product"], "cart": ["/cart"], "checkout": ["/pay"]}
VERSIONS = {"catalog": ["8.2"], "cart": ["3.0", "3.1"], "checkout": ["2.4", "2.5"]}


def line(chance: random.Random, time: datetime, incident: bool) -> dict:
    service = chance.choices(list(ROUTES), [6, 2, 2])[0]
    record = {
        "time": time.isoformat(timespec="milliseconds"),
        "level": "info",
        "service": service,
        "version": chance.choice(VERSIONS[service]),
        "region": chance.choices(["us", "eu", "ap"], [4, 4, 2])[0],
    }
    if chance.random() < 0.05:
        return record | {"message": "cache refreshed"}
    status = chance.choices([200, 404, 500], [965, 30, 5])[0]
    if incident and (record["version"], record["region"]) == ("2.5", "eu"):
        status = chance.choices([status, 503], [1, 4])[0]
    return record | {
        "level": "error" if status >= 500 else "info",
        "request_id": f"{chance.getrandbits(64):016x}",
        "http": {"route": chance.choice(ROUTES[service]), "status": status},
        "duration_ms": round(chance.lognormvariate(4, 0.6), 1),
    }


incident = sys.argv[1:] == ["incident"]
chance, now = random.Random(incident), datetime.now(UTC)
for left in range((30 if incident else 600) * LINES_A_SECOND, 0, -1):
    print(json.dumps(line(chance, now - timedelta(seconds=left / LINES_A_SECOND), incident)))
