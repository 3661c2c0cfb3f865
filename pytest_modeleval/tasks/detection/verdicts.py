"""Judged detections in rank order, and their precision-recall curves under any grouping and weights."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from pytest_modeleval.core.arrays import Array, Bools, Floats, Hashes, Ints, bit_counts, mix, offsets_of, order_by
from pytest_modeleval.metrics.ranked import Curves
from pytest_modeleval.metrics.sums import Terms
from pytest_modeleval.metrics.tally import Grouping, number_bits


class Stretches(NamedTuple):
    """For each step of the curves, the stretch of some detections (given by their images) that ranks at or above it."""

    image: Ints
    start: Ints
    end: Ints

    def total(self, weights: Floats | None) -> Array:
        if weights is None:
            return self.end - self.start
        # A difference of long running sums would lose the digits that decide whether a recall level is reached. So
        # the real part holds multiples of a grid, which add exactly, and the imaginary part the small remainders.
        grid = np.spacing(2 * weights.max() * (len(self.image) + 1))
        coarse = np.round(weights / grid) * grid
        parts = weights if np.array_equal(coarse, weights) else coarse + 1j * (weights - coarse)
        running = np.zeros(len(self.image) + 1, parts.dtype)
        np.cumsum(parts[self.image], out=running[1:])
        total = running[self.end] - running[self.start]
        return np.maximum(total.real + total.imag, 0) if total.dtype.kind == "c" else total


class StepLayout(NamedTuple):
    """What weights do not change. Curves run by threshold, then cell, and have a step at each hit."""

    offsets: Ints
    rows: Ints
    hits: Stretches
    sometimes_false: Stretches
    always_false: Stretches


@dataclass(frozen=True, eq=False)
class Judged:
    """Detections by cell (a class, or a group and class), then by falling score. Equal scores stay separate points.

    `hit` and `false` have a bit for each of the `thresholds`. Where neither is set, the detection does not count.
    """

    cell: Ints
    image: Ints
    score: Floats
    hit: Ints
    false: Ints
    cells: int
    thresholds: int

    def reordered(self, cell: Ints, cells: int, order: Ints) -> "Judged":
        parts = (cell, self.image, self.score, self.hit, self.false)
        cell, image, score, hit, false = (part[order] for part in parts)
        return Judged(cell, image, score, hit, false, cells, self.thresholds)

    @cached_property
    def layout(self) -> StepLayout:
        """Most detections are false at every threshold, and are counted once for all of them."""
        always = self.false == (1 << self.thresholds) - 1
        plain = np.flatnonzero(always)
        varied = np.flatnonzero(~always & ((self.hit | self.false) != 0))
        bits = (1 << np.arange(self.thresholds, dtype=self.hit.dtype))[:, None]
        # A cell of these grids is a threshold and a detection that is not always false.
        is_hit, is_false = (part[varied] & bits != 0 for part in (self.hit, self.false))
        steps = np.flatnonzero(is_hit)
        falses_before = offsets_of(is_false.ravel())
        bounds = np.searchsorted(self.cell, np.arange(self.cells))
        starts = (np.arange(self.thresholds)[:, None] * len(varied) + np.searchsorted(varied, bounds)).ravel()
        offsets = np.append(np.searchsorted(steps, starts), len(steps))
        lengths = np.diff(offsets)
        images = np.tile(self.image[varied], self.thresholds)
        stepping = steps - np.repeat(np.arange(self.thresholds) * len(varied), np.diff(offsets[:: self.cells]))
        return StepLayout(
            offsets,
            varied[stepping],
            Stretches(images[steps], np.repeat(offsets[:-1], lengths), np.arange(1, len(steps) + 1)),
            Stretches(
                images[np.flatnonzero(is_false)], np.repeat(falses_before[starts], lengths), falses_before[steps]
            ),
            Stretches(
                self.image[plain],
                np.repeat(np.tile(np.searchsorted(plain, bounds), self.thresholds), lengths),
                np.searchsorted(plain, varied)[stepping],
            ),
        )


@dataclass(frozen=True, eq=False)
class RankedBoxes:
    """The tally. `weights` are the images', and `positives` is the weight of the true boxes by group and class."""

    judged: Judged
    weights: Floats | None
    positives: Floats

    @cached_property
    def curves(self) -> Curves:
        """Of shape (thresholds, groups, classes)."""
        return self._curves(None)

    @cached_property
    def pooled_curves(self) -> Curves:
        """The same, with one step for hits in a row that have one score, so that no order among them matters."""
        layout = self.judged.layout
        steps = np.flatnonzero(self._gain > 0)
        keys = (self.judged.score[layout.rows[steps]], layout.hits.start[steps], self._false_positives[steps])
        last = np.zeros(len(layout.rows), bool)
        last[steps] = True
        last[steps[:-1]] = np.any([key[1:] != key[:-1] for key in keys], axis=0)
        return self._curves(last)

    @cached_property
    def _gain(self) -> Floats:
        images = self.judged.layout.hits.image
        return np.ones(len(images)) if self.weights is None else self.weights[images]

    @cached_property
    def _false_positives(self) -> Array:
        layout = self.judged.layout
        return layout.always_false.total(self.weights) + layout.sometimes_false.total(self.weights)

    def _curves(self, kept: Bools | None) -> Curves:
        offsets = self.judged.layout.offsets
        gain = self._gain
        false_positives = self._false_positives
        true_positives = self.judged.layout.hits.total(self.weights)
        if kept is not None or not gain.all():
            steps = np.flatnonzero(gain > 0 if kept is None else kept)
            gain = gain[steps] if kept is None else np.bincount(offsets_of(kept)[:-1], gain, len(steps))[: len(steps)]
            offsets = np.searchsorted(steps, offsets)
            true_positives = true_positives[steps]
            false_positives = false_positives[steps]
        positives = np.broadcast_to(self.positives, (self.judged.thresholds, *self.positives.shape))
        # Detection has no count of negatives, so nothing that needs one (ROC) can be read from these curves.
        negatives = np.broadcast_to(np.nan, positives.shape)
        return Curves(offsets, gain, true_positives, false_positives, np.zeros(len(gain)), positives, negatives)


