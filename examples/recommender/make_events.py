"""Writes a day of made-up Segment events. On day 2, tea is bought with honey in place of milk."""

import json
import random
import sys
from datetime import datetime, timedelta

ORDERS = 300

day = int(sys.argv[1])
rng = random.Random(day)
for number in range(ORDERS):
    order = f"{day}-{number}"
    time = datetime(2024, 9, day) + timedelta(days=number / ORDERS)
    main, extra = rng.choice([("tea", "milk" if day == 1 else "honey"), ("bread", "jam")])
    skus = [main] + [extra] * (rng.random() < 0.8) + ["napkins"] * (rng.random() < 0.2)
    common = {"anonymousId": f"a{number}", "timestamp": f"{time:%Y-%m-%dT%H:%M:%S}.000Z"}
    properties = {"order_id": order, "products": [{"sku": sku} for sku in skus]}
    track = {"type": "track", "event": "Order Completed", "properties": properties}
    print(json.dumps(common | {"type": "page", "messageId": f"p{order}"}))
    print(json.dumps(common | track | {"messageId": f"t{order}"}))
