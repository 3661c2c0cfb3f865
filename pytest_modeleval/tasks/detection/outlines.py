"""From the cells of a column of masks or keypoints to checked arrays."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import chain, repeat
from typing import Any, TypeVar

import numpy as np
from pydantic_core import from_json

from pytest_modeleval.core.arrays import Array, Bools, Floats, Ints, in_threads, offsets_of
from pytest_modeleval.core.errors import InputError
from pytest_modeleval.sources.images import KEYPOINTS, RUN_LENGTHS, SEGMENTATION
from pytest_modeleval.sources.table import Table
from pytest_modeleval.tasks.detection import mask_codes
from pytest_modeleval.tasks.detection.mask_codes import Malformed
from pytest_modeleval.tasks.detection.masks import Masks, in_blocks
from pytest_modeleval.tasks.detection.poses import COCO_SIGMAS, Poses
from pytest_modeleval.tasks.detection.tables import BITMAPS, OUTLINES_OF, BoxTable, Options, first_found

Parsed = TypeVar("Parsed")
Polygons = list[Floats]
# An entry of `RUN_LENGTHS`. Polygons stand in place of its counts, without a size.
WrittenMask = tuple[float, float, Any]

_MOST_PIXELS = 2**31 - 1
_FARTHEST = 1e8
# Tracing a polygon's coordinate costs about as much as decoding this many characters.
_WORK_PER_COORDINATE = 4
_NO_MASK = 'not a mask. Give polygons, as in [[x1, y1, x2, y2, x3, y3]], or {"size": [height, width], "counts": ...}.'
_BAD_POLYGONS = "not polygons of finite numbers. Correct it."
_BAD_COUNTS = "damaged: its `counts` do not add up to its `size`. Encode the mask again."


class CellFault(Exception):
    """What is wrong with a cell, in words that follow its value."""


@dataclass(frozen=True, eq=False)
class _Cells:
    """A column with a row per object."""

    table: Table
    column: str
    stored: Array

    @classmethod
    def of(cls, boxes: BoxTable, options: Options) -> "_Cells":
        names = OUTLINES_OF[options.iou_type]
        if (column := first_found(boxes.table, names)) is None:
            raise InputError(
                f"{boxes.table.name} has no `{names[0]}`, which `iou_type: {options.iou_type}` judges. Check that "
                "it is the right file, or remove that option to judge boxes."
            )
        table = boxes.holding(column)
        return cls(table, column, table.stored(column))

    def parsed(self, parse: Callable[[Any], Parsed], otherwise: str) -> list[Parsed]:
        """`otherwise` is the problem of a cell that `parse` trips over."""
        found: list[Parsed] = []
        try:
            for cell in self.stored.tolist() if self.stored.ndim == 1 else self.stored:
                found.append(parse(from_json(cell) if isinstance(cell, str) else cell))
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
        points = cells.stored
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


def encoded(bitmap: Any) -> WrittenMask:
    """Probabilities count from above one half, and may have the axis of one channel, as torchvision gives them."""
    pixels = np.asarray(bitmap)
    pixels = pixels[0] if pixels.ndim == 3 and len(pixels) == 1 else pixels
    if pixels.ndim != 2 or pixels.dtype.kind not in "biuf" or not pixels.size:
        raise CellFault(f"not a bitmap with the image's height and width. Give polygons as `{SEGMENTATION}`.")
    if pixels.dtype.kind == "f" and not 0 <= pixels.min() <= pixels.max() <= 1:
        raise CellFault("not between 0 and 1. For logits, apply your threshold first.")
    return len(pixels), pixels.shape[1], mask_codes.lengths_of(pixels > 0.5)


def _mask(cell: Any, are_bitmaps: bool) -> WrittenMask:
    if isinstance(cell, dict):
        height, width = map(int, cell["size"])
        counts = cell["counts"].decode() if isinstance(cell["counts"], bytes) else cell["counts"]
        if not isinstance(counts, str) and ((counts := np.asarray(counts)).ndim != 1 or counts.dtype.kind not in "iu"):
            raise ValueError
        return float(height), float(width), counts
    if are_bitmaps or (isinstance(cell, np.ndarray) and cell.dtype in (bool, np.uint8)):
        return encoded(cell)
    if any(isinstance(part, str | dict) or len(part) % 2 for part in cell):
        raise ValueError
    polygons = [np.fromiter(part, float, len(part)) for part in cell if len(part)]
    if polygons and max(map(len, polygons)) < 6:
        raise CellFault("a polygon of fewer than three points. Correct it, or remove the object.")
    return np.nan, np.nan, polygons


class _Written:
    """One source's masks as they are written. `image` is each one's example, or negative if it has none."""

    def __init__(self, boxes: BoxTable, image: Ints, options: Options) -> None:
        self.image = image
        self.cells = _Cells.of(boxes, options)
        masks = self.cells.stored
        if masks.dtype != RUN_LENGTHS:
            are_bitmaps = self.cells.column == boxes.table.find(BITMAPS)
            masks = np.array(self.cells.parsed(partial(_mask, are_bitmaps=are_bitmaps), _NO_MASK), RUN_LENGTHS)
        self.codes = masks["counts"]
        self.sizes = np.column_stack([masks["height"], masks["width"]])
        self.is_traced = np.isnan(masks["height"])
        self.work = np.fromiter(map(len, self.codes), int, len(masks))
        self.work[self.is_traced] = [_WORK_PER_COORDINATE * sum(map(len, own)) for own in self.codes[self.is_traced]]

    def decoded(self, image_sizes: Floats) -> tuple[Masks, Floats]:
        """With their shapes. One without an image, or without any polygon, is left empty."""
        is_used = (self.image >= 0) & ~(self.is_traced & (self.work == 0))
        sizes = self._checked_sizes(np.where(is_used[:, None], image_sizes[self.image], 1), is_used)
        is_text = np.fromiter(map(isinstance, self.codes, repeat(str)), bool, len(sizes))
        blocks = []
        for is_of_kind in (self.is_traced, is_text, ~self.is_traced & ~is_text):
            rows = np.flatnonzero(is_of_kind & is_used)
            blocks += [rows[block] for block in in_blocks(self.work[rows])]
        try:
            parts = in_threads(lambda rows: self._decoded(rows, sizes[rows]), blocks, int(self.work.sum()))
        except Malformed as malformed:
            (row,) = malformed.args
            raise self.cells.error(row, _BAD_POLYGONS if self.is_traced[row] else _BAD_COUNTS) from None
        unused = np.flatnonzero(~is_used)
        parts.append((Masks.of(np.zeros((0, 2)), np.zeros(len(unused), np.intp)), np.zeros((5, len(unused)))))
        masks, shapes = zip(*parts, strict=True)
        place = np.argsort(np.concatenate([*blocks, unused]), kind="stable")
        return Masks.joined(masks).take(place), np.hstack(shapes).take(place, axis=1)

    def _checked_sizes(self, sizes: Floats, is_used: Bools) -> Ints:
        cells = self.cells
        height, width = sizes.T
        cells.refuse(
            np.isnan(height + width), "a polygon on an image of unknown size. Give the image a `width` and a `height`."
        )
        if len(odd := np.flatnonzero(is_used & ~self.is_traced & (self.sizes != sizes).any(1))):
            own, expected = ("{:.0f} high and {:.0f} wide".format(*size[odd[0]]) for size in (self.sizes, sizes))
            raise cells.error(int(odd[0]), f"{own}, but its image is {expected}. Resize the mask to the image.")
        is_impossible = (np.minimum(height, width) < 1) | (height * width > _MOST_PIXELS)
        cells.refuse(is_impossible, f"on an image of no pixels, or of more than {_MOST_PIXELS:,}. Correct the size.")
        return sizes.astype(np.int64)

    def _decoded(self, rows: Ints, sizes: Ints) -> tuple[Masks, Floats]:
        """Of rows that are all written in one way."""
        codes = self.codes[rows].tolist()
        try:
            if self.is_traced[rows[0]]:
                masks = _traced(codes, sizes)
            else:
                decode = mask_codes.from_texts if isinstance(codes[0], str) else mask_codes.from_lists
                masks = decode(codes, sizes.prod(1))
        except Malformed as malformed:
            raise Malformed(int(rows[malformed.args[0]])) from None
        return masks, masks.shape(sizes[:, 0])


def _traced(masks: Sequence[Polygons], sizes: Ints) -> Masks:
    polygons = list(chain.from_iterable(masks))
    coordinates, parts = (np.array(list(map(len, lists))) for lists in (polygons, masks))
    points = np.concatenate(polygons)
    mask_codes.refuse(~(np.abs(points) < _FARTHEST), offsets_of(coordinates)[offsets_of(parts)])
    return mask_codes.from_polygons(points.reshape(-1, 2), coordinates // 2, parts, sizes)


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
    lists = ([{"size": size, "counts": counts} for *size, counts in own] for own in coded)
    return np.fromiter(lists, object, len(coded))
