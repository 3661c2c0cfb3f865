"""Making tables: from a relation, from arrays, from what users hold in Python, and from several shards."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import chain
from typing import Any, NamedTuple, cast

import numpy as np

from pytest_modeleval.core.arrays import Array, Ints, concatenated, offsets_of
from pytest_modeleval.core.errors import InputError, listed, shown
from pytest_modeleval.core.places import Place
from pytest_modeleval.sources.array_column import ArrayColumn, as_array
from pytest_modeleval.sources.column import Column
from pytest_modeleval.sources.hosting import is_lazy, on_host
from pytest_modeleval.sources.sql_column import Relation, SqlColumn
from pytest_modeleval.sources.table import HIDDEN, WHOLE_ARRAY, Position, Table
from pytest_modeleval.sources.values.text import folded
from pytest_modeleval.sources.workspace import Workspace, blaming_file


class Field(NamedTuple):
    """A column's SQL expression and DuckDB type."""

    sql: str
    type: str = "VARCHAR"


def from_sql(
    relation: Relation,
    fields: Mapping[str, Field],
    position: Position | None = None,
    *,
    is_array: bool = False,
    is_tidy: bool = False,
) -> Table:
    cells = {name: SqlColumn(relation, *field, is_tidy) for name, field in fields.items()}
    # A table without a named column still has its rows.
    cells = cells or {HIDDEN: SqlColumn(relation, "''")}
    return Table(relation.name, relation.workspace, cells, position, is_array)


def from_arrays(
    name: str,
    workspace: Workspace,
    arrays: Mapping[str, Array],
    position: Position | None = None,
    *,
    is_array: bool = False,
) -> Table:
    shapes = {array.shape[:1] for array in arrays.values()}
    if len(shapes) != 1 or () in shapes:
        found = listed([f"{column} has shape {array.shape}" for column, array in arrays.items()]) or "it has none"
        raise InputError(f"{name} must hold arrays with one entry per row, but {found}. Make them equally long.")
    return Table(name, workspace, {column: ArrayColumn(array) for column, array in arrays.items()}, position, is_array)


def frame_columns(data: Any) -> dict[Any, Any] | None:
    """The columns of a pandas, polars, Arrow or Hugging Face table, or of a mapping. None for anything else."""
    data = data.collect() if is_lazy(data) else data
    if isinstance(data, Mapping):
        return dict(data)
    names = getattr(data, "column_names", getattr(data, "columns", None))
    return None if names is None else {name: data[name] for name in names}


def named_index(data: Any) -> dict[Any, Any]:
    """The levels of a data frame's index that have a name, unless a column has it too."""
    index = getattr(data, "index", None)
    if not (hasattr(data, "columns") and hasattr(index, "get_level_values")):
        return {}
    names = [name for name in data.index.names if name is not None and name not in data.columns]
    return {name: data.index.get_level_values(name) for name in names}


def table_of(data: Any, name: str, workspace: Workspace) -> Table:
    """A mapping of columns, a data frame, a list of records, or a bare array."""
    data = on_host(data)
    if isinstance(data, list) and data and isinstance(data[0], Mapping):
        data = {key: [record.get(key) for record in data] for key in dict.fromkeys(chain.from_iterable(data))}
    if isinstance(data, np.ndarray) and data.dtype.names:
        data = {column: data[column] for column in data.dtype.names}
    columns = frame_columns(data)
    if columns is None:
        return from_arrays(name, workspace, {WHOLE_ARRAY: as_array(data)}, is_array=True)
    index = named_index(data)
    arrays = {str(column).strip(): as_array(cells) for column, cells in (index | columns).items()}
    return from_arrays(name, workspace, arrays).changed(index_levels=[str(level).strip() for level in index])


