"""Quantiles that interpolate, as numpy's do."""

import numpy as np

from pytest_modeleval.arrays import Floats


def quantile(values: Floats, weights: Floats | None, share: float) -> float:
    """A whole-number weight equals that many repeated rows. Weights below 1 are scaled so that the lightest is 1."""
    if weights is None:
        position = share * (len(values) - 1)
        below = int(position)
        parted = np.partition(values, below)
        low, high = float(parted[below]), float(parted[min(below + 1, len(values) - 1) :].min())
        return low + (position - below) * (high - low)
    order = np.argsort(values)
    ends = np.cumsum(weights[order] / min(weights.min(), 1))
    # The repeated rows lie side by side, each one wide, and the quantile is their mean over a window one wide.
    start = share * (ends[-1] - 1)
    first, second = np.minimum(np.searchsorted(ends, [start, start + 1], "right"), len(ends) - 1)
    low, high = float(values[order[first]]), float(values[order[second]])
    return low + float(np.clip(start + 1 - ends[first], 0, 1)) * (high - low)
