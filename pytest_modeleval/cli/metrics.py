"""`modeleval metrics`: the metric reference, from the registries."""

from collections.abc import Iterable, Iterator, Sequence

from pytest_modeleval.metrics.registry import Metric
from pytest_modeleval.metrics.user_metrics import load_installed, registered
from pytest_modeleval.tasks import task_named
from pytest_modeleval.tasks.aggregates import SPELT_AGGREGATES
from pytest_modeleval.tasks.custom import as_metric

_DIRECTIONS = {"higher": "higher", "lower": "lower", "zero": "nearer 0", None: "as you say"}


def metric_lines(tasks: Iterable[str]) -> Iterator[str]:
    broken = load_installed()
    for task in tasks:
        metrics = [*task_named(task).metrics, *(as_metric(entry) for entry in registered(task))]
        yield from _table(task, [(metric.pattern, metric) for metric in metrics])
    yield from _table("any column x", list(SPELT_AGGREGATES.items()))
    yield from (f"{str(error).partition(' Its traceback')[0]}" for error in broken)


def _table(title: str, metrics: Sequence[tuple[str, Metric]]) -> Iterator[str]:
    rows = [(title, "better", "value", "meaning")]
    for spelling, metric in metrics:
        scope = " and ".join(["overall"] * bool(metric.overall) + ["per class"] * bool(metric.per_class))
        better = "neither" if metric.noise.is_of_the_data else _DIRECTIONS[metric.better]
        rows.append((f"  {spelling}", better, scope, metric.summary.replace("`", "")))
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    yield from ("  ".join(map(str.ljust, row, widths)).rstrip() for row in rows)
    yield ""
