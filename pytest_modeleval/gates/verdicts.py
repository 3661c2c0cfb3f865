"""Letting sampling noise decide or comment on a spec's gates."""

from collections.abc import Sequence
from dataclasses import astuple, replace

import numpy as np

from pytest_modeleval.core.arrays import Floats
from pytest_modeleval.core.results import Interval, MetricValue
from pytest_modeleval.engine.measurements import Measurements, Wanted
from pytest_modeleval.engine.spreads import Estimate
from pytest_modeleval.gates.comparisons import Cell, Comparison, GateResult
from pytest_modeleval.gates.limits import Disparity
from pytest_modeleval.noise.margins import Margins, plain_forms
from pytest_modeleval.noise.spread import BASELINE, CANDIDATE, Spread
from pytest_modeleval.noise.tails import holm
from pytest_modeleval.spec.model import BASELINE_LIMITS, SLICE_LIMITS

# Where the best and the worst slice may be told apart, as shares of the way between them.
_GAP_CUTS = np.linspace(0.02, 0.98, 25)
_NEVER_SIGNIFICANT = (
    "With `fail_when: significant`, this gate could not fail however bad the model were: there are too few examples, "
    "or groups of them, to tell anything from noise. Evaluate more, or remove `fail_when`."
)
_OR_RUNS = " The runs may also be too few or too far apart: add some, or remove one that went wrong."


def estimate_for(result: GateResult, measurements: Measurements) -> Estimate:
    gate = result.gate
    decides = gate.spec.fail_when != "observed"
    is_broken = any(comparison.finding.outcome != "passed" for comparison in result.comparisons)
    paired = measurements.model_count > 1 and any(row.baseline is not None for row, _ in result.judged)
    return Estimate(
        measurements, Wanted(gate.request, gate.view, gate.per_class), paired, is_broken or decides, decides
    )


def add_p_values(result: GateResult, estimate: Estimate, level: float) -> None:
    """Give the result's values their intervals, and its comparisons their p-values, not yet adjusted."""
    traits = result.gate.request.metric.noise
    # No sample bounds an extreme.
    needs_spread = not traits.is_extreme or any(limit in SLICE_LIMITS for limit in result.gate.spec.limits)
    spread = estimate.spread() if result.judged and needs_spread else None
    if spread and not traits.is_extreme:
        _add_intervals(result, spread, estimate.paired, level)
    for limit in result.gate.spec.limits if estimate.needed else ():
        comparisons = [comparison for comparison in result.comparisons if comparison.finding.limit == limit]
        is_unpaired = limit in BASELINE_LIMITS and not estimate.paired
        if not comparisons or (is_unpaired and (traits.is_extreme or not result.widening)):
            continue
        if traits.quantile is not None and limit in ("min", "max"):
            _test_limit(result, comparisons, _quantile_margins(comparisons, traits.quantile, estimate))
        elif traits.is_extreme and limit in BASELINE_LIMITS:
            _test_extremes(result, comparisons, estimate)
        elif spread and limit in SLICE_LIMITS:
            for comparison in comparisons:
                _test_disparity(result, comparison, spread, level)
        elif spread:
            forms = np.array([astuple(comparison.excess) for comparison in comparisons], float)
            if is_unpaired:
                # Noise that is wider by some factor weighs as much as a margin that is narrower by it.
                forms[:, 2] -= [(c.finding.excess or 0) * (1 - 1 / result.widening.get(c.cell, 1)) for c in comparisons]
            rows = [(comparison.finding.measured, comparison.cell) for comparison in comparisons]
            _test_limit(result, comparisons, _margins(result, spread, rows, forms, at_limit=True))


