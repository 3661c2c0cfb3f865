"""What every source becomes: named columns that are fetched on demand, checked, with errors that name the row."""

from collections import Counter
from collections.abc import Sequence

import numpy as np

from pytest_modeleval.core.arrays import Array, Floats, Ints, factorize, offsets_of
from pytest_modeleval.core.errors import InputError
from pytest_modeleval.core.memo import once
from pytest_modeleval.core.places import Place
from pytest_modeleval.sources.array_column import ArrayColumn
from pytest_modeleval.sources.base_table import HIDDEN as HIDDEN
from pytest_modeleval.sources.base_table import BaseTable
from pytest_modeleval.sources.base_table import Position as Position
from pytest_modeleval.sources.column import BROKEN, Column
from pytest_modeleval.sources.labels import Labels
from pytest_modeleval.sources.sql_column import SqlColumn, plain_numbers
from pytest_modeleval.sources.values.lists import is_printed_array, is_written_list, unwrapped_sql
from pytest_modeleval.sources.values.numbers import (
    DECIMAL_COMMA,
    FORM_SQL,
    Form,
    NumberFormat,
    decimal_mark,
    plain_number_sql,
)
from pytest_modeleval.sources.values.text import is_sequence

# The one column of a bare array or a list of values.
WHOLE_ARRAY = "value"
# The column with the time that a live model took per example.
CALL_SECONDS = "call_seconds"
# The unnamed index that pandas or R saved beside the columns.
INDEX = HIDDEN + "index"

_HEAD_CELLS = 100
_NOT_ONE_VALUE = (
    "a list where one value is expected. "
    "If these are a model's outputs, name them under `probabilities`, `logits` or `scores`."
)


class Table(BaseTable):
    """Reads cells as labels, lists and numbers."""

    def spellings(self, column: str) -> tuple[Ints, list[str]]:
        try:
            return self.column(column).spellings()
        except TypeError:
            rows = np.flatnonzero([is_sequence(cell) or isinstance(cell, dict) for cell in self.stored(column)])
            raise self.error(rows, column, "not a single value. Give each row one value.") from None

    @once
    def labels(self, column: str, allow_empty: bool = False, exact: frozenset[str] = frozenset()) -> Labels:
        if self.kind(column) == "list":
            stored = self.stored_matrix(column)
            if stored is not None and stored.shape[1] == 1:
                return self.explode(column)[0].labels(column, allow_empty, exact)
            raise self.first_error(column, _NOT_ONE_VALUE)
        labels = Labels.of(*self.spellings(column), exact)
        if printed := [name for name in labels.names if "(" in name and is_printed_array(name)]:
            raise self.error(labels.rows_with(*printed), column, _NOT_ONE_VALUE)
        if not allow_empty and "" in labels.names:
            raise self.error(
                labels.rows_with(""), column, "but every row needs a value. Fill it in, or remove the row."
            )
        return labels

    @once
    def stored_integers(self, column: str) -> Array:
        """Of a column of ids, which is both matched and hashed. The array is shared, so it must not be changed."""
        return self.stored(column)

    def head(self, column: str) -> list[str]:
        """The source's first filled cells, abridged."""
        cells = self.cells[column]
        if cells.spelling.head is None:
            texts = cells.first_texts(_HEAD_CELLS)
            cells.spelling.head = [text if len(text) < 100 else text[:50] + text[-50:] for text in texts]
        return cells.spelling.head

    def is_list(self, column: str) -> bool:
        """Whether the cells are lists, typed or written out."""
        if self.kind(column) != "text":
            return self.kind(column) == "list"
        return bool(self.head(column)) and all(map(is_written_list, self.head(column)))

    @once
    def explode(self, column: str, separator: str | None = None) -> tuple["Table", Ints]:
        """A table with a row per list entry, in a column of the same name, and the length of each list."""
        entries, lengths = self.column(column).explode(separator, self.workspace)
        if len(broken := np.flatnonzero(lengths == BROKEN)):
            if self.kind(column) == "list":
                raise self.error(
                    broken, column, "not a list like the others. Write a list, even for one entry or none."
                )
            advice = "Write it as '[1, 2]', with matching quotes; `.tolist()` saves an array without a `...` in it."
            raise self.error(broken, column, f"not a whole list. {advice}")
        # In a list, a comma separates entries.
        entries.spelling.numbers = NumberFormat()
        return ListEntries(self, column, entries, lengths), lengths

    def stored_matrix(self, column: str) -> Floats | None:
        """A shortcut past `explode` for a column that is stored as a matrix."""
        cells = self.column(column)
        return cells.matrix() if isinstance(cells, ArrayColumn) else None

    def stored_objects(self, column: str) -> Array | None:
        """A shortcut past `texts` and `explode` for a column of Python objects: the cells as given."""
        cells = self.cells[column]
        is_objects = isinstance(cells, ArrayColumn) and cells.array.dtype == object and cells.array.ndim == 1
        return self.stored(column) if is_objects else None

    def raw_numbers(self, columns: Sequence[str]) -> Floats:
        """Of shape (rows, columns), float32 or float64, unchecked: NaN where a cell holds no number."""
        cells = [self.column(name) for name in columns]
        in_sql = [column for column in cells if isinstance(column, SqlColumn)]
        if len(in_sql) == len(cells):
            values = plain_numbers(in_sql)
        else:
            parts = [column.plain_numbers() for column in cells if isinstance(column, ArrayColumn)]
            values = parts[0][None] if len(parts) == 1 else np.stack(parts)
        for name, column, numbers in zip(columns, cells, values, strict=True):
            is_unsure = column.spelling.numbers != NumberFormat() and (
                column.spelling.numbers or self._has_commas(name)
            )
            if column.is_written and (is_unsure or np.isnan(numbers).any()):
                if (number_format := self.number_format(name)).fault:
                    raise InputError(number_format.fault)
                printed = plain_number_sql(unwrapped_sql("{0}"))
                numbers[:] = self.computed(name, f"coalesce({number_format.sql('{0}')}, {printed}, 'nan')")
        return values.T

    def _has_commas(self, column: str) -> bool:
        cells = self.cells[column]
        return isinstance(cells, SqlColumn) and cells.relation.commas_may_mark_decimals

    def number_format(self, column: str) -> NumberFormat:
        spelling = self.cells[column].spelling
        if spelling.numbers is None:
            spelling.numbers = (
                self.whole._infer_number_format(column) if self.cells[column].is_written else NumberFormat()
            )
        return spelling.numbers

    def _infer_number_format(self, column: str) -> NumberFormat:
        def any_cell(columns: Sequence[str], condition: str) -> bool:
            conditions = " OR ".join(condition.format(f"c{index}") for index in range(len(columns)))
            return bool(self.workspace.rows(f"SELECT 1 FROM ({self.sql(columns)}) WHERE {conditions} LIMIT 1"))

        def beside_commas() -> bool:
            written = [name for name in self.columns if self.cells[name].is_written]
            return self._has_commas(column) and any_cell(written, f"regexp_full_match(trim({{0}}), '{DECIMAL_COMMA}')")

        if not (self._has_commas(column) or any_cell([column], "contains({0}, ',') OR {0} LIKE '%.%.%'")):
            return NumberFormat()
        found = self.workspace.rows(
            f"SELECT DISTINCT {FORM_SQL.replace('{0}', 'c0')} FROM ({self.sql([column], 'text')})"
        )
        forms = {Form[name] for (name,) in found if name}
        decimal_comma, doubtful, problem = decimal_mark(forms, beside_commas)
        if doubtful is None:
            return NumberFormat(decimal_comma, has_marks=bool(forms - {Form.POINT, Form.EITHER_POINT}))
        rows = np.flatnonzero(self.computed(column, f"{FORM_SQL} = '{doubtful.name}'"))
        return NumberFormat(decimal_comma, fault=str(self.error(rows, column, problem)))

    def numbers(self, column: str) -> Floats:
        values = self.matrix([column])
        if values.shape[1] != 1:
            raise self.first_error(column, "a list where one number is expected. Name another column.")
        return values[:, 0]

    def matrix(self, columns: Sequence[str], width: int | None = None) -> Floats:
        """Finite numbers of shape (rows, columns), or from one column of lists that are all `width` long.

        Without a `width`, the lists must be as long as most are.
        """
        if len(columns) == 1 and self.is_list(columns[0]):
            return self._list_matrix(columns[0], width)
        values = self.raw_numbers(columns)
        if not _all_finite(values):
            column = int(np.argmin(np.isfinite(values).all(0)))
            rows = np.flatnonzero(~np.isfinite(values[:, column]))
            raise self.error(rows, columns[column], "not a finite number. Correct it, or remove the row.")
        return values

    def list_lengths(self, column: str) -> Counter[int]:
        """How many lists have each length."""
        if (stored := self.stored_matrix(column)) is not None:
            return Counter({stored.shape[1]: len(stored)})
        return counts_of(self.explode(column)[1])

    def _list_matrix(self, column: str, width: int | None) -> Floats:
        if (stored := self.stored_matrix(column)) is not None and _all_finite(stored):
            return stored
        entries, lengths = self.explode(column)
        width = width or usual_length(counts_of(lengths))
        if len(uneven := np.flatnonzero((lengths != width) | (lengths == 0))):
            problem = f"a list of {lengths[uneven[0]]} where others have {width}. Give every row one number per class."
            raise self.error(uneven, column, problem)
        return entries.numbers(column).reshape(len(self), width)


