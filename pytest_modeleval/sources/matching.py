"""Putting predictions in the order of the split, by id or by position."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from pytest_modeleval.arrays import Array, Hashes, Ints, in_threads
from pytest_modeleval.errors import InputError, counted, listed, shown
from pytest_modeleval.sources.table import WHOLE_ARRAY, Table

_SPREAD = np.uint64(0x9E3779B97F4A7C15)
_MOST_COMPARED = 4
_AS_FLOAT = re.compile(r"\d+[.,]0+|\d([.,]\d+)?[eE]\+\d+")


@dataclass(frozen=True)
class Matched:
    """`table` has the split's rows in the split's order. `unused` counts the predictions for other ids."""

    table: Table
    unused: int = 0


def check_ids(table: Table) -> None:
    if table.id_column:
        keys = _keys(table, as_numbers=table.kind(table.id_column) == "integer")
        _refuse_repeats(table, keys, np.sort(keys))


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
            split.keys(ours), predictions.keys(theirs)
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


def positions_in(known: Hashes, wanted: Hashes) -> Ints:
    """Where each wanted key is among distinct known ones; -1 for one that is absent."""
    if not len(known):
        return np.full(len(wanted), -1)
    # Sorting values is several times quicker than `argsort`, so each row's number takes the low bits of its key.
    low = np.uint64((1 << max(len(known), len(wanted)).bit_length()) - 1)

    def tagged(keys: Hashes) -> Hashes:
        tags = keys.astype(np.uint64) * _SPREAD & ~low
        tags |= np.arange(len(keys), dtype=np.uint64)
        tags.sort()
        return tags

    offered, asked = in_threads(tagged, [known, wanted], len(known))
    rows, starts = (asked & low).view(np.int64), asked & ~low
    near = offered
    if not np.array_equal(offered & ~low, starts):
        near = offered[np.minimum(np.searchsorted(offered, starts), len(offered) - 1)]
    positions = np.empty(len(wanted), np.intp)
    positions[rows] = (near & low).view(np.int64)
    positions[known[positions] != wanted] = -1
    # The few keys whose high bits are alike are looked up in full.
    if len(alike := np.flatnonzero((offered[1:] ^ offered[:-1]) <= low)):
        suspects = (offered[np.union1d(alike, alike + 1)] & low).view(np.int64)
        suspects, open_rows = suspects[np.argsort(known[suspects])], np.flatnonzero(positions < 0)
        found = suspects[np.minimum(np.searchsorted(known[suspects], wanted[open_rows]), len(suspects) - 1)]
        positions[open_rows] = np.where(known[found] == wanted[open_rows], found, -1)
    return positions


def _by_id(split: Table, predictions: Table) -> Matched:
    as_numbers = all(table.kind(str(table.id_column)) == "integer" for table in (split, predictions))
    wanted, offered = _keys(split, as_numbers), _keys(predictions, as_numbers)
    if np.array_equal(wanted, offered):
        return Matched(predictions)
    _refuse_repeats(predictions, offered, np.sort(offered))
    rows = positions_in(offered, wanted)
    if len(missing := np.flatnonzero(rows < 0)):
        absent = split.ids(missing[:8])
        spare = predictions.ids(np.flatnonzero(~np.isin(offered, wanted))[:3])
        examples = f" Its other ids look like {shown(spare[0])}.{_respelling([*absent, *spare])}" if spare else ""
        raise InputError(
            f"{predictions.name} has no prediction for {counted(len(missing), 'id')} of {split.name}: "
            f"{listed(absent, total=len(missing))}.{examples} "
            "Predict every row of the split; ids match as text."
        )
    return Matched(predictions.take(rows), len(predictions) - len(split))


def _keys(table: Table, as_numbers: bool) -> Hashes:
    """Whole numbers stand for themselves. A false match of 64-bit hashes is too rare to matter."""
    column = str(table.id_column)
    keys: Array = table.computed(column, "{0}", as_text=False) if as_numbers else table.keys(column)
    empty = np.flatnonzero(getattr(keys, "mask", False) if as_numbers else keys == 0)
    if len(empty):
        raise table.error(empty, column, "but every row needs an id. Fill it in, or remove the row.")
    return np.asarray(keys).astype(np.uint64, copy=False)


def _refuse_repeats(table: Table, keys: Hashes, ordered: Hashes) -> None:
    if not len(repeated := ordered[1:][ordered[1:] == ordered[:-1]]):
        return
    rows = np.flatnonzero(np.isin(keys, repeated))
    first, second = np.flatnonzero(keys == keys[rows[0]])[:2].tolist()
    ids = list(dict.fromkeys(table.ids(rows[:200])))
    raise InputError(
        f"{table.position(second)}: the id {shown(ids[0])} is repeated from {table.position(first).rsplit(', ')[-1]}. "
        f"Repeated ids: {listed(ids, total=len(np.unique(repeated)))}. Keep one row per id.{_respelling(ids[:1])}"
    )


def _respelling(ids: Sequence[str]) -> str:
    if rewritten := next(filter(_AS_FLOAT.fullmatch, ids), None):
        return (
            f" {shown(rewritten)} looks like an id that a spreadsheet or pandas rewrote as a number; save ids as text."
        )
    return ""
