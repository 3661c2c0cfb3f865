"""SQL that gives equal cells one value, whatever type each file stores them in."""

import copy
import unicodedata
from collections.abc import Sequence
from contextlib import ExitStack
from functools import cached_property
from typing import Any, Self
from uuid import uuid4

import numpy as np

from pytest_modeleval.core.arrays import Hashes, Ints
from pytest_modeleval.leakage.precision import Rounding, Ties
from pytest_modeleval.leakage.samples import SampledColumn
from pytest_modeleval.leakage.tensors import row_hashes, stored_tensor, tensor_codes
from pytest_modeleval.sources.table import Table
from pytest_modeleval.sources.values.dates import day_number_sql, moment_sql, typed_moment_sql
from pytest_modeleval.sources.values.lists import entries_sql, is_list_sql
from pytest_modeleval.sources.values.numbers import plain_number_sql
from pytest_modeleval.sources.values.text import MISSING_WORDS, text_sql
from pytest_modeleval.sources.workspace import Workspace

# Folding these characters is the same as DuckDB's `lower`: Latin, Cyrillic, kana, Han and Hangul, with exceptions.
SIMPLY_FOLDED = " -~À-Þà-ÿЀ-џ、。ぁ-ゖァ-ー一-鿕가-힣"
_SAMPLE_CELLS = 100_000
_SAMPLE_ROWS = 1000
# A cell may hold a whole document. Its ends and its hash keep all that a sample is asked.
_ABRIDGED = "coalesce(trim(if(strlen(cell) > 200, left(cell, 50) || hash(cell) || right(cell, 50), cell)), '')"
# Planning one expression for each of hundreds of columns would take longer than running them.
_MOST_EXPRESSIONS = 24


def _as_number(number: str) -> str:
    """A cell of text may hold a number or a word, so its value has room for both."""
    return f"{{'number': ({number})::DOUBLE, 'word': ''}}"


def _as_word(word: str) -> str:
    return f"{{'number': 'nan'::DOUBLE, 'word': {word}}}"


_EMPTY = _as_word("''")


def fold(text: str, keep_case: bool = False) -> str:
    text = unicodedata.normalize("NFKC", text)
    return " ".join((text if keep_case else text.casefold()).split())


