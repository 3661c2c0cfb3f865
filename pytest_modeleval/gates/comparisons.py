"""One gate against the measured values, before sampling noise has its say."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from math import sqrt

import numpy as np

from pytest_modeleval.core.errors import InputError, NotApplicable, listed, shown
from pytest_modeleval.core.results import Finding, MetricValue, Outcome, digits
from pytest_modeleval.engine.measurements import Measurements, key_for
from pytest_modeleval.engine.plan import PlannedGate
from pytest_modeleval.gates.baselines import refuse_as_baseline
from pytest_modeleval.gates.history import START, Window
from pytest_modeleval.gates.limits import Excess, is_float32_of
from pytest_modeleval.gates.snapshot import UPDATE, Snapshot
from pytest_modeleval.gates.stored import StoredValues
from pytest_modeleval.spec.model import BASELINE_LIMITS, SLICE_LIMITS

Cell = tuple[int, int]
# A baseline of values, or why there is none to use.
StoredBaseline = Snapshot | Window | Exception | None

_NEEDS_RUNS = (
    "`fail_when: {}` compares the models example by example, which a snapshot of one run cannot do. Use the baseline's "
    "predictions, take the snapshot of several runs under `predictions.runs`, or remove `fail_when`."
)


@dataclass
class Comparison:
    """A finding, with what the test of its noise needs. It is `powerless` if no data of its size could fail it.

    `own_p_value` is the finding's before it was adjusted for the `tests` that share its budget. A slice that a
    search has picked counts as `search_cost` tests.
    """

    finding: Finding
    excess: Excess
    cell: Cell
    least_p_value: float = 0
    powerless: bool = False
    own_p_value: float | None = None
    tests: float = 1
    search_cost: float = 0


@dataclass
class GateResult:
    """`columns` counts the values per slice. `unjudged` rows lack `min_support`; `errors` tell of undefined ones.

    `passed_over` counts the other classes that are not judged, of which the `remarks` tell. Against stored runs,
    which cannot be paired by example, `widening` says for each cell how much wider than the candidate's own the
    sampling noise of the change is.
    """

    gate: PlannedGate
    columns: int
    judged: list[tuple[MetricValue, Cell]] = field(default_factory=list)
    comparisons: list[Comparison] = field(default_factory=list)
    unjudged: list[MetricValue] = field(default_factory=list)
    errors: list[str] = field(default_factory=list)
    remarks: list[str] = field(default_factory=list)
    passed_over: int = 0
    is_against_history: bool = False
    bounds: tuple[float, float] = (-np.inf, np.inf)
    widening: dict[Cell, float] = field(default_factory=dict)

    @property
    def unjudged_count(self) -> int:
        powerless = {comparison.cell for comparison in self.comparisons if comparison.powerless}
        return len(self.unjudged) + len(powerless) + self.passed_over

    def outcome_if(self, broken: bool) -> Outcome:
        return "passed" if not broken else "warned" if self.gate.spec.severity == "warn" else "failed"


def compare_with_limits(
    gate: PlannedGate, measurements: Measurements, stored: StoredBaseline, skip_baseline: bool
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
        cause = measurements.task.undefined_cause(measurements, gate.request.metric)
        result.errors.append(f"{_undefined(gate, undefined[0].metric, undefined)} {cause}".rstrip())
        judged = [(row, cell) for row, cell in judged if row.value is not None]
    limits = gate.spec.limits
    compared = result.judged = judged
    for row, _ in judged:
        row.is_gated = True
    for run in measurements.runs[1] if gate.request.metric.compares_models else ():
        refuse_as_baseline(run, gate.request, measurements)
    if skip_baseline and set(limits) & set(BASELINE_LIMITS):
        for run in measurements.runs[0]:
            refuse_as_baseline(run, gate.request, measurements)
        if not isinstance(stored, Window):
            _refuse_one_run(gate, (row.runs for row, _ in judged))
        result.remarks.append("The limits against the baseline are not judged while it is being updated.")
        compared = []
    elif set(limits) & set(BASELINE_LIMITS):
        if measured.no_baseline:
            raise InputError(f"{gate.request.name} cannot be compared with the baseline: {measured.no_baseline}")
        for run in measurements.runs[1] if measurements.model_count > 1 else ():
            refuse_as_baseline(run, gate.request, measurements)
        compared = _with_baseline(result, judged, stored)
    for limit, bound in limits.items():
        if limit in SLICE_LIMITS:
            result.comparisons += _disparities(result, limit, bound, judged)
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


def give_baselines(rows: Iterable[MetricValue], values: StoredValues) -> None:
    for row in rows:
        if stored := values.get(key_for(row)):
            row.baseline = stored.value
            row.baseline_runs = stored.runs


def _with_baseline(
    result: GateResult, rows: list[tuple[MetricValue, Cell]], stored: StoredBaseline
) -> list[tuple[MetricValue, Cell]]:
    gate = result.gate
    name = gate.view.name_of(gate.request.name)
    if isinstance(stored, Exception):
        raise stored
    if stored:
        result.is_against_history = isinstance(stored, Window)
        give_baselines((row for row, _ in rows), stored.values)
        lacking = [row for row, _ in rows if key_for(row) not in stored.values]
        rows = [(row, cell) for row, cell in rows if key_for(row) in stored.values]
        if lacking:
            _pass_over_new(result, lacking, [row for row, _ in rows], stored)
        if isinstance(stored, Snapshot):
            _refuse_one_run(gate, (row.baseline_runs for row, _ in rows))
        result.widening = {cell: _widening(gate, row, stored.values) for row, cell in rows if row.baseline_runs}
    if undefined := [row for row, _ in rows if row.baseline is None]:
        result.errors.append(_undefined(gate, f"The baseline's {name}", undefined))
    return [(row, cell) for row, cell in rows if row.baseline is not None]


def _widening(gate: PlannedGate, row: MetricValue, values: StoredValues) -> float:
    stored = values[key_for(row)]
    stored_examples = stored.support or row.support * len(stored.runs or ())
    # The sampling variance of the stored mean, in units of the candidate's.
    relative_variance = row.support / max(stored_examples, 1)
    if gate.spec.fail_when == "unproven":
        # A proof allows for models whose mistakes have nothing in common.
        relative_variance = max(relative_variance, 1)
    return sqrt(1 + relative_variance)


def _pass_over_new(
    result: GateResult, lacking: list[MetricValue], known: list[MetricValue], stored: Snapshot | Window
) -> None:
    """Each day's data may bring a new class or slice. What a snapshot lacks, or a gate names, must be there."""
    name = lacking[0].metric
    scope = f" for {lacking[0].scope}" if lacking[0].scope else ""
    if isinstance(stored, Snapshot):
        raise InputError(f"The baseline snapshot has no value of {name}{scope}. To add it, {UPDATE}")
    lacks_a_class = {row.class_name for row in lacking} - {row.class_name for row in known}
    if not stored.may_start and (not known or (lacks_a_class and result.gate.spec.classes != "all")):
        raise InputError(f"No passing run in the history has a value of {name}{scope}. To start recording it, {START}")
    scopes = listed([f"({row.scope})" for row in lacking if row.scope])
    result.remarks.append(f"Not compared, with no earlier value in the history{scopes and ': '}{scopes}.")
    result.passed_over += len(lacking) if known else 0


