"""What a user would write in place of our commands: python benchmarks/scripts.py NAME ARGUMENTS

Each imports only what it needs, since the whole process is timed.
"""

import json
import math
import sys


def read(path, item=None, session=None):
    if item is None:
        with open(path) as lines:  # noqa: PTH123
            return [line.rstrip("\n").split("," if ".csv" in path else None) for line in lines]
    import pandas as pd

    rows = pd.read_csv(path, usecols=[item, session], dtype=str).dropna()
    return rows.groupby(session, sort=False)[item].agg(list).tolist()


def pyfim(support, window, step, *file):
    """Closed itemsets and rules of the whole file, or of each place of a sliding window."""
    import fim

    baskets = read(*file)
    window, step = int(window) or len(baskets), int(step) or len(baskets)
    for end in range(step, len(baskets) + step, step):
        held = baskets[max(0, end - window) : end]
        least = -math.ceil(float(support) * len(held))
        closed = fim.fpgrowth(held, target="c", supp=least, report="a")
        rules = fim.arules(held, least, 50, 2, report="abscl", mode="o")
        print(json.dumps({"itemsets": closed, "rules": rules}))


def mlxtend(support, *file):
    """Frequent itemsets and rules of the whole file."""
    import pandas as pd
    from mlxtend.frequent_patterns import association_rules, fpgrowth
    from mlxtend.preprocessing import TransactionEncoder

    baskets, encoder = read(*file), TransactionEncoder()
    table = pd.DataFrame(encoder.fit_transform(baskets), columns=encoder.columns_)
    frequent = fpgrowth(table, float(support), use_colnames=True)
    print(frequent.to_json(), association_rules(frequent, min_threshold=0.5).to_json())


def kafka_python(brokers, topic, *file):
    from kafka import KafkaProducer

    producer = KafkaProducer(bootstrap_servers=brokers, linger_ms=10)
    for basket in read(*file):
        producer.send(topic, json.dumps({"items": basket}).encode())
    producer.flush()


def confluent(brokers, topic, *file):
    from confluent_kafka import Producer

    producer = Producer({"bootstrap.servers": brokers, "queue.buffering.max.messages": 0})
    for basket in read(*file):
        producer.produce(topic, json.dumps({"items": basket}))
    producer.flush()


if __name__ == "__main__":
    globals()[sys.argv[1]](*sys.argv[2:])
