"""The metrics again, without the examples that leaked."""

from pytest_modeleval.core.arrays import Ints
from pytest_modeleval.core.errors import InputError, counted
from pytest_modeleval.core.figures import Listing
from pytest_modeleval.core.results import SpecResult
from pytest_modeleval.engine.measurements import Measurements, Wanted, key_for
from pytest_modeleval.engine.plan import Plan
from pytest_modeleval.engine.queries import Query, overview

_SHOWN_METRICS = 60


def metrics_without(leaked: Ints, plan: Plan, measurements: Measurements, result: SpecResult) -> Listing | None:
    """The values that the gates judged, or else the headline metrics, again without the examples whose numbers are
    `leaked`.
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
    for request, view, per_class in wanted:
        try:
            before, after = (m.measure(request, view, per_class).rows for m in (measurements, clean))
        except InputError:
            # The gate has reported why it has no value.
            continue
        values = {key_for(row): row for row in after}
        for row in [row for row in before if id(row) in judged] or before:
            key = key_for(row)
            value, baseline = (values[key].value, values[key].baseline) if key in values else (None, None)
            change = None if value is None or row.value is None else value - row.value
            cells: list[str | float | None] = [row.metric, row.scope or "overall", row.value, value, change]
            rows[key] = cells + [row.baseline, baseline] * (len(plan.models) > 1)
    header += ["Baseline", "Baseline without leaks"] * (len(plan.models) > 1)
    note = f"Leaves out {counted(len(leaked), f'leaked {unit}')} and keeps {left:,}. The gates judge all examples."
    return Listing(title, header, list(rows.values())[:_SHOWN_METRICS], len(rows), note) if rows else None
