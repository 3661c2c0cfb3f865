"""A check for each of a spec's gates."""

from collections.abc import Iterator
from contextlib import contextmanager

from pytest_modeleval.core.guard import error_check
from pytest_modeleval.core.results import Check, Outcome, worst
from pytest_modeleval.engine.measurements import Measurements
from pytest_modeleval.engine.plan import Plan, PlannedGate
from pytest_modeleval.engine.spreads import Estimate
from pytest_modeleval.gates.comparisons import GateResult, StoredBaseline, compare_with_limits
from pytest_modeleval.gates.intervals import agree_with_verdicts, give_intervals
from pytest_modeleval.gates.retrains import allow_for_runs
from pytest_modeleval.gates.searched import Search, drop_cleared, suspected
from pytest_modeleval.gates.verdicts import add_p_values, decide, estimate_for
from pytest_modeleval.gates.wording import message


def judge_gates(
    plan: Plan,
    measurements: Measurements,
    stored: StoredBaseline,
    skip_baseline: bool,
    search: Search,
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

    compared = []
    queries = []
    for gate in plan.gates:
        with judging(gate):
            result = compare_with_limits(gate, measurements, stored, skip_baseline)
            estimate = None if gate.request.metric.noise.is_of_the_data else estimate_for(result, measurements)
            queries += [estimate.query] if estimate and result.judged and estimate.query else []
            compared.append((result, estimate))
    results = []
    for result, estimate in compared:
        with judging(result.gate):
            if estimate:
                measurements.ask(queries)
                _test(result, estimate, level)
            if result.gate.spec.searches_slices and result.comparisons:
                suspects = search(result)
                for own in suspected(result, suspects):
                    _test(own, estimate_for(own, suspects.measurements), level)
                    result.comparisons += own.comparisons
            results.append(result)
    decide(results, level)
    for result in results:
        drop_cleared(result)
        agree_with_verdicts(result, level)
    checks |= {result.gate.name: _check(result, plan.spec.confidence) for result in results}
    return [checks[gate.name] for gate in plan.gates]


def _test(result: GateResult, estimate: Estimate, level: float) -> None:
    add_p_values(result, estimate, level)
    allow_for_runs(result, level)
    give_intervals(result, estimate.measurements, level)


def _check(result: GateResult, confidence: float) -> Check:
    findings = [comparison.finding for comparison in result.comparisons]
    outcome: Outcome = "error" if result.errors else worst(f.outcome for f in findings) if findings else "skipped"
    unjudged = 0 if result.errors else result.unjudged_count
    return Check(
        "gate",
        result.gate.name,
        outcome,
        message(result, confidence),
        result.gate.line,
        findings=findings,
        unjudged=unjudged,
    )
