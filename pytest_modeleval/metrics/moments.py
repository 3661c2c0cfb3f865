"""Variances and covariances of two columns, exact for constants and whatever offset each group has."""

from functools import cached_property
from typing import NamedTuple

import numpy as np

from pytest_modeleval.core.arrays import Floats, in_threads, ratio
from pytest_modeleval.metrics.sums import Addends, Sums, Terms
from pytest_modeleval.metrics.tally import Grouping

# Below this share of the raw sum of squares, a variance taken from plain sums is rounding error.
_TOLERANCE = 1e-12


class Centre(NamedTuple):
    """Each group's mean, as one of its own values plus the rest, so that the means of two batches subtract exactly."""

    pivot: Floats
    rest: Floats

    def minus(self, other: "Centre") -> Floats:
        return (self.pivot - other.pivot) + (self.rest - other.rest)

    def moved(self, other: "Centre", share: Floats) -> "Centre":
        """That share of the way to the other."""
        rest = self.rest + share * other.minus(self)
        return Centre(np.where(share == 1, other.pivot, self.pivot), np.where(share == 1, other.rest, rest))


class Scatter(NamedTuple):
    """Weighted sums of products of the deviations from the means."""

    xx: Floats
    yy: Floats
    xy: Floats


class Moments(Sums):
    """The totals of `Paired`'s terms. They lose digits far from the origin, so the scatter is kept beside them."""

    origin: float
    centres: tuple[Centre, Centre]
    scatter: Scatter

    @classmethod
    def of(cls, plain: Sums, origin: float, x: Centre, y: Centre, scatter: Scatter) -> "Moments":
        weight = plain["weight"]
        mean_x = (x.pivot - origin) + x.rest
        mean_y = (y.pivot - origin) + y.rest
        moments = cls(
            plain,
            x=weight * mean_x,
            y=weight * mean_y,
            xx=scatter.xx + weight * mean_x * mean_x,
            yy=scatter.yy + weight * mean_y * mean_y,
            xy=scatter.xy + weight * mean_x * mean_y,
        )
        moments.origin = origin
        moments.centres = (x, y)
        moments.scatter = scatter
        return moments

    def merge(self, other: Sums) -> "Moments":
        """The pairwise update of Chan, Golub and LeVeque."""
        assert isinstance(other, Moments)
        plain = super().merge(other)
        share = np.nan_to_num(ratio(other["weight"], plain["weight"]))
        (x, y) = self.centres
        (other_x, other_y) = other.centres
        step_x = other_x.minus(x)
        step_y = other_y.minus(y)
        pull = self["weight"] * share
        between = (step_x * step_x, step_y * step_y, step_x * step_y)
        parts = zip(self.scatter, other.scatter, between, strict=True)
        scatter = Scatter(*(ours + theirs + pull * step for ours, theirs, step in parts))
        return Moments.of(plain, self.origin, x.moved(other_x, share), y.moved(other_y, share), scatter)


class Paired(Addends):
    """Evidence for `Moments`. The terms are measured from an origin that depends on x alone, so models share it."""

    def __init__(self, x: Floats, y: Floats, squared_difference: Floats) -> None:
        object.__setattr__(self, "examples", len(x))
        self.x = x
        self.y = y
        self.origin = float(x.mean())
        self._difference = {"difference": Terms(squared_difference)}

    @cached_property
    def terms(self) -> dict[str, Terms]:
        """Only the test of noise reads them."""
        x = self.x - self.origin
        y = self.y - self.origin
        parts = {"x": x, "y": y, "xx": x * x, "yy": y * y, "xy": x * y}
        return {name: Terms(part) for name, part in parts.items()} | self._difference

    def on_own_scale(self, tally: Sums) -> Sums:
        assert isinstance(tally, Moments)
        return Sums(Moments.of(tally, self.origin, *tally.centres, tally.scatter))

    def tally(self, grouping: Grouping) -> Moments:
        plain = Addends(self.examples, self._difference).tally(grouping)
        weights = grouping.weights
        pivots = np.zeros(grouping.count, np.intp)
        if grouping.index is not None:
            present = np.arange(self.examples) if weights is None else np.flatnonzero(weights)
            pivots[grouping.index[present]] = present
        elif weights is not None:
            pivots[0] = weights.argmax()
        weight = plain["weight"]
        size = self.examples if grouping.index is None else 0
        (x, from_x), (y, from_y) = in_threads(
            lambda v: _centred(v, v[pivots], grouping, weight), (self.x, self.y), size
        )
        return Moments.of(plain, self.origin, x, y, scatter_of_deviations(from_x, from_y, grouping))


def _centred(values: Floats, pivot: Floats, grouping: Grouping, weight: Floats) -> tuple[Centre, Floats]:
    group = 0 if grouping.index is None else grouping.index
    deviations = values - pivot[group]
    rest = np.nan_to_num(ratio(Terms(deviations).total(grouping, len(values)), weight))
    deviations -= rest[group]
    return Centre(pivot, rest), deviations


def scatter_of_deviations(x: Floats, y: Floats, grouping: Grouping) -> Scatter:
    def total(first: Floats, second: Floats) -> Floats:
        if grouping.index is None:
            factors = [first, second] if grouping.weights is None else [first, second, grouping.weights]
            return np.full(grouping.count, np.einsum(",".join("i" * len(factors)) + "->", *factors))
        return Terms(first * second).total(grouping, len(first))

    return Scatter(total(x, x), total(y, y), total(x, y))


def _scatter(sums: Sums) -> Scatter:
    """The test of noise builds plain sums from the terms."""
    if isinstance(sums, Moments):
        return sums.scatter
    xx, yy, xy = (sums[a + b] - ratio(sums[a] * sums[b], sums["weight"]) for a, b in ("xx", "yy", "xy"))
    return Scatter(np.where(xx > _TOLERANCE * sums["xx"], xx, 0), np.where(yy > _TOLERANCE * sums["yy"], yy, 0), xy)


def correlation(scatter: Scatter) -> Floats:
    return np.clip(ratio(scatter.xy, np.sqrt(scatter.xx) * np.sqrt(scatter.yy)), -1, 1)


def pearson(sums: Sums) -> Floats:
    return correlation(_scatter(sums))


def explained_share(sums: Sums) -> Floats:
    """R², where x is the truth."""
    return 1 - ratio(sums["difference"], _scatter(sums).xx)