def decide(results: Sequence[GateResult], level: float) -> None:
    """Blocking `significant` gates share one budget of false alarms, and warning ones another.

    `unproven` needs no such share: a pass needs every comparison proven, so the chance of a wrong one does not grow.
    """
    significant = [result for result in results if result.gate.spec.fail_when == "significant"]
    families = [[result for result in significant if result.gate.spec.severity == kind] for kind in ("fail", "warn")]
    for family in families + [[result] for result in results if result.gate.spec.fail_when == "observed"]:
        tested = [(t, c) for t in family for c in t.comparisons if c.finding.p_value is not None]
        adjusted = holm(np.array([(own.finding.p_value or 0) * max(own.search_cost, 1) for _, own in tested], float))
        for (result, comparison), p_value in zip(tested, adjusted.tolist(), strict=True):
            finding = comparison.finding
            past = (comparison.finding.excess or 0) > 0
            comparison.own_p_value = finding.p_value
            comparison.tests = len(tested) * max(comparison.search_cost, 1)
            finding.p_value = p_value
            finding.within_noise = p_value > level if past else None
            if result.gate.spec.fail_when == "significant":
                finding.outcome = result.outcome_if(past and p_value <= level)
                comparison.powerless = comparison.least_p_value * comparison.tests > level and p_value > level
    for result in significant:
        if result.comparisons and all(comparison.powerless for comparison in result.comparisons):
            over_runs = any(comparison.finding.over_runs for comparison in result.comparisons)
            result.errors.append(_NEVER_SIGNIFICANT + _OR_RUNS * over_runs)
    for result in (result for result in results if result.gate.spec.fail_when == "unproven"):
        for finding in (comparison.finding for comparison in result.comparisons):
            proven = (finding.excess or 0) <= 0 and finding.p_value is not None and finding.p_value <= level
            finding.outcome = result.outcome_if(not proven)


def _margins(
    result: GateResult, spread: Spread, rows: Sequence[tuple[MetricValue, Cell]], forms: Floats, at_limit: bool = False
) -> Margins:
    cells = np.array([group * result.columns + column for _, (group, column) in rows])
    values = np.array([(row.value, row.baseline or 0) for row, _ in rows], float)
    metric = result.gate.request.metric
    bias = 0 if metric.noise.bias_cancels and forms[:, 1].any() else metric.noise.bias
    margins = Margins(spread.at(cells), forms, values, metric.bounds, bias)
    return margins.of_squares(at_limit) if metric.noise.root_of_mean else margins


def _add_intervals(result: GateResult, spread: Spread, paired: bool, level: float) -> None:
    low, high = result.gate.request.metric.bounds
    for difference in (False, True) if paired else (False,):
        rows = [(row, cell) for row, cell in result.judged if not difference or row.baseline is not None]
        margins = _margins(result, spread, rows, plain_forms(len(rows), difference))
        ends = margins.intervals(level / 2, symmetric=difference and result.gate.spec.fail_when != "unproven")
        ends = ends if difference else (np.maximum(ends[0], low), np.minimum(ends[1], high))
        for (row, _), *both in zip(rows, ends[0].tolist(), ends[1].tolist(), strict=True):
            start, stop = (end if abs(end) < np.inf else None for end in both)
            interval: Interval = (start, stop)
            setattr(row, "difference_interval" if difference else "interval", interval)
    for row, cell in result.judged:
        if cell in result.widening and row.interval:
            start, stop = (
                None if end is None else (row.difference or 0) + (end - (row.value or 0)) * result.widening[cell]
                for end in row.interval
            )
            row.difference_interval = (start, stop)


def _quantile_margins(comparisons: list[Comparison], quantile: float, estimate: Estimate) -> Margins:
    """p95 keeps a `max` exactly when at most 5% of the values are above it, and that share has an exact test."""
    limit = comparisons[0].finding.limit
    spread, shares = estimate.beyond_limit(comparisons[0].finding.bound, is_upper=limit == "max")
    cells = np.array([comparison.cell[0] for comparison in comparisons])
    forms = np.tile([1, 0, -(1 - quantile if limit == "max" else quantile)], (len(cells), 1))
    return Margins(spread.at(cells), forms, np.c_[shares[cells], np.zeros(len(cells))], (0, 1))


