"""The spread between training runs: a moderated t-test, in which each cell's variance leans on the other cells'."""

from dataclasses import dataclass
from math import isfinite

import numpy as np

from pytest_modeleval.core.arrays import Floats
from pytest_modeleval.noise import student

# However alike the cells' variances look, a few runs cannot show that they are: this caps the weight of the prior.
_MOST_PRIOR_FREEDOM = 12
# Now and then a run is far off, more often than a normal distribution has it. benchmarks/retrains sets this figure.
_FOR_LONG_TAILS = 1.1
# With fewer, a short history would excuse a collapse, which would then be part of the baseline.
_LEAST_FREEDOM_IN_TIME = 6
# As a share of the usual value. It keeps a run at exactly 0 from lying infinitely far from the others.
_LOG_PADDING = 0.05


@dataclass(frozen=True)
class EvenScale:
    """On it, runs vary about as much at any value, and about as far either way: the arcsine root of a share, and the
    logarithm of an error. `usual` holds each cell's mean.
    """

    bounds: tuple[float, float]
    usual: Floats

    @property
    def _end(self) -> tuple[float, int, Floats]:
        """Of a range with one end: that end, the way from it to the values, and the padding."""
        low, high = self.bounds
        end, way = (low, 1) if isfinite(low) else (high, -1)
        return end, way, np.maximum(_LOG_PADDING * np.abs(self.usual - end), 1e-12)

    def of(self, values: Floats) -> Floats:
        """The cells are on the last axis."""
        low, high = self.bounds
        values = np.clip(values, low, high)
        if isfinite(low) and isfinite(high):
            return np.arcsin(np.sqrt((values - low) / (high - low)))
        if isfinite(low) or isfinite(high):
            end, way, padding = self._end
            return way * np.log(way * (values - end) + padding)
        return values

    def back(self, even: Floats) -> Floats:
        low, high = self.bounds
        if isfinite(low) and isfinite(high):
            return low + (high - low) * np.sin(np.clip(even, 0, np.pi / 2)) ** 2
        if isfinite(low) or isfinite(high):
            end, way, padding = self._end
            with np.errstate(over="ignore"):
                return end + way * np.maximum(np.exp(way * even) - padding, 0)
        return even


@dataclass(frozen=True)
class RunSpread:
    """Per cell: the variance of one run on the `scale`, and its degrees of freedom. With none, nothing is known."""

    scale: EvenScale
    variance: Floats
    freedom: Floats

    @classmethod
    def of(cls, runs: Floats, support: Floats, bounds: tuple[float, float], in_time: bool = False) -> "RunSpread":
        """`runs` has a row per run and a column per cell, with NaN after a cell's last value.

        Runs that are `in_time` are days. Each drop that passes joins them, and must not excuse a larger one next. So
        their variance is taken from successive differences, as in a control chart, which a trend hardly raises.
        """
        scale = EvenScale(bounds, np.nanmean(runs, 0))
        even = scale.of(runs)
        freedom = np.count_nonzero(~np.isnan(even), 0) - 1.0
        squares = np.diff(even, axis=0) ** 2 / 2 if in_time else (even - np.nanmean(even, 0)) ** 2
        variance = np.nansum(squares, 0) / np.maximum(freedom, 1)
        # Luck in training moves all cells alike, and luck on single examples moves the small ones more.
        shapes = [np.maximum(support, 1) ** -power for power in (0, 0.5, 1.0)]
        if not any(map(isfinite, bounds)) and scale.usual.all():
            shapes.append(scale.usual**2)
        prior, prior_freedom = _prior(variance, freedom, shapes)
        total = freedom + prior_freedom
        moderated = (freedom * variance + prior_freedom * prior) / np.maximum(total, 1)
        return cls(scale, moderated * _FOR_LONG_TAILS**2, np.maximum(total, _LEAST_FREEDOM_IN_TIME * in_time))

    def p_values(self, values: Floats, limits: Floats, ways: Floats, factor: Floats) -> Floats:
        """Against each value's being no further than its limit, upward (1) or downward (-1).

        `factor` turns one run's variance into that of the distance between the two.
        """
        distance = ways * (self.scale.of(values) - self.scale.of(limits))
        error = np.sqrt(self.variance * factor)
        with np.errstate(all="ignore"):
            t = np.where(error > 0, distance / error, np.where(distance >= 0, np.inf, -np.inf))
        return np.where(self.freedom > 0, student.upper_tail(t, np.maximum(self.freedom, 1)), 0)

    def intervals(self, values: Floats, factor: Floats, tail: float) -> tuple[Floats, Floats]:
        reach = student.critical_values(tail, np.maximum(self.freedom, 1)) * np.sqrt(self.variance * factor)
        even = self.scale.of(values)
        return self.scale.back(even - reach), self.scale.back(even + reach)


def _prior(variance: Floats, freedom: Floats, shapes: list[Floats]) -> tuple[Floats, float]:
    """The variance that the cells suggest for each, and how many degrees of freedom that is worth.

    It follows the shape that fits best. The more the cells differ beyond chance, the less it is worth (by the moments
    of an F distribution), and it is never worth more than the other cells' own runs.
    """
    borrowed = float(freedom.sum() - freedom.max())
    if not (borrowed and variance.any()):
        return np.zeros(len(variance)), borrowed
    fits = []
    for shape in shapes:
        level = np.average(variance / shape, weights=freedom)
        fits.append((float(np.average((variance / shape / level - 1) ** 2, weights=freedom)), level * shape))
    scatter, prior = min(fits, key=lambda fit: fit[0])
    by_chance = 2 * np.count_nonzero(freedom) / freedom.sum()
    excess = (scatter - by_chance) / (1 + by_chance)
    worth = min(4 + 2 / excess, _MOST_PRIOR_FREEDOM) if excess > 0 else _MOST_PRIOR_FREEDOM
    return prior, 1 / (1 / worth + 1 / borrowed)
