"""A detection split: a row per image, with a table of its true boxes attached."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import pairwise
from pathlib import Path

import numpy as np

from pytest_modeleval.core.arrays import Array, Ints, offsets_of
from pytest_modeleval.core.errors import InputError, shown, suggestion
from pytest_modeleval.core.files import is_file
from pytest_modeleval.sources.array_column import ArrayColumn
from pytest_modeleval.sources.building import from_arrays
from pytest_modeleval.sources.identity import Key, joint_codes
from pytest_modeleval.sources.table import HIDDEN, Position, Table
from pytest_modeleval.sources.values.text import canonical, folded
from pytest_modeleval.sources.workspace import Workspace

# The columns of the tables of boxes that the readers make.
IMAGE = "image_id"
LABEL = "label"
CATEGORY = "category_id"
SCORE = "score"
SEGMENTATION = "segmentation"
KEYPOINTS = "keypoints"
# What a `classes.txt` beside the boxes calls their classes.
CLASS_NAME = HIDDEN + "class name"
CORNERS = ("xmin", "ymin", "xmax", "ymax")
CORNER_AND_SIZE = ("left", "top", "width", "height")
CENTRE_AND_SIZE = ("x_center", "y_center", "width", "height")
FILE_NAMES = ("file_name", "filename")
PICTURES = {".jpg", ".jpeg", ".png", ".bmp", ".webp", ".tif", ".tiff", ".gif", ".heic", ".avif", ".dng", ".ppm", ".jp2"}
# A box that is given in shares of its image may reach somewhat past the edge.
LARGEST_SHARE = 1.5
# A mask as COCO encodes it. `counts` is compressed text, or else the lengths themselves.
RUN_LENGTHS = np.dtype([("height", float), ("width", float), ("counts", object)])
_BOXES = "boxes"


@dataclass(frozen=True)
class Annotations:
    """`boxes` has a row per true box, and `owner` the row of its image. `categories` names any class ids.

    `key` is the images' column by which detections name them, and `folders` are where the pictures may be.
    `coordinates` are the columns of the boxes that hold those.
    """

    boxes: Table
    owner: Ints
    coordinates: Sequence[str]
    key: str | None = "id"
    categories: Mapping[str, str] = field(default_factory=dict)
    folders: Sequence[Path] = ()
    notes: Sequence[str] = ()


class Images(Table):
    """`columns` holds only what tells one image from another, which is what leakage checks compare by default: two
    images of one size and licence are not duplicates. `find` reaches the other fields too.
    """

    def __init__(self, fields: Table, annotations: Annotations) -> None:
        super().__init__(fields.name, fields.workspace, fields.cells, fields.whole_position)
        self.annotations = annotations
        self.file_column = next(filter(None, map(self.find, FILE_NAMES)), None)
        self.columns = list(dict.fromkeys(filter(None, (annotations.key, self.file_column))))

    def require(self, name: str, purpose: str) -> str:
        if (column := self.find(name)) is None:
            hint = suggestion(
                name, [field for field in self.cells if not field.startswith(HIDDEN)], "fields of an image"
            )
            raise InputError(
                f"{self.name} has no field {shown(name)} with one value for each image, for {purpose}. {hint}"
            )
        return column

    def for_leakage(self) -> "Images":
        """Images whose names say nothing (there are none, or they count 1, 2, 3) are told apart by their boxes."""
        names = self.whole.texts(self.file_column) if self.file_column else None
        if not self.annotations.coordinates or not (names is None or _are_counted(names)):
            return self
        boxes = _box_texts(self.annotations, len(self.whole), self.name)
        images = self.with_column(_BOXES, ArrayColumn(boxes if names is None else names + " " + boxes))
        return images.changed(columns=list(filter(None, [self.annotations.key, _BOXES])))

    @property
    def picture_folder(self) -> Path | None:
        """The folder that the file names start from, if it is in a customary place."""
        names = self.texts(self.file_column, np.arange(min(len(self), 20))) if self.file_column else ()
        return next((f for f in self.annotations.folders if any(name and is_file(f / name) for name in names)), None)


def images_of(
    name: str, workspace: Workspace, fields: Mapping[str, Array], position: Position, annotations: Annotations
) -> Images:
    fields = {key: values for key, values in fields.items() if folded(key) != _BOXES}
    return Images(from_arrays(name, workspace, fields, position), annotations)


def rows_named(images: Table, key: str, boxes: Table, column: str, spell: Callable[[str], str] = canonical) -> Ints:
    """For each box, the image whose `key` is spelt like its `column`; -1 where there is none, or more than one."""
    if not len(boxes):
        return np.zeros(0, np.intp)
    if images.kind(key) == boxes.kind(column) == "integer":
        known, wanted = joint_codes(Key(images, [key]), Key(boxes, [column]))
        if np.array_equal(known, np.arange(len(images))):
            return np.where(wanted < len(images), wanted, -1)
    (own, own_names) = images.spellings(key)
    (codes, names) = boxes.spellings(column)
    own_names = list(map(spell, own_names))
    rows = dict[str, int]()
    for row, code in enumerate(own.tolist()):
        rows[own_names[code]] = -1 if own_names[code] in rows else row
    rows[""] = -1
    return np.array([rows.get(spell(name), -1) for name in names], np.intp)[codes]


def whole_numbers(table: Table, column: str) -> Ints | None:
    """The column, if its file types it as integers, no cell is empty, and floats hold them all exactly."""
    if table.kind(column) != "integer":
        return None
    values = table.raw_numbers([column])[:, 0]
    return values.astype(np.int64) if -(2**53) < values.min(initial=0) <= values.max(initial=0) < 2**53 else None


def stem(file_name: str) -> str:
    """Without its folders and a picture's extension."""
    name = canonical(file_name).replace("\\", "/").rpartition("/")[2]
    before, dot, after = name.rpartition(".")
    return before if dot + after.lower() in PICTURES else name


def numbered_stem(file_name: str) -> str:
    """Exporters write the picture 000042.jpg as the number 42."""
    name = stem(file_name)
    return (name.lstrip("0") or "0") if name.isdecimal() else name


def _are_counted(names: Array) -> bool:
    """Also where a name is missing, since images without one would all look alike."""
    if not all(names):
        return True
    numbers = []
    for name in names:
        if not (number := stem(str(name))).isdecimal() or len(number) > 18:
            return False
        numbers.append(int(number))
    return bool(numbers) and min(numbers) <= 1 and max(numbers) <= 2 * len(numbers)


def _box_texts(annotations: Annotations, count: int, name: str) -> Array:
    """Each image's boxes in order, as hexadecimal float32. An image without any gets a text that no other has."""
    coordinates = annotations.coordinates
    values = np.zeros((0, len(coordinates)), np.float32)
    if len(annotations.owner):
        with np.errstate(over="ignore"):
            values = annotations.boxes.raw_numbers(coordinates).astype(np.float32)
    digits = values[np.lexsort([*values.T, annotations.owner])].tobytes().hex()
    bounds = offsets_of(np.bincount(annotations.owner, minlength=count)) * 8 * len(coordinates)
    texts = ["x" + digits[start:end] for start, end in pairwise(bounds.tolist())]
    return np.array([text if text != "x" else f"none in {name}, {row}" for row, text in enumerate(texts)], object)
