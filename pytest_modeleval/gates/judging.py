"""A check for each of a spec's gates."""

from collections.abc import Iterator
from contextlib import contextmanager

from pytest_modeleval.core.guard import error_check
from pytest_modeleval.core.results import Check, Outcome, worst
from pytest_modeleval.engine.measurements import Measurements
from pytest_modeleval.engine.plan import Plan, PlannedGate
from pytest_modeleval.gates.snapshot import Snapshot
from pytest_modeleval.gates.trial import Trial, try_gate
from pytest_modeleval.gates.verdicts import decide, estimate_for, weigh
from pytest_modeleval.gates.wording import message


def judge_gates(
    plan: Plan,
    measurements: Measurements,
    snapshot: Snapshot | Exception | None,
    skip_baseline: bool,
) -> list[Check]:
    """All gates are judged together, whichever items are selected, since they share a budget of false alarms."""
    level = 1 - plan.spec.confidence
    checks = {}

    @contextmanager
    def judging(gate: PlannedGate) -> Iterator[None]:
        try:
            yield
        except Exception as error:
            checks[gate.name] = error_check("gate", gate.name, gate.line, error)

    tried = []
    queries = []
    for gate in plan.gates:
        with judging(gate):
            trial = try_gate(gate, measurements, snapshot, skip_baseline)
            estimate = estimate_for(trial, measurements)
            queries += [estimate.query] if trial.judged and estimate.query else []
            tried.append((trial, estimate))
    trials = []
    for trial, estimate in tried:
        with judging(trial.gate):
            measurements.ask(queries)
            weigh(trial, estimate, level)
            trials.append(trial)
    decide(trials, level)
    checks |= {trial.gate.name: _check(trial, plan.spec.confidence) for trial in trials}
    return [checks[gate.name] for gate in plan.gates]


def _check(trial: Trial, confidence: float) -> Check:
    findings = [comparison.finding for comparison in trial.comparisons]
    outcome: Outcome = "error" if trial.errors else worst(f.outcome for f in findings) if findings else "skipped"
    return Check("gate", trial.gate.name, outcome, message(trial, confidence), trial.gate.line, findings=findings)
