"""Reading pictures: the indexes of a label map, and a picture's size."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tokenize import TokenError
from typing import TYPE_CHECKING

import numpy as np

from pytest_modeleval.core.arrays import Array
from pytest_modeleval.core.errors import InputError

if TYPE_CHECKING:
    from PIL.Image import Image

MAP_EXTENSIONS = (".png", ".npy")
# A PNG of a few kilobytes can declare gigabytes of pixels.
_MOST_PIXELS = 100_000_000
# Other formats are rare as data, and EPS would start Ghostscript.
_FORMATS = ("JPEG", "PNG", "WEBP", "TIFF", "BMP", "GIF", "PPM", "AVIF", "JPEG2000")
_ORIENTATION = 274
_ON_ITS_SIDE = (5, 6, 7, 8)


def require_pillow(purpose: str) -> None:
    try:
        import PIL  # noqa: F401
    except ImportError:
        raise InputError(f"{purpose} needs Pillow. Run `pip install 'pytest-modeleval[images]'`.") from None


@contextmanager
def opened_picture(path: Path) -> Iterator["Image"]:
    """Raises `OSError` or `ValueError` for a file at fault."""
    from PIL import Image, UnidentifiedImageError

    Image.init()
    try:
        with Image.open(path, formats=[name for name in _FORMATS if name in Image.OPEN]) as picture:
            yield picture
    except UnidentifiedImageError:
        raise ValueError("it is not a picture in a known format") from None
    except (Image.DecompressionBombError, SyntaxError, EOFError) as error:
        raise ValueError(str(error)) from None


def upright_size(path: Path) -> tuple[int, int]:
    """The width and height as a viewer shows the picture, from its header alone."""
    with opened_picture(path) as picture:
        # Asking a PNG for tags that its header lacks would decode it.
        has_tags = "exif" in picture.info
        is_turned = has_tags and picture.getexif().get(_ORIENTATION) in _ON_ITS_SIDE
        return (picture.height, picture.width) if is_turned else picture.size


class MapFault(Exception):
    """What is wrong with a label map, in words that follow its name."""


def read_map(path: Path) -> Array:
    """A PNG's palette indexes or grey levels, never its colours, or an npy file's array."""
    suffix = path.suffix.lower()
    if suffix not in MAP_EXTENSIONS:
        raise MapFault("is neither a label map nor the path of a PNG or npy file. Give one of those.")
    try:
        return _read_png(path) if suffix == ".png" else np.asarray(np.lib.format.open_memmap(path, "r"))
    except (OSError, ValueError, TypeError, OverflowError, SyntaxError, EOFError, TokenError) as error:
        cause = getattr(error, "strerror", None) or str(error)[:120].rstrip(".")
        raise MapFault(f"cannot be read ({cause}). Save it again as a whole {suffix} file of class indexes.") from None


def _read_png(path: Path) -> Array:
    require_pillow("Reading PNG label maps")
    from PIL.PngImagePlugin import PngImageFile

    with PngImageFile(path) as picture:
        if picture.width * picture.height > _MOST_PIXELS:
            raise MapFault(
                f"is too large: it has {picture.width:,} x {picture.height:,} pixels, and the limit is "
                f"{_MOST_PIXELS:,}. Cut it into tiles, or save it as npy."
            )
        if len(picture.getbands()) > 1:
            raise MapFault(
                f"is a colour picture ({picture.mode}), but a label map holds one class index per pixel. Turn the "
                "colours into indexes, and save those as a greyscale or palette PNG."
            )
        # Pillow's truth values are the bytes 0 and 255, which numpy does not expect.
        return np.asarray(picture.convert("L")) > 0 if picture.mode == "1" else np.asarray(picture)
