"""Influences on any other metric: the same tally under seeded bootstrap weights gives their covariance."""

import numpy as np

from pytest_modeleval.core.arrays import Floats, factorize, ratio
from pytest_modeleval.metrics.sums import Terms
from pytest_modeleval.noise.sample import Sample
from pytest_modeleval.noise.spread import SHARE, Spread, sigma_points


def resampled(sample: Sample, draws: int, share_of_data: float = 1) -> Spread:
    """Where the sample is a random share of the data, the covariance is scaled to that of the whole."""
    ids = sample.unit_ids()
    units = int(ids.max()) + 1
    weights = 1.0 if sample.grouping.weights is None else sample.grouping.weights
    random = np.random.default_rng(0)
    values = np.zeros((draws, sample.cells, 3))
    for draw in values:
        times = np.bincount(random.integers(0, units, units), minlength=units).astype(float)
        grouping = sample.grouping.with_weights(times[ids] * weights)
        for model, evidence in enumerate(sample.evidence):
            draw[:, model] = sample.values(evidence.tally(grouping)).ravel()
    defined = ~np.isnan(values).any(2, keepdims=True)
    counted = np.maximum(defined.sum(0), 1)
    values = np.where(defined, values, 0)
    values = (values - values.sum(0) / counted) * defined
    covariance = np.einsum("dci,dcj->cij", values, values) / np.maximum(counted - 1, 1)[:, :, None]
    effective = _effective_units(sample) / share_of_data
    sums = np.zeros((sample.cells, 3))
    sums[:, SHARE] = 1
    # A covariance from few draws is as unsure as one from as few units.
    influences = sigma_points(np.minimum(effective, counted[:, 0]), sums, covariance * share_of_data)
    return Spread(influences, effective, 1 / np.maximum(effective, 1))


def _effective_units(sample: Sample) -> Floats:
    """Per cell, how many units of equal size would hold as much information as the uneven ones there."""
    metric = sample.request.metric
    slices = sample.grouping.count
    support = Terms() if sample.class_support is None or metric.column else sample.class_support
    (example, column, amounts) = support.entries(sample.examples)
    width = support.columns
    if sample.grouping.weights is not None:
        amounts = amounts * sample.grouping.weights[example]
    cell = sample.slice_index[example] * width + column
    totals = np.bincount(cell, amounts, slices * width)
    shares = np.nan_to_num(ratio(amounts, totals[cell]))
    if not sample.per_class:
        cell //= width
        shares /= np.maximum(np.count_nonzero(totals.reshape(slices, width), axis=1), 1)[cell]
    units, index = factorize(cell * sample.examples + (example if sample.groups is None else sample.groups[example]))
    effective = np.nan_to_num(
        ratio(1, np.bincount(units // sample.examples, np.bincount(index, shares) ** 2, sample.cells))
    )
    if metric.noise.quantile is not None:
        # Only the values beyond a quantile tell where it lies.
        return np.minimum(effective, 1 + 2 * effective * min(metric.noise.quantile, 1 - metric.noise.quantile))
    return effective
