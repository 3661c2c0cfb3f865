"""The tally of last resort, for metrics that need every value: quantiles, rank correlation, users' own functions."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np

from pytest_modeleval.core.arrays import Array, Floats, Hashes, Ints, interleaved
from pytest_modeleval.metrics.tally import Grouping, Tally, row_digests


@dataclass(frozen=True, eq=False)
class Rows:
    """Arrays with an entry per example, kept whole. It is both the evidence and the tally."""

    arrays: tuple[Array, ...]
    grouping: Grouping = Grouping()  # noqa: RUF009 (it is immutable)

    def tally(self, grouping: Grouping) -> Tally:
        return Rows(self.arrays, grouping)

    @property
    def size(self) -> int:
        return len(self.arrays[0])

    def digests(self) -> Iterator[Hashes]:
        return map(row_digests, self.arrays)

    @classmethod
    def joined(cls, parts: Sequence[Self], positions: Sequence[Ints]) -> Self:
        return cls(tuple(interleaved(own, positions) for own in zip(*(part.arrays for part in parts), strict=True)))

    def each(self, formula: Callable[..., Any]) -> Floats:
        """`formula(*arrays, weights)` per group, without examples of weight 0; NaN for a group left with none."""
        values = np.full(self.grouping.count, np.nan)
        for group, members in enumerate(self.grouping.members):
            arrays = [array[members] for array in self.arrays]
            weights = None if self.grouping.weights is None else self.grouping.weights[members]
            if weights is not None and not weights.all():
                arrays = [array[weights > 0] for array in arrays]
                weights = weights[weights > 0]
            if len(arrays[0]):
                values[group] = formula(*arrays, weights)
        return values


class Extremes(NamedTuple):
    """Each group's lowest and highest value; NaN for one without examples."""

    lowest: Floats
    highest: Floats

    def merge(self, other: "Extremes") -> "Extremes":
        return Extremes(np.fmin(self.lowest, other.lowest), np.fmax(self.highest, other.highest))


class Bounded(Rows):
    """Evidence for `Extremes`."""

    def tally(self, grouping: Grouping) -> Tally:
        rows = super().tally(grouping)
        return Extremes(rows.each(lambda values, _: values.min()), rows.each(lambda values, _: values.max()))
