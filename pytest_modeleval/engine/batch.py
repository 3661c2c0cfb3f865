"""One partition's examples, and all that is made of them. Each piece of evidence and each tally is made once."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from pytest_modeleval.core.arrays import Bools, Floats, Hashes, Ints, mix
from pytest_modeleval.core.errors import InputError, NotApplicable
from pytest_modeleval.core.memo import once
from pytest_modeleval.engine.slices import WHOLE, Bins, SliceKey, Slices, View, own_slices, slice_labels
from pytest_modeleval.metrics.nested import NestedMeans
from pytest_modeleval.metrics.registry import Request
from pytest_modeleval.metrics.tally import Evidence, Grouping
from pytest_modeleval.sources.digests import id_digests, number_digests
from pytest_modeleval.sources.labels import Labels
from pytest_modeleval.sources.table import Table
from pytest_modeleval.tasks import task_named
from pytest_modeleval.tasks.aggregates import aggregated_column, column_name, column_numbers, samples_per_row
from pytest_modeleval.tasks.base import Examples, Schema
from pytest_modeleval.tasks.further_columns import amounts_in, typed_cells
from pytest_modeleval.tasks.inputs import Inputs
from pytest_modeleval.tasks.pass_at_k import Samples


@dataclass(frozen=True, eq=False)
class Job:
    """What every partition is told. It has no `schema` while that is being resolved.

    The examples whose numbers are `dropped` get a weight of 0. `digests_as_written` is for older snapshots.
    `constant` is what `Task.best_constant` has learned, if that is the baseline.
    """

    task: str
    bins: Bins
    schema: Schema | None = None
    dropped: Ints | None = None
    digests_as_written: bool = False
    constant: Any = None


class EvidenceKey(NamedTuple):
    """Metrics with equal keys share their evidence."""

    function: Callable[..., Evidence]
    arguments: tuple[float | None, ...]
    column: str | None
    further_columns: tuple[str, ...]
    compares_models: bool

    @classmethod
    def of(cls, request: Request, per_class: bool = False) -> "EvidenceKey":
        metric = request.metric
        function = request.evidence_function(per_class)
        return cls(function, request.evidence_arguments, metric.column, metric.further_columns, metric.compares_models)


class Batch:
    """Nothing is read before it is asked for."""

    def __init__(self, inputs: Inputs, job: Job) -> None:
        if job.digests_as_written:
            inputs = replace(inputs, split=inputs.split.changed(digests_as_written=True))
        self.inputs = inputs
        self.job = job
        self.task = task_named(job.task)
        self.memo: dict[object, Any] = {}

    @cached_property
    def table(self) -> Table:
        return self.task.example_table(self.inputs)

    @cached_property
    def examples(self) -> Examples[Any]:
        # The examples are kept with the inputs, which serve the measurements without leaks too. So is a fault.
        memo = self.inputs.memo
        if Examples not in memo:
            try:
                memo[Examples] = self._read()
            except InputError as error:
                memo[Examples] = error
        if isinstance(examples := memo[Examples], InputError):
            raise examples
        if self.job.dropped is None:
            return examples
        return replace(examples, weights=self._without_dropped(examples.table, examples.weights))

    def _without_dropped(self, table: Table, weights: Floats | None) -> Floats | None:
        if self.job.dropped is None:
            return weights
        return ~np.isin(table.numbers_of(), self.job.dropped) * (1.0 if weights is None else weights)

    @once
    def weights(self, column: str | None) -> Floats | None:
        """A gate's own, or else the examples'."""
        if column is None:
            return self.examples.weights
        return self._without_dropped(self.table, amounts_in(self.table, column, "a gate's `weight`"))

    def _read(self) -> Examples[Any]:
        examples = self.task.read(self.inputs, self.job.schema)
        if self.job.constant is None:
            return examples
        candidate, _, *further = examples.models
        return replace(examples, models=[candidate, self.task.answering(candidate, self.job.constant), *further])

    @cached_property
    def shown(self) -> Examples[Any]:
        """With only the first run of each model, which is the one that charts and lists of examples show."""
        return replace(self.examples, models=self.examples.models[: len(self.inputs.runs)])

    def slice_source(self, name: str) -> Table:
        """The examples' table, or the candidate's if only that has the column."""
        if self.table.find(name) or not self.examples.sources or self.examples.sources[0] is None:
            return self.table
        return self.examples.sources[0]

    def slice_labels(self, name: str) -> Labels:
        return slice_labels(self.slice_source(name), name, self.job.bins)

    @once
    def own_slices(self, view: View) -> tuple[list[SliceKey], Ints]:
        return own_slices(view, self.slice_labels, self.table)

    @once
    def grouping(self, slices: Slices) -> Grouping:
        if slices.view == WHOLE:
            return Grouping(weights=self.examples.weights)
        keys, index = self.own_slices(slices.view)
        if keys != slices.keys:
            numbers = {key: number for number, key in enumerate(slices.keys)}
            index = np.array([*map(numbers.__getitem__, keys), len(numbers)])[index]
        return Grouping(index, slices.count, self.weights(slices.view.weight))

    def inside(self, slices: Slices) -> Bools:
        """Which examples the view keeps."""
        index = self.grouping(slices).index
        return np.ones(len(self.table), bool) if index is None else index < len(slices.keys)

    def groups(self) -> Labels | None:
        name = self.inputs.dataset.group
        return None if name is None else self.table.labels(self.table.require(name, "`dataset.group`"))

    @once
    def evidence(self, key: EvidenceKey, model: int) -> Any:
        data = self.examples.models[model] if key.column is None else self.aggregated(key.column, model)
        further: dict[str, Any] = {}
        if key.further_columns:
            further["cells"] = [typed_cells(self.table, name) for name in key.further_columns]
        if key.compares_models:
            further["baselines"] = [self.examples.models[run] for run in self.inputs.runs[1]]
        return key.function(data, *key.arguments, **further)

    @once
    def evidence_within(self, key: EvidenceKey, model: int, slices: Slices) -> Any:
        """Where a group's examples count together, those in different slices do not."""
        evidence = self.evidence(key, model)
        if isinstance(evidence, NestedMeans):
            return evidence.within(self.grouping(slices))
        if not isinstance(evidence, Samples):
            return evidence
        source = self.examples.sources[model] if self.examples.sources else None
        drawn = samples_per_row(source or self.table, str(key.column))
        return evidence.by_task(drawn, self.table, self.groups(), self.grouping(slices), self.inside(slices))

    def aggregated(self, expression: str, model: int) -> Floats:
        """From the model's own table, where the task has one with a row per example."""
        table = self.examples.sources[model] if self.examples.sources else self.table
        name = column_name(expression)
        if table is None:
            raise NotApplicable(f"{self.inputs.models[model].table.name} lacks some of the examples. Add them there.")
        if not aggregated_column(table, expression) and (model or self.table.find(name)):
            raise NotApplicable(
                f"{table.name} has no column {name!r}. An aggregate reads the model's own columns, so add it "
                "there; gate a column of the split in a spec without `predictions`."
            )
        return column_numbers(table, expression)

    @once
    def digests(self) -> Hashes:
        """A hash of each example's id, truth and weight."""
        examples = self.examples
        table = examples.table
        absent = np.zeros(len(examples), np.uint64)
        return mix(
            # A series' truth is hashed with its name and its times, in whichever way those are written.
            id_digests(table, table.id_column) if table.id_column and not self.task.has_series else absent,
            examples.truth_digests(),
            absent if examples.weights is None else number_digests(examples.weights),
        )
