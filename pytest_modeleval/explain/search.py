"""The search, over arrays: which slices of one or two conditions hold the most harm.

A slice's gain is the sum of squares that it explains, as for a split of a regression tree. Its cost is how many slices
of its kind there are, over that kind's share of the false alarms: a p-value times the cost allows for the whole search
(a weighted Bonferroni correction), and the cost is also what a longer description must pay for.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations, permutations
from math import isqrt
from typing import NamedTuple

import numpy as np

from pytest_modeleval.core.arrays import Bools, Floats, Ints
from pytest_modeleval.explain.axes import FEWEST_EXAMPLES, Axis
from pytest_modeleval.sources.features import Term

# The shares of the false alarms, for one condition and for two, by the number of cut points.
_ALARM_SHARES = np.array([[0.15, 0.08, 0.04, 0, 0], [0.5, 0.1, 0.06, 0.04, 0.03]])
# Rows times pairs of features that are crossed. Beyond it, only the most telling features are.
_CROSSED_CELLS = 20_000_000
_CROSSED_FEATURES = (24, 60)
_SEEDS = 3
_REFINEMENTS = 3
# A slice below the first z-score is passed over. One whose square is within the second of twice its log cost has an
# adjusted p-value under 1.
_LEAST_Z = 2
_NORMAL_TAIL = 4

Condition = tuple[Axis, int]


class Totals(NamedTuple):
    """Of some rows: their share of the data, their harm, and the sum of its squares."""

    share: Floats
    harm: Floats
    squares: Floats


def z_score(own: Totals, every: Totals, against_rest: bool) -> Floats:
    """Of a slice's harm, against 0 or against that of the other rows. The harm is then centred.

    The variance is the slice's own, or the pooled one if that is larger. Either alone is too bold for skewed harm.
    """
    share = own.share / every.share
    rest = share if against_rest else 0
    variance = (1 - rest) ** 2 * own.squares + rest**2 * (every.squares - own.squares)
    variance = np.maximum(variance, every.squares * share * (1 - rest))
    return own.harm / np.sqrt(np.maximum(variance, np.finfo(float).tiny))


def slice_counts(axes: Sequence[Axis]) -> Floats:
    """How many slices can be formed, in the shape of `_ALARM_SHARES`."""
    counts = np.zeros(_ALARM_SHARES.shape)
    for axis in axes:
        own = np.bincount(axis.intervals.cuts, minlength=3)
        counts[1] += np.convolve(counts[0, :3], own)
        counts[0, :3] += own
    return counts


class Proposal(NamedTuple):
    """A slice. It `is_promising` if it may stand out beyond chance, and `variance` is its harm's per share."""

    conditions: tuple[Condition, ...]
    is_promising: bool
    gain: float
    variance: float
    log_cost: float

    @property
    def terms(self) -> tuple[Term, ...]:
        terms = (axis.term(interval) for axis, interval in self.conditions)
        return tuple(sorted(terms, key=lambda term: term.feature.column))

    @property
    def strength(self) -> tuple[bool, float]:
        # Rounding error must not choose between slices that hold the same rows.
        return self.is_promising, float(np.float32(self.gain))


def best_slices(
    axes: Sequence[Axis], counts: Floats, shares: Floats, harms: Floats, against_rest: bool
) -> Iterator[Proposal]:
    """The best first. Each is sought among the rows that the earlier ones leave, so none merely overlaps another.

    Each row stands for `counts` examples, whose `shares` and `harms` it has.
    """
    sizes = slice_counts(axes)
    alarm_shares = np.where(sizes > 0, _ALARM_SHARES, 0)
    with np.errstate(all="ignore"):
        log_costs = np.log(sizes * alarm_shares.sum() / alarm_shares)
    rows = np.flatnonzero(counts)
    while shares[rows].sum() > 0:
        own_shares = shares[rows] / shares[rows].sum()
        own_harms = harms[rows] - own_shares * harms[rows].sum() * against_rest
        if (size := np.abs(own_harms).sum()) <= 1e-9 * np.abs(harms).sum():
            return
        own_harms /= size
        weights = np.array([own_shares, own_harms, own_harms**2, counts[rows]])
        if (found := _Round(axes, rows, weights, log_costs, against_rest).best()) is None:
            return
        yield found
        rows = rows[~np.logical_and.reduce([axis.holds(interval)[rows] for axis, interval in found.conditions])]


