"""Cutting a table into parts by a key, and opening a part as a table again.

The columns that DuckDB holds go to Parquet files, as `row, c0, c1, ...`. Those in memory stay there.
"""

import glob
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import pairwise
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from pytest_modeleval.core.arrays import Ints, offsets_of, order_by, run_starts
from pytest_modeleval.core.places import Place
from pytest_modeleval.sources.column import CellForm, Column, Spelling
from pytest_modeleval.sources.sql_column import Relation, SqlColumn
from pytest_modeleval.sources.table import Table
from pytest_modeleval.sources.workspace import Workspace, blaming_file, literal


class Piece(NamedTuple):
    """A file of some rows. `handle` is its path, or what stands for it on a cluster."""

    handle: Any
    rows: int


class Routing(NamedTuple):
    """A row goes to the partition that `routes`, a relation of `key, partition`, has for its key, or else by a hash.

    The key is the row's `column`, or without one its number.
    """

    partitions: int
    column: str | None
    routes: str | None = None

    def sql(self, table: Table, columns: Sequence[str] = ()) -> str:
        """A query for `row, c0, c1, ..., partition`."""
        by_column = [self.column] if self.column else []
        stored: list[CellForm] = ["stored"] * len(columns)
        cells = table.sql([*columns, *by_column], *stored, "name")
        key = f"c{len(columns)}" if self.column else "row"
        selection = "".join(f", c{index}" for index in range(len(columns)))
        partition = f"(hash({key}) % {self.partitions})::INTEGER"
        if self.routes is None:
            return f"SELECT row{selection}, {partition} AS partition FROM ({cells})"
        joined = f"({cells}) LEFT JOIN {self.routes} ON key = {key}"
        return f"SELECT row{selection}, coalesce(partition, {partition}) AS partition FROM {joined}"

    def keeping_together(self, table: Table, group: str) -> "Routing":
        """Rows with one label in `group` take the same way. So do those with one key, so that repeats are found."""
        cells = table.sql([group, *filter(None, [self.column])], "name")
        # This is coarser than `canonical`, which does no harm.
        label = "coalesce(try_cast(replace(c0, ',', '.') AS DOUBLE)::VARCHAR, lower(c0))"
        routes = table.workspace.store(f"""
            WITH cells AS (SELECT {"c1" if self.column else "row"} AS key, {label} AS label FROM ({cells})),
                groups AS (SELECT label, row_number() OVER (ORDER BY hash(label)) AS turn FROM cells GROUP BY label)
            SELECT key, (min(turn) % {self.partitions})::INTEGER AS partition
            FROM cells JOIN groups USING (label) GROUP BY key""")
        return self._replace(routes=routes)

    def by_position(self, table: Table) -> "Routing":
        """The way of the table's rows, for another table that matches it by position."""
        if self.column is None:
            return self
        return Routing(
            self.partitions, None, table.workspace.store(f"SELECT row AS key, partition FROM ({self.sql(table)})")
        )


def write_pieces(workspace: Workspace, _: Sequence[Path], pieces: Sequence[Path], name: str, query: str) -> list[int]:
    """Write the rows of a `Routing.sql` to a file per partition, and count them."""
    folder = workspace.scratch_file()
    # With an open file per partition, small row groups keep the writers' buffers small.
    options = "COMPRESSION lz4, DICTIONARY_SIZE_LIMIT 1024, ROW_GROUP_SIZE 32768, RETURN_STATS"
    with blaming_file(name):
        workspace.rows(f"SET partitioned_write_max_open_files = {len(pieces) + 1}")
        written = workspace.rows(
            f"COPY ({query}) TO {literal(str(folder))} (FORMAT parquet, PARTITION_BY partition, {options})"
        )
    sizes = [0] * len(pieces)
    for file, rows, *_rest in written:
        index = int(Path(file).parent.name.removeprefix("partition="))
        assert not sizes[index]
        sizes[index] = rows
        Path(file).rename(pieces[index])
    return sizes


