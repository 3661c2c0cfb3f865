"""Putting predictions in the order of the split, by id or by position."""

from dataclasses import dataclass

import numpy as np

from pytest_modeleval.arrays import Array, Hashes, Ints, in_threads
from pytest_modeleval.errors import InputError, counted, listed, shown
from pytest_modeleval.sources.table import Table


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


def positions_in(known: Hashes, wanted: Hashes) -> Ints:
    """Where each wanted key is among distinct known ones; -1 for one that is absent."""
    if not len(known):
        return np.full(len(wanted), -1)
    known_order, wanted_order = in_threads(np.argsort, [known, wanted], len(known))
    ordered, asked = known[known_order], wanted[wanted_order]
    near = np.minimum(np.searchsorted(ordered, asked), len(ordered) - 1)
    positions = np.empty(len(wanted), np.intp)
    positions[wanted_order] = np.where(ordered[near] == asked, known_order[near], -1)
    return positions


def _by_id(split: Table, predictions: Table) -> Matched:
    as_numbers = all(table.kind(str(table.id_column)) == "integer" for table in (split, predictions))
    wanted, offered = _keys(split, as_numbers), _keys(predictions, as_numbers)
    if np.array_equal(wanted, offered):
        return Matched(predictions)
    _refuse_repeats(predictions, offered, np.sort(offered))
    rows = positions_in(offered, wanted)
    if len(missing := np.flatnonzero(rows < 0)):
        examples = f" Its ids look like {shown(predictions.ids(np.zeros(1, int))[0])}." if len(predictions) else ""
        raise InputError(
            f"{predictions.name} has no prediction for {counted(len(missing), 'id')} of {split.name}: "
            f"{listed(split.ids(missing[:8]), total=len(missing))}.{examples if len(missing) == len(split) else ''} "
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
        f"Repeated ids: {listed(ids, total=len(np.unique(repeated)))}. Keep one row per id."
    )
