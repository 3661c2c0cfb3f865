"""A split's columns as features: each is text, numbers or dates. A `Term` is a value or a range of one."""

import re
from dataclasses import dataclass
from itertools import islice
from math import inf
from typing import Literal, NamedTuple

import numpy as np

from pytest_modeleval.core.arrays import Bools, Floats, Ints, mix
from pytest_modeleval.core.memo import once
from pytest_modeleval.sources.array_column import ArrayColumn
from pytest_modeleval.sources.nested import paths_in
from pytest_modeleval.sources.sql_column import SqlColumn
from pytest_modeleval.sources.table import Table
from pytest_modeleval.sources.values.dates import (
    YEAR_LAST,
    DayOrder,
    date_shapes,
    day_orders,
    moment_sql,
    typed_moment_sql,
)
from pytest_modeleval.sources.values.text import MISSING_WORDS, is_time_type, name_of

ID_NAME = re.compile(r"(?i:(.*[\s_.-])?(id|uuid|key))|.*[a-z](Id|ID)")
# A number with a leading zero is a code.
_NUMBER = re.compile(r"[-+]?(0|[1-9][\d.,]*)?([.,]\d+)?([eE][-+]?\d+)?")
_PROSE_LENGTH = 60
_PROBED_RECORDS = 200
# A record with more keys is a mapping of data, such as counts by word.
_MOST_FIELDS = 100


@dataclass(frozen=True)
class Feature:
    """How a column is read, which is decided once for the whole source. A date is its seconds since 1970."""

    column: str
    kind: Literal["text", "number", "date"]
    day_order: DayOrder | None = None

    @classmethod
    def of(cls, table: Table, column: str) -> "Feature | None":
        """None for lists, records and prose, which have no values to share."""
        cells = table.cells[column]
        if cells.kind in ("integer", "number"):
            return cls(column, "text" if ID_NAME.fullmatch(column) else "number")
        if isinstance(cells, SqlColumn) and cells.type.startswith(("STRUCT", "MAP")):
            return None
        if table.is_list(column) or not (head := table.head(column)) or head[0].startswith("{"):
            return None
        filled = [cell for cell in head if cell.lower() not in MISSING_WORDS]
        if filled and all(map(_NUMBER.fullmatch, filled)) and not date_shapes(filled):
            is_quantity = not ID_NAME.fullmatch(column) and not table.number_format(column).fault
            return cls(column, "number" if is_quantity else "text")
        if date_shapes(filled):
            return cls._of_dates(table, column, filled[0])
        is_prose = len(set(head)) == len(head) and sum(map(len, head)) > _PROSE_LENGTH * len(head)
        return None if is_prose else cls(column, "text")

    @classmethod
    def _of_dates(cls, table: Table, column: str, first: str) -> "Feature":
        if not re.match(YEAR_LAST, first):
            return cls(column, "date")
        orders = day_orders(table.workspace, table.whole.sql([column], "text"))
        return cls(column, "date", orders[0]) if len(orders) == 1 else cls(column, "text")

    def numbers(self, table: Table) -> Floats:
        """NaN where a cell holds no number or date."""
        if self.kind == "number":
            values = table.raw_numbers([self.column])[:, 0].astype(np.float64)
            values[np.isinf(values)] = np.nan
            return values
        cells = table.cells[self.column]
        if isinstance(cells, ArrayColumn) and cells.array.dtype.kind == "M":
            return (table.stored(self.column) - np.datetime64(0, "s")) / np.timedelta64(1, "s")
        if isinstance(cells, SqlColumn) and is_time_type(cells.type):
            return table.computed(self.column, f"coalesce({typed_moment_sql('{0}')} / 1e6, 'nan')", "stored")
        return table.computed(self.column, f"coalesce({moment_sql('{0}', self.day_order)} / 1e6, 'nan')")

    def spelt(self, number: float) -> str:
        if self.kind == "date":
            return name_of(str(np.datetime64(round(number), "s")))
        return str(int(number)) if number.is_integer() and abs(number) < 1e15 else f"{number:.7g}"


def record_fields(table: Table, column: str) -> list[str]:
    """The paths into a column of records, by the keys in rows from all over it. Empty for any other column."""
    cells = table.cells[column]
    is_typed = isinstance(cells, SqlColumn) and cells.type.startswith(("STRUCT", "MAP"))
    if not (is_typed or (cells.kind == "text" and "".join(table.head(column)[:1]).startswith("{"))):
        return []
    rows = np.unique(np.linspace(0, len(table) - 1, _PROBED_RECORDS).astype(np.intp))
    records = np.ma.filled(table.take(rows).stored(column), "").tolist()
    paths = dict.fromkeys(path for record in records for path in paths_in(record, column))
    return [path for path in islice(paths, _MOST_FIELDS) if table.find(path) == path]


class Term(NamedTuple):
    """The rows whose feature has a `value`, where "" stands for none; or else lies from `start` to below `stop`."""

    feature: Feature
    value: str | float | None = None
    start: float = -inf
    stop: float = inf

    def holds(self, table: Table) -> Bools:
        if self.feature.kind == "text":
            return table.labels(self.feature.column, True, frozenset()).among([str(self.value)])
        numbers = _numbers_of(table, self.feature)
        if self.value is None:
            return (numbers >= self.start) & (numbers < self.stop)
        return np.isnan(numbers) if self.value == "" else numbers == self.value

    @property
    def words(self) -> str:
        if self.value is not None:
            return self.value if isinstance(self.value, str) else self.feature.spelt(self.value)
        return range_name(*(self.feature.spelt(end) if abs(end) < inf else None for end in (self.start, self.stop)))

    @property
    def record(self) -> str | dict[str, float | str]:
        """As results.json has it."""
        if self.value is not None:
            return self.words
        ends = {name: end for name, end in (("from", self.start), ("below", self.stop)) if abs(end) < inf}
        return {name: self.feature.spelt(end) if self.feature.kind == "date" else end for name, end in ends.items()}


@once
def _numbers_of(table: Table, feature: Feature) -> Floats:
    return feature.numbers(table)


def range_name(start: str | None, stop: str | None) -> str:
    if start is None:
        return f"under {stop}"
    return f"from {start}" if stop is None else f"{start} to under {stop}"


def chance_of(numbers: Ints) -> Floats:
    """A fixed random number from 0 to 1 for each row number, by which a sample is drawn."""
    return mix(numbers) / 2.0**64
