"""The candidate under inspection: where its columns are, and how columns become a sheet."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from pytest_modeleval.core.arrays import Array, Ints, interleaved
from pytest_modeleval.core.errors import NotApplicable, shown
from pytest_modeleval.core.results import Sheet
from pytest_modeleval.engine.batch import Batch
from pytest_modeleval.sources.table import Table
from pytest_modeleval.spec.section import Columns
from pytest_modeleval.tasks.columns import select

_CELLS_PER_BLOCK = 200_000

NamedCells = tuple[str, Array]


@dataclass(frozen=True)
class SheetColumns:
    """A file's content, with a cell per example in each column. Without a header, the one column holds its text."""

    file_name: str
    header: Sequence[str] | None
    columns: Sequence[Array]

    @classmethod
    def joined(cls, parts: Sequence["SheetColumns"], positions: Sequence[Ints]) -> "SheetColumns":
        """A partition may lack the last columns, as when its lists are all short."""
        widest = max(parts, key=lambda part: len(part.columns))
        columns = [
            interleaved(
                [_objects(part, index, len(own)) for part, own in zip(parts, positions, strict=True)], positions
            )
            for index in range(len(widest.columns))
        ]
        return replace(widest, columns=columns)

    def sheet(self) -> Sheet:
        step = max(1, _CELLS_PER_BLOCK // len(self.columns))

        def rows() -> Iterator[Sequence[object]]:
            for start in range(0, len(self.columns[0]), step):
                yield from zip(*(plain(cells[start : start + step]) for cells in self.columns), strict=True)

        return Sheet(self.file_name, self.header, rows)


def _objects(part: SheetColumns, index: int, rows: int) -> Array:
    return np.fromiter(plain(part.columns[index]) if index < len(part.columns) else [None] * rows, object, rows)


class Subject:
    def __init__(self, batch: Batch, cutoffs: tuple[float, ...]) -> None:
        self.examples = batch.examples
        self.task = batch.task
        self.folder = batch.inputs.folder
        self.spec = batch.inputs.models[0].spec
        self.data, *self.baselines = batch.task.deciding(batch.shown, cutoffs)
        own = [table for table in self.examples.sources[:1] if table is not None]
        self._tables = [*own, self.examples.table]

    @cached_property
    def ids(self) -> list[str]:
        return self.examples.table.ids()

    def find(self, names: Columns, key: str) -> list[tuple[Table, str]]:
        """Each column or pattern, from the model's own table if that has it, else from the split."""
        found = []
        for name in [names] if isinstance(names, str) else names:
            table = next((table for table in self._tables if _has(table, name)), self._tables[0])
            reserved = dict.fromkeys(table.id_parts if "*" in name else (), "the id")
            found += [(table, column) for column in select(table, name, key, reserved).columns]
        return list(dict.fromkeys(found))

    def one(self, names: Columns, key: str) -> tuple[Table, str]:
        if len(found := self.find(names, key)) != 1:
            raise NotApplicable(f"it reads one column, but `{key}` names {len(found)}. Name one with `columns`.")
        return found[0]

    def list_column(self, named: Columns | None, keys: Sequence[str]) -> tuple[Table, str]:
        """The entry's column, or else that of the first of these keys which the predictions have."""
        if named is not None:
            return self.one(named, "columns")
        for key in keys:
            if (names := getattr(self.spec, key)) is not None:
                return self.one(names, f"predictions.{key}")
        own = self._tables[0]
        others = [column for column in own.columns if column not in own.id_parts]
        if column := own.find("prediction") or (len(others) == 1 and others[0]):
            return own, column
        example = next((column for column in others if own.is_list(column)), "name")
        raise NotApplicable(f"it needs a column of lists. Name it, as in `columns: {shown(example)}`.")

    def sheet(self, show: str, columns: Sequence[NamedCells]) -> SheetColumns:
        names, cells = zip(("id", np.array(self.ids, object)), *columns, strict=True)
        return SheetColumns(f"{show}.csv", list(names), cells)


def _has(table: Table, name: str) -> bool:
    if "*" in name:
        return bool(table.matching(name, exclude=table.id_parts))
    return table.find(name) is not None


def plain(cells: Array) -> list[object]:
    """As Python values, with None for masked cells. A float32 0.7 stays 0.7."""
    if cells.dtype == np.float32:
        cells = cells.astype(str).astype(float)
    return (cells + 0.0 if cells.dtype.kind == "f" else cells).tolist()