def shard_groups(table: Table, rows: int) -> list[Table]:
    """The table in runs of shards of about so many rows, which any machine can read. Empty if it has no such shards."""
    columns = [column for column in table.cells.values() if isinstance(column, SqlColumn)]
    if table.selection is not None or len(columns) < len(table.cells):
        return []
    relation = columns[0].relation
    starts = offsets_of(np.array([size for size, _ in relation.shards], np.int64))[:-1]
    bounds = [*run_starts(starts // rows).tolist(), len(starts)]
    groups = []
    for first, last in pairwise(bounds):
        scans = [scan for _, scan in relation.shards[first:last]]
        own = replace(relation, sql=scans[0] if len(scans) == 1 else f"({' UNION ALL '.join(scans)})")
        groups.append(
            table.changed(cells={name: replace(c, relation=own) for name, c in zip(table.cells, columns, strict=True)})
        )
    return groups


@dataclass(frozen=True)
class Part:
    """One partition of a table. `rows` are known only where columns or row numbers are in memory."""

    table: Table
    pieces: Sequence[Piece] = ()
    rows: Ints | None = None

    def __len__(self) -> int:
        return sum(piece.rows for piece in self.pieces) if self.rows is None else len(self.rows)

    def __add__(self, other: "Part") -> "Part":
        rows = None if self.rows is None or other.rows is None else np.union1d(self.rows, other.rows)
        return Part(self.table, [*self.pieces, *other.pieces], rows)

    def packed(self, is_local: bool) -> "PackedPart":
        table = self.table if self.rows is None else self.table.take(self.rows)
        cells = {
            name: (column.type, column.is_tidy, column.spelling)
            if isinstance(column, SqlColumn)
            else table.column(name)
            for name, column in table.cells.items()
        }
        attributes = {key: getattr(table, key) for key in _CARRIED}
        if not is_local:
            attributes |= {
                "whole_position": partial(_row_in_shard, table.shards or [(table.name, 0)]),
                "entry_position": None,
            }
        return PackedPart(attributes, cells, [piece.rows for piece in self.pieces])


_CARRIED = (
    "name", "columns", "is_array", "id_column", "id_parts", "caseless_ids", "index_levels", "selection", "row_numbers",
    "whole_position", "entry_position", "named_by_keys",
)  # fmt: skip


def _row_in_shard(shards: Sequence[tuple[str, int]], row: int) -> Place:
    for name, size in shards[:-1]:
        if row < size:
            return Place(name, f"row {row + 1}")
        row -= size
    return Place(shards[-1][0], f"row {row + 1}")


class PackedPart(NamedTuple):
    """All of a part but its files. It holds no connection, so it can go to another machine."""

    attributes: dict[str, Any]
    cells: dict[str, Column | tuple[str, bool, Spelling]]
    sizes: list[int]

    def open(self, files: Sequence[Path], workspace: Workspace) -> Table:
        attributes = dict(self.attributes)
        in_files = {name: column for name, column in self.cells.items() if isinstance(column, tuple)}
        cells = {name: column for name, column in self.cells.items() if isinstance(column, Column)}
        source_rows = attributes.pop("selection")
        if in_files:
            relation = self._relation(files, [sql_type for sql_type, *_ in in_files.values()], workspace)
            (rows,) = relation.fetch("row")
            order = None if (rows[1:] > rows[:-1]).all() else order_by(rows, int(rows.max()) + 1)
            for index, (name, (sql_type, is_tidy, spelling)) in enumerate(in_files.items()):
                cells[name] = SqlColumn(relation, f"c{index}", sql_type, is_tidy, None, spelling)
            attributes["selection"] = order
            if source_rows is None:
                source_rows = rows
                attributes["row_numbers"] = rows if order is None else rows[order]
            elif order is not None:
                # What is in memory is in the order of the rows, and must stand beside the files' own.
                places = np.argsort(order)
                source_rows = source_rows[places]
                cells |= {name: column.take(places) for name, column in cells.items() if name not in in_files}
        position = attributes["whole_position"]
        entry_position = attributes["entry_position"]
        attributes["whole_position"] = lambda row: position(int(source_rows[row]))
        attributes["entry_position"] = entry_position and (
            lambda row, entry: entry_position(int(source_rows[row]), entry)
        )
        return Table(attributes["name"], workspace, cells).changed(**attributes)

    def _relation(self, files: Sequence[Path], types: Sequence[str], workspace: Workspace) -> Relation:
        name = self.attributes["name"]
        if not files:
            nothing = "".join(f", NULL::{sql_type} AS c{index}" for index, sql_type in enumerate(types))
            return Relation(name, workspace, f"(SELECT 0::BIGINT AS row{nothing} LIMIT 0)", "row", 0)
        paths = ", ".join(literal(glob.escape(str(file))) for file in files)
        starts = offsets_of(np.array(self.sizes)).tolist()
        row = f"({starts}[file_index::BIGINT + 1] + file_row_number)"
        return Relation(name, workspace, f"read_parquet([{paths}], hive_partitioning = false)", row, starts[-1])
