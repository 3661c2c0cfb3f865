"""COCO results beside YOLO labels, as Ultralytics writes them: in pixels, and with classes from 0 or from 1."""

from collections.abc import Collection

import numpy as np

from pytest_modeleval.core.arrays import Floats
from pytest_modeleval.core.errors import InputError
from pytest_modeleval.core.progress import progress
from pytest_modeleval.sources.images import Images
from pytest_modeleval.sources.pictures import require_pillow, upright_size
from pytest_modeleval.tasks.detection.linking import IMAGE_ROW

# For the COCO data set itself, Ultralytics writes its ids from 1 to 90, which have gaps.
_COCO_CLASSES = 80


def picture_sizes(images: Images) -> Floats:
    """The width and height for each `IMAGE_ROW`."""
    require_pillow("Taking the sizes of YOLO's images from their pictures")
    folder = images.picture_folder
    assert folder is not None
    sizes = np.ones((len(images.whole), 2))
    names = images.stored(str(images.file_column)).tolist()
    with progress(f"Reading the pictures of {images.name}", len(images), "file") as advance:
        for row, (image, name) in enumerate(zip(images.stored(IMAGE_ROW).tolist(), names, strict=True)):
            try:
                if not name:
                    raise ValueError("there is none")
                sizes[image] = upright_size(folder / name)
            except (OSError, ValueError) as error:
                raise InputError(
                    f"{images.position(row)}: the detections are in pixels, but the size of this image's picture "
                    f"cannot be read: {getattr(error, 'strerror', None) or error}. Restore it, or remove the labels."
                ) from None
            advance(1)
    return sizes


def first_category(
    ids: Collection[int], true: Collection[int], classes: int, in_pixels: bool, has_names: bool
) -> int | str:
    """The id of class 0, or why it cannot be told. Ultralytics counted from 0 before it wrote each `file_name`."""
    if 0 in ids:
        return 0
    if classes == _COCO_CLASSES and max(ids) > classes:
        return "and others pass 80, as COCO's own ids do. Judge them against COCO's instances file."
    if in_pixels and (max(ids) == classes or (has_names and 0 in true)):
        return 1
    if 0 in true or (in_pixels and has_names):
        return (
            "and none is 0, so they seem to count from 1 while YOLO's classes count from 0. Set "
            "`options.first_category` to 1 if they do, or else to 0."
        )
    return 0