def stacked(name: str, shards: Sequence[Table], as_copy: bool = False) -> Table:
    """Shards with the same columns as one table, so that each column is read, and inferred, as a whole."""
    first = shards[0]
    for shard in shards[1:]:
        if odd := sorted(set(map(folded, first.columns)) ^ set(map(folded, shard.columns))):
            raise InputError(
                f"{shard.name} and {first.name} are shards of one source, but only one of them has the column "
                f"{listed([*map(shown, odd)])}. Give all shards the same columns, or narrow the pattern."
            )
    shards = [shard for shard in shards if len(shard)] or [first]
    offsets = offsets_of(np.array([len(shard) for shard in shards]))
    names = [column for column in first.cells if all(column in shard.cells or shard.find(column) for shard in shards)]
    parts = {c: [shard.cells[c if c in shard.cells else shard.require(c, "")] for shard in shards] for c in names}
    cells: dict[str, Column]
    if isinstance(first.cells[names[0]], SqlColumn):
        cells = _stacked_in_sql(name, cast(dict[str, list[SqlColumn]], parts), offsets, as_copy)
    else:
        cells = {c: type(own[0])(concatenated([part.stored() for part in own])) for c, own in parts.items()}  # type: ignore[call-arg]

    def locate(row: int) -> tuple[Table, int]:
        index = int(np.searchsorted(offsets, row, "right")) - 1
        return shards[index], row - int(offsets[index])

    def entry_position(row: int, entry: int) -> Place:
        shard, own_row = locate(row)
        assert shard.entry_position is not None
        return shard.entry_position(own_row, entry)

    table = Table(name, first.workspace, cells, lambda row: Table.position(*locate(row)), first.is_array)
    table.shards = [(shard.name, len(shard)) for shard in shards]
    table.entry_position = entry_position if first.entry_position else None
    return table


def _stacked_in_sql(
    name: str, parts: Mapping[str, Sequence[SqlColumn]], offsets: Ints, as_copy: bool
) -> dict[str, Column]:
    """A column that is of different kinds in the shards becomes text, unless they are all numbers."""
    relations = [column.relation for column in next(iter(parts.values()))]
    selections = [
        [f"{relation.row} + {start} AS row"] for relation, start in zip(relations, offsets.tolist(), strict=False)
    ]
    for index, columns in enumerate(parts.values()):
        kinds = {column.kind for column in columns}
        as_text = len({column.type for column in columns}) > 1 and not (
            kinds <= {"integer", "number"} or kinds == {"list"}
        )
        for selection, column in zip(selections, columns, strict=True):
            selection.append(f"{column.sql('text' if as_text else 'stored')} AS s{index}")
    queries = [
        f"(SELECT {', '.join(own)} FROM {relation.sql})" for own, relation in zip(selections, relations, strict=True)
    ]
    workspace = relations[0].workspace
    whole = Relation(name, workspace, f"({' UNION ALL '.join(queries)})", "row", int(offsets[-1]))
    whole.commas_may_mark_decimals = any(relation.commas_may_mark_decimals for relation in relations)
    types = [columns[0].type for columns in parts.values()]
    if any(len({column.type for column in columns}) > 1 for columns in parts.values()):
        types = [sql_type for _, sql_type, *_ in workspace.rows(f"DESCRIBE FROM {whole.sql}")[1:]]
    elif all(relation.shards for relation in relations):
        whole.shards = list(zip(map(len, relations), queries, strict=True))
    if as_copy:
        with blaming_file(name):
            whole.sql = workspace.store(f"FROM {whole.sql} LIMIT 0")
            for query in queries:
                workspace.rows(f"INSERT INTO {whole.sql} {query}")
    return {
        column: SqlColumn(whole, f"s{index}", sql_type, all(part.is_tidy for part in own))
        for index, ((column, own), sql_type) in enumerate(zip(parts.items(), types, strict=True))
    }


def subtable(table: Table, columns: Sequence[str], rows: Ints) -> Table:
    """Some rows of some columns as a table of their own. Many columns of a large source then take one scan."""
    chosen = table.take(rows)
    in_sql = {name: column for name in columns if isinstance(column := table.cells[name], SqlColumn)}
    cells = {name: chosen.column(name) for name in columns if name not in in_sql}
    if in_sql:
        with blaming_file(table.name):
            stored = table.workspace.store(f"FROM ({chosen.sql(list(in_sql))}) ORDER BY row")
        relation = Relation(table.name, table.workspace, stored, length=len(rows))
        for index, (name, column) in enumerate(in_sql.items()):
            cells[name] = replace(column, relation=relation, cell=f"c{index}")
    return Table(table.name, table.workspace, cells, chosen.changed().position)
