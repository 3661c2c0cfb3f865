"""Aggregates of any per-example number, such as `p95(latency)`, beside every task."""

import re
from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np

from pytest_modeleval.core.arrays import Floats, Ints, offsets_of, owners_of
from pytest_modeleval.core.errors import InputError, shown
from pytest_modeleval.core.memo import once
from pytest_modeleval.metrics.quantiles import Sortable, quantile
from pytest_modeleval.metrics.registry import UNBOUNDED, Metric, NoiseTraits, Request
from pytest_modeleval.metrics.rows import Bounded, Rows
from pytest_modeleval.metrics.sums import mean, per_example
from pytest_modeleval.sources.table import Table

_CALL = re.compile(r"\s*([\w.]+)\s*\(\s*(.+?)\s*\)\s*")
_PERCENTILE = re.compile(r"p(100|\d{1,2}(\.\d+)?)")
_LAST = "[-1]"
_REDUCED = re.compile(r"(sum|mean|min|max)\s*\(\s*(.+?)\s*\)")
# From the entries of lists that are not empty, and where each starts and the last one ends.
_REDUCTIONS: dict[str, Callable[[Floats, Ints], Floats]] = {
    "mean": lambda values, offsets: np.add.reduceat(values, offsets[:-1]) / np.diff(offsets),
    "min": lambda values, offsets: np.minimum.reduceat(values, offsets[:-1]),
    "max": lambda values, offsets: np.maximum.reduceat(values, offsets[:-1]),
    "last entry": lambda values, offsets: values[offsets[1:] - 1],
}


def _bounded(values: Floats) -> Rows:
    return Bounded((values,))


def _sortable(values: Floats) -> Rows:
    return Sortable((values,))


_aggregate = partial(Metric, better=None, bounds=UNBOUNDED)


def _percentile(name: str, share: float) -> Metric:
    return _aggregate(
        name,
        "A percentile, interpolated; any number may follow the `p`",
        _sortable,
        lambda rows: rows.each(partial(quantile, share=share)),
        noise=NoiseTraits(quantile=share),
        merging="gathered",
    )


AGGREGATES = [
    _aggregate("sum", "The weighted total", per_example, lambda sums: sums["sum"], noise=NoiseTraits(additive=True)),
    _aggregate("mean", "The weighted mean", per_example, mean),
    _aggregate("min", "The lowest value", _bounded, lambda extremes: extremes.lowest, noise=NoiseTraits(quantile=0)),
    _aggregate("max", "The highest value", _bounded, lambda extremes: extremes.highest, noise=NoiseTraits(quantile=1)),
    _percentile("p95", 0.95),
]


def aggregate_request(spelling: str) -> Request | None:
    """None if the spelling is not of the form `function(column)`."""
    if not (call := _CALL.fullmatch(spelling)):
        return None
    function, column = call.groups()
    if percentile := _PERCENTILE.fullmatch(function):
        metric = _percentile(function, float(percentile[1]) / 100)
    elif known := [metric for metric in AGGREGATES if metric.name == function]:
        metric = known[0]
    else:
        raise InputError(f"unknown aggregate {shown(function)}. Use sum, mean, min, max, or a percentile such as p95.")
    return Request(replace(metric, name=f"{function}({column})", column=column))


def extreme_requests(column: str) -> list[Request]:
    """For a column's lowest and its highest value."""
    return [Request(replace(metric, column=column)) for metric in AGGREGATES if metric.noise.is_extreme]


def column_name(expression: str) -> str:
    """The column in `x`, `x[-1]` or `mean(x)`."""
    reduced = _REDUCED.fullmatch(expression)
    return reduced[2] if reduced else expression.removesuffix(_LAST)


def aggregated_column(table: Table, expression: str) -> str | None:
    """A column may also be called `sum(x)`, as a database names it."""
    return table.find(expression, or_path=False) or table.find(column_name(expression))


def refuse_unreduced_list(table: Table, metric: Metric) -> None:
    """A row's list could count as its sum or as its mean. Only a total is the same either way."""
    column = None if (metric.column or "").endswith(_LAST) else table.find(metric.column or "")
    if column and not metric.noise.additive and table.is_list(column):
        function = metric.name.partition("(")[0]
        raise InputError(
            f"{table.name}: column {shown(column)} holds lists, so {metric.name} must say what a row counts as. Write "
            f"{function}(mean({column})) or {function}(sum({column})); min, max and {column}[-1] work too."
        )


@once
def column_numbers(table: Table, expression: str) -> Floats:
    """A number per row. A list's entries are added, unless the expression reduces them otherwise."""
    column = aggregated_column(table, expression) or table.require(column_name(expression), "an aggregate")
    reduced = None if table.find(expression) else _REDUCED.fullmatch(expression)
    if not table.is_list(column):
        if reduced:
            raise table.first_error(column, f"not a list, so {expression} has nothing to reduce. Write {column} alone.")
        return _numbers(table, column)
    entries, lengths = table.explode(column)
    values = _numbers(entries, column) if len(entries) else np.zeros(0)
    empty = np.flatnonzero(lengths == 0)
    reduction = reduced[1] if reduced else "last entry" if expression.endswith(_LAST) else "sum"
    if reduction == "sum":
        if len(missing := empty[table.texts(column, empty) == ""]):
            raise table.error(missing, column, "which would count as 0. Fill it in, or write [] for no entries.")
        return np.bincount(owners_of(lengths), values, len(lengths)).astype(np.float64, copy=False)
    if len(empty):
        raise table.error(empty, column, f"so it has no {reduction}. Fill it in, or remove the row.")
    return _REDUCTIONS[reduction](values, offsets_of(lengths))


def _numbers(table: Table, column: str) -> Floats:
    """True and false count as 1 and 0."""
    if table.kind(column) != "text" or "".join(table.head(column)[:1]).lower() not in ("true", "false"):
        return table.numbers(column).astype(np.float64, copy=False)
    labels = table.labels(column)
    if odd := [name for name in labels.names if name not in ("true", "false", "1", "0")]:
        raise table.error(labels.rows_with(*odd), column, "where other rows are true or false. Correct it.")
    return labels.among(["true", "1"]).astype(float)
