"""Reaches the kernels that the routes use and a flush does not, so that no request compiles."""

from tidemine.miner import Miner


def compile_kernels() -> None:
    lattice = Miner(min_count=1).update([["a", "b"], ["a"], ["c"]]).lattice()
    lattice.parents(["a"])
    lattice.children(["a"])
