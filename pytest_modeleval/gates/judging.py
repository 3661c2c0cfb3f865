"""A check for each of a spec's gates."""

from pytest_modeleval.gates.snapshot import Snapshot
from pytest_modeleval.gates.trial import Trial, try_gate
from pytest_modeleval.gates.wording import message
from pytest_modeleval.guard import error_check
from pytest_modeleval.measurements import Measurements
from pytest_modeleval.plan import Plan
from pytest_modeleval.results import Check, Outcome, SpecResult, worst


def judge_gates(
    plan: Plan,
    measurements: Measurements,
    result: SpecResult,
    snapshot: Snapshot | Exception | None,
    skip_baseline: bool,
) -> list[Check]:
    checks = []
    for gate in plan.gates:
        try:
            checks.append(_check(try_gate(gate, measurements, snapshot, skip_baseline)))
        except Exception as error:
            checks.append(error_check("gate", gate.name, gate.line, error))
    return checks


def _check(trial: Trial) -> Check:
    findings = [comparison.finding for comparison in trial.comparisons]
    outcome: Outcome = "error" if trial.errors else worst(f.outcome for f in findings) if findings else "skipped"
    return Check("gate", trial.gate.name, outcome, message(trial), trial.gate.line, findings=findings)
