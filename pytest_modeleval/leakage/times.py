"""Evaluated rows that are no later than the last training row."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from pytest_modeleval.core.errors import InputError, shown
from pytest_modeleval.leakage.cells import Cells
from pytest_modeleval.leakage.dates import ORDERS, YEAR_LAST
from pytest_modeleval.leakage.splits import Splits
from pytest_modeleval.leakage.twins import Matches, Twins
from pytest_modeleval.sources.table import Table
from pytest_modeleval.spec.model import TimeCheck

_GIVE_FORMAT = "Write dates as 2024-03-01, or give `leakage.time.format`, such as '%d/%m/%Y'."


@dataclass(frozen=True)
class _Reading:
    """One way to read a column: a query for `row, moment`, its latest moment, and the first row it fails on."""

    query: str
    last: Any
    last_row: int
    unread_row: int | None

    @classmethod
    def of(cls, table: Table, cells: str, moment: str) -> "_Reading":
        query = f"SELECT row, {moment} AS moment FROM ({cells})"
        summary = (
            "max(moment), arg_max(row, (moment, row)) FILTER (moment IS NOT NULL), min(row) FILTER (moment IS NULL)"
        )
        return cls(query, *table.workspace.rows(f"SELECT {summary} FROM ({query})")[0])


def find(splits: Splits, check: TimeCheck) -> Twins:
    name, cells = str(check.column), splits.cells
    columns = {table: table.require(name, "`leakage.time`") for table in splits.tables}
    are_numbers = check.format is None and all(_holds_numbers(cells, *entry) for entry in columns.items())
    options = {
        table: {"": _numbers(table, column)} if are_numbers else _dates(cells, table, column, check.format)
        for table, column in columns.items()
    }
    readings = {table: _chosen(table, columns[table], options) for table in columns}
    lasts = [readings[table] for table in splits.training.values()]
    index = max(range(len(lasts)), key=lambda index: lasts[index].last)
    own, workspace = readings[splits.evaluated], cells.workspace
    (rows,) = workspace.arrays(f"SELECT row FROM ({own.query}) WHERE moment <= {workspace.bind(lasts[index].last)}")
    found = Matches(rows, np.full(len(rows), lasts[index].last_row))
    column = columns[splits.evaluated]
    return Twins.of({index: found}, f"are no later in {column} than the last training row", [column])


def _holds_numbers(cells: Cells, table: Table, column: str) -> bool:
    (described,) = cells.describe(table, [column])
    if described.family != "text":
        return described.family != "time"
    return all(cell.lstrip("-").replace(".", "", 1).replace(",", "", 1).isdigit() for cell in described.sample if cell)


def _numbers(table: Table, column: str) -> _Reading:
    if table.kind(column) == "integer":
        return _Reading.of(table, table.sql([column]), "c0")
    # A float could not tell nanoseconds apart.
    return _Reading.of(table, table.sql([column], as_text=True), "try_cast(replace(c0, ',', '.') AS DECIMAL(38, 12))")


def _dates(cells: Cells, table: Table, column: str, pattern: str | None) -> dict[str, _Reading]:
    """The column's readings: with the day first and with the month first, where that matters."""
    import duckdb

    dates, workspace = cells.dates, table.workspace
    if cells.describe(table, [column])[0].family == "time":
        return {"": _Reading.of(table, table.sql([column]), dates.typed("c0"))}
    texts = table.sql([column], as_text=True)
    if pattern is not None:
        bound = workspace.bind(pattern)
        try:
            workspace.rows(f"SELECT {dates.by_pattern('chr(32)', bound)}")
        except duckdb.Error:
            problem = f"`leakage.time.format` {shown(pattern)} is not a strptime pattern."
            raise InputError(f"{problem} {_GIVE_FORMAT}") from None
        return {"": _Reading.of(table, texts, f"coalesce({dates.by_pattern('c0', bound)}, {dates.spelt('c0')})")}
    if not workspace.rows(f"SELECT 1 FROM ({texts}) WHERE regexp_matches(c0, '{YEAR_LAST}') LIMIT 1"):
        return {"": _Reading.of(table, texts, dates.spelt("c0"))}
    return {order: _Reading.of(table, texts, dates.spelt("c0", order)) for order in ORDERS}


def _possible(readings: dict[str, _Reading]) -> list[str]:
    return [order for order, reading in readings.items() if reading.unread_row is None]


def _chosen(table: Table, column: str, options: dict[Table, dict[str, _Reading]]) -> _Reading:
    readings = options[table]
    possible = _possible(readings)
    if not possible:
        row = max(reading.unread_row or 0 for reading in readings.values())
        problem = f"not a time that can be compared with the other rows of the splits. {_GIVE_FORMAT}"
        raise table.error(np.array([row]), column, problem)
    if len(possible) == 1:
        return readings[possible[0]]
    day, month = readings["day"], readings["month"]
    ((row,),) = table.workspace.rows(
        f"SELECT min(row) FROM ({day.query}) d JOIN ({month.query}) m USING (row) WHERE d.moment <> m.moment"
    )
    if row is None:
        return day
    # A short evaluated period may have no day past the 12th, while the training split settles the order.
    settled = {orders[0] for orders in map(_possible, options.values()) if len(orders) == 1} - {""}
    if len(settled) == 1:
        return readings[settled.pop()]
    raise table.error(np.array([row]), column, f"which is ambiguous: the day or the month may be first. {_GIVE_FORMAT}")
