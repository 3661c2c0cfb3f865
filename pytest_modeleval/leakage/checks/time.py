"""Evaluated rows that are no later than the last training row, or for a forecast, than its own series' history."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from pytest_modeleval.core.errors import InputError, NotApplicable
from pytest_modeleval.leakage.cells import Cells
from pytest_modeleval.leakage.pairs import LeakedPairs, Matches
from pytest_modeleval.leakage.splits import Finder, Splits
from pytest_modeleval.sources.table import Table
from pytest_modeleval.sources.values.dates import moment_sql, typed_moment_sql
from pytest_modeleval.sources.workspace import Workspace
from pytest_modeleval.spec.leakage import TimeCheck
from pytest_modeleval.tasks.forecasting.timeline import timeline_of
from pytest_modeleval.tasks.forecasting.times import patterned

_GIVE_FORMAT = "Write dates as 2024-03-01, or give `leakage.time.format`, such as '%d/%m/%Y'."
# A float could not tell nanoseconds apart.
_EXACT_NUMBER = "DECIMAL(38, 12)"


def find(splits: Splits, check: TimeCheck) -> LeakedPairs:
    if splits.plan.has_series and check.column == splits.dataset.time:
        return _within_series(splits)
    parts = splits.by_part
    columns = {table: table.require(str(check.column), "`leakage.time`") for table in parts.tables}
    if check.format is None and all(_holds_numbers(splits.cells, *entry) for entry in columns.items()):
        queries = {table: _numbers(table, column) for table, column in columns.items()}
    else:
        queries = _dates(splits.cells, columns, check.format)
    lasts = {table: _last(table, columns[table], query) for table, query in queries.items()}
    training = list(parts.training.values())
    index = max(range(len(training)), key=lambda index: lasts[training[index]][0])
    last, last_row = lasts[training[index]]
    workspace = splits.cells.workspace
    (rows,) = workspace.arrays(f"SELECT row FROM ({queries[parts.evaluated]}) WHERE moment <= {workspace.bind(last)}")
    found = splits.of_examples(list(splits.training)[index], Matches(rows, np.full(len(rows), last_row)))
    column = columns[parts.evaluated]
    return LeakedPairs.of({index: found}, f"are no later in {column} than the last training row", [column])


def _within_series(splits: Splits) -> LeakedPairs:
    plan = splits.plan
    history = list(map(splits.sources.split, plan.training))
    timeline = timeline_of(splits.sources.split(plan.evaluated), history, splits.dataset, plan.options)
    if not timeline.has_any_history:
        raise NotApplicable("no evaluated series has a history in the training splits. Give it the same name in each.")
    rows, tables, twins = timeline.leaks()
    found = {index: Matches(rows[tables == index], twins[tables == index]) for index in range(len(history))}
    column = splits.evaluated.require(str(splits.dataset.time), "`dataset.time`")
    end = "their cutoff" if splits.dataset.cutoff else "the history of their series"
    return LeakedPairs.of(found, f"are no later in {column} than {end}", [column])


def _last(table: Table, column: str, query: str) -> tuple[Any, int]:
    """The latest moment of a query for `row, moment`, and its row."""
    ((last, last_row, unread_row),) = table.workspace.rows(
        "SELECT max(moment), arg_max(row, (moment, row)) FILTER (moment IS NOT NULL), "
        f"min(row) FILTER (moment IS NULL) FROM ({query})"
    )
    if unread_row is not None:
        problem = f"not a time that can be compared with the other rows of the splits. {_GIVE_FORMAT}"
        raise table.first_error(column, problem, unread_row)
    return last, last_row


def _holds_numbers(cells: Cells, table: Table, column: str) -> bool:
    (described,) = cells.describe(table, [column])
    if described.family != "text":
        return described.family != "time"
    first = table.take(np.arange(min(len(table), 100))).sql([column], "text")
    number = table.number_format(column).sql("c0")
    return not table.workspace.rows(f"SELECT 1 FROM ({first}) WHERE c0 <> '' AND {number} IS NULL LIMIT 1")


def _numbers(table: Table, column: str) -> str:
    if table.kind(column) == "integer":
        return f"SELECT row, c0 AS moment FROM ({table.sql([column])})"
    if (number_format := table.number_format(column)).fault:
        raise InputError(number_format.fault)
    return f"SELECT row, {number_format.sql('c0', _EXACT_NUMBER)} AS moment FROM ({table.sql([column], 'text')})"


def _dates(cells: Cells, columns: Mapping[Table, str], pattern: str | None) -> dict[Table, str]:
    described = {table: cells.describe(table, [column])[0] for table, column in columns.items()}
    # A short evaluated period may have no day past the 12th, while the training split settles the order.
    settled = {column.day_orders[0] for column in described.values() if len(column.day_orders) == 1}
    queries = {}
    for table, column in described.items():
        if column.family == "time":
            queries[table] = f"SELECT row, {typed_moment_sql('c0')} AS moment FROM ({table.sql([column.name])})"
            continue
        texts = table.sql([column.name], "text")
        orders = [*settled] if len(column.day_orders) > 1 and len(settled) == 1 else column.day_orders
        if pattern is not None:
            moment = f"coalesce({patterned(table, pattern, 'leakage.time.format')}, {moment_sql('c0')})"
        elif len(orders) > 1 and (row := _first_ambiguous(table.workspace, texts)) is not None:
            problem = f"which is ambiguous: the day or the month may be first. {_GIVE_FORMAT}"
            raise table.first_error(column.name, problem, row)
        else:
            moment = moment_sql("c0", next(iter(orders), None))
        queries[table] = f"SELECT row, {moment} AS moment FROM ({texts})"
    return queries


def _first_ambiguous(workspace: Workspace, texts: str) -> int | None:
    differs = f"{moment_sql('c0', 'day')} <> {moment_sql('c0', 'month')}"
    return workspace.rows(f"SELECT min(row) FROM ({texts}) WHERE {differs}")[0][0]


CHECK = Finder(find, "Cut the splits at one moment", copies=False)
