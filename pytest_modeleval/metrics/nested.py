"""Means in two steps: over each series' examples, and then over the series."""

from dataclasses import dataclass

import numpy as np

from pytest_modeleval.core.arrays import Floats, Ints, factorize, ratio
from pytest_modeleval.metrics.sums import Addends, Sums, Terms
from pytest_modeleval.metrics.tally import Grouping


@dataclass(frozen=True, eq=False)
class NestedMeans:
    """Evidence for `mean_of_means`. A `series` lies in one partition, and weighs as much as its average example.

    With `takes_root`, each series counts with the root of its mean. A value of NaN makes its group undefined.
    """

    values: Floats
    series: Ints
    takes_root: bool = False

    def within(self, grouping: Grouping) -> Addends:
        """Each example's part in these groups. Unlike the means themselves, the parts add up over any units."""
        cell = self.series
        if grouping.index is not None:
            cell = factorize(cell.astype(np.int64) * grouping.count + grouping.index)[1]
        weights = grouping.weights
        parts = 1 / np.maximum(np.bincount(cell, None if weights is None else weights > 0), 1)[cell]
        is_undefined = np.isnan(self.values)
        values = np.where(is_undefined, 0, self.values)
        if self.takes_root:
            totals = np.bincount(cell, values if weights is None else values * weights)
            roots = np.sqrt(ratio(totals, np.bincount(cell, weights)))
            values /= np.where(roots > 0, roots, np.inf)[cell]
        undefined = Terms(example=np.flatnonzero(is_undefined))
        return Addends(len(cell), {"sum": Terms(values * parts), "series": Terms(parts), "undefined": undefined})

    def tally(self, grouping: Grouping) -> Sums:
        return self.within(grouping).tally(grouping)


def mean_of_means(sums: Sums) -> Floats:
    return np.where(sums["undefined"] > 0, np.nan, ratio(sums["sum"], sums["series"]))
