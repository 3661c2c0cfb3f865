"""The interval beside each verdict: that of what the limit judges, and on the same side of the limit as the test."""

from math import exp, hypot, inf, isfinite
from statistics import NormalDist

import numpy as np

from pytest_modeleval.core.results import Finding, Interval, MetricValue
from pytest_modeleval.engine.measurements import Measurements
from pytest_modeleval.engine.slices import WHOLE
from pytest_modeleval.gates.comparisons import Comparison, GateResult
from pytest_modeleval.spec.model import BASELINE_LIMITS
from pytest_modeleval.tasks.aggregates import extreme_requests

Ends = tuple[float, float]


def give_intervals(result: GateResult, measurements: Measurements, level: float) -> None:
    """Each finding keeps its own, since another gate may give the same value another."""
    result.bounds = _range(result, measurements)
    for row, _ in result.judged:
        row.interval = _within(row.interval, result.bounds)
        row.difference_interval = _within(row.difference_interval, _range_of_change(result))
    for finding in (comparison.finding for comparison in result.comparisons):
        row = finding.measured
        if finding.rival:
            of_both = _of_ratio if finding.limit == "min_ratio" else _of_gap
            finding.interval = _within(of_both(row, finding.rival), _range_judged(result, finding))
        else:
            finding.interval = row.difference_interval if finding.limit in BASELINE_LIMITS else row.interval
        finding.confidence = 1 - level if finding.interval else None


def agree_with_verdicts(result: GateResult, level: float) -> None:
    """A verdict is one-sided and may share its budget, so the usual interval can seem to contradict it. Then the
    interval is redrawn at the verdict's own level, from the test's p-value (a test-based interval).
    """
    proving = result.gate.spec.fail_when == "unproven"
    for comparison in result.comparisons:
        finding = comparison.finding
        p_value = finding.p_value if proving else comparison.own_p_value
        is_past = (finding.excess or 0) > 0
        if finding.interval is None or p_value is None or is_past == proving:
            continue
        is_clear = finding.outcome == "passed" if proving else not finding.within_noise
        estimate, limit = _estimate_and_limit(comparison)
        low, high = _ends(finding.interval)
        if is_clear != (not low <= limit <= high):
            tail = level if is_clear else level / max(comparison.tests, 2)
            _redraw(result, finding, estimate, limit, _z(tail) / _z(level / 2), _z(tail) / _z(p_value))
            finding.confidence = 1 - 2 * tail
            _show_in_row(finding)


def _redraw(result: GateResult, finding: Finding, estimate: float, limit: float, stretch: float, reach: float) -> None:
    """The end towards the limit goes `reach` times as far as the limit is, and the other one stretches."""
    low, high = _ends(finding.interval)
    near = estimate + (limit - estimate) * reach
    far = estimate + ((high if limit < estimate else low) - estimate) * stretch
    finding.interval = _within((min(near, far), max(near, far)), _range_judged(result, finding))


def _show_in_row(finding: Finding) -> None:
    row = finding.measured
    if finding.limit in BASELINE_LIMITS:
        row.difference_interval = finding.interval
        row.difference_confidence = finding.confidence
    elif not finding.rival:
        row.interval = finding.interval
        row.interval_confidence = finding.confidence


def _z(tail: float) -> float:
    return -NormalDist().inv_cdf(min(max(tail, 1e-300), 0.49))


def _estimate_and_limit(comparison: Comparison) -> tuple[float, float]:
    finding = comparison.finding
    row = finding.measured
    if finding.rival:
        return finding.disparity[1], finding.bound
    estimate = (row.value or 0) - ((row.baseline or 0) if finding.limit in BASELINE_LIMITS else 0)
    return estimate, estimate - (finding.excess or 0) * comparison.excess.of_value


def _ends(interval: Interval | None) -> Ends:
    low, high = interval or (None, None)
    return -inf if low is None else low, inf if high is None else high


def _within(interval: Interval | None, bounds: Ends) -> Interval | None:
    """None for one that says nothing."""
    if interval is None:
        return None
    low, high = (min(max(end, bounds[0]), bounds[1]) for end in _ends(interval))
    if not (isfinite(low) or isfinite(high)):
        return None
    return low if isfinite(low) else None, high if isfinite(high) else None


def _of_gap(row: MetricValue, rival: MetricValue) -> Interval | None:
    """From the two slices' own intervals, as Newcombe combines those of two shares."""
    if not (row.interval and rival.interval):
        return None
    lower, upper = sorted((row, rival), key=lambda own: own.value or 0)
    down_lower, up_lower = (abs(end - (lower.value or 0)) for end in _ends(lower.interval))
    down_upper, up_upper = (abs(end - (upper.value or 0)) for end in _ends(upper.interval))
    gap = (upper.value or 0) - (lower.value or 0)
    return gap - hypot(down_upper, up_lower), gap + hypot(up_upper, down_lower)


def _of_ratio(row: MetricValue, rival: MetricValue) -> Interval | None:
    """As `_of_gap`, of the logarithms. The log of 0 is unbounded, so there the ends themselves are divided."""
    if not (row.interval and rival.interval):
        return None
    lower, upper = sorted((row, rival), key=lambda own: own.value or 0)
    ends = np.maximum([_ends(lower.interval), _ends(upper.interval)], 0)
    with np.errstate(all="ignore"):
        if not lower.value:
            return 0, float(np.fmin(ends[0, 1] / ends[1, 0], 1))
        (down_lower, up_lower), (down_upper, up_upper) = np.abs(np.log(ends / [[lower.value], [upper.value]]))
    ratio = lower.value / (upper.value or 1)
    return ratio * exp(-hypot(down_lower, up_upper)), ratio * exp(hypot(up_lower, down_upper))


def _range(result: GateResult, measurements: Measurements) -> Ends:
    """The metric's, but 0 to 1 for a mean or a percentile of a column of shares or of yes and no."""
    metric = result.gate.request.metric
    rows = [row for row, _ in result.judged]
    leaves_range = any(low < 0 or high > 1 for low, high in (_ends(row.interval) for row in rows if row.interval))
    if metric.column is None or metric.noise.additive or not leaves_range:
        return metric.bounds
    if not all(0 <= (value or 0) <= 1 for row in rows for value in (row.value, row.baseline)):
        return metric.bounds
    lowest, highest = (measurements.values(own, 0, WHOLE, False).item() for own in extreme_requests(metric.column))
    return (0, 1) if 0 <= lowest <= highest <= 1 else metric.bounds


def _range_of_change(result: GateResult) -> Ends:
    low, high = result.bounds
    return low - high, high - low


def _range_judged(result: GateResult, finding: Finding) -> Ends:
    if finding.rival:
        return 0, 1 if finding.limit == "min_ratio" else _range_of_change(result)[1]
    return _range_of_change(result) if finding.limit in BASELINE_LIMITS else result.bounds
