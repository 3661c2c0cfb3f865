"""Quantiles that interpolate, as numpy's do."""

from functools import cached_property

import numpy as np

from pytest_modeleval.arrays import Floats, Ints
from pytest_modeleval.metrics.ordering import descending_order
from pytest_modeleval.metrics.rows import Rows
from pytest_modeleval.metrics.tally import Grouping


class Sortable(Rows):
    """Evidence for `quantile`. Weighted quantiles need the values in order, and all resamples share one sort."""

    @cached_property
    def _rising(self) -> tuple[Floats, Ints]:
        order = descending_order(self.arrays[0])[::-1]
        return self.arrays[0][order], order

    def tally(self, grouping: Grouping) -> Rows:
        if grouping.weights is None:
            return super().tally(grouping)
        values, order = self._rising
        return Rows((values,), grouping.of_entries(order))


def quantile(values: Floats, weights: Floats | None, share: float) -> float:
    """A whole-number weight equals that many repeated rows. Weights below 1 are scaled so that the lightest is 1."""
    if weights is not None:
        return float(quantiles(values, weights, np.array([share]))[0])
    position = share * (len(values) - 1)
    below = int(position)
    parted = np.partition(values, below)
    low, high = float(parted[below]), float(parted[min(below + 1, len(values) - 1) :].min())
    return low + (position - below) * (high - low)


def quantiles(values: Floats, weights: Floats | None, shares: Floats) -> Floats:
    """`quantile` at many shares. Weights are above 0."""
    if weights is None:
        return np.interp(shares * (len(values) - 1), np.arange(len(values)), np.sort(values))
    if (values[1:] < values[:-1]).any():
        order = np.argsort(values)
        values, weights = values[order], weights[order]
    ends = np.cumsum(weights / min(weights.min(), 1))
    # The repeated rows lie side by side, each one wide, and the quantile is their mean over a window one wide.
    start = shares * (ends[-1] - 1)
    first, second = np.minimum(np.searchsorted(ends, [start, start + 1], "right"), len(ends) - 1)
    return values[first] + np.clip(start + 1 - ends[first], 0, 1) * (values[second] - values[first])
