"""Quantiles that interpolate, as numpy's do."""

from functools import cached_property

import numpy as np

from pytest_modeleval.core.arrays import Floats, Ints
from pytest_modeleval.metrics.ordering import descending_order
from pytest_modeleval.metrics.rows import Rows
from pytest_modeleval.metrics.sums import Terms
from pytest_modeleval.metrics.tally import Grouping

_WORTH_NARROWING = 100_000
_SAMPLED = 8000
_MARGIN = 0.02


class Sortable(Rows):
    """Evidence for `quantile`. Weighted quantiles need the values in order, and all resamples share one sort."""

    @cached_property
    def _rising(self) -> tuple[Floats, Ints]:
        order = descending_order(self.arrays[0])[::-1]
        return self.arrays[0][order], order

    def tally(self, grouping: Grouping) -> Rows:
        if grouping.weights is None or (grouping.index is None and len(grouping.weights) > _WORTH_NARROWING):
            return super().tally(grouping)
        values, order = self._rising
        return Rows((values,), grouping.of_entries(order))


def quantile(values: Floats, weights: Floats | None, share: float) -> float:
    """A whole-number weight equals that many repeated rows. Weights below 1 are scaled so that the lightest is 1."""
    if weights is not None:
        if len(values) > _WORTH_NARROWING:
            values, weights = _narrowed(values, weights, share)
        return float(quantiles(values, weights, np.array([share]))[0])
    position = share * (len(values) - 1)
    below = int(position)
    parted = np.partition(values, below)
    low = float(parted[below])
    high = float(parted[min(below + 1, len(values) - 1) :].min())
    return low + (position - below) * (high - low)


def _narrowed(values: Floats, weights: Floats, share: float) -> tuple[Floats, Floats]:
    """Fewer rows with the same quantile: those far below it become one row, and so do those far above it.

    A sample tells where it lies. If that proves wrong, the rows come back as they are.
    """
    sample = slice(None, None, len(values) // _SAMPLED)
    low, high = quantiles(values[sample], weights[sample], np.clip([share - _MARGIN, share + _MARGIN], 0, 1))
    is_below = values < low
    is_above = values > high
    near = np.flatnonzero(is_below == is_above)
    unit = min(weights.min(), 1)
    below, above = (
        Terms(side).total(Grouping(weights=weights), len(values))[0] / unit for side in (is_below, is_above)
    )
    kept = weights[near] / unit
    start = share * (below + kept.sum() + above - 1)
    if not below + 1 <= start <= below + kept.sum() - 2:
        return values, weights
    weights = np.r_[below, kept, above]
    return np.r_[low, values[near], high][weights > 0], weights[weights > 0]


def quantiles(values: Floats, weights: Floats | None, shares: Floats) -> Floats:
    """`quantile` at many shares. Weights are above 0."""
    if weights is None:
        return np.interp(shares * (len(values) - 1), np.arange(len(values)), np.sort(values))
    if (values[1:] < values[:-1]).any():
        order = np.argsort(values)
        values = values[order]
        weights = weights[order]
    ends = np.cumsum(weights / min(weights.min(), 1))
    # The repeated rows lie side by side, each one wide, and the quantile is their mean over a window one wide.
    start = shares * (ends[-1] - 1)
    first, second = np.minimum(np.searchsorted(ends, [start, start + 1], "right"), len(ends) - 1)
    return values[first] + np.clip(start + 1 - ends[first], 0, 1) * (values[second] - values[first])


def pinball_loss(residuals: Floats, level: float) -> Floats:
    """Of predictions of that quantile, from the prediction minus the truth."""
    return residuals * ((residuals > 0) - level)
