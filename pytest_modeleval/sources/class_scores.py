"""A column whose cells give a number for each class by name, as a column per class.

A cell is a mapping of class to number, or a list of `{label, score}` records in any order, as a pipeline returns it.
"""

import ast
import json
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

import numpy as np

from pytest_modeleval.core.errors import InputError, listed, shown
from pytest_modeleval.sources.array_column import ArrayColumn, as_array
from pytest_modeleval.sources.limits import MAX_COLUMNS
from pytest_modeleval.sources.sql_column import SqlColumn
from pytest_modeleval.sources.table import Table
from pytest_modeleval.sources.values.text import is_sequence
from pytest_modeleval.spec.section import Columns


def by_class(table: Table, named: Columns) -> tuple[Table, str] | None:
    """The table with those columns, and the pattern that matches them. None if `named` is no such column."""
    if not isinstance(named, str):
        return None
    found = table.named([named]) or table.named([named.removesuffix(".*")])
    if len(found) != 1 or not _may_hold_records(table, found[0]):
        return None
    (column,) = found
    whole = table.whole
    cells = list(map(_numbers_by_name, np.ma.filled(whole.stored(column), "").tolist()))
    if not (names := list(dict.fromkeys(name for cell in cells for name in cell))):
        return None
    if len(names) > MAX_COLUMNS:
        raise InputError(f"{table.name}: column {shown(column)} names more than {MAX_COLUMNS:,} classes. Name another.")
    if len(short := np.flatnonzero([len(cell) < len(names) for cell in cells])):
        problem = (
            f"without a number for each of {listed(names)}. Give every class's, as a pipeline does with top_k=None."
        )
        raise whole.error(short, column, problem)
    spread = {f"{column}.{name}": ArrayColumn(as_array([cell[name] for cell in cells])) for name in names}
    columns = [name for name in table.columns if name != column and name not in spread] + list(spread)
    return table.changed(cells=table.cells | spread, columns=columns, is_array=False), f"{column}.*"


def _may_hold_records(table: Table, column: str) -> bool:
    cells = table.cells[column]
    if isinstance(cells, ArrayColumn):
        return cells.array.dtype == object and bool(len(cells)) and bool(_numbers_by_name(cells.array[0]))
    assert isinstance(cells, SqlColumn)
    if not cells.is_written:
        return cells.type.startswith(("STRUCT", "MAP"))
    return any(cell.lstrip("[ ").startswith("{") for cell in table.head(column)[:1])


def _numbers_by_name(cell: Any) -> Mapping[str, Any]:
    """Empty for any other cell."""
    if isinstance(cell, str):
        with suppress(ValueError, SyntaxError, RecursionError):
            # pandas saves a cell to CSV as Python prints it.
            cell = json.loads(cell) if cell.lstrip("[{ \n").startswith('"') else ast.literal_eval(cell)
    if is_sequence(cell) and all(isinstance(entry, Mapping) and entry.keys() >= {"label", "score"} for entry in cell):
        return {str(entry["label"]): entry["score"] for entry in cell}
    return {str(name): number for name, number in cell.items()} if isinstance(cell, Mapping) else {}
