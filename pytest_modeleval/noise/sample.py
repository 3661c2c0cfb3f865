"""The examples behind a metric's values, and the independent units that they form."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from pytest_modeleval.core.arrays import Floats, Ints, mix
from pytest_modeleval.metrics.registry import NoiseTraits, Request
from pytest_modeleval.metrics.sums import Terms
from pytest_modeleval.metrics.tally import Grouping, Tally, number_bits


@dataclass(frozen=True)
class Sample:
    """`evidence` is the candidate's, then any baseline's. `columns` counts the values per slice.

    `groups` numbers each example's group, in an order that the rows' order does not change. `numbers` are the
    examples' row numbers in their split.
    """

    request: Request
    per_class: bool
    evidence: Sequence[Any]
    grouping: Grouping
    columns: int
    numbers: Ints
    groups: Ints | None
    class_support: Terms | None

    @property
    def examples(self) -> int:
        return len(self.numbers)

    @property
    def cells(self) -> int:
        return self.grouping.count * self.columns

    @property
    def traits(self) -> NoiseTraits:
        return self.request.metric.noise

    @property
    def slice_index(self) -> Ints:
        return np.zeros(self.examples, np.intp) if self.grouping.index is None else self.grouping.index

    def values(self, tally: Tally) -> Floats:
        """Of shape (groups, columns)."""
        values = self.request.compute(tally, self.per_class)
        values = values if self.per_class else values[:, None]
        return values**2 if self.traits.root_of_mean else values

    def unit_ids(self) -> Ints:
        """A number for each example's unit. Random draws go by it, so that no verdict depends on the rows' order."""
        if self.groups is not None:
            return self.groups
        weights = self.grouping.weights
        digests = mix(self.slice_index) if weights is None else mix(self.slice_index, number_bits(weights))
        for evidence in self.evidence:
            for content in evidence.digests():
                digests = mix(digests, content)
        ids = np.empty(self.examples, np.intp)
        ids[np.argsort(digests)] = np.arange(self.examples)
        return ids
