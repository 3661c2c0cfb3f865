"""The metrics of `forecasting`."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np

from pytest_modeleval.core.arrays import Floats
from pytest_modeleval.metrics.nested import NestedMeans, mean_of_means
from pytest_modeleval.metrics.registry import NON_NEGATIVE, Metric, NoiseTraits, Parameter, Registry
from pytest_modeleval.metrics.sums import Addends, mean, per_example, quotient_terms, shares_of
from pytest_modeleval.metrics.tally import Evidence
from pytest_modeleval.tasks.forecasting.data import ForecastData
from pytest_modeleval.tasks.regression.metrics import METRICS as REGRESSION_METRICS


def scaled_errors(data: ForecastData) -> NestedMeans:
    return NestedMeans(data.point.absolute / data.scale(), data.forecasts)


def scaled_squared_errors(data: ForecastData) -> NestedMeans:
    return NestedMeans(data.point.squared / data.scale(squared=True), data.forecasts, takes_root=True)


def pinball_losses(data: ForecastData, level: float) -> Addends:
    return per_example(data.pinball(level))


def quantile_losses(data: ForecastData) -> Addends:
    return quotient_terms(data.quantile_losses, np.abs(data.truth))


def covered(data: ForecastData, coverage: float) -> Addends:
    low, high = data.interval(coverage)
    return per_example((low <= data.truth) & (data.truth <= high))


def _interval_scores(data: ForecastData, coverage: float) -> Floats:
    low, high = data.interval(coverage)
    outside = np.maximum(low - data.truth, 0) + np.maximum(data.truth - high, 0)
    return high - low + 2 / (1 - coverage) * outside


def interval_scores(data: ForecastData, coverage: float) -> Addends:
    return per_example(_interval_scores(data, coverage))


def scaled_interval_scores(data: ForecastData, coverage: float) -> NestedMeans:
    return NestedMeans(_interval_scores(data, coverage) / data.scale(), data.forecasts)


def _of_points(evidence: Callable[..., Evidence], data: ForecastData) -> Evidence:
    return evidence(data.point)


def _as_in_regression(name: str) -> Metric:
    metric = REGRESSION_METRICS.request(name).metric
    summary = "Root of the mean squared error" if metric.noise.root_of_mean else metric.summary
    return replace(metric, summary=summary, evidence=partial(_of_points, metric.evidence), default=True)


_error = partial(Metric, better="lower", bounds=NON_NEGATIVE)
_scaled = partial(
    _error,
    overall=mean_of_means,
    undefined="a series has no scale",
    noise=NoiseTraits(shares=partial(shares_of, "series")),
)
_COVERAGE = Parameter("c", (0.001, 0.9999), in_evidence=True)
_WAPE = _as_in_regression("wape")

METRICS = Registry(
    [
        _scaled("mase", "Mean over the series of `mae` over the history's mean seasonal change", scaled_errors),
        _scaled(
            "rmsse", "Mean over the series of `rmse` over the same of the history's changes", scaled_squared_errors
        ),
        _WAPE,
        *map(_as_in_regression, ["smape", "mae", "rmse", "bias"]),
        _error(
            "pinball",
            "Mean loss of the quantile q",
            pinball_losses,
            mean,
            parameter=Parameter("q", (0, 1), in_evidence=True),
        ),
        replace(
            _WAPE,
            name="wql",
            summary="Twice the pinball loss over the sum of the absolute targets, averaged over the quantiles",
            evidence=quantile_losses,
        ),
        Metric(
            "coverage",
            "Share of the targets within the central interval c, both ends included",
            covered,
            mean,
            better=None,
            parameter=_COVERAGE,
        ),
        _error(
            "interval_score",
            "Mean of that interval's width plus 2 / (1 - c) times the distance outside it",
            interval_scores,
            mean,
            parameter=_COVERAGE,
        ),
        _scaled("msis", "`interval_score@c`, scaled as `mase` is", scaled_interval_scores, parameter=_COVERAGE),
    ],
    {"mape": "Use wape or smape, which a target of 0 does not break.", "loss": "Use mase, wape or wql."},
)
