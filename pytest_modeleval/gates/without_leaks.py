"""The metrics again, without the examples that leaked."""

from collections.abc import Iterator, Mapping

from pytest_modeleval.core.arrays import Ints
from pytest_modeleval.core.errors import InputError, counted
from pytest_modeleval.core.figures import ListedCell, Listing
from pytest_modeleval.core.results import MetricValue, SpecResult, digits
from pytest_modeleval.engine.measurements import Measurements, ValueKey, Wanted, key_for
from pytest_modeleval.engine.plan import Plan
from pytest_modeleval.engine.queries import Query, overview
from pytest_modeleval.gates.limits import Excess

_SHOWN_METRICS = 60


def metrics_without(leaked: Ints, plan: Plan, measurements: Measurements, result: SpecResult) -> Listing | None:
    """The values that the gates judged, or else the headline metrics, again without the examples whose numbers are
    `leaked`. The result gets an alert for each gate that only those examples let pass.
    """
    assert plan.task is not None
    title = "Metrics without the leaked examples"
    unit = plan.task.unit
    left = measurements.count - len(leaked)
    header = ["Metric", "Scope", "All examples", "Without leaks", "Change"]
    if not left:
        return Listing(title, header, [], 0, f"Every {unit} is leaked, so nothing is left to measure.")
    wanted = [Wanted(gate.request, gate.view, gate.per_class) for gate in plan.gates]
    wanted = wanted or [
        Wanted(plan.task.metrics.request(name)) for name in plan.task.headline if name in result.headline
    ]
    judged = {id(finding.measured) for check in result.checks for finding in check.findings}
    clean = measurements.with_job(dropped=leaked)
    clean.prepare(wanted, [Query(overview)])
    rows = {}
    clean_values: dict[ValueKey, MetricValue] = {}
    for request, view, per_class in wanted:
        try:
            before, after = (m.measure(request, view, per_class).rows for m in (measurements, clean))
        except InputError:
            # The gate has reported why it has no value.
            continue
        values = {key_for(row): row for row in after}
        clean_values |= values
        for row in [row for row in before if id(row) in judged] or before:
            key = key_for(row)
            value, baseline = (values[key].value, values[key].baseline) if key in values else (None, None)
            change = None if value is None or row.value is None else value - row.value
            cells: list[ListedCell] = [row.metric, row.scope or "overall", row.value, value, change]
            rows[key] = cells + [row.baseline, baseline] * (measurements.model_count > 1)
    header += ["Baseline", "Baseline without leaks"] * (measurements.model_count > 1)
    result.alerts += _alerts(plan, result, clean_values, counted(len(leaked), f"leaked {unit}"))
    note = f"Leaves out {counted(len(leaked), f'leaked {unit}')} and keeps {left:,}. The gates judge all examples."
    return Listing(title, header, list(rows.values())[:_SHOWN_METRICS], len(rows), note) if rows else None


def _alerts(plan: Plan, result: SpecResult, clean: Mapping[ValueKey, MetricValue], leaked: str) -> Iterator[str]:
    passed = {check.name: check for check in result.checks if check.kind == "gate" and check.outcome == "passed"}
    for gate in (gate for gate in plan.gates if gate.name in passed):
        for finding in passed[gate.name].findings:
            row = clean.get(key_for(finding.measured))
            if row is None or row.value is None or finding.rival or (finding.excess or 0) > 0:
                continue
            # A stored baseline has no examples to leave out.
            baseline = (finding.measured.baseline if row.baseline is None else row.baseline) or 0
            if Excess.of(finding.limit, finding.bound, gate.direction, row.value, baseline).at(row.value, baseline) > 0:
                yield (
                    f"Without the {leaked}, {row.subject} would be {digits(row.value)} instead of "
                    f"{digits(finding.measured.value)}, which breaks {finding.limit} {finding.bound:.10g}."
                )
                break
