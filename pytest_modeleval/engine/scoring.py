"""Specs over arrays in memory, as `score()` and the fixture make them."""

import json
import os
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import lru_cache
from pathlib import Path
from typing import Any

from pytest_modeleval.core.errors import InputError
from pytest_modeleval.engine.plan import Plan, make_plan
from pytest_modeleval.engine.python_spec import from_mapping
from pytest_modeleval.metrics.user_metrics import registered
from pytest_modeleval.sources.building import frame_columns, named_index
from pytest_modeleval.sources.hosting import on_host
from pytest_modeleval.tasks import task_named

SCORE_NAME = "score()"


def plan_of(spec: dict[str, Any]) -> Plan:
    """Validating a spec takes as long as scoring a thousand rows, so calls that differ only in their data share it."""
    ((name, split),) = spec["dataset"]["splits"].items()
    model = spec["predictions"]
    outline = spec | {
        "dataset": spec["dataset"] | {"splits": {name: split | {"data": []}}},
        "predictions": model | {"data": []} if "data" in model else model,
    }
    try:
        plan = _outline_plan(json.dumps(outline), tuple(registered()))
    except TypeError:
        # A setting such as a numpy array has no JSON.
        return make_plan(from_mapping(spec, SCORE_NAME, Path()))
    source = plan.spec.dataset.splits[name].model_copy(update={"data": split["data"]})
    dataset = plan.spec.dataset.model_copy(update={"splits": {name: source}})
    models = [plan.models[0].model_copy(update={"data": model["data"]})] if "data" in model else plan.models
    return replace(plan, spec=plan.spec.model_copy(update={"dataset": dataset}), models=models)


@lru_cache(64)
def _outline_plan(outline: str, _custom_metrics: object) -> Plan:
    return make_plan(from_mapping(json.loads(outline), SCORE_NAME, Path()))


def arrays_spec(
    task: str,
    truth: Any,
    outputs: Mapping[str, Any],
    *,
    baseline: Sequence[Mapping[str, Any]] = (),
    classes: Sequence[Any] | None = None,
    roles: Mapping[str, Any] | None = None,
    columns: Mapping[str, Any] | None = None,
) -> dict[str, Any]:
    """The `task`, `dataset`, `predictions` and `baseline` of a spec over arrays. An array that is None is left out.

    `outputs` and each run of `baseline` are keyed `label`, `probabilities`, `logits` or `scores`, and `roles` are keyed
    `weight`, `group`, `query` or `id`.
    `columns` join the split under their own names, to slice by or to aggregate.
    """
    in_memory = task_named(task).in_memory
    truth = on_host(truth)
    spec: dict[str, Any] = in_memory(truth, _given(outputs), _given(roles)) | {"task": task}
    if classes is not None:
        spec["dataset"]["classes"] = classes if isinstance(classes, str | os.PathLike) else list(classes)
    others = [in_memory(truth, _given(run), _given(roles)) for run in baseline if _given(run)]
    if runs := [{"data": _only_split(other)["data"], **other["predictions"]} for other in others]:
        keys = {key: value for key, value in runs[0].items() if key != "data"}
        spec["baseline"] = runs[0] if len(runs) == 1 else keys | {"runs": [{"data": run["data"]} for run in runs]}
    if columns is not None and (columns := named_index(columns) | (frame_columns(columns) or {})):
        split = _only_split(spec)
        if not isinstance(split["data"], Mapping):
            raise InputError(f"{task} takes no further columns beside its truth. Put them in the truth's records.")
        if taken := [name for name in columns if name in split["data"]]:
            raise InputError(f"the column name {taken[0]!r} is taken by the truth or an output. Rename the column.")
        split["data"] = {**split["data"], **columns}
    return spec


def _given(arrays: Mapping[str, Any] | None) -> dict[str, Any]:
    return {key: on_host(values) for key, values in (arrays or {}).items() if values is not None}


def _only_split(spec: dict[str, Any]) -> dict[str, Any]:
    (split,) = spec["dataset"]["splits"].values()
    return split
