"""A detector's boxes beside the truth, sorted and matched once."""

import copy
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from pytest_modeleval.core.arrays import Array, Bools, Floats, Ints, bit_counts, offsets_of, order_by
from pytest_modeleval.core.errors import NotApplicable, listed
from pytest_modeleval.metrics.ordering import descending_order
from pytest_modeleval.metrics.sums import Addends, Terms
from pytest_modeleval.metrics.user_metrics import OutputKind
from pytest_modeleval.tasks.base import refuse_numbers
from pytest_modeleval.tasks.classes import Classes
from pytest_modeleval.tasks.detection.boxes import Boxes, Detections, Queue, Truth, joined, overlapping
from pytest_modeleval.tasks.detection.matching import SIZES, BoxMatches, match_coco, match_voc, of_size, rank_in_runs
from pytest_modeleval.tasks.detection.verdicts import Judged, Verdicts

# As pycocotools makes them, rounding included.
COCO_THRESHOLDS = tuple(np.linspace(0.5, 0.95, 10).tolist())
_NEARLY_ONE = 1 - 1e-10


@dataclass(frozen=True, eq=False)
class Scene:
    """What all models share. `truth` runs by image, then class. `pixel` is 1 where VOC's metrics count both edges."""

    images: int
    classes: Classes
    truth: Truth
    normalised: bool
    pixel: int
    max_detections: int
    is_voc: bool
    _wanted: dict[str, Terms] = field(default_factory=dict)

    def groups(self, boxes: Boxes) -> Ints:
        return boxes.image * len(self.classes) + boxes.label

    def wanted_by_image(self) -> Floats:
        return np.bincount(self.truth.image, ~self.truth.spared, self.images).astype(float)

    def wanted(self, size: str = "all") -> Terms:
        """The true boxes that count."""
        if size != "all" and self.normalised:
            raise NotApplicable("sizes are in pixels, but these boxes are shares of the image. Give pixel boxes.")
        if size not in self._wanted:
            rows = np.flatnonzero(of_size(self.truth.area, size) & ~self.truth.spared)
            self._wanted[size] = Terms(None, self.truth.image[rows], self.truth.label[rows], len(self.classes))
        return self._wanted[size]


