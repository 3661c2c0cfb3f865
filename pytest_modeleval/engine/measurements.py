"""A spec's metric values, from the answers to its queries. Each query is asked once, whoever needs it."""

from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple, TypeVar

import numpy as np

from pytest_modeleval.core.arrays import Array, Floats, Ints
from pytest_modeleval.core.errors import InputError, NotApplicable
from pytest_modeleval.core.memo import once
from pytest_modeleval.core.results import MetricValue
from pytest_modeleval.engine import queries
from pytest_modeleval.engine.batch import EvidenceKey, Job
from pytest_modeleval.engine.queries import InMemory, Partitions, PerExample, Query
from pytest_modeleval.engine.slices import WHOLE, Slices, View
from pytest_modeleval.metrics.registry import Request
from pytest_modeleval.metrics.tally import Tally
from pytest_modeleval.tasks.aggregates import refuse_unreduced_list
from pytest_modeleval.tasks.base import Task
from pytest_modeleval.tasks.inputs import Inputs

MAX_CLASS_SLICES = 20_000_000
# Metrics that need every value at once take up to 100 bytes a row.
MOST_ROWS_GATHERED = 15_000_000
TOO_MANY_TO_GATHER = f"it needs every value in memory, which is allowed up to {MOST_ROWS_GATHERED:,} rows."
NEEDS_BASELINE_OUTPUTS = "it compares two models example by example. Give the other one's predictions as `baseline`."

Answer = TypeVar("Answer")
ValueKey = tuple[str, str | None, tuple[tuple[str, str], ...]]


def key_of(metric: str, class_name: str | None, slice_values: dict[str, str]) -> ValueKey:
    return metric, class_name, tuple(sorted(slice_values.items()))


def key_for(row: MetricValue) -> ValueKey:
    return key_of(row.metric, row.class_name, row.slice)


class Wanted(NamedTuple):
    request: Request
    view: View = WHOLE
    per_class: bool = False


@dataclass(frozen=True)
class MetricRows:
    """A metric on a view. `cells` holds each row's slice index and class index (0 for an overall value)."""

    rows: list[MetricValue]
    cells: list[tuple[int, int]]
    no_baseline: str | None


