"""What every source becomes: named columns that are fetched on demand, checked, with errors that name the row."""

import unicodedata
from abc import ABC, abstractmethod
from collections.abc import Collection, Sequence
from functools import cached_property
from hashlib import md5
from typing import Literal

import numpy as np

from pytest_modeleval.core.arrays import Array, Floats, Hashes, Ints, offsets_of, ranges
from pytest_modeleval.core.errors import InputError, counted, listed, shown, suggestion
from pytest_modeleval.sources.labels import Labels
from pytest_modeleval.sources.workspace import Workspace

# `integer` and `number` are typed by the file; in `text`, numbers and lists may be written out.
Kind = Literal["integer", "number", "text", "list"]
# The one column of a bare array or a list of values.
WHOLE_ARRAY = "value"
# The column with the time that a live model took per example.
CALL_SECONDS = "call_seconds"
# The first 8 bytes of the MD5, in reverse.
_DIGEST = "(md5_number({0}) & 18446744073709551615::UHUGEINT)::UBIGINT"
# A cast that fails is slow, so text that cannot start a short number is not tried.
_PLAIN_NUMBER = """CASE WHEN {0} >= ':' OR strlen({0}) > 18 THEN -1
    WHEN try_cast({0} AS UBIGINT)::VARCHAR = {0} THEN {0}::BIGINT ELSE -1 END"""


def folded(header: str) -> str:
    return unicodedata.normalize("NFC", header.strip()).casefold()


def digest(text: str) -> int:
    """A hash that is the same in every release and equals `Table.digests`."""
    return int.from_bytes(md5(text.encode(errors="replace"), usedforsecurity=False).digest()[:8])


