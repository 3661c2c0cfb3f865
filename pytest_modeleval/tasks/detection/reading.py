"""From the split's and the models' tables of boxes to checked arrays."""

from dataclasses import dataclass, replace
from difflib import get_close_matches

import numpy as np

from pytest_modeleval.core.arrays import Floats, Hashes, Ints, mix, order_by
from pytest_modeleval.core.errors import InputError, counted, listed, shown, suggestion
from pytest_modeleval.sources.images import CATEGORY, Images, rows_named, stem
from pytest_modeleval.sources.labels import Labels, canonical
from pytest_modeleval.sources.matching import check_ids, matched
from pytest_modeleval.sources.table import Table
from pytest_modeleval.spec.model import Dataset
from pytest_modeleval.tasks.base import Examples, Inputs, Model
from pytest_modeleval.tasks.classes import Classes, declared_classes
from pytest_modeleval.tasks.columns import number_digests, read_weights
from pytest_modeleval.tasks.detection import tables
from pytest_modeleval.tasks.detection.boxes import Detections, Truth
from pytest_modeleval.tasks.detection.data import Detected, Scene
from pytest_modeleval.tasks.detection.tables import BoxTable, Geometry, Options

# Boxes with a coordinate beyond this are surely in pixels.
_PIXELS = 8
_DROPPED = -1


def images_in(split: Table, dataset: Dataset, options: Options | None = None) -> Images:
    images = split if isinstance(split, Images) else tables.images_in(split, dataset, options)
    assert isinstance(images, Images)
    images.id_column = images.require(dataset.id, "`dataset.id`") if dataset.id else images.annotations.key
    return images


@dataclass(frozen=True)
class _Side:
    """The truth's boxes or a model's, with their class names. `image` is a row of the split before any `where`."""

    boxes: BoxTable
    image: Ints
    labels: Labels
    geometry: Geometry


def read_examples(inputs: Inputs) -> Examples[Detected]:
    options: Options = inputs.options
    images = images_in(inputs.split, inputs.dataset, options)
    check_ids(images)
    inputs.notes.extend(images.annotations.notes)
    named = None if images is inputs.split else inputs.dataset.label
    source = images.annotations.boxes
    tables.check_box_option([source, *(model.table for model in inputs.models)], options)
    boxes = BoxTable(source, tables.named_or_usual(source, named, tables.LABEL_COLUMNS, "dataset.label"))
    true = _side(boxes, images.annotations.owner[boxes.row], images, options)
    found = [_read_model(model, images, options) for model in inputs.models]
    classes = _classes(inputs, images, true, [side for side, _ in found])
    ignored = _ignored(options, images)
    example = np.full(len(images.every), _DROPPED)
    example[images.rows] = np.arange(len(images))

    crowd = boxes.flags(tables.CROWD)
    spared = crowd if options.count_difficult else crowd | boxes.flags(tables.DIFFICULT)
    shape = true.geometry.shape
    truth = Truth(example[true.image], _encoded(true, classes, ignored), shape, boxes.areas(shape[4]), crowd, spared)
    truth = truth.take(np.flatnonzero((truth.image != _DROPPED) & (truth.label != _DROPPED)))
    truth = truth.take(order_by(truth.image * len(classes) + truth.label, len(images) * len(classes)))
    normalised = true.geometry.normalised
    pixel = int(inputs.format == "voc" and not normalised)
    scene = Scene(len(images), classes, truth, normalised, pixel, options.max_detections, inputs.format == "voc")

    models = []
    for side, scores in found:
        shape = _in_units_of(true, side, images)
        detections = Detections(example[side.image], _encoded(side, classes, ignored), shape, scores)
        kept = (detections.image != _DROPPED) & (detections.label != _DROPPED)
        models.append(Detected(scene, detections if kept.all() else detections.take(np.flatnonzero(kept))))
        inputs.notes.extend(_unscored(side.boxes.table.name, models[-1], detections))
    weights = read_weights(images, inputs.dataset)
    return Examples(images, models, lambda: _digests(scene), weights, classes, scene.wanted())


