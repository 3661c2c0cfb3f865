"""Putting predictions in the order of the split, by id or by position."""

import re
from collections.abc import Sequence
from dataclasses import replace
from itertools import compress
from typing import get_args

import numpy as np

from pytest_modeleval.core.arrays import Ints
from pytest_modeleval.core.errors import InputError, counted, shown
from pytest_modeleval.core.notes import Note, RowsError
from pytest_modeleval.sources.column import CellForm
from pytest_modeleval.sources.identity import Key, codes_of, joint_codes, refuse_empty, repeats_in
from pytest_modeleval.sources.table import INDEX, Table
from pytest_modeleval.sources.values.dates import DayOrder, moment_sql
from pytest_modeleval.sources.values.text import MISSING_WORDS
from pytest_modeleval.sources.workspace import Workspace

_AS_FLOAT = re.compile(r"\d+[.,]0+|\d([.,]\d+)?[eE]\+\d+")
_HAS_WORDS = re.compile(r"[^\W\d_]{2}")
_FLOAT32_ERROR = 1e-7
_IDS_LISTED = 8
_OVERRIDE = "or add `match: position` if the rows do correspond."


class MissingPredictions(RowsError):
    """Its subject is the name of the predictions' table."""

    def with_hint(self, split: Table, predictions: Table) -> RowsError:
        """The predictions' other ids may be in any partition, so they are looked for in the whole tables."""
        is_caseless = split.caseless_ids or predictions.caseless_ids
        tables = (table.changed(caseless_ids=is_caseless) for table in (split, predictions))
        ours, theirs = (table.sql([str(table.id_column)], "name") for table in tables)
        (rows,) = split.workspace.arrays(
            f"SELECT row FROM ({theirs}) ANTI JOIN ({ours}) USING (c0) ORDER BY row LIMIT 3"
        )
        if not (spare := predictions.ids(rows)):
            return self
        hint = f" Its other ids look like {shown(spare[0])}.{_respelling([*self.note.examples.items, *spare])}"
        return RowsError(replace(self.note, values={**self.note.values, "hint": hint}), self.subject)


def check_ids(table: Table, codes: Ints | None = None) -> None:
    """Every row must have an id of its own."""
    if table.id_column is None:
        return
    codes = codes_of(table, table.id_column) if codes is None else codes
    refuse_empty(table, table.id_column, codes, "an id")
    if repeats := repeats_in(codes):
        firsts, second = repeats
        ids = table.first_ids(firsts, _IDS_LISTED)
        origin = table.position(int(firsts[0])).short
        first = f"{table.position(second)}: the id {shown(ids.items[0])} is repeated from {origin}."
        values = {"first": first, "hint": _respelling(ids.items[:1])}
        text = "{first} Repeated ids: {examples}. Keep one row per id.{hint}"
        raise RowsError(Note(text, len(firsts), "id", ids, values), (table.name,))


def matched_by_id(split: Table, predictions: Table) -> Table:
    """The predictions for the split's rows, in their order. The split's ids have been checked."""
    _, offered = joint_codes(*(Key(table, [str(table.id_column)]) for table in (split, predictions)))
    if np.array_equal(offered, np.arange(len(split))):
        return predictions.changed(row_numbers=split.row_numbers)
    check_ids(predictions, offered)
    used = np.flatnonzero(offered < len(split))
    rows = np.full(len(split), -1)
    rows[offered[used]] = used
    if len(missing := np.flatnonzero(rows < 0)):
        text = "{model} has no prediction for {count} of {split}: {examples}.{hint} Predict every row of the split; "
        values = {"model": predictions.name, "split": split.name, "hint": ""}
        note = Note(text + "ids match as text.", len(missing), "id", split.first_ids(missing, _IDS_LISTED), values)
        raise MissingPredictions(note, (predictions.name,))
    # Errors go by the split's order, in any partition.
    return predictions.take(rows).changed(row_numbers=split.row_numbers)


def refuse_other_length(split: Table, predictions: Table) -> None:
    if len(predictions) != len(split):
        longer = max(split, predictions, key=len)
        is_text = longer.is_array and longer.kind(longer.columns[0]) == "text"
        ends_empty = is_text and not longer.texts(longer.columns[0], np.array([len(longer) - 1]))[0]
        hint = f" The empty lines at the end of {longer.name} count as rows." * ends_empty
        raise InputError(
            f"{predictions.name} has {counted(len(predictions), 'row')} but {split.name} has {len(split):,}. Rows "
            f"without ids match by position, so give one prediction per row, or add an id column to both.{hint}"
        )