class Table(ABC):
    """Rows count from 0. Methods that take a column take its exact name, as `find` and `require` return it."""

    def __init__(self, name: str, columns: Sequence[str], workspace: Workspace, is_array: bool = False) -> None:
        self.name = name
        self.columns = list(columns)
        self.workspace = workspace
        self.is_array = is_array
        self.id_column: str | None = None
        # The unnamed index that pandas or R saved beside the columns, as a table of one column.
        self.index: Table | None = None

    @abstractmethod
    def __len__(self) -> int: ...

    @abstractmethod
    def kind(self, column: str) -> Kind: ...

    @abstractmethod
    def position(self, row: int) -> str:
        """The file and the line or row, as in `test.csv, line 7`."""

    @abstractmethod
    def sql(self, columns: Sequence[str], as_text: bool = False) -> str:
        """A query for `row, c0, c1, ...` in no certain order. As text, cells are trimmed, composed and never NULL."""

    @abstractmethod
    def computed(self, column: str, expression: str, as_text: bool = True) -> Array:
        """An SQL expression, in which `{0}` is the cell, for every row in order."""

    @abstractmethod
    def raw_numbers(self, columns: Sequence[str]) -> Floats:
        """Shape (rows, columns), float32 or float64, unchecked: NaN where a cell holds no number."""

    @abstractmethod
    def raw_labels(self, column: str) -> tuple[Ints, list[str]]:
        """Codes, and the spellings that they index."""

    @abstractmethod
    def texts(self, column: str, rows: Ints | None = None) -> Array:
        """Trimmed, composed strings. This makes an object per row, so name the `rows` where a few will do."""

    @abstractmethod
    def explode(self, column: str, separator: str | None = None) -> tuple["Table", Ints]:
        """A table with a row per list entry, in a column of the same name, and the length of each list.

        Text in brackets is a list as JSON, Python or numpy print one. Other text is split at `separator`, or else at
        white space. An empty cell is an empty list.
        """

    def raw_matrix(self, column: str) -> Floats | None:
        """A shortcut past `explode` for a column that is stored as a matrix."""
        return None

    def stored(self, column: str) -> Array:
        """The cells as the source holds them, of their own type and untrimmed; masked where they are missing."""
        return self.computed(column, "{0}", as_text=False)

    def raw_objects(self, column: str) -> Array | None:
        """A shortcut past `texts` and `explode` for a column of Python objects: the cells as given."""
        return None

    @cached_property
    def _by_folded(self) -> dict[str, list[str]]:
        index: dict[str, list[str]] = {}
        for column in self.columns:
            index.setdefault(folded(column), []).append(column)
        return index

    def find(self, name: str) -> str | None:
        """The column of that name, trimmed and in any case."""
        found = self._by_folded.get(folded(name), [])
        if len(found) > 1:
            raise InputError(f"{self.name}: the columns {listed([*map(shown, found)])} have one name. Rename one.")
        return found[0] if found else None

    def require(self, name: str, purpose: str) -> str:
        if (column := self.find(name)) is None:
            hint = suggestion(name, self.columns, "columns")
            raise InputError(f"{self.name} has no column {shown(name)} for {purpose}. {hint}")
        return column

    def matching(self, pattern: str, exclude: Collection[str | None] = ()) -> dict[str, str]:
        """The columns that a pattern matches, each with the text that its `*` stands for."""
        before, _, after = unicodedata.normalize("NFC", pattern.strip()).partition("*")
        found = {}
        for column in self.columns:
            end = len(column) - len(after)
            ends_match = folded(column[: len(before)]) == folded(before) and folded(column[end:]) == folded(after)
            if end > len(before) and ends_match and column not in exclude:
                found[column] = column[len(before) : end]
        return found

    def is_list(self, column: str) -> bool:
        """Whether the cells are lists, typed or written out in brackets."""
        if self.kind(column) != "text":
            return self.kind(column) == "list"
        # The first cell usually settles it.
        if len(self) and (first := self.texts(column, np.zeros(1, int))[0]) and not first.startswith("["):
            return False
        filled = [cell for cell in self.texts(column, np.arange(min(len(self), 100))) if cell]
        return bool(filled) and all(cell.startswith("[") and cell.endswith("]") for cell in filled)

    def place(self, row: int) -> str:
        if self.id_column and (name := self.texts(self.id_column, np.array([row]))[0]):
            return f"{self.position(row)} (id {shown(name)})"
        return self.position(row)

    def ids(self, rows: Ints | None = None) -> list[str]:
        """What reports call these rows: their ids, or else their numbers from 1."""
        if self.id_column:
            return self.texts(self.id_column, rows).tolist()
        return [str(row + 1) for row in (range(len(self)) if rows is None else rows.tolist())]

    def error(self, rows: Ints, column: str, problem: str) -> InputError:
        """An error that shows the first of these cells and names the others. `problem` follows the value."""
        cell = self.texts(column, rows[:1])[0]
        subject = "the value" if self.is_array else f"column {shown(column)}"
        message = f"{self.place(int(rows[0]))}: {subject} is {shown(cell) if cell else 'empty'}, {problem}"
        if len(rows) > 1:
            others = self.ids(rows[1:6]) if self.id_column else [self.position(r).rsplit(", ")[-1] for r in rows[1:6]]
            message += f" The same holds for {counted(len(rows) - 1, 'other row')}: {listed(others, 5, len(rows) - 1)}."
        return InputError(message)

    def matrix(self, columns: Sequence[str]) -> Floats:
        """Finite numbers of shape (rows, columns), or of shape (rows, length) from one column of equally long lists."""
        if len(columns) == 1 and self.is_list(columns[0]):
            return self._list_matrix(columns[0])
        values = self.raw_numbers(columns)
        if not _all_finite(values):
            column = int(np.argmin(np.isfinite(values).all(0)))
            rows = np.flatnonzero(~np.isfinite(values[:, column]))
            raise self.error(rows, columns[column], "not a finite number. Correct it, or remove the row.")
        return values

    def numbers(self, column: str) -> Floats:
        values = self.matrix([column])
        if values.shape[1] != 1:
            raise self.error(np.zeros(1, int), column, "a list where one number is expected. Name another column.")
        return values[:, 0]

    def _list_matrix(self, column: str) -> Floats:
        if (stored := self.raw_matrix(column)) is not None and _all_finite(stored):
            return stored
        entries, lengths = self.explode(column)
        width = int(np.median(lengths)) or int(lengths.max())
        if len(uneven := np.flatnonzero((lengths != width) | (lengths == 0))):
            problem = f"a list of {lengths[uneven[0]]} where others have {width}. Give every row one number per class."
            raise self.error(uneven, column, problem)
        return entries.numbers(column).reshape(len(self), width)

    def labels(self, column: str, allow_empty: bool = False) -> Labels:
        if self.kind(column) == "list":
            stored = self.raw_matrix(column)
            if stored is not None and stored.shape[1] == 1:
                return self.explode(column)[0].labels(column, allow_empty)
            advice = "If these are a model's outputs, name them under `probabilities`, `logits` or `scores`."
            raise self.error(np.zeros(1, int), column, f"a list where one value is expected. {advice}")
        labels = Labels.of(*self.raw_labels(column))
        if not allow_empty and "" in labels.names:
            raise self.error(
                labels.rows_with(""), column, "but every row needs a value. Fill it in, or remove the row."
            )
        return labels

    def digests(self, column: str) -> Hashes:
        """`digest` of each cell's text."""
        return self.computed(column, _DIGEST).byteswap()

    def id_digests(self, column: str) -> Hashes:
        """As lasting as `digests`, and much quicker for whole numbers, which stand for themselves."""
        if self.kind(column) == "integer" and 0 <= (ids := self.stored(column)).min() <= ids.max() < 10**18:
            return np.asarray(ids).astype(np.uint64)
        numbers = self.computed(column, _PLAIN_NUMBER)
        plain = numbers.astype(np.uint64)
        return np.where(numbers < 0, self.digests(column), plain) if np.any(numbers < 0) else plain

    def take(self, rows: Ints) -> "Table":
        """These rows in this order. Errors still name their place in the file."""
        return Selection(self, rows)


