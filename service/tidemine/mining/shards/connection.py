"""This process's one connection to Ray. It lasts until exit, or until another is wanted."""

import atexit
import logging
import os
import signal
import socket
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from importlib.util import find_spec
from ipaddress import ip_address
from typing import Any
from unittest.mock import patch

from tidemine.errors import SettingsError
from tidemine.mining.shards.loopback import loopback_ray

log = logging.getLogger(__name__)

_CONNECT_SECONDS = 5
_ONE_ATTEMPT = {"RAY_gcs_server_port_wait_time_s": "1"}
"""Ray's own twenty attempts take minutes."""

_open: dict[str, ExitStack] = {}


def connect(address: str, is_in_use: bool) -> Any:
    """The `ray` module, connected. `is_in_use` says that actors depend on the last connection."""
    if find_spec("ray") is None:
        raise SettingsError("shards on Ray need the ray extra: pip install '.[ray]'")
    import ray

    if address in _open:
        return ray
    if not is_in_use:
        disconnect()
    if ray.is_initialized():
        # The program has a connection of its own, or another miner has.
        if (current := ray.get_runtime_context().gcs_address) != address:
            raise SettingsError(
                f"this process is connected to the Ray at {current}, and Ray allows no second: "
                f"give that address in place of {address}"
            )
        return ray
    with ExitStack() as stack:
        target, environment = address, dict[str, str]()
        if address == "local":
            log.info("starting Ray on this machine")
            target, environment, _ = stack.enter_context(loopback_ray())
        stack.enter_context(_connected(ray, target, environment))
        _open[address] = stack.pop_all()
    atexit.register(disconnect)
    return ray


def disconnect() -> None:
    while _open:
        _open.popitem()[1].close()


@contextmanager
def _connected(ray: Any, address: str, environment: dict[str, str]) -> Iterator[None]:
    from ray._private import ray_constants, worker
    from ray._private.authentication_test_utils import reset_auth_token_state

    is_loopback = _reach(address)
    is_spread = ray_constants.ENABLE_RAY_CLUSTER and not is_loopback
    with (
        patch.dict(os.environ, environment | _ONE_ATTEMPT),
        # What `loopback.ONE_MACHINE` sets, which Ray reads only as it is imported.
        patch.object(ray_constants, "ENABLE_RAY_CLUSTER", is_spread),
        # Ray would print its news of lost workers to standard output, among the results.
        patch.object(worker, "print_to_stdstream", _log_news),
    ):
        reset_auth_token_state()
        _init(ray, address)
        try:
            yield
        finally:
            ray.shutdown()


def _log_news(news: dict[str, Any], ignore_prefix: bool) -> None:
    log.info("Ray: %s", " ".join(news["lines"]))


def _reach(address: str) -> bool:
    """Fail at once if nothing listens there. Tells whether it is on loopback."""
    host, _, port = address.rpartition(":")
    try:
        with socket.create_connection((host.strip("[]"), int(port)), _CONNECT_SECONDS) as probe:
            return ip_address(probe.getpeername()[0]).is_loopback
    except OSError as error:
        raise SettingsError(
            f"cannot reach Ray at {address} ({error.strerror or error}): give the address of the "
            "cluster's head, or local to start one"
        ) from None


def _init(ray: Any, address: str) -> None:
    handler = signal.getsignal(signal.SIGTERM)
    try:
        ray.init(address, configure_logging=False, log_to_driver=False)
    except (ConnectionError, RuntimeError, ray.exceptions.RayError) as error:
        ray.shutdown()
        reason = str(error.__cause__ or error).strip().partition("\n")[0]
        reason = reason.partition(" Last connection error")[0]
        raise SettingsError(
            f"cannot join Ray at {address}, which must be the head of a cluster that has a node "
            f"on this machine: {reason}"
        ) from None
    finally:
        # Ray's own handler would exit in the middle of a flush.
        if threading.current_thread() is threading.main_thread() and handler is not None:
            signal.signal(signal.SIGTERM, handler)
