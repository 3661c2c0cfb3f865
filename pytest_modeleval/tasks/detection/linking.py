"""Which image each box is on."""

from collections.abc import Callable
from dataclasses import replace
from itertools import product

import numpy as np

from pytest_modeleval.core.arrays import Ints
from pytest_modeleval.core.errors import InputError, shown
from pytest_modeleval.sources.images import CLASS_NAME, FILE_NAMES, LABEL, Images, numbered_stem, rows_named, stem
from pytest_modeleval.sources.matching import check_ids, refuse_other_length
from pytest_modeleval.sources.table import HIDDEN, Table
from pytest_modeleval.sources.values.text import canonical
from pytest_modeleval.tasks.detection import tables
from pytest_modeleval.tasks.detection.tables import Options
from pytest_modeleval.tasks.inputs import Inputs, Model

# The image's row in the whole split, before any `where`.
IMAGE_ROW = HIDDEN + "image"
# Each makes more names alike than the one before.
_SPELLINGS: list[Callable[[str], str]] = [canonical, stem, numbered_stem]


def link_boxes(inputs: Inputs, notes: list[str]) -> Inputs:
    """The images as the split, with the true boxes attached. Every table gets the column `IMAGE_ROW`."""
    images = tables.images_in(inputs.split, inputs.dataset, inputs.options)
    annotations = images.annotations
    check_ids(images)
    notes.extend([*_what_is_judged(inputs), *annotations.notes])
    tables.check_box_option([annotations.boxes, *(model.table for model in inputs.models)], inputs.options)
    rows = np.arange(len(images)) if images.selection is None else images.selection
    models = [_with_class_names(model, images, inputs) for model in inputs.models]
    return replace(
        inputs,
        split=images.with_integers(IMAGE_ROW, rows),
        models=[replace(model, table=_linked(model, images, rows, inputs.options)) for model in models],
        attached=[annotations.boxes.with_integers(IMAGE_ROW, annotations.owner)],
    )


def _what_is_judged(inputs: Inputs) -> list[str]:
    iou_type = inputs.options.iou_type
    if iou_type != "bbox":
        return [f"The metrics judge {'masks' if iou_type == 'segm' else 'keypoints'} (`iou_type: {iou_type}`)."]
    table = inputs.models[0].table
    if not (offered := tables.outlines_in(table)):
        return []
    unjudged = offered.replace("segm", "masks").replace(" or ", " and ")
    return [
        f"The metrics judge boxes only, not the {unjudged} of {table.name}. For those, set `options.iou_type` to "
        f"{offered}."
    ]


def _with_class_names(model: Model, images: Images, inputs: Inputs) -> Model:
    """A model's own list of classes names its numbers, unless the spec has one or the truth has only numbers."""
    table = model.table
    if CLASS_NAME not in table.cells or inputs.dataset.classes:
        return model
    boxes = images.annotations.boxes
    names = list(images.annotations.categories.values())
    if not names and len(boxes):
        column = true_label_column(boxes, inputs)
        names = tables.BoxTable(boxes, column).holding(column).labels(column).names
    return (
        model
        if all(map(str.isdecimal, names))
        else replace(model, table=table.with_column(LABEL, table.cells[CLASS_NAME]))
    )


def true_label_column(boxes: Table, inputs: Inputs) -> str:
    named = None if inputs.format.implies_task else inputs.dataset.label
    return tables.named_or_usual(boxes, named, tables.LABEL_COLUMNS, "dataset.label")


def label_column(model: Model) -> str:
    return tables.named_or_usual(
        model.table, model.spec.label, ("prediction", *tables.LABEL_COLUMNS), f"{model.role}.label"
    )


def _linked(model: Model, images: Images, image_rows: Ints, options: Options) -> Table:
    table = model.table
    if model.in_split:
        raise InputError(
            f"detections are a source of their own, with a row per box. Give its path under `{model.role}`."
        )
    if not len(table):
        return table.with_integers(IMAGE_ROW, image_rows[:0])
    label = label_column(model)
    if table.is_list(label) and (not images.id_column or model.spec.match == "position"):
        refuse_other_length(images, table)
        return table.with_integers(IMAGE_ROW, image_rows)
    if model.spec.id or (len(images.id_parts) > 1 and table.id_column):
        column = str(table.id_column)
    else:
        usual = [name for name in [images.id_column] if name and name != "id"]
        column = tables.named_or_usual(table, None, (*usual, *tables.IMAGE_COLUMNS), f"{model.role}.id")
    table = table.with_integers(IMAGE_ROW, _images_named(images, model, column))
    rows = tables.with_boxes(table, label, options)
    return table.take(rows) if len(rows) < len(table) else table


def _images_named(images: Images, model: Model, column: str) -> Ints:
    """By id; or else, as many exporters write them, all by file name or all by its stem."""
    table = model.table
    keys = list(dict.fromkeys(filter(None, (images.id_column, images.annotations.key, images.file_column))))
    if not keys:
        raise InputError(f"{images.name} has no ids by which {table.name} could name its images. Add `dataset.id`.")
    by_picture = _by_picture(images, model, column)
    says_picture = model.format.is_file_per_image or tables.first_found(table, FILE_NAMES)
    if by_picture is not None and says_picture:
        return by_picture
    tries = []
    for spell, key in product(_SPELLINGS[:2], keys):
        tries.append(rows_named(images.whole, key, table, column, spell))
        if tries[-1].min() >= 0:
            break
    rows = max(tries, key=lambda rows: np.count_nonzero(rows >= 0))
    if len(unknown := np.flatnonzero(rows < 0)):
        if by_picture is not None:
            return by_picture
        advice = (
            " ".join(images.annotations.notes) or "Drop such detections, or add the image to the split without boxes."
        )
        problem = (
            f"not an image of {images.name}, whose ids look like {shown(images.ids(np.zeros(1, int))[0])}. {advice}"
        )
        raise table.error(unknown, column, problem)
    if by_picture is not None and len(differing := np.flatnonzero(rows != by_picture)):
        first = differing[0]
        names = images.whole.texts(str(images.file_column), np.array([rows[first], by_picture[first]]))
        problem = (
            f"which is both the id of {shown(names[0])} and the number in the name {shown(names[1])}. If these are "
            f"ids, add `match: id` under `{model.role}`; otherwise give each detection its `file_name`."
        )
        raise table.first_error(column, problem, first)
    return rows


def _by_picture(images: Images, model: Model, column: str) -> Ints | None:
    """Each box's image, if every box can be taken to name a picture's file and the spec does not rule that out."""
    if images.file_column is None or model.spec.match == "id":
        return None
    table = model.table
    named = (None if model.spec.id else tables.first_found(table, FILE_NAMES)) or column
    whole = images.whole
    # One box rules out most sources, and spares a pass over all of them.
    if numbered_stem(table.texts(named, np.zeros(1, int))[0]) not in map(
        numbered_stem, whole.texts(images.file_column)
    ):
        return None
    for spell in _SPELLINGS:
        if (rows := rows_named(whole, images.file_column, table, named, spell)).min() >= 0:
            return rows
    return None
