"""Runs the routes on a thread beside the flush loop."""

import logging
import os
import socket
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from threading import Thread

import uvicorn
from pydantic import SecretStr

from tidemine.errors import SettingsError
from tidemine.settings.http import host_and_port
from tidemine.stream.monitor import Monitor
from tidemine.web.app import create_app

log = logging.getLogger(__name__)


@contextmanager
def serve(
    address: str, monitor: Monitor, token: SecretStr | None = None, hosts: Sequence[str] = ()
) -> Iterator[str | None]:
    """Serve at HOST:PORT until the block ends. Yields the URL, or None if the address is `off`."""
    if address == "off":
        yield None
        return
    config = uvicorn.Config(
        create_app(monitor),
        log_config=None,
        access_log=False,
        lifespan="off",
        timeout_graceful_shutdown=1,
    )
    server = uvicorn.Server(config)
    with _listen(address) as listener:
        host, port = listener.getsockname()[:2]
        url = f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"
        thread = Thread(target=server.run, args=([listener],), name="http", daemon=True)
        thread.start()
        log.info("serving %s/metrics", url)
        try:
            yield url
        finally:
            server.should_exit = True
            thread.join()


def _listen(address: str) -> socket.socket:
    """Bound here, so that a busy port stops the command and not just the thread."""
    host, port = host_and_port(address)
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        return socket.create_server((host, port), family=family)
    except OSError as error:
        cause = os.strerror(error.errno) if error.errno and error.errno > 0 else "unknown host"
        raise SettingsError(
            f"cannot listen on {address} ({cause}): give another address with --http, or --http off"
        ) from None
