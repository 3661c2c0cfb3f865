"""The population stability index: how far the scores have moved from the baseline's."""

from collections.abc import Callable

import numpy as np

from pytest_modeleval.core.arrays import Floats
from pytest_modeleval.metrics.quantiles import quantiles
from pytest_modeleval.metrics.registry import NON_NEGATIVE, Metric, NoiseTraits
from pytest_modeleval.metrics.rows import Rows

_BINS = 10
# An empty bin would make the index infinite.
_LEAST_SHARE = 1e-4


def _index(scores: Floats, baseline: Floats, weights: Floats | None) -> float:
    """A bin includes its upper edge, so equal scores share a bin."""
    edges = quantiles(baseline, weights, np.arange(1, _BINS) / _BINS)
    totals = np.array([np.bincount(np.searchsorted(edges, own), weights, _BINS) for own in (scores, baseline)])
    new, old = np.maximum(totals / totals[0].sum(), _LEAST_SHARE)
    return float((new - old) @ np.log(new / old))


def _mean_index(scores: Floats, *rest: Floats) -> float:
    *baselines, weights = rest
    return sum(_index(scores, baseline, weights) for baseline in baselines) / len(baselines)


def stability_index(of_what: str, evidence: Callable[..., Rows]) -> Metric:
    """The evidence holds the candidate's scores, and then those of each run of the baseline."""
    return Metric(
        "psi",
        f"Population stability index of {of_what}, in the baseline's deciles",
        evidence,
        lambda rows: rows.each(_mean_index),
        better="lower",
        bounds=NON_NEGATIVE,
        default=False,
        # Between like models it is a chi-squared statistic, whose mean is so many standard deviations above 0.
        noise=NoiseTraits(bias=((_BINS - 1) / 2) ** 0.5),
        merging="gathered",
        compares_models=True,
    )
