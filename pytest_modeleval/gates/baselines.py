"""Baselines that no candidate could lose to, so that a limit against them could never fail."""

from pytest_modeleval.core.errors import InputError
from pytest_modeleval.engine.measurements import Measurements
from pytest_modeleval.metrics.registry import Request
from pytest_modeleval.tasks.inputs import Model


def refuse_as_baseline(model: int, request: Request, measurements: Measurements) -> None:
    """`model` is a run of the baseline, or of the candidate if a snapshot is about to make it one."""
    metric = request.metric
    own = measurements.given.models[model]
    if metric.column is not None or own.is_constant:
        return
    candidates = [] if model in measurements.runs[0] else measurements.runs[0]
    for candidate in (measurements.given.models[run] for run in candidates):
        decides_otherwise = metric.judges_decisions and candidate.spec.threshold != own.spec.threshold
        if _is_same_source(candidate, own) and _columns(candidate) == _columns(own) and not decides_otherwise:
            raise InputError(
                f"The baseline is the candidate itself: both are the same columns of {own.table.name}, so a limit "
                "between them could never fail. Point `baseline` at the other model's predictions, or at a `snapshot`."
            )
    if not metric.compares_models and (fault := measurements.task.baseline_fault(measurements, model, metric)):
        raise InputError(f"No model could have a worse {request.name} than this baseline: {own.table.name} {fault}")


def _is_same_source(first: Model, second: Model) -> bool:
    return first.table is second.table or (first.spec.call is not None and first.spec.call == second.spec.call)


def _columns(model: Model) -> set[str]:
    table = model.table
    named = table.named(model.spec.named_columns or ["prediction"])
    return set(named) or set(table.columns) - set(table.id_parts)
