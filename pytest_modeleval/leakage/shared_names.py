"""Ids and groups that a training split also has. Both are text: `007` is not `7`."""

from collections.abc import Sequence

import numpy as np

from pytest_modeleval.core.errors import InputError, NotApplicable, shown, suggestion
from pytest_modeleval.core.memo import once
from pytest_modeleval.leakage.pairs import Matches, equal_keys
from pytest_modeleval.leakage.splits import Splits
from pytest_modeleval.sources.table import Table


def require_names(table: Table, names: Sequence[str], key: str, way_out: str) -> list[str]:
    """The columns that a key of the spec names. One that is missing or empty would match nothing, and so pass."""
    columns = []
    for name in names:
        if (column := table.find(name)) is None:
            hint = suggestion(name, table.columns, "columns")
            raise InputError(
                f"{table.name} has no column {shown(name)} for `{key}`. {hint} Give it that name in every split. "
                f"{way_out}"
            )
        if _is_empty(table, column):
            raise InputError(f"{table.name}: column {shown(column)} for `{key}` is empty. Fill it in. {way_out}")
        columns.append(column)
    return columns


def _is_empty(table: Table, column: str) -> bool:
    if table.texts(column, np.zeros(1, np.int64))[0]:
        return False
    return not table.workspace.rows(f"FROM ({table.sql([column], 'text')}) WHERE c0 <> '' LIMIT 1")


def id_columns(splits: Splits, name: str) -> tuple[str, str]:
    """Of the evaluated split and of that training split, if their ids can be compared."""
    tables = (splits.evaluated, splits.training[name])
    for table in tables:
        # Where an example has parts, `dataset.id` names those.
        if splits.dataset.id and splits.by_part is splits:
            way_out = "To run without this check, set `leakage: {id: false}`."
            require_names(table, table.id_parts or splits.dataset.id, "dataset.id", way_out)
        if table.id_column is None or _is_empty(table, table.id_column):
            raise NotApplicable(f"{table.name} has no ids. If a column holds them, name it with `dataset.id`.")
    # A topic's number is its name, and all that a TREC file holds of the query.
    if not splits.format.ids_are_names and all(map(are_row_numbers, tables)):
        raise NotApplicable(f"the ids of {splits.plan.evaluated} and {name} are just their row numbers.")
    return str(tables[0].id_column), str(tables[1].id_column)


def shared_names(own: Table, training: Table, own_columns: Sequence[str], columns: Sequence[str]) -> Matches:
    sides = [(own, [own.require(name, "`leakage`") for name in own_columns])]
    sides.append((training, [training.require(name, "`leakage`") for name in columns]))
    if len(columns) == 1 and all(table.kind(names[0]) == "integer" for table, names in sides):
        keys = [f"SELECT row, c0 AS key FROM ({table.sql(names)})" for table, names in sides]
    else:
        keys = [_names(table, names) for table, names in sides]
    return equal_keys(own.workspace, *keys)


def _names(table: Table, columns: Sequence[str]) -> str:
    """A query for `row, key`. Empty cells name nothing. One of them is enough for pandas to write every 7 as 7.0."""
    cells = [f"c{index}" for index in range(len(columns))]
    whole = r"CASE WHEN ends_with({0}, '.0') THEN regexp_replace({0}, '^(-?\d+)\.0$', '\1') ELSE {0} END"
    names = ", ".join(map(whole.format, cells))
    key = names if len(cells) == 1 else f"[{names}]"
    filled = " AND ".join(f"{cell} <> ''" for cell in cells)
    return f"SELECT row, {key} AS key FROM ({table.sql(columns, 'name')}) WHERE {filled}"


@once
def are_row_numbers(table: Table) -> bool:
    """Whether the ids are each number from 0 or from 1 once, in any order, with or without leading zeros."""
    column = str(table.id_column)
    size = len(table)
    # One id is enough to rule out most tables.
    first = table.ids(np.zeros(1, np.int64))[0].removesuffix(".0")
    if not (first.isdecimal() and float(first) <= size):
        return False
    if table.kind(column) == "integer":
        numbers = f"SELECT try_cast(c0 AS BIGINT) AS number FROM ({table.sql([column])})"
    else:
        number = "CASE WHEN ltrim(key, '0123456789') = '' THEN try_cast(key AS BIGINT) END"
        numbers = f"SELECT {number} AS number FROM ({_names(table, [column])})"
    ((count, low, high),) = table.workspace.rows(f"SELECT count(number), min(number), max(number) FROM ({numbers})")
    if count != size or low not in (0, 1) or high != low + size - 1:
        return False
    return table.workspace.rows(f"SELECT count(DISTINCT number) FROM ({numbers})")[0][0] == size
