"""A spec's metric values. Each piece of evidence and each tally is made once, whoever asks for it."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, TypeVar

import numpy as np

from pytest_modeleval.core.arrays import Array, Floats, Hashes, Ints, mix
from pytest_modeleval.core.errors import InputError, NotApplicable
from pytest_modeleval.core.figures import Figure
from pytest_modeleval.core.results import MetricValue
from pytest_modeleval.engine.slices import WHOLE, Slicer, Slices, View
from pytest_modeleval.metrics.registry import Request
from pytest_modeleval.metrics.sums import Terms
from pytest_modeleval.metrics.tally import Evidence, Grouping, Tally
from pytest_modeleval.sources.table import Table, digest
from pytest_modeleval.tasks.aggregates import column_name, column_numbers
from pytest_modeleval.tasks.base import Examples, Inputs, Summary, Task
from pytest_modeleval.tasks.columns import number_digests
from pytest_modeleval.tasks.worse import Worse

MAX_CLASS_SLICES = 20_000_000

Kept = TypeVar("Kept")
# The kind of thing that is made once, then what tells it from others of its kind.
Key = tuple[Any, ...]
ValueKey = tuple[str, str | None, tuple[tuple[str, str], ...]]


def key_of(metric: str, class_name: str | None, slice_values: dict[str, str]) -> ValueKey:
    return metric, class_name, tuple(sorted(slice_values.items()))


@dataclass(frozen=True)
class Measured:
    """A metric on a view. `cells` holds each row's slice index and class index (0 for an overall value)."""

    rows: list[MetricValue]
    cells: list[tuple[int, int]]
    no_baseline: str | None