def _side(boxes: BoxTable, image: Ints, images: Images, options: Options) -> _Side:
    if not len(boxes):
        return _Side(boxes, image, Labels(image, []), boxes.geometry(options))
    table = boxes.holding(boxes.label)
    labels, categories = table.labels(boxes.label), images.annotations.categories
    # A category's name may be a number too, so a `category_id` is only ever an id.
    only_ids = boxes.label == table.find(CATEGORY) or boxes.table is images.annotations.boxes
    if categories and (only_ids or not set(labels.names) <= set(categories.values())):
        stray = [name for name in labels.names if name not in categories and name not in _ignored(options, images)]
        if stray and only_ids:
            hint = f"Their ids are {listed(list(categories), 12)}; a model's class numbers may need mapping to them."
            raise table.error(labels.rows_with(stray[0]), boxes.label, f"not a category of {images.name}. {hint}")
        spelt = [categories.get(name, name) for name in labels.names]
        labels = Labels.of(labels.codes, spelt) if only_ids or not stray else labels
    return _Side(boxes, image, labels, boxes.geometry(options))


def _read_model(model: Model, images: Images, options: Options) -> tuple[_Side, Floats]:
    table, spec, role = model.table, model.spec, model.role
    if model.in_split:
        raise InputError(f"detections are a source of their own, with a row per box. Give its path under `{role}`.")
    if not len(table):
        nothing = np.zeros(0, np.intp)
        return _side(BoxTable(table, ""), nothing, images, options), np.zeros(0)
    label = tables.named_or_usual(table, spec.label, ("prediction", *tables.LABEL_COLUMNS), f"{role}.label")
    key = spec.output_key or "scores"
    score = tables.named_or_usual(table, getattr(spec, key), tables.SCORE_COLUMNS, f"{role}.{key}")
    usual = (*([images.id_column] if images.id_column not in (None, "id") else []), *tables.IMAGE_COLUMNS)
    if table.is_list(label) and (not images.id_column or spec.match == "position"):
        image = images.rows[: len(matched(images, table, by_position=True).table)]
    else:
        column = tables.named_or_usual(table, spec.id, tuple(map(str, usual)), f"{role}.id")
        image = _images_named(images, table, column)
        if len(rows := tables.with_boxes(table, label, options)) < len(table):
            table, image = table.take(rows), image[rows]
    boxes = BoxTable(table, label)
    scores = boxes.holding(score).numbers(score) if len(boxes) else np.zeros(0)
    if key == "probabilities" and len(outside := np.flatnonzero(np.abs(scores - 0.5) > 0.501)):
        raise boxes.holding(score).error(outside, score, "but probabilities lie between 0 and 1. Declare `scores`.")
    return _side(boxes, image[boxes.row] if boxes.nested else image, images, options), scores


def _images_named(images: Images, table: Table, column: str) -> Ints:
    """By id; or else, as many exporters write them, all by file name or all by its stem."""
    keys = list(dict.fromkeys(filter(None, (images.id_column, images.annotations.key, images.file_column))))
    if not keys:
        raise InputError(f"{images.name} has no ids by which {table.name} could name its images. Add `dataset.id`.")
    tries = []
    for spell in (canonical, stem):
        for key in keys:
            tries.append(rows_named(images.every, key, table, column, spell))
            if tries[-1].min() >= 0:
                return tries[-1]
    unknown = np.flatnonzero(max(tries, key=lambda rows: np.count_nonzero(rows >= 0)) < 0)
    advice = " ".join(images.annotations.notes) or "Drop such detections, or add the image to the split without boxes."
    problem = f"not an image of {images.name}, whose ids look like {shown(images.ids(np.zeros(1, int))[0])}. {advice}"
    raise table.error(unknown, column, problem)


def _ignored(options: Options, images: Images) -> set[str]:
    """The names in `ignore`, where a category may also be given by its id."""
    categories, names = images.annotations.categories, map(canonical, options.ignore or ())
    return {name if name in categories.values() else categories.get(name, name) for name in names}


def _classes(inputs: Inputs, images: Images, true: _Side, found: list[_Side]) -> Classes:
    categories, ignored = images.annotations.categories, _ignored(inputs.options, images)
    classes = declared_classes(inputs.dataset, inputs.folder)
    if classes is None and categories:
        classes = Classes(list(dict.fromkeys(categories.values())))
    if classes is None:
        for side in found:
            _refuse_other_spelling(true, side, ignored)
        classes = Classes.seen_in(true.labels.names, [name for side in found for name in side.labels.names])
    if not len(classes):
        raise InputError(f"{images.name} has no boxes, so there is nothing to find. Check that it is the right source.")
    indexes = {name: classes.find(name) for name in ignored}
    seen = {name for side in (true, *found) for name in side.labels.names}
    for name in sorted(name for name, index in indexes.items() if index is None and name not in seen):
        # A background class is often absent from the data, but a misspelt class must not stay in the metrics.
        if not name.isdecimal() and get_close_matches(name, classes.names, 1, 0.75):
            raise InputError(f"`options.ignore` names no class: {shown(name)}. {suggestion(name, classes.names)}")
        inputs.notes.append(f"`options.ignore` lists {shown(name)}, which no box has.")
    return replace(classes, ignored=frozenset(index for index in indexes.values() if index is not None))