def refuse_other_order(split: Table, predictions: Table, shared: Sequence[str]) -> None:
    """Before whole sources match by position, look for signs that their rows are in different orders.

    `shared` names columns of both tables that hold neither the truth nor outputs.
    """
    for name in _differing_columns(split, predictions, shared):
        if (row := _first_disagreement(split, predictions, name)) is not None:
            (expected,) = split.texts(split.require(name, "matching"), np.array([row]))
            key = shared[0] if len(shared) == 1 else f"[{', '.join(shared[:4])}]"
            problem = (
                f"but {split.position(row)} has {shown(expected)}. Rows without ids match by position. Match them by "
                f"the columns that name a row, as in `dataset.id: {key}`, {_OVERRIDE}"
            )
            raise predictions.first_error(name, problem, row)
    column = predictions.id_column or predictions.find(INDEX)
    if column is None or len(predictions) < 2:
        return
    numbers = _row_numbers(predictions, column)
    ((lowest, counts_rows),) = split.workspace.rows(f"SELECT min(c0), min(c0 - row) = max(c0 - row) FROM ({numbers})")
    # Numbers that just count the rows say nothing of their order.
    if counts_rows and lowest in (0, 1):
        return
    counting = f"SELECT range AS row, range + {int(lowest == 1)} AS c0 FROM range({len(split)})"
    if _is_reordered(split.workspace, _row_numbers(split, INDEX) if split.find(INDEX) else counting, numbers):
        what = f"column {shown(column)}" if predictions.id_column else "unnamed index"
        raise InputError(
            f"{predictions.name}: its {what} shows that its rows were shuffled, and {split.name} has no ids to "
            f"match them by. Sort the rows, add an id column to both, {_OVERRIDE}"
        )


def _side_by_side(split: Table, predictions: Table, names: Sequence[str], *forms: CellForm) -> str:
    """A relation in which `a` has the split's cells and `b` those of the predictions."""
    ours = split.sql([split.require(name, "matching") for name in names], *forms)
    return f"({ours}) a JOIN ({predictions.sql(names, *forms)}) b USING (row)"


def _differing_columns(split: Table, predictions: Table, shared: Sequence[str]) -> list[str]:
    """Those whose cells are not spelt alike in every row. One quick pass clears most files."""
    # Lists of numbers are too large to compare, and are printed with too many different digits.
    names = [
        name for name in shared if not predictions.is_list(name) or any(map(_HAS_WORDS.search, predictions.head(name)))
    ]
    if not names:
        return []
    differs = ", ".join(f"bool_or(a.c{index} <> b.c{index})" for index in range(len(names)))
    (found,) = split.workspace.rows(f"SELECT {differs} FROM {_side_by_side(split, predictions, names, 'text')}")
    return list(compress(names, found))


def _first_disagreement(split: Table, predictions: Table, name: str) -> int | None:
    """A tool that copies a column may round it or respell it, which says nothing of the order of the rows."""
    cells = ("a.c0", "b.c0")
    formats = (split.number_format(split.require(name, "matching")), predictions.number_format(name))
    ours, theirs = (own.sql(cell) for own, cell in zip(formats, cells, strict=True))
    places = [rf"length(regexp_extract({cell}, '[.,](\d+)$', 1))" for cell in cells]
    # Whole numbers must be equal, but a 3 beside decimals may be a rounded 3.0.
    rounding = f"0.51 * pow(10, -greatest(1, least({places[0]}, {places[1]})))"
    alike = [
        " = ".join(rf"""regexp_replace(lower({cell}), '[][\s''"]', '', 'g')""" for cell in cells),
        " AND ".join(f"lower({cell}) IN {('', *MISSING_WORDS)}" for cell in cells),
        " AND ".join(f"lower({cell}) IN ('1', '1.0', 'true')" for cell in cells),
        " AND ".join(f"lower({cell}) IN ('0', '0.0', 'false')" for cell in cells),
        f"abs({ours}) < 1e15 AND {ours} = {theirs}",
        f"({ours} % 1 <> 0 OR {theirs} % 1 <> 0) AND abs({ours} - {theirs}) <= "
        f"greatest({rounding}, {_FLOAT32_ERROR} * abs({ours}))",
        *(f"{moment_sql('a.c0', order)} = {moment_sql('b.c0', order)}" for order in get_args(DayOrder)),
    ]
    cases = " ".join(f"WHEN {condition} THEN false" for condition in ["a.c0 = b.c0", *alike])
    relation = _side_by_side(split, predictions, [name], "name")
    return split.workspace.rows(f"SELECT min(row) FROM {relation} WHERE CASE {cases} ELSE true END")[0][0]


def _row_numbers(table: Table, column: str) -> str:
    return f"SELECT row, coalesce(try_cast(c0 AS BIGINT), -1) AS c0 FROM ({table.sql([column], 'text')})"


def _is_reordered(workspace: Workspace, first: str, second: str) -> bool:
    """Whether two queries for `row, c0` hold the same distinct values in different orders."""
    if not workspace.rows(f"SELECT 1 FROM ({first}) a JOIN ({second}) b USING (row) WHERE a.c0 <> b.c0 LIMIT 1"):
        return False
    is_unique = workspace.rows(f"SELECT count(DISTINCT c0) = count(*) FROM ({first})")[0][0]
    return is_unique and not workspace.rows(f"SELECT c0 FROM ({first}) EXCEPT SELECT c0 FROM ({second}) LIMIT 1")


def _respelling(ids: Sequence[str]) -> str:
    if rewritten := next(filter(_AS_FLOAT.fullmatch, ids), None):
        return (
            f" {shown(rewritten)} looks like an id that a spreadsheet or pandas rewrote as a number; save ids as text."
        )
    return ""
