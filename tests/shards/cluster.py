"""A real Ray cluster on loopback, of a head and two nodes, and the means to hurt its actors."""

import os
import signal
from contextlib import contextmanager
from importlib.util import find_spec
from pathlib import Path

from tests.needs import missing
from tidemine.mining.shards.loopback import loopback_ray


def processes():
    """The parent and command line of each process."""
    for folder in Path("/proc").glob("[0-9]*"):
        try:
            state, parent = (folder / "stat").read_text().rpartition(")")[2].split()[:2]
            if state != "Z":
                yield int(folder.name), (int(parent), (folder / "cmdline").read_bytes())
        except OSError:
            continue


def descendants(root):
    """The command line of each process beneath one, by pid."""
    table, found = dict(processes()), {root: b""}
    while new := {
        p: line for p, (parent, line) in table.items() if parent in found and p not in found
    }:
        found |= new
    return found


class Cluster:
    def __init__(self, ray):
        self.address, self.environment, self.pid = ray

    def actors(self):
        """The pids of this cluster's actors."""
        return sorted(
            p for p, line in descendants(self.pid).items() if line.startswith(b"ray::Host")
        )

    def kill_actor(self, which=0, how=signal.SIGKILL):
        """Returns its pid, or None if there is no actor just now."""
        if not (actors := self.actors()):
            return None
        os.kill(pid := actors[which % len(actors)], how)
        return pid


@contextmanager
def ray_cluster():
    if not (find_spec("ray") and Path("/proc/self/stat").exists()):
        missing("the ray extra, on Linux")
    with loopback_ray(nodes=2) as ray:
        yield Cluster(ray)
