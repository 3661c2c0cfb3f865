"""From the split's and the models' tables of boxes to checked arrays."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple, TypeVar

import numpy as np

from pytest_modeleval.core.arrays import Bools, Floats, Hashes, Ints, mix, order_by
from pytest_modeleval.core.errors import InputError
from pytest_modeleval.core.memo import once
from pytest_modeleval.core.notes import Note
from pytest_modeleval.sources.digests import number_digests
from pytest_modeleval.sources.labels import Labels
from pytest_modeleval.sources.table import Table
from pytest_modeleval.tasks.base import Examples, Schema
from pytest_modeleval.tasks.classes import Coding
from pytest_modeleval.tasks.columns import read_weights
from pytest_modeleval.tasks.detection import tables
from pytest_modeleval.tasks.detection.boxes import Boxes, Detections, Truth
from pytest_modeleval.tasks.detection.data import DetectionData, Scene
from pytest_modeleval.tasks.detection.linking import IMAGE_ROW, label_column, true_label_column
from pytest_modeleval.tasks.detection.masks import Masks
from pytest_modeleval.tasks.detection.outlines import read_masks, read_poses
from pytest_modeleval.tasks.detection.poses import Poses
from pytest_modeleval.tasks.detection.tables import BoxTable, Geometry, Options
from pytest_modeleval.tasks.inputs import Inputs, Model

DROPPED = -1

Some = TypeVar("Some", bound=Boxes)


class BoxSchema(NamedTuple):
    """`coding` gives `DROPPED` for an ignored class. Boxes that are `scaled` are brought to the truth's units."""

    coding: Coding
    scaled: bool = False
    # Why a model could find no box at all.
    fault: str | None = None


@dataclass(frozen=True)
class DetectionSchema(Schema):
    """`sides` holds the truth's, then each model's. `normalised` coordinates are shares of the image.

    `picture_sizes` has the width and height for each `IMAGE_ROW`, where a model's pixels must become shares.
    """

    sides: Sequence[BoxSchema]
    written: frozenset[str]
    normalised: bool
    is_voc: bool
    max_detections: int
    has_poses: bool
    picture_sizes: Floats | None


@dataclass(frozen=True)
class BoxSide:
    """The truth's boxes or a model's. `image` is each one's example, or `DROPPED` where `where` leaves that out."""

    boxes: BoxTable
    image: Ints
    labels: Labels
    geometry: Geometry
    outlines: Masks | Poses | None


@once
def read_sides(inputs: Inputs, written: frozenset[str]) -> list[BoxSide]:
    (truth,) = inputs.attached
    sources = [BoxTable(truth, true_label_column(truth, inputs))]
    sources += [BoxTable(model.table, label_column(model) if len(model.table) else "") for model in inputs.models]
    owners = [_examples_of(boxes, inputs.split.stored(IMAGE_ROW)) for boxes in sources]
    sides = []
    for boxes, image, shape in zip(sources, owners, _shapes(sources, owners, inputs), strict=True):
        labels = boxes.holding(boxes.label).labels(boxes.label, False, written) if len(boxes) else Labels(image, [])
        sides.append(BoxSide(boxes, image, labels, *shape))
    return sides


def _examples_of(boxes: BoxTable, image_rows: Ints) -> Ints:
    rows = boxes.table.stored(IMAGE_ROW)
    example = np.full(max(image_rows.max(), rows.max(initial=0)) + 1, DROPPED)
    example[image_rows] = np.arange(len(image_rows))
    return example[rows[boxes.row] if boxes.nested else rows]


def _shapes(
    sources: Sequence[BoxTable], owners: Sequence[Ints], inputs: Inputs
) -> list[tuple[Geometry, Masks | Poses | None]]:
    options: Options = inputs.options
    if options.iou_type == "bbox":
        return [(boxes.geometry(options), None) for boxes in sources]
    if options.iou_type == "segm":
        return [(Geometry(shape), masks) for masks, shape in read_masks(sources, owners, inputs.split, options)]
    poses = [read_poses(boxes, options, boxes is sources[0]) for boxes in sources]
    _require_areas(sources[0], poses[0])
    # As in pycocotools, a detected pose has the size of its box, if it has one.
    return [
        (boxes.geometry(options) if tables.has_boxes(boxes.table, options) else Geometry(own.shape()), own)
        for boxes, own in zip(sources, poses, strict=True)
    ]


def _require_areas(truth: BoxTable, poses: Poses) -> None:
    """A box's area in its place would be about twice as large, and let worse poses pass."""
    lacking = poses.labelled.any(1) & ~(truth.areas(np.zeros(len(truth))) > 0)
    if lacking.any():
        raise InputError(
            f"{truth.holding(truth.label).place(int(lacking.argmax()))}: it has no `area`, by which the distances of "
            "keypoints are scaled. Give the object's area in pixels; 0.53 times that of its box is a usual estimate."
        )


