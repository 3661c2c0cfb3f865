"""Which rows hold the same values. Ids, queries, documents and groups are told apart here, and exactly."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from pytest_modeleval.core.arrays import Array, Ints, factorize, offsets_of
from pytest_modeleval.sources.sql_table import reading
from pytest_modeleval.sources.table import Table

EMPTY = -1


class Key(NamedTuple):
    """Columns of a table that together name its rows."""

    table: Table
    columns: Sequence[str]


def joint_codes(*keys: Key) -> list[Ints]:
    """A code for each row of each key. Two rows have one code if and only if their values are the same.

    The code is the position of the first row with those values, counting through the keys in order. A row with an empty
    cell has the code `EMPTY`.
    """
    bounds = offsets_of(np.array([len(key.table) for key in keys]))
    codes = _of_integers(keys)
    if codes is None:
        codes = _in_duckdb(keys, bounds)
    return np.split(codes, bounds[1:-1])


def codes_of(table: Table, *columns: str) -> Ints:
    """For each row, the first row of the table with the same values, or `EMPTY`."""
    return joint_codes(Key(table, columns))[0]


def first_occurrences(values: Array) -> Ints:
    """For each value, the position of the first that equals it."""
    distinct, codes = factorize(values)
    first = np.empty(len(distinct), np.intp)
    first[codes[::-1]] = np.arange(len(codes) - 1, -1, -1)
    return first[codes]


def _of_integers(keys: Sequence[Key]) -> Ints | None:
    """None unless every column is typed as integers that int64 holds, with no cell empty."""
    if any(key.table.kind(column) != "integer" for key in keys for column in key.columns):
        return None
    codes = None
    for index in range(len(keys[0].columns)):
        parts = [key.table.stored(key.columns[index]) for key in keys]
        if any(np.ma.is_masked(part) or part.max(initial=0) >= 2**63 for part in parts):
            return None
        own = first_occurrences(np.concatenate([np.asarray(part, np.int64) for part in parts]))
        codes = own if codes is None else first_occurrences(codes * len(own) + own)
    return codes


def _in_duckdb(keys: Sequence[Key], bounds: Ints) -> Ints:
    names = [f"c{index}" for index in range(len(keys[0].columns))]
    columns = ", ".join(names)
    rows = " UNION ALL ".join(
        f"SELECT row + {start} AS position, {columns} FROM ({key.table.sql(key.columns, as_text=True)})"
        for key, start in zip(keys, bounds.tolist(), strict=False)
    )
    is_empty = " OR ".join(f"{name} = ''" for name in names)
    with reading(keys[0].table.name):
        positions, firsts = keys[0].table.workspace.arrays(f"""
            WITH cells AS ({rows}), shared AS (
                SELECT {columns}, if({is_empty}, {EMPTY}, min(position)) AS first FROM cells
                GROUP BY {columns} HAVING count(*) > 1 OR {is_empty})
            SELECT position, first FROM cells JOIN shared USING ({columns}) WHERE position <> first""")
    codes = np.arange(bounds[-1])
    codes[positions] = firsts
    return codes
