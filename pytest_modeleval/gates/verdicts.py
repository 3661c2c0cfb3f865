"""Letting sampling noise decide or comment on a spec's gates."""

from collections.abc import Sequence
from dataclasses import astuple, replace

import numpy as np

from pytest_modeleval.core.arrays import Floats
from pytest_modeleval.core.errors import InputError
from pytest_modeleval.core.results import Interval, MetricValue
from pytest_modeleval.engine.measurements import Measurements
from pytest_modeleval.gates.estimation import beyond_limit, spread_of, units_beyond
from pytest_modeleval.gates.trial import Cell, Comparison, Trial
from pytest_modeleval.metrics.probabilities import CALIBRATION_BINS
from pytest_modeleval.metrics.registry import Metric
from pytest_modeleval.noise.margins import Margins, plain_forms
from pytest_modeleval.noise.sample import is_root
from pytest_modeleval.noise.spread import Spread
from pytest_modeleval.noise.tails import holm
from pytest_modeleval.spec.model import BASELINE_LIMITS

# Where the best and the worst slice may be told apart, as shares of the way between them.
_GAP_CUTS = np.linspace(0.02, 0.98, 25)


def weigh(trial: Trial, measurements: Measurements, level: float) -> None:
    """Give the trial's values their intervals, and its comparisons their p-values, not yet adjusted."""
    mode = trial.gate.gate.fail_when
    broken = any(comparison.finding.outcome != "passed" for comparison in trial.comparisons)
    paired = len(measurements.examples.models) > 1 and any(row.baseline is not None for row, _ in trial.judged)
    spread = spread_of(trial.gate, measurements, paired, needed=broken or mode != "observed") if trial.judged else None
    if spread is None:
        return
    # No sample bounds an extreme.
    extreme = trial.gate.request.metric.quantile in (0, 1)
    if not extreme:
        _add_intervals(trial, spread, paired, level)
    for limit in trial.gate.gate.limits if broken or mode != "observed" else ():
        comparisons = [comparison for comparison in trial.comparisons if comparison.finding.limit == limit]
        if not comparisons or (limit in BASELINE_LIMITS and not paired):
            continue
        if limit == "max_gap":
            for comparison in comparisons:
                _weigh_gap(trial, comparison, spread, level)
        elif extreme and limit in BASELINE_LIMITS:
            _weigh_extremes(trial, comparisons, measurements)
        else:
            _weigh_limit(trial, comparisons, _margins_of(trial, comparisons, spread, measurements))


def decide(trials: Sequence[Trial], level: float) -> None:
    """Blocking `significant` gates share one budget of false alarms, and warning ones another.

    `unproven` needs no such share: a pass needs every comparison proven, so the chance of a wrong one does not grow.
    """
    significant = [trial for trial in trials if trial.gate.gate.fail_when == "significant"]
    families = [[trial for trial in significant if trial.gate.gate.severity == kind] for kind in ("fail", "warn")]
    for family in families + [[trial] for trial in trials if trial.gate.gate.fail_when == "observed"]:
        weighed = [(t, c) for t in family for c in t.comparisons if c.finding.p_value is not None]
        adjusted = holm(np.array([comparison.finding.p_value for _, comparison in weighed], float))
        for (trial, comparison), p_value in zip(weighed, adjusted.tolist(), strict=True):
            finding, past = comparison.finding, (comparison.finding.excess or 0) > 0
            finding.p_value, finding.within_noise = p_value, (p_value > level if past else None)
            if trial.gate.gate.fail_when == "significant":
                finding.outcome = trial.outcome_if(past and p_value <= level)
                comparison.powerless = comparison.least_p_value * len(weighed) > level
    for trial in (trial for trial in trials if trial.gate.gate.fail_when == "unproven"):
        for finding in (comparison.finding for comparison in trial.comparisons):
            proven = (finding.excess or 0) <= 0 and finding.p_value is not None and finding.p_value <= level
            finding.outcome = trial.outcome_if(not proven)


def _margins(
    trial: Trial, spread: Spread, rows: Sequence[tuple[MetricValue, Cell]], forms: Floats, at_limit: bool = False
) -> Margins:
    cells = np.array([group * trial.columns + column for _, (group, column) in rows])
    values = np.array([(row.value, row.baseline or 0) for row, _ in rows], float)
    metric = trial.gate.request.metric
    margins = Margins(spread.at(cells), forms, values, metric.bounds, _inflation(metric, alone=not forms[:, 1].any()))
    return margins.of_squares(at_limit) if is_root(trial.gate.request) else margins


def _inflation(metric: Metric, alone: bool) -> float:
    """By up to how many standard errors noise alone lifts the metric."""
    if metric.name == "ece":
        # It adds up the sizes of noisy gaps.
        return (2 * CALIBRATION_BINS / np.pi) ** 0.5
    # The best point of a curve is better on few examples than on many, and about equally so for two models.
    takes_best = (metric.name.startswith("map") and metric.per_class) or (metric.parameter and metric.parameter.prefix)
    return 0.5 if takes_best and alone else 0


def _add_intervals(trial: Trial, spread: Spread, paired: bool, level: float) -> None:
    low, high = trial.gate.request.metric.bounds
    for difference in (False, True)[: 1 + paired]:
        rows = [(row, cell) for row, cell in trial.judged if not difference or row.baseline is not None]
        ends = _margins(trial, spread, rows, plain_forms(len(rows), difference)).intervals(level / 2)
        ends = ends if difference else (np.maximum(ends[0], low), np.minimum(ends[1], high))
        for (row, _), *both in zip(rows, ends[0].tolist(), ends[1].tolist(), strict=True):
            start, stop = (end if abs(end) < np.inf else None for end in both)
            interval: Interval = (start, stop)
            setattr(row, "difference_interval" if difference else "interval", interval)