def spared_boxes(true: BoxSide, options: Options) -> tuple[Bools, Bools, Bools]:
    """Which true boxes are crowds, which may be missed, and which are reusable."""
    crowd = true.boxes.flags(tables.CROWD)
    marked = crowd if options.count_difficult else crowd | true.boxes.flags(tables.DIFFICULT)
    is_unlabelled = ~true.outlines.labelled.any(1) if isinstance(true.outlines, Poses) else False
    return crowd, marked | is_unlabelled, marked


def read_examples(inputs: Inputs, schema: DetectionSchema) -> Examples[DetectionData]:
    images = inputs.split
    classes = schema.classes
    assert classes is not None
    true, *found = read_sides(inputs, schema.written)
    shape = true.geometry.shape
    flags = spared_boxes(true, inputs.options)
    labels = _classes(true, schema.sides[0])
    truth = _kept(Truth(true.image, labels, shape, true.boxes.areas(shape[4]), *flags, outlines=true.outlines))
    truth = truth.take(order_by(truth.image * len(classes) + truth.label, len(images) * len(classes)))
    pixel = int(schema.is_voc and not schema.normalised)
    scene = Scene(len(images), classes, truth, schema.normalised, pixel, schema.max_detections, schema.is_voc)
    models = []
    notes = []
    for model, side, own in zip(inputs.models, found, schema.sides[1:], strict=True):
        shape = side.geometry.shape
        if own.scaled:
            shape = _in_shares(side, images, schema) if schema.normalised else _in_pixels(side, images)
        detections = Detections(side.image, _classes(side, own), shape, _scores(model, side), outlines=side.outlines)
        models.append(DetectionData(scene, _kept(detections)))
        notes += _unscored(model.table.name, models[-1], side)
    weights = read_weights(images, inputs.dataset)
    return Examples(images, models, lambda: _digests(scene), weights, scene.wanted(), notes=notes)


def _kept(boxes: Some) -> Some:
    kept = (boxes.image != DROPPED) & (boxes.label != DROPPED)
    return boxes if kept.all() else boxes.take(np.flatnonzero(kept))


def _classes(side: BoxSide, schema: BoxSchema) -> Ints:
    boxes = side.boxes
    return schema.coding.encode(side.labels, boxes.holding(boxes.label), boxes.label)


def _scores(model: Model, side: BoxSide) -> Floats:
    if not len(side.boxes):
        return np.zeros(0)
    key = model.spec.output_key or "scores"
    column = tables.named_or_usual(model.table, getattr(model.spec, key), tables.SCORE_COLUMNS, f"{model.role}.{key}")
    table = side.boxes.holding(column)
    scores = table.numbers(column)
    if key == "probabilities" and len(outside := np.flatnonzero(np.abs(scores - 0.5) > 0.501)):
        raise table.error(outside, column, "but probabilities lie between 0 and 1. Declare `scores`.")
    return scores


def _in_pixels(side: BoxSide, images: Table) -> Floats:
    columns = [images.require(name, "scaling") for name in ("width", "height")]
    sizes = images.matrix(columns)
    for column, lengths in zip(columns, sizes.T, strict=True):
        if len(empty := np.flatnonzero(lengths <= 0)):
            raise images.error(
                empty, column, f"so the boxes of {side.boxes.table.name} cannot be scaled to it. Correct it."
            )
    return side.geometry.shape * _scale(sizes[side.image])


def _in_shares(side: BoxSide, images: Table, schema: DetectionSchema) -> Floats:
    assert schema.picture_sizes is not None
    return side.geometry.shape / _scale(schema.picture_sizes[images.stored(IMAGE_ROW)[side.image]])


def _scale(sizes: Floats) -> Floats:
    width, height = sizes.T
    return np.stack([width, height, width, height, width * height])


def _unscored(name: str, model: DetectionData, side: BoxSide) -> list[Note]:
    """On the detections that no metric, or none of COCO's, holds against the model."""
    limit = model.scene.max_detections
    counts = {
        "{model} has {count} on images that `where` leaves out.": int(np.count_nonzero(side.image == DROPPED)),
        f"COCO's metrics leave out {{count}} of {{model}}, beyond the best {limit:,} of an image and class. "
        "`options.max_detections` raises that limit.": 0 if model.scene.is_voc else len(model.beyond(limit)),
    }
    return [Note(text, count, "detection", values={"model": name}) for text, count in counts.items()]


def _digests(scene: Scene) -> Hashes:
    truth = scene.truth
    digests = np.zeros(scene.images, np.uint64)
    numbers = map(number_digests, (*truth.shape[:4], truth.area))
    outlines = [truth.outlines.digests()] if truth.outlines else []
    labels = scene.classes.digests()[truth.label]
    np.add.at(digests, truth.image, mix(labels, *numbers, truth.crowd, truth.spared, *outlines))
    return digests
