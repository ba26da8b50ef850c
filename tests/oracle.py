"""Answers from pyfim, for windows too large for brute force. Itemsets are frozensets."""

from tests.needs import fim


def _mine(baskets, min_count, target):
    # pyfim leaves out the itemset that every transaction holds, unless one of them is empty.
    padded = [*map(list, baskets), []]
    found = fim().fpgrowth(padded, target=target, supp=-min_count, zmin=1, report="a")
    return {frozenset(items): count for items, count in found}


def closed(baskets, min_count):
    return _mine(baskets, min_count, "c")


def maximal(baskets, min_count):
    return _mine(baskets, min_count, "m")


def read_dat(path):
    return [line.split() for line in path.read_text().splitlines() if line.strip()]
