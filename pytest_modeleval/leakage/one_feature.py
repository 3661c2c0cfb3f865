"""How well one feature alone tells the truth: a lookup table, fitted on training rows and scored on evaluated ones."""

from typing import NamedTuple

import numpy as np

from pytest_modeleval.core.arrays import Array, Floats, Ints, ratio
from pytest_modeleval.metrics.influence import roc_auc_slopes
from pytest_modeleval.metrics.tally import Grouping

_MOST_BINS = 64
_ROWS_PER_BIN = 10
_MOST_CATEGORIES = 5000


class Sides(NamedTuple):
    training: Array
    evaluated: Array


def category_bins(feature: Sides) -> Sides:
    """Of codes or whole numbers. The values that one side lacks, and the rarest of very many, share the last bin."""
    shared = np.intersect1d(*feature)
    if len(shared) > _MOST_CATEGORIES:
        places = np.searchsorted(shared, feature.evaluated[np.isin(feature.evaluated, shared)])
        shared = np.sort(shared[np.argsort(-np.bincount(places), kind="stable")[:_MOST_CATEGORIES]])
    return Sides(*(np.where(np.isin(side, shared), np.searchsorted(shared, side), len(shared)) for side in feature))


def range_bins(feature: Sides, classes: Ints | None = None) -> Sides:
    """Each class brings its own quantiles as edges, so that a rare one gets bins of its own. The last is for NaN."""
    is_filled = ~np.isnan(feature.training)
    numbers = feature.training[is_filled]
    members = Grouping() if classes is None else Grouping(classes[is_filled], int(classes.max()) + 1)
    distinct = np.unique(numbers)
    edges = []
    for own in (np.sort(numbers[rows]) for rows in members.members):
        bins = min(_MOST_BINS // min(members.count, 8), len(own) // _ROWS_PER_BIN + 1)
        if len(own):
            places = np.searchsorted(distinct, own[np.linspace(0, len(own) - 1, bins + 1).astype(np.intp)])
            edges += [*places[:-1], places[-1] + 1]
    inner = np.unique(np.array(edges, np.intp))[1:-1]
    cuts = distinct[inner - 1] / 2 + distinct[inner] / 2
    return Sides(*(np.searchsorted(cuts, side) + np.isnan(side) for side in feature))


def mean_auc(bins: Sides, classes: Sides) -> float:
    """Of each class against the rest, by the class's share of each bin in training. NaN without two classes."""
    width = int(max(side.max() for side in classes)) + 1
    height = int(max(side.max() for side in bins)) + 1
    learned, found = (
        np.bincount(own * width + truth, minlength=height * width).reshape(height, width).T
        for own, truth in zip(bins, classes, strict=True)
    )
    # One example's worth of the prior ranks an empty bin, and a small one below a large one that is as pure.
    shares = (learned + learned.sum(1, keepdims=True) / learned.sum()) / (learned.sum(0) + 1)
    areas = []
    for scores, positives in zip(shares, found, strict=True):
        tie = np.unique(-scores, return_inverse=True)[1]
        if slopes := roc_auc_slopes(np.bincount(tie, positives), np.bincount(tie, found.sum(0) - positives)):
            areas.append(slopes.value)
    return float(np.mean(areas)) if areas else np.nan


def r_squared(bins: Sides, truth: Sides, numbers: Sides | None = None) -> float:
    """Of each bin's mean, or with the feature's `numbers`, of a line within each bin."""
    size = int(max(side.max() for side in bins)) + 1
    counts = np.bincount(bins.training, minlength=size)

    def means(values: Floats) -> Floats:
        return np.where(counts > 0, np.bincount(bins.training, values, size) / np.maximum(counts, 1), values.mean())

    levels = means(truth.training)
    predicted = levels[bins.evaluated]
    if numbers is not None:
        known, given = (np.nan_to_num(side) for side in numbers)
        centres = means(known)
        offsets = known - centres[bins.training]
        products = np.bincount(bins.training, offsets * (truth.training - levels[bins.training]), size)
        slopes = np.nan_to_num(ratio(products, np.bincount(bins.training, offsets**2, size)))
        predicted = predicted + slopes[bins.evaluated] * (given - centres[bins.evaluated])
    return float(1 - ratio(np.mean((predicted - truth.evaluated) ** 2), truth.evaluated.var()))
