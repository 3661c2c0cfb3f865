"""Columns that DuckDB holds or scans."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from pytest_modeleval.core.arrays import Array, Floats, Ints, factorize, offsets_of, ranges
from pytest_modeleval.core.memo import once
from pytest_modeleval.sources.column import BROKEN, CellForm, Column, Spelling
from pytest_modeleval.sources.labels import coded
from pytest_modeleval.sources.values.lists import entries_sql, is_list_sql, split_sql
from pytest_modeleval.sources.values.numbers import plain_number_sql
from pytest_modeleval.sources.values.text import is_tidy_sql, kind_of, name_sql, text_of, text_sql
from pytest_modeleval.sources.workspace import Workspace, blaming_file, literal

# DuckDB holds a result while it copies it out, so wide fetches go in pieces.
_CELLS_PER_FETCH = 1_000_000
# Fetching this many cells as objects takes less time than planning one more query.
FEW_ROWS = 5000


@dataclass(eq=False)
class Relation:
    """What a table's columns are selected from. It yields its rows in order, and `row` is SQL for their number from 0.

    `shards` holds the rows and the SQL of parts that any machine can scan in the relation's place, if there are such.
    `commas_may_mark_decimals` is for text that holds commas and is separated by something else.
    """

    name: str
    workspace: Workspace
    sql: str
    row: str = "rowid"
    length: int | None = None
    shards: Sequence[tuple[int, str]] = ()
    commas_may_mark_decimals: bool = False
    may_hold_colons: bool = True
    memo: dict[object, Any] = field(default_factory=dict, init=False)

    def __len__(self) -> int:
        if self.length is None:
            self.length = int(self.fetch("count(*)")[0][0])
        return self.length

    def plain_texts(self, cell: str) -> Array | None:
        """The cells, if they are at hand without a query, and each is filled and is its own text and name."""
        return None

    def plain_numbers(self, cell: str) -> Floats | None:
        """The cells, if they are at hand without a query, and each is a finite number as programs write it."""
        return None

    def fetch(self, selection: str, rest: str = "") -> list[Array]:
        with blaming_file(self.name):
            return self.workspace.arrays(f"SELECT {selection} FROM {self.sql} {rest}", 0 if rest else self.length or 0)

    @once
    def enum_of(self, text: str) -> tuple[str, list[str]]:
        """A type with the distinct values of an expression, and those values."""
        enum = self.workspace.new_name()
        with blaming_file(self.name):
            self.workspace.rows(f"CREATE TEMP TYPE {enum} AS ENUM (SELECT DISTINCT {text} FROM {self.sql})")
        return enum, self.workspace.rows(f"SELECT enum_range(NULL::{enum})")[0][0]

    @once
    def holds_names(self, cell: str, is_tidy: bool) -> bool:
        """Whether each cell is its own name. Ids mostly are, and one look spares every later query the conversion."""
        if is_tidy and not self.may_hold_colons:
            return True
        is_name = f"NOT contains({cell}, ':')" + ("" if is_tidy else f" AND {is_tidy_sql(cell)}")
        return not len(self.fetch("1", f"WHERE ({is_name}) IS NOT true LIMIT 1")[0])


@dataclass(eq=False)
class SqlColumn(Column):
    """`cell` is an expression of that DuckDB `type`. Text that `is_tidy` was trimmed and composed as it was read."""

    relation: Relation
    cell: str
    type: str = "VARCHAR"
    is_tidy: bool = False
    rows: Ints | None = None
    spelling: Spelling = field(default_factory=Spelling)

    def __post_init__(self) -> None:
        self.kind = kind_of(self.type)

    def __len__(self) -> int:
        return len(self.relation if self.rows is None else self.rows)

    def take(self, rows: Ints) -> "SqlColumn":
        return replace(self, rows=rows if self.rows is None else self.rows[rows])

    @property
    def is_written(self) -> bool:
        return self.type == "VARCHAR"

    def sql(self, form: CellForm) -> str:
        if form == "stored":
            return self.cell
        is_held = self.relation.row == "rowid"
        if form == "name" and self.is_written and is_held and self.relation.holds_names(self.cell, self.is_tidy):
            return self.cell
        text = self.cell if self.is_tidy and self.is_written else text_sql(self.cell, self.type)
        if form == "text" or self.type not in ("VARCHAR", "BLOB"):
            return text
        return f"CASE WHEN contains({self.cell}::VARCHAR, ':') THEN {name_sql(text)} ELSE {text} END"

    def _fetch(self, expression: str) -> Array:
        (cells,) = self.relation.fetch(expression)
        return cells if self.rows is None else cells[self.rows]

    def plain_texts(self) -> Array | None:
        cells = self.relation.plain_texts(self.cell) if self.is_written else None
        if cells is None:
            return None
        return cells.copy() if self.rows is None else cells[self.rows]

    def stored(self) -> Array:
        return self._fetch(self.cell) if (plain := self.plain_texts()) is None else plain

    def texts(self, form: CellForm = "text") -> Array:
        if (plain := self.plain_texts()) is not None:
            return plain
        rows = self.rows
        relation = self.relation
        if rows is None or len(rows) > len(relation) // 2 or (len(rows) > 1 and len(relation) <= FEW_ROWS):
            return self._fetch(self.sql(form))
        if not len(rows):
            return np.zeros(0, object)
        wanted = f"{relation.row} BETWEEN {int(rows.min())} AND {int(rows.max())}"
        if len(rows) > 1:
            wanted += f" AND {relation.row} IN (FROM {relation.workspace.register({'wanted': rows.astype(np.int64)})})"
        found, cells = relation.fetch(f"{relation.row} AS found, {self.sql(form)} AS cell", f"WHERE {wanted}")
        order = np.argsort(found)
        return cells[order[np.searchsorted(found[order], rows)]]

    def first_texts(self, count: int) -> list[str]:
        if self.is_written and (plain := self.relation.plain_texts(self.cell)) is not None:
            return plain[:count].tolist()
        (cells,) = self.relation.fetch(f"{self.cell}::VARCHAR", f"WHERE {self.cell}::VARCHAR <> '' LIMIT {count}")
        return list(filter(None, map(text_of, cells.tolist())))

    def spellings(self) -> tuple[Ints, list[str]]:
        if self.kind == "integer" and not hasattr(cells := self.stored(), "mask"):
            distinct, codes = factorize(cells)
            return codes, list(map(str, distinct.tolist()))
        if (plain := self.plain_texts()) is not None:
            return coded(plain.tolist())
        # Trimming the few distinct spellings afterwards is quicker than doing so for every row.
        text = f"coalesce({self.cell}, '')" if self.is_written else self.sql("text")
        if len(self.relation) <= FEW_ROWS:
            return coded(self._fetch(text).tolist())
        enum, spellings = self.relation.enum_of(text)
        return self._fetch(f"enum_code(({text})::{enum})"), list(spellings)

    def explode(self, separator: str | None, workspace: Workspace) -> tuple[Column, Ints]:
        name = self.relation.name
        lists = self.relation.sql
        cell = self.cell
        with blaming_file(name):
            if self.kind != "list":
                pieces = split_sql("cell", separator and literal(separator))
                entries = f"CASE WHEN {is_list_sql('cell')} THEN {entries_sql('cell')} ELSE {pieces} END"
                lists = workspace.store(
                    f"SELECT {entries} AS entries FROM (SELECT {self.sql('text')} AS cell FROM {lists})"
                )
                cell = "entries"
            (lengths,) = workspace.arrays(
                f"SELECT coalesce(len({cell}), {0 if self.kind == 'list' else BROKEN}) FROM {lists}"
            )
            stored, count = workspace.store_counted(f"SELECT unnest({cell}) AS entry FROM {lists}")
        entry_type = self.type[: self.type.rfind("[")] if self.kind == "list" else "VARCHAR"
        column = SqlColumn(Relation(name, workspace, stored, length=count), "entry", entry_type)
        if self.rows is None:
            return column, lengths
        sizes = np.maximum(lengths, 0)
        return column.take(ranges(offsets_of(sizes)[self.rows], sizes[self.rows])), lengths[self.rows]


def plain_numbers(columns: Sequence[SqlColumn]) -> Floats:
    """Of shape (columns, rows), for the same rows of one relation. NaN where a cell is no plain number."""
    first = columns[0]
    at_hand = [own for column in columns if (own := first.relation.plain_numbers(column.cell)) is not None]
    if len(at_hand) == len(columns):
        return np.stack([own if first.rows is None else own[first.rows] for own in at_hand])
    is_narrow = all(column.type == "FLOAT" for column in columns)
    target = "FLOAT" if is_narrow else "DOUBLE"
    casts = [plain_number_sql(c.cell) if c.is_written else f"try_cast({c.cell} AS {target})" for c in columns]
    values = np.empty((len(columns), len(first)), np.float32 if is_narrow else np.float64)
    step = max(1, _CELLS_PER_FETCH // max(len(first.relation), 1))
    for start in range(0, len(columns), step):
        selection = ", ".join(f"{cast} AS n{index}" for index, cast in enumerate(casts[start : start + step]))
        for index, cells in enumerate(first.relation.fetch(selection), start):
            numbers = cells.filled(np.nan) if hasattr(cells, "filled") else cells
            values[index] = numbers if first.rows is None else numbers[first.rows]
    return values
