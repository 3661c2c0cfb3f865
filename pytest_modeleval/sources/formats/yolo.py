"""YOLO: a text file per image, with boxes as shares of the image's width and height."""

from pathlib import Path

import numpy as np

from pytest_modeleval.core.errors import counted
from pytest_modeleval.core.places import Place
from pytest_modeleval.sources.array_column import ArrayColumn
from pytest_modeleval.sources.formats import Reading, box_lines
from pytest_modeleval.sources.images import (
    CENTRE_AND_SIZE,
    CLASS_NAME,
    LABEL,
    LARGEST_SHARE,
    PICTURES,
    SCORE,
    Annotations,
    images_of,
)
from pytest_modeleval.sources.labels import in_order
from pytest_modeleval.sources.table import Table
from pytest_modeleval.sources.text import read_text
from pytest_modeleval.sources.values.text import canonical


def read(reading: Reading) -> Table:
    root = box_lines.root_of(reading)
    if not (files := box_lines.with_extension(reading, ".txt")):
        raise box_lines.no_files(reading, ".txt")
    ids = box_lines.image_ids(files, root)
    box_lines.refuse_namesakes(reading, files, ids)
    columns = (*CENTRE_AND_SIZE, SCORE) if reading.is_predictions else CENTRE_AND_SIZE
    boxes, owner = box_lines.read_lines(reading, files, ids, columns)
    outside = boxes.matrix(CENTRE_AND_SIZE) > LARGEST_SHARE
    if len(rows := np.flatnonzero(outside.any(1))):
        problem = "but YOLO's coordinates are shares of the image, from 0 to 1. Divide pixels by its width and height."
        raise boxes.error(rows, CENTRE_AND_SIZE[outside[rows[0]].argmax()], problem)
    categories = _class_list(reading)
    if reading.is_predictions:
        return _with_names(boxes, categories) if categories and len(boxes) else boxes

    folder, pictures = _pictures(reading, root)
    places = dict(zip(ids, files, strict=True))
    # A pattern picks some label files, which says nothing of the other pictures.
    if not any(sign in reading.name for sign in "*?") and not (reading.folder / reading.name).is_file():
        places = pictures | places
    images = in_order(places)
    row_of = {image: row for row, image in enumerate(images)}
    fields = {"id": np.array(images, object)}
    if pictures:
        names = [pictures[image].relative_to(folder).as_posix() if image in pictures else "" for image in images]
        fields["file_name"] = np.array(names, object)
    note = (
        f"No pictures were found for {reading.name}, so its images are those of its {counted(len(ids), 'label file')}. "
        "An image without objects needs an empty one."
    )
    annotations = Annotations(
        boxes,
        np.array([row_of[image] for image in ids])[owner],
        CENTRE_AND_SIZE,
        categories=categories,
        folders=[folder],
        notes=[] if pictures else [note],
    )
    return images_of(
        reading.name,
        reading.workspace,
        fields,
        lambda row: Place(reading.name_of(places[images[row]])),
        annotations,
    )


def _pictures(reading: Reading, root: Path) -> tuple[Path, dict[str, Path]]:
    """Their folder, and each by its id. They are among the labels, or where the path has `images` for `labels`."""
    folder = root
    files = reading.files
    if "labels" in root.parts and not any(file.suffix.lower() in PICTURES for file in files):
        last = len(root.parts) - 1 - root.parts[::-1].index("labels")
        folder = Path(*root.parts[:last], "images", *root.parts[last + 1 :])
        files = sorted(folder.rglob("[!.]*"))
    files = [file for file in files if file.suffix.lower() in PICTURES]
    return folder, dict(zip(box_lines.image_ids(files, folder), files, strict=True))


def _class_list(reading: Reading) -> dict[str, str]:
    found = [file for file in reading.files if file.name.lower() == box_lines.CLASS_LIST]
    if not found or reading.dataset.classes:
        return {}
    names = read_text(found[0], reading.name_of(found[0]), reading.source.encoding).strip().split("\n")
    return {str(index): canonical(name) or str(index) for index, name in enumerate(names)}


def _with_names(boxes: Table, categories: dict[str, str]) -> Table:
    labels = boxes.labels(LABEL)
    names = np.array([categories.get(label, label) for label in labels.names], object)
    return boxes.with_column(CLASS_NAME, ArrayColumn(names[labels.codes]))
