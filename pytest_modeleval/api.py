"""`evaluate()`, `evaluate_matrix()` and `score()`."""

import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import nullcontext
from pathlib import Path
from typing import Any

from pytest_modeleval.core.errors import InputError
from pytest_modeleval.core.provenance import Provenance
from pytest_modeleval.core.results import Check, SpecResult, matrix_suffix
from pytest_modeleval.engine import suite
from pytest_modeleval.engine.loading import load
from pytest_modeleval.engine.plan import Batching, make_plan
from pytest_modeleval.engine.python_spec import from_mapping
from pytest_modeleval.engine.scoring import SCORE_NAME, arrays_spec, plan_of
from pytest_modeleval.engine.slices import WHOLE
from pytest_modeleval.gates.history import History, HistoryFolder
from pytest_modeleval.gates.snapshot import Draft, write_drafts
from pytest_modeleval.pipeline.running import (
    Settings,
    broken_spec,
    fail_suite,
    resolve_base,
    run,
    run_deleted,
    shared_workspace,
    without_matrix,
)
from pytest_modeleval.sources.opening import Sources
from pytest_modeleval.sources.workspace import Workspace
from pytest_modeleval.spec.document import Document, read_document
from pytest_modeleval.spec.fleet import specs_in

GivenSpec = str | os.PathLike[str] | Mapping[str, Any]


def evaluate(
    spec: GivenSpec,
    *,
    update_baseline: bool = False,
    base_ref: str | None = None,
    accept_loosened: bool = False,
    history: str | os.PathLike[str] | None = None,
    dask: str | None = None,
    batch_rows: int | None = None,
) -> SpecResult:
    """Evaluate a spec file, or a spec as a dict whose paths are relative to the working directory.

    The keywords do what the --model-eval flags of those names do. Bad input does not raise: the result's outcome is
    `error`, and its checks say why.
    """
    (result,) = _evaluated(spec, without_matrix, update_baseline, base_ref, accept_loosened, history, dask, batch_rows)
    return result


def evaluate_matrix(spec: GivenSpec, **keywords: Any) -> list[SpecResult]:
    """As `evaluate`, with a result for each combination of the spec's `matrix`."""
    return _evaluated(spec, specs_in, **keywords)


def _evaluated(
    spec: GivenSpec,
    expand: Callable[[Document], list[Document]],
    update_baseline: bool = False,
    base_ref: str | None = None,
    accept_loosened: bool = False,
    history: str | os.PathLike[str] | None = None,
    dask: str | None = None,
    batch_rows: int | None = None,
) -> list[SpecResult]:
    name = "<spec>" if isinstance(spec, Mapping) else os.fspath(spec)
    try:
        document = (
            from_mapping(spec, name, Path.cwd())
            if isinstance(spec, Mapping)
            else read_document(Path(spec).absolute(), name)
        )
        plans = list(map(make_plan, expand(document)))
        base = None if base_ref is None else resolve_base(base_ref, document.folder)
    except InputError as error:
        return [broken_spec(name, error)]
    drafts: list[Draft] = []
    folder = None if history is None else HistoryFolder(Path(history), Path.cwd())
    settings = Settings(update_baseline, base, drafts, Batching(dask, batch_rows), accept_loosened, folder)
    results = []
    due = []
    with shared_workspace(plans) or nullcontext() as shared:
        for plan in plans:
            results.append(run(plan, settings, shared))
            due += [(results[-1], draft) for draft in drafts]
            drafts.clear()
    for result, fault in write_drafts(due):
        fail_suite(result, fault)
    if base and document.lines:
        results[-1].checks += _judge_dropped(name, [plan.document for plan in plans], settings)
    if folder:
        _record(results, folder, Provenance.of(document.folder))
    return results


def _judge_dropped(name: str, documents: Sequence[Document], settings: Settings) -> Iterator[Check]:
    """The policy checks of the combinations that the file had in the base ref and has no more."""
    from pytest_modeleval.policy.ref_spec import dropped_specs

    assert settings.base is not None
    for ref_spec in dropped_specs(settings.base, documents):
        yield ref_spec.warning_of_drop(settings.base)
        yield from run_deleted(ref_spec, name + matrix_suffix(ref_spec.matrix), settings)


def _record(results: Sequence[SpecResult], folder: HistoryFolder, provenance: Provenance) -> None:
    for result in results:
        try:
            History(folder, result).add(result.outcome, provenance)
        except InputError as error:
            fail_suite(result, error)


def score(
    task: str,
    truth: Any,
    *,
    label: Any = None,
    probabilities: Any = None,
    logits: Any = None,
    label_probability: Any = None,
    scores: Any = None,
    ranks: Any = None,
    distances: Any = None,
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
    outputs |= {"label_probability": label_probability, "ranks": ranks, "distances": distances}
    spec = arrays_spec(task, truth, outputs, classes=classes, roles={"weight": weight, "query": query, "id": id})
    spec |= {"options": options, "metrics": [metrics] if isinstance(metrics, str) else metrics}
    plan = plan_of(spec)
    assert plan.task is not None
    result = SpecResult(SCORE_NAME, task, plan.task.unit)
    with Workspace() as workspace:
        measurements = load(plan, Sources(plan.spec.dataset, plan.document.folder, workspace), result.notes)
        requests = suite.measure_suite(plan, measurements) if metrics is None else plan.metrics
        for request in plan.metrics:
            # Binary's bare names are the positive class, and both classes' own values would triple the work.
            suite.measure_named(measurements, request, WHOLE, per_class=request.metric.class_evidence is None)
        result.examples = measurements.count
        result.metrics = list(measurements.rows.values())
    suite.name_headline(result, plan, plan.task, requests)
    if metrics is not None:
        result.headline = [request.name for request in requests if request.metric.overall]
        result.class_headline = [
            request.name for request in requests if request.metric.per_class and not request.metric.overall
        ]
    return result
