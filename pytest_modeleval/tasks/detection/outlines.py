"""From the cells of a column of masks or keypoints to checked arrays."""

import json
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from itertools import chain
from typing import Any, TypeVar

import numpy as np

from pytest_modeleval.core.arrays import Array, Bools, Floats, Ints, in_threads
from pytest_modeleval.core.errors import InputError
from pytest_modeleval.sources.images import KEYPOINTS, SEGMENTATION, RunLengths
from pytest_modeleval.sources.table import Table
from pytest_modeleval.tasks.detection import mask_codes
from pytest_modeleval.tasks.detection.masks import Masks, in_blocks
from pytest_modeleval.tasks.detection.poses import COCO_SIGMAS, Poses
from pytest_modeleval.tasks.detection.tables import BITMAPS, OUTLINES_OF, BoxTable, Options, first_found

Parsed = TypeVar("Parsed")
Polygons = list[Sequence[float]]

_MOST_PIXELS = 2**31 - 1
_FARTHEST = 1e8
# Tracing a polygon's coordinate costs about as much as decoding this many characters.
_WORK_PER_COORDINATE = 4
_NO_MASK = 'not a mask. Give polygons, as in [[x1, y1, x2, y2, x3, y3]], or {"size": [height, width], "counts": ...}.'


class CellFault(Exception):
    """What is wrong with a cell, in words that follow its value."""


@dataclass(frozen=True, eq=False)
class _Cells:
    """A column with a row per object."""

    table: Table
    column: str

    @classmethod
    def of(cls, boxes: BoxTable, options: Options) -> "_Cells":
        names = OUTLINES_OF[options.iou_type]
        if (column := first_found(boxes.table, names)) is None:
            raise InputError(
                f"{boxes.table.name} has no `{names[0]}`, which `iou_type: {options.iou_type}` judges. Check that "
                "it is the right file, or remove that option to judge boxes."
            )
        return cls(boxes.holding(column), column)

    def parsed(self, parse: Callable[[Any], Parsed], otherwise: str) -> list[Parsed]:
        """`otherwise` is the problem of a cell that `parse` trips over."""
        found: list[Parsed] = []
        stored = self.table.stored(self.column)
        try:
            for cell in stored.tolist() if stored.ndim == 1 else stored:
                found.append(parse(json.loads(cell) if isinstance(cell, str) else cell))
        except CellFault as fault:
            raise self.error(len(found), str(fault)) from None
        except (ValueError, TypeError, KeyError, OverflowError, RecursionError):
            raise self.error(len(found), otherwise) from None
        return found

    def error(self, row: int, problem: str) -> InputError:
        # The whole of a mask would say nothing, and a bitmap would take long to spell out.
        return InputError(f"{self.table.place(row)}: its `{self.column}` is {problem}")

    def refuse(self, faulty: Bools, problem: str) -> None:
        if faulty.any():
            raise self.error(int(faulty.argmax()), problem)


def read_poses(boxes: BoxTable, options: Options, is_truth: bool) -> Poses:
    sigmas = COCO_SIGMAS if options.sigmas is None else np.array(options.sigmas)
    points = np.zeros((0, len(sigmas), 3))
    if len(boxes):
        cells = _Cells.of(boxes, options)
        points = cells.table.stored(cells.column)
        if points.dtype.kind not in "iuf" or points.shape[1:] not in ((3 * len(sigmas),), (len(sigmas), 3)):
            problem = f"not {KEYPOINTS}. Give an x, a y and a visibility or confidence for each point."
            points = np.array(cells.parsed(lambda cell: _points(cell, len(sigmas)), problem))
        points = points.astype(float, copy=False).reshape(len(points), len(sigmas), 3)
        cells.refuse(~(np.abs(points).max((1, 2)) < _FARTHEST), "not all finite numbers of pixels. Correct it.")
    x, y, visibility = points.transpose(2, 0, 1)
    return Poses(x.copy(), y.copy(), visibility > 0 if is_truth else np.ones(x.shape, bool), sigmas)