def _margins_of(trial: Trial, comparisons: list[Comparison], spread: Spread, measurements: Measurements) -> Margins:
    """Each comparison's excess over its limit."""
    limit, quantile = comparisons[0].finding.limit, trial.gate.request.metric.quantile
    if quantile is None or limit in BASELINE_LIMITS:
        forms = np.array([astuple(comparison.excess) for comparison in comparisons], float)
        return _margins(trial, spread, [(c.finding.measured, c.cell) for c in comparisons], forms, at_limit=True)
    # p95 keeps a `max` exactly when at most 5% of the values are above it, and that share has an exact test.
    spread, shares = beyond_limit(trial.gate, measurements, limit)
    cells = np.array([comparison.cell[0] for comparison in comparisons])
    forms = np.tile([1, 0, -(1 - quantile if limit == "max" else quantile)], (len(cells), 1))
    return Margins(spread.at(cells), forms, np.c_[shares[cells], np.zeros(len(cells))], (0, 1))


def _weigh_limit(trial: Trial, comparisons: list[Comparison], margins: Margins) -> None:
    proving, limit = trial.gate.gate.fail_when == "unproven", comparisons[0].finding.limit
    # A share of wins can be too small for any to show, so only a metric's range can guard a demand for improvement.
    demanding = limit == "min_improvement" and comparisons[0].finding.bound > 0 and margins.bounds[1] == 1
    symmetric = limit in BASELINE_LIMITS and not proving and not demanding
    margins = -margins if proving else margins
    # One unit can outweigh all others in a metric without bounds, and as the only example of a class in a mean.
    tame = not proving and (
        margins.bounds[1] != 1 or margins.bounds[0] < -1 or (symmetric and bool(trial.gate.averaged))
    )
    p_values, least_p_values = margins.p_values(symmetric, tame, proving), margins.least_p_values(symmetric)
    if trial.gate.direction == "zero" and limit in BASELINE_LIMITS:
        # Sizes are compared, and the sign that noise could have turned must not decide.
        turned = replace(margins, forms=margins.forms * ([-1, 1, 1] if proving else [1, -1, 1]))
        p_values, least_p_values = (
            np.minimum(2 * np.maximum(p_values, turned.p_values(symmetric, tame, proving)), 1),
            2 * least_p_values,
        )
    for comparison, p_value, least in zip(comparisons, p_values, least_p_values, strict=True):
        comparison.finding.p_value, comparison.least_p_value = float(p_value), float(least)


def _weigh_extremes(trial: Trial, comparisons: list[Comparison], measurements: Measurements) -> None:
    """If k units of one model lie beyond all of the other's, equal models would do that with a chance of 2 ** -k."""
    gate = trial.gate
    if measurements.drawn is not None:
        if gate.gate.fail_when == "observed":
            return
        raise InputError(f"In batches, {gate.request.name} cannot be tested against a baseline. Remove `fail_when`.")
    forms = np.array([astuple(c.excess) for c in comparisons]) * (-1 if gate.gate.fail_when == "unproven" else 1)
    values = np.array([(c.finding.measured.value, c.finding.measured.baseline) for c in comparisons], float)
    model = int((forms[0, 0] > 0) != (gate.request.metric.quantile == 1))
    cells = [comparison.cell[0] for comparison in comparisons]
    factors, offsets = np.zeros((2, measurements.slices(gate.view).count))
    factors[cells], offsets[cells] = forms[:, model], forms[:, 1 - model] * values[:, 1 - model] + forms[:, 2]
    beyond = units_beyond(gate, measurements, model, factors, offsets)[cells]
    for comparison, count in zip(comparisons, beyond.tolist(), strict=True):
        comparison.finding.p_value, comparison.least_p_value = 0.5**count, 0.5**comparison.finding.measured.support


def _weigh_gap(trial: Trial, comparison: Comparison, spread: Spread, level: float) -> None:
    """Each slice is tested alone, since the pair was picked for being furthest apart."""
    finding, slices = comparison.finding, [entry for entry in trial.judged if entry[1][1] == comparison.cell[1]]
    if trial.gate.gate.fail_when == "unproven":
        lows, highs = _margins(trial, spread, slices, plain_forms(len(slices))).intervals(level / 2)
        widest = highs[:, None] - lows
        np.fill_diagonal(widest, 0)
        finding.p_value = level if widest.max() <= finding.bound else 1.0
        return
    lowest, *_, highest = sorted(slices, key=lambda entry: entry[0].value or 0)
    cuts = (lowest[0].value or 0) + (finding.excess or 0) * _GAP_CUTS
    forms = plain_forms(2 * len(cuts)) * np.repeat([-1, 1], len(cuts))[:, None]
    forms[:, 2] = np.r_[cuts, -cuts - finding.bound]
    p_values = _margins(trial, spread, [lowest] * len(cuts) + [highest] * len(cuts), forms).p_values()
    finding.p_value = min(1.0, 2 * len(slices) * float(p_values.reshape(2, -1).max(0).min()))
    if trial.gate.request.metric.bounds == (0, 1):
        # The most damning data of a rate have one slice all wrong and the other all right.
        few, many = spread.units[[group * trial.columns + column for _, (group, column) in (lowest, highest)]]
        room = (1 - finding.bound) * _GAP_CUTS
        comparison.least_p_value = 2 * len(slices) * np.maximum((1 - room) ** few, (room + finding.bound) ** many).min()
