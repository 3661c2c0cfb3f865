"""Label maps: a folder with a PNG or npy file of class indexes per image.

The table has the columns `id` and `label`, which is the file's path. A split also has `folder`, the subfolder that
the map is in, and `file_name`, which leads to its picture from the spec's folder.
"""

import unicodedata
from collections.abc import Iterator, Sequence
from itertools import product
from pathlib import Path

import numpy as np

from pytest_modeleval.core.errors import InputError
from pytest_modeleval.core.places import Place
from pytest_modeleval.sources.building import from_arrays
from pytest_modeleval.sources.formats import Reading, box_lines
from pytest_modeleval.sources.images import FILE_NAMES, LABEL, PICTURES
from pytest_modeleval.sources.paths import display_name
from pytest_modeleval.sources.pictures import MAP_EXTENSIONS
from pytest_modeleval.sources.table import Table

_OTHER_MAPS = {*PICTURES, ".npz", ".nii", ".gz", ".mha", ".nrrd"}
_PICTURE_FOLDERS = ("images", "JPEGImages", "img_dir", "imgs")


def read(reading: Reading) -> Table:
    root = box_lines.root_of(reading)
    files = [file for file in reading.files if file.suffix.lower() in MAP_EXTENSIONS]
    _refuse_other_maps(reading, files)
    if not files:
        raise box_lines.no_files(reading, ".png or .npy")
    ids = _ids(files, root)
    box_lines.refuse_namesakes(reading, files, ids)
    fields = {reading.id_name: ids, LABEL: [str(file.absolute()) for file in files]}
    if not reading.is_predictions:
        fields["folder"] = [display_name(file.parent, root) for file in files]
        names = _picture_names(reading, root, ids)
        fields |= {FILE_NAMES[0]: names} if any(names) else {}
    arrays = {name: np.array(cells, object) for name, cells in fields.items()}
    table = from_arrays(reading.name, reading.workspace, arrays, lambda row: Place(reading.name_of(files[row])))
    return table.with_id(reading.id_name)


def _ids(files: Sequence[Path], root: Path) -> list[str]:
    """The stems, with their subfolders only where they repeat."""
    stems = [unicodedata.normalize("NFC", file.stem) for file in files]
    return stems if len(set(stems)) == len(stems) else box_lines.image_ids(files, root)


def _refuse_other_maps(reading: Reading, maps: Sequence[Path]) -> None:
    """A picture may lie beside its map. Any other could be a map, whose image would go unjudged."""
    stems = {file.stem for file in maps}
    for file in reading.files:
        if file.suffix.lower() in _OTHER_MAPS and file.stem not in stems:
            raise InputError(
                f"{reading.name_of(file)} is not a PNG or npy file, as label maps are. Convert it without loss, "
                "or move it out of the folder."
            )


def _picture_names(reading: Reading, root: Path, ids: Sequence[str]) -> list[str]:
    for folder, files in _picture_places(reading, root):
        files = [file for file in files if file.suffix.lower() in PICTURES]
        by_id = dict(zip(box_lines.image_ids(files, folder), files, strict=True))
        by_id |= zip(_ids(files, folder), files, strict=True)
        if not by_id.keys().isdisjoint(ids):
            return [reading.name_of(by_id[image]) if image in by_id else "" for image in ids]
    return []


def _picture_places(reading: Reading, root: Path) -> Iterator[tuple[Path, list[Path]]]:
    """Among the maps, or where one of the path's last two folders has a name such as `images`."""
    yield root, [file for file in reading.files if file.suffix.lower() not in MAP_EXTENSIONS]
    for own, name in product((root, root.parent), _PICTURE_FOLDERS):
        folder = own.parent / name / root.relative_to(own)
        if folder != root and folder.is_dir():
            yield folder, sorted(folder.rglob("[!.]*"))
