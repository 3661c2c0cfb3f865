"""The one pass over the pixels, in which each image's maps become its confusion counts."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from pytest_modeleval.core.arrays import Array, Ints, in_threads
from pytest_modeleval.core.errors import InputError, shown
from pytest_modeleval.core.memo import once
from pytest_modeleval.core.progress import progress
from pytest_modeleval.sources.array_column import ArrayColumn
from pytest_modeleval.sources.formats import Format
from pytest_modeleval.sources.paths import resolved
from pytest_modeleval.sources.pictures import MAP_EXTENSIONS, MapFault
from pytest_modeleval.sources.table import HIDDEN, Table
from pytest_modeleval.spec.source import Source
from pytest_modeleval.tasks.columns import model_outputs, truth_column
from pytest_modeleval.tasks.inputs import Inputs
from pytest_modeleval.tasks.segmentation.maps import Counted, TrueMap, located, map_in

# The split's column of `Counted`.
COUNTS = HIDDEN + "counts"
_IMAGES_PER_TASK = 8
# numpy keeps the interpreter's lock for most of the work on smaller maps.
_FEWEST_PIXELS_FOR_THREADS = 50_000


@dataclass(frozen=True, eq=False)
class MapColumn:
    """The truth's maps or a model's, in the order of the examples. Paths start from the first folder that has them."""

    table: Table
    cells: Array
    folders: Sequence[Path]
    has_files: bool

    @classmethod
    def of(
        cls, table: Table, column: str, source_format: Format, sources: Sequence[Source], folder: Path
    ) -> "MapColumn":
        cells = table.stored(column) if isinstance(table.cells[column], ArrayColumn) else table.texts(column)
        if source_format.is_file_per_image:
            return cls(table, cells, [folder], True)
        beside = [resolved(source.path, folder).parent for source in sources if source.path]
        return cls(table, cells, [*beside, folder], False)

    def __getitem__(self, row: int) -> Array:
        return map_in(self.cells[row], self.folders)

    def listed_files(self) -> list[Path]:
        """Those that a table names. A folder of maps is a source in its own right."""
        paths = () if self.has_files else (cell for cell in self.cells if isinstance(cell, str | Path))
        return [located(path, self.folders) for path in paths if str(path).lower().endswith(MAP_EXTENSIONS)]

    def error(self, row: int, problem: str) -> InputError:
        if self.has_files:
            return InputError(f"{self.table.position(row)} {problem}")
        cell = self.cells[row]
        return InputError(
            f"{self.table.place(row)}: {shown(cell, 120) if isinstance(cell, str | Path) else 'the map'} {problem}"
        )


@once
def map_columns(inputs: Inputs) -> list[MapColumn]:
    """The truth's, then each model's."""
    split = inputs.split
    own = [s for s in inputs.dataset.splits.values() if s.path and Path(s.path).name == Path(split.name).name][:1]
    columns = [MapColumn.of(split, truth_column(inputs), inputs.format, own, inputs.folder)]
    for outputs in model_outputs(inputs):
        if outputs.key:
            raise InputError(
                f"segmentation takes maps of class indexes, not `{outputs.role}.{outputs.key}`. Take the argmax, and "
                "give it as `label`."
            )
        model = outputs.model
        sources = own if model.in_split else [model.spec]
        columns.append(MapColumn.of(outputs.table, str(outputs.decision_column), model.format, sources, inputs.folder))
    return columns


class _Faulty(Exception):
    """A column, a row and a problem. The message is worded outside the threads, since that queries the table."""


@contextmanager
def _blaming(column: MapColumn, row: int) -> Iterator[None]:
    try:
        yield
    except MapFault as fault:
        raise _Faulty(column, row, str(fault)) from None


def with_counts(inputs: Inputs) -> Inputs:
    """Only as many images as there are threads are in memory at once."""
    truth, *models = map_columns(inputs)
    total = len(inputs.split)

    def count(row: int) -> Counted:
        with _blaming(truth, row):
            true_map = TrueMap(truth[row])
        confusions = []
        for model in models:
            with _blaming(model, row):
                confusions.append(true_map.confusion(model[row]))
        advance(1)
        return Counted(true_map.digest, confusions)

    def count_some(rows: Ints) -> list[Counted]:
        return list(map(count, rows.tolist()))

    try:
        with progress(f"Reading the label maps of {inputs.split.name}", total, "image") as advance:
            first = count(0)
            pixels = int(first.models[0][2].sum())
            tasks = np.array_split(np.arange(1, total), min(total, max(total // _IMAGES_PER_TASK, _IMAGES_PER_TASK)))
            parts = in_threads(count_some, tasks, total * pixels if pixels >= _FEWEST_PIXELS_FOR_THREADS else 0)
    except _Faulty as faulty:
        raise MapColumn.error(*faulty.args) from None
    split = inputs.split
    counts = np.empty(len(split.whole), object)
    counts[slice(None) if split.selection is None else split.selection] = [first, *(c for part in parts for c in part)]
    split = split.with_column(COUNTS, ArrayColumn(counts))
    models_given = [replace(model, table=split) if model.in_split else model for model in inputs.models]
    return replace(inputs, split=split, models=models_given, original=inputs)