class ListEntries(Table):
    """The entries of a column of lists, a row each. They have the number of the row that they are in."""

    def __init__(self, parent: Table, name: str, entries: Column, lengths: Ints) -> None:
        # The parent remembers its entries, and a cycle would keep both alive after their use.
        parent = parent.changed()

        def position(entry: int) -> Place:
            offsets = offsets_of(lengths)
            row = int(np.searchsorted(offsets, entry, "right")) - 1
            if parent.entry_position:
                return parent.entry_position(int(parent._selected(row)), int(entry - offsets[row]))
            place = parent.place(row)
            if place.entry:
                place = Place(place.file, str(place).removeprefix(f"{place.file}, "))
            return place._replace(entry=int(entry - offsets[row]) + 1)

        super().__init__(parent.name, parent.workspace, {name: entries}, position, parent.is_array)
        self._parent = parent
        self._lengths = lengths

    def numbers_of(self, rows: Ints | None = None) -> Ints:
        if self.row_numbers is not None:
            return super().numbers_of(rows)
        entries = np.arange(len(self)) if rows is None else rows
        return self._parent.numbers_of(np.searchsorted(offsets_of(self._lengths), entries, "right") - 1)


def counts_of(values: Ints) -> Counter[int]:
    distinct, codes = factorize(values)
    return Counter(dict(zip(distinct.tolist(), np.bincount(codes).tolist(), strict=True)))


def usual_length(lengths: Counter[int]) -> int:
    """The commonest above 0, and of equally common ones the longest."""
    return max(lengths, key=lambda length: (length > 0, lengths[length], length), default=0)


def _all_finite(values: Floats) -> bool:
    # NaN spreads to both extremes, and this needs no mask of the input's size.
    return values.size == 0 or bool(np.isfinite(values.min()) and np.isfinite(values.max()))
