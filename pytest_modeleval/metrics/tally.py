"""The two steps between examples and a metric.

Evidence is what each example contributes. A tally is that evidence reduced under a grouping, and a metric is a small
function of a tally. So a slice is a group, a shard is a tally to merge, and a resample is another set of weights.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Protocol, Self

import numpy as np

from pytest_modeleval.core.arrays import Floats, Ints, offsets_of, order_by


@dataclass(frozen=True, eq=False)
class Grouping:
    """The group, below `count`, and the weight of each example. None means one group, and weights of 1."""

    index: Ints | None = None
    count: int = 1
    weights: Floats | None = None

    def of_entries(self, example: Ints | None) -> "Grouping":
        """The same grouping for entries (chunks, boxes, cells) that each belong to an example."""
        if example is None:
            return self
        return Grouping(
            None if self.index is None else self.index[example],
            self.count,
            None if self.weights is None else self.weights[example],
        )

    def with_weights(self, weights: Floats) -> "Grouping":
        """The same groups under other weights, without finding their members again."""
        grouping = Grouping(self.index, self.count, weights)
        vars(grouping)["members"] = self.members
        return grouping

    @cached_property
    def total_weight(self) -> float:
        assert self.weights is not None
        return float(self.weights.sum(dtype=float))

    @cached_property
    def members(self) -> list[Ints | slice]:
        """What selects the examples of each group."""
        if self.index is None:
            return [slice(None)]
        offsets = offsets_of(np.bincount(self.index, minlength=self.count))
        return list(np.split(order_by(self.index, self.count), offsets[1:-1]))


class Tally(Protocol):
    def merge(self, other: Self) -> Self:
        """The tally of both sets of examples, which have the same groups and classes."""


class Evidence(Protocol):
    def tally(self, grouping: Grouping) -> Tally: ...
