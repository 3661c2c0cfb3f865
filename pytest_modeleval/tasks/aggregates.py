"""Aggregates of any per-example number, such as `p95(latency)`, beside every task."""

import re
from dataclasses import replace
from functools import partial

import numpy as np

from pytest_modeleval.core.arrays import Floats, offsets_of, owners_of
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


def column_name(expression: str) -> str:
    return expression.removesuffix(_LAST)


@once
def column_numbers(table: Table, expression: str) -> Floats:
    """A list's entries are added per row, and `x[-1]` takes its last. True and false count as 1 and 0."""
    column = table.require(column_name(expression), "an aggregate")
    if not table.is_list(column):
        if table.kind(column) != "text" or "".join(table.head(column)[:1]).lower() not in ("true", "false"):
            return table.numbers(column).astype(np.float64, copy=False)
        labels = table.labels(column)
        if odd := [name for name in labels.names if name not in ("true", "false", "1", "0")]:
            raise table.error(labels.rows_with(*odd), column, "where other rows are true or false. Correct it.")
        return labels.among(["true", "1"]).astype(float)
    entries, lengths = table.explode(column)
    values = entries.numbers(column).astype(np.float64, copy=False) if len(entries) else np.zeros(0)
    empty = np.flatnonzero(lengths == 0)
    if not expression.endswith(_LAST):
        if len(missing := empty[table.texts(column, empty) == ""]):
            raise table.error(missing, column, "which would count as 0. Fill it in, or write [] for no entries.")
        return np.bincount(owners_of(lengths), values, len(lengths)).astype(np.float64, copy=False)
    if len(empty):
        raise table.error(empty, column, "so it has no last entry. Fill it in, or remove the row.")
    return values[offsets_of(lengths)[1:] - 1]
