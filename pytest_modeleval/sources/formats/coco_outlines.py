"""The masks and keypoints of COCO records. They are most of a file, so they are read only if they are judged."""

import re
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from functools import cached_property, partial
from typing import NamedTuple

import numpy as np

from pytest_modeleval.core.arrays import Array, Ints, concatenated
from pytest_modeleval.core.errors import InputError
from pytest_modeleval.sources.array_column import ArrayColumn
from pytest_modeleval.sources.column import Spelling
from pytest_modeleval.sources.images import KEYPOINTS, SEGMENTATION, RunLengths
from pytest_modeleval.sources.table import Table
from pytest_modeleval.sources.workspace import Workspace, blaming_file

_FILLED = {key: re.compile(rf'"{key}"\s*:\s*(?:\{{|\[\s*[-\[\d])') for key in (SEGMENTATION, KEYPOINTS)}


class Records(NamedTuple):
    """A file's list of annotations. `relation` gives it with these columns, as those types or as JSON."""

    relation: Callable[[Mapping[str, str]], str]
    outlines: Sequence[str]


def outlines_in(text: str) -> list[str]:
    return [key for key, filled in _FILLED.items() if filled.search(text)]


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
    return concatenated([_cells_of_shard(name, workspace, records, key) for records in shards])


def _cells_of_shard(name: str, workspace: Workspace, records: Records, key: str) -> Array:
    """Records that are all alike come without a parser in Python. Any others come as JSON, for the task to judge."""
    with suppress(InputError), blaming_file(name):
        if (cells := (_points if key == KEYPOINTS else _run_lengths)(workspace, records)) is not None:
            return cells
    with blaming_file(name):
        return workspace.arrays(f"SELECT coalesce({key}::VARCHAR, '') FROM {records.relation({key: 'JSON'})}")[0]


def _points(workspace: Workspace, records: Records) -> Array | None:
    relation = records.relation({KEYPOINTS: "DOUBLE[]"})
    (lists,) = workspace.arrays(f"SELECT {KEYPOINTS}::DOUBLE[] FROM {relation}")
    is_regular = not hasattr(lists, "mask") and len({(type(cell), len(cell)) for cell in lists}) == 1
    if not is_regular or hasattr(lists[0], "mask"):
        return None
    return np.concatenate(lists.tolist()).reshape(len(lists), len(lists[0]))


def _run_lengths(workspace: Workspace, records: Records) -> Array | None:
    kind = "STRUCT(size BIGINT[2], counts VARCHAR)"
    masks = f"(SELECT {SEGMENTATION}::{kind} AS mask FROM {records.relation({SEGMENTATION: kind})})"
    # No compressed text ends in a bracket, as a plain list of counts does.
    parts = workspace.arrays(
        "SELECT mask.size[1], mask.size[2], CASE WHEN NOT ends_with(mask.counts, ']') THEN mask.counts END FROM "
        f"{masks}"
    )
    if any(hasattr(part, "mask") for part in parts):
        return None
    return np.fromiter(map(RunLengths, *(part.tolist() for part in parts)), object, len(parts[0]))
