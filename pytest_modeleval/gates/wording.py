"""A gate's verdict in words."""

from pytest_modeleval.errors import counted, listed
from pytest_modeleval.gates.trial import Comparison, Trial
from pytest_modeleval.results import Finding, digits

# results.json and the HTML report name every fault; a message stays readable.
_MOST_LINES = 200


def message(trial: Trial) -> str:
    by_excess = sorted(trial.comparisons, key=lambda comparison: -(comparison.finding.excess or 0))
    broken = [comparison for comparison in by_excess if comparison.finding.outcome != "passed"]
    lines = [*trial.errors, *(_statement(trial, comparison) for comparison in broken[:_MOST_LINES])]
    if len(broken) > _MOST_LINES:
        lines.append(f"And {len(broken) - _MOST_LINES:,} more; metrics.csv has every value.")
    if by_excess and not broken:
        closest = f"All {len(by_excess):,} comparisons hold. The closest: " if len(by_excess) > 1 else ""
        lines.append(closest + _statement(trial, by_excess[0]))
    if trial.unjudged:
        scopes = listed([f"({row.scope})" for row in trial.unjudged], 20)
        lines.append(f"Not judged, with fewer than {counted(trial.gate.gate.min_support, 'example')}: {scopes}.")
    return "\n".join(lines + trial.remarks)


def _statement(trial: Trial, comparison: Comparison) -> str:
    finding, row = comparison.finding, comparison.finding.measured
    subject = f"{row.metric} for {row.scope}" if row.scope else row.metric
    return f"{subject} is {digits(row.value)}, {_against_limit(trial, finding)} (support {row.support:,})."


def _against_limit(trial: Trial, finding: Finding) -> str:
    row, past = finding.measured, (finding.excess or 0) > 0
    limit = f"{finding.limit} {finding.bound:.10g}"
    if finding.limit in ("min", "max"):
        side = "within" if not past else "below" if finding.limit == "min" else "above"
        return f"{side} {limit}" + ("" if row.baseline is None else f"; the baseline has {digits(row.baseline)}")
    side = "within" if not past else "short of" if finding.limit == "min_improvement" else "beyond"
    if finding.rival:
        gap = digits(abs((row.value or 0) - (finding.rival.value or 0)))
        return f"against {digits(finding.rival.value)} for {finding.rival.scope}: a gap of {gap}, {side} {limit}"
    change = f"a change of {digits(row.difference, signed=True)}"
    if trial.gate.direction == "zero":
        change = f"a change in size of {digits(abs(row.value or 0) - abs(row.baseline or 0), signed=True)}"
    if finding.limit == "max_relative_regression" and row.baseline:
        change += f" ({(row.difference or 0) / abs(row.baseline):+.2%})"
    return f"against the baseline's {digits(row.baseline)}: {change}, {side} {limit}"
