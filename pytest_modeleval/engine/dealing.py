"""Dealing the rows of every source into batches, so that an example and its predictions meet in one.

A piece is a Parquet file with each row's number in its source, its hashed `key`, and the used columns as c0, c1, ...
"""

import glob
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np

from pytest_modeleval.core.arrays import Ints
from pytest_modeleval.engine.sizing import used_columns, width_of
from pytest_modeleval.sources.opening import Sources
from pytest_modeleval.sources.shards import Shards
from pytest_modeleval.sources.sql_table import Field, SqlTable, reading
from pytest_modeleval.sources.table import Table
from pytest_modeleval.sources.workspace import Workspace, literal
from pytest_modeleval.spec.model import Dataset, Source

_NOT_DEALT = Field("error('in batches, only columns that the spec names can be read')::VARCHAR")


@dataclass(frozen=True)
class Origin:
    """How to read a source's files wherever they are reachable."""

    source: Source
    dataset: Dataset
    folder: Path
    headers: list[str]

    def open(self, file: str, workspace: Workspace) -> Table:
        sources = Sources(self.dataset, self.folder, workspace, self.headers)
        return sources.unfiltered(self.source.model_copy(update={"path": file}))


class Outline(NamedTuple):
    """One shard."""

    file: str
    name: str
    rows: int
    columns: list[str]
    used: list[str]
    width: int
    is_array: bool


@dataclass(frozen=True)
class Feed:
    """One source. `offsets` numbers the first row of each shard."""

    name: str
    origin: Origin
    shards: list[Outline]
    offsets: Ints

    @property
    def rows(self) -> int:
        return int(self.offsets[-1])

    def position(self, row: int) -> str:
        shard = int(np.searchsorted(self.offsets, row, "right")) - 1
        return f"{self.shards[shard].name}, row {row - self.offsets[shard] + 1}"


def outline(workspace: Workspace, _: list[Path], __: list[Path], origin: Origin, file: str) -> Outline:
    table = origin.open(file, workspace)
    used, width = used_columns(table, origin.headers), width_of(table, origin.headers)
    return Outline(file, table.name, len(table), table.columns, used, width, table.is_array)


def deal(
    workspace: Workspace, _: list[Path], pieces: list[Path], feed: Feed, shards: range, key: str | None
) -> list[int]:
    """Cut these shards into a piece per batch, by a column or else by row number. Returns each piece's rows."""
    table = Shards(feed.name, [feed.origin.open(feed.shards[index].file, workspace) for index in shards])
    used = [table.require(column, "this source") for column in feed.shards[0].used]
    number = f"(row + {feed.offsets[shards.start]})"
    hashed = f"hash({number})"
    if key:
        position = feed.shards[0].used.index(key)
        hashed = f"hash({SqlTable.text_of(f'c{position}', table.kind(used[position]))})"
    with reading(feed.name):
        query = f"SELECT * REPLACE ({number} AS row), {hashed} AS key FROM ({table.sql(used)})"
        return _partition(workspace, query, pieces)


def deal_again(
    workspace: Workspace, inputs: list[Path], pieces: list[Path], feeds: list[Feed], counts: list[int], key: str
) -> list[int]:
    """Move each example, with its predictions, to the batch of its value in another column of the split."""
    tables = [_scan(workspace, files) for files in by_feed(inputs, counts)]
    if tables[0] is None:
        return [0] * (len(pieces) // len(feeds))
    column = f"c{feeds[0].shards[0].used.index(key)}"
    kind = SqlTable(key, workspace, tables[0], {key: _fields(workspace, tables[0])[column]}).kind(key)
    moves = workspace.store(
        f"SELECT key, min(hash({SqlTable.text_of(column, kind)})) AS next_key FROM {tables[0]} GROUP BY key"
    )
    batches, sizes = len(pieces) // len(feeds), []
    for index, table in enumerate(tables):
        if table:
            moved = f"SELECT * EXCLUDE (key, next_key), coalesce(next_key, key) AS key FROM {table} LEFT JOIN {moves} USING (key)"  # noqa: E501
            sizes.append(_partition(workspace, moved, pieces[index * batches : (index + 1) * batches]))
    return sizes[0]


def by_feed(files: Sequence[Path], counts: Sequence[int]) -> list[list[Path]]:
    """The pieces that were written, of each source."""
    ends = np.cumsum(counts).tolist()
    return [list(filter(Path.exists, files[end - count : end])) for count, end in zip(counts, ends, strict=True)]


def _partition(workspace: Workspace, query: str, pieces: list[Path]) -> list[int]:
    folder = workspace.scratch_file()
    # With an open file per batch, small row groups keep the writers' buffers small.
    workspace.rows(f"SET partitioned_write_max_open_files = {len(pieces) + 1}")
    written = workspace.rows(
        f"COPY (SELECT *, key % {len(pieces)} AS batch FROM ({query})) TO {literal(str(folder))} "
        "(FORMAT parquet, PARTITION_BY batch, COMPRESSION lz4, DICTIONARY_SIZE_LIMIT 1024, ROW_GROUP_SIZE 32768, RETURN_STATS)"  # noqa: E501
    )
    sizes = [0] * len(pieces)
    for file, rows, *_ in written:
        batch = int(Path(file).parent.name.removeprefix("batch="))
        assert not sizes[batch]
        sizes[batch] = rows
        Path(file).rename(pieces[batch])
    return sizes


def _scan(workspace: Workspace, files: Sequence[Path]) -> str | None:
    paths = [glob.escape(str(file)) for file in files]
    return f"read_parquet({workspace.bind(paths)}, hive_partitioning = false, union_by_name = true)" if files else None


def _fields(workspace: Workspace, relation: str) -> dict[str, Field]:
    return {name: Field(name, stored) for name, stored, *_ in workspace.rows(f"DESCRIBE FROM {relation}")}


class Dealt(SqlTable):
    """A source's rows in one batch, in their order. It lists all of the source's columns, but holds the used ones."""

    def __init__(self, feed: Feed, files: Sequence[Path], workspace: Workspace) -> None:
        first = feed.shards[0]
        nothing = "".join(f", NULL::VARCHAR AS c{index}" for index in range(len(first.used)))
        scan = _scan(workspace, files) or f"(SELECT 0 AS row, 0 AS key{nothing} LIMIT 0)"
        self._stored = workspace.store(f"SELECT * EXCLUDE (key) FROM {scan} ORDER BY row")
        stored = _fields(workspace, self._stored)
        used = {column: stored[f"c{index}"] for index, column in enumerate(first.used)}
        fields = {column: used.get(column, _NOT_DEALT) for column in first.columns}
        super().__init__(feed.name, workspace, self._stored, fields, is_array=first.is_array)
        self._feed = feed

    def numbers_in_source(self, rows: Ints) -> Ints:
        return self.workspace.arrays(f"SELECT row FROM {self._stored}")[0][rows]

    def position(self, row: int) -> str:
        return self._feed.position(int(self.numbers_in_source(np.array([row]))[0]))

    def ids(self, rows: Ints | None = None) -> list[str]:
        if self.id_column:
            return super().ids(rows)
        return [str(row + 1) for row in self.numbers_in_source(np.arange(len(self)) if rows is None else rows).tolist()]
