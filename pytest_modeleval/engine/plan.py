"""A spec checked against its task: the items that it yields, known without reading any data."""

from collections import Counter
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

from pytest_modeleval.core.errors import InputError, shown
from pytest_modeleval.core.results import CheckKind, Direction
from pytest_modeleval.engine.gate_faults import gate_faults
from pytest_modeleval.engine.slices import View
from pytest_modeleval.engine.unused import refuse_unused_keys
from pytest_modeleval.metrics.registry import Request
from pytest_modeleval.sources.filters import Condition
from pytest_modeleval.sources.opening import Sources
from pytest_modeleval.sources.workspace import Workspace
from pytest_modeleval.spec.document import Document, Location
from pytest_modeleval.spec.leakage import CHECKS, LeakageCheck, TimeCheck
from pytest_modeleval.spec.model import BASELINE_LIMITS, Gate, Predictions, Spec
from pytest_modeleval.spec.roles import compared_models, evaluated_split, training_splits
from pytest_modeleval.spec.section import is_percentage, names_in
from pytest_modeleval.spec.validation import validated
from pytest_modeleval.tasks import task_named
from pytest_modeleval.tasks.aggregates import column_name
from pytest_modeleval.tasks.base import Task
from pytest_modeleval.tasks.custom import request_for

SUITE = "suite"


class Item(NamedTuple):
    kind: CheckKind
    name: str
    line: int | None


@dataclass(frozen=True)
class PlannedGate:
    name: str
    spec: Gate
    request: Request
    view: View
    line: int | None

    @property
    def direction(self) -> Direction | None:
        return self.spec.better or self.request.metric.better

    @property
    def per_class(self) -> bool:
        return self.spec.classes is not None

    @property
    def uses_baseline(self) -> bool:
        return self.request.metric.compares_models or not self.spec.limits.keys().isdisjoint(BASELINE_LIMITS)

    @property
    def value_columns(self) -> list[str]:
        """The split's columns whose values enter its metric, beside the truth."""
        return names_in(self.spec.weight, *self.request.metric.further_columns)


@dataclass(frozen=True)
class PlannedLeakage:
    """`named` is False for a check that is on by default."""

    name: str
    check: LeakageCheck
    named: bool
    line: int | None


@dataclass(frozen=True)
class Batching:
    """`dask` is a scheduler's address or `local`. `batch_rows` replaces the size that the data's width would give."""

    dask: str | None = None
    batch_rows: int | None = None


@dataclass(frozen=True)
class Plan:
    document: Document
    spec: Spec
    task: Task[Any, Any] | None
    options: Any
    evaluated: str
    training: list[str]
    models: list[Predictions]
    metrics: list[Request]
    gates: list[PlannedGate]
    leakage: list[PlannedLeakage]
    batching: Batching = field(default_factory=Batching)

    @property
    def items(self) -> list[Item]:
        return [
            Item("suite", SUITE, self.document.line(())),
            *(Item("gate", gate.name, gate.line) for gate in self.gates),
            *(Item("leakage", check.name, check.line) for check in self.leakage),
        ]

    @property
    def requests(self) -> list[Request]:
        """The metrics that the spec names."""
        return [*self.metrics, *(gate.request for gate in self.gates)]

    @property
    def snapshot(self) -> str | None:
        return self.spec.baseline.snapshot if self.spec.baseline else None

    def sources(self, workspace: Workspace) -> Sources:
        has_queries = bool(self.task and self.task.has_queries)
        return Sources(self.spec.dataset, self.document.folder, workspace, self.headers, has_queries)

    @property
    def has_constant(self) -> bool:
        return bool(self.spec.baseline and self.spec.baseline.constant)

    @property
    def has_series(self) -> bool:
        return bool(self.task and self.task.has_series)

    @property
    def explains(self) -> bool:
        return self.spec.explain is None or self.spec.explain.enabled

    @property
    def searched_columns(self) -> list[str] | None:
        return self.spec.explain.columns if self.spec.explain else None

    @property
    def meaningful_options(self) -> dict[str, Any]:
        """The task's options that change what a metric means, where they are not the default."""
        if self.task is None:
            return {}
        own = self.options.model_dump(mode="json", exclude=set(self.task.incidental_options), exclude_defaults=True)
        # A loss over other quantiles is another metric.
        levels = sorted(self.models[0].quantiles or ())
        return own | {"quantiles": levels} if levels else own

    @property
    def paths(self) -> list[str]:
        return [path for source in (*self.spec.dataset.splits.values(), *self.models) for path in source.paths]

    @property
    def history(self) -> int | None:
        return self.spec.baseline.history if self.spec.baseline else None

    @property
    def prediction_columns(self) -> list[str]:
        """The names and patterns of the models' columns."""
        return ["prediction", *(name for model in self.models for name in model.named_columns)]

    @property
    def aggregated_columns(self) -> list[str]:
        expressions = [request.metric.column for request in self.requests if request.metric.column]
        return list(dict.fromkeys([*map(column_name, expressions), *expressions]))

    @property
    def slice_columns(self) -> list[str]:
        named = names_in(*self.spec.slices, *(gate.view.columns for gate in self.gates))
        return list(dict.fromkeys([*named, *(self.task.slice_columns if self.task else ())]))

    @property
    def value_columns(self) -> list[str]:
        """Those that the gates rest on."""
        return list(dict.fromkeys(column for gate in self.gates for column in gate.value_columns))

    @property
    def headers(self) -> list[str]:
        """Every column name and pattern in the spec, by which a header is told from a title."""
        dataset = self.spec.dataset
        names = [dataset.id_columns, dataset.label or "label", dataset.weight, dataset.group, dataset.query]
        names += [*dataset.forecast_keys.values(), self.value_columns]
        names += [list(request.metric.further_columns) for request in self.metrics]
        runs = [run for model in self.models for run in model.runs or ()]
        names += [list(source.where) for source in (*dataset.splits.values(), *self.models, *runs)]
        names += [model.id for model in self.models] + [name for c in self.leakage for name in c.check.headers]
        return names_in(*names, self.aggregated_columns, self.slice_columns, self.prediction_columns)