def _points(cell: Any, count: int) -> Floats:
    points = np.array(list(cell), float)
    if points.shape[1:] == (2,):
        points = np.column_stack([points, np.ones(len(points))])
    if points.shape[1:] not in ((), (3,)) or len(points := points.reshape(-1, 3)) == 0:
        raise ValueError
    if len(points) != count:
        raise CellFault(
            f"{len(points)} points, but there are sigmas for {count}. List one for each keypoint in `options.sigmas`."
        )
    return points


def encoded(bitmap: Any) -> RunLengths:
    """Probabilities count from above one half, and may have the axis of one channel, as torchvision gives them."""
    pixels = np.asarray(bitmap)
    pixels = pixels[0] if pixels.ndim == 3 and len(pixels) == 1 else pixels
    if pixels.ndim != 2 or pixels.dtype.kind not in "biuf" or not pixels.size:
        raise CellFault(f"not a bitmap with the image's height and width. Give polygons as `{SEGMENTATION}`.")
    if pixels.dtype.kind == "f" and not 0 <= pixels.min() <= pixels.max() <= 1:
        raise CellFault("not between 0 and 1. For logits, apply your threshold first.")
    return RunLengths(len(pixels), pixels.shape[1], mask_codes.lengths_of(pixels > 0.5))


def _mask(cell: Any, are_bitmaps: bool) -> RunLengths | Polygons:
    if isinstance(cell, RunLengths):
        return cell
    if isinstance(cell, Mapping):
        height, width = map(int, cell["size"])
        counts = cell["counts"].decode() if isinstance(cell["counts"], bytes) else cell["counts"]
        if not isinstance(counts, str) and ((counts := np.asarray(counts)).ndim != 1 or counts.dtype.kind not in "iu"):
            raise ValueError
        return RunLengths(height, width, counts)
    if are_bitmaps or getattr(cell, "dtype", None) in (bool, np.uint8):
        return encoded(cell)
    lengths = [len(part) for part in cell if not isinstance(part, str | Mapping)]
    if len(lengths) < len(cell) or any(length % 2 for length in lengths):
        raise ValueError
    if lengths and max(lengths) < 6:
        raise CellFault("a polygon of fewer than three points. Correct it, or remove the object.")
    return [part for part in cell if len(part)]


