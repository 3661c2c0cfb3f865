"""Ids and groups that a training split also has. Both are text: `007` is not `7`."""

import numpy as np

from pytest_modeleval.core.errors import NotApplicable, shown
from pytest_modeleval.leakage.splits import Splits
from pytest_modeleval.leakage.twins import Matches, Twins, equal_keys
from pytest_modeleval.sources.table import Table
from pytest_modeleval.spec.model import LeakageCheck


def find_ids(splits: Splits, _: LeakageCheck) -> Twins:
    own = splits.evaluated
    own_column = _id_column(own)
    # A topic's number is its name, and all that a TREC file holds of the query.
    numbered = splits.dataset.splits[splits.plan.evaluated].format != "trec" and are_row_numbers(own)

    def search(name: str, training: Table) -> Matches:
        column = _id_column(training)
        if numbered and are_row_numbers(training):
            raise NotApplicable(f"the ids of {splits.plan.evaluated} and {name} are just their row numbers.")
        return _shared(own, own_column, training, column)

    return splits.search(search, "share their id with a training example", splits.features(own))


def find_groups(splits: Splits, _: LeakageCheck) -> Twins:
    if (group := splits.dataset.group) is None:
        raise NotApplicable("the spec names no groups. Name their column with `dataset.group`.")
    own_column = splits.evaluated.require(group, "`dataset.group`")

    def search(_: str, training: Table) -> Matches:
        if (column := training.find(group)) is None:
            raise NotApplicable(f"{training.name} has no column {shown(group)}. Add it there.")
        return _shared(splits.evaluated, own_column, training, column)

    return splits.search(search, f"share their {own_column} with a training example", [own_column])


def _id_column(table: Table) -> str:
    if table.id_column is None:
        raise NotApplicable(f"{table.name} has no id column. Add one, or name it with `dataset.id`.")
    return table.id_column


def _shared(own: Table, own_column: str, training: Table, column: str) -> Matches:
    if own.kind(own_column) == training.kind(column) == "integer":
        keys = [f"SELECT row, c0 AS key FROM ({t.sql([c])})" for t, c in ((own, own_column), (training, column))]
    else:
        keys = [f"SELECT row, name AS key FROM ({_names(t, c)})" for t, c in ((own, own_column), (training, column))]
    return equal_keys(own.workspace, *keys)


def _names(table: Table, column: str) -> str:
    """Empty cells name nothing. One of them is enough for pandas to write every 7 as 7.0."""
    whole = r"regexp_replace(c0, '^(-?\d+)\.0$', '\1')"
    name = f"CASE WHEN ends_with(c0, '.0') THEN {whole} ELSE c0 END"
    return f"SELECT row, {name} AS name FROM ({table.sql([column], as_text=True)}) WHERE c0 <> ''"


def are_row_numbers(table: Table) -> bool:
    """Whether the ids are each number from 0 or from 1 once, in any order, with or without leading zeros."""
    column, size = _id_column(table), len(table)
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
