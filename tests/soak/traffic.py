"""Real baskets as a live topic: with corrections, removals, repeats and unreadable records."""

import random
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from itertools import cycle, islice
from threading import Event

from tests.kafka.harness import UNREADABLE, event

PARTITIONS = 3
BURST, PAUSE = 25, 0.05


def events(baskets, dice):
    for number, basket in enumerate(cycle(baskets)):
        yield (value := event(basket, id=number))
        chance, earlier = dice.random(), number - dice.randrange(6000)
        if chance < 0.05:
            yield event(dice.choice(baskets), id=earlier)
        elif chance < 0.08:
            yield event(None, id=earlier)
        elif chance < 0.10:
            yield value
        elif chance < 0.102:
            yield UNREADABLE


def traffic(rig, baskets, seed):
    dice = random.Random(seed)
    return flowing(rig, events(baskets, dice), dice)


@contextmanager
def flowing(rig, stream, dice):
    """Each burst is in its partition before the next is stamped, so one order is the right one."""
    done, producer = Event(), rig.producer(compression_type="zstd")

    def flow():
        while not done.wait(PAUSE):
            partition, times = dice.randrange(PARTITIONS), [int(time.time() * 1000)] * BURST
            rig.send(islice(stream, BURST), partition, producer=producer, times=times)

    with ThreadPoolExecutor(1) as pool:
        sending = pool.submit(flow)
        try:
            yield
        finally:
            done.set()
        sending.result()
