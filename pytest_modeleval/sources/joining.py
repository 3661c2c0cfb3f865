"""Adding the columns of another source to a table, by id or by query, or else by position."""

from collections.abc import Collection, Sequence

import numpy as np

from pytest_modeleval.core.arrays import Ints
from pytest_modeleval.core.errors import InputError, counted, listed, shown
from pytest_modeleval.sources.array_column import ArrayColumn, as_array
from pytest_modeleval.sources.identity import Key, joint_codes
from pytest_modeleval.sources.matching import check_ids, refuse_other_order
from pytest_modeleval.sources.table import Table
from pytest_modeleval.sources.values.text import folded


def with_only_column_named(table: Table, name: str, id_names: Sequence[str]) -> Table:
    ids = table.named(id_names)
    own = [column for column in table.columns if column not in ids]
    if len(own) != 1:
        raise InputError(
            f"`as` names a source's only column, but {table.name} has {listed([*map(shown, own)]) or 'none'}. Remove "
            "`as`."
        )
    cells = {name if column == own[0] else column: cells for column, cells in table.cells.items()}
    columns = [name if column == own[0] else column for column in table.columns]
    return table.changed(cells=cells, columns=columns, is_array=False, header_is_presumed=False)


def joined(
    table: Table, other: Table, keys: Sequence[Sequence[str]], other_key: str | None, used: Collection[str]
) -> Table:
    """`keys` are the sets of columns that name a row, the finest first. `used` holds the spec's names, folded."""
    pairings = [
        (table.named(names), [other.require(other_key, "`join.id`")] if other_key else other.named(names))
        for names in keys
    ]
    if not other_key and other.find("id"):
        # A mapping calls its keys ids, though they may be queries.
        pairings += [(table.named(names), other.named(["id"])) for names in keys]
    sizes = [len(names) for names in keys] * 2
    pairings = [pair for pair, size in zip(pairings, sizes, strict=False) if len(pair[0]) == len(pair[1]) == size]
    if other_key and not pairings:
        raise InputError(
            f"{table.name} has no column of ids that {other.name} could be joined by. Name it with `dataset.id`."
        )
    rows, other_columns = _rows_by_key(table, other, pairings) if pairings else (_rows_by_position(table, other), [])
    for column in other.columns:
        if column in other_columns or (table.find(column) and folded(column) not in used):
            continue
        if table.find(column):
            raise InputError(
                f"{table.name} and {other.name} both have the column {shown(column)}. Remove or rename one."
            )
        table = table.with_column(column, _copied(other.take(rows), column))
    return table


def _rows_by_position(table: Table, other: Table) -> Ints:
    if len(table) != len(other):
        raise InputError(
            f"{other.name} has {counted(len(other), 'row')} but {table.name} has {len(table):,}, and they share no id "
            "or query to be joined by. Give it a row for each, or name its column of ids with `id`."
        )
    refuse_other_order(table, other, [column for column in other.columns if table.find(column)])
    return np.arange(len(table))


def _rows_by_key(table: Table, other: Table, pairings: Sequence[tuple[list[str], list[str]]]) -> tuple[Ints, list[str]]:
    """By the first pairing under which every row finds its own. Otherwise the error is that of the nearest."""
    faults = []
    for own, theirs in pairings:
        offered, rows = joint_codes(Key(other, theirs), Key(table, own))
        if len(missing := np.flatnonzero((rows < 0) | (rows >= len(other)))):
            problem = f"but {other.name}, which is joined to it, has no such {theirs[0]}. Add a row there."
            faults.append((len(missing), table.error(missing, own[0], problem)))
        else:
            check_ids(other.with_id(*theirs), offered)
            return rows, theirs
    raise min(faults, key=lambda fault: fault[0])[1]


def _copied(table: Table, column: str) -> ArrayColumn:
    """Its numbers are spelt as in its own file."""
    if table.kind(column) == "text" and not table.is_list(column):
        table.number_format(column)
    return ArrayColumn(as_array(table.stored(column)), table.cells[column].spelling)
