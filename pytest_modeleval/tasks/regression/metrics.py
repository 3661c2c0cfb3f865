"""The metrics of `regression`, and the evidence that they share."""

from functools import partial

import numpy as np

from pytest_modeleval.core.arrays import Floats
from pytest_modeleval.metrics.moments import Paired, explained_share, pearson
from pytest_modeleval.metrics.quantiles import Sortable, pinball_loss, quantile
from pytest_modeleval.metrics.rank_correlation import RankedPairs, Ranks, spearman
from pytest_modeleval.metrics.registry import NON_NEGATIVE, UNBOUNDED, Metric, NoiseTraits, Parameter, Registry
from pytest_modeleval.metrics.rows import Bounded
from pytest_modeleval.metrics.sums import Addends, Sums, Terms, mean, per_example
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
    undefined = np.flatnonzero(~np.isfinite(shares))
    shares[undefined] = 0
    return Addends(len(shares), {"sum": Terms(shares), "zeros": Terms(example=undefined)})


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


def _mape(sums: Sums) -> Floats:
    return np.where(sums["zeros"] > 0, np.nan, mean(sums))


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
            _mape,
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
    ],
    {"loss": "Use mse, mae or pinball@q."},
)
