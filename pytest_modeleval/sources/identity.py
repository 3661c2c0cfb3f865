"""Which rows hold the same values. Ids, queries, documents and groups are told apart here, and exactly.

A row's code is the number of the first row with the same values, or `EMPTY` if one of its cells is. Values are compared
by `name_of`. DuckDB's hash collides on one in eight ids such as `video000_frame04`, so it only ever proposes.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from pytest_modeleval.core.arrays import Array, Ints, first_occurrences, run_starts
from pytest_modeleval.core.memo import once
from pytest_modeleval.sources.array_column import ArrayColumn
from pytest_modeleval.sources.table import Table
from pytest_modeleval.sources.workspace import blaming_file

EMPTY = -1
# Up to here, a Python dict is quicker than planning the queries.
_FEW_ROWS = 20_000


class Key(NamedTuple):
    """Columns of a table that together name its rows."""

    table: Table
    columns: Sequence[str]

    @property
    def sql(self) -> str:
        return self.table.sql(self.columns, "name")

    @property
    def sql_columns(self) -> str:
        return ", ".join(f"c{index}" for index in range(len(self.columns)))


@once
def codes_of(table: Table, *columns: str) -> Ints:
    key = Key(table, columns)
    codes = _without_sql([key])
    return _in_duckdb(key) if codes is None else codes


def joint_codes(first: Key, second: Key) -> tuple[Ints, Ints]:
    """Codes that count through both keys, so a row of the second that equals one of the first has that row's number."""
    size = len(first.table)
    if (codes := _without_sql([first, second])) is not None:
        return codes[:size], codes[size:]
    ours = codes_of(first.table, *first.columns)
    # Each value once on the first side keeps the join linear.
    distinct = np.flatnonzero(ours == np.arange(size))
    known = first if len(distinct) == size else Key(first.table.take(distinct), first.columns)
    with blaming_file(second.table.name):
        rows, equal_rows = first.table.workspace.arrays(
            f"SELECT own.row, known.row AS equal FROM ({second.sql}) own JOIN ({known.sql}) known USING "
            f"({first.sql_columns})",
            min(size, len(second.table)),
        )
    codes = np.empty(len(second.table), np.intp)
    if len(rows) < len(codes):
        theirs = codes_of(second.table, *second.columns)
        codes = np.where(theirs == EMPTY, EMPTY, theirs + size)
    codes[rows] = distinct[equal_rows]
    return ours, codes


def _without_sql(keys: Sequence[Key]) -> Ints | None:
    """The codes through all keys, if they are integers, are few, or are in memory."""
    is_at_hand = all(isinstance(key.table.cells[column], ArrayColumn) for key in keys for column in key.columns)
    is_at_hand |= all(len(key.table) <= _FEW_ROWS for key in keys)
    codes = None
    for columns in zip(*(key.columns for key in keys), strict=True):
        cells = [(key.table, column) for key, column in zip(keys, columns, strict=True)]
        own = _of_integers(cells)
        if own is None and not is_at_hand:
            return None
        if own is None:
            own = _of_names(np.concatenate([_names(table, column) for table, column in cells]).tolist())
        if codes is not None:
            own = np.where(
                (codes == EMPTY) | (own == EMPTY), EMPTY, first_occurrences((codes + 1) * (len(own) + 1) + own)
            )
        codes = own
    return codes


def _of_integers(cells: Sequence[tuple[Table, str]]) -> Ints | None:
    """None unless the columns are typed as integers that int64 holds, with no cell empty."""
    if any(table.kind(column) != "integer" for table, column in cells):
        return None
    parts = [table.stored_integers(column) for table, column in cells]
    if any(hasattr(part, "mask") or (part.dtype == np.uint64 and part.max(initial=0) >= 2**63) for part in parts):
        return None
    if len(parts) == 2 and np.array_equal(parts[0], parts[1]):
        return np.tile(first_occurrences(parts[0].astype(np.int64, copy=False)), 2)
    return first_occurrences(np.concatenate(parts, dtype=np.int64, casting="unsafe"))


@once
def _names(table: Table, column: str) -> Array:
    if table.caseless_ids and column == table.id_column:
        return table.computed(column, "{0}", "name")
    return table.column(column).texts("name")


def _of_names(names: list[str]) -> Ints:
    firsts = {"": EMPTY}
    return np.fromiter(map(firsts.setdefault, names, range(len(names))), np.intp, len(names))


def _in_duckdb(key: Key) -> Ints:
    table = key.table
    columns = key.sql_columns
    is_empty = f"'' IN ({columns})"
    with blaming_file(table.name):
        whole = Key(table.whole, key.columns)
        (hashes,) = table.workspace.arrays(
            f"SELECT if({is_empty}, 0, hash({columns})) FROM ({whole.sql})", len(whole.table)
        )
        hashes = hashes if table.selection is None else hashes[table.selection]
        # A query's rows usually come together, so there are few runs to sort.
        starts = run_starts(hashes)
        ordered = np.sort(hashes[starts])
        distinct = len(run_starts(ordered))
        # Different hashes are different values. Equal ones are equal values if there are as many values as hashes.
        if hashes.all() and distinct == len(hashes):
            return np.arange(len(hashes))
        count = f"SELECT count(*) FROM (SELECT DISTINCT {columns} FROM ({key.sql}))"
        if hashes.all() and distinct < len(hashes) // 2 and table.workspace.rows(count)[0][0] == distinct:
            return np.repeat(starts[first_occurrences(hashes[starts])], np.diff(starts, append=len(hashes)))
        rows, firsts = table.workspace.arrays(f"""
            WITH cells AS ({key.sql}), repeated AS (
                SELECT {columns}, if({is_empty}, {EMPTY}, min(row)) AS first FROM cells
                GROUP BY {columns} HAVING count(*) > 1 OR {is_empty})
            SELECT row, first FROM cells JOIN repeated USING ({columns}) WHERE row <> first""")
    codes = np.arange(len(table))
    codes[rows] = firsts
    return codes


def refuse_empty(table: Table, column: str, codes: Ints, needed: str) -> None:
    if len(empty := np.flatnonzero(codes == EMPTY)):
        raise table.error(empty, column, f"but every row needs {needed}. Fill it in, or remove the row.")


def repeats_in(codes: Ints) -> tuple[Ints, int] | None:
    """The first row of each value that is repeated, and the row that repeats the first of those."""
    uses = np.bincount(codes)
    if uses.max(initial=0) < 2:
        return None
    rows = np.flatnonzero(uses[codes] > 1)
    firsts = rows[first_occurrences(codes[rows]) == np.arange(len(rows))]
    return firsts, int(np.flatnonzero(codes == codes[firsts[0]])[1])