def _all_finite(values: Floats) -> bool:
    # NaN spreads to both extremes, and this needs no mask of the input's size.
    return values.size == 0 or bool(np.isfinite(values.min()) and np.isfinite(values.max()))


class Selection(Table):
    def __init__(self, base: Table, rows: Ints) -> None:
        super().__init__(base.name, base.columns, base.workspace, base.is_array)
        self.id_column = base.id_column
        self._base, self._rows = base, rows

    def __len__(self) -> int:
        return len(self._rows)

    def kind(self, column: str) -> Kind:
        return self._base.kind(column)

    def position(self, row: int) -> str:
        base_row = int(self._rows[row])
        return self._base.position(base_row) if self.id_column else self._base.place(base_row)

    def sql(self, columns: Sequence[str], as_text: bool = False) -> str:
        picks = self.workspace.register({"row": np.arange(len(self)), "base_row": self._rows.astype(np.int64)})
        cells = "".join(f", base.c{index}" for index in range(len(columns)))
        base = self._base.sql(columns, as_text)
        return f"SELECT pick.row{cells} FROM ({base}) base JOIN {picks} pick ON pick.base_row = base.row"

    def computed(self, column: str, expression: str, as_text: bool = True) -> Array:
        return self._base.computed(column, expression, as_text)[self._rows]

    def stored(self, column: str) -> Array:
        return self._base.stored(column)[self._rows]

    def raw_numbers(self, columns: Sequence[str]) -> Floats:
        return self._base.raw_numbers(columns).T.take(self._rows, axis=1).T

    def raw_matrix(self, column: str) -> Floats | None:
        stored = self._base.raw_matrix(column)
        return None if stored is None else stored[self._rows]

    def raw_labels(self, column: str) -> tuple[Ints, list[str]]:
        codes, spellings = self._base.raw_labels(column)
        return codes[self._rows], spellings

    def texts(self, column: str, rows: Ints | None = None) -> Array:
        return self._base.texts(column, self._rows if rows is None else self._rows[rows])

    def explode(self, column: str, separator: str | None = None) -> tuple[Table, Ints]:
        entries, lengths = self._base.explode(column, separator)
        return entries.take(ranges(offsets_of(lengths)[self._rows], lengths[self._rows])), lengths[self._rows]

    def raw_objects(self, column: str) -> Array | None:
        stored = self._base.raw_objects(column)
        return None if stored is None else stored[self._rows]
