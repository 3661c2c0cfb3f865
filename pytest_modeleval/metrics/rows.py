"""The tally of last resort, for metrics that need every value: quantiles, rank correlation, users' own functions."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from pytest_modeleval.core.arrays import Array, Floats
from pytest_modeleval.metrics.tally import Grouping


@dataclass(frozen=True, eq=False)
class Rows:
    """Arrays with an entry per example, kept whole. It is both the evidence and the tally."""

    arrays: tuple[Array, ...]
    grouping: Grouping = Grouping()  # noqa: RUF009 (it is immutable)

    def tally(self, grouping: Grouping) -> "Rows":
        return Rows(self.arrays, grouping)

    def merge(self, other: "Rows") -> "Rows":
        ours, theirs = self.grouping, other.grouping
        grouping = Grouping(_joined(ours.index, theirs.index), ours.count, _joined(ours.weights, theirs.weights))
        return Rows(tuple(map(np.concatenate, zip(self.arrays, other.arrays, strict=True))), grouping)

    def each(self, formula: Callable[..., Any]) -> Floats:
        """`formula(*arrays, weights)` per group, without examples of weight 0; NaN for a group left with none."""
        values = np.full(self.grouping.count, np.nan)
        for group, members in enumerate(self.grouping.members):
            arrays = [array[members] for array in self.arrays]
            weights = None if self.grouping.weights is None else self.grouping.weights[members]
            if weights is not None and not weights.all():
                arrays, weights = [array[weights > 0] for array in arrays], weights[weights > 0]
            if len(arrays[0]):
                values[group] = formula(*arrays, weights)
        return values


def _joined(first: Array | None, second: Array | None) -> Array | None:
    return None if first is None or second is None else np.concatenate([first, second])
