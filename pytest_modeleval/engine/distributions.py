"""A chart of each column that a spec aggregates."""

from collections.abc import Sequence

import numpy as np

from pytest_modeleval.core.figures import ROLES, Plot, Series
from pytest_modeleval.engine.batch import EvidenceKey
from pytest_modeleval.engine.measurements import Measurements
from pytest_modeleval.engine.queries import Query, evidence_of, grouping_of
from pytest_modeleval.engine.slices import WHOLE, Slices
from pytest_modeleval.metrics.quantiles import quantiles
from pytest_modeleval.metrics.registry import UNBOUNDED, Request
from pytest_modeleval.metrics.rows import Rows
from pytest_modeleval.tasks.aggregates import aggregate_request

_MOST_PLOTS = 12
_SAMPLED_ROWS = 1_000_000
_PERCENTILES = np.arange(101.0)


def plotted_medians(requests: Sequence[Request]) -> list[Request]:
    """A request whose evidence holds the values of each column that is plotted."""
    of_amounts = [request.metric for request in requests if request.metric.bounds == UNBOUNDED]
    columns = list(dict.fromkeys(metric.column for metric in of_amounts if metric.column))
    return [median for column in columns[:_MOST_PLOTS] if (median := aggregate_request(f"p50({column})"))]


def distribution_plots(measurements: Measurements, requests: Sequence[Request]) -> list[Plot]:
    """Every percentile of the columns of these measured requests, for each model that has its own."""
    by_column = {request.metric.column: request for request in requests}
    plots = []
    for median in plotted_medians(requests):
        column = str(median.metric.column)
        models = 1 if measurements.measure(by_column[column]).no_baseline else measurements.model_count
        series = [_curve(_values(measurements, median, model), model) for model in range(models)]
        plots.append(Plot(f"Distribution of {column}", "Percentile", column, series, x_range=(0, 100)))
    return plots


def _values(measurements: Measurements, median: Request, model: int) -> Rows:
    if measurements.can_gather:
        return measurements.tally(median, model)
    evidence, _ = measurements.sample(
        Query(evidence_of, (EvidenceKey.of(median), model)), measurements.count, _SAMPLED_ROWS
    )
    grouping, _ = measurements.sample(Query(grouping_of, (Slices(WHOLE),)), measurements.count, _SAMPLED_ROWS)
    return evidence.tally(grouping)


def _curve(rows: Rows, model: int) -> Series:
    values = rows.arrays[0]
    weights = rows.grouping.weights
    if weights is not None:
        values = values[weights > 0]
        weights = weights[weights > 0]
    return Series(ROLES[model], _PERCENTILES.tolist(), quantiles(values, weights, _PERCENTILES / 100).tolist())