@dataclass(frozen=True)
class _Round:
    """The search among some rows. `weights` holds the three parts of their `Totals`, and then their counts."""

    axes: Sequence[Axis]
    rows: Ints
    weights: Floats
    log_costs: Floats
    against_rest: bool

    @cached_property
    def _every(self) -> Totals:
        return Totals(*self.weights[:3].sum(1))

    def best(self) -> Proposal | None:
        pool = self._scan(self.axes)
        for single in _strongest(pool, _SEEDS - 1):
            pool += self._scan(self.axes, single.conditions[0])
        for seed in _strongest(self._crossed(pool), _SEEDS):
            pool += self._varied(seed)
        if not pool:
            return None
        tried: set[tuple[Condition, ...]] = set()
        while (chosen := _simplest(pool)).conditions not in tried and len(tried) < _REFINEMENTS:
            tried.add(chosen.conditions)
            pool += self._varied(chosen)
        return chosen

    def _varied(self, found: Proposal) -> list[Proposal]:
        """With either condition chosen anew, while the other stays."""
        return [other for (axis, _), kept in permutations(found.conditions, 2) for other in self._scan([axis], kept)]

    def _scan(self, axes: Sequence[Axis], given: Condition | None = None) -> list[Proposal]:
        """Each axis's best value, best open range and best closed range, among the rows that meet a condition."""
        inside = np.flatnonzero(given[0].holds(given[1])[self.rows]) if given else slice(None)
        rows = self.rows[inside]
        weights = np.ascontiguousarray(self.weights[:, inside])
        given_cuts = given[0].intervals.cuts[given[1]] if given else 0
        found = []
        for axis in (axis for axis in axes if not given or axis is not given[0]):
            codes = axis.codes[rows].astype(np.intp)
            intervals = axis.intervals
            *totals, counts = intervals.totals(np.array([np.bincount(codes, own, len(axis.values)) for own in weights]))
            rating = self._rating(Totals(*totals), self.log_costs[int(bool(given)), intervals.cuts + given_cuts])
            for cuts in range(3):
                if (index := rating.best((intervals.cuts == cuts) & (counts > FEWEST_EXAMPLES - 0.5))) is not None:
                    found.append(rating.found(index, (given, (axis, index)) if given else ((axis, index),)))
        return found

    def _crossed(self, singles: Sequence[Proposal]) -> list[Proposal]:
        """The best slice of each pair of features, on their coarse grids."""
        most = int(np.clip(isqrt(2 * _CROSSED_CELLS // len(self.rows)), *_CROSSED_FEATURES))
        telling = [axis for found in _strongest(singles, len(singles)) for axis, _ in found.conditions]
        axes = [axis for axis in dict.fromkeys([*telling, *self.axes]) if len(axis.coarse.origins)][:most]
        codes = {axis: axis.coarse.codes[self.rows].astype(np.intp) for axis in axes}
        found = []
        for first, second in combinations(axes, 2):
            across = first.coarse
            down = second.coarse
            cell = codes[first] * down.size + codes[second]
            grid = np.array([np.bincount(cell, own, across.size * down.size) for own in self.weights[:3]])
            totals = down.intervals.totals(across.intervals.totals(grid.reshape(3, across.size, down.size), 1))
            cuts = across.intervals.cuts[:, None] + down.intervals.cuts
            rating = self._rating(Totals(*totals.reshape(3, -1)), self.log_costs[1, cuts.ravel()])
            if (index := rating.best(True)) is not None:
                row, column = divmod(index, len(down.origins))
                found.append(rating.found(index, ((first, across.origins[row]), (second, down.origins[column]))))
        return found

    def _rating(self, totals: Totals, log_costs: Floats) -> "_Rating":
        z = z_score(totals, self._every, self.against_rest)
        size = totals.share * (1 - totals.share * self.against_rest)
        gains = np.where((z > _LEAST_Z) & (size > 1e-9), totals.harm**2 / np.maximum(size, 1e-9), 0)
        return _Rating(totals, gains, z * z > 2 * log_costs - _NORMAL_TAIL, log_costs, float(self._every.squares))


class _Rating(NamedTuple):
    totals: Totals
    gains: Floats
    is_promising: Bools
    log_costs: Floats
    pooled_variance: float

    def best(self, is_allowed: Bools | bool) -> int | None:
        for gains in (self.gains * (is_allowed & self.is_promising), self.gains * is_allowed):
            if gains.any():
                return int(gains.astype(np.float32).argmax())
        return None

    def found(self, index: int, conditions: tuple[Condition, ...]) -> Proposal:
        variance = max(self.totals.squares[index] / self.totals.share[index], self.pooled_variance)
        return Proposal(conditions, bool(self.is_promising[index]), self.gains[index], variance, self.log_costs[index])


def _strongest(pool: Sequence[Proposal], count: int) -> list[Proposal]:
    return sorted(pool, key=lambda found: found.strength, reverse=True)[:count]


def _simplest(pool: Sequence[Proposal]) -> Proposal:
    """A further condition or cut point must gain more than the best of its kind would by chance."""
    (strongest,) = _strongest(pool, 1)
    rivals = [found for found in pool if found.is_promising == strongest.is_promising]
    return max(rivals, key=lambda found: found.strength[1] / strongest.variance - 2 * found.log_cost)
