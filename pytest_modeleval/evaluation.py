"""One spec through every step: sources, metrics, gates and leakage."""

import os
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pytest_modeleval import suite
from pytest_modeleval.errors import InputError, counted
from pytest_modeleval.gates.judging import judge_gates
from pytest_modeleval.gates.snapshot import Snapshot, apply_snapshot, take_snapshot
from pytest_modeleval.guard import error_check
from pytest_modeleval.leakage import check_leakage
from pytest_modeleval.measurements import Measurements
from pytest_modeleval.plan import SUITE, Plan, make_plan
from pytest_modeleval.results import Check, SpecResult
from pytest_modeleval.sources.opening import Sources
from pytest_modeleval.sources.paths import resolved
from pytest_modeleval.sources.workspace import Workspace
from pytest_modeleval.spec.document import from_mapping, read_document


@dataclass(frozen=True)
class Settings:
    """What the command line adds to a spec."""

    update_baseline: bool = False


def evaluate(spec: str | os.PathLike[str] | Mapping[str, Any], *, update_baseline: bool = False) -> SpecResult:
    """Evaluate a spec file, or a spec as a dict whose paths are relative to the working directory.

    Bad input does not raise: the result's outcome is `error`, and its checks say why.
    """
    name = "<spec>" if isinstance(spec, Mapping) else os.fspath(spec)
    try:
        if isinstance(spec, Mapping):
            plan = make_plan(from_mapping(spec, name, Path.cwd()))
        else:
            plan = make_plan(read_document(Path(spec).absolute(), name))
    except InputError as error:
        return broken_spec(name, error)
    return run(plan, Settings(update_baseline))


def broken_spec(name: str, error: Exception) -> SpecResult:
    return SpecResult(name, checks=[error_check("suite", SUITE, None, error)])


def run(plan: Plan, settings: Settings) -> SpecResult:
    """The result has a check for each of the plan's items, whatever goes wrong."""
    spec, line = plan.spec, plan.items[0].line
    result = SpecResult(
        plan.document.name, spec.task, has_baseline=spec.baseline is not None, confidence=spec.confidence
    )
    verdict, measurements = Check("suite", SUITE, "passed", "", line), None
    with Workspace() as workspace:
        sources = Sources(spec.dataset, plan.document.folder, workspace, plan.headers)
        try:
            if plan.task is None:
                result.examples = len(sources.split(plan.evaluated))
            else:
                result.unit = plan.task.unit
                measurements = suite.load(plan, plan.task, sources, result.notes)
                result.examples = len(measurements.examples)
                suite.describe(
                    result, plan, plan.task, measurements, suite.measure_suite(plan, plan.task, measurements)
                )
            verdict.message = f"Evaluated {counted(result.examples, result.unit)}."
        except Exception as error:
            verdict = error_check("suite", SUITE, line, error)
        result.checks = [verdict, *_gate_checks(plan, settings, measurements, result, verdict)]
        result.checks += check_leakage(plan, sources, measurements, result)
        if measurements:
            result.metrics = list(measurements.rows.values())
            if plan.snapshot and settings.update_baseline:
                result.checks[0] = _updated_baseline(plan, plan.snapshot, measurements, result)
        result.inputs = list(sources.inputs.values())
    if plan.task is None and all(check.outcome == "skipped" for check in result.checks[1:]):
        message = (
            "This spec checks nothing: it has no `task`, and no leakage check applies. Add a task or a training split."
        )
        result.checks[0] = error_check("suite", SUITE, line, plan.document.error((), message))
    return result


def _gate_checks(
    plan: Plan, settings: Settings, measurements: Measurements | None, result: SpecResult, verdict: Check
) -> list[Check]:
    if measurements is None:
        return [Check("gate", gate.name, "error", f"Not judged. {verdict.message}", gate.line) for gate in plan.gates]
    snapshot: Snapshot | Exception | None = None
    if plan.snapshot and not settings.update_baseline:
        try:
            result.fingerprint = measurements.fingerprint()
            snapshot = apply_snapshot(resolved(plan.snapshot, plan.document.folder), plan.snapshot, plan, measurements)
        except Exception as error:
            snapshot = error
            if verdict.outcome == "passed":
                vars(verdict).update(vars(error_check("suite", SUITE, plan.document.line(("baseline",)), error)))
    return judge_gates(plan, measurements, result, snapshot, bool(plan.snapshot and settings.update_baseline))


def _updated_baseline(plan: Plan, path: str, measurements: Measurements, result: SpecResult) -> Check:
    """The suite's check, once the snapshot is written or withheld."""
    verdict = result.checks[0]
    if result.outcome in ("failed", "error"):
        result.notes.append(f"{path} was not written, since a check does not hold.")
        return verdict
    try:
        take_snapshot(plan, measurements).write(resolved(path, plan.document.folder), path)
    except Exception as error:
        return error_check("suite", SUITE, verdict.line, error)
    result.notes.append(f"Wrote the baseline snapshot {path}.")
    return verdict