def _test_limit(result: GateResult, comparisons: list[Comparison], margins: Margins) -> None:
    proving = result.gate.spec.fail_when == "unproven"
    limit = comparisons[0].finding.limit
    # A share of wins can be too small for any to show, so only a metric's range can guard a demand for improvement.
    demanding = limit == "min_improvement" and comparisons[0].finding.bound > 0 and margins.bounds[1] == 1
    symmetric = limit in BASELINE_LIMITS and not proving and not demanding
    margins = -margins if proving else margins
    # One unit can outweigh all others in a metric without bounds, and as the only example of a class in a mean.
    winsorize = not proving and (
        margins.bounds[1] != 1
        or margins.bounds[0] < -1
        or (symmetric and result.gate.request.metric.noise.mean_of is not None)
    )
    p_values = margins.p_values(symmetric, winsorize, proving)
    least_p_values = margins.least_p_values(symmetric)
    if result.gate.direction == "zero" and limit in BASELINE_LIMITS:
        # Sizes are compared, and the sign that noise could have turned must not decide.
        turned = replace(margins, forms=margins.forms * ([-1, 1, 1] if proving else [1, -1, 1]))
        p_values = np.minimum(2 * np.maximum(p_values, turned.p_values(symmetric, winsorize, proving)), 1)
        least_p_values = 2 * least_p_values
    for comparison, p_value, least in zip(comparisons, p_values, least_p_values, strict=True):
        comparison.finding.p_value = float(p_value)
        comparison.least_p_value = float(least)


def _test_extremes(result: GateResult, comparisons: list[Comparison], estimate: Estimate) -> None:
    """If k units of one model lie beyond all of the other's, equal models would do that with a chance of 2 ** -k."""
    gate = result.gate
    forms = np.array([astuple(c.excess) for c in comparisons]) * (-1 if gate.spec.fail_when == "unproven" else 1)
    values = np.array([(c.finding.measured.value, c.finding.measured.baseline) for c in comparisons], float)
    # The model whose values would have to lie beyond the other's extreme.
    is_candidate = (forms[0, 0] > 0) == (gate.request.metric.noise.quantile == 1)
    model = CANDIDATE if is_candidate else BASELINE
    cells = [comparison.cell[0] for comparison in comparisons]
    factors, offsets = np.zeros((2, estimate.measurements.slices(gate.view).count))
    factors[cells] = forms[:, model]
    offsets[cells] = forms[:, 1 - model] * values[:, 1 - model] + forms[:, 2]
    beyond = estimate.units_beyond(model, factors, offsets)[cells]
    for comparison, count in zip(comparisons, beyond.tolist(), strict=True):
        comparison.finding.p_value = 0.5**count
        comparison.least_p_value = 0.5**comparison.finding.measured.support


def _test_disparity(result: GateResult, comparison: Comparison, spread: Spread, level: float) -> None:
    """Each slice is tested alone, since the pair was picked for being furthest apart."""
    finding = comparison.finding
    disparity = Disparity(finding.limit, finding.bound)
    slices = [entry for entry in result.judged if entry[1][1] == comparison.cell[1]]
    if result.gate.spec.fail_when == "unproven":
        lows, highs = _margins(result, spread, slices, plain_forms(len(slices))).intervals(level / 2)
        is_within = highs[:, None] <= disparity.ceiling(lows)
        np.fill_diagonal(is_within, True)
        finding.p_value = level if is_within.all() else 1.0
        return
    lowest, *_, highest = sorted(slices, key=lambda entry: entry[0].value or 0)
    low = lowest[0].value or 0
    cuts = low + (disparity.floor(highest[0].value or 0) - low) * _GAP_CUTS
    forms = plain_forms(2 * len(cuts)) * np.repeat([-1, 1], len(cuts))[:, None]
    forms[:, 2] = np.r_[cuts, -disparity.ceiling(cuts)]
    p_values = _margins(result, spread, [lowest] * len(cuts) + [highest] * len(cuts), forms).p_values()
    finding.p_value = min(1.0, 2 * len(slices) * float(p_values.reshape(2, -1).max(0).min()))
    few, many = spread.units[[group * result.columns + column for _, (group, column) in (lowest, highest)]]
    least = 0.5 ** min(few, many)
    if result.gate.request.metric.bounds == (0, 1):
        # The most damning data of a rate have one slice all wrong and the other all right.
        room = disparity.floor(1) * _GAP_CUTS
        least = np.maximum((1 - room) ** few, disparity.ceiling(room) ** many).min()
    comparison.least_p_value = 2 * len(slices) * least
