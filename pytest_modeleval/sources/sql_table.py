"""A table that DuckDB holds or scans."""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import NamedTuple

import numpy as np

from pytest_modeleval.core.arrays import Array, Floats, Ints, factorize, offsets_of
from pytest_modeleval.core.errors import InputError, shown
from pytest_modeleval.sources.labels import coded
from pytest_modeleval.sources.numerals import local_numbers
from pytest_modeleval.sources.table import WHOLE_ARRAY, Kind, Table
from pytest_modeleval.sources.workspace import Workspace

_INTEGER = re.compile(r"U?(TINY|SMALL|BIG)INT|U?INTEGER")
_NUMBER = re.compile(r"FLOAT|DOUBLE|DECIMAL.*")
# DuckDB holds a result while it copies it out, so wide fetches go in pieces.
_CELLS_PER_FETCH = 1_000_000
# Fetching this many cells as objects takes less time than planning one more query.
_FEW_ROWS = 5000


class Field(NamedTuple):
    """A column's SQL expression and DuckDB type."""

    sql: str
    type: str = "VARCHAR"


@contextmanager
def reading(name: str, advice: str = "Check that the file is whole, or export it again.") -> Iterator[None]:
    """Blame the file for what DuckDB cannot read in it."""
    import duckdb

    try:
        yield
    except (duckdb.BinderException, duckdb.ParserException, duckdb.CatalogException, duckdb.InterruptException):
        raise
    except duckdb.OutOfMemoryException:
        raise InputError(f"{name} needs too much memory to read. Cut it into shards, or use fewer columns.") from None
    except duckdb.Error as error:
        cause = str(error).splitlines()[0].partition("Error: ")[2][:200].rstrip(". ")
        raise InputError(f"{name} cannot be read: {cause}. {advice}") from None


