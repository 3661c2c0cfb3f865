"""The two steps between examples and a metric.

Evidence is what each example contributes. A tally is that evidence reduced under a grouping, and a metric is a small
function of a tally. So a slice is a group, a shard is a tally to merge, and a resample is another set of weights.
"""

import zlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Protocol

import numpy as np

from pytest_modeleval.core.arrays import Array, Floats, Hashes, Ints, interleaved, mix, offsets_of, order_by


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

    @classmethod
    def joined(cls, parts: Sequence["Grouping"], positions: Sequence[Ints]) -> "Grouping":
        index = joined([part.index for part in parts], positions)
        return cls(index, parts[0].count, joined([part.weights for part in parts], positions))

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


# Each kind of evidence has its own kind of tally, which only its formulas read.
Tally = Any


class Evidence(Protocol):
    def tally(self, grouping: Grouping) -> Tally: ...

    def digests(self) -> Iterator[Hashes]:
        """Hashes of each example's contribution. Random draws go by them, so that row order and ids do not matter."""


def joined(parts: Sequence[Any], positions: Sequence[Ints]) -> Any:
    """The whole of something with an entry per example, in which example i of a part is example `positions[i]`.

    A part is an array, None, an object whose class has such a method `joined`, or a tuple of those.
    """
    if parts[0] is None:
        return None
    if type(parts[0]) is tuple:
        return tuple(joined(own, positions) for own in zip(*parts, strict=True))
    return interleaved(parts, positions) if isinstance(parts[0], np.ndarray) else parts[0].joined(parts, positions)


def number_bits(values: Array) -> Hashes:
    # float32 drops the last digits, in which sums taken in another order differ.
    with np.errstate(over="ignore"):
        return values.astype(np.float32).view(np.uint32)


def row_digests(array: Array) -> Hashes:
    if array.dtype.kind not in "biuf":
        return np.array([zlib.crc32(repr(cell).encode()) for cell in array.tolist()], np.uint64)
    rows = number_bits(array).reshape(len(array), -1)
    return np.einsum("ij,j->i", rows, mix(np.arange(rows.shape[1])), dtype=np.uint64)
