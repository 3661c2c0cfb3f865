"""Columns in memory: those of npy and npz files, of formats that Python reads, and of data given in Python."""

import copy
import json
from dataclasses import dataclass, field
from itertools import chain, islice
from typing import Any

import numpy as np

from pytest_modeleval.core.arrays import Array, Floats, Ints, factorize
from pytest_modeleval.sources.column import BROKEN, CellForm, Column, Spelling
from pytest_modeleval.sources.hosting import on_host
from pytest_modeleval.sources.labels import coded
from pytest_modeleval.sources.sql_column import Relation, SqlColumn
from pytest_modeleval.sources.values.text import is_sequence, name_of, text_of
from pytest_modeleval.sources.workspace import Workspace

_MANY_ROWS = 10_000
_SQL_TYPES = {"int64": "BIGINT", "uint64": "UBIGINT", "float32": "FLOAT", "float64": "DOUBLE", "object": "VARCHAR"}


def as_array(values: Any) -> Array:
    """Anything with the array protocol, or a sequence. Text and lists of lists stay Python objects."""
    values = on_host(values)
    if isinstance(values, list | tuple):
        if values and isinstance(values[0], int | float | np.generic) and not isinstance(values[0], str):
            return np.array(values, dtype=object if set(map(type, values)) & {str, list, type(None)} else None)
        return np.fromiter(values, object, len(values))
    if (array := _from_runs(values)) is not None:
        return array
    array = np.asarray(values)
    if type(values).__name__ == "MaskedArray" and values.mask.any():
        array = np.where(values.mask, np.array(None), array)
    return array if array.dtype.isnative else array.astype(array.dtype.newbyteorder("="))


def _from_runs(values: Any) -> Array | None:
    """A frame's text that comes in runs, as the names in a long table do, needs an object per run and not per row."""
    is_long_series = type(values).__name__ == "Series" and len(values) >= _MANY_ROWS
    if not (is_long_series and str(values.dtype).lower().startswith(("str", "categor"))):
        return None
    cells = getattr(values, "array", values)
    differs = np.asarray(cells[1:] != cells[:-1])
    # With missing values, the answers are not all true or false.
    if differs.dtype != bool or 4 * np.count_nonzero(differs) > len(cells):
        return None
    starts = np.r_[0, np.flatnonzero(differs) + 1]
    return np.repeat(np.asarray(cells[starts]), np.diff(starts, append=len(cells)))


def _number(cell: Any) -> float:
    """NaN for text too, which only SQL reads."""
    try:
        return np.nan if isinstance(cell, str | bytes) else float(cell)
    except (TypeError, ValueError, OverflowError):
        return np.nan


def _as_floats(array: Array) -> Floats:
    if array.dtype.kind in "biuf":
        return array.astype(np.float32 if array.dtype in (np.float16, np.float32) else np.float64, copy=False)
    return np.fromiter(map(_number, array.ravel()), float, array.size).reshape(array.shape)


def _written(cell: Any) -> str:
    """A list as text that reads back whole, even if its entries hold commas or brackets."""
    if is_sequence(cell):
        return f"[{', '.join(map(_written, cell))}]"
    return json.dumps(cell, ensure_ascii=False) if isinstance(cell, str) else text_of(cell) or "null"


@dataclass(eq=False)
class ArrayColumn(Column):
    """The first axis of `array` runs over the rows."""

    array: Array
    spelling: Spelling = field(default_factory=Spelling)

    def __post_init__(self) -> None:
        array = self.array
        first = next((cell for cell in array if cell is not None), None) if array.dtype == object else None
        if array.ndim > 1 or is_sequence(first):
            self.kind = "list"
        else:
            self.kind = "integer" if array.dtype.kind in "iu" else "number" if array.dtype.kind == "f" else "text"

    def __len__(self) -> int:
        return len(self.array)

    def take(self, rows: Ints) -> "ArrayColumn":
        taken = copy.copy(self)
        taken.array = self.array[rows]
        return taken

    @property
    def is_written(self) -> bool:
        if self.array.dtype != object:
            return self.kind == "text" and self.array.dtype.kind in "UST"
        return self.kind == "text" and any(isinstance(cell, str | bytes) for cell in self.array)

    def stored(self) -> Array:
        return self.array

    def texts(self, form: CellForm = "text") -> Array:
        texts = map(text_of, self.array.tolist() if self.array.dtype.kind in "Uiu" else self.array)
        return np.fromiter(map(name_of, texts) if form == "name" else texts, object, len(self))

    def first_texts(self, count: int) -> list[str]:
        return list(islice(filter(None, map(text_of, self.array)), count))

    def plain_numbers(self) -> Floats:
        return _as_floats(self.array) if self.array.ndim == 1 else np.full(len(self), np.nan)

    def matrix(self) -> Floats | None:
        return _as_floats(self.array) if self.array.ndim == 2 and self.array.shape[1] else None

    def spellings(self) -> tuple[Ints, list[str]]:
        """Raises `TypeError` if a cell is not a single value."""
        array = self.array
        if array.dtype.kind in "OUST":
            codes, distinct = coded(array.tolist())
            return codes, list(map(text_of, distinct))
        if array.dtype.kind == "f" and np.abs(array).max(initial=0) < 2**31:
            whole = array.astype(np.int64)
            array = whole if np.array_equal(whole, array) else array
        values, codes = factorize(array)
        return codes, list(map(str, values.tolist()) if values.dtype.kind in "iu" else map(text_of, values))

    def for_duckdb(self) -> tuple[Array, str]:
        """The cells as DuckDB can scan them, and their type there. Text is tidy."""
        if self.kind == "integer":
            array = self.array if self.array.dtype == np.uint64 else self.array.astype(np.int64, copy=False)
        elif self.kind == "list":
            array = np.array([_written(cell) if is_sequence(cell) else text_of(cell) for cell in self.array], object)
        else:
            array = _as_floats(self.array) if self.kind == "number" else self.texts()
        return np.ascontiguousarray(array), _SQL_TYPES[array.dtype.name]

    def explode(self, separator: str | None, workspace: Workspace) -> tuple[Column, Ints]:
        array = self.array
        if self.kind != "list":
            relation = Relation("a list", workspace, workspace.register({"cell": self.texts()}), length=len(self))
            return SqlColumn(relation, "cell::VARCHAR", is_tidy=True).explode(separator, workspace)
        if array.ndim > 1:
            entries = array.reshape(len(array) * array.shape[1], *array.shape[2:])
            return ArrayColumn(entries), np.full(len(array), array.shape[1])
        lengths = np.array([len(cell) if is_sequence(cell) else BROKEN for cell in array], np.int64)
        filled = array[lengths > 0]
        if all(isinstance(cell, np.ndarray) for cell in filled) and len({cell.shape[1:] for cell in filled}) == 1:
            return ArrayColumn(np.concatenate(filled.tolist())), lengths
        return ArrayColumn(as_array(list(chain.from_iterable(filled)))), lengths
