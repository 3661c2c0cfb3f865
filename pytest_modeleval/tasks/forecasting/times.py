"""Times as numbers: steps as they are written, and dates as microseconds since 1970."""

import re
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from pytest_modeleval.core.arrays import Floats, Ints
from pytest_modeleval.core.errors import InputError, shown
from pytest_modeleval.core.memo import once
from pytest_modeleval.sources.array_column import ArrayColumn
from pytest_modeleval.sources.sql_column import SqlColumn
from pytest_modeleval.sources.table import Table
from pytest_modeleval.sources.values.dates import (
    DayOrder,
    day_orders,
    moment_sql,
    patterned_moment_sql,
    typed_moment_sql,
)
from pytest_modeleval.sources.values.text import is_time_type, text_of
from pytest_modeleval.sources.workspace import literal

_GIVE_FORMAT = "Write dates as 2024-03-01, or give `options.time_format`, such as '%d/%m/%Y'."
_NUMBER = re.compile(r"[-+]?\d+([.,]\d+)?([eE][-+]?\d+)?")
# 202403 and 20240301 are dates, since as numbers they would skip at the end of each year or month.
_COMPACT_DATE = re.compile(r"((?:19|20)\d\d)(0[1-9]|1[0-2])(0[1-9]|[12]\d|3[01])?")
_COMPACT_RANGE = (190001, 20991231)
_QUARTER = re.compile(r"(\d{4})[- ]?Q([1-4])", re.IGNORECASE)


class Times(NamedTuple):
    values: Floats
    are_dates: bool


class _Written(NamedTuple):
    """A column of dates in text: each row's code, and a query for the distinct texts as `row, c0`."""

    codes: Ints
    texts: str
    orders: list[DayOrder]


def read_times(columns: Sequence[tuple[Table, str]], pattern: str | None) -> list[Times]:
    """Columns that can be compared with each other. One may settle for the others whether the day comes first."""
    found = [_as_found(table, column, pattern) for table, column in columns]
    settled = {own.orders[0] for own in found if isinstance(own, _Written) and len(own.orders) == 1}
    times = [
        _parsed(table, column, own, pattern, settled) if isinstance(own, _Written) else own
        for (table, column), own in zip(columns, found, strict=True)
    ]
    for (table, column), own in zip(columns, times, strict=True):
        if len(own.values) and own.are_dates != times[0].are_dates:
            kind = "dates" if times[0].are_dates else "numbers"
            first, first_column = columns[0]
            raise table.first_error(column, f"but {shown(first_column)} of {first.name} holds {kind}. Write all alike.")
    return times


@once
def _as_found(table: Table, column: str, pattern: str | None) -> Times | _Written:
    if (typed := _typed_dates(table, column)) is not None:
        return Times(typed, are_dates=True)
    if table.kind(column) != "text" and pattern is None:
        numbers = _numbers(table, column)
        if not (len(numbers) and _COMPACT_RANGE[0] <= numbers.min() <= numbers.max() <= _COMPACT_RANGE[1]):
            return Times(numbers, are_dates=False)
    codes, spellings = table.spellings(column)
    texts = list(map(text_of, spellings))
    if pattern is None:
        used = [texts[code] for code in np.flatnonzero(np.bincount(codes))]
        # A few odd cells among numbers are to be reported as such.
        are_numbers = 2 * sum(bool(_NUMBER.fullmatch(text)) for text in used) > len(used)
        if not used or (are_numbers and not all(map(_COMPACT_DATE.fullmatch, filter(_NUMBER.fullmatch, used)))):
            return Times(_numbers(table, column), are_dates=False)
        texts = list(map(_period_as_date, texts))
    relation = table.workspace.register({"row": np.arange(len(texts)), "text": np.array(texts, object)})
    query = f"SELECT row, text::VARCHAR AS c0 FROM {relation}"
    return _Written(codes, query, day_orders(table.workspace, query))


def _numbers(table: Table, column: str) -> Floats:
    return table.numbers(column).astype(np.float64, copy=False)


def _period_as_date(text: str) -> str:
    if compact := _COMPACT_DATE.fullmatch(text):
        return "-".join(compact.groups("01"))
    quarter = _QUARTER.fullmatch(text)
    return f"{quarter[1]}-{3 * int(quarter[2]) - 2:02}-01" if quarter else text


def _typed_dates(table: Table, column: str) -> Floats | None:
    cells = table.cells[column]
    if isinstance(cells, ArrayColumn) and cells.array.dtype.kind == "M":
        moments = table.stored(column).astype("datetime64[us]", copy=False)
        is_missing = np.isnat(moments)
        moments = moments.view(np.int64)
    elif isinstance(cells, SqlColumn) and is_time_type(cells.type):
        moments = table.computed(column, typed_moment_sql("{0}", cells.type), "stored")
        is_missing = np.ma.getmaskarray(moments)
    else:
        return None
    if is_missing.any():
        raise table.error(np.flatnonzero(is_missing), column, "but every row needs a time. Fill it in, or remove it.")
    return np.asarray(moments, np.float64)


def _parsed(table: Table, column: str, written: _Written, pattern: str | None, settled: set[DayOrder]) -> Times:
    def moments(expression: str) -> Floats:
        (found,) = table.workspace.arrays(f"SELECT ({expression})::DOUBLE FROM ({written.texts}) ORDER BY row")
        return np.ma.filled(found, np.nan)[written.codes]

    if pattern is None:
        orders = [*settled] if len(written.orders) > 1 and len(settled) == 1 else written.orders
        values, *others = [moments(moment_sql("c0", order)) for order in orders] or [moments(moment_sql("c0"))]
        if others and len(ambiguous := np.flatnonzero(np.abs(values - others[0]) > 0)):
            problem = f"which is ambiguous: the day or the month may be first. {_GIVE_FORMAT}"
            raise table.first_error(column, problem, int(ambiguous[0]))
    else:
        values = moments(f"coalesce({patterned(table, pattern, 'options.time_format')}, {moment_sql('c0')})")
    if len(unread := np.flatnonzero(np.isnan(values))):
        raise table.error(unread, column, f"neither a date nor the number of a step. {_GIVE_FORMAT}")
    return Times(values, are_dates=True)


def patterned(table: Table, pattern: str, key: str) -> str:
    """SQL for the moment in `c0`, by the strptime pattern under that key of the spec."""
    import duckdb

    try:
        table.workspace.rows(f"SELECT {patterned_moment_sql('chr(32)', literal(pattern))}")
    except duckdb.Error:
        raise InputError(f"`{key}` {shown(pattern)} is not a strptime pattern. Write one like '%d/%m/%Y'.") from None
    return patterned_moment_sql("c0", literal(pattern))
