"""Compilation, which only the first start after an install has to wait for."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager

from numba.core import event

log = logging.getLogger(__name__)


class _Announcer(event.Listener):  # type: ignore[misc]
    """numba calls it when it compiles, and not when it loads from its cache."""

    announced = False

    def on_start(self, _: object) -> None:
        if not self.announced:
            self.announced = True
            log.info("compiling for this machine, up to a minute; later starts use the cache")

    def on_end(self, _: object) -> None:
        pass


@contextmanager
def announcing_compilation() -> Iterator[None]:
    with event.install_listener("numba:compile", _Announcer()):
        yield


def compile_all(compare: bool = False) -> None:
    """Compile or load every kernel that a job can reach, so that no flush has to."""
    from tidemine.stream.warmup import compile_kernels, compile_trends

    with announcing_compilation():
        compile_kernels()
        if compare:
            compile_trends()


def compile_everything() -> None:
    """The kernels of any job, for an image: `python -m tidemine.cli.compiling`."""
    from tidemine.kafka import batches

    compile_all(compare=True)
    batches.compile_kernels()


if __name__ == "__main__":
    compile_everything()
