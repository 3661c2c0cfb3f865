"""Instance masks as runs of pixels, column by column. No bitmap is ever made."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from pytest_modeleval.core.arrays import Floats, Hashes, Ints, in_threads, mix, offsets_of, owners_of, ranges

# Few enough for the scratch arrays to stay in the processor's cache.
_WORK_AT_ONCE = 1 << 17


def in_blocks(work: Ints) -> list[slice]:
    """Consecutive items, with about `_WORK_AT_ONCE` in each block."""
    offsets = offsets_of(work)
    cuts = np.searchsorted(offsets, np.arange(0, offsets[-1] + 1, _WORK_AT_ONCE))
    return [slice(*bounds) for bounds in pairwise(np.unique(np.append(cuts, len(work))).tolist())]


@dataclass(frozen=True, eq=False)
class Masks:
    """Mask i has `count[i]` rows of `runs` from `first[i]`. A run is its first pixel and the one after its last."""

    runs: Ints
    first: Ints
    count: Ints

    @classmethod
    def of(cls, runs: Ints, count: Ints) -> "Masks":
        return cls(runs.astype(np.int32, copy=False), offsets_of(count)[:-1], count)

    @classmethod
    def joined(cls, parts: Sequence["Masks"]) -> "Masks":
        """Of parts as `of` makes them."""
        return cls.of(np.concatenate([part.runs for part in parts]), np.concatenate([part.count for part in parts]))

    def take(self, rows: Ints) -> "Masks":
        return Masks(self.runs, self.first[rows], self.count[rows])

    def _runs_of(self, rows: Ints | slice) -> Ints:
        return self.runs.take(ranges(self.first[rows], self.count[rows]), axis=0)

    def shape(self, heights: Ints) -> Floats:
        """As `Boxes.shape`, with each mask's own area. For masks as `of` makes them."""
        shape = np.zeros((5, len(heights)))
        filled = np.flatnonzero(self.count)
        first = self.first[filled]
        height = heights[filled]
        start, end = self.runs.T
        length = end - start
        top = start % np.repeat(heights.astype(np.int32), self.count)
        bottom = np.maximum.reduceat(top + length, first)
        shape[0, filled] = start[first] // height
        # A run that goes on in the next column touches both edges of the image.
        shape[1, filled] = np.where(bottom > height, 0, np.minimum.reduceat(top, first))
        shape[2, filled] = -(-end[first + self.count[filled] - 1] // height)
        shape[3, filled] = np.minimum(bottom, height)
        shape[4, filled] = np.add.reduceat(length, first)
        return shape

    def shared(self, rows: Ints, others: "Masks", other_rows: Ints) -> Floats:
        """The pixels that each pair has in common. No mask may be empty."""

        def of_block(block: slice) -> Floats:
            # The other masks lie end to end on one line, along which `covered` counts their pixels.
            distinct, place = np.unique(other_rows[block], return_inverse=True)
            theirs = others._runs_of(distinct)
            own = self._runs_of(rows[block])
            count = self.count[rows[block]]
            stride = float(max(theirs.max(), own.max()) + 1)
            edges = theirs.ravel() + np.repeat(np.arange(len(distinct)) * stride, 2 * others.count[distinct])
            covered = np.repeat(offsets_of(theirs[:, 1] - theirs[:, 0]).astype(float), 2)[1:-1]
            before = np.interp(own.ravel() + np.repeat(place * stride, 2 * count), edges, covered)
            return np.add.reduceat(before[1::2] - before[::2], offsets_of(count)[:-1])

        work = self.count[rows] + others.count[other_rows]
        return np.concatenate([np.zeros(0), *in_threads(of_block, in_blocks(work), 4 * int(work.sum()))])

    def digests(self) -> Hashes:
        digests = np.zeros(len(self.count), np.uint64)
        for block in in_blocks(self.count):
            runs = self._runs_of(block)
            np.add.at(digests[block], owners_of(self.count[block]), mix(runs.astype("<i4").view("<u8")[:, 0]))
        return digests