def _refuse_other_spelling(true: _Side, side: _Side, ignored: set[str]) -> None:
    """Class numbers on one side and names on the other would score 0 without a word."""
    kinds = [{name.isdecimal() for name in one.labels.names if name not in ignored} for one in (true, side)]
    if all(kinds) and not kinds[0] & kinds[1]:
        problem = (
            f"but the truth has classes such as {shown(true.labels.names[0])}. List the names in the order of their "
            "numbers in `dataset.classes`."
        )
        raise side.boxes.holding(side.boxes.label).error(np.zeros(1, int), side.boxes.label, problem)


def _encoded(side: _Side, classes: Classes, ignored: set[str]) -> Ints:
    """Each box's class, or `_DROPPED` for an ignored one."""
    names, codes = side.labels.names, side.labels.codes
    judged = [code for code, name in enumerate(names) if name not in ignored]
    index = np.full(len(names), _DROPPED)
    if judged:
        # Encoding one box of each class is enough, and it gives an error a place to name.
        rows = np.zeros(len(names), np.intp)
        rows[codes[::-1]] = np.arange(len(codes))[::-1]
        table = side.boxes.holding(side.boxes.label).take(rows[judged])
        labels = Labels(np.arange(len(judged)), [names[code] for code in judged])
        index[judged] = classes.encode(labels, table, side.boxes.label)
    index[np.isin(index, list(classes.ignored))] = _DROPPED
    return index[codes]


def _in_units_of(true: _Side, side: _Side, images: Images) -> Floats:
    """A model's boxes in the truth's units. YOLO's are scaled to pixels by the sizes of the images."""
    shape, name = side.geometry.shape, side.boxes.table.name
    shares, pixels = (true, side) if true.geometry.normalised else (side, true)
    if not shares.geometry.normalised or pixels.geometry.shape[:4].max(initial=0) <= _PIXELS:
        return shape
    columns = [images.find("width"), images.find("height")]
    if shares is true or not side.geometry.centred or not all(columns):
        raise InputError(
            f"{shares.boxes.table.name} gives boxes as shares of the image, but {pixels.boxes.table.name} in pixels. "
            f"Write {name} in the truth's units; only YOLO detections are converted, by the images' width and height."
        )
    sizes = images.every.matrix(list(map(str, columns)))
    if len(empty := np.flatnonzero((sizes <= 0).any(1))):
        column = str(columns[sizes[empty[0]].argmin()])
        raise images.every.error(empty, column, f"so the boxes of {name} cannot be scaled to it. Correct it.")
    width, height = sizes[side.image].T
    return shape * np.stack([width, height, width, height, width * height])


def _unscored(name: str, model: Detected, given: Detections) -> list[str]:
    """Notes on the detections that no metric, or none of COCO's, holds against the model."""
    scene, notes = model.scene, []
    if outside := int(np.count_nonzero(given.image == _DROPPED)):
        notes.append(f"{name} has {counted(outside, 'detection')} on images that `where` leaves out.")
    counts = np.bincount(model.detections.label, minlength=len(scene.classes))
    counts[scene.truth.label[~scene.truth.spared]] = 0
    if counts.any():
        names = listed(scene.classes.spelt(np.flatnonzero(counts)))
        notes.append(
            f"{name} has {counted(int(counts.sum()), 'detection')} of classes with no true box, unscored: {names}."
        )
    if not scene.is_voc and (cut := len(model.beyond(scene.max_detections))):
        notes.append(
            f"COCO's metrics leave out {counted(cut, 'detection')} of {name}, beyond the best {scene.max_detections:,} "
            "of an image and class. `options.max_detections` raises that limit."
        )
    return notes


def _digests(scene: Scene) -> Hashes:
    truth, digests = scene.truth, np.zeros(scene.images, np.uint64)
    numbers = map(number_digests, (*truth.shape[:4], truth.area))
    np.add.at(digests, truth.image, mix(scene.classes.digests()[truth.label], *numbers, truth.crowd, truth.spared))
    return digests
