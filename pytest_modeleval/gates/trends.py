"""Each gated metric over the recorded runs. A moving window follows a slow decay, so the first record is shown too."""

from pytest_modeleval.core.figures import Plot, Series
from pytest_modeleval.core.results import MetricValue, SpecResult, badness, digits
from pytest_modeleval.engine.measurements import key_for
from pytest_modeleval.gates.history import History, Record

_MOST_RECORDS = 120
_MOST_METRICS = 12
_MOST_SERIES = 4


def add_trends(result: SpecResult, history: History) -> None:
    records = history.last(_MOST_RECORDS)
    first = history.first()
    if first is None:
        return
    by_metric: dict[str, list[MetricValue]] = {}
    for row in result.metrics:
        if row.is_gated and row.value is not None:
            by_metric.setdefault(row.metric, []).append(row)
    changes = []
    for metric, rows in list(by_metric.items())[:_MOST_METRICS]:
        starts = {key_for(row): _start(row, [first, *records]) for row in rows}
        known = [(row, *start) for row in rows if (start := starts[key_for(row)])]
        direction = result.directions.get(metric)
        known.sort(key=lambda entry: badness(entry[2], direction) - badness(entry[0].value or 0, direction))
        if known:
            changes.append(_change(*known[0], first, is_worst=len(known) > 1))
            series = [_series(row, records) for row, *_ in known[:_MOST_SERIES]]
            result.figures.append(Plot(f"Trend of {metric}", "Runs before this one", metric, series))
    if changes:
        result.notes.insert(0, f"Since the first record, of {first.time:%Y-%m-%d}: {'; '.join(changes)}.")


def _value(row: MetricValue, record: Record) -> float | None:
    stored = record.values.get(key_for(row))
    return stored.value if stored else None


def _start(row: MetricValue, records: list[Record]) -> tuple[Record, float] | None:
    return next(((record, value) for record in records if (value := _value(row, record)) is not None), None)


def _change(row: MetricValue, record: Record, then: float, first: Record, is_worst: bool) -> str:
    since = "" if record is first else f" on {record.time:%Y-%m-%d}"
    change = digits((row.value or 0) - then, signed=True) + ", its worst change" * is_worst
    return f"{row.subject} went from {digits(then)}{since} to {digits(row.value)} ({change})"


def _series(row: MetricValue, records: list[Record]) -> Series:
    values = [*(_value(row, record) for record in records), row.value]
    points = [(float(run), value) for run, value in enumerate(values, -len(records)) if value is not None]
    return Series("candidate", [run for run, _ in points], [value for _, value in points], row.scope)
