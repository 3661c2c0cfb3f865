"""From a metric's spelling to its request: an aggregate, one of the task's own, or a user's function."""

from collections.abc import Iterable, Sequence
from difflib import get_close_matches
from functools import partial
from inspect import signature
from numbers import Number
from typing import Any

import numpy as np

from pytest_modeleval.core.arrays import Array
from pytest_modeleval.core.errors import InputError, NotApplicable, listed, shown
from pytest_modeleval.core.user_code import blaming
from pytest_modeleval.metrics.registry import UNBOUNDED, Metric, Registry, Request
from pytest_modeleval.metrics.rows import Rows
from pytest_modeleval.metrics.user_metrics import OutputKind, UserMetric, load_installed, registered
from pytest_modeleval.tasks.aggregates import aggregate_request
from pytest_modeleval.tasks.base import Scored, Task

_WEIGHT_PARAMETERS = ("weights", "weight", "sample_weight")


def request_for(task: Task[Any, Any], spelling: str) -> Request:
    if aggregate := aggregate_request(spelling):
        return aggregate
    name = spelling.partition("@")[0].strip()
    built_in = [metric for metric in task.metrics if metric.name == name]
    # A user's metric keeps its name when a release adds a built-in one that is computed only on request.
    is_reserved = any(metric.default or metric.noise.is_of_the_data for metric in built_in)
    # Looking for installed metrics takes longer than a small spec does.
    broken = [] if is_reserved else load_installed()
    namesakes = [entry for entry in registered(task.name) if entry.name == name]
    if len(namesakes) + is_reserved > 1:
        origins = [f"a built-in metric of {task.name}"] * is_reserved + [entry.origin for entry in namesakes]
        raise InputError(f"the name {shown(name)} is taken more than once, by {listed(origins)}. Rename yours.")
    if built_in and (not namesakes or "@" in spelling):
        return task.metrics.request(spelling)
    if namesakes:
        return Registry([as_metric(namesakes[0])]).request(spelling)
    if elsewhere := [served for entry in registered() if entry.name == name for served in entry.tasks]:
        raise InputError(f"{name} is a metric of {listed(elsewhere)}, not of {task.name}. Add that to its `tasks`.")
    if broken:
        raise InputError(f"unknown metric {shown(spelling)}. {broken[0]}") from broken[0].__cause__
    if near := get_close_matches(name, [entry.name for entry in registered(task.name)], n=1, cutoff=0.85):
        raise InputError(f"unknown metric {shown(spelling)}. Did you mean {shown(near[0])}?")
    return task.metrics.request(spelling)


def replaced_metrics(task: Task[Any, Any], requests: Iterable[Request]) -> list[str]:
    """A note for each custom metric that has the name of a built-in one."""
    custom = {request.name for request in requests if request.metric not in list(task.metrics)}
    replaced = [metric.name for metric in task.metrics if metric.pattern in custom]
    return [f"{name} is your custom metric. Rename that to get the built-in {name}." for name in replaced]


def as_metric(entry: UserMetric) -> Metric:
    weight_name = _weight_parameter(entry)

    def formula(truth: Array, outputs: Array, *further: Any) -> float:
        """`further` holds the columns, each run of the baseline, and the weights."""
        *arrays, weights = further
        rows = np.arange(len(truth))
        if weights is not None and not weight_name:
            if not np.array_equal(counts := weights.astype(np.intp), weights):
                raise NotApplicable("it cannot use weights. Give its function a `weights` parameter.")
            rows = np.repeat(rows, counts)
        keywords = dict(zip(entry.columns, arrays, strict=False))
        if weight_name:
            keywords[weight_name] = np.ones(len(truth)) if weights is None else weights

        def value(**baseline: Array) -> float:
            # Indexing makes copies, which the function is free to change.
            named = {name: cells[rows] for name, cells in (keywords | baseline).items()}
            with blaming(f"The metric {entry.name}", f"on {len(rows):,} of the examples"):
                returned = entry.function(truth[rows], outputs[rows], **named)
            return _number(returned, entry.name)

        runs = arrays[len(entry.columns) :]
        return sum(value(baseline=run) for run in runs) / len(runs) if runs else value()

    return Metric(
        entry.name,
        (entry.function.__doc__ or "A custom metric").strip().partition("\n")[0].rstrip("."),
        partial(_arrays, entry.outputs),
        lambda rows: rows.each(formula),
        better=entry.better,
        bounds=UNBOUNDED,
        undefined="its function returned NaN or an infinite number",
        default=False,
        weighted=weight_name is not None,
        judges_decisions=entry.outputs == "decisions",
        merging="gathered",
        further_columns=tuple(entry.columns.values()),
        compares_models=entry.takes_baseline,
    )


def _arrays(outputs: OutputKind, data: Scored, cells: Sequence[Array] = (), baselines: Sequence[Scored] = ()) -> Rows:
    return Rows((*data.arrays(outputs), *cells, *(run.arrays(outputs)[1] for run in baselines)))


def _weight_parameter(entry: UserMetric) -> str | None:
    try:
        parameters = signature(entry.function).parameters
    except (TypeError, ValueError):
        return None
    # scikit-learn's `cohen_kappa_score` has both `weights`, which is something else, and `sample_weight`.
    offered = parameters.keys() - entry.columns.keys()
    return next((name for name in reversed(_WEIGHT_PARAMETERS) if name in offered), None)


def _number(value: Any, name: str) -> float:
    is_scalar = isinstance(value, Number) or (getattr(value, "ndim", None) == 0 and not isinstance(value, str | bytes))
    try:
        if is_scalar and not np.iscomplexobj(value):
            return float(value)
    except (TypeError, ValueError, OverflowError):
        pass
    found = f"an array of shape {tuple(value.shape)}" if getattr(value, "ndim", 0) else type(value).__name__
    raise InputError(f"The metric {name} returned {found}. Return one number, or NaN where it is undefined.")
