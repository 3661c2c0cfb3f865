"""A shortcut for small files of plain cells, where starting DuckDB and planning queries would be most of the work.

It only ever splits the text. A file, a column or a question that needs more goes to the format's general reader.
"""

import unicodedata
from collections.abc import Callable, Mapping
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from pytest_modeleval.core.arrays import Array, Floats, Ints, ranges
from pytest_modeleval.core.memo import once
from pytest_modeleval.sources.sql_column import Relation
from pytest_modeleval.sources.values.numbers import plain_floats
from pytest_modeleval.sources.workspace import Workspace, blaming_file

_MOST_BYTES = 1_000_000
_MOST_ROWS = 20_000
# Below every format's limit.
_LONGEST_LINE = 30_000
_UNUSUAL = (b'"', b"\r", b"\0", "\ufeff".encode())
_LINE_END = ord("\n")


class PlainText:
    """Lines that are equally wide. A column is cut out of them when it is asked for."""

    def __init__(self, characters: Array, ends: Ints, width: int) -> None:
        self._characters = characters
        self._ends = ends.reshape(-1, width)
        self._sizes = np.diff(ends, prepend=-1).reshape(-1, width)
        self.memo: dict[object, Any] = {}

    @classmethod
    def of(cls, file: Path, separator: str, width: int) -> "PlainText | None":
        """None unless the file is small, has no quotes, and every line has `width` cells, the first of them filled."""
        if file.stat().st_size > _MOST_BYTES:
            return None
        content = file.read_bytes().removesuffix(b"\n") + b"\n"
        characters = np.frombuffer(content, np.uint8)
        is_line_end = characters == _LINE_END
        line_ends = np.flatnonzero(is_line_end)
        if len(line_ends) > _MOST_ROWS or any(mark in content for mark in _UNUSUAL):
            return None
        ends = np.flatnonzero(is_line_end | (characters == ord(separator)))
        if not np.array_equal(ends[width - 1 :: width], line_ends):
            return None
        text = cls(characters, ends, width)
        is_short = np.diff(line_ends, prepend=-1).max() <= _LONGEST_LINE
        return text if is_short and all(map(str.strip, text.column(0))) else None

    def __len__(self) -> int:
        return len(self._ends)

    @once
    def column(self, index: int) -> list[str]:
        sizes = self._sizes[:, index]
        lines = self._characters[ranges(self._ends[:, index] + 1 - sizes, sizes)]
        lines[np.cumsum(sizes) - 1] = _LINE_END
        return lines[:-1].tobytes().decode().split("\n")


class PlainRelation(Relation):
    """`store` makes the table when a query first needs it. `indexes` gives the place in a line of its columns."""

    def __init__(
        self, name: str, workspace: Workspace, text: PlainText, indexes: Mapping[str, int], store: Callable[[], str]
    ) -> None:
        self.name = name
        self.workspace = workspace
        self.length = len(text)
        self.memo = {}
        self._text = text
        self._indexes = indexes
        self._store = workspace.deferred(store)

    @cached_property
    def sql(self) -> str:  # type: ignore[override]
        with blaming_file(self.name):
            return self._store()

    @once
    def plain_texts(self, cell: str) -> Array | None:
        if cell not in self._indexes:
            return None
        cells = self._text.column(self._indexes[cell])
        joined = "\n".join(cells)
        is_tidy = all(cells) and list(map(str.strip, cells)) == cells and unicodedata.is_normalized("NFC", joined)
        return np.fromiter(cells, object, len(cells)) if is_tidy and ":" not in joined else None

    @once
    def plain_numbers(self, cell: str) -> Floats | None:
        return plain_floats(self._text.column(self._indexes[cell])) if cell in self._indexes else None
