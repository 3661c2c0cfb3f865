"""A gate's verdict in words."""

from collections.abc import Iterator
from functools import partial
from statistics import NormalDist

from pytest_modeleval.core.errors import counted, listed
from pytest_modeleval.core.results import Finding, digits, interval_words, percentage
from pytest_modeleval.gates.comparisons import Comparison, GateResult
from pytest_modeleval.spec.model import BASELINE_LIMITS

# results.json and the HTML report name every fault; a message stays readable.
_MOST_LINES = 200


def message(result: GateResult, confidence: float) -> str:
    by_excess = sorted(result.comparisons, key=lambda comparison: -(comparison.finding.excess or 0))
    broken = [comparison.finding for comparison in by_excess if comparison.finding.outcome != "passed"]
    lines = [*result.errors, *(_statement(result, finding) for finding in broken[:_MOST_LINES])]
    if len(broken) > _MOST_LINES:
        lines.append(f"And {len(broken) - _MOST_LINES:,} more; results.json has them all.")
    if broken:
        lines += [*_advice(result, broken), *_retrain_hint(result, broken, confidence)]
    elif by_excess and not result.errors:
        closest = f"All {len(by_excess):,} comparisons pass. The closest: " if len(by_excess) > 1 else ""
        lines += [closest + _statement(result, by_excess[0].finding), *_caveats(result)]
    powerless = [comparison.finding.measured for comparison in result.comparisons if comparison.powerless]
    if powerless and not result.errors:
        scopes = listed(list(dict.fromkeys(f"({row.scope})" for row in powerless if row.scope)))
        lines.append(f"Not judged, with too few examples ever to fail{scopes and ': '}{scopes}.")
    if result.unjudged:
        scopes = listed([f"({row.scope})" for row in result.unjudged], 20)
        lines.append(f"Not judged, with fewer than {counted(result.gate.spec.min_support, 'example')}: {scopes}.")
    return "\n".join(lines + result.remarks)


def _statement(result: GateResult, finding: Finding) -> str:
    row = finding.measured
    facts = f"support {row.support:,}"
    if finding.interval and finding.confidence is not None:
        relative = finding.limit in BASELINE_LIMITS
        of = " of the change" if relative else f" of the {finding.disparity[0]}" if finding.rival else ""
        ends = interval_words(finding.interval, partial(digits, signed=relative))
        facts += f"; {percentage(finding.confidence)} interval{of} {ends}"
    value = digits(row.value)
    if (finding.excess or 0) > 0 and value == digits(finding.bound):
        value = f"{row.value:.12g}"
    return f"{row.subject} is {value}, {_against_limit(result, finding)} ({facts}).{_on_noise(result, finding)}"


def _on_noise(result: GateResult, finding: Finding) -> str:
    if result.gate.spec.fail_when == "unproven":
        shown = "show" if finding.outcome == "passed" else "do not show"
        return f" The data {shown} that it keeps the limit."
    if finding.within_noise is None:
        return ""
    noise = "sampling noise" + " and the spread between runs" * finding.over_runs
    verdict = f" That is {'within' if finding.within_noise else 'beyond'} {noise} (p = {finding.p_value:.2g})."
    runs = [run for run in finding.measured.baseline_runs or () if run is not None]
    if runs and finding.over_runs and finding.limit in BASELINE_LIMITS:
        return f"{verdict} The baseline's {len(runs)} runs range from {digits(min(runs))} to {digits(max(runs))}."
    return verdict


def _advice(result: GateResult, broken: list[Finding]) -> Iterator[str]:
    mode = result.gate.spec.fail_when
    if result.gate.request.metric.noise.is_of_the_data:
        return
    if mode == "unproven" and any((finding.excess or 0) <= 0 for finding in broken):
        yield "`fail_when: unproven` asks for proof: evaluate more examples, or allow a wider limit."
    elif result.is_against_history and mode != "unproven" and any(finding.p_value is None for finding in broken):
        yield "One earlier run cannot tell whether that is noise, so the measured value decides."
    elif mode == "observed" and any(finding.within_noise for finding in broken):
        yield "To fail only beyond sampling noise, set `fail_when: significant`."
    elif mode == "observed" and any(finding.within_noise is None for finding in broken):
        yield "A snapshot cannot tell whether that is sampling noise; the baseline's predictions and `fail_when` can."
    elif mode == "observed":
        yield "`fail_when: significant` would fail too."