def make_plan(document: Document) -> Plan:
    spec = validated(Spec, document.tree, document)
    assert not (spec.extends or spec.matrix), "`specs_in` resolves these"
    evaluated = evaluated_split(spec, document)
    training = training_splits(spec, document, evaluated)
    plan = Plan(
        document, spec, None, None, evaluated, training, compared_models(spec), [], [], _leakage(spec, document)
    )
    try:
        task = task_named(spec.task) if spec.task else None
    except InputError as error:
        raise document.error(("task",), str(error)) from None
    refuse_unused_keys(spec, task, plan.models, document)
    if task is None:
        return plan
    if not (spec.metrics or spec.gates or spec.inspect or task.metrics.default_requests()):
        message = f"this spec checks nothing: `task: {spec.task}` has no default metrics."
        raise document.error(("task",), f"{message} Add `gates` or `metrics`, such as mean(x).")
    return replace(
        plan,
        task=task,
        options=validated(task.options, spec.options, document, ("options",)),
        metrics=[_request(task, name, document, ("metrics", index)) for index, name in enumerate(spec.metrics)],
        gates=_gates(spec, task, document),
    )


def _request(task: Task[Any, Any], spelling: str, document: Document, location: Location) -> Request:
    try:
        return request_for(task, spelling)
    except InputError as error:
        raise document.error(location, str(error)) from error.__cause__


def _gates(spec: Spec, task: Task[Any, Any], document: Document) -> list[PlannedGate]:
    gates = []
    uses = Counter([SUITE, *(gate.name for gate in spec.gates)])
    for index, gate in enumerate(spec.gates):
        location = ("gates", index)
        request = _request(task, gate.metric, document, (*location, "metric"))
        percentages = {key for key, written in document.tree["gates"][index].items() if is_percentage(written)}
        for key, reason in gate_faults(gate, request, spec, percentages):
            raise document.error((*location, key), reason)
        name = gate.name or _unused(_default_name(gate, request), uses)
        if uses[name] > 1 or "::" in name:
            raise document.error(
                (*location, "name"), f"the name {shown(name)} is taken, or holds `::`. Rename the gate."
            )
        view = View.of(None if gate.searches_slices else gate.slice, gate.where)._replace(weight=gate.weight)
        gates.append(PlannedGate(name, gate, request, view, document.line(location)))
    return gates


def _default_name(gate: Gate, request: Request) -> str:
    scope = [*(gate.slice or ()), *(str(Condition.as_written(*entry)) for entry in gate.where.items())]
    scope += [f"weight={gate.weight}"] if gate.weight else []
    return (request.name + (f"[{','.join(scope)}]" if scope else "")).replace("::", ":")


def _unused(name: str, uses: Counter[str | None]) -> str:
    unused = name
    number = 1
    while uses[unused]:
        number += 1
        unused = f"{name}-{number}"
    uses[unused] += 1
    return unused


def _leakage(spec: Spec, document: Document) -> list[PlannedLeakage]:
    has_groups = spec.dataset.group is not None
    checks = {name: kind.model_construct() for name, (kind, _) in CHECKS.items() if kind.runs_unnamed(has_groups)}
    if spec.dataset.time:
        # A forecast shares its series with its history by design, and may well repeat its values.
        checks = {"time": TimeCheck.model_construct(column=spec.dataset.time)}
    named = {name: check for name, check in spec.leakage or () if check is not None}
    return [
        PlannedLeakage(name, check, name in named, document.line(("leakage", name) if name in named else ("dataset",)))
        for name, check in (checks | named).items()
        if check.enabled
    ]
