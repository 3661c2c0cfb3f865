"""The rows and columns of a table: selecting them, finding them, fetching their text, and naming them in errors."""

import copy
import re
import unicodedata
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any, Self

import numpy as np

from pytest_modeleval.core.arrays import Array, Ints
from pytest_modeleval.core.errors import InputError, listed, shown, suggestion
from pytest_modeleval.core.memo import once
from pytest_modeleval.core.merging import Top
from pytest_modeleval.core.notes import Note, RowsError
from pytest_modeleval.core.places import Place
from pytest_modeleval.sources.array_column import ArrayColumn
from pytest_modeleval.sources.column import CellForm, Column
from pytest_modeleval.sources.nested import column_at, steps_in
from pytest_modeleval.sources.sql_column import Relation, SqlColumn
from pytest_modeleval.sources.values.text import Kind, folded
from pytest_modeleval.sources.workspace import Workspace, blaming_file

# No header holds a NUL, so a column whose name starts with one is ours and is not listed.
HIDDEN = "\0"
_ROWS_LISTED = 6

Position = Callable[[int], Place]


class BaseTable:
    """Rows count from 0. Methods that take a column take its exact name, as `find` and `require` return it.

    `cells` holds the whole columns, whichever rows are selected; any `SqlColumn` among them are of one relation.
    `id_column` names each row, and `id_parts` are the columns that it is made of.
    """

    def __init__(
        self,
        name: str,
        workspace: Workspace,
        cells: Mapping[str, Column],
        position: Position | None = None,
        is_array: bool = False,
    ) -> None:
        self.name = name
        self.workspace = workspace
        self.cells = dict(cells)
        self.columns = [column for column in cells if not column.startswith(HIDDEN)]
        self.is_array = is_array
        self.id_column: str | None = None
        self.id_parts: Sequence[str] = ()
        self.caseless_ids = False
        # Whether digests are of the cells as snapshots from release 0.1.0 spelt them.
        self.digests_as_written = False
        # The columns that were a data frame's index.
        self.index_levels: Sequence[str] = ()
        # Whether the first row was taken for a header without a sure sign that it is one.
        self.header_is_presumed = False
        # Whether there was no header, so that the columns are named 1, 2, ...
        self.is_numbered = False
        # Each file of the source, with its number of rows.
        self.shards: Sequence[tuple[str, int]] = ()
        # The place of a list's entry, by row and entry, where a format has a line for each.
        self.entry_position: Callable[[int, int], Place] | None = None
        # The names and patterns of the spec's keys. A pattern leaves alone what another of them names.
        self.named_by_keys: Sequence[str] = ()
        self.selection: Ints | None = None
        self.row_numbers: Ints | None = None
        self.whole_position: Position = position or (lambda row: Place(name, f"row {row + 1}"))
        self.memo: dict[object, Any] = {}

    def __len__(self) -> int:
        return len(next(iter(self.cells.values()), ()) if self.selection is None else self.selection)

    def changed(self, **attributes: Any) -> Self:
        table = copy.copy(self)
        vars(table).update(attributes, memo={})
        return table

    def take(self, rows: Ints) -> Self:
        """These rows in this order. They keep their numbers, and their places in the file."""
        return self.changed(selection=self._selected(rows), row_numbers=self.numbers_of(rows))

    def _selected(self, rows: Any) -> Any:
        return rows if self.selection is None else self.selection[rows]

    @property
    def whole(self) -> Self:
        return self if self.selection is None else self.changed(selection=None, row_numbers=None)

    def with_column(self, name: str, column: Column) -> Self:
        """`column` has a cell for every row of the whole."""
        is_listed = name in self.columns or name.startswith(HIDDEN)
        return self.changed(cells={**self.cells, name: column}, columns=self.columns + [name] * (not is_listed))

    def with_integers(self, name: str, values: Ints) -> Self:
        """`values` has one for each selected row."""
        whole = np.zeros(len(self.whole), np.int64)
        whole[self._selected(slice(None))] = values
        return self.with_column(name, ArrayColumn(whole))

    def with_id(self, *parts: str | None) -> Self:
        """Several columns make one id, spelt as a line of CSV. It is empty if any of them is."""
        columns = [part for part in parts if part]
        if len(columns) < 2:
            return self.changed(id_column=columns[0] if columns else None, id_parts=columns)
        name = ", ".join(columns)
        return self.changed(cells={**self.cells, name: self._combined(columns)}, id_column=name, id_parts=columns)

    def _combined(self, columns: Sequence[str]) -> Column:
        def combination(names: Sequence[str]) -> str:
            quoted = """if(regexp_matches(part, '[,"]'), '"' || replace(part, '"', '""') || '"', part)"""
            line = f"array_to_string(list_transform(parts, lambda part: {quoted}), ', ')"
            return f"list_transform([[{', '.join(names)}]], lambda parts: if('' IN parts, '', {line}))[1]"

        parts = [part for column in columns if isinstance(part := self.cells[column], SqlColumn)]
        if len(parts) == len(columns):
            return SqlColumn(parts[0].relation, combination([part.sql("name") for part in parts]), is_tidy=True)
        selection = combination([f"c{index}" for index in range(len(columns))])
        query = f"SELECT {selection} FROM ({self.whole.sql(columns, 'name')}) ORDER BY row"
        return ArrayColumn(self.workspace.arrays(query)[0])

    # Finding columns

    @once
    def _by_folded(self) -> dict[str, list[str]]:
        index: dict[str, list[str]] = {}
        for column in dict.fromkeys([*self.columns, *self.cells]):
            index.setdefault(folded(column), []).append(column)
        return index

    def find(self, name: str, or_path: bool = True) -> str | None:
        """The column of that name, trimmed and in any case; or else what is at that path within a column."""
        found = self._by_folded().get(folded(name), [])
        if len(found) > 1:
            raise InputError(f"{self.name}: the columns {listed([*map(shown, found)])} have one name. Rename one.")
        if not found and or_path and ("." in name or "[" in name):
            return self._at_path(name.strip())
        return found[0] if found else None

    @once
    def _at_path(self, path: str) -> str | None:
        """It joins the `cells`, but not the listed `columns`. The longest name of a column starts the path."""
        if path in self.cells:
            return path
        for mark in reversed(list(re.finditer(r"[.\[]", path))):
            root = self.find(path[: mark.start()], or_path=False)
            if root and (steps := steps_in(path[mark.start() :])) and (cells := column_at(self.cells[root], steps)):
                self.cells[path] = cells
                return path
        return None

    def require(self, name: str, purpose: str) -> str:
        if (column := self.find(name)) is None:
            hint = suggestion(name, self.columns, "columns")
            if root := next((own for own in self.columns if re.match(rf"(?i){re.escape(own)}[.\[]", name)), None):
                hint = f"No row has that path within its column {shown(root)}. Keys are matched as they are written."
            hint += " If its first row is data, add `header: false`." * self.header_is_presumed
            raise InputError(f"{self.name} has no column {shown(name)} for {purpose}. {hint}")
        return column

    def matching(self, pattern: str, exclude: Collection[str | None] = ()) -> dict[str, str]:
        """The columns that a pattern matches, each with the text that its `*` stands for."""
        before, _, after = unicodedata.normalize("NFC", pattern.strip()).partition("*")
        narrower = (name for name in self.named_by_keys if "*" not in name or len(name) > len(pattern))
        exclude = {*exclude, *self.named(narrower)}
        found = {}
        for column in self.columns:
            end = len(column) - len(after)
            ends_match = folded(column[: len(before)]) == folded(before) and folded(column[end:]) == folded(after)
            if end > len(before) and ends_match and column not in exclude:
                # A column's number is no class name, and classes are indexed from 0.
                is_index = self.is_numbered and column.isdigit()
                found[column] = str(int(column) - 1) if is_index else column[len(before) : end]
        return found

    def named(self, names: Iterable[str]) -> list[str]:
        """The columns that these names and patterns stand for. A name that the table lacks is passed over."""
        found: list[str] = []
        for name in names:
            if column := self.find(name):
                found.append(column)
            elif "*" in name:
                found += self.matching(name)
        return list(dict.fromkeys(found))

    # Naming rows

    def position(self, row: int) -> Place:
        return self.whole_position(int(self._selected(row)))

    def place(self, row: int) -> Place:
        """The position, with the row's id."""
        position = self.position(row)
        return position._replace(id=self.ids(np.array([row]))[0]) if self.id_column else position

    def numbers_of(self, rows: Ints | None = None) -> Ints:
        """The rows' numbers in their split, from 0. They order the rows of different partitions."""
        if self.row_numbers is None:
            return np.arange(len(self)) if rows is None else rows
        return self.row_numbers if rows is None else self.row_numbers[rows]

    def ids(self, rows: Ints | None = None) -> list[str]:
        """What reports call these rows: their ids, or else their numbers from 1."""
        if self.id_column:
            return self.texts(self.id_column, rows).tolist()
        return [str(number + 1) for number in self.numbers_of(rows).tolist()]

    def first_ids(self, rows: Ints, limit: int = 5) -> Top[str]:
        return Top(limit, self.numbers_of(rows[:limit]).tolist(), self.ids(rows[:limit]))

    def error(self, rows: Ints, column: str, problem: str) -> RowsError:
        """An error that shows the first of these cells and names the others. `problem` follows the value."""
        cell = self.texts(column, rows[:1])[0]
        subject = "the value" if self.is_array else f"column {shown(column)}"
        first = f"{self.place(int(rows[0]))}: {subject} is {shown(cell) if cell else 'empty'}, {problem}"
        examples = self.first_ids(rows, _ROWS_LISTED)
        if not self.id_column:
            examples = replace(examples, items=[self.position(row).short for row in rows[:_ROWS_LISTED].tolist()])
        more = " The same holds for {others}: {other_examples}."
        return RowsError(Note("{first}", len(rows), "row", examples, {"first": first}, more), (self.name, column))

    def first_error(self, column: str, problem: str, row: int = 0) -> RowsError:
        """An error that shows one cell, where the others would add nothing."""
        error = self.error(np.array([row]), column, problem)
        return RowsError(replace(error.note, more=""), error.subject)

    # Reading cells

    def column(self, name: str) -> Column:
        return self.cells[name] if self.selection is None else self.cells[name].take(self.selection)

    def kind(self, column: str) -> Kind:
        return self.cells[column].kind

    def stored(self, column: str) -> Array:
        return self.column(column).stored()

    def texts(self, column: str, rows: Ints | None = None) -> Array:
        return (self.column(column) if rows is None else self.cells[column].take(self._selected(rows))).texts()

    def sql(self, columns: Sequence[str], *forms: CellForm) -> str:
        """A query for `row, c0, c1, ...`. It is in order if the rows are whole and of one backend.

        The first columns have these `forms`, and the rest the last of them. Without any, cells are as stored.
        """
        in_sql = {name: column for name in columns if isinstance(column := self.cells[name], SqlColumn)}
        relation = next(iter(in_sql.values())).relation if in_sql else None
        if relation is not None and self.selection is None and len(in_sql) == len(set(columns)):
            source = relation.sql
            row = relation.row
        else:
            arrays = {"own_row": np.arange(len(self))}
            registered = Relation(self.name, self.workspace, "", "own_row", len(self))
            for index, name in enumerate(columns):
                if name not in in_sql and isinstance(column := self.column(name), ArrayColumn):
                    arrays[f"own{index}"], sql_type = column.for_duckdb()
                    in_sql[name] = SqlColumn(registered, f"own{index}::{sql_type}", sql_type, is_tidy=True)
            if relation is not None:
                arrays["source_row"] = self._selected(arrays["own_row"]).astype(np.int64)
            source = self.workspace.register(arrays)
            row = "own_row"
            if relation is not None:
                source = f"{relation.sql} JOIN {source} ON source_row = {relation.row}"
        cells = []
        for index, name in enumerate(columns):
            form = forms[min(index, len(forms) - 1)] if forms else "stored"
            is_caseless = self.caseless_ids and form == "name" and name == self.id_column
            cells.append(f"lower({in_sql[name].sql(form)})" if is_caseless else in_sql[name].sql(form))
        selection = "".join(f", {cell} AS c{index}" for index, cell in enumerate(cells))
        return f"SELECT {row}::BIGINT AS row{selection} FROM {source}"

    def computed(self, column: str, expression: str, form: CellForm = "text") -> Array:
        """An SQL expression, in which `{0}` is the cell, for every row in order."""
        table = self.whole if isinstance(self.cells[column], SqlColumn) else self
        with blaming_file(self.name):
            (cells,) = self.workspace.arrays(
                f"SELECT {expression.replace('{0}', 'c0')} FROM ({table.sql([column], form)})", len(table)
            )
        return cells if table is self else cells[self.selection]
