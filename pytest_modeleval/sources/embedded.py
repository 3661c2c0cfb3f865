"""Pictures that a table holds itself, as Hugging Face stores them: records of `bytes` and `path`."""

import re
from dataclasses import replace

import numpy as np

from pytest_modeleval.core.arrays import Array
from pytest_modeleval.sources.column import Spelling
from pytest_modeleval.sources.sql_column import SqlColumn
from pytest_modeleval.sources.table import Table
from pytest_modeleval.sources.workspace import blaming_file

_RECORD = re.compile(r'STRUCT\("?bytes"? BLOB, "?path"? VARCHAR\)')
_ROWS_PER_FETCH = 256


def _embedded(table: Table, column: str) -> SqlColumn | None:
    cells = table.cells[column]
    return cells if isinstance(cells, SqlColumn) and _RECORD.fullmatch(cells.type) else None


def by_content(table: Table) -> Table:
    """With each picture as the digest of its bytes, since a copy may have another `path`."""
    for column in table.columns:
        if cells := _embedded(table, column):
            content = f"coalesce(sha256(({cells.cell})['bytes']), ({cells.cell})['path'])"
            table = table.with_column(column, replace(cells, cell=content, type="VARCHAR", spelling=Spelling()))
    return table


def unpacked_paths(table: Table, column: str) -> Array | None:
    """For each row, a temporary file with its picture, or its `path` if it has no bytes. None for any other column."""
    if _embedded(table, column) is None:
        return None
    folder = table.workspace.scratch_file()
    folder.mkdir()
    paths = np.empty(len(table), object)
    with blaming_file(table.name):
        cursor = table.workspace.connection.execute(f"SELECT row, c0['bytes'], c0['path'] FROM ({table.sql([column])})")
        while pictures := cursor.fetchmany(_ROWS_PER_FETCH):
            for row, content, path in pictures:
                paths[row] = (path or "") if content is None else str(folder / str(row))
                if content is not None:
                    (folder / str(row)).write_bytes(content)
    return paths
