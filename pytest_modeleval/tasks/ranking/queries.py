"""Tables with a row per document, seen as a row per query."""

from dataclasses import dataclass

import numpy as np

from pytest_modeleval.core.arrays import Hashes, Ints, offsets_of
from pytest_modeleval.core.errors import shown
from pytest_modeleval.core.memo import once
from pytest_modeleval.core.notes import Note, RowsError
from pytest_modeleval.sources.identity import Key, codes_of, refuse_empty, repeats_in
from pytest_modeleval.sources.table import Table


@dataclass(frozen=True, eq=False)
class Queries:
    """The queries of a table, numbered as they first appear. Row i belongs to query `codes[i]`."""

    table: Table
    column: str
    codes: Ints
    first_rows: Ints

    @staticmethod
    @once
    def of(table: Table, column: str) -> "Queries":
        firsts = codes_of(table, column)
        refuse_empty(table, column, firsts, "a query")
        is_first = firsts == np.arange(len(firsts))
        return Queries(table, column, offsets_of(is_first)[firsts], np.flatnonzero(is_first))

    def __len__(self) -> int:
        return len(self.first_rows)

    @property
    def document_key(self) -> Key:
        return Key(self.table, [self.column, str(self.table.id_column)])

    @property
    def key(self) -> Key:
        """A row per query."""
        return Key(self.table.take(self.first_rows), [self.column])

    def names(self, queries: Ints) -> list[str]:
        return self.table.texts(self.column, self.first_rows[queries]).tolist()

    def note(self, text: str, queries: Ints, noun: str = "query", **values: str) -> Note:
        examples = self.table.with_id(self.column).first_ids(self.first_rows[queries])
        return Note(text, len(queries), noun, examples, values)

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
        if repeats := repeats_in(pairs):
            firsts, second = repeats
            first = (
                f"{table.position(second)}: the document {shown(table.ids(firsts[:1])[0])} of query "
                f"{shown(self.names(self.codes[firsts[:1]])[0])} is repeated from "
                f"{table.position(int(firsts[0])).short}."
            )
            text = "{first} List a document once per query."
            note = Note(
                text, len(firsts), "document", table.first_ids(firsts, 1), {"first": first}, " So are {others}."
            )
            raise RowsError(note, (table.name,))


class QueryTable(Table):
    """A row for each of the `chosen` queries, whose id is the query. A column that varies within one is refused."""

    def __init__(self, queries: Queries, chosen: Ints | slice = slice(None)) -> None:
        vars(self).update(vars(queries.table.take(queries.first_rows[chosen]).with_id(queries.column)))
        self._queries = queries

    def require(self, name: str, purpose: str) -> str:
        column = super().require(name, purpose)
        queries = self._queries
        if len(odd := queries.odd_rows(column)):
            first = queries.table.position(int(queries.first_rows[queries.codes[odd[0]]])).short
            text = (
                f"{queries.table.position(int(odd[0]))}: column {shown(column)} differs from {first}, which has the "
                f"same query. An example is a query, so a column for {purpose} needs one value per query. "
                "Correct the row, or name another column."
            )
            raise RowsError(
                Note("{text}", 1, "row", queries.table.first_ids(odd, 1), {"text": text}), (self.name, column)
            )
        return column
