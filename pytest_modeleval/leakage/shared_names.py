"""Ids and groups that a training split also has. Both are text: `007` is not `7`."""

import numpy as np

from pytest_modeleval.core.errors import NotApplicable
from pytest_modeleval.leakage.pairs import Matches, equal_keys
from pytest_modeleval.sources.table import Table


def id_column_of(table: Table) -> str:
    if table.id_column is None:
        raise NotApplicable(f"{table.name} has no id column. Add one, or name it with `dataset.id`.")
    return table.id_column


def shared_names(own: Table, own_column: str, training: Table, column: str) -> Matches:
    if own.kind(own_column) == training.kind(column) == "integer":
        keys = [f"SELECT row, c0 AS key FROM ({t.sql([c])})" for t, c in ((own, own_column), (training, column))]
    else:
        keys = [f"SELECT row, name AS key FROM ({_names(t, c)})" for t, c in ((own, own_column), (training, column))]
    return equal_keys(own.workspace, *keys)


def _names(table: Table, column: str) -> str:
    """Empty cells name nothing. One of them is enough for pandas to write every 7 as 7.0."""
    whole = r"regexp_replace(c0, '^(-?\d+)\.0$', '\1')"
    name = f"CASE WHEN ends_with(c0, '.0') THEN {whole} ELSE c0 END"
    return f"SELECT row, {name} AS name FROM ({table.sql([column], 'name')}) WHERE c0 <> ''"


def are_row_numbers(table: Table) -> bool:
    """Whether the ids are each number from 0 or from 1 once, in any order, with or without leading zeros."""
    column = id_column_of(table)
    size = len(table)
    # One id is enough to rule out most tables.
    first = table.ids(np.zeros(1, np.int64))[0].removesuffix(".0")
    if not (first.isdecimal() and float(first) <= size):
        return False
    if table.kind(column) == "integer":
        numbers = f"SELECT try_cast(c0 AS BIGINT) AS number FROM ({table.sql([column])})"
    else:
        number = "CASE WHEN ltrim(name, '0123456789') = '' THEN try_cast(name AS BIGINT) END"
        numbers = f"SELECT {number} AS number FROM ({_names(table, column)})"
    ((count, low, high),) = table.workspace.rows(f"SELECT count(number), min(number), max(number) FROM ({numbers})")
    if count != size or low not in (0, 1) or high != low + size - 1:
        return False
    return table.workspace.rows(f"SELECT count(DISTINCT number) FROM ({numbers})")[0][0] == size
