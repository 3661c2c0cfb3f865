"""A folder per class, as torchvision's `ImageFolder` and Keras read it.

The table has the columns `id` (the picture's path within the source), `label` (its class's folder) and `path`,
which leads to the picture from the spec's folder.
"""

import numpy as np

from pytest_modeleval.core.errors import InputError
from pytest_modeleval.core.places import Place
from pytest_modeleval.sources.building import from_arrays
from pytest_modeleval.sources.formats import Reading
from pytest_modeleval.sources.paths import display_name, resolved
from pytest_modeleval.sources.table import Table

_PICTURES = (".jpg", ".jpeg", ".png", ".bmp", ".gif", ".tif", ".tiff", ".webp", ".ppm", ".pgm")


def read(reading: Reading) -> Table:
    root = resolved(str(reading.source.path), reading.folder)
    if not root.is_dir():
        raise InputError(
            f"{reading.name} is no local folder. For `image-folder`, name the one that has a folder per class."
        )
    pictures = [file for file in reading.files if file.suffix.lower() in _PICTURES]
    if not pictures:
        raise InputError(f"{reading.name} holds no pictures. Name the folder that has a folder of them per class.")
    names = [display_name(picture, root) for picture in pictures]
    for stray in (name for name in names if "/" not in name):
        raise InputError(f"{reading.name}/{stray} is in no class's folder. Move it into one, or out of {reading.name}.")
    columns = {
        "path": list(map(reading.name_of, pictures)),
        reading.id_name: names,
        reading.value_name: [name.partition("/")[0] for name in names],
    }
    arrays = {column: np.array(cells, object) for column, cells in columns.items()}
    return from_arrays(reading.name, reading.workspace, arrays, lambda row: Place(reading.name, f"picture {row + 1}"))
