"""A table of arrays in memory: npy and npz files, and data given in Python."""

import unicodedata
from collections.abc import Callable, Mapping, Sequence
from itertools import chain
from typing import Any

import numpy as np

from pytest_modeleval.core.arrays import Array, Floats, Ints, factorize
from pytest_modeleval.core.errors import InputError, listed
from pytest_modeleval.sources.labels import coded
from pytest_modeleval.sources.sql_table import Field, SqlTable, entry_position
from pytest_modeleval.sources.table import WHOLE_ARRAY, Kind, Table
from pytest_modeleval.sources.workspace import Workspace

_SQL_TYPES = {"int64": "BIGINT", "uint64": "UBIGINT", "float32": "FLOAT", "float64": "DOUBLE", "object": "VARCHAR"}


def as_array(values: Any) -> Array:
    """Anything with the array protocol, or a sequence. Text and lists of lists stay Python objects."""
    if isinstance(values, list | tuple):
        if values and isinstance(values[0], int | float | np.generic) and not isinstance(values[0], str):
            return np.array(values, dtype=object if set(map(type, values)) & {str, list, type(None)} else None)
        return np.fromiter(values, object, len(values))
    array = np.asarray(values)
    if type(values).__name__ == "MaskedArray" and values.mask.any():
        array = np.where(values.mask, np.array(None), array)
    return array if array.dtype.isnative else array.astype(array.dtype.newbyteorder("="))


def table_of(data: Any, name: str, workspace: Workspace) -> "ArrayTable":
    """A mapping of columns, a data frame, a list of records, or a bare array."""
    if isinstance(data, list) and data and isinstance(data[0], Mapping):
        data = {key: [record.get(key) for record in data] for key in dict.fromkeys(chain.from_iterable(data))}
    columns = data if isinstance(data, Mapping) else getattr(data, "column_names", getattr(data, "columns", None))
    if columns is None and isinstance(data, np.ndarray):
        columns = data.dtype.names
    if columns is None:
        return ArrayTable(name, workspace, {WHOLE_ARRAY: as_array(data)}, is_array=True)
    return ArrayTable(name, workspace, {str(column).strip(): as_array(data[column]) for column in columns})


def _text(cell: Any) -> str:
    if not isinstance(cell, str):
        if _is_list(cell):
            return f"[{', '.join(map(_text, cell))}]"
        if cell is None or type(cell).__name__ in ("NAType", "NaTType") or cell != cell:
            return ""
        if isinstance(cell, float | np.floating) and abs(float(cell)) < 1e18 and cell == int(cell):
            return str(int(cell))
        cell = cell.decode(errors="replace") if isinstance(cell, bytes) else cell
        cell = str(cell).lower() if isinstance(cell, bool | np.bool_) else str(cell)
    return unicodedata.normalize("NFC", cell.strip())


def _is_list(cell: Any) -> bool:
    return isinstance(cell, list | tuple | set | frozenset) or getattr(cell, "ndim", 0) > 0


def _number(cell: Any) -> float:
    try:
        return float(cell)
    except (TypeError, ValueError, OverflowError):
        return np.nan


def _as_floats(array: Array) -> Floats:
    if array.dtype.kind in "biuf":
        return array.astype(np.float32 if array.dtype in (np.float16, np.float32) else np.float64, copy=False)
    return np.fromiter(map(_number, array.ravel()), float, array.size).reshape(array.shape)