@dataclass(eq=False)
class Verdicts:
    """Evidence for `RankedBoxes`: detections whose cell is their class, and the true boxes that count."""

    judged: Judged
    truth: Terms
    images: int
    _grouped: list[tuple[Ints, Judged]] = field(default_factory=list)

    @property
    def size(self) -> int:
        return len(self.judged.cell) + 4 * int(bit_counts(self.judged.hit).sum())

    def digests(self) -> Iterator[Hashes]:
        judged = self.judged
        digests = np.zeros(self.images, np.uint64)
        np.add.at(digests, judged.image, mix(judged.cell, number_bits(judged.score), judged.hit, judged.false))
        return iter([digests, self.truth.digests(self.images)])

    @classmethod
    def joined(cls, parts: Sequence["Verdicts"], positions: Sequence[Ints]) -> "Verdicts":
        """Among equal scores the earlier image comes first, as it does within a part."""
        columns = [
            (judged.cell, own[judged.image], judged.score, judged.hit, judged.false)
            for judged, own in zip((part.judged for part in parts), positions, strict=True)
        ]
        cell, image, score, hit, false = map(np.concatenate, zip(*columns, strict=True))
        whole = replace(parts[0].judged, cell=cell, image=image, score=score, hit=hit, false=false)
        whole = whole.reordered(cell, whole.cells, np.lexsort((image, -score, cell)))
        return cls(whole, Terms.joined([part.truth for part in parts], positions), sum(map(len, positions)))

    def tally(self, grouping: Grouping) -> RankedBoxes:
        return RankedBoxes(self._by_group(grouping), grouping.weights, self.truth.total(grouping, 0))

    def _by_group(self, grouping: Grouping) -> Judged:
        """The last order is kept, since resampling asks for the same groups under many weights."""
        judged = self.judged
        index = grouping.index
        if index is None:
            return judged
        cells = grouping.count * judged.cells
        if not any(known.cells == cells and np.array_equal(index, old) for old, known in self._grouped):
            cell = index.astype(np.intp, copy=False)[judged.image] * judged.cells + judged.cell
            self._grouped = [(index, judged.reordered(cell, cells, order_by(cell, cells)))]
        return self._grouped[0][1]