@dataclass(frozen=True, eq=False)
class DetectionData:
    """Images are numbered in the order of their ids, which breaks ties between scores as it does in pycocotools.

    For the examples that reports list, the detections from the score `cutoff` up count as decisions.
    """

    scene: Scene
    detections: Detections
    cutoff: float = -np.inf
    _coco: dict[tuple[tuple[float, ...], int], BoxMatches] = field(default_factory=dict)
    _voc: dict[float, Verdicts] = field(default_factory=dict)

    def __len__(self) -> int:
        return self.scene.images

    @cached_property
    def _ranked(self) -> Ints:
        """The detections by class, falling score, image and place in the file. A position in this is a rank."""
        found = self.detections
        if (found.image[1:] >= found.image[:-1]).all():
            order = descending_order(found.score)
        else:
            order = order_by(found.image, self.scene.images)
            order = order[descending_order(found.score[order])]
        return order[order_by(found.label[order], len(self.scene.classes))]

    @cached_property
    def _by_rank(self) -> tuple[Ints, Ints, Floats]:
        counts = np.bincount(self.detections.label, minlength=len(self.scene.classes))
        label = np.repeat(np.arange(len(counts)), counts)
        return label, self.detections.image[self._ranked], self.detections.score[self._ranked]

    @cached_property
    def _queued_ranks(self) -> Ints:
        return order_by(self._by_rank[1], self.scene.images)

    @cached_property
    def _queue(self) -> Queue:
        rows = self._ranked[self._queued_ranks]
        return Queue(rows, self.scene.groups(self.detections)[rows])

    @cached_property
    def _ranked_areas(self) -> Floats:
        return self.detections.shape[4][self._ranked]

    @cached_property
    def _turn(self) -> Ints:
        """For each place in the queue, how many detections of its image and class come before it."""
        return rank_in_runs(self._queue.group)

    def beyond(self, limit: int) -> Ints:
        """The queue places of the detections after the first `limit` of their image and class."""
        group = self._queue.group
        return np.flatnonzero(group[limit:] == group[: max(len(group) - limit, 0)]) + limit

    def _coco_matches(self, thresholds: tuple[float, ...], limit: int) -> BoxMatches:
        """A detection's verdict does not depend on later ones, so the matches under a limit serve every lower one."""
        limit = max(limit, self.scene.max_detections)
        if (thresholds, limit) not in self._coco:
            truth = self.scene.truth
            groups = self.scene.groups(self.scene.truth)
            queue = self._queue
            kept = np.flatnonzero(self._turn < limit) if len(self.beyond(limit)) else None
            queue = queue if kept is None else Queue(queue.rows[kept], queue.group[kept])
            pairs = overlapping(self.detections, queue, truth, groups, thresholds[0], crowds=True)
            matches = match_coco(pairs, truth, groups, np.array(thresholds))
            self._coco[thresholds, limit] = matches if kept is None else matches._replace(places=kept[matches.places])
        return self._coco[thresholds, limit]

    def _coco_lanes(self, size: str, iou: float | None, limit: int) -> tuple[BoxMatches, int]:
        """The matches with only the lanes of that size and threshold (or all ten), and how many lanes that is."""
        thresholds = COCO_THRESHOLDS
        first = 0
        count = len(COCO_THRESHOLDS)
        if iou is not None:
            usual = [index for index, threshold in enumerate(thresholds) if abs(threshold - iou) < 1e-12]
            thresholds, first, count = (thresholds, usual[0], 1) if usual else ((min(iou, _NEARLY_ONE),), 0, 1)
        places, *lanes = self._coco_matches(thresholds, limit)
        shift = list(SIZES).index(size) * len(thresholds) + first
        return BoxMatches(places, *((part >> shift) & ((1 << count) - 1) for part in lanes)), count

    def coco_verdicts(self, size: str = "all", iou: float | None = None) -> Verdicts:
        wanted = self.scene.wanted(size)
        limit = self.scene.max_detections
        counted = np.ones(len(self.detections), bool) if size == "all" else of_size(self._ranked_areas, size)
        counted[self._queued_ranks[self.beyond(limit)]] = False
        return self._verdicts(*self._coco_lanes(size, iou, limit), counted, wanted)

    def coco_recall(self, size: str, limit: int) -> Addends:
        wanted = self.scene.wanted(size)
        matches, count = self._coco_lanes(size, None, limit)
        kept = np.flatnonzero((matches.hit != 0) & (self._turn[matches.places] < limit))
        image, label = np.divmod(self._queue.group[matches.places[kept]], len(self.scene.classes))
        found = Terms(bit_counts(matches.hit[kept]) / count, image, label, wanted.width)
        return Addends(self.scene.images, {"found": found, "wanted": wanted})

    def voc_verdicts(self, iou: float, strict: bool = False) -> Verdicts:
        """With `strict`, the IoU must be above the threshold."""
        least = min(float(np.nextafter(iou, 2)) if strict else iou, _NEARLY_ONE)
        if least not in self._voc:
            scene = self.scene
            truth = self.scene.truth
            pairs = overlapping(
                self.detections, self._queue, truth, scene.groups(truth), least, crowds=False, pixel=scene.pixel
            )
            counted = np.ones(len(self.detections), bool)
            self._voc[least] = self._verdicts(match_voc(pairs, truth), 1, counted, scene.wanted())
        return self._voc[least]

    def _verdicts(self, matches: BoxMatches, lanes: int, counted: Bools, wanted: Terms) -> Verdicts:
        """`counted` says, by rank, which detections are false unless they match."""
        ranks = self._queued_ranks[matches.places]
        hit = np.zeros(len(counted), np.int16)
        false = counted * np.int16((1 << lanes) - 1)
        hit[ranks] = matches.hit
        false[ranks] &= ~(matches.hit | matches.excused).astype(np.int16)
        return Verdicts(Judged(*self._by_rank, hit, false, len(self.scene.classes), lanes), wanted, self.scene.images)

    @cached_property
    def _judged_at_half(self) -> Judged:
        return (self.voc_verdicts(0.5) if self.scene.is_voc else self.coco_verdicts(iou=0.5)).judged

    @property
    def at_half(self) -> tuple[Ints, Floats, Bools]:
        """The image and the score of each detection that counts at IoU 0.5, and whether it is a hit."""
        judged = self._judged_at_half
        ranks = np.flatnonzero(judged.hit | judged.false)
        return judged.image[ranks], judged.score[ranks], judged.hit[ranks] != 0

    def at_cutoff(self, cutoff: float) -> "DetectionData":
        """A copy that shares what has been sorted and matched."""
        data = copy.copy(self)
        vars(data)["cutoff"] = cutoff
        return data

    @property
    def _confident(self) -> Ints:
        """The ranks of the detections that count at IoU 0.5, down to the cutoff."""
        judged = self._judged_at_half
        return np.flatnonzero(((judged.hit | judged.false) != 0) & (judged.score >= self.cutoff))

    def errors(self) -> Floats:
        """The missed boxes plus the false detections of each image, at IoU 0.5."""
        judged = self._judged_at_half
        ranks = self._confident
        surplus = np.where(judged.hit[ranks], -1.0, 1.0)
        return self.scene.wanted_by_image() + np.bincount(judged.image[ranks], surplus, len(self))

    def graded_errors(self) -> Floats:
        """The mean of `errors` over COCO's thresholds, so that a loose box counts for something."""
        judged = self.coco_verdicts().judged
        ranks = np.flatnonzero(judged.score >= self.cutoff)
        hit = judged.hit[ranks]
        false = judged.false[ranks]
        surplus = sum((false >> lane & 1) - (hit >> lane & 1) for lane in range(len(COCO_THRESHOLDS)))
        by_image = np.bincount(judged.image[ranks], surplus, len(self))
        return self.scene.wanted_by_image() + by_image / len(COCO_THRESHOLDS)

    def mistakes(self, images: Ints) -> tuple[Truth, Detections]:
        """The missed boxes and the false detections of some images, at IoU 0.5."""
        judged = self._judged_at_half
        scene = self.scene
        ranks = self._confident[np.isin(judged.image[self._confident], images)]
        ranks = ranks[order_by(judged.image[ranks], scene.images)]
        hits = self._ranked[ranks[judged.hit[ranks] != 0]]
        truth = scene.truth.take(np.flatnonzero(np.isin(scene.truth.image, images) & ~scene.truth.spared))
        queue = Queue(hits, scene.groups(self.detections)[hits])
        pairs = joined(
            overlapping(self.detections, queue, truth, scene.groups(truth), 0.5, crowds=False, pixel=scene.pixel)
        )
        # A verdict does not say which box was found, so each hit takes its best free one again.
        finders: dict[int, int] = {}
        is_missed = np.ones(len(truth), bool)
        for index in np.lexsort([-pairs.iou, pairs.detection]).tolist():
            if pairs.detection[index] not in finders and is_missed[pairs.truth[index]]:
                finders[pairs.detection[index]] = index
                is_missed[pairs.truth[index]] = False
        return truth.take(np.flatnonzero(is_missed)), self.detections.take(self._ranked[ranks[judged.hit[ranks] == 0]])

    def describe(self, rows: Ints) -> tuple[Sequence[str], Sequence[str]]:
        truth = self.scene.truth
        (label, image, _) = self._by_rank
        ranks = self._confident
        return (
            self._contents(truth.image[~truth.spared], truth.label[~truth.spared], rows),
            self._contents(image[ranks], label[ranks], rows),
        )

    def _contents(self, image: Ints, label: Ints, rows: Ints) -> list[str]:
        names = self.scene.classes.names
        shown = np.isin(image, rows)
        groups, counts = np.unique(image[shown] * len(names) + label[shown], return_counts=True)
        contents: dict[int, list[str]] = {}
        for group, count in zip(groups.tolist(), counts.tolist(), strict=True):
            contents.setdefault(group // len(names), []).append(f"{count} {names[group % len(names)]}")
        return [listed(contents.get(row, ["nothing"])) for row in rows.tolist()]

    def arrays(self, outputs: OutputKind) -> tuple[Array, Array]:
        """Per image, rows of xmin, ymin, xmax, ymax and the class index; then a detection's score."""
        refuse_numbers(outputs)
        return self._per_image(self.scene.truth), self._per_image(self.detections, self.detections.score)

    def _per_image(self, boxes: Boxes, *more: Floats) -> Array:
        rows = np.vstack([boxes.shape[:4], boxes.label, *more]).T[order_by(boxes.image, self.scene.images)]
        cuts = offsets_of(np.bincount(boxes.image, minlength=self.scene.images))[1:-1]
        return np.fromiter(np.split(rows, cuts), object, self.scene.images)
