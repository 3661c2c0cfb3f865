"""`score()`: metrics of arrays in memory, through the code that reads a spec."""

import json
import os
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import lru_cache
from pathlib import Path
from typing import Any

from pytest_modeleval import suite
from pytest_modeleval.errors import InputError, suggestion
from pytest_modeleval.plan import Plan, make_plan
from pytest_modeleval.results import SpecResult
from pytest_modeleval.sources.opening import Sources
from pytest_modeleval.sources.workspace import Workspace
from pytest_modeleval.spec.document import from_mapping
from pytest_modeleval.spec.model import TASK_NAMES
from pytest_modeleval.tasks import task_named
from pytest_modeleval.tasks.slices import WHOLE
from pytest_modeleval.user_metrics import registered

_NAME = "score()"


def score(
    task: str,
    truth: Any,
    *,
    label: Any = None,
    probabilities: Any = None,
    logits: Any = None,
    scores: Any = None,
    metrics: Sequence[str] | None = None,
    classes: Sequence[Any] | None = None,
    weight: Any = None,
    query: Any = None,
    id: Any = None,
    options: Mapping[str, Any] | None = None,
) -> SpecResult:
    """The named metrics, or else the default suite, of outputs that match the truth by position.

    The keywords mean what they do in a spec, with arrays in place of column names. Bad input raises `InputError`.
    """
    outputs = {"label": label, "probabilities": probabilities, "logits": logits, "scores": scores}
    spec = arrays_spec(task, truth, outputs, classes=classes, roles={"weight": weight, "query": query, "id": id})
    spec |= {"options": options, "metrics": [metrics] if isinstance(metrics, str) else metrics}
    plan = _plan_of(spec)
    assert plan.task is not None
    result = SpecResult(_NAME, task, plan.task.unit)
    with Workspace() as workspace:
        measurements = suite.load(
            plan, plan.task, Sources(plan.spec.dataset, plan.document.folder, workspace), result.notes
        )
        requests = suite.measure_suite(plan, plan.task, measurements) if metrics is None else plan.metrics
        for request in plan.metrics:
            # Binary's bare names are the positive class, and both classes' own values would triple the work.
            suite.measure_named(measurements, request, WHOLE, per_class=request.metric.class_evidence is None)
        result.examples, result.metrics = len(measurements.examples), list(measurements.rows.values())
    suite.name_headline(result, plan, plan.task, requests)
    if metrics is not None:
        result.headline = [request.name for request in requests if request.metric.overall]
        result.class_headline = [
            request.name for request in requests if request.metric.per_class and not request.metric.overall
        ]
    return result


def _plan_of(spec: dict[str, Any]) -> Plan:
    """Validating a spec takes as long as scoring a thousand rows, so calls that differ only in their data share it."""
    ((name, split),), model = spec["dataset"]["splits"].items(), spec["predictions"]
    outline = spec | {
        "dataset": spec["dataset"] | {"splits": {name: split | {"data": []}}},
        "predictions": model | {"data": []} if "data" in model else model,
    }
    try:
        plan = _outline_plan(json.dumps(outline), tuple(registered()))
    except TypeError:
        # A setting such as a numpy array has no JSON.
        return make_plan(from_mapping(spec, _NAME, Path()))
    source = plan.spec.dataset.splits[name].model_copy(update={"data": split["data"]})
    dataset = plan.spec.dataset.model_copy(update={"splits": {name: source}})
    models = [plan.models[0].model_copy(update={"data": model["data"]})] if "data" in model else plan.models
    return replace(plan, spec=plan.spec.model_copy(update={"dataset": dataset}), models=models)


@lru_cache(64)
def _outline_plan(outline: str, _custom_metrics: object) -> Plan:
    return make_plan(from_mapping(json.loads(outline), _NAME, Path()))


def arrays_spec(
    task: str,
    truth: Any,
    outputs: Mapping[str, Any],
    *,
    baseline: Mapping[str, Any] | None = None,
    classes: Sequence[Any] | None = None,
    roles: Mapping[str, Any] | None = None,
    columns: Mapping[str, Any] | None = None,
) -> dict[str, Any]:
    """The `task`, `dataset`, `predictions` and `baseline` of a spec over arrays. An array that is None is left out.

    `outputs` and `baseline` are keyed `label`, `probabilities`, `logits` or `scores`, and `roles` are keyed `weight`,
    `group`, `query` or `id`. `columns` join the split under their own names, to slice by or to aggregate.
    """
    if task not in TASK_NAMES:
        raise InputError(f"unknown task {task!r}. {suggestion(task, TASK_NAMES, 'tasks')}")
    in_memory = task_named(task).in_memory
    spec: dict[str, Any] = in_memory(truth, _given(outputs), _given(roles)) | {"task": task}
    if classes is not None:
        spec["dataset"]["classes"] = classes if isinstance(classes, str | os.PathLike) else list(classes)
    if _given(baseline):
        other = in_memory(truth, _given(baseline), _given(roles))
        spec["baseline"] = {"data": _only_split(other)["data"], **other["predictions"]}
    if columns:
        split = _only_split(spec)
        if not isinstance(split["data"], Mapping):
            raise InputError(f"{task} takes no further columns beside its truth. Put them in the truth's records.")
        if taken := [name for name in columns if name in split["data"]]:
            raise InputError(f"the column name {taken[0]!r} is taken by the truth or an output. Rename the column.")
        split["data"] = {**split["data"], **columns}
    return spec


def _given(arrays: Mapping[str, Any] | None) -> dict[str, Any]:
    return {key: values for key, values in (arrays or {}).items() if values is not None}


def _only_split(spec: dict[str, Any]) -> dict[str, Any]:
    (split,) = spec["dataset"]["splits"].values()
    return split
