"""Aggregates of any per-example number, such as `p95(latency)`, beside every task."""

import re
from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np

from pytest_modeleval.core.arrays import Bools, Floats, Ints, offsets_of, owners_of
from pytest_modeleval.core.errors import InputError, shown
from pytest_modeleval.core.memo import once
from pytest_modeleval.metrics.quantiles import Sortable, quantile
from pytest_modeleval.metrics.registry import UNBOUNDED, UNIT_RANGE, Metric, NoiseTraits, Request
from pytest_modeleval.metrics.rows import Bounded, Rows
from pytest_modeleval.metrics.sums import mean, per_example
from pytest_modeleval.sources.table import Table
from pytest_modeleval.sources.values.text import canonical
from pytest_modeleval.tasks.pass_at_k import pass_at

_CALL = re.compile(r"\s*([\w.@]+)\s*\(\s*(.+?)\s*\)\s*")
_PERCENTILE = re.compile(r"p(100|\d{1,2}(\.\d+)?)")
_PASS_AT = re.compile(r"pass@([1-9]\d{0,5})")
_EQUALS = re.compile(r"(.+?)\s*==?\s*(.+)")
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
_SHARE = _aggregate("share", "The share of the rows with that value", per_example, mean, bounds=UNIT_RANGE)
# Each aggregate as the references spell it.
SPELT_AGGREGATES = {
    **{f"{metric.name}(x)": metric for metric in AGGREGATES},
    "share(x=value)": _SHARE,
    "pass@k(x)": pass_at(1),
}


def aggregate_request(spelling: str) -> Request | None:
    """None if the spelling is not of the form `function(column)`."""
    if not (call := _CALL.fullmatch(spelling)):
        return None
    function, column = call.groups()
    if percentile := _PERCENTILE.fullmatch(function):
        metric = _percentile(function, float(percentile[1]) / 100)
    elif drawn := _PASS_AT.fullmatch(function):
        metric = pass_at(int(drawn[1]))
    elif function == _SHARE.name:
        if not (condition := _EQUALS.fullmatch(column)):
            raise InputError(f"{shown(spelling)} does not say which value to count. Write it as share(winner=A).")
        metric = _SHARE
        column = "=".join(condition.groups())
    elif known := [metric for metric in AGGREGATES if metric.name == function]:
        metric = known[0]
    else:
        raise InputError(
            f"unknown aggregate {shown(function)}. Use sum, mean, min, max, share, a percentile such as p95, or pass@k "
            "with a number for k."
        )
    return Request(replace(metric, name=f"{function}({column})", column=column))


def counts_a_value(metric: Metric) -> bool:
    return bool(_EQUALS.fullmatch(metric.column or ""))


def extreme_requests(column: str) -> list[Request]:
    """For a column's lowest and its highest value."""
    return [Request(replace(metric, column=column)) for metric in AGGREGATES if metric.noise.is_extreme]


def column_name(expression: str) -> str:
    """The column in `x`, `x[-1]`, `mean(x)` or `x=value`."""
    if condition := _EQUALS.fullmatch(expression):
        return condition[1]
    reduced = _REDUCED.fullmatch(expression)
    return reduced[2] if reduced else expression.removesuffix(_LAST)


def aggregated_column(table: Table, expression: str) -> str | None:
    """A column may also be called `sum(x)`, as a database names it."""
    return table.find(expression, or_path=False) or table.find(column_name(expression))


def refuse_unreduced_list(table: Table, metric: Metric) -> None:
    """A row's list could count as its sum or as its mean. Only a total is the same either way."""
    column = None if (metric.column or "").endswith(_LAST) else table.find(metric.column or "")
    if column and not (metric.noise.additive or metric.pools_groups) and table.is_list(column):
        function = metric.name.partition("(")[0]
        raise InputError(
            f"{table.name}: column {shown(column)} holds lists, so {metric.name} must say what a row counts as. Write "
            f"{function}(mean({column})) or {function}(sum({column})); min, max and {column}[-1] work too."
        )


@once
def column_numbers(table: Table, expression: str) -> Floats:
    """A number per row. A list's entries are added, unless the expression reduces them otherwise."""
    column = aggregated_column(table, expression) or table.require(column_name(expression), "an aggregate")
    if not table.find(expression) and (condition := _EQUALS.fullmatch(expression)):
        return _has_value(table, column, condition[2]).astype(float)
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


def _has_value(table: Table, column: str, written: str) -> Bools:
    """A value that no row has may be just what a gate hopes for, but not if rows have it in another case."""
    is_quoted = len(written) > 1 and written[0] == written[-1] and written[0] in "'\""
    value = canonical(written[1:-1] if is_quoted else written)
    labels = table.labels(column)
    if alike := [name for name in labels.names if name != value and name.casefold() == value.casefold()]:
        problem = f"which differs from {shown(value)} only in case. Spell it in one way, in the spec too."
        raise table.error(labels.rows_with(*alike), column, problem)
    return labels.among([value])


def samples_per_row(table: Table, expression: str) -> Ints:
    """How many samples a row holds: one, or a list of them. Each must have passed or failed."""
    column = table.find(expression)
    if column is None and _EQUALS.fullmatch(expression):
        return np.ones(len(table), np.int64)
    column = column or table.require(expression, "pass@k")
    samples, counts = table.explode(column) if table.is_list(column) else (table, np.ones(len(table), np.int64))
    if len(samples) and len(odd := np.flatnonzero(~np.isin(_numbers(samples, column), (0, 1)))):
        raise samples.error(odd, column, "but a sample passes or fails. Write true or false, or 1 or 0.")
    return counts


def _numbers(table: Table, column: str) -> Floats:
    """True and false count as 1 and 0."""
    if table.kind(column) != "text" or "".join(table.head(column)[:1]).lower() not in ("true", "false"):
        return table.numbers(column).astype(np.float64, copy=False)
    labels = table.labels(column)
    if odd := [name for name in labels.names if name not in ("true", "false", "1", "0")]:
        raise table.error(labels.rows_with(*odd), column, "where other rows are true or false. Correct it.")
    return labels.among(["true", "1"]).astype(float)
