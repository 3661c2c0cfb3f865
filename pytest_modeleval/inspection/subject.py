"""The candidate under inspection: where its columns are, and how columns become a sheet."""

from collections.abc import Iterator, Sequence
from functools import cached_property

import numpy as np

from pytest_modeleval.core.arrays import Array
from pytest_modeleval.core.errors import NotApplicable, shown
from pytest_modeleval.core.results import Sheet
from pytest_modeleval.engine.measurements import Measurements
from pytest_modeleval.sources.table import Table
from pytest_modeleval.spec.model import Columns
from pytest_modeleval.tasks.columns import select

_CELLS_PER_BLOCK = 200_000

Column = tuple[str, Array]


class Subject:
    def __init__(self, measurements: Measurements) -> None:
        self.examples, self.folder = measurements.examples, measurements.inputs.folder
        self.data, self.spec = self.examples.models[0], measurements.inputs.models[0].spec
        own = [table for table in self.examples.sources[:1] if table is not None]
        self._tables = [*own, self.examples.table]

    @cached_property
    def ids(self) -> list[str]:
        return self.examples.ids()

    def find(self, names: Columns, key: str) -> list[tuple[Table, str]]:
        """Each column or pattern, from the model's own table if that has it, else from the split."""
        found = []
        for name in [names] if isinstance(names, str) else names:
            table = next((table for table in self._tables if _has(table, name)), self._tables[0])
            reserved = {table.id_column: "the id"} if table.id_column and "*" in name else {}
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
        others = [column for column in own.columns if column != own.id_column]
        if column := own.find("prediction") or (len(others) == 1 and others[0]):
            return own, column
        example = next((column for column in others if own.is_list(column)), "name")
        raise NotApplicable(f"it needs a column of lists. Name it, as in `columns: {shown(example)}`.")

    def sheet(self, show: str, columns: Sequence[Column]) -> Sheet:
        ids, step = self.ids, max(1, _CELLS_PER_BLOCK // len(columns))

        def rows() -> Iterator[Sequence[object]]:
            for start in range(0, len(ids), step):
                block = slice(start, start + step)
                yield from zip(ids[block], *(plain(cells[block]) for _, cells in columns), strict=True)

        return Sheet(f"{show}.csv", ["id", *(name for name, _ in columns)], rows)


def _has(table: Table, name: str) -> bool:
    if "*" in name:
        return bool(table.matching(name, exclude=[table.id_column]))
    return table.find(name) is not None


def plain(cells: Array) -> list[object]:
    """As Python values, with None for masked cells. A float32 0.7 stays 0.7."""
    if cells.dtype == np.float32:
        cells = cells.astype(str).astype(float)
    return (cells + 0.0 if cells.dtype.kind == "f" else cells).tolist()
