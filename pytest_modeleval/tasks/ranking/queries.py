"""Tables with a row per document, seen as a row per query."""

from dataclasses import dataclass

import numpy as np

from pytest_modeleval.arrays import Hashes, Ints, offsets_of, run_starts
from pytest_modeleval.errors import InputError, shown
from pytest_modeleval.metrics.ordering import descending_order
from pytest_modeleval.sources.table import Selection, Table

_ODD = np.uint64(0x9E3779B97F4A7C15)


@dataclass(frozen=True, eq=False)
class Queries:
    """The queries of a table, numbered as they first appear. Row i belongs to query `codes[i]`."""

    table: Table
    column: str
    codes: Ints
    keys: Hashes
    first_rows: Ints

    @classmethod
    def of(cls, table: Table, column: str) -> "Queries":
        row_keys = filled_keys(table, column, "a query")
        # A query's rows usually come together, so there are few stretches to sort.
        starts = run_starts(row_keys)
        # Without its two top bits a hash reads as a finite float, and those have a quick stable sort.
        short_keys = row_keys[starts] >> np.uint64(2)
        order = descending_order(short_keys.view(np.float64))
        heads = run_starts(short_keys[order])
        is_first = np.zeros(len(starts), bool)
        is_first[order[heads]] = True
        codes = np.empty(len(starts), np.intp)
        codes[order] = np.repeat(offsets_of(is_first)[order[heads]], np.diff(heads, append=len(order)))
        first_rows = starts[is_first]
        codes = np.repeat(codes, np.diff(starts, append=len(row_keys)))
        return cls(table, column, codes, row_keys[first_rows], first_rows)

    def __len__(self) -> int:
        return len(self.keys)

    def names(self, queries: Ints) -> list[str]:
        return self.table.texts(self.column, self.first_rows[queries]).tolist()

    def totals(self, hashes: Hashes) -> Hashes:
        """A hash per query that ignores the order of its rows."""
        totals = np.zeros(len(self), np.uint64)
        np.add.at(totals, self.codes, hashes)
        return totals

    def odd_rows(self, column: str) -> Ints:
        """The rows whose value is not that of their query's first row."""
        keys = self.table.keys(column)
        return np.flatnonzero(keys != keys[self.first_rows][self.codes])

    def document_keys(self) -> Hashes:
        """A hash of each row's query and document, which no other row may share."""
        table, column = self.table, str(self.table.id_column)
        keys = filled_keys(table, column, "a document id")
        keys += (self.keys * _ODD)[self.codes]
        ordered = np.sort(keys)
        if len(repeated := ordered[1:][ordered[1:] == ordered[:-1]]):
            rows = np.flatnonzero(np.isin(keys, repeated))
            first, second = np.flatnonzero(keys == keys[rows[0]])[:2].tolist()
            others = f" So are {len(repeated) - 1:,} more." if len(repeated) > 1 else ""
            raise InputError(
                f"{table.position(second)}: the document {shown(table.ids(rows[:1])[0])} of query "
                f"{shown(self.names(self.codes[rows[:1]])[0])} is repeated from "
                f"{table.position(first).rsplit(', ')[-1]}.{others} List a document once per query."
            )
        return keys


def filled_keys(table: Table, column: str, needed: str) -> Hashes:
    keys = np.require(table.keys(column), requirements="W")
    if not keys.all():
        raise table.error(np.flatnonzero(keys == 0), column, f"but every row needs {needed}. Fill it in, or remove it.")
    return keys


class QueryTable(Selection):
    """A row for each of the `chosen` queries, whose id is the query. A column that varies within one is refused."""

    def __init__(self, queries: Queries, chosen: Ints | slice = slice(None)) -> None:
        super().__init__(queries.table, queries.first_rows[chosen])
        self.id_column = queries.column
        self._queries, self._checked = queries, {queries.column}

    def require(self, name: str, purpose: str) -> str:
        column, queries = super().require(name, purpose), self._queries
        if column not in self._checked and len(odd := queries.odd_rows(column)):
            first = queries.table.position(int(queries.first_rows[queries.codes[odd[0]]])).rsplit(", ")[-1]
            raise InputError(
                f"{queries.table.position(int(odd[0]))}: column {shown(column)} differs from {first}, which has the "
                f"same query. An example is a query, so a column for {purpose} needs one value per query. "
                "Correct the row, or name another column."
            )
        self._checked.add(column)
        return column
