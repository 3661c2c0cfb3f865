"""What names a forecast's row: its series, its time and any cutoff."""

from collections.abc import Sequence
from contextlib import suppress
from functools import cached_property, reduce
from typing import NamedTuple

import numpy as np

from pytest_modeleval.core.arrays import Array, Bools, Floats, Ints, order_by, run_starts
from pytest_modeleval.sources.array_column import ArrayColumn
from pytest_modeleval.sources.column import Spelling
from pytest_modeleval.sources.table import Table
from pytest_modeleval.sources.values.text import name_of, text_of


class Keys(NamedTuple):
    """Each row's series as a number, its time, and in a backtest its cutoff."""

    series: Ints
    times: Floats
    cutoffs: Floats | None = None

    @property
    def arrays(self) -> list[Array]:
        """In the order by which rows are sorted."""
        return [self.series, self.times] if self.cutoffs is None else [self.series, self.cutoffs, self.times]

    def take(self, rows: Ints | Bools | slice) -> "Keys":
        return Keys(self.series[rows], self.times[rows], None if self.cutoffs is None else self.cutoffs[rows])

    def order(self) -> Ints | slice:
        """Most tables come series by series, or time by time, and need no sort of their times."""
        if self._is_sorted():
            return slice(None)
        by_series = order_by(self.series, int(self.series.max()) + 1)
        return by_series if self.take(by_series)._is_sorted() else np.lexsort(self.arrays[::-1])

    def _is_sorted(self) -> bool:
        last, *others = self.arrays[::-1]
        is_in_order = last[1:] >= last[:-1]
        for key in others:
            is_in_order &= key[1:] == key[:-1]
            is_in_order |= key[1:] > key[:-1]
        return bool(is_in_order.all())

    def continues(self) -> Bools:
        """For each sorted row but the first, whether it has the series and cutoff of the one before."""
        return reduce(np.logical_and, (key[1:] == key[:-1] for key in self.arrays[:-1]))


def series_codes(table: Table, column: str | None, numbers: dict[str, int]) -> Ints:
    """`numbers` holds the number of each name so far, and gains the new ones. Without a column, all is one series."""
    if column is None:
        return np.full(len(table), numbers.setdefault("", 0))
    starts = _run_starts(table, column)
    codes, spellings = (table if starts is None else table.take(starts)).spellings(column)
    if starts is None:
        starts = run_starts(codes)
        codes = codes[starts]
    recoded = np.zeros(len(spellings), np.intp)
    # In the order of the rows, so that a table which comes series by series is sorted.
    for code in dict.fromkeys(codes.tolist()):
        name = spellings[code]
        if not (name := name if name in numbers else name_of(text_of(name))):
            empty = np.flatnonzero(table.texts(column) == "")
            raise table.error(empty, column, "but every row needs a series. Fill it in, or remove the row.")
        recoded[code] = numbers.setdefault(name, len(numbers))
    return np.repeat(recoded[codes], np.diff(starts, append=len(table)))


def _run_starts(table: Table, column: str) -> Ints | None:
    """In memory, comparing each name with the last is several times quicker than looking it up."""
    if isinstance(table.cells[column], ArrayColumn) and table.kind(column) != "list":
        with suppress(TypeError):  # pandas' NA cannot be compared.
            return run_starts(table.stored(column))
    return None


def with_keys_as_id(table: Table, columns: Sequence[str]) -> Table:
    parts = [part for column in columns if isinstance(part := table.cells[column], ArrayColumn)]
    if len(columns) < 2 or len(parts) < len(columns):
        return table.with_id(*columns)
    name = ", ".join(columns)
    return table.changed(cells={**table.cells, name: _JoinedColumn(parts)}, id_column=name, id_parts=columns)


class _JoinedColumn(ArrayColumn):
    """Ids that are spelt only for the few rows that a report shows. All of them would take longer than the metrics."""

    def __init__(self, parts: Sequence[ArrayColumn]) -> None:
        self.parts = parts
        self.kind = "text"
        self.spelling = Spelling()

    @cached_property
    def array(self) -> Array:  # type: ignore[override]
        return np.array([*map(", ".join, zip(*(part.texts("name") for part in self.parts), strict=True))], object)

    def __len__(self) -> int:
        return len(self.parts[0])

    def take(self, rows: Ints) -> "_JoinedColumn":
        return _JoinedColumn([part.take(rows) for part in self.parts])
