"""Keypoints, and COCO's object keypoint similarity (OKS)."""

from dataclasses import dataclass

import numpy as np

from pytest_modeleval.core.arrays import Bools, Floats, Hashes, Ints, mix
from pytest_modeleval.sources.digests import number_digests

# The nose, then both eyes, ears, shoulders, elbows, wrists, hips, knees and ankles.
COCO_SIGMAS = np.array([0.26, *np.repeat([0.25, 0.35, 0.79, 0.72, 0.62, 1.07, 0.87, 0.89], 2)]) / 10
_PAIRS_AT_ONCE = 2048


@dataclass(frozen=True, eq=False)
class Poses:
    """`x`, `y` and `labelled` have the shape (poses, keypoints). Every point of a detection is labelled."""

    x: Floats
    y: Floats
    labelled: Bools
    sigmas: Floats

    def take(self, rows: Ints) -> "Poses":
        return Poses(self.x[rows], self.y[rows], self.labelled[rows], self.sigmas)

    def shape(self) -> Floats:
        """As `Boxes.shape`, around the labelled points."""
        counted = self.labelled | ~self.labelled.any(1, keepdims=True)
        low = np.array([axis.min(1, where=counted, initial=np.inf) for axis in (self.x, self.y)])
        high = np.array([axis.max(1, where=counted, initial=-np.inf) for axis in (self.x, self.y)])
        return np.vstack([low, high, (high - low).prod(0)])

    def similarity(self, rows: Ints, truth: "Poses", true_rows: Ints, boxes: Floats, areas: Floats) -> Floats:
        """Of each pair. `boxes` and `areas` are those of all the truth."""
        blocks = (slice(start, start + _PAIRS_AT_ONCE) for start in range(0, len(rows), _PAIRS_AT_ONCE))
        found = [self._similarity(rows[block], truth, true_rows[block], boxes, areas) for block in blocks]
        return np.concatenate([np.zeros(0), *found])

    def _similarity(self, rows: Ints, truth: "Poses", true_rows: Ints, boxes: Floats, areas: Floats) -> Floats:
        counted = truth.labelled[true_rows]
        # Without any labelled point, the distance is that from the box, grown by its own size on every side.
        bare = np.flatnonzero(~counted.any(1))
        counted[bare] = True
        squares = np.zeros(counted.shape)
        for axis, (own, theirs) in enumerate(((self.x[rows], truth.x), (self.y[rows], truth.y))):
            low, high = boxes[axis : axis + 3 : 2, true_rows[bare], None]
            distance = own - theirs[true_rows]
            distance[bare] = own[bare] - np.clip(own[bare], 2 * low - high, 2 * high - low)
            squares += np.square(distance, out=distance)
        squares /= -8 * self.sigmas**2
        squares /= areas[true_rows, None] + np.spacing(1)
        # Results near the smallest float are slow to compute, and add nothing.
        closeness = np.exp(np.maximum(squares, -100, out=squares), out=squares)
        return np.einsum("ij,ij->i", closeness, counted) / counted.sum(1)

    def digests(self) -> Hashes:
        pose, point = np.nonzero(self.labelled)
        digests = np.zeros(len(self.x), np.uint64)
        np.add.at(digests, pose, mix(point, *(number_digests(axis[pose, point]) for axis in (self.x, self.y))))
        return digests
