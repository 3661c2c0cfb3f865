"""Which image each box is on."""

from dataclasses import replace

import numpy as np

from pytest_modeleval.core.arrays import Ints
from pytest_modeleval.core.errors import InputError, shown
from pytest_modeleval.sources.images import Images, rows_named, stem
from pytest_modeleval.sources.matching import check_ids, refuse_other_length
from pytest_modeleval.sources.table import HIDDEN, Table
from pytest_modeleval.sources.values.text import canonical
from pytest_modeleval.tasks.detection import tables
from pytest_modeleval.tasks.detection.tables import Options
from pytest_modeleval.tasks.inputs import Inputs, Model

# The image's row in the whole split, before any `where`.
IMAGE_ROW = HIDDEN + "image"


def link_boxes(inputs: Inputs, notes: list[str]) -> Inputs:
    """The images as the split, with the true boxes attached. Every table gets the column `IMAGE_ROW`."""
    images = tables.images_in(inputs.split, inputs.dataset, inputs.options)
    annotations = images.annotations
    check_ids(images)
    notes.extend(annotations.notes)
    tables.check_box_option([annotations.boxes, *(model.table for model in inputs.models)], inputs.options)
    rows = np.arange(len(images)) if images.selection is None else images.selection
    return replace(
        inputs,
        split=images.with_integers(IMAGE_ROW, rows),
        models=[replace(model, table=_linked(model, images, rows, inputs.options)) for model in inputs.models],
        attached=[annotations.boxes.with_integers(IMAGE_ROW, annotations.owner)],
    )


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
    table = table.with_integers(IMAGE_ROW, _images_named(images, table, column))
    rows = tables.with_boxes(table, label, options)
    return table.take(rows) if len(rows) < len(table) else table


def _images_named(images: Images, table: Table, column: str) -> Ints:
    """By id; or else, as many exporters write them, all by file name or all by its stem."""
    keys = list(dict.fromkeys(filter(None, (images.id_column, images.annotations.key, images.file_column))))
    if not keys:
        raise InputError(f"{images.name} has no ids by which {table.name} could name its images. Add `dataset.id`.")
    tries = []
    for spell in (canonical, stem):
        for key in keys:
            tries.append(rows_named(images.whole, key, table, column, spell))
            if tries[-1].min() >= 0:
                return tries[-1]
    unknown = np.flatnonzero(max(tries, key=lambda rows: np.count_nonzero(rows >= 0)) < 0)
    advice = " ".join(images.annotations.notes) or "Drop such detections, or add the image to the split without boxes."
    problem = f"not an image of {images.name}, whose ids look like {shown(images.ids(np.zeros(1, int))[0])}. {advice}"
    raise table.error(unknown, column, problem)