class Measurements:
    """`given` are the sources as they were opened, and `inputs` what the task has arranged of them.

    Anything may be asked for at any time. In batches each question is a pass over the data, so `ask` and `prepare` put
    many at once.
    """

    def __init__(self, task: Task[Any, Any], given: Inputs, inputs: Inputs, partitions: Partitions, job: Job) -> None:
        assert job.schema is not None
        self.task = task
        self.given = given
        self.inputs = inputs
        self.schema = job.schema
        self.classes = job.schema.classes
        self.runs = inputs.runs
        self.model_count = len(self.runs)
        self.batches = len(partitions)
        self.can_gather = self.batches == 1 or len(inputs.split) <= MOST_ROWS_GATHERED
        self.rows: dict[ValueKey, MetricValue] = {}
        self.memo: dict[object, Any] = {}
        self._partitions = partitions
        self._job = job
        self._answers: dict[Query[Any], Callable[[], Any]] = {}
        self._formulas: dict[Query[Any], dict[object, Callable[[Tally], object]]] = {}

    def with_job(self, **changes: Any) -> "Measurements":
        """The same examples, slices and schema, measured anew."""
        other = Measurements(self.task, self.given, self.inputs, self._partitions, replace(self._job, **changes))
        other._answers = {query: answer for query, answer in self._answers.items() if query.look is queries.slices_seen}
        return other

    def aside(self, columns: Sequence[str]) -> "Measurements":
        """With these columns of the split at hand. It knows every answer so far, and keeps its values to itself."""
        other = Measurements(self.task, self.given, self.inputs, self._partitions.with_columns(columns), self._job)
        other.memo = dict(self.memo)
        other._answers = dict(self._answers)
        other._formulas = {query: dict(formulas) for query, formulas in self._formulas.items()}
        return other

    def ask(self, wanted: Iterable[Query[Any]]) -> None:
        if new := [query for query in dict.fromkeys(wanted) if query not in self._answers]:
            new = [
                replace(query, formulas=tuple(self._formulas[query].values())) if query in self._formulas else query
                for query in new
            ]
            self._answers |= zip(new, self._partitions.measure(self._job, new), strict=True)

    def get(self, query: Query[Answer]) -> Answer:
        if query not in self.memo:
            self.ask([query])
            self.memo[query] = self._answers[query]()
        return self.memo[query]

    def sample(self, query: Query[PerExample[Answer]], size: int, most: int) -> tuple[Answer, float]:
        """Of so many partitions that `size` shrinks to `most`, and their share. A partition is a random sample."""
        first = max(1, self.batches * most // max(size, 1))
        if first >= self.batches:
            return self.get(query).whole, 1
        (answer,) = self._partitions.measure(self._job, [query], first)
        return answer().whole, sum(len(numbers) for numbers, _ in answer().parts) / self.count

    def prepare(self, wanted: Sequence[Wanted], others: Iterable[Query[Any]] = ()) -> None:
        """Ask for all that these values need. Any error comes when the value is measured."""
        self.ask(
            Query(queries.slices_seen, (view,)) for _, view, _ in wanted if view != WHOLE and self._has_columns(view)
        )
        needed = []
        for request, view, per_class in wanted:
            with suppress(InputError):
                needed += [self._support_query(view, False), self._support_query(view, True)]
                for model in range(len(self.inputs.models)):
                    needed += self._tally_queries(request, model, view, per_class)
        self.ask([*needed, *others])

    @property
    def count(self) -> int:
        return self.get(Query(queries.overview)).examples

    def _has_columns(self, view: View) -> bool:
        return all(self.inputs.split.find(name) or self.inputs.models[0].table.find(name) for name in view.columns)

    @once
    def slices(self, view: View) -> Slices:
        if view == WHOLE:
            return Slices(view)
        for name in () if self._has_columns(view) else view.columns:
            if not self.inputs.models[0].table.find(name):
                self.inputs.split.require(name, "slicing")
        slices = Slices.of(view, self.get(Query(queries.slices_seen, (view,))), self._job.bins, self.inputs.split.name)
        if slices.count * len(self.classes or ()) > MAX_CLASS_SLICES:
            raise InputError(
                f"{slices.count:,} slices by {', '.join(view.by)} times {len(self.classes or ()):,} classes is "
                "over the "
                f"limit of {MAX_CLASS_SLICES:,}. Slice by a coarser column."
            )
        return slices

    def _tally_queries(self, request: Request, model: int, view: View, per_class: bool) -> list[Query[Any]]:
        metric = request.metric
        if not metric.weighted and (view.weight or self.inputs.dataset.weight):
            weights = "the gate's `weight`" if view.weight else "`dataset.weight`"
            raise NotApplicable(f"it cannot use weights. Remove {weights}, or choose another metric.")
        if metric.compares_models and (self.model_count < 2 or self._job.constant is not None):
            raise NotApplicable(NEEDS_BASELINE_OUTPUTS)
        if metric.compares_models and model not in self.runs[0]:
            raise NotApplicable("it is a difference between the two models.")
        key = EvidenceKey.of(request, per_class)
        slices = self.slices(view)
        if metric.merging == "gathered":
            if not self.can_gather:
                raise NotApplicable(TOO_MANY_TO_GATHER)
            return [Query(queries.evidence_of, (key, model)), Query(queries.grouping_of, (slices,))]
        query = Query(queries.tally_of, (key, model, slices))
        if metric.merging == "score ranges" and not isinstance(self._partitions, InMemory):
            formulas = self._formulas.setdefault(query, {})
            if (request.name, per_class) not in formulas:
                # What was reduced for other formulas cannot serve this one.
                formulas[request.name, per_class] = partial(request.compute, per_class=per_class)
                self._answers.pop(query, None)
                self.memo.pop(query, None)
        return [query]

    def tally(self, request: Request, model: int, view: View = WHOLE, per_class: bool = False) -> Tally:
        needed = self._tally_queries(request, model, view, per_class)
        return self.get(needed[0]) if len(needed) == 1 else self._gathered_tally(*needed)

    @once
    def _gathered_tally(self, evidence: Query[Any], grouping: Query[Any]) -> Tally:
        self.ask([evidence, grouping])
        return self.get(evidence).whole.tally(self.get(grouping).whole)

    def tallies(self, metric: str) -> list[Tally]:
        request = self.task.metrics.request(metric)
        found = []
        with suppress(NotApplicable):
            for model in range(self.model_count):
                found.append(self.tally(request, model, WHOLE, request.metric.overall is None))
        return found

    def summary(self) -> Any:
        return self.get(Query(queries.task_summary))

    def values(self, request: Request, model: int, view: View, per_class: bool) -> Floats:
        """Of shape (groups, classes), or (groups, 1) for the overall value."""
        values = request.compute(self.tally(request, model, view, per_class), per_class)
        return values if per_class else values[:, None]

    def measure(self, request: Request, view: View = WHOLE, per_class: bool = False) -> MetricRows:
        """The values, which also join `rows`. Raises `NotApplicable` if the candidate's inputs do not allow them."""
        if (key := (request.name, view, per_class)) not in self.memo:
            self.memo[key] = self._measure(request, view, per_class)
        return self.memo[key]

    def _measure(self, request: Request, view: View, per_class: bool) -> MetricRows:
        slice_names = self.slices(view).names
        classes = self.classes
        name = view.name_of(request.name)
        for model in self.inputs.models if request.metric.column else ():
            refuse_unreduced_list(model.table, request.metric)
        runs = self._of_runs(request, 0, view, per_class)
        values = _mean_of(runs, request)
        baseline_runs = np.full((1, *values.shape), np.nan)
        no_baseline = self._shared_column(request)
        if self.model_count > 1 and not no_baseline:
            try:
                baseline_runs = self._of_runs(request, 1, view, per_class)
            except NotApplicable as reason:
                no_baseline = str(reason)
        baseline = _mean_of(baseline_runs, request)
        support = self._support(request, view, per_class)
        listed = np.ones(values.shape, bool)
        listed[len(slice_names) :] = False
        if per_class and classes:
            listed[:, list(classes.ignored)] = False
            listed &= (view == WHOLE) | (self.class_counts(view) > 0) | ~np.isnan(values)
        cells = list(zip(*(axis.tolist() for axis in np.nonzero(listed)), strict=True))
        rows = []
        for (group, column), value, old, count in zip(
            cells, _optional(values[listed]), _optional(baseline[listed]), support[listed].tolist(), strict=True
        ):
            class_name = classes.names[column] if per_class and classes else None
            row = MetricValue(name, class_name, slice_names[group], value, old, count)
            rows.append(self.rows.setdefault(key_for(row), row))
        for attribute, own in (("runs", runs), ("baseline_runs", baseline_runs)):
            for row, of_cell in zip(rows, own[:, listed].T, strict=True) if len(own) > 1 else ():
                setattr(row, attribute, _optional(of_cell))
        return MetricRows(rows, cells, no_baseline)

    def _of_runs(self, request: Request, side: int, view: View, per_class: bool) -> Floats:
        return np.array([self.values(request, model, view, per_class) for model in self.runs[side]])

    def _support_query(self, view: View, per_class: bool) -> Query[Ints]:
        return Query(queries.support_of, (self.slices(view), per_class))

    @once
    def class_counts(self, view: View) -> Ints:
        return self.get(self._support_query(view, True))

    @once
    def example_counts(self, view: View) -> Ints:
        return self.get(self._support_query(view, False))

    def _support(self, request: Request, view: View, per_class: bool) -> Ints:
        examples = self.example_counts(view)[:, None]
        support = request.metric.support
        if support == "rarer":
            rarer = np.minimum(self.class_counts(view), examples - self.class_counts(view))
            return rarer if per_class else rarer.max(1, keepdims=True)
        if per_class:
            return self.class_counts(view)
        if support == "examples":
            return examples
        assert self.schema.positive is not None
        positives = self.class_counts(view)[:, [self.schema.positive]]
        return positives if support == "positives" else examples - positives

    def _shared_column(self, request: Request) -> str | None:
        """Why an aggregate cannot differ between the models, if so."""
        if request.metric.column is None:
            return None
        candidate, *baseline = ({self.given.models[index].table for index in own} for own in self.runs)
        if self.get(Query(queries.overview)).has_model_tables and all(map(candidate.isdisjoint, baseline)):
            return None
        return "its column is not in a source of each model's own. Put it in each model's predictions file."

    def fingerprint(self, slice_column: str | None = None) -> str:
        return f"{self.get(Query(queries.fingerprint_of, (slice_column,))) % 2**64:016x}"

    def values_fingerprint(self, column: str) -> str:
        return f"{self.get(Query(queries.values_fingerprint, (column,))) % 2**64:016x}"


def _mean_of(runs: Floats, request: Request) -> Floats:
    """Where nearer 0 is better, runs that err in opposite directions must not cancel."""
    if len(runs) == 1:
        return runs[0]
    return np.copysign(np.abs(runs).mean(0), runs.mean(0)) if request.metric.better == "zero" else runs.mean(0)


def _optional(values: Array) -> list[float | None]:
    return [None if value != value else value for value in values.tolist()]