class _Written:
    """One source's masks as they are written. `image` is each one's example, or negative if it has none."""

    def __init__(self, boxes: BoxTable, image: Ints, options: Options) -> None:
        self.image = image
        self.cells = _Cells.of(boxes, options)
        are_bitmaps = self.cells.column == boxes.table.find(BITMAPS)
        self.masks: list[Any] = self.cells.parsed(lambda cell: _mask(cell, are_bitmaps), _NO_MASK)
        self.is_traced = np.array([type(mask) is list for mask in self.masks], bool)
        self.sizes = np.full((len(image), 2), np.nan)
        coded = [mask for mask in self.masks if type(mask) is not list]
        self.sizes[~self.is_traced] = np.array([[m.height for m in coded], [m.width for m in coded]], float).T
        self.work = np.array(
            [_WORK_PER_COORDINATE * sum(map(len, m)) if type(m) is list else len(m.counts) for m in self.masks], int
        )

    def decoded(self, image_sizes: Floats) -> tuple[Masks, Floats]:
        """With their shapes. One without an image, or without any polygon, is left empty."""
        is_used = (self.image >= 0) & ~(self.is_traced & (self.work == 0))
        sizes = np.where(is_used[:, None], image_sizes[self.image], 1)
        self._check_sizes(sizes, is_used)
        sizes = sizes.astype(np.int64)
        is_text = np.array([type(getattr(mask, "counts", None)) is str for mask in self.masks], bool)
        kinds = (self.is_traced, is_text, ~self.is_traced & ~is_text)
        blocks = [
            rows[block]
            for kind in kinds
            for rows in [np.flatnonzero(kind & is_used)]
            for block in in_blocks(self.work[rows])
        ]

        def decode(rows: Ints) -> tuple[Masks, Floats]:
            try:
                masks = self._decoded(rows, sizes[rows])
            except mask_codes.Malformed as malformed:
                raise mask_codes.Malformed(int(rows[malformed.args[0]])) from None
            return masks, masks.shape(sizes[rows, 0])

        try:
            parts = in_threads(decode, blocks, int(self.work.sum()))
        except mask_codes.Malformed as malformed:
            (row,) = malformed.args
            problem = "damaged: its `counts` do not add up to its `size`. Encode the mask again."
            raise self.cells.error(
                row, "not polygons of finite numbers. Correct it." if self.is_traced[row] else problem
            ) from None
        unused = np.flatnonzero(~is_used)
        parts.append((Masks.of(np.zeros((0, 2)), np.zeros(len(unused), np.intp)), np.zeros((5, len(unused)))))
        place = np.argsort(np.concatenate([*blocks, unused]), kind="stable")
        return Masks.joined([masks for masks, _ in parts]).take(place), np.hstack([shape for _, shape in parts])[
            :, place
        ]

    def _check_sizes(self, sizes: Floats, is_used: Bools) -> None:
        cells = self.cells
        cells.refuse(
            np.isnan(sizes.sum(1)), "a polygon on an image of unknown size. Give the image a `width` and a `height`."
        )
        if len(odd := np.flatnonzero(is_used & ~self.is_traced & (self.sizes != sizes).any(1))):
            own, expected = ("{:.0f} high and {:.0f} wide".format(*size[odd[0]]) for size in (self.sizes, sizes))
            raise cells.error(int(odd[0]), f"{own}, but its image is {expected}. Resize the mask to the image.")
        is_possible = (sizes >= 1).all(1) & (sizes.prod(1) <= _MOST_PIXELS)
        cells.refuse(~is_possible, f"on an image of no pixels, or of more than {_MOST_PIXELS:,}. Correct the size.")

    def _decoded(self, rows: Ints, sizes: Ints) -> Masks:
        masks = [self.masks[row] for row in rows.tolist()]
        if not self.is_traced[rows[0]]:
            decode = mask_codes.from_texts if isinstance(masks[0].counts, str) else mask_codes.from_lists
            return decode([mask.counts for mask in masks], sizes.prod(1))
        polygons = list(chain.from_iterable(masks))
        points = _coordinates(polygons)
        if points is None:
            raise mask_codes.Malformed(next(at for at, mask in enumerate(masks) if _coordinates(mask) is None))
        corners, parts = (np.array(list(map(len, lists))) for lists in (polygons, masks))
        return mask_codes.from_polygons(points.reshape(-1, 2), corners // 2, parts, sizes)


def _coordinates(polygons: Polygons) -> Floats | None:
    try:
        values = np.fromiter(chain.from_iterable(polygons), float)
    except (ValueError, TypeError, OverflowError):
        return None
    return values if (np.abs(values) < _FARTHEST).all() else None


def read_masks(
    sources: Sequence[BoxTable], owners: Sequence[Ints], images: Table, options: Options
) -> list[tuple[Masks | None, Floats]]:
    """The masks and shapes of the truth and of each model. An image without a size takes that of its first mask."""
    written = [
        _Written(boxes, image, options) if len(boxes) else None for boxes, image in zip(sources, owners, strict=True)
    ]
    columns = images.named(("height", "width"))
    sizes = images.raw_numbers(columns).astype(float) if len(columns) == 2 else np.full((len(images), 2), np.nan)
    for side in filter(None, written):
        rows = np.flatnonzero(~side.is_traced & (side.image >= 0) & ~(sizes.min(1) > 0)[side.image])[::-1]
        sizes[side.image[rows]] = side.sizes[rows]
    if truth := written[0]:
        truth.cells.refuse(
            (truth.work == 0) & (truth.image >= 0), "empty, so nothing could find it. Give it a mask, or remove it."
        )
    return [side.decoded(sizes) if side else (None, np.zeros((5, 0))) for side in written]


def compacted(bitmaps: Array) -> Array:
    """Each image's bitmaps as COCO's run lengths. Any that are not bitmaps stay as they are."""
    try:
        coded = [list(map(encoded, own)) for own in bitmaps]
    except (CellFault, ValueError, TypeError):
        return bitmaps
    lists = ([{"size": [mask.height, mask.width], "counts": mask.counts} for mask in own] for own in coded)
    return np.fromiter(lists, object, len(coded))
