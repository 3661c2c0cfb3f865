"""Putting predictions in the order of the split, by id or by position."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from pytest_modeleval.core.arrays import Array, Ints
from pytest_modeleval.core.errors import InputError, counted, listed, shown
from pytest_modeleval.sources.identity import EMPTY, Key, codes_of, joint_codes
from pytest_modeleval.sources.table import WHOLE_ARRAY, Table

_MOST_COMPARED = 4
_AS_FLOAT = re.compile(r"\d+[.,]0+|\d([.,]\d+)?[eE]\+\d+")


@dataclass(frozen=True)
class Matched:
    """`table` has the split's rows in the split's order. `unused` counts the predictions for other ids."""

    table: Table
    unused: int = 0


def check_ids(table: Table) -> None:
    if table.id_column:
        _refuse_faulty_ids(table, codes_of(table, table.id_column))


def matched(split: Table, predictions: Table, by_position: bool = False) -> Matched:
    """Both tables have their `id_column` set, where they have one."""
    if split.id_column and not by_position and not predictions.is_array:
        if predictions.id_column is None:
            raise InputError(
                f"{predictions.name} has no id column {shown(split.id_column)}, though {split.name} has ids. Its "
                f"columns are {listed([*map(shown, predictions.columns)])}. Name its id column with `id`, or add "
                "`match: position` if its rows are in the split's order."
            )
        return _by_id(split, predictions)
    refuse_other_length(predictions.name, len(predictions), split.name, len(split))
    return Matched(predictions)


def refuse_other_length(name: str, rows: int, split_name: str, split_rows: int) -> None:
    if rows != split_rows:
        raise InputError(
            f"{name} has {counted(rows, 'row')} but {split_name} has {split_rows:,}. Rows without ids match by "
            "position, so give one prediction per row, or add an id column to both."
        )


def refuse_other_order(split: Table, predictions: Table, shared: Sequence[str]) -> None:
    """Before rows match by position, look for signs that they are in different orders.

    `shared` names columns of both tables that hold neither the truth nor outputs.
    """
    advice = "or add `match: position` if the rows do correspond."
    for name in shared[:_MOST_COMPARED]:
        ours, theirs = split.require(name, "matching"), predictions.require(name, "matching")
        if "list" not in (split.kind(ours), predictions.kind(theirs)) and _is_reordered(
            *joint_codes(Key(split, [ours]), Key(predictions, [theirs]))
        ):
            raise InputError(
                f"{predictions.name} has the same values in column {shown(theirs)} as {split.name}, in another order. "
                f"Match by them with `dataset.id: {ours}`, {advice}"
            )
    marks = predictions if predictions.id_column else predictions.index
    if marks is None or len(marks) < 2:
        return
    column = marks.id_column or WHOLE_ARRAY
    numbers = _row_numbers(marks, column)
    counted_rows = np.arange(len(numbers)) + (numbers.min() == 1)
    # Numbers that just count the rows say nothing of their order.
    if np.array_equal(numbers, counted_rows):
        return
    if _is_reordered(_row_numbers(split.index, WHOLE_ARRAY) if split.index else counted_rows, numbers):
        what = f"column {shown(column)}" if marks.id_column else "unnamed index"
        raise InputError(
            f"{predictions.name}: its {what} shows that its rows were shuffled, and {split.name} has no ids to "
            f"match them by. Sort the rows, add an id column to both, {advice}"
        )


def _row_numbers(table: Table, column: str) -> Ints:
    return table.computed(column, "coalesce(try_cast({0} AS BIGINT), -1)")


def _is_reordered(first: Array, second: Array) -> bool:
    """Whether they hold the same distinct values in different orders."""
    if np.array_equal(first, second):
        return False
    ordered = np.sort(first)
    return np.array_equal(ordered, np.sort(second)) and bool(np.all(ordered[1:] != ordered[:-1]))


def _by_id(split: Table, predictions: Table) -> Matched:
    _, offered = joint_codes(*(Key(table, [str(table.id_column)]) for table in (split, predictions)))
    if np.array_equal(offered, np.arange(len(split))):
        return Matched(predictions)
    _refuse_faulty_ids(predictions, offered)
    used = np.flatnonzero(offered < len(split))
    rows = np.full(len(split), -1)
    rows[offered[used]] = used
    if len(missing := np.flatnonzero(rows < 0)):
        absent = split.ids(missing[:8])
        spare = predictions.ids(np.flatnonzero(offered >= len(split))[:3])
        examples = f" Its other ids look like {shown(spare[0])}.{_respelling([*absent, *spare])}" if spare else ""
        raise InputError(
            f"{predictions.name} has no prediction for {counted(len(missing), 'id')} of {split.name}: "
            f"{listed(absent, total=len(missing))}.{examples} "
            "Predict every row of the split; ids match as text."
        )
    return Matched(predictions.take(rows), len(predictions) - len(split))


def _refuse_faulty_ids(table: Table, codes: Ints) -> None:
    if len(empty := np.flatnonzero(codes == EMPTY)):
        raise table.error(empty, str(table.id_column), "but every row needs an id. Fill it in, or remove the row.")
    uses = np.bincount(codes)
    if uses.max(initial=0) < 2:
        return
    rows = np.flatnonzero(uses[codes] > 1)
    first, second = np.flatnonzero(codes == codes[rows[0]])[:2].tolist()
    ids = list(dict.fromkeys(table.ids(rows[:200])))
    raise InputError(
        f"{table.position(second)}: the id {shown(ids[0])} is repeated from {table.position(first).rsplit(', ')[-1]}. "
        f"Repeated ids: {listed(ids, total=int((uses > 1).sum()))}. Keep one row per id.{_respelling(ids[:1])}"
    )


def _respelling(ids: Sequence[str]) -> str:
    if rewritten := next(filter(_AS_FLOAT.fullmatch, ids), None):
        return (
            f" {shown(rewritten)} looks like an id that a spreadsheet or pandas rewrote as a number; save ids as text."
        )
    return ""
