"""Boxes as arrays, and the pairs of a detection and a true box that overlap."""

from collections.abc import Iterator
from dataclasses import dataclass, field, fields
from itertools import pairwise
from typing import NamedTuple, Self

import numpy as np

from pytest_modeleval.core.arrays import Bools, Floats, Ints, offsets_of, ranges
from pytest_modeleval.tasks.detection.masks import Masks
from pytest_modeleval.tasks.detection.poses import Poses

# Few enough for the scratch arrays to stay in the processor's cache.
_PAIRS_AT_ONCE = 1 << 15
_CROWDED = 12


@dataclass(frozen=True, eq=False)
class Boxes:
    """`shape` has the rows xmin, ymin, xmax, ymax and width times height, or a mask's own area. `label` is the class
    index. Where there are `outlines`, those are compared in place of the boxes.
    """

    image: Ints
    label: Ints
    shape: Floats
    outlines: Masks | Poses | None = field(default=None, kw_only=True)

    def __len__(self) -> int:
        return len(self.image)

    def take(self, rows: Ints) -> Self:
        arrays = (getattr(self, own.name).take(rows, axis=-1) for own in fields(self) if not own.kw_only)
        return type(self)(*arrays, outlines=self.outlines and self.outlines.take(rows))


@dataclass(frozen=True, eq=False)
class Truth(Boxes):
    """`area` gives the size range; in COCO it is the mask's. A `spared` box may be missed: a crowd, a difficult
    one, or a pose without a labelled point. The first two are `reusable`, and excuse any number of detections.
    """

    area: Floats
    crowd: Bools
    spared: Bools
    reusable: Bools


@dataclass(frozen=True, eq=False)
class Detections(Boxes):
    score: Floats


class Pairs(NamedTuple):
    detection: Ints
    truth: Ints
    iou: Floats


class Queue(NamedTuple):
    """Detections by image and class, then by falling score: their rows, and a number for their image and class."""

    rows: Ints
    group: Ints


def overlapping(
    detections: Detections, queue: Queue, truth: Truth, groups: Ints, least: float, *, crowds: bool, pixel: int = 0
) -> Iterator[Pairs]:
    """The pairs in one group with an IoU of at least `least`, in pieces that hold whole detections in queue order.

    `groups` rises along `truth`, and `detection` is a place in the queue. With `crowds`, the overlap with a crowd is
    a share of the detection alone. `pixel` is added to every width and height.
    """
    # There are usually far fewer true boxes than detections, so the search starts from them.
    distinct, first, count = np.unique(groups, return_index=True, return_counts=True)
    start = np.searchsorted(queue.group, distinct)
    length = np.searchsorted(queue.group, distinct, "right") - start
    places = ranges(start, length)
    first = np.repeat(first, length)
    count = np.repeat(count, length)
    rows = queue.rows[places]
    own = _grown(detections.shape.take(rows, axis=1), pixel)
    theirs = _grown(truth.shape, pixel)
    found = detections.outlines
    by_left = None
    # Poses can be alike though their boxes are apart.
    if count.sum() > _CROWDED * len(count) and not isinstance(found, Poses):
        by_left, first, count = _within_reach(own, first, theirs, np.searchsorted(groups, groups))
    offsets = offsets_of(count)
    cuts = np.unique(np.append(np.searchsorted(offsets, np.arange(0, offsets[-1], _PAIRS_AT_ONCE)), len(count)))
    for low, high in pairwise(cuts.tolist()):
        detection = np.repeat(np.arange(low, high), count[low:high])
        box = ranges(first[low:high], count[low:high])
        box = box if by_left is None else by_left[box]
        if isinstance(found, Poses) and isinstance(truth.outlines, Poses):
            iou = found.similarity(rows[detection], truth.outlines, box, theirs, truth.area)
        else:
            detection, box, shared = _meeting(own, detection, theirs, box)
            areas = (own[4][detection], theirs[4][box], truth.crowd[box] if crowds else None)
            if isinstance(found, Masks) and isinstance(truth.outlines, Masks):
                # Masks share no more than their boxes do, or than the smaller has. That rules out most pairs.
                shared = np.minimum(shared, np.minimum(areas[0], areas[1]))
                likely = np.flatnonzero(_iou(shared, *areas) >= least)
                shared[likely] = found.shared(rows[detection[likely]], truth.outlines, box[likely])
            iou = _iou(shared, *areas)
        kept = np.flatnonzero(iou >= least)
        yield Pairs(places[detection[kept]], box[kept], iou[kept])


def _meeting(own: Floats, detection: Ints, theirs: Floats, box: Ints) -> tuple[Ints, Ints, Floats]:
    """The pairs that meet from top to bottom, and the area that their boxes share."""
    height = _shared(own[1::2], detection, theirs[1::2], box)
    near = np.flatnonzero(height > 0)
    detection = detection[near]
    box = box[near]
    return detection, box, np.maximum(_shared(own[:4:2], detection, theirs[:4:2], box), 0) * height[near]


def _iou(shared: Floats, area: Floats, true_area: Floats, crowd: Bools | None) -> Floats:
    union = area + true_area - shared
    with np.errstate(invalid="ignore", divide="ignore"):
        return shared / (union if crowd is None else np.where(crowd, area, union))


def joined(pieces: Iterator[Pairs]) -> Pairs:
    nothing = Pairs(np.zeros(0, np.intp), np.zeros(0, np.intp), np.zeros(0))
    return Pairs(*map(np.concatenate, zip(nothing, *pieces, strict=True)))


def _shared(own: Floats, detection: Ints, theirs: Floats, box: Ints) -> Floats:
    """The length that the pairs share along one axis, from each side's low and high edges; negative for a gap."""
    return np.minimum(own[1][detection], theirs[1][box]) - np.maximum(own[0][detection], theirs[0][box])


def _grown(shape: Floats, pixel: int) -> Floats:
    if not pixel:
        return shape
    low = shape[:2]
    high = shape[2:4] + pixel
    return np.vstack([low, high, (high - low).prod(0)])


def _within_reach(own: Floats, own_group: Ints, theirs: Floats, their_group: Ints) -> tuple[Ints, Ints, Ints]:
    """The true boxes by group and left edge, and the stretch of them that can overlap each detection."""
    low = theirs[0].min()
    high = theirs[2].max()

    def along(group: Ints, x: Floats) -> Floats:
        return group + (np.clip(x, low, high) - low) / (2 * (high - low) or 1)

    left = along(their_group, theirs[0])
    by_left = np.argsort(left)
    reach = np.maximum.accumulate(along(their_group, theirs[2])[by_left])
    first = np.searchsorted(reach, along(own_group, own[0]))
    return by_left, first, np.maximum(np.searchsorted(left[by_left], along(own_group, own[2]), "right") - first, 0)
