"""What there is to explain about the gates that failed."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from math import copysign, isfinite

from pytest_modeleval.core.results import Check, Finding
from pytest_modeleval.engine.measurements import Measurements, Wanted
from pytest_modeleval.engine.plan import Plan, PlannedGate
from pytest_modeleval.gates.limits import Excess
from pytest_modeleval.spec.model import BASELINE_LIMITS

_MOST_FAILURES = 6
_MOST_CLASSES = 2


@dataclass(eq=False)
class Failure:
    """A metric, or one class of it, on all the examples that a gate looks at.

    `way` is 1 if a higher value is worse, and else -1. `faults` are the gate's, worst first, and `checks` names every
    gate that failed in this way.
    """

    gate: PlannedGate
    column: int
    way: float
    is_of_regression: bool
    faults: list[Finding]
    checks: list[str] = field(default_factory=list)

    @property
    def wanted(self) -> Wanted:
        return Wanted(self.gate.request, self.gate.view._replace(by=()), self.gate.per_class)

    @property
    def best_value(self) -> float | None:
        """The value without any errors, if the metric has one."""
        best = 0 if self.gate.direction == "zero" else self.gate.request.metric.bounds[self.way < 0]
        return best if isfinite(best) else None

    @property
    def excess(self) -> Excess:
        """What the examples' harm adds up to. A quantile's harm is in the values beyond its limit."""
        worst = self.faults[0]
        if self.is_of_regression:
            return Excess(self.way, -self.way, 0)
        origin = self.best_value
        if self.gate.request.metric.noise.quantile is not None:
            origin = worst.bound if worst.limit in ("min", "max") else worst.measured.value
        return Excess(self.way, 0, -self.way * (origin or 0))

    def as_errors(self) -> "Failure | None":
        """A broken floor may have nothing to do with a slight drop from the baseline."""
        is_of_level = all(fault.limit not in BASELINE_LIMITS for fault in self.faults)
        return replace(self, is_of_regression=False) if self.is_of_regression and is_of_level else None


def failures_of(plan: Plan, checks: Sequence[Check], measurements: Measurements) -> list[Failure]:
    """Gates that differ only in their limits fail as one."""
    failures: dict[object, Failure] = {}
    failed = {check.name: check for check in checks if check.kind == "gate" and check.outcome == "failed"}
    for gate in plan.gates:
        if gate.name in failed and not gate.request.metric.noise.is_of_the_data:
            for own in _of_gate(gate, failed[gate.name], measurements, plan.has_constant):
                key = (gate.request.name, gate.view, gate.per_class, own.column, own.way, own.is_of_regression)
                failures.setdefault(key, own).checks.append(gate.name)
    return list(failures.values())[:_MOST_FAILURES]


def _of_gate(gate: PlannedGate, check: Check, measurements: Measurements, has_constant: bool) -> Iterator[Failure]:
    by_class: dict[str | None, list[Finding]] = {}
    for finding in sorted(check.findings, key=lambda finding: -(finding.excess or 0)):
        # Where neither of two slices is the worse one, no example is to blame for their ratio.
        if finding.outcome == "failed" and (gate.direction or finding.limit != "min_ratio"):
            by_class.setdefault(finding.measured.class_name, []).append(finding)
    for class_name, faults in list(by_class.items())[:_MOST_CLASSES]:
        worst = faults[0]
        row = worst.measured
        rival = worst.rival.value if worst.rival else row.baseline
        way = copysign(1, Excess.of(worst.limit, worst.bound, gate.direction, row.value or 0, rival or 0).of_value)
        is_paired = measurements.model_count > 1 and not has_constant and row.baseline is not None
        is_of_regression = is_paired and (worst.limit in BASELINE_LIMITS or way * (row.difference or 0) > 0)
        classes = measurements.classes
        column = classes.names.index(class_name) if classes and class_name is not None else 0
        yield Failure(gate, column, way, is_of_regression, faults)