class SqlTable(Table):
    """`row` is the SQL for a row's number from 0 in `relation`, which must yield its rows in that order."""

    def __init__(
        self,
        name: str,
        workspace: Workspace,
        relation: str,
        fields: Mapping[str, Field],
        *,
        row: str = "rowid",
        position: Callable[[int], str] | None = None,
        is_array: bool = False,
        length: int | None = None,
        index: Field | None = None,
        has_decimal_commas: bool = False,
    ) -> None:
        super().__init__(name, list(fields), workspace, is_array)
        self._relation, self._fields, self._row, self._position = relation, dict(fields), row, position
        self._length, self._has_decimal_commas = length, has_decimal_commas
        if index:
            self.index = SqlTable(name, workspace, relation, {WHOLE_ARRAY: index}, row=row, length=length)

    def __len__(self) -> int:
        if self._length is None:
            self._length = int(self._fetch("count(*)")[0][0])
        return self._length

    def add_constant(self, column: str, value: str) -> None:
        self._fields[column] = Field(self.workspace.bind(value))
        self.columns.append(column)
        vars(self).pop("_by_folded", None)

    def _fetch(self, selection: str, condition: str = "true") -> list[Array]:
        with reading(self.name):
            return self.workspace.arrays(f"SELECT {selection} FROM {self._relation} WHERE {condition}")

    def kind(self, column: str) -> Kind:
        stored = self._fields[column].type
        if stored.endswith("]"):
            return "list"
        return "integer" if _INTEGER.fullmatch(stored) else "number" if _NUMBER.fullmatch(stored) else "text"

    def position(self, row: int) -> str:
        return self._position(row) if self._position else f"{self.name}, row {row + 1}"

    @staticmethod
    def text_of(cell: str, kind: Kind) -> str:
        """The SQL for a cell as trimmed, composed text that is never NULL."""
        if kind == "integer":
            return f"coalesce({cell}::VARCHAR, '')"
        if kind == "number":
            whole = f"WHEN {cell} = trunc({cell}) AND abs({cell}) < 1e18 THEN {cell}::BIGINT::VARCHAR"
            return f"CASE WHEN {cell} IS NULL OR isnan({cell}) THEN '' {whole} ELSE {cell}::VARCHAR END"
        text = f"{cell}::VARCHAR"
        if kind == "list":
            return f"coalesce(nfc_normalize({text}), '')"
        # Trimming decodes every character, and most cells are ASCII with nothing to trim.
        is_plain = f"{text} >= '!' AND strlen({text}) = length({text}) AND NOT suffix({text}, ' ')"
        return f"CASE WHEN {is_plain} THEN {text} ELSE coalesce(nfc_normalize(trim({text})), '') END"

    def _cell(self, column: str, as_text: bool) -> str:
        return self.text_of(self._decoded(column), self.kind(column)) if as_text else self._fields[column].sql

    def _decoded(self, column: str) -> str:
        """Some writers of Parquet store text as bytes."""
        cell, stored = self._fields[column]
        return f"coalesce(try(decode({cell})), {cell}::VARCHAR)" if stored == "BLOB" else cell

    def sql(self, columns: Sequence[str], as_text: bool = False) -> str:
        cells = "".join(f", {self._cell(column, as_text)} AS c{index}" for index, column in enumerate(columns))
        return f"SELECT {self._row}::BIGINT AS row{cells} FROM {self._relation}"

    def computed(self, column: str, expression: str, as_text: bool = True) -> Array:
        cells = f"SELECT {self._cell(column, as_text)} AS cell FROM {self._relation}"
        with reading(self.name):
            return self.workspace.arrays(f"SELECT {expression.replace('{0}', 'cell')} FROM ({cells})")[0]

    def raw_numbers(self, columns: Sequence[str]) -> Floats:
        narrow = all(self._fields[column].type == "FLOAT" for column in columns)
        target = "FLOAT" if narrow else "DOUBLE"
        values = np.empty((len(columns), len(self)), np.float32 if narrow else np.float64)
        step = max(1, _CELLS_PER_FETCH // max(len(self), 1))
        for start in range(0, len(columns), step):
            piece = dict(enumerate(columns[start : start + step], start))
            casts = ", ".join(f"try_cast({self._fields[c].sql} AS {target}) AS c{i}" for i, c in piece.items())
            for (index, column), cells in zip(piece.items(), self._fetch(casts), strict=True):
                if (hasattr(cells, "mask") or self._has_decimal_commas) and self._fields[column].type == "VARCHAR":
                    cells = local_numbers(self, column, self._has_decimal_commas)
                values[index] = np.ma.filled(cells, np.nan) if hasattr(cells, "mask") else cells
        return values.T

    def raw_labels(self, column: str) -> tuple[Ints, list[str]]:
        cell = self._decoded(column)
        if self.kind(column) == "integer" and not hasattr(cells := self._fetch(cell)[0], "mask"):
            distinct, codes = factorize(cells)
            return codes, list(map(str, distinct.tolist()))
        # `Labels` trims and composes the few distinct spellings, which is quicker than doing so for every row.
        text = f"coalesce({cell}::VARCHAR, '')" if self.kind(column) == "text" else self._cell(column, as_text=True)
        if len(self) <= _FEW_ROWS:
            return coded(self._fetch(text)[0].tolist())
        spellings = self.workspace.new_name()
        with reading(self.name):
            self.workspace.rows(f"CREATE TEMP TYPE {spellings} AS ENUM (SELECT DISTINCT {text} FROM {self._relation})")
        codes = self._fetch(f"enum_code(({text})::{spellings})")[0]
        return codes, self.workspace.rows(f"SELECT enum_range(NULL::{spellings})")[0][0]

    def texts(self, column: str, rows: Ints | None = None) -> Array:
        text = self._cell(column, as_text=True)
        if rows is None or len(rows) > len(self) // 2:
            cells = self._fetch(text)[0]
            return cells if rows is None else cells[rows]
        if not len(rows):
            return np.zeros(0, object)
        if len(rows) == 1:
            return self._fetch(text, f"{self._row} = {int(rows[0])}")[0]
        wanted = f"{self._row} IN (FROM {self.workspace.register({'wanted': rows.astype(np.int64)})})"
        bounds = f"{self._row} BETWEEN {int(rows.min())} AND {int(rows.max())}"
        found, cells = self._fetch(f"{self._row} AS found, {text} AS cell", f"{bounds} AND {wanted}")
        order = np.argsort(found)
        return cells[order[np.searchsorted(found[order], rows)]]

    def explode(self, column: str, separator: str | None = None) -> tuple[Table, Ints]:
        field = self._fields[column]
        relation, cell, entry_type = self._relation, field.sql, field.type[: field.type.rfind("[")]
        if self.kind(column) != "list":
            relation, cell, entry_type = self._parsed_lists(column, separator), "entries", "VARCHAR"
        with reading(self.name):
            lengths = self.workspace.arrays(f"SELECT coalesce(len({cell}), 0) FROM {relation}")[0]
            entries = self.workspace.store(f"SELECT unnest({cell}) AS entry FROM {relation}")
        fields = {column: Field("entry", entry_type)}
        position = entry_position(self, lengths)
        return SqlTable(self.name, self.workspace, entries, fields, position=position, is_array=self.is_array), lengths

    def _parsed_lists(self, column: str, separator: str | None) -> str:
        cell = self._cell(column, as_text=True)
        spaced = r"string_split_regex({}, '\s+')"
        split = spaced.format("cell") if separator is None else f"string_split(cell, {self.workspace.bind(separator)})"
        # numpy prints arrays without commas, as [1 2] and ['a' 'b'].
        with_commas = r"regexp_replace(cell, '([''\"\]])\s+([''\"\[])', '\1, \2', 'g')"
        parsed = self.workspace.store(rf"""
            SELECT CASE
                WHEN NOT (starts_with(cell, '[') AND ends_with(cell, ']')) THEN list_filter({split}, lambda e: trim(e) <> '')
                WHEN json_valid(cell) THEN from_json(cell, '["VARCHAR"]')
                WHEN NOT regexp_matches(cell[2:], '[,''"\[]') THEN list_filter({spaced.format("cell[2:-2]")}, lambda e: e <> '')
                WHEN NOT regexp_matches(cell, '[''"\]],') THEN try_cast({with_commas} AS VARCHAR[])
                ELSE try_cast(cell AS VARCHAR[])
            END AS entries FROM (SELECT {cell} AS cell FROM {self._relation})""")  # noqa: E501
        if len(broken := self.workspace.arrays(f"SELECT rowid FROM {parsed} WHERE entries IS NULL ORDER BY 1")[0]):
            raise self.error(broken, column, f"not a whole list. Write it as {shown('[1, 2]')}, with matching quotes.")
        return parsed


def entry_position(parent: Table, lengths: Ints) -> Callable[[int], str]:
    def position(entry: int) -> str:
        offsets = offsets_of(lengths)
        row = int(np.searchsorted(offsets, entry, "right")) - 1
        return f"{parent.place(row)}, entry {entry - offsets[row] + 1}"

    return position
