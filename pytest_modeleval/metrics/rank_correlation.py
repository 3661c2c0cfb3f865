"""Spearman's correlation. Ties share their mean rank, and a whole-number weight equals that many repeated rows."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from pytest_modeleval.core.arrays import Bools, Floats, Hashes, Ints, in_threads, interleaved, order_by, run_starts
from pytest_modeleval.metrics.moments import correlation, scatter_of_deviations
from pytest_modeleval.metrics.ordering import descending_runs
from pytest_modeleval.metrics.tally import Grouping, row_digests

_PROBE = 64


@dataclass(frozen=True, eq=False)
class Ranks:
    """A column that is sorted once, whichever models, groupings and weights ask for its ranks."""

    values: Floats

    @cached_property
    def _sorted(self) -> tuple[Ints, Bools]:
        return descending_runs(self.values)

    @cached_property
    def _steps(self) -> Ints | None:
        """How far below the highest each value is, if they are whole numbers in a narrow range: ratings, counts."""
        head = self.values[:_PROBE]
        if (head != np.round(head)).any():
            return None
        low = self.values.min()
        high = self.values.max()
        if high - low > len(self.values) or max(high, -low) > 2**52:
            return None
        whole = self.values.astype(np.intp)
        return np.subtract(int(high), whole, out=whole) if np.array_equal(whole, self.values) else None

    @staticmethod
    def _centred_by_counting(steps: Ints, weights: Floats | None) -> Floats:
        passed = np.r_[0.0, np.cumsum(np.bincount(steps, weights))]
        return (passed[:-1] + passed[1:] - passed[-1])[steps]

    def centred(self, grouping: Grouping) -> Floats:
        """Twice each example's distance from the middle rank of its group: the weight above it less that below it."""
        if grouping.index is None and self._steps is not None:
            return self._centred_by_counting(self._steps, grouping.weights)
        order, is_new = self._sorted
        count = len(order)
        if grouping.index is None:
            firsts = np.zeros(1, np.intp)
        else:
            regrouped = order_by(grouping.index[order], grouping.count)
            order = order[regrouped]
            is_new = np.diff(np.cumsum(is_new)[regrouped], prepend=0) != 0
            firsts = run_starts(grouping.index[order])
            is_new[firsts] = True
        # A running total stands still over examples of weight 0, so the ranks of a constant are exactly 0.
        passed = None if grouping.weights is None else np.r_[0, np.cumsum(grouping.weights[order])]
        if passed is None and is_new.all():
            distances = np.arange(1.0, 2 * count, 2)
        else:
            edges = np.append(np.flatnonzero(is_new), count)
            distances = np.repeat(_twice_the_middles(edges, passed), np.diff(edges))
        bounds = np.append(firsts, count)
        middles = _twice_the_middles(bounds, passed)
        distances -= middles if len(middles) == 1 else np.repeat(middles, np.diff(bounds))
        ranks = np.empty(count)
        ranks[order] = distances
        return ranks


def _twice_the_middles(edges: Ints, passed: Floats | None) -> Floats:
    at_edges = edges.astype(float) if passed is None else passed[edges]
    return at_edges[:-1] + at_edges[1:]


@dataclass(frozen=True, eq=False)
class RankedPairs:
    """Both the evidence and the tally."""

    columns: tuple[Ranks, ...]
    grouping: Grouping = Grouping()  # noqa: RUF009 (it is immutable)

    def tally(self, grouping: Grouping) -> "RankedPairs":
        return RankedPairs(self.columns, grouping)

    @property
    def size(self) -> int:
        return len(self.columns[0].values)

    def digests(self) -> Iterator[Hashes]:
        return (row_digests(ranks.values) for ranks in self.columns)

    @classmethod
    def joined(cls, parts: Sequence["RankedPairs"], positions: Sequence[Ints]) -> "RankedPairs":
        columns = zip(*(part.columns for part in parts), strict=True)
        return cls(tuple(Ranks(interleaved([ranks.values for ranks in own], positions)) for own in columns))


def spearman(pairs: RankedPairs) -> Floats:
    x, y = in_threads(lambda ranks: ranks.centred(pairs.grouping), pairs.columns, len(pairs.columns[0].values))
    return correlation(scatter_of_deviations(x, y, pairs.grouping))
