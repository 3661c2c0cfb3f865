"""A table seen with one small difference."""

from collections.abc import Sequence

import numpy as np

from pytest_modeleval.core.arrays import Array, Floats, Ints
from pytest_modeleval.sources.table import Kind, Selection, Table


class WithAlias(Selection):
    """One of the columns is also there under a second name."""

    def __init__(self, base: Table, column: str, alias: str) -> None:
        super().__init__(base, np.arange(len(base)))
        self.columns, self.is_array = [*self.columns, alias], False
        self._originals = {name: name for name in base.columns} | {alias: column}

    def kind(self, column: str) -> Kind:
        return self._base.kind(self._originals[column])

    def sql(self, columns: Sequence[str], as_text: bool = False) -> str:
        return self._base.sql([self._originals[column] for column in columns], as_text)

    def computed(self, column: str, expression: str, as_text: bool = True) -> Array:
        return self._base.computed(self._originals[column], expression, as_text)

    def stored(self, column: str) -> Array:
        return self._base.stored(self._originals[column])

    def raw_objects(self, column: str) -> Array | None:
        return self._base.raw_objects(self._originals[column])

    def raw_numbers(self, columns: Sequence[str]) -> Floats:
        return self._base.raw_numbers([self._originals[column] for column in columns])

    def raw_matrix(self, column: str) -> Floats | None:
        return self._base.raw_matrix(self._originals[column])

    def raw_labels(self, column: str) -> tuple[Ints, list[str]]:
        return self._base.raw_labels(self._originals[column])

    def texts(self, column: str, rows: Ints | None = None) -> Array:
        return self._base.texts(self._originals[column], rows)

    def explode(self, column: str, separator: str | None = None) -> tuple[Table, Ints]:
        original = self._originals[column]
        entries, lengths = self._base.explode(original, separator)
        return entries if original == column else WithAlias(entries, original, column), lengths


class AnyCaseIds(Selection):
    """Ids are shown as they were written, and compared in lower case."""

    def __init__(self, base: Table) -> None:
        super().__init__(base, np.arange(len(base)))

    def sql(self, columns: Sequence[str], as_text: bool = False) -> str:
        query = self._base.sql(columns, as_text)
        if self.id_column is None or self.id_column not in columns:
            return query
        cell = f"c{columns.index(self.id_column)}"
        return f"SELECT * REPLACE (lower({cell}::VARCHAR) AS {cell}) FROM ({query})"

    def texts(self, column: str, rows: Ints | None = None) -> Array:
        return self._base.texts(column, rows)
