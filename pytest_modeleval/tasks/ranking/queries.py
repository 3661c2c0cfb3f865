"""Tables with a row per document, seen as a row per query."""

from dataclasses import dataclass

import numpy as np

from pytest_modeleval.core.arrays import Hashes, Ints, offsets_of
from pytest_modeleval.core.errors import InputError, shown
from pytest_modeleval.sources.identity import EMPTY, Key, codes_of
from pytest_modeleval.sources.table import Selection, Table


@dataclass(frozen=True, eq=False)
class Queries:
    """The queries of a table, numbered as they first appear. Row i belongs to query `codes[i]`."""

    table: Table
    column: str
    codes: Ints
    first_rows: Ints

    @classmethod
    def of(cls, table: Table, column: str) -> "Queries":
        firsts = codes_of(table, column)
        refuse_empty(table, column, firsts, "a query")
        is_first = firsts == np.arange(len(firsts))
        return cls(table, column, offsets_of(is_first)[firsts], np.flatnonzero(is_first))

    def __len__(self) -> int:
        return len(self.first_rows)

    @property
    def key(self) -> Key:
        """A row per query."""
        return Key(self.table.take(self.first_rows), [self.column])

    @property
    def document_key(self) -> Key:
        return Key(self.table, [self.column, str(self.table.id_column)])

    def names(self, queries: Ints) -> list[str]:
        return self.table.texts(self.column, self.first_rows[queries]).tolist()

    def totals(self, hashes: Hashes) -> Hashes:
        """A hash per query that ignores the order of its rows."""
        totals = np.zeros(len(self), np.uint64)
        np.add.at(totals, self.codes, hashes)
        return totals

    def odd_rows(self, column: str) -> Ints:
        """The rows whose value is not that of their query's first row."""
        values = codes_of(self.table, column)
        return np.flatnonzero(values != values[self.first_rows][self.codes])

    def check_documents(self, pairs: Ints) -> None:
        """`pairs` are the codes of `document_key`, which no two rows may share."""
        table = self.table
        refuse_empty(table, str(table.id_column), pairs, "a document id")
        uses = np.bincount(pairs)
        if repeats := len(pairs) - np.count_nonzero(uses):
            rows = np.flatnonzero(uses[pairs] > 1)
            first, second = np.flatnonzero(pairs == pairs[rows[0]])[:2].tolist()
            others = f" So are {repeats - 1:,} more." if repeats > 1 else ""
            raise InputError(
                f"{table.position(second)}: the document {shown(table.ids(rows[:1])[0])} of query "
                f"{shown(self.names(self.codes[rows[:1]])[0])} is repeated from "
                f"{table.position(first).rsplit(', ')[-1]}.{others} List a document once per query."
            )


def refuse_empty(table: Table, column: str, codes: Ints, needed: str) -> None:
    if len(empty := np.flatnonzero(codes == EMPTY)):
        raise table.error(empty, column, f"but every row needs {needed}. Fill it in, or remove it.")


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
