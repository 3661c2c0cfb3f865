"""Loading a spec's examples, and measuring what its report shows."""

from contextlib import suppress
from dataclasses import replace
from importlib import import_module
from typing import Any

from pytest_modeleval.core.errors import InputError, NotApplicable, counted, listed
from pytest_modeleval.core.figures import Figure
from pytest_modeleval.core.results import SpecResult
from pytest_modeleval.engine.distributions import distribution_plots
from pytest_modeleval.engine.measurements import Measurements
from pytest_modeleval.engine.plan import Plan
from pytest_modeleval.engine.sizing import fall_back, needs_batches
from pytest_modeleval.engine.slices import WHOLE, View
from pytest_modeleval.metrics.registry import Request
from pytest_modeleval.sources.opening import Sources
from pytest_modeleval.sources.table import Table
from pytest_modeleval.spec.model import Predictions
from pytest_modeleval.tasks.base import Inputs, Model, Task

ROLES = ("predictions", "baseline")


def load(plan: Plan, task: Task[Any], sources: Sources, notes: list[str]) -> Measurements:
    """The examples' measurements, made batch by batch if they are too many for memory or a cluster is named."""
    runner = None
    if plan.scale.dask:
        runner = import_module("pytest_modeleval.engine.cluster").Cluster(plan.scale.dask, sources.workspace)
    if needs_batches(plan, sources, notes):
        pipeline = import_module("pytest_modeleval.engine.pipeline").Pipeline(plan, sources, runner)
        try:
            return pipeline.measure(notes)
        except NotApplicable as reason:
            fall_back(plan, sources, str(reason), notes)
    return load_batch(plan, task, sources, notes)


def load_batch(plan: Plan, task: Task[Any], sources: Sources, notes: list[str]) -> Measurements:
    split = sources.split(plan.evaluated)
    split_format = sources.format_of(plan.spec.dataset.splits[plan.evaluated])
    models: list[Model] = []
    for role, spec in zip(ROLES, plan.models, strict=False):
        if models and spec.call is not None and plan.spec.baseline and not plan.spec.baseline.has_origin:
            # One call returns the columns of both models.
            models.append(replace(models[0], role=role, spec=spec))
        else:
            models.append(_model(role, spec, plan, sources, split, split_format))
    inputs = Inputs(plan.spec.dataset, plan.options, sources.folder, split, models, split_format, notes)
    return Measurements(inputs, task.read(inputs), plan.spec.bins)


def _model(role: str, spec: Predictions, plan: Plan, sources: Sources, split: Table, split_format: str | None) -> Model:
    if not spec.has_origin or sources.same_rows(plan.spec.dataset.splits[plan.evaluated], spec):
        return Model(role, spec, split, in_split=True)
    if spec.call is None:
        table = sources.open(spec, role, split_format)
    else:
        table = import_module("pytest_modeleval.live").run_model(role, spec, plan, sources)
    if spec.id:
        table.id_column = table.require(spec.id, f"`{role}.id`")
    else:
        table.id_column = table.find(split.id_column or plan.spec.dataset.id or "id")
    return Model(role, spec, table, in_split=False)


def measure_suite(plan: Plan, task: Task[Any], measurements: Measurements) -> list[Request]:
    """Measure the default suite, the named metrics and the slices. Returns what was measured on the whole data."""
    offered = measurements.default_metrics(task)
    # The pooled curve needs the largest scratch arrays, so it is made while little else is held.
    for pooled in (request for request in offered if request.name == "roc_auc_micro"):
        with suppress(NotApplicable):
            measurements.values(pooled, 0, WHOLE, per_class=False)
    defaults = [r for r in offered if _measured(measurements, r, WHOLE)]
    for request in plan.metrics:
        measure_named(measurements, request, WHOLE)
    gated = [gate.request for gate in plan.gates if _measured(measurements, gate.request, WHOLE, quietly=True)]
    headline = [request for request in defaults if request.name in task.headline]
    reported = [View.of(columns) for columns in plan.spec.slices]
    per_class = {gate.request.name for gate in plan.gates if gate.per_class}
    for view in dict.fromkeys([*reported, *(gate.view for gate in plan.gates if gate.view != WHOLE)]):
        try:
            for request in plan.metrics:
                measure_named(measurements, request, view)
            for request in (*headline, *gated):
                _measured(measurements, request, view, per_class=view in reported and request.name in per_class)
        except InputError:
            # A gate reports the faults of its own view.
            if view in reported:
                raise
    return [*defaults, *plan.metrics, *gated]


def measure_named(measurements: Measurements, request: Request, view: View, per_class: bool = True) -> None:
    try:
        _measure(measurements, request, view, per_class)
    except NotApplicable as reason:
        raise InputError(f"{request.name} cannot be computed: {reason}") from None


def _measured(
    measurements: Measurements, request: Request, view: View, per_class: bool = True, quietly: bool = False
) -> bool:
    try:
        _measure(measurements, request, view, per_class)
    except InputError as error:
        if quietly or isinstance(error, NotApplicable):
            return False
        raise
    return True


def _measure(measurements: Measurements, request: Request, view: View, per_class: bool) -> None:
    if request.metric.overall:
        measurements.measure(request, view)
    if request.metric.per_class and per_class:
        measurements.measure(request, view, per_class=True)


def name_headline(result: SpecResult, plan: Plan, task: Task[Any], requests: list[Request]) -> None:
    """Say which of the measured metrics a summary shows, and which way each gets better."""
    names, built_in = {request.name for request in requests}, set(task.metrics)
    result.directions = {r.name: r.metric.better for r in requests if r.metric.better}
    result.directions |= {gate.request.name: gate.direction for gate in plan.gates if gate.direction}
    named = [*plan.metrics, *(r for r in requests if r.metric not in built_in)]
    usual = [name for name in task.headline if name in names]
    result.headline = list(dict.fromkeys(usual + [r.name for r in named if r.metric.overall]))
    result.class_headline = [name for name in task.class_headline if name in names]


def figures(task: Task[Any], measurements: Measurements, requests: list[Request]) -> list[Figure]:
    own = task.figures(measurements.examples, lambda name, model: measurements.tally(task.metrics.request(name), model))
    return [*own, *distribution_plots(measurements, requests)]


def describe(
    result: SpecResult, plan: Plan, task: Task[Any], measurements: Measurements, requests: list[Request]
) -> None:
    """Fill in what the reports need beside the values."""
    name_headline(result, plan, task, requests)
    result.fingerprint = measurements.fingerprint()
    if summary := measurements.summary(task):
        result.figures.append(summary.figure())
        result.sheets.append(summary.sheet())
    result.figures += figures(task, measurements, requests) if measurements.drawn is None else measurements.drawn
    if (worse := measurements.worse()) and worse.rows:
        result.figures.append(worse.figure())
    for index, model in enumerate(plan.models):
        if model.call is not None:
            called = measurements.inputs.models[index]
            result.sheets.append(import_module("pytest_modeleval.live").saved_outputs(called.role, called.table))
    if plan.spec.inspect:
        result.sheets += import_module("pytest_modeleval.inspection").sheets(plan, measurements)
    for name in ("roc_auc", "average_precision"):
        rows = [row for row in measurements.rows.values() if row.metric == name and row.class_name and not row.slice]
        if undefined := [str(row.class_name) for row in rows if row.value is None]:
            left_out = f"{counted(len(undefined), 'class')} where it is undefined: {listed(undefined)}"
            result.notes.append(f"The averages of {name} leave out {left_out}.")
