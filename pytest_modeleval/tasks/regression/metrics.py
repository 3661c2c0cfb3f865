"""The metrics of `regression`, and the evidence that they share."""

from collections.abc import Sequence
from functools import partial

import numpy as np

from pytest_modeleval.metrics.moments import Paired, explained_share, pearson
from pytest_modeleval.metrics.quantiles import Sortable, pinball_loss, quantile
from pytest_modeleval.metrics.rank_correlation import RankedPairs, Ranks, spearman
from pytest_modeleval.metrics.registry import NON_NEGATIVE, UNBOUNDED, Metric, NoiseTraits, Parameter, Registry
from pytest_modeleval.metrics.rows import Bounded, Rows
from pytest_modeleval.metrics.stability import stability_index
from pytest_modeleval.metrics.sums import (
    Addends,
    defined_per_example,
    mean,
    mean_if_defined,
    per_example,
    quotient,
    quotient_terms,
    shares_of,
)
from pytest_modeleval.tasks.regression.data import RegressionData


def absolute_errors(data: RegressionData) -> Addends:
    return per_example(data.absolute)


def squared_errors(data: RegressionData) -> Addends:
    return per_example(data.squared)


def residuals(data: RegressionData) -> Addends:
    return per_example(data.residuals)


def relative_errors(data: RegressionData) -> Addends:
    with np.errstate(all="ignore"):
        shares = np.abs(data.truth)
        np.divide(data.absolute, shares, out=shares)
    return defined_per_example(shares)


def errors_and_sizes(data: RegressionData) -> Addends:
    return quotient_terms(data.absolute, np.abs(data.truth))


def symmetric_errors(data: RegressionData) -> Addends:
    """A prediction of 0 for a truth of 0 has no error."""
    predicted = data.prediction_of_quantile(0.5)
    sizes = np.abs(data.truth) + np.abs(predicted)
    return per_example(2 * data.absolute / np.where(sizes > 0, sizes, 1))


def squared_log_errors(data: RegressionData) -> Addends:
    with np.errstate(all="ignore"):
        predicted = np.log1p(data.predicted) if data.constants is None else data.constants.mean_log
        return defined_per_example(np.square(predicted - np.log1p(data.truth)))


def predictions(data: RegressionData, baselines: Sequence[RegressionData]) -> Rows:
    return Rows(tuple(model.predicted for model in (data, *baselines)))


def pinball_losses(data: RegressionData, level: float) -> Addends:
    return per_example(pinball_loss(data.residuals_of_quantile(level), level))


def sortable_errors(data: RegressionData) -> Sortable:
    return Sortable((data.absolute,))


def every_error(data: RegressionData) -> Bounded:
    return Bounded((data.absolute,))


def moments(data: RegressionData) -> Paired:
    return Paired(data.truth, data.predicted, data.squared)


def ranks(data: RegressionData) -> RankedPairs:
    return RankedPairs((data.truth_ranks, Ranks(data.predicted)))


_error = partial(Metric, better="lower", bounds=NON_NEGATIVE)
_correlation = partial(Metric, bounds=(-1, 1), undefined="the targets or the predictions are all equal")

METRICS = Registry(
    [
        _error("mae", "Mean absolute error", absolute_errors, mean),
        _error("mse", "Mean squared error", squared_errors, mean),
        _error(
            "rmse",
            "Square root of `mse`",
            squared_errors,
            lambda sums: np.sqrt(mean(sums)),
            noise=NoiseTraits(root_of_mean=True),
        ),
        _error(
            "median_absolute_error",
            "Median of the absolute errors",
            sortable_errors,
            lambda rows: rows.each(partial(quantile, share=0.5)),
            noise=NoiseTraits(quantile=0.5),
            merging="gathered",
        ),
        _error(
            "max_absolute_error",
            "Largest absolute error",
            every_error,
            lambda extremes: extremes.highest,
            noise=NoiseTraits(quantile=1),
        ),
        _error(
            "mape",
            "Mean of the absolute error over the absolute target; 0.05 is 5%",
            relative_errors,
            mean_if_defined,
            undefined="a target is 0 (a note names the rows)",
            is_rate=True,
        ),
        Metric(
            "r2",
            "1 - `mse` over the variance of the targets",
            moments,
            explained_share,
            bounds=(-np.inf, 1),
            undefined="the targets are all equal",
        ),
        Metric("bias", "Mean of prediction minus truth", residuals, mean, better="zero", bounds=UNBOUNDED),
        _correlation("pearson", "Linear correlation of the predictions with the targets", moments, pearson),
        _correlation(
            "spearman", "Correlation of their ranks; ties share the mean rank", ranks, spearman, merging="gathered"
        ),
        _error(
            "pinball",
            "Mean loss of a prediction of the quantile q",
            pinball_losses,
            mean,
            parameter=Parameter("q", (0, 1), defaults=(0.9,), in_evidence=True),
        ),
        _error(
            "wape",
            "Sum of the absolute errors over that of the absolute targets",
            errors_and_sizes,
            quotient,
            undefined="every target is 0",
            default=False,
            is_rate=True,
            noise=NoiseTraits(shares=partial(shares_of, "denominator")),
        ),
        _error(
            "smape",
            "Mean of the absolute error over the mean size of target and prediction",
            symmetric_errors,
            mean,
            bounds=(0, 2),
            default=False,
            is_rate=True,
        ),
        _error(
            "rmsle",
            "`rmse` of log(1 + x)",
            squared_log_errors,
            lambda sums: np.sqrt(mean_if_defined(sums)),
            undefined="a target or a prediction is -1 or less",
            default=False,
            noise=NoiseTraits(root_of_mean=True),
        ),
        stability_index("the predictions", predictions),
    ],
    {"loss": "Use mse, mae or pinball@q."},
)
