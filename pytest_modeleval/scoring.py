"""`score()`: metrics of arrays in memory, through the code that reads a spec."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from pytest_modeleval import suite
from pytest_modeleval.errors import InputError, suggestion
from pytest_modeleval.plan import make_plan
from pytest_modeleval.results import SpecResult
from pytest_modeleval.sources.opening import Sources
from pytest_modeleval.sources.workspace import Workspace
from pytest_modeleval.spec.document import from_mapping
from pytest_modeleval.spec.model import TASK_NAMES
from pytest_modeleval.tasks import task_named
from pytest_modeleval.tasks.slices import WHOLE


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
    if task not in TASK_NAMES:
        raise InputError(f"unknown task {task!r}. {suggestion(task, TASK_NAMES, 'tasks')}")
    given = {"label": label, "probabilities": probabilities, "logits": logits, "scores": scores}
    outputs = {key: values for key, values in given.items() if values is not None}
    columns = {
        key: values for key, values in {"weight": weight, "query": query, "id": id}.items() if values is not None
    }
    spec = task_named(task).in_memory(truth, outputs, columns)
    spec["dataset"]["classes"] = None if classes is None else list(classes)
    spec |= {"task": task, "options": options, "metrics": [metrics] if isinstance(metrics, str) else metrics}
    plan = make_plan(from_mapping(spec, "score()", Path()))
    assert plan.task is not None
    result = SpecResult("score()", task, plan.task.unit)
    with Workspace() as workspace:
        measurements = suite.load(plan, plan.task, Sources(plan.spec.dataset, Path(), workspace), result.notes)
        if metrics is None:
            suite.measure_suite(plan, plan.task, measurements)
        for request in plan.metrics:
            suite.measure_named(measurements, request, WHOLE)
        result.examples, result.metrics = len(measurements.examples), list(measurements.rows.values())
    return result
