"""Measuring what a spec's report shows: the default suite, the named metrics, the slices and the figures."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import Any

import numpy as np

from pytest_modeleval.core.errors import InputError, NotApplicable, counted, listed
from pytest_modeleval.core.figures import ROLES
from pytest_modeleval.core.results import SpecResult
from pytest_modeleval.engine import queries
from pytest_modeleval.engine.batch import Batch
from pytest_modeleval.engine.distributions import distribution_plots, plotted_medians
from pytest_modeleval.engine.measurements import TOO_MANY_TO_GATHER, Measurements, Wanted
from pytest_modeleval.engine.plan import Plan
from pytest_modeleval.engine.queries import Query
from pytest_modeleval.engine.regressions import regressions
from pytest_modeleval.engine.slices import WHOLE, View
from pytest_modeleval.engine.spreads import noise_groundwork
from pytest_modeleval.metrics.registry import Request
from pytest_modeleval.tasks.aggregates import counts_a_value
from pytest_modeleval.tasks.base import Task
from pytest_modeleval.tasks.custom import replaced_metrics

# On fewer examples, a good model may well make no mistake.
_FEWEST_TO_SUSPECT = 100
# Nobody would read a longer table that the spec has not asked for.
_MOST_USUAL_SLICES = 200


def _forms(request: Request, view: View, per_class: bool = True) -> list[Wanted]:
    overall = [Wanted(request, view)] if request.metric.overall else []
    return overall + ([Wanted(request, view, True)] if request.metric.per_class and per_class else [])


def _sliced_views(plan: Plan, measurements: Measurements) -> dict[View, bool]:
    """Each view, and whether to report by it rather than just gating it. Other weights serve their own gate alone."""
    gated = dict.fromkeys((gate.view for gate in plan.gates if gate.view != WHOLE and not gate.view.weight), False)
    reported = dict.fromkeys([*map(View.of, plan.spec.slices), *_usual_views(measurements)], True)
    return reported | gated | reported


def _usual_views(measurements: Measurements) -> Iterator[View]:
    for view in (View((column,)) for column in measurements.task.slice_columns):
        with suppress(InputError):
            if measurements.slices(view).count <= _MOST_USUAL_SLICES:
                yield view


def _sliced(plan: Plan, requests: Sequence[Request], view: View, is_reported: bool) -> list[Wanted]:
    per_class = {gate.request.name for gate in plan.gates if gate.per_class and is_reported}
    return [wanted for request in requests for wanted in _forms(request, view, request.name in per_class)]


def prepare_suite(plan: Plan, measurements: Measurements) -> None:
    """Ask in one pass for what the suite, the gates and the reports will need."""
    task = measurements.task
    defaults = task.default_metrics(measurements.schema)
    wanted = [form for request in (*defaults, *plan.requests) for form in _forms(request, WHOLE)]
    in_slices = [request for request in defaults if request.name in task.headline] + [g.request for g in plan.gates]
    for view, is_reported in _sliced_views(plan, measurements).items():
        wanted += [form for request in plan.metrics for form in _forms(request, view)]
        wanted += _sliced(plan, in_slices, view, is_reported)
    wanted += [Wanted(gate.request, gate.view, gate.per_class) for gate in plan.gates]
    wanted += [Wanted(median) for median in plotted_medians(plan.requests)]
    measurements.prepare(wanted, _other_queries(plan, measurements))


def _other_queries(plan: Plan, measurements: Measurements) -> Iterator[Query[Any]]:
    yield from (Query(queries.overview), Query(queries.task_summary), Query(_differs_from_truth))
    for column in [None, *(plan.slice_columns if plan.snapshot else ())]:
        yield Query(queries.fingerprint_of, (column,))
    for column in plan.value_columns if plan.snapshot else ():
        yield Query(queries.values_fingerprint, (column,))
    if measurements.model_count > 1 and not measurements.task.has_cutoffs:
        yield Query(regressions, ((),))
    for gate in (gate for gate in plan.gates if not gate.request.metric.noise.is_of_the_data):
        with suppress(InputError):
            yield from noise_groundwork(measurements, Wanted(gate.request, gate.view, gate.per_class))


def measure_suite(plan: Plan, measurements: Measurements) -> list[Request]:
    """Returns what was measured on the whole data."""
    task = measurements.task
    offered = task.default_metrics(measurements.schema)
    for request in offered:
        if request.name in task.largest_metrics:
            with suppress(NotApplicable):
                measurements.values(request, 0, WHOLE, per_class=False)
    defaults = [request for request in offered if _measured(measurements, _forms(request, WHOLE), NotApplicable)]
    for request in plan.metrics:
        measure_named(measurements, request, WHOLE)
    gated = [gate.request for gate in plan.gates if _measured(measurements, _forms(gate.request, WHOLE), InputError)]
    in_slices = [request for request in defaults if request.name in task.headline] + gated
    for view, is_reported in _sliced_views(plan, measurements).items():
        # A gate reports the faults of its own view.
        with suppress(*([] if is_reported else [InputError])):
            for request in plan.metrics:
                measure_named(measurements, request, view)
            for wanted in _sliced(plan, in_slices, view, is_reported):
                _measured(measurements, [wanted], NotApplicable)
    return [*defaults, *plan.metrics, *gated]


def measure_named(measurements: Measurements, request: Request, view: View, per_class: bool = True) -> None:
    try:
        for wanted in _forms(request, view, per_class):
            measurements.measure(*wanted)
    except NotApplicable as reason:
        raise InputError(f"{request.name} cannot be computed: {reason}") from None


def _measured(measurements: Measurements, forms: Sequence[Wanted], passed_over: type[InputError]) -> bool:
    try:
        for wanted in forms:
            measurements.measure(*wanted)
    except passed_over:
        return False
    return True


def name_headline(result: SpecResult, plan: Plan, task: Task[Any, Any], requests: list[Request]) -> None:
    """Say which of the measured metrics a summary shows, and which way each gets better."""
    names = {request.name for request in requests}
    built_in = set(task.metrics)
    result.directions = {r.name: r.metric.better for r in requests if r.metric.better}
    result.directions |= {gate.view.name_of(gate.request.name): gate.direction for gate in plan.gates if gate.direction}
    named = [*plan.metrics, *(r for r in requests if r.metric not in built_in)]
    usual = [name for name in task.headline if name in names]
    result.headline = list(dict.fromkeys(usual + [r.name for r in named if r.metric.overall]))
    result.class_headline = [name for name in task.class_headline if name in names]


def describe(result: SpecResult, plan: Plan, measurements: Measurements, requests: list[Request]) -> None:
    """Fill in what the reports need beside the values."""
    task = measurements.task
    name_headline(result, plan, task, requests)
    result.fingerprint = measurements.fingerprint()
    result.figures += [*task.figures(measurements), *distribution_plots(measurements, requests)]
    result.sheets += task.sheets(measurements)
    if measurements.model_count > 1:
        with suppress(NotApplicable):
            found = measurements.get(Query(regressions, (task.cutoffs(measurements),)))
            result.figures += [found.figure()] if found.worse else []
    for model in measurements.given.models:
        if model.spec.call is not None and not model.is_constant:
            from pytest_modeleval.live import saved_outputs

            result.sheets.append(saved_outputs(model.role, model.table))
    result.notes += [*_of_runs(measurements), *_left_out(measurements), *replaced_metrics(task, requests)]
    result.notes[:0] = _of_absent_values(measurements, requests)
    if measurements.count >= _FEWEST_TO_SUSPECT and not measurements.get(Query(_differs_from_truth)):
        result.notes.insert(
            0,
            f"The predictions equal the truth in every one of {counted(measurements.count, task.unit)}. Check that "
            "`predictions` does not name a copy of the truth.",
        )


def _differs_from_truth(batch: Batch) -> bool:
    candidate = batch.examples.models[0]
    with suppress(NotApplicable):
        # A box may be found and still be loose.
        return bool(candidate.errors().any() or (batch.task.has_cutoffs and batch.task.severity(candidate).any()))
    with suppress(InputError):
        return not (batch.task.takes_scores and np.array_equal(*candidate.arrays("scores")))
    return True


def _of_absent_values(measurements: Measurements, requests: Sequence[Request]) -> Iterator[str]:
    """That no row has a value may be just what a gate hopes for, but a misspelt value looks the same."""
    counting = {request.name for request in requests if counts_a_value(request.metric)}
    for row in measurements.rows.values():
        if row.metric in counting and not (row.slice or row.value or row.baseline):
            yield f"{row.metric} is 0, since no row has that value. Check that it is spelt as the data would have it."


def _of_runs(measurements: Measurements) -> Iterator[str]:
    for role, runs in zip(ROLES, measurements.runs, strict=False):
        if len(runs) > 1:
            first = measurements.given.models[runs[0]].table.name
            yield f"The {role}'s values are means of {len(runs)} runs. Charts and listed examples show {first}."


def _left_out(measurements: Measurements) -> Iterator[str]:
    offered = measurements.task.default_metrics(measurements.schema)
    if not measurements.can_gather and (names := [r.name for r in offered if r.metric.merging == "gathered"]):
        yield f"{listed(names)} cannot be computed: {TOO_MANY_TO_GATHER}"
    for name in (request.name for request in offered if request.metric.averages_skip_undefined):
        rows = [row for row in measurements.rows.values() if row.metric == name and row.class_name and not row.slice]
        if undefined := [str(row.class_name) for row in rows if row.value is None]:
            yield (
                f"The averages of {name} leave out {counted(len(undefined), 'class')} where it is undefined: "
                f"{listed(undefined)}."
            )