def _refuse_one_run(gate: PlannedGate, runs: Iterable[list[float | None] | None]) -> None:
    if gate.spec.fail_when != "observed" and not any(runs):
        raise InputError(_NEEDS_RUNS.format(gate.spec.fail_when))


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


def _disparities(
    result: GateResult, limit: str, bound: float, rows: list[tuple[MetricValue, Cell]]
) -> list[Comparison]:
    """Per class, the worst slice against the best. Without a direction, a ratio is that of the lowest."""
    direction = result.gate.direction or ("higher" if limit == "min_ratio" else "lower")
    by_class: dict[int, list[tuple[MetricValue, Cell]]] = {}
    for row, cell in rows:
        by_class.setdefault(cell[1], []).append((row, cell))
    found = []
    for slices in (slices for slices in by_class.values() if len(slices) > 1):
        slices.sort(key=lambda entry: entry[0].value or 0, reverse=direction != "higher")
        if limit == "min_ratio":
            _refuse_without_ratio(slices[0][0], slices[-1][0])
        found.append(_compared(result, limit, bound, *slices[0], slices[-1][0].value))
        found[-1].finding.rival = slices[-1][0]
    alone = [str(slices[0][0].class_name) for slices in by_class.values() if len(slices) == 1]
    if not found and not result.errors:
        raise InputError(f"{limit} needs two slices to compare, and there is one. Check `slice` and min_support.")
    if found and alone:
        said = result.remarks if result.gate.spec.classes == "all" else result.errors
        said.append(f"{limit} is not judged for the classes that are in one slice only: {listed(alone)}.")
        result.passed_over += len(alone)
    return found


def _refuse_without_ratio(*extremes: MetricValue) -> None:
    lowest, highest = sorted(extremes, key=lambda row: row.value or 0)
    if (lowest.value or 0) < 0:
        raise InputError(f"{lowest.subject} is {digits(lowest.value)}, and a negative value has no ratio. Use max_gap.")
    if not highest.value:
        subject = replace(highest, slice={}).subject
        raise InputError(
            f"{subject} is 0 in every slice, so the slices have no ratio. Check the model, or use max_gap."
        )
