"""Running a model on a split, to get the table that a predictions file would hold."""

import json
from collections.abc import Callable, Iterator, Mapping
from copy import deepcopy
from dataclasses import dataclass
from functools import partial
from time import perf_counter
from typing import Any

import numpy as np

from pytest_modeleval.core.arrays import Array, concatenated
from pytest_modeleval.core.errors import InputError, counted
from pytest_modeleval.core.progress import progress
from pytest_modeleval.core.results import Sheet
from pytest_modeleval.core.user_code import blaming
from pytest_modeleval.live.features import ShownColumn, features_of
from pytest_modeleval.live.outputs import columns_of
from pytest_modeleval.sources.building import from_arrays
from pytest_modeleval.sources.formats import Format
from pytest_modeleval.sources.table import CALL_SECONDS, Table
from pytest_modeleval.sources.values.text import folded
from pytest_modeleval.spec.document import Document
from pytest_modeleval.spec.model import Dataset, Predictions
from pytest_modeleval.spec.section import names_in
from pytest_modeleval.tasks.base import Task
from pytest_modeleval.tasks.importing import imported

BATCH_SIZE = 256
_ROWS_PER_WRITE = 4096


@dataclass(frozen=True)
class LiveModel:
    """With `is_shared`, both models read their own columns from its result. `is_timed` adds `call_seconds`."""

    role: str
    spec: Predictions
    document: Document
    is_shared: bool
    is_timed: bool

    @property
    def name(self) -> str:
        call = self.spec.call
        return call if isinstance(call, str) else getattr(call, "__qualname__", type(call).__name__)

    def run(self, task: Task[Any, Any], dataset: Dataset, split: Table, split_format: Format) -> Table:
        """The model's outputs beside the split's ids, so that it is matched and checked as its saved copy will be."""
        table, shown_columns = task.model_inputs(split, dataset)
        features = features_of(
            table,
            [c for c in shown_columns if c not in split_format.answer_columns],
            split_format,
            names_in(dataset.label),
        )
        location = (self.role, "call")
        folder = self.document.origin(location).folder
        error = partial(self.document.error, location)
        with imported(self.spec.call, ".".join(location), folder, split.workspace, error) as function:
            columns, seconds = self._in_batches(task, function, features, table)
        keys = [*table.named(names_in(dataset.query)), *table.id_parts]
        added = {key: table.stored(key) if table.kind(key) == "integer" else table.texts(key) for key in keys}
        if self.is_timed:
            added[CALL_SECONDS] = seconds
        returned = set(map(folded, columns))
        columns = {key: values for key, values in added.items() if folded(key) not in returned} | columns
        return from_arrays(f"the output of {self.name}", split.workspace, columns)

    def _in_batches(
        self, task: Task[Any, Any], function: Callable[..., Any], features: Mapping[str, ShownColumn], table: Table
    ) -> tuple[dict[str, Array], Array]:
        """The outputs, and each example's share of its batch's time."""
        total = len(table)
        size = self.spec.batch_size or BATCH_SIZE
        batches: list[dict[str, Array]] = []
        seconds = np.empty(total)
        with progress(f"Running {self.name}", total) as advance:
            for start in range(0, total, size):
                count = min(size, total - start)
                # Copies, since a model may write to its input.
                batch = {name: deepcopy(values[start : start + count]) for name, values in features.items()}
                where = f"on {counted(count, 'row')} from row {start + 1:,} of {table.name}"
                began = perf_counter()
                with blaming(f"The model {self.name}", where):
                    returned = function(batch)
                try:
                    batches.append(columns_of(returned, count, self.spec, self.is_shared))
                except InputError as error:
                    raise InputError(f"The model {self.name}, {where}, {error}") from error.__cause__
                # Fetching the outputs counts, since a GPU finishes its work only then.
                seconds[start : start + count] = (perf_counter() - began) / count
                batches[-1] = {name: task.compacted(name, values) for name, values in batches[-1].items()}
                if batches[-1].keys() != batches[0].keys():
                    raise InputError(
                        f"The model {self.name}, {where}, returned other keys than for its first batch. "
                        "Return the same keys every time."
                    )
                advance(count)
        return {name: concatenated([batch[name] for batch in batches]) for name in batches[0]}, seconds


def saved_outputs(role: str, table: Table) -> Sheet:
    """As JSON Lines, which keep every digit and every id: a report's CSV would quote text that starts with `-`."""
    columns = {name: table.stored(name) for name in table.columns}
    total = len(table)
    encode = json.JSONEncoder(default=_as_json, separators=(",", ":")).encode

    def lines() -> Iterator[tuple[str]]:
        for start in range(0, total, _ROWS_PER_WRITE):
            cells = [values[start : start + _ROWS_PER_WRITE].tolist() for values in columns.values()]
            yield from ((encode(dict(zip(columns, row, strict=True))),) for row in zip(*cells, strict=True))

    return Sheet(f"{role}.jsonl", None, lines)


def _as_json(cell: Any) -> Any:
    if isinstance(cell, set | frozenset):
        return sorted(cell, key=str)
    if isinstance(cell, bytes):
        return cell.decode(errors="replace")
    return cell.tolist() if hasattr(cell, "tolist") else str(cell)
