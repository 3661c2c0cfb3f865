"""How many batches the data are evaluated in, and which of their columns are needed."""

from collections.abc import Sequence
from math import ceil
from typing import Any

import numpy as np

from pytest_modeleval.core.results import InputFile
from pytest_modeleval.engine.plan import Plan
from pytest_modeleval.sources.table import CALL_SECONDS, Table
from pytest_modeleval.tasks.base import Task
from pytest_modeleval.tasks.inputs import Inputs

# A batch's arrays take about 25 bytes per cell, and a row's bookkeeping as much as 8 cells.
_BATCH_CELLS = 20_000_000
_CELLS_PER_ROW = 8
_TEXT_BYTES_PER_CELL = 16
# Up to this many batches' worth is quicker at once, and still takes under 2 GB.
_AT_ONCE = 3
# Files below this size are taken at once without counting their cells.
_SMALL_BYTES = 100_000


def batch_count(plan: Plan, task: Task[Any, Any], inputs: Inputs, files: Sequence[InputFile]) -> int:
    """Data that are given in memory stay in one batch, unless `batch_rows` says otherwise."""
    tables = list(dict.fromkeys([inputs.split, *inputs.attached, *(model.table for model in inputs.models)]))
    size = sum(file.size for file in files)
    if plan.batching.batch_rows:
        return min(ceil(max(map(len, tables)) / plan.batching.batch_rows), len(inputs.split))
    if size < _SMALL_BYTES:
        return 1
    width = sum(_width(table, used_columns(plan, task, inputs, table)) for table in tables)
    cells = max(map(len, tables)) * (width + _CELLS_PER_ROW)
    if inputs.format.is_text:
        cells = max(cells, size // _TEXT_BYTES_PER_CELL)
    return min(ceil(cells / _BATCH_CELLS), len(inputs.split)) if cells > _AT_ONCE * _BATCH_CELLS else 1


def _width(table: Table, columns: Sequence[str]) -> int:
    """How many numbers of each row may be read."""
    # A wide table spreads its numbers over columns, and a query for each would take longer than reading it.
    probed = columns if len(columns) <= 50 else [column for column in columns if table.kind(column) == "list"]
    lists = [column for column in probed if len(table) and column != table.id_column and table.is_list(column)]
    return len(columns) + sum(table.texts(column, np.zeros(1, np.intp))[0].count(",") for column in lists)


def used_columns(plan: Plan, task: Task[Any, Any], inputs: Inputs, table: Table) -> list[str]:
    """Those that the spec or the task names. Any may be inspected, and in a narrow table, taken for the only one."""
    few = len(table.columns) - len(table.id_parts) - len(table.index_levels) <= 5
    names = [*plan.headers, *inputs.output_columns, CALL_SECONDS, *task.unnamed_columns(table, inputs)]
    used = {*table.named(names), table.id_column, *(table.columns if few or plan.spec.inspect else ())}
    return [column for column in table.cells if column in used] or list(table.cells)[:1]