class Measurements:
    def __init__(self, inputs: Inputs, examples: Examples[Any], bins: dict[str, list[float]]) -> None:
        self.inputs, self.examples, self._bins = inputs, examples, bins
        self.slicer = Slicer([examples.table, *filter(None, examples.sources[:1])], bins)
        self.rows: dict[ValueKey, MetricValue] = {}
        # Figures that were drawn where the examples were, if that is not here.
        self.drawn: list[Figure] | None = None
        self._kept: dict[Key, Any] = {}

    def once(self, key: Key, make: Callable[[], Kept]) -> Kept:
        if key not in self._kept:
            self._kept[key] = make()
        return self._kept[key]

    def without(self, dropped: Ints) -> "Measurements":
        """The same measurements as if these examples were not there."""
        weights = np.ones(len(self.examples)) if self.examples.weights is None else self.examples.weights.copy()
        weights[dropped] = 0
        return Measurements(self.inputs, replace(self.examples, weights=weights), self._bins)

    def slices(self, view: View) -> Slices:
        return self.once(("slices", view), lambda: self._slices(view))

    def _slices(self, view: View) -> Slices:
        return self.slicer.slices(view)

    def default_metrics(self, task: Task[Any]) -> list[Request]:
        names = self.once(("defaults",), lambda: [request.name for request in task.default_metrics(self.examples)])
        return list(map(task.metrics.request, names))

    def summary(self, task: Task[Any]) -> Summary | None:
        return self.once(("summary",), lambda: task.summary(self.examples))

    def worse(self) -> Worse | None:
        return self.once(("worse",), lambda: Worse.of(self.examples))

    def grouping(self, view: View) -> Grouping:
        slices, classes = self.slices(view), len(self.examples.classes or ())
        if slices.count * classes > MAX_CLASS_SLICES:
            raise InputError(
                f"{slices.count:,} slices by {', '.join(view.by)} times {classes:,} classes is over the limit of "
                f"{MAX_CLASS_SLICES:,}. Slice by a coarser column."
            )
        return self.once(("grouping", view), lambda: Grouping(slices.index, slices.count, self.examples.weights))

    def groups(self) -> Ints | None:
        """Each example's `dataset.group`, numbered in the order of their names."""
        name, table = self.inputs.dataset.group, self.examples.table
        return self.once(
            ("groups",), lambda: table.labels(table.require(name, "`dataset.group`")).codes if name else None
        )

    def evidence(self, request: Request, model: int, per_class: bool = False) -> Evidence:
        if not request.metric.weighted and self.inputs.dataset.weight:
            raise NotApplicable("it cannot use weights. Remove `dataset.weight`, or choose another metric.")
        function, column = request.evidence_function(per_class), request.metric.column

        def make() -> Evidence:
            data = self.examples.models[model] if column is None else self._column(column, model)
            return function(data, *request.evidence_arguments)

        return self.once(("evidence", function, request.evidence_arguments, column, model), make)

    def tally(self, request: Request, model: int, view: View = WHOLE, per_class: bool = False) -> Tally:
        def make() -> Tally:
            evidence = self.evidence(request, model, per_class)
            return self.once(("tally of", id(evidence), view), lambda: evidence.tally(self.grouping(view)))

        return self.once(("tally", request.name, per_class, model, view), make)

    def values(self, request: Request, model: int, view: View, per_class: bool) -> Floats:
        """Of shape (groups, classes), or (groups, 1) for the overall value."""
        values = request.compute(self.tally(request, model, view, per_class), per_class)
        return values if per_class else values[:, None]

    def measure(self, request: Request, view: View = WHOLE, per_class: bool = False) -> Measured:
        """The values, which also join `rows`. Raises `NotApplicable` if the candidate's inputs do not allow them."""
        return self.once(("measured", request.name, view, per_class), lambda: self._measure(request, view, per_class))

    def _measure(self, request: Request, view: View, per_class: bool) -> Measured:
        keys, classes, name = self.slices(view).keys, self.examples.classes, request.name
        values = self.values(request, 0, view, per_class)
        baseline, no_baseline = (
            np.full(values.shape, np.nan),
            self.once(("shared", request.metric.column), lambda: self._shared_column(request)),
        )
        if len(self.examples.models) > 1 and not no_baseline:
            try:
                baseline = self.values(request, 1, view, per_class)
            except NotApplicable as reason:
                no_baseline = str(reason)
        support = self._support(request, view, per_class)
        listed = np.ones(values.shape, bool)
        listed[len(keys) :] = False
        if per_class and classes:
            listed[:, list(classes.ignored)] = False
            listed &= (view == WHOLE) | (self.class_counts(view) > 0) | ~np.isnan(values)
        cells = list(zip(*(axis.tolist() for axis in np.nonzero(listed)), strict=True))
        rows = []
        for (group, column), value, old, count in zip(
            cells, _optional(values[listed]), _optional(baseline[listed]), support[listed].tolist(), strict=True
        ):
            row = MetricValue(
                name, classes.names[column] if per_class and classes else None, keys[group], value, old, count
            )
            rows.append(self.rows.setdefault(key_of(name, row.class_name, row.slice), row))
        return Measured(rows, cells, no_baseline)

    def _counted(self, terms: Terms, view: View) -> Ints:
        """An example of weight 0 is as good as absent."""
        weights = self.examples.weights
        grouping = replace(self.grouping(view), weights=None if weights is None or weights.all() else weights > 0)
        return terms.total(grouping, len(self.examples)).astype(np.int64)

    def example_counts(self, view: View) -> Ints:
        return self.once(("examples", view), lambda: self._counted(Terms(), view))

    def class_counts(self, view: View) -> Ints:
        return self.once(("classes", view), lambda: self._counted(self.examples.class_support or Terms(), view))

    def _support(self, request: Request, view: View, per_class: bool) -> Ints:
        examples = self.example_counts(view)[:, None]
        if request.metric.two_sided:
            rarer = np.minimum(self.class_counts(view), examples - self.class_counts(view))
            return rarer if per_class else rarer.max(1, keepdims=True)
        if per_class:
            return self.class_counts(view)
        if request.metric.class_evidence is None:
            return examples
        # The bare name stands for a binary task's positive class; specificity rests on the other.
        positive = self.once(("positive",), lambda: [self.examples.models[0].positive])
        positives = self.class_counts(view)[:, positive]
        return examples - positives if request.metric.name == "specificity" else positives

    def _source(self, expression: str, model: int) -> Table:
        """The model's own table if that has the column, else the split."""
        own = self.examples.sources[model] if self.examples.sources else None
        name = column_name(expression)
        return (
            own if own is not None and (own.find(name) or not self.examples.table.find(name)) else self.examples.table
        )

    def _column(self, expression: str, model: int) -> Floats:
        table = self._source(expression, model)
        if model and not table.find(column_name(expression)):
            raise NotApplicable(f"{table.name} has no column {column_name(expression)!r}. Add it there.")
        return self.once(("column", expression, id(table)), lambda: column_numbers(table, expression))

    def _shared_column(self, request: Request) -> str | None:
        """Why an aggregate cannot differ between the models, if so."""
        if (expression := request.metric.column) is None:
            return None
        models = self.inputs.models
        borrowed = any(
            self._source(expression, index) is self.examples.table and not model.in_split
            for index, model in enumerate(models)
        )
        if borrowed or (len(models) > 1 and models[0].table is models[1].table):
            return "its column is not in a source of each model's own. Put it in each model's predictions file."
        return None

    def example_digests(self) -> Hashes:
        """A hash of each example's id, truth and weight."""
        examples, table = self.examples, self.examples.table
        absent = np.zeros(len(examples), np.uint64)
        return self.once(
            ("digests",),
            lambda: mix(
                table.id_digests(table.id_column) if table.id_column else absent,
                examples.truth_digests(),
                absent if examples.weights is None else number_digests(examples.weights),
            ),
        )

    def fingerprint(self, slice_column: str | None = None) -> str:
        """Of the examples, or of their values in a slice column. A sum of hashes ignores the order of the rows."""

        def total() -> int:
            digests = self.example_digests()
            if slice_column is not None:
                labels = self.slicer.labels(slice_column)
                digests = mix(digests, np.array(list(map(digest, labels.names)), np.uint64)[labels.codes])
            return int(digests.sum())

        return f"{self.once(('fingerprint', slice_column), total) % 2**64:016x}"


def _optional(values: Array) -> list[float | None]:
    return [None if value != value else value for value in values.tolist()]