def _retrain_hint(result: GateResult, broken: list[Finding], confidence: float) -> Iterator[str]:
    """Retrains trade classes and slices against each other, which one baseline run cannot tell from a fault."""
    changes = [c for c in result.comparisons if c.finding.limit in BASELINE_LIMITS and not c.finding.over_runs]
    if (
        result.is_against_history
        or not any(own.within_noise is False and own.limit in BASELINE_LIMITS for own in broken)
        or len(changes) < 2
    ):
        return
    # Among many comparisons, some intervals leave out 0 by chance.
    level = 1 - confidence
    stretch = NormalDist().inv_cdf(level / len(changes)) / NormalDist().inv_cdf(level / 2)
    better = [f"({c.finding.measured.scope})" for c in changes if _has_improved(c, stretch)]
    if better and result.gate.direction != "zero":
        yield (
            f"Others got significantly better: {listed(list(dict.fromkeys(better)))}. That looks like a retrain's "
            "variation, which one baseline run cannot tell from a fault. Give several under `baseline.runs`."
        )


def _has_improved(comparison: Comparison, stretch: float) -> bool:
    worse = comparison.excess.of_value
    change = comparison.finding.measured.difference or 0
    interval = comparison.finding.interval
    if interval is None or (end := interval[worse > 0]) is None:
        return False
    return worse * (change + (end - change) * stretch) < 0


def _caveats(result: GateResult) -> Iterator[str]:
    """What a pass does not show."""
    doubts = [doubt for comparison in result.comparisons if (doubt := _doubt(result, comparison))]
    if doubts and result.gate.spec.fail_when != "unproven":
        yield max(doubts)[1]


def _doubt(result: GateResult, comparison: Comparison) -> tuple[float, str] | None:
    """How far past the limit the interval reaches, if it does, and that in words."""
    finding = comparison.finding
    row = comparison.finding.measured
    excess = comparison.excess
    relative = finding.limit in BASELINE_LIMITS
    interval = finding.interval
    if finding.rival or not interval or (end := interval[excess.of_value > 0]) is None:
        return None
    if relative and result.gate.direction == "zero" and (row.value or 0) * (row.baseline or 0) < 0:
        return None
    beyond = excess.at(end + (row.baseline or 0) * relative, row.baseline or 0)
    where = f" for {row.scope}" if row.scope else ""
    if not relative:
        text = (
            f"With this much data, the true value{where} could be as {'low' if finding.limit == 'min' else 'high'} as"
        )
    elif end * excess.of_value > 0:
        text = f"With this much data, it could have missed a {'rise' if end > 0 else 'drop'}{where} of up to"
        end = abs(end)
    else:
        text = f"With this much data, the true improvement{where} could be as small as"
        end = abs(end)
    return (beyond, f"{text} {digits(end)}.") if beyond > 0 else None


def _against_limit(result: GateResult, finding: Finding) -> str:
    row = finding.measured
    past = (finding.excess or 0) > 0
    limit = f"{finding.limit} {finding.bound:.10g}"
    if finding.limit in ("min", "max"):
        side = "within" if not past else "below" if finding.limit == "min" else "above"
        return f"{side} {limit}" + ("" if row.baseline is None else f"; the baseline has {digits(row.baseline)}")
    side = "within" if not past else "short of" if finding.limit.startswith("min") else "beyond"
    if finding.rival:
        kind, size = finding.disparity
        rival = f"{digits(finding.rival.value)} for {finding.rival.scope}"
        return f"against {rival}: a {kind} of {digits(size)}, {side} {limit}"
    value = row.value or 0
    baseline = row.baseline or 0
    in_size = result.gate.direction == "zero"
    difference = abs(value) - abs(baseline) if in_size else row.difference or 0
    change = f"a change{' in size' * in_size} of {digits(difference, signed=True)}"
    if finding.limit == "max_relative_regression" and baseline:
        change += f" ({difference / abs(baseline):+.2%})"
    return f"against the baseline's {digits(row.baseline)}: {change}, {side} {limit}"
