"""Pascal VOC: a folder with an XML or text file per image."""

import re
from collections.abc import Sequence
from pathlib import Path
from xml.etree import ElementTree

import numpy as np

from pytest_modeleval.core.arrays import Array, Ints, offsets_of, owners_of
from pytest_modeleval.core.errors import InputError
from pytest_modeleval.core.places import Place
from pytest_modeleval.sources.building import from_arrays
from pytest_modeleval.sources.formats import Reading, box_lines
from pytest_modeleval.sources.images import CORNERS, LABEL, SCORE, Annotations, images_of
from pytest_modeleval.sources.table import Table

_DECLARATION = re.compile(r"<!(DOCTYPE|ENTITY)", re.IGNORECASE)
_BOX_FIELDS = (LABEL, "difficult", *CORNERS)


def read(reading: Reading) -> Table:
    root = box_lines.root_of(reading)
    xml = [] if reading.is_predictions else box_lines.with_extension(reading, ".xml")
    if not (files := xml or box_lines.with_extension(reading, ".txt")):
        raise box_lines.no_files(reading, ".txt" if reading.is_predictions else ".xml or .txt")
    ids = box_lines.image_ids(files, root)
    box_lines.refuse_namesakes(reading, files, ids)
    if reading.is_predictions:
        return box_lines.read_lines(reading, files, ids, (SCORE, *CORNERS))[0]
    if xml:
        boxes, owner, fields = _read_xml(reading, files)
    else:
        (boxes, owner) = box_lines.read_lines(reading, files, ids, CORNERS, "difficult")
        fields = {}
    places = [root, *(near / name for near in (root.parent, root) for name in ("JPEGImages", "images"))]
    return images_of(
        reading.name,
        reading.workspace,
        fields | {"id": np.array(ids, object)},
        lambda row: Place(reading.name_of(files[row])),
        Annotations(boxes, owner, CORNERS, folders=places),
    )


def _read_xml(reading: Reading, files: Sequence[Path]) -> tuple[Table, Ints, dict[str, Array]]:
    """The boxes, the file of each, and the images' fields: the plain elements at the top, and the size."""
    images = []
    boxes = list[tuple[str | None, ...]]()
    counts = []
    for file, text in zip(files, box_lines.texts_of(reading, files), strict=True):
        root = _parsed(text, reading, file)
        plain = [element for element in (*root, *root.iterfind("size/*")) if not len(element)]
        images.append({"file_name" if e.tag == "filename" else e.tag: (e.text or "").strip() for e in plain})
        objects = root.findall("object")
        counts.append(len(objects))
        for entry in objects:
            # An object's parts (head, hand) have boxes too, one level further down.
            corners = (entry.findtext(f"bndbox/{corner}") for corner in CORNERS)
            # Any run of white space is one space, as it is in the detections' text files.
            label = " ".join(entry.findtext("name", "").split())
            boxes.append((label, entry.findtext("difficult"), *corners))
    owner = owners_of(np.array(counts))
    starts = offsets_of(np.array(counts))

    def position(row: int) -> Place:
        return Place(reading.name_of(files[owner[row]]), f"object {row - starts[owner[row]] + 1}")

    columns = dict(zip(_BOX_FIELDS, np.array(boxes, object).reshape(-1, len(_BOX_FIELDS)).T, strict=True))
    keys = dict.fromkeys(key for image in images for key in image)
    fields = {key: np.array([image.get(key, "") for image in images], object) for key in keys}
    return from_arrays(reading.name, reading.workspace, columns, position=position), owner, fields


def _parsed(text: str, reading: Reading, file: Path) -> ElementTree.Element:
    if declaration := _DECLARATION.search(text):
        line = text.count("\n", 0, declaration.start()) + 1
        raise InputError(
            f"{reading.name_of(file)}, line {line}: a DTD or entity declaration is never read, since entities can "
            "expand without limit or pull in other files. Remove the <!DOCTYPE ...>."
        )
    try:
        root = ElementTree.fromstring(text)
    except ElementTree.ParseError as error:
        place = f"{reading.name_of(file)}, line {error.position[0]}"
        cause = error.msg.partition(":")[0]
        raise InputError(f"{place}: this is not whole XML ({cause}). Correct it, or export it again.") from None
    if root.tag != "annotation" or len(root.findall(".//object")) != len(root.findall("object")):
        raise InputError(
            f"{reading.name_of(file)} is not a VOC annotation, which is an <annotation> with each <object> directly "
            "inside it. Convert it, or move it out of the folder."
        )
    return root
