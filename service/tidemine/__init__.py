"""Exact frequent itemsets and association rules over a sliding window."""

from importlib import import_module
from typing import TYPE_CHECKING

from tidemine.errors import InputError, SettingsError, TidemineError, TooManyPatterns

if TYPE_CHECKING:
    from tidemine.miner import Miner
    from tidemine.mining.concepts.impact import Impact
    from tidemine.mining.concepts.lattice import Lattice
    from tidemine.mining.recommend.recommender import Recommendation
    from tidemine.mining.results.sequences import Itemset, Itemsets, Rule, Rules
    from tidemine.mining.results.snapshot import Snapshot
    from tidemine.mining.trends.results import Trend, Trends
    from tidemine.mining.trends.stability import Age, Ages, Stable
    from tidemine.window.extent import Transaction

__all__ = [
    "Age",
    "Ages",
    "Impact",
    "InputError",
    "Itemset",
    "Itemsets",
    "Lattice",
    "Miner",
    "Recommendation",
    "Rule",
    "Rules",
    "SettingsError",
    "Snapshot",
    "Stable",
    "TidemineError",
    "TooManyPatterns",
    "Transaction",
    "Trend",
    "Trends",
]

_HOMES = {
    "Impact": "mining.concepts.impact",
    "Lattice": "mining.concepts.lattice",
    "Miner": "miner",
    "Recommendation": "mining.recommend.recommender",
    "Snapshot": "mining.snapshot",
    "Transaction": "window.extent",
    **dict.fromkeys(("Trend", "Trends"), "mining.trends.results"),
    **dict.fromkeys(("Age", "Ages", "Stable"), "mining.trends.stability"),
}


def __getattr__(name: str) -> object:
    """Import the miner on first use, so that `tidemine --help` does not wait for numba."""
    if name not in __all__:
        raise AttributeError(f"module 'tidemine' has no attribute {name!r}")
    return getattr(import_module(f"tidemine.{_HOMES.get(name, 'mining.results')}"), name)