class Cells:
    """Describes columns, each once, and writes the SQL that compares them. `cleanup` removes what it adds to DuckDB.

    With `ties`, which says where a half goes, the longer of two columns' decimals are rounded as the shorter were.
    """

    def __init__(self, workspace: Workspace, cleanup: ExitStack) -> None:
        self.workspace = workspace
        self.keep_case = False
        self.ties: Ties | None = None
        self._cleanup = cleanup
        self._described: dict[tuple[Table, str], SampledColumn] = {}
        self._tensor_codes: dict[object, Ints] = {}

    def changed(self, **settings: Any) -> Self:
        cells = copy.copy(self)
        vars(cells).update(settings)
        return cells

    @cached_property
    def _fold_function(self) -> str:
        # DuckDB has neither NFKC nor casefold. Its functions are shared by all connections, hence the unique name.
        name = f"fold_{uuid4().hex}"
        connection = self.workspace.connection
        text: Any = "VARCHAR"
        switch: Any = "BOOLEAN"
        connection.create_function(name, fold, [text, switch], text)
        self._cleanup.callback(connection.remove_function, name)
        return name

    def folded(self, text: str) -> str:
        unusual = f"regexp_matches({text}, '[^{SIMPLY_FOLDED}]|^ | $|  ')"
        return f"CASE WHEN {unusual} THEN {self._fold_function}({text}, {self.keep_case}) ELSE {self._cased(text)} END"

    def _cased(self, text: str) -> str:
        return text if self.keep_case else f"lower({text})"

    def describe(self, table: Table, names: Sequence[str]) -> list[SampledColumn]:
        columns = [table.require(name, "`leakage`") for name in names]
        for column in columns:
            if (table, column) not in self._described and (tensor := stored_tensor(table, column)) is not None:
                sample = [f"[{hashed}]" for hashed in row_hashes(tensor[:_SAMPLE_ROWS], np.dtype(float)).tolist()]
                self._described[table, column] = SampledColumn(table, column, "VARCHAR", sample, tensor)
        if new := [column for column in dict.fromkeys(columns) if (table, column) not in self._described]:
            cells = f"SELECT * EXCLUDE (row) FROM ({table.sql(new)})"
            types = [row[1] for row in self.workspace.rows(f"DESCRIBE {cells}")]
            limit = min(_SAMPLE_ROWS, max(100, _SAMPLE_CELLS // len(new)))
            texts = f"SELECT COLUMNS(*)::VARCHAR FROM ({cells} LIMIT {limit})"
            rows = self.workspace.rows(f"SELECT list_transform([*COLUMNS(*)], lambda cell: {_ABRIDGED}) FROM ({texts})")
            for column, stored, first in zip(new, types, zip(*(row for (row,) in rows), strict=True), strict=True):
                self._described[table, column] = SampledColumn(table, column, stored, list(first))
        return [self._described[table, column] for column in columns]

    def paired(self, table: Table, other: Table, names: Sequence[str]) -> list[tuple[SampledColumn, SampledColumn]]:
        return list(zip(self.describe(table, names), self.describe(other, names), strict=True))

    def _precision(self, own: SampledColumn, other: SampledColumn) -> tuple[str, Rounding | None]:
        """The narrower of the columns' types, and what to round to. That is all that a copy has kept."""
        is_narrow = any(c.family == "float32" or (c.digits and c.digits.is_float32) for c in (own, other))
        return "FLOAT" if is_narrow else "DOUBLE", self.ties and Rounding.between(own.digits, other.digits)

    def _number(self, cell: str, own: SampledColumn, other: SampledColumn) -> str:
        width, rounding = self._precision(own, other)
        number = f"coalesce(try_cast({cell} AS {width}), 'inf')"
        return rounding.sql(number, self.ties) if rounding and self.ties else number

    def _pairs(
        self, table: Table, other: Table, names: Sequence[str]
    ) -> tuple[str, list[tuple[str, SampledColumn, SampledColumn]]]:
        """A relation with the table's cells, and each column's name there, with its description in both tables."""
        plain: list[str] = []
        pairs = []
        joins = ""
        for own, theirs in self.paired(table, other, names):
            if own.tensor is None or theirs.tensor is None:
                pairs.append((f"c{len(plain)}", own, theirs))
                plain.append(own.name)
                continue
            width, rounding = self._precision(own, theirs)
            if (table, other, own.name, rounding) not in self._tensor_codes:
                ours, others = tensor_codes(own.tensor, theirs.tensor, width == "FLOAT", rounding)
                self._tensor_codes[table, other, own.name, rounding] = ours
                self._tensor_codes[other, table, theirs.name, rounding] = others
            cell = f"tensor{len(pairs)}"
            codes = self._tensor_codes[table, other, own.name, rounding]
            values = self.workspace.register({"row": np.arange(len(table)), cell: codes})
            joins += f" JOIN {values} USING (row)"
            pairs.append((cell, SampledColumn(table, "", "BIGINT", []), SampledColumn(other, "", "BIGINT", [])))
        return f"({table.sql(plain)}){joins}", pairs

    def column_values(self, table: Table, other: Table, names: Sequence[str]) -> str:
        """A query for `row, h0, h1, ...`: each column's value in a form that can be compared with `other`'s."""
        relation, pairs = self._pairs(table, other, names)
        values = ", ".join(f"{self._value(*pair)} AS h{index}" for index, pair in enumerate(pairs))
        return f"SELECT row, {values} FROM {relation}"

    def row_keys(self, table: Table, other: Table, names: Sequence[str], among: str | None = None) -> str:
        """A query for `row, key`. `among` is a query for the only rows that are wanted."""
        relation, values, _ = self._grouped_values(table, other, names, "{}", "{}")
        key = ", ".join(f"v{index} := {value}" for index, value in enumerate(values))
        chosen = f" WHERE row IN ({among})" if among else ""
        return f"SELECT row, struct_pack({key}) AS key FROM {relation}{chosen}"

    def cell_hashes(self, table: Table, other: Table, names: Sequence[str], rows: Ints) -> tuple[list[str], Hashes]:
        """The columns in some order, and these rows' hashes in them, of shape (rows, columns)."""
        relation, values, order = self._grouped_values(table, other, names, "hash({})", "[{}]")
        distinct, places = np.unique(rows, return_inverse=True)
        chosen = f"row IN (FROM {self.workspace.register({'row': distinct})})"
        hashed = f"SELECT row, flatten([{', '.join(values)}]) AS hashes FROM {relation} WHERE {chosen} ORDER BY row"
        (hashes,) = self.workspace.arrays(f"SELECT unnest(hashes) FROM ({hashed})")
        return order, hashes.reshape(len(distinct), -1)[places]

    def _grouped_values(
        self, table: Table, other: Table, names: Sequence[str], each: str, lone: str
    ) -> tuple[str, list[str], list[str]]:
        """A relation, SQL for its values, and the columns in their order. Many that are alike make one list.

        The template `each` goes around every value, and `lone` around one that is in no such list.
        """
        relation, pairs = self._pairs(table, other, names)
        alike: dict[object, dict[str, tuple[str, SampledColumn, SampledColumn]]] = {}
        for name, (cell, own, theirs) in zip(names, pairs, strict=True):
            manner = own.is_list or theirs.is_list, own.number_format, theirs.number_format
            # Both tables must put their columns in one order.
            way = cell if _are_dates(own, theirs) else (own.type, theirs.type, manner, self._precision(own, theirs))
            alike.setdefault(way, {})[name] = (cell, own, theirs)
        values = []
        for group in (list(columns.values()) for columns in alike.values()):
            if len(group) <= _MOST_EXPRESSIONS:
                values += [lone.format(each.format(self._value(*pair))) for pair in group]
            else:
                cells = ", ".join(cell for cell, *_ in group)
                value = each.format(self._value("cell", *group[0][1:]))
                values.append(f"list_transform([{cells}], lambda cell: {value})")
        return relation, values, [name for columns in alike.values() for name in columns]

    def _value(self, cell: str, own: SampledColumn, other: SampledColumn) -> str:
        if own.type == other.type == "BLOB":
            return f"coalesce({cell}, ''::BLOB)"
        if not (own.is_list or other.is_list):
            return self._scalar_value(cell, own, other)
        entry = self._scalar_value("entry", own, other)
        if own.type.endswith("]"):
            entries = cell
            otherwise = self._scalar_value(f"NULL::{own.type.partition('[')[0]}", own, other)
            for _ in range(own.type.count("[") - 1):
                entries = f"flatten({entries})"
        else:
            # Lists of lists of numbers are flat here, as typed ones are.
            written = text_sql(cell, own.type)
            flat = rf"""'[' || regexp_replace({written}, '[\[\],\s]+', ' ', 'g') || ']'"""
            is_nested = f"""{written} LIKE '[[%' AND NOT regexp_matches({written}, '[''"]')"""
            of_text = f"if({is_list_sql('text')}, {entries_sql('text')}, NULL)"
            entries = f"list_transform([if({is_nested}, {flat}, {written})], lambda text: {of_text})[1]"
            otherwise = self._scalar_value(cell, own, other)
        values = f"list_transform({entries}, lambda entry: {entry})"
        return f"{{'is_list': ({entries}) IS NOT NULL, 'entries': coalesce({values}, [{otherwise}])}}"

    def _scalar_value(self, cell: str, own: SampledColumn, other: SampledColumn) -> str:
        families = {own.family, other.family}
        rounded = bool(families & {"float32", "float64"})
        if families == {"integer"}:
            return f"coalesce({cell}::HUGEINT, {2**100})"
        if (own.family in ("time", "text") or own.may_count_days) and _are_dates(own, other):
            return self._date_value(cell, own, other)
        if own.family != "text" and rounded:
            number = f"if({cell} IS NULL, 'nan', {self._number(cell, own, other)})"
            return _as_number(number) if families & {"text", "time"} else number
        if own.family == "integer":
            short = f"WHEN abs({cell}::DOUBLE) < 1e15 THEN {_as_number(cell)}"
            return f"CASE WHEN {cell} IS NULL THEN {_EMPTY} {short} ELSE {_as_word(f'{cell}::VARCHAR')} END"
        return self._text_value(f"{cell}::VARCHAR", own, other, rounded)

    def _date_value(self, cell: str, own: SampledColumn, other: SampledColumn) -> str:
        text = text_sql(cell, own.type)
        if own.may_count_days:
            moment = day_number_sql(own.number_format.sql(text))
        else:
            moment = (
                typed_moment_sql(cell) if own.family == "time" else moment_sql(text, next(iter(own.day_orders), None))
            )
        value = _as_number("moment")
        if len(own.day_orders) > 1 or len(other.day_orders) > 1:
            # Nothing tells the day from the month, so a copy under either reading counts.
            day, month, year = (f"{part}(make_timestamp(moment))" for part in ("day", "month", "year"))
            parts = f"{year}, least({day}, {month}), greatest({day}, {month}), moment % 86400000000"
            value = _as_word(f"concat_ws(' ', {parts})")
        otherwise = _as_word(self._cased(f"coalesce({text}, '')"))
        return f"coalesce(list_transform([{moment}], lambda moment: if(moment IS NULL, NULL, {value}))[1], {otherwise})"

    def _text_value(self, text: str, own: SampledColumn, other: SampledColumn, rounded: bool) -> str:
        def number(spelt: str) -> str:
            return _as_number(self._number(spelt, own, other))

        value = plain_number_sql(text)
        # A column whose own cells leave its marks in doubt is read as the other is.
        is_borrowed = own.number_format.fault and other.number_format.has_marks
        number_format = other.number_format if is_borrowed else own.number_format
        # A double cannot hold longer integers.
        is_plain = f"NOT isnan({value})" if rounded else f"abs({value}) < 1e15"
        if number_format.decimal_comma:
            is_plain += f" AND NOT contains({text}, '.')"
        missing = ("nan", "") if other.family == "text" else MISSING_WORDS
        written = number_format.sql("word")
        lowered = "lower(word)" if self.keep_case else "word"
        cases = [
            f"WHEN {lowered} IN {missing} THEN {_EMPTY}",
            f"WHEN {lowered} IN ('true', 'false') THEN {number('word::BOOLEAN')}",
            f"WHEN word >= ':' AND word < '\u2212' THEN {_as_word('word')}",
            r"WHEN regexp_full_match(word, '[-+]?\d{16,}(\.0*)?') THEN "
            + _as_word(r"regexp_replace(word, '^\+|\.0*$', '', 'g')"),
            f"WHEN abs({written}) < 1e15 THEN {number(written)}",
        ]
        # The lambda gives the folded text a name, so that it is folded once.
        of_word = f"CASE {' '.join(cases)} ELSE {_as_word('word')} END"
        rest = f"list_transform([{self.folded(text)}], lambda word: {of_word})[1]"
        return f"CASE WHEN {text} IS NULL THEN {_EMPTY} WHEN {is_plain} THEN {number(value)} ELSE {rest} END"


def _are_dates(own: SampledColumn, other: SampledColumn) -> bool:
    """Whether to compare moments. Two columns that spell their dates alike are quicker to compare as text."""
    if "time" in (own.family, other.family):
        return True
    if not (own.date_shapes and other.date_shapes):
        return bool((own.date_shapes and other.may_count_days) or (other.date_shapes and own.may_count_days))
    is_ordered_alike = own.day_orders == other.day_orders or bool(set(own.day_orders) & set(other.day_orders))
    return own.date_shapes != other.date_shapes or not is_ordered_alike
