"""Letting the spread between training runs have its say beside sampling noise. A margin must stand out from both."""

from collections.abc import Sequence
from dataclasses import astuple
from typing import NamedTuple

import numpy as np

from pytest_modeleval.core.arrays import Floats, Ints
from pytest_modeleval.core.results import Finding, MetricValue
from pytest_modeleval.gates.comparisons import Comparison, GateResult
from pytest_modeleval.noise.runs import RunSpread
from pytest_modeleval.spec.model import BASELINE_LIMITS, SLICE_LIMITS

Runs = Sequence[list[float | None] | None]


class Noise(NamedTuple):
    """`factor` turns the variance of one run into that of what is judged."""

    spread: RunSpread
    factor: Floats


def allow_for_runs(result: GateResult, level: float) -> None:
    """Raise the p-values and widen the intervals where the runs call for that."""
    for limit in result.gate.spec.limits:
        comparisons = [comparison for comparison in result.comparisons if comparison.finding.limit == limit]
        rows = [comparison.finding.measured for comparison in comparisons]
        if not any(row.runs or row.baseline_runs for row in rows):
            continue
        if limit in SLICE_LIMITS:
            _test_disparities(result, comparisons)
            continue
        for noise in _noises(result, comparisons):
            _test(result, comparisons, noise)
            _widen(rows, noise, limit in BASELINE_LIMITS, level)


def _noises(result: GateResult, comparisons: list[Comparison]) -> list[Noise]:
    """The baseline's runs say what a retrain may do, so a candidate cannot excuse itself by being erratic. Its own
    runs serve where the baseline has one, and for a proof.
    """
    rows = [comparison.finding.measured for comparison in comparisons]
    proving = result.gate.spec.fail_when == "unproven"
    support = np.array([row.support for row in rows], float)
    bounds = result.gate.request.metric.bounds
    candidate = _by_run([row.runs for row in rows], [row.value for row in rows])
    factor = 1 / _run_counts(candidate)
    spreads = []
    if comparisons[0].finding.limit in BASELINE_LIMITS:
        baseline = _by_run([row.baseline_runs for row in rows], [row.baseline for row in rows])
        factor += 1 / _run_counts(baseline)
        if len(baseline) > 1:
            spreads.append(RunSpread.of(baseline, support, bounds, in_time=result.is_against_history and not proving))
    if len(candidate) > 1 and (proving or not spreads):
        spreads.append(RunSpread.of(candidate, support, bounds))
    return [Noise(spread, factor) for spread in spreads]


def _run_counts(runs: Floats) -> Ints:
    return np.count_nonzero(~np.isnan(runs), 0)


def _by_run(runs: Runs, values: Sequence[float | None]) -> Floats:
    """A row per run. A slice that only some days' data had is NaN in the others."""
    columns = [own or [value] for own, value in zip(runs, values, strict=True)]
    longest = max(map(len, columns))
    return np.array([column + [None] * (longest - len(column)) for column in columns], float).T


def _test(result: GateResult, comparisons: list[Comparison], noise: Noise) -> None:
    is_change = comparisons[0].finding.limit in BASELINE_LIMITS
    values = np.array([comparison.finding.measured.value for comparison in comparisons], float)
    excesses = np.array([comparison.finding.excess for comparison in comparisons], float)
    ways = np.array([comparison.excess.of_value for comparison in comparisons], float)
    limits = values - excesses * ways
    if result.gate.spec.fail_when == "unproven":
        ways = -ways
    low, high = result.gate.request.metric.bounds
    # Sizes are compared, and a bias could have grown either way.
    sides = 2 if is_change and result.gate.direction == "zero" else 1
    p_values = sides * noise.spread.p_values(values, limits, ways, noise.factor)
    least = sides * noise.spread.p_values(np.where(ways > 0, high, low), limits, ways, noise.factor)
    for comparison, p_value, least_p_value, freedom in zip(
        comparisons, p_values, least, noise.spread.freedom, strict=True
    ):
        if freedom:
            _raise_p_value(comparison.finding, float(p_value))
            comparison.least_p_value = max(comparison.least_p_value, float(least_p_value))


def _raise_p_value(finding: Finding, p_value: float) -> None:
    finding.p_value = min(1.0, max(finding.p_value or 0, p_value))
    finding.over_runs = True


def _test_disparities(result: GateResult, comparisons: list[Comparison]) -> None:
    findings = [comparison.finding for comparison in comparisons]
    slices = [[finding.measured for finding in findings], [finding.rival or finding.measured for finding in findings]]
    worst, best = (_by_run([row.runs for row in rows], [row.value for row in rows]) for rows in slices)
    if len(worst) < 2:
        return
    of_worst, of_best, offsets = np.array([astuple(comparison.excess) for comparison in comparisons]).T
    excesses = of_worst * worst + of_best * best + offsets
    ones = np.ones(len(findings))
    spread = RunSpread.of(excesses, ones, (-np.inf, np.inf))
    ways = -ones if result.gate.spec.fail_when == "unproven" else ones
    p_values = spread.p_values(excesses.mean(0), np.zeros(len(findings)), ways, ones / len(excesses))
    for finding, p_value in zip(findings, p_values.tolist(), strict=True):
        _raise_p_value(finding, p_value)


def _widen(rows: list[MetricValue], noise: Noise, is_change: bool, level: float) -> None:
    values = np.array([row.value for row in rows], float)
    lows, highs = noise.spread.intervals(values, noise.factor, level / 2)
    attribute = "difference_interval" if is_change else "interval"
    for row, low, high in zip(rows, lows.tolist(), highs.tolist(), strict=True):
        if interval := getattr(row, attribute):
            origin = (row.baseline or 0) if is_change else 0
            start = None if interval[0] is None or low == -np.inf else min(interval[0], low - origin)
            stop = None if interval[1] is None or high == np.inf else max(interval[1], high - origin)
            setattr(row, attribute, (start, stop))