class ArrayTable(Table):
    def __init__(
        self,
        name: str,
        workspace: Workspace,
        arrays: Mapping[str, Array],
        *,
        position: Callable[[int], str] | None = None,
        is_array: bool = False,
    ) -> None:
        super().__init__(name, list(arrays), workspace, is_array)
        shapes = {array.shape[:1] for array in arrays.values()}
        if len(shapes) != 1 or () in shapes:
            found = listed([f"{column} has shape {array.shape}" for column, array in arrays.items()]) or "it has none"
            raise InputError(f"{name} must hold arrays with one entry per row, but {found}. Make them equally long.")
        self._arrays, self._position = arrays, position

    def __len__(self) -> int:
        return len(next(iter(self._arrays.values())))

    def kind(self, column: str) -> Kind:
        array = self._arrays[column]
        if array.ndim > 1 or (array.dtype == object and _is_list(next((c for c in array if c is not None), None))):
            return "list"
        return "integer" if array.dtype.kind in "iu" else "number" if array.dtype.kind == "f" else "text"

    def position(self, row: int) -> str:
        return self._position(row) if self._position else f"{self.name}, row {row + 1}"

    def _in_duckdb(self, columns: Sequence[str]) -> SqlTable:
        arrays = {"row": np.arange(len(self))}
        for index, column in enumerate(columns):
            array, kind = self._arrays[column], self.kind(column)
            if kind == "integer":
                array = array if array.dtype == np.uint64 else array.astype(np.int64, copy=False)
            else:
                array = _as_floats(array) if kind == "number" else self.texts(column)
            arrays[f"c{index}"] = np.ascontiguousarray(array)
        fields = {c: Field(f"c{i}", _SQL_TYPES[arrays[f"c{i}"].dtype.name]) for i, c in enumerate(columns)}
        relation = self.workspace.register(arrays)
        return SqlTable(self.name, self.workspace, relation, fields, row="row", position=self.place)

    def sql(self, columns: Sequence[str], as_text: bool = False) -> str:
        return self._in_duckdb(columns).sql(columns, as_text)

    def computed(self, column: str, expression: str, as_text: bool = True) -> Array:
        return self._in_duckdb([column]).computed(column, expression, as_text)

    def stored(self, column: str) -> Array:
        return self._arrays[column]

    def raw_numbers(self, columns: Sequence[str]) -> Floats:
        parts = [
            _as_floats(self._arrays[c]) if self._arrays[c].ndim == 1 else np.full(len(self), np.nan) for c in columns
        ]
        return parts[0][:, None] if len(parts) == 1 else np.stack(parts).T

    def raw_matrix(self, column: str) -> Floats | None:
        array = self._arrays[column]
        return _as_floats(array) if array.ndim == 2 and array.shape[1] else None

    def raw_objects(self, column: str) -> Array | None:
        array = self._arrays[column]
        return array if array.dtype == object and array.ndim == 1 else None

    def raw_labels(self, column: str) -> tuple[Ints, list[str]]:
        array = self._arrays[column]
        if array.dtype.kind in "OUST":
            try:
                codes, seen = coded(array.tolist())
            except TypeError:
                rows = np.flatnonzero([_is_list(cell) or isinstance(cell, dict) for cell in array])
                raise self.error(rows, column, "not a single value. Give each row one value.") from None
            return codes, list(map(_text, seen))
        if array.dtype.kind == "f" and np.abs(array).max(initial=0) < 2**31:
            whole = array.astype(np.int64)
            array = whole if np.array_equal(whole, array) else array
        distinct, codes = factorize(array)
        return codes, list(map(_text, distinct))

    def texts(self, column: str, rows: Ints | None = None) -> Array:
        array = self._arrays[column] if rows is None else self._arrays[column][rows]
        return np.fromiter(map(_text, array.tolist() if array.dtype.kind == "U" else array), object, len(array))

    def explode(self, column: str, separator: str | None = None) -> tuple[Table, Ints]:
        array = self._arrays[column]
        if self.kind(column) != "list":
            return self._in_duckdb([column]).explode(column, separator)
        if array.ndim > 1:
            lengths = np.full(len(array), array.shape[1])
            entries = array.reshape(len(array) * array.shape[1], *array.shape[2:])
        else:
            if len(loose := np.flatnonzero([not _is_list(cell) for cell in array])):
                raise self.error(loose, column, "not a list like the others. Write a list, even for one entry or none.")
            lengths = np.fromiter(map(len, array), np.int64, len(array))
            filled = array[lengths > 0]
            stackable = {getattr(cell, "shape", (0, None))[1:] for cell in filled} - {(None,)}
            if len(stackable) == 1 and all(isinstance(cell, np.ndarray) for cell in filled):
                entries = np.concatenate(filled.tolist())
            else:
                entries = as_array(list(chain.from_iterable(filled)))
        position = entry_position(self, lengths)
        return ArrayTable(
            self.name, self.workspace, {column: entries}, position=position, is_array=self.is_array
        ), lengths
