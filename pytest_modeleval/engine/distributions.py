"""A chart of each column that a spec aggregates."""

from collections.abc import Sequence

import numpy as np

from pytest_modeleval.core.figures import ROLES, Plot, Series
from pytest_modeleval.engine.measurements import Measurements
from pytest_modeleval.metrics.quantiles import quantiles
from pytest_modeleval.metrics.registry import Request
from pytest_modeleval.metrics.rows import Rows
from pytest_modeleval.tasks.aggregates import aggregate_request

_MOST_PLOTS = 12
_PERCENTILES = np.arange(101.0)


def distribution_plots(measurements: Measurements, requests: Sequence[Request]) -> list[Plot]:
    """Every percentile of the columns of these measured requests, for each model that has its own."""
    by_column = {request.metric.column: request for request in requests if request.metric.column}
    plots = []
    for column, request in list(by_column.items())[:_MOST_PLOTS]:
        median = aggregate_request(f"p50({column})")
        assert median is not None
        models = 1 if measurements.measure(request).no_baseline else len(measurements.examples.models)
        series = [_curve(measurements.tally(median, model), model) for model in range(models)]
        plots.append(Plot(f"Distribution of {column}", "Percentile", column, series, x_range=(0, 100)))
    return plots


def _curve(rows: object, model: int) -> Series:
    assert isinstance(rows, Rows)
    values, weights = rows.arrays[0], rows.grouping.weights
    if weights is not None:
        values, weights = values[weights > 0], weights[weights > 0]
    return Series(ROLES[model], _PERCENTILES.tolist(), quantiles(values, weights, _PERCENTILES / 100).tolist())
