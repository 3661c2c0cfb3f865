"""Reading the files that a column names."""

from collections.abc import Callable
from pathlib import Path
from stat import S_ISREG
from typing import TypeVar

import numpy as np

from pytest_modeleval.core.arrays import Array, Ints, in_threads
from pytest_modeleval.core.errors import InputError
from pytest_modeleval.core.files import is_file
from pytest_modeleval.core.progress import progress
from pytest_modeleval.leakage.splits import Splits
from pytest_modeleval.sources.embedded import unpacked_paths
from pytest_modeleval.sources.images import FILE_NAMES
from pytest_modeleval.sources.paths import files_of, resolved
from pytest_modeleval.sources.table import Table

Content = TypeVar("Content")
_FILES_PER_TASK = 256
# Opening a file costs about as much as this many array elements.
_WORK_PER_FILE = 2000


class Files:
    """The files that a split's column names. Paths start at the spec's folder or, failing that, at the split's."""

    def __init__(self, splits: Splits, split: str, table: Table, name: str, check: str) -> None:
        self.table = table
        if name in FILE_NAMES and splits.format.is_file_per_image and not table.find(name):
            raise InputError(
                f"No pictures were found for {table.name}, so `leakage.{check}` has nothing to compare. Put them in "
                "an `images` folder beside that one, with the same stems."
            )
        self.column = table.require(name, f"`leakage.{check}`")
        source = splits.sources.split(split)
        unpacked = unpacked_paths(source, self.column) if self.column in source.cells else None
        self._paths = table.texts(self.column) if unpacked is None else unpacked
        folder = splits.sources.folder
        # A detection split knows where its pictures are.
        folders = [*filter(None, [getattr(table, "picture_folder", None)]), folder]
        if path := splits.dataset.splits[split].path:
            folders += [resolved(path, folder), *(file.parent for file in files_of(path, folder)[:1])]
        self._folder = max(folders, key=lambda start: sum(is_file(start / path) for path in self._paths[:20]))

    def read(self, reader: Callable[[Path], Content], rows: Ints, dtype: type) -> Array:
        """What `reader` makes of each row's file. It raises `OSError` or `ValueError` for a file at fault."""

        def read_one(row: int) -> Content:
            try:
                path = self._folder / self._paths[row]
                if not S_ISREG(path.stat().st_mode):
                    raise ValueError("it is not a file")
                return reader(path)
            except (OSError, ValueError) as error:
                raise _Unreadable(row, getattr(error, "strerror", None) or str(error)) from None

        def read_some(some: Ints) -> Array:
            contents: Array = np.array([read_one(row) for row in some.tolist()], dtype)
            advance(len(some))
            return contents

        tasks = np.array_split(rows, len(rows) // _FILES_PER_TASK + 1)
        try:
            with progress(f"Reading the files of {self.table.name}", len(rows), "file") as advance:
                return np.concatenate(in_threads(read_some, tasks, len(rows) * _WORK_PER_FILE))
        except _Unreadable as unreadable:
            raise self._error(*unreadable.args) from None

    def _error(self, row: int, cause: str) -> InputError:
        path = self._paths[row]
        return InputError(
            f"{self.table.place(row)}: the file {path[-200:]!r} in column {self.column!r} cannot be read: {cause}. "
            "Restore it or remove the row; paths are relative to the spec's folder, or else to the split's."
        )


class _Unreadable(Exception):
    """A row and a cause. The message is worded outside the threads, since that queries the table."""
