"""A Ray on this machine that listens on loopback, contacts nothing else, and wants a token.

It runs in a process of its own, with an environment of its own, and ends when its standard input
closes. So it cannot outlive its owner, however that ends.
"""

import os
import secrets
import shutil
import signal
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from select import select
from typing import Any, NamedTuple
from unittest.mock import patch

from tidemine.errors import SettingsError

ONE_MACHINE = {"RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0"}
"""Without it, Ray takes a loopback address to mean that of the route to 8.8.8.8."""
_START_SECONDS, _STOP_SECONDS = 120, 30


class Loopback(NamedTuple):
    address: str
    environment: dict[str, str]
    """What a process needs in order to connect."""
    pid: int


@contextmanager
def loopback_ray(nodes: int = 0) -> Iterator[Loopback]:
    """A head, which takes the actors itself unless it has `nodes` beside it."""
    entry = {"RAY_AUTH_MODE": "token", "RAY_AUTH_TOKEN": secrets.token_hex(32)}
    # Ray's sockets lie deep inside, and their paths must be short.
    with tempfile.TemporaryDirectory(prefix="ray", dir="/tmp", ignore_cleanup_errors=True) as home:
        log = Path(home, "log")
        with log.open("wb") as errors:
            process = subprocess.Popen(
                [sys.executable, "-P", "-m", __name__, str(nodes)],
                env=_environment(home) | ONE_MACHINE | entry,
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=errors,
                # Ctrl-C is for the owner, which may want to finish its flush.
                start_new_session=True,
            )
        try:
            assert process.stdout
            has_spoken = select([process.stdout], [], [], _START_SECONDS)[0]
            if not (address := has_spoken and process.stdout.readline().decode().strip()):
                reason = log.read_text(errors="replace").strip().rpartition("\n")[2]
                raise SettingsError(f"the local Ray did not start: {reason or 'it took too long'}")
            yield Loopback(address, entry, process.pid)
        finally:
            with suppress(subprocess.TimeoutExpired):
                process.communicate(timeout=_STOP_SECONDS)
            process.kill()


def _environment(folder: str) -> dict[str, str]:
    """Ours, without what may be meant for another Ray."""
    return {name: value for name, value in os.environ.items() if not name.startswith("RAY_")} | {
        "RAY_TMPDIR": folder,
        "RAY_USAGE_STATS_ENABLED": "0",
        "PYTHONPATH": os.pathsep.join(filter(None, sys.path)),
    }


def _serve(nodes: int) -> None:
    from ray._private.node import Node
    from ray.cluster_utils import Cluster

    common: dict[str, Any] = {
        "node_ip_address": "127.0.0.1",
        # Given no count of TPUs, Ray would look for them, and ask a metadata service about them.
        "resources": {"TPU": 0},
        "object_store_memory": _object_memory(),
        "include_log_monitor": False,
        "dashboard_agent_listen_port": None,
    }
    cluster: Any = Cluster()
    try:
        # Even with the dashboard and usage reports off, this server asks the clouds' metadata
        # services where it is, and reports to Ray's makers that reports are off.
        with patch.object(Node, "start_api_server"):
            cluster.add_node(num_cpus=int(not nodes), no_monitor=True, **common)
        for _ in range(nodes):
            cluster.add_node(**common)
        print(cluster.address, flush=True)
        sys.stdin.read()
    finally:
        cluster.shutdown()
        # An owner that was killed cannot do this.
        shutil.rmtree(os.environ["RAY_TMPDIR"], ignore_errors=True)


def _object_memory() -> int:
    """Windows and results pass through it. What does not fit, Ray puts on disk."""
    return min(os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES") // 16, 1 << 30)


if __name__ == "__main__":
    _serve(int(sys.argv[1]))
    # The helpers of a node that crashed would stay. This process leads the group that they are in.
    os.killpg(os.getpid(), signal.SIGKILL)
