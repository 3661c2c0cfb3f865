"""The same picture, resized or re-encoded.

A picture becomes the low spatial frequencies of its brightness and colour, which neither change touches much. Two are
the same when these differ by little beside their own contrast. A flat picture has none, so only its colour matches.
"""

from functools import cache
from pathlib import Path

import numpy as np

from pytest_modeleval.core.arrays import Floats
from pytest_modeleval.leakage.files import Files
from pytest_modeleval.leakage.nearest import Nearest
from pytest_modeleval.leakage.pairs import LeakedPairs, Matches
from pytest_modeleval.leakage.splits import Finder, Splits
from pytest_modeleval.sources.pictures import opened_picture, require_pillow
from pytest_modeleval.sources.table import Table
from pytest_modeleval.spec.leakage import ColumnCheck

_SIDE = 48
_BRIGHTNESS_FREQUENCIES = 10
_COLOUR_FREQUENCIES = 3
# A copy may differ by this share of the contrast, plus this many grey levels of rounding and compression.
_RELATIVE_SLACK = 0.17
_ABSOLUTE_SLACK = 0.5
# Encoders shift the mean brightness and the colours more than they shift the shapes.
_MEAN_WEIGHT = 0.3
_COLOUR_WEIGHT = 0.1
_TO_BRIGHTNESS_AND_COLOUR = np.array([[0.299, 0.587, 0.114], [-0.169, -0.331, 0.5], [0.5, -0.419, -0.081]])
_PICTURES_AT_ONCE = 16_384


def find(splits: Splits, check: ColumnCheck) -> LeakedPairs:
    require_pillow("`leakage.images`")
    own = Files(splits, splits.plan.evaluated, splits.evaluated, str(check.column), "images")
    every = np.arange(len(own.table))
    own_vectors = comparable(own.read(signature, every, np.float32), side=0)

    def search(name: str, training: Table) -> Matches:
        files = Files(splits, name, training, str(check.column), "images")
        nearest = Nearest(len(every))
        for start in range(0, len(training), _PICTURES_AT_ONCE):
            rows = np.arange(start, min(start + _PICTURES_AT_ONCE, len(training)))
            nearest.offer(own_vectors, every, comparable(files.read(signature, rows, np.float32), side=1), start)
        rows = np.flatnonzero(nearest.products >= 0)
        return Matches(rows, nearest.rows[rows])

    return splits.search(search, f"show the same picture in {own.column} as a training example", [own.column])


def comparable(signatures: Floats, side: int) -> Floats:
    """Vectors whose product, between side 0 and side 1, is the slack less the squared distance, halved."""
    contrast = np.square(signatures[:, 1 : _BRIGHTNESS_FREQUENCIES**2]).sum(1)
    slack = (_RELATIVE_SLACK**2 * contrast + _ABSOLUTE_SLACK**2) / 2
    extra = [(slack - np.square(signatures).sum(1)) / 2, np.ones_like(slack)]
    return np.column_stack([signatures, extra[side], extra[1 - side]])


@cache
def _cosines() -> Floats:
    """The first rows of the cosine transform, scaled to give grey levels."""
    rows = np.cos(np.pi * np.arange(_BRIGHTNESS_FREQUENCIES)[:, None] * (np.arange(_SIDE) + 0.5) / _SIDE)
    return rows / np.sqrt(_SIDE * np.square(rows).sum(1, keepdims=True))


@cache
def _weights() -> Floats:
    """Unrelated pictures often share a gradient, so the lowest frequencies count for less."""
    frequency = np.hypot(*np.indices((_BRIGHTNESS_FREQUENCIES,) * 2))
    weights = np.minimum(frequency / 4, 1)
    weights[0, 0] = _MEAN_WEIGHT
    return weights


def signature(path: Path) -> Floats:
    planes = (_thumbnail(path) - 128) @ _TO_BRIGHTNESS_AND_COLOUR.T
    spectra = _cosines() @ planes.transpose(2, 0, 1) @ _cosines().T
    colour = spectra[1:, :_COLOUR_FREQUENCIES, :_COLOUR_FREQUENCIES] * _COLOUR_WEIGHT
    return np.concatenate([(spectra[0] * _weights()).ravel(), colour.ravel()])


def _thumbnail(path: Path) -> Floats:
    """As a viewer shows it: upright, on white, in RGB from 0 to 255."""
    from PIL import Image, ImageOps

    with opened_picture(path) as opened:
        opened.draft(None, (8 * _SIDE, 8 * _SIDE))
        picture = ImageOps.exif_transpose(opened)
    size = (_SIDE, _SIDE)
    smooth = Image.Resampling.BICUBIC
    if picture.mode[0] in "IF":
        # Converting would clip deep pixels to white. They are scaled by the bits that they use.
        deep = np.nan_to_num(np.asarray(picture, np.float32), posinf=0, neginf=0)
        top = float(deep.max())
        scale = 255 if top <= 1 and picture.mode == "F" else 255 / max(2 ** int(top).bit_length() - 1, 255)
        return np.repeat(np.asarray(Image.fromarray(deep).resize(size, smooth))[..., None] * scale, 3, axis=2)
    if picture.has_transparency_data:
        picture = Image.alpha_composite(Image.new("RGBA", picture.size, "white"), picture.convert("RGBA"))
    return np.asarray(picture.convert("RGB").resize(size, smooth), np.float32)


CHECK = Finder(find)
