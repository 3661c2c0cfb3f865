"""From the split's and the models' tables of boxes to checked arrays."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple, TypeVar

import numpy as np

from pytest_modeleval.core.arrays import Bools, Floats, Hashes, Ints, mix, order_by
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
from pytest_modeleval.tasks.detection.linking import IMAGE_ROW, label_column
from pytest_modeleval.tasks.detection.tables import BoxTable, Geometry, Options
from pytest_modeleval.tasks.inputs import Inputs, Model

DROPPED = -1

Some = TypeVar("Some", bound=Boxes)


class BoxSchema(NamedTuple):
    """`coding` gives `DROPPED` for an ignored class. Boxes that are `scaled` go from shares of the image to pixels."""

    coding: Coding
    scaled: bool = False
    # Why a model could find no box at all.
    fault: str | None = None


@dataclass(frozen=True)
class DetectionSchema(Schema):
    """`sides` holds the truth's, then each model's. `normalised` coordinates are shares of the image."""

    sides: Sequence[BoxSchema]
    written: frozenset[str]
    normalised: bool
    is_voc: bool
    max_detections: int


@dataclass(frozen=True)
class BoxSide:
    """The truth's boxes or a model's. `image` is each one's example, or `DROPPED` where `where` leaves that out."""

    boxes: BoxTable
    image: Ints
    labels: Labels
    geometry: Geometry


@once
def read_sides(inputs: Inputs, written: frozenset[str]) -> list[BoxSide]:
    (truth,) = inputs.attached
    named = None if inputs.format.implies_task else inputs.dataset.label
    sources = [BoxTable(truth, tables.named_or_usual(truth, named, tables.LABEL_COLUMNS, "dataset.label"))]
    sources += [BoxTable(model.table, label_column(model) if len(model.table) else "") for model in inputs.models]
    image_rows = inputs.split.stored(IMAGE_ROW)
    sides = []
    for boxes in sources:
        rows = boxes.table.stored(IMAGE_ROW)
        example = np.full(max(image_rows.max(), rows.max(initial=0)) + 1, DROPPED)
        example[image_rows] = np.arange(len(image_rows))
        image = example[rows[boxes.row] if boxes.nested else rows]
        labels = boxes.holding(boxes.label).labels(boxes.label, False, written) if len(boxes) else Labels(image, [])
        sides.append(BoxSide(boxes, image, labels, boxes.geometry(inputs.options)))
    return sides


def spared_boxes(true: BoxSide, options: Options) -> tuple[Bools, Bools]:
    """Which true boxes are crowds, and which may be missed."""
    crowd = true.boxes.flags(tables.CROWD)
    return crowd, crowd if options.count_difficult else crowd | true.boxes.flags(tables.DIFFICULT)


def read_examples(inputs: Inputs, schema: DetectionSchema) -> Examples[DetectionData]:
    images = inputs.split
    classes = schema.classes
    assert classes is not None
    true, *found = read_sides(inputs, schema.written)
    shape = true.geometry.shape
    crowd, spared = spared_boxes(true, inputs.options)
    truth = _kept(Truth(true.image, _classes(true, schema.sides[0]), shape, true.boxes.areas(shape[4]), crowd, spared))
    truth = truth.take(order_by(truth.image * len(classes) + truth.label, len(images) * len(classes)))
    pixel = int(schema.is_voc and not schema.normalised)
    scene = Scene(len(images), classes, truth, schema.normalised, pixel, schema.max_detections, schema.is_voc)
    models = []
    notes = []
    for model, side, own in zip(inputs.models, found, schema.sides[1:], strict=True):
        shape = _in_pixels(side, images) if own.scaled else side.geometry.shape
        models.append(
            DetectionData(scene, _kept(Detections(side.image, _classes(side, own), shape, _scores(model, side))))
        )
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
    width, height = sizes[side.image].T
    return side.geometry.shape * np.stack([width, height, width, height, width * height])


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
    np.add.at(digests, truth.image, mix(scene.classes.digests()[truth.label], *numbers, truth.crowd, truth.spared))
    return digests
