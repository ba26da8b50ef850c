"""The jobs that a replica runs just now, and where the others are. Any thread may read it."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from threading import Lock
from typing import TYPE_CHECKING, Protocol

from tidemine.stream.committed.desk import Desk, Progress

if TYPE_CHECKING:
    from tidemine.stream.committed.view import View


class Directory(Protocol):
    """Called for each request, so it answers from memory."""

    def partition_of(self, segment: str | None) -> int: ...

    def owners(self) -> Mapping[int, str | None]:
        """Every partition, with its owner's URL if that is another replica and is known."""


class Alone:
    """One job has every segment."""

    def partition_of(self, segment: str | None) -> int:
        return 0

    def owners(self) -> Mapping[int, str | None]:
        return {0: None}


class Holdings:
    def __init__(self) -> None:
        self.directory: Directory = Alone()
        self.desks: Mapping[int, Desk] = {}
        """By partition. It is replaced, and never changed."""
        self.cut_off: frozenset[int] = frozenset()
        """Partitions that have lost the broker, though the replica's others may still run."""
        self._changing = Lock()

    @contextmanager
    def holding(self, desk: Desk, partition: int = 0) -> Iterator[None]:
        """Show a job for as long as the block runs its loop."""
        with self._changing:
            self.desks = {**self.desks, partition: desk}
        try:
            yield
        finally:
            with self._changing:
                self.desks = {key: held for key, held in self.desks.items() if held is not desk}
            desk.close()

    def progress(self) -> list[Progress]:
        return [desk.progress for desk in self.desks.values()]

    def views(self) -> list["View"]:
        return [view for desk in self.desks.values() if (view := desk.view)]
