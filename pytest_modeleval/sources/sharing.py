"""A workspace for the specs of a matrix, in which a file that several of them name is read once."""

import shutil
from collections import Counter
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

from pytest_modeleval.core.arrays import Array
from pytest_modeleval.sources.workspace import Workspace

Read = TypeVar("Read")

# Columns of a shared file that are kept from one spec to the next. Beyond this they are scanned again.
_MOST_BYTES_KEPT = 500_000_000


class SharedWorkspace(Workspace):
    """`paths` holds the paths of each spec. What one spec makes for itself goes when its `turn` ends."""

    def __init__(self, paths: Collection[Collection[str]]) -> None:
        super().__init__()
        uses = Counter(path for own in paths for path in set(own))
        self._shared_paths = {path for path, count in uses.items() if count > 1}
        self._tables: dict[object, Any] = {}
        self._passing = self._cleanup
        self._earlier: dict[str, list[Array]] = {}
        self._answers: dict[str, list[Array]] = {}
        self._bytes_kept = 0

    @contextmanager
    def turn(self) -> Iterator[None]:
        self._earlier = self._answers
        self._answers = {}
        self._bytes_kept = 0
        with ExitStack() as self._passing:
            yield

    def read_once(self, path: str, key: object, read: Callable[[], Read]) -> Read:
        if path not in self._shared_paths:
            return read()
        if key not in self._tables:
            self._tables[key] = self._within(ExitStack(), read)
        return self._tables[key]

    def deferred(self, make: Callable[[], Read]) -> Callable[[], Read]:
        return partial(self._within, self._passing, make)

    def _within(self, cleanup: ExitStack, make: Callable[[], Read]) -> Read:
        passing = self._passing
        self._passing = cleanup
        try:
            return make()
        finally:
            self._passing = passing

    def scratch_file(self) -> Path:
        path = super().scratch_file()
        self._passing.callback(_remove, path)
        return path

    def register(self, columns: Mapping[str, Array]) -> str:
        name = super().register(columns)
        self._passing.callback(self.connection.unregister, name)
        return name

    def store_counted(self, query: str) -> tuple[str, int]:
        name, count = super().store_counted(query)
        self._passing.callback(self.rows, f"DROP TABLE IF EXISTS {name}")
        return name, count

    def arrays(self, query: str, rows: int = 0) -> list[Array]:
        """No table changes and no name is used twice, so a query that the last spec asked has the same answer."""
        if self.is_in_local_time:
            return super().arrays(query, rows)
        arrays = self._answers.get(query) or self._earlier.pop(query, None) or super().arrays(query, rows)
        # An object's size is a guess.
        size = sum(array.nbytes * (8 if array.dtype == object else 1) for array in arrays)
        if query not in self._answers and self._bytes_kept + size > _MOST_BYTES_KEPT:
            return arrays
        self._bytes_kept += size * (query not in self._answers)
        self._answers[query] = arrays
        return [array.copy() for array in arrays]


def _remove(path: Path) -> None:
    shutil.rmtree(path, ignore_errors=True)
    with suppress(OSError):
        path.unlink()
