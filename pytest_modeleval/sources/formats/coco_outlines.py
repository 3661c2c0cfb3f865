"""The masks and keypoints of COCO records. They are most of a file, so they are fetched only if they are judged."""

import re
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from functools import cached_property, partial
from typing import NamedTuple

import numpy as np

from pytest_modeleval.core.arrays import Array, Ints
from pytest_modeleval.core.errors import InputError
from pytest_modeleval.sources.array_column import ArrayColumn
from pytest_modeleval.sources.column import Spelling
from pytest_modeleval.sources.images import KEYPOINTS, RUN_LENGTHS, SEGMENTATION
from pytest_modeleval.sources.table import Table
from pytest_modeleval.sources.workspace import Workspace, blaming_file

_FILLED = {key: re.compile(rf'"{key}"\s*:\s*(?:\{{|\[\s*[-\[\d])') for key in (SEGMENTATION, KEYPOINTS)}
_USUAL_TYPES = {SEGMENTATION: "STRUCT(size BIGINT[2], counts VARCHAR)", KEYPOINTS: "DOUBLE[]"}


class Records(NamedTuple):
    """A file's list of annotations. `relation` gives it with these columns and types."""

    relation: Callable[[Mapping[str, str]], str]
    outlines: Sequence[str]


def outlines_in(text: str) -> list[str]:
    return [key for key, filled in _FILLED.items() if filled.search(text)]


def parsed_once(records: Records, types: Mapping[str, str], name: str, workspace: Workspace) -> Records:
    """A model's outlines are there to be judged, so DuckDB keeps them beside the other columns if they are usual."""
    if not records.outlines:
        return records
    kept = {**types, **{key: _USUAL_TYPES[key] for key in records.outlines}}
    with suppress(InputError), blaming_file(name):
        table = workspace.store(f"FROM {records.relation(kept)}")
        return Records(
            lambda asked: table if asked.items() <= kept.items() else records.relation(asked), records.outlines
        )
    return records


class _Deferred(ArrayColumn):
    def __init__(self, length: int, load: Callable[[], Array]) -> None:
        self.kind = "list"
        self.spelling = Spelling()
        self._length = length
        self._load = load

    @cached_property
    def array(self) -> Array:  # type: ignore[override]
        return self._load()

    def __len__(self) -> int:
        return self._length

    def take(self, rows: Ints) -> ArrayColumn:
        return ArrayColumn(self.array[rows])


def with_outlines(table: Table, shards: Sequence[Records]) -> Table:
    """The new columns are not listed, so only a task that asks for them has them read."""
    keys = {key for records in shards for key in records.outlines}
    loaders = {key: partial(_cells, table.name, table.workspace, shards, key) for key in keys}
    return table.changed(cells=table.cells | {key: _Deferred(len(table), load) for key, load in loaders.items()})


def _cells(name: str, workspace: Workspace, shards: Sequence[Records], key: str) -> Array:
    """Records that are all alike come as arrays. Any others come as JSON, for the task to judge one by one."""

    def typed(kind: str) -> str:
        queries = (f"SELECT {key}::{kind} AS cell FROM {records.relation({key: kind})}" for records in shards)
        return f"({' UNION ALL '.join(queries)})"

    with suppress(InputError), blaming_file(name):
        if (cells := (_points if key == KEYPOINTS else _run_lengths)(workspace, typed(_USUAL_TYPES[key]))) is not None:
            return cells
    with blaming_file(name):
        return workspace.arrays(f"SELECT coalesce(cell::VARCHAR, '') FROM {typed('JSON')}")[0]


def _points(workspace: Workspace, cells: str) -> Array | None:
    (lists,) = workspace.arrays(f"FROM {cells}")
    # A list with a null in it comes as a masked array.
    if hasattr(lists, "mask") or set(map(type, lists)) != {np.ndarray} or len(set(map(len, lists))) > 1:
        return None
    return np.concatenate(lists.tolist()).reshape(len(lists), len(lists[0]))


def _run_lengths(workspace: Workspace, cells: str) -> Array | None:
    # No compressed text ends in a bracket, as a plain list of counts does.
    counts = "CASE WHEN NOT ends_with(cell.counts, ']') THEN cell.counts END"
    parts = workspace.arrays(f"SELECT cell.size[1], cell.size[2], {counts} FROM {cells}")
    return None if any(hasattr(part, "mask") for part in parts) else np.asarray(np.rec.fromarrays(parts, RUN_LENGTHS))
