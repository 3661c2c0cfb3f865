"""One gate against the measured values, before sampling noise has its say."""

from dataclasses import dataclass, field

import numpy as np

from pytest_modeleval.core.errors import InputError, NotApplicable, listed, shown
from pytest_modeleval.core.results import Finding, MetricValue, Outcome
from pytest_modeleval.engine.measurements import Measurements, key_of
from pytest_modeleval.engine.plan import PlannedGate
from pytest_modeleval.gates.baselines import refuse_as_baseline
from pytest_modeleval.gates.limits import Excess, is_float32_of
from pytest_modeleval.gates.snapshot import UPDATE, Snapshot
from pytest_modeleval.spec.model import BASELINE_LIMITS

Cell = tuple[int, int]


@dataclass
class Comparison:
    """A finding, with what the test of its noise needs. It is `powerless` if no data of its size could fail it."""

    finding: Finding
    excess: Excess
    cell: Cell
    least_p_value: float = 0
    powerless: bool = False


@dataclass
class GateResult:
    """`columns` counts the values per slice. `unjudged` rows lack `min_support`; `errors` tell of undefined ones.

    `passed_over` counts the other classes that are not judged, of which the `remarks` tell.
    """

    gate: PlannedGate
    columns: int
    judged: list[tuple[MetricValue, Cell]] = field(default_factory=list)
    comparisons: list[Comparison] = field(default_factory=list)
    unjudged: list[MetricValue] = field(default_factory=list)
    errors: list[str] = field(default_factory=list)
    remarks: list[str] = field(default_factory=list)
    passed_over: int = 0

    @property
    def unjudged_count(self) -> int:
        powerless = {comparison.cell for comparison in self.comparisons if comparison.powerless}
        return len(self.unjudged) + len(powerless) + self.passed_over

    def outcome_if(self, broken: bool) -> Outcome:
        return "passed" if not broken else "warned" if self.gate.spec.severity == "warn" else "failed"


def compare_with_limits(
    gate: PlannedGate, measurements: Measurements, snapshot: Snapshot | Exception | None, skip_baseline: bool
) -> GateResult:
    try:
        measured = measurements.measure(gate.request, gate.view, gate.per_class)
    except NotApplicable as reason:
        raise InputError(f"{gate.request.name} cannot be computed: {reason}") from None
    if fault := measurements.task.gate_fault(measurements, gate.request):
        raise InputError(fault)
    for column in gate.view.by:
        if not any(names[column] for names in measurements.slices(gate.view).names):
            raise InputError(
                f"The column {shown(column)} is empty in every row, so there are no slices to judge. Fill it in."
            )
    result = GateResult(gate, len(measurements.classes or ()) if gate.per_class else 1)
    judged = _supported(result, _chosen(result, measurements, list(zip(measured.rows, measured.cells, strict=True))))
    if undefined := [row for row, _ in judged if row.value is None]:
        result.errors.append(_undefined(gate, gate.request.name, undefined))
        judged = [(row, cell) for row, cell in judged if row.value is not None]
    limits = gate.spec.limits
    compared = result.judged = judged
    if skip_baseline and set(limits) & set(BASELINE_LIMITS):
        refuse_as_baseline(0, gate.request, measurements)
        result.remarks.append("The limits against the baseline are not judged while it is being updated.")
        compared = []
    elif set(limits) & set(BASELINE_LIMITS):
        if measured.no_baseline:
            raise InputError(f"{gate.request.name} cannot be compared with the baseline: {measured.no_baseline}")
        if measurements.model_count > 1:
            refuse_as_baseline(1, gate.request, measurements)
        compared = _with_baseline(result, judged, snapshot)
    for limit, bound in limits.items():
        if limit == "max_gap":
            result.comparisons += _gaps(result, bound, judged)
        else:
            rows = compared if limit in BASELINE_LIMITS else judged
            result.comparisons += [_compared(result, limit, bound, row, cell, row.baseline) for row, cell in rows]
    return result


def _chosen(
    result: GateResult, measurements: Measurements, rows: list[tuple[MetricValue, Cell]]
) -> list[tuple[MetricValue, Cell]]:
    gate = result.gate
    classes = measurements.classes
    named = gate.spec.classes
    if named is None or classes is None:
        return rows
    if named == "all":
        counts = measurements.class_counts(gate.view)
        rows = [(row, cell) for row, cell in rows if counts[cell]]
        if absent := set(range(len(classes))) - classes.ignored - {cell[1] for _, cell in rows}:
            result.remarks.append(
                f"Not judged, with no examples: {listed(classes.names_at(np.array(sorted(absent))))}."
            )
            result.passed_over += len(absent)
        return rows
    wanted = {classes.require(name, "`classes`") for name in ([named] if isinstance(named, str) else named)}
    rows = [(row, cell) for row, cell in rows if cell[1] in wanted]
    if absent := wanted - {cell[1] for _, cell in rows}:
        name = shown(classes.names[min(absent)])
        raise InputError(f"The class {name} has no examples here, or is ignored. Remove it from `classes`.")
    return rows


def _supported(result: GateResult, rows: list[tuple[MetricValue, Cell]]) -> list[tuple[MetricValue, Cell]]:
    needed = result.gate.spec.min_support
    if not rows:
        raise InputError("No class has any examples, so there is nothing to judge. Check the truth.")
    result.unjudged = [row for row, _ in rows if row.support < needed]
    if len(result.unjudged) == len(rows):
        most = max(row.support for row in result.unjudged)
        raise InputError(
            f"Nothing is left to judge: min_support is {needed:,}, and the largest support is {most:,}. "
            "Lower min_support, or evaluate more examples."
        )
    supported = [(row, cell) for row, cell in rows if row.support >= needed]
    judged_classes = {row.class_name for row, _ in supported}
    dropped = dict.fromkeys(shown(row.class_name) for row in result.unjudged if row.class_name not in judged_classes)
    if dropped and result.gate.spec.classes != "all":
        result.errors.append(
            f"`classes` names {listed(list(dropped))}, with fewer examples than the min_support of {needed:,}. Lower "
            "min_support, evaluate more examples, or remove it from `classes`."
        )
    return supported


def _undefined(gate: PlannedGate, subject: str, rows: list[MetricValue]) -> str:
    scopes = listed([f"({row.scope})" for row in rows if row.scope])
    advice = "Leave those out with `min_support` or `where`" if scopes else "Check the data"
    reason = gate.request.metric.undefined
    return f"{subject} is undefined{scopes and ' for '}{scopes}: {reason}. {advice}, or gate another metric."


def _with_baseline(
    result: GateResult, rows: list[tuple[MetricValue, Cell]], snapshot: Snapshot | Exception | None
) -> list[tuple[MetricValue, Cell]]:
    name = result.gate.request.name
    if isinstance(snapshot, Exception):
        raise snapshot
    if snapshot:
        keys = [key_of(row.metric, row.class_name, row.slice) for row, _ in rows]
        if lacking := [row.scope for key, (row, _) in zip(keys, rows, strict=True) if key not in snapshot.values]:
            scope = f" for {lacking[0]}" if lacking[0] else ""
            raise InputError(f"The baseline snapshot has no value of {name}{scope}. To add it, {UPDATE}")
        for key, (row, _) in zip(keys, rows, strict=True):
            row.baseline = snapshot.values[key]
    if undefined := [row for row, _ in rows if row.baseline is None]:
        result.errors.append(_undefined(result.gate, f"The baseline's {name}", undefined))
    return [(row, cell) for row, cell in rows if row.baseline is not None]


def _compared(
    result: GateResult, limit: str, bound: float, row: MetricValue, cell: Cell, other: float | None
) -> Comparison:
    assert row.value is not None
    excess = Excess.of(limit, bound, result.gate.direction, row.value, other or 0)
    low, high = result.gate.request.metric.bounds
    # Sums of either sign can cancel to a rounding error, and a limit at 0 gives it no size to be measured against.
    at_zero = low < 0 and not bound and not (other and limit not in ("min", "max"))
    amount = excess.at(row.value, other or 0, scale=1 if high == 1 else 1e-4 * at_zero)
    if limit in ("min", "max") and amount > 0 and is_float32_of(row.value, bound):
        amount = 0.0
    return Comparison(Finding(row, limit, bound, result.outcome_if(amount > 0), amount), excess, cell)


def _gaps(result: GateResult, bound: float, rows: list[tuple[MetricValue, Cell]]) -> list[Comparison]:
    """Per class, the worst slice against the best."""
    by_class: dict[int, list[tuple[MetricValue, Cell]]] = {}
    for row, cell in rows:
        by_class.setdefault(cell[1], []).append((row, cell))
    gaps = []
    for slices in (slices for slices in by_class.values() if len(slices) > 1):
        slices.sort(key=lambda entry: entry[0].value or 0, reverse=result.gate.direction != "higher")
        gaps.append(_compared(result, "max_gap", bound, *slices[0], slices[-1][0].value))
        gaps[-1].finding.rival = slices[-1][0]
    alone = [str(slices[0][0].class_name) for slices in by_class.values() if len(slices) == 1]
    if not gaps and not result.errors:
        raise InputError("max_gap needs two slices to compare, and there is one. Check `slice` and min_support.")
    if gaps and alone:
        said = result.remarks if result.gate.spec.classes == "all" else result.errors
        said.append(f"max_gap is not judged for the classes that are in one slice only: {listed(alone)}.")
        result.passed_over += len(alone)
    return gaps
