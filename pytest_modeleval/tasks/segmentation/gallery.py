"""The images that got worse, or else the worst, as small maps for the report."""

from collections.abc import Sequence
from math import ceil

import numpy as np

from pytest_modeleval.core.arrays import Array, Ints, lowest_rows
from pytest_modeleval.core.figures import ROLES, LabelMaps, MappedImage, SmallMap
from pytest_modeleval.tasks.segmentation.counting import MapColumn
from pytest_modeleval.tasks.segmentation.data import IGNORED, SegmentationData, classes_of

_MOST_IMAGES = 6
_LONGEST_SIDE = 128


def gallery(
    columns: Sequence[MapColumn], codings: Sequence[dict[int, int]], models: Sequence[SegmentationData]
) -> LabelMaps:
    """`columns` and `codings` start with the truth's. `models` are the candidate and any baseline."""
    errors = [model.errors() for model in models]
    harm = errors[0] - sum(errors[1:])
    rows = lowest_rows(-harm, _MOST_IMAGES)
    rows = rows[harm[rows] > 0]
    sides = list(zip(columns[: 1 + len(models)], codings, strict=False))
    drawn = [_small_maps(sides, row) for row in rows.tolist()]
    classes = models[0].classes
    areas = np.zeros(len(classes), np.int64)
    for maps, _ in drawn:
        areas += np.bincount(maps[maps != IGNORED], minlength=len(classes))
    named = lowest_rows(-areas, min(LabelMaps.MOST_CLASSES, int(np.count_nonzero(areas))))
    colours = np.full(len(classes) + 1, LabelMaps.OTHER, np.uint8)
    colours[named] = np.arange(len(named))
    colours[IGNORED] = LabelMaps.IGNORED
    images = []
    for row, name, (maps, part) in zip(rows.tolist(), columns[0].table.ids(rows), drawn, strict=True):
        captions = [f"{role}, {100 * own[row]:.3g}% wrong" for role, own in zip(ROLES, errors, strict=False)]
        small = [
            SmallMap(caption, colours[own].tobytes()) for caption, own in zip(["truth", *captions], maps, strict=True)
        ]
        images.append(MappedImage(name + part, maps.shape[2], small))
    title = "Label maps that got worse" if len(models) > 1 else "Label maps with the most wrong pixels"
    return LabelMaps(title, classes.names_at(named), images)


def _small_maps(sides: Sequence[tuple[MapColumn, dict[int, int]]], row: int) -> tuple[Ints, str]:
    """Each side's class indexes, and which part of a volume they show: the slice with the most wrong pixels."""
    maps = [column[row] for column, _ in sides]
    part = ""
    if maps[0].ndim == 3:
        maps = [np.moveaxis(own, int(np.argmin(own.shape)), 0) for own in maps]
        truth, candidate = (_shrunk(own, coding) for own, (_, coding) in zip(maps[:2], sides, strict=False))
        index = int(((truth != candidate) & (truth != IGNORED)).sum((1, 2)).argmax())
        part = f", slice {index + 1} of {len(truth)}"
        maps = [own[index] for own in maps]
    return np.stack([_shrunk(own, coding) for own, (_, coding) in zip(maps, sides, strict=True)]), part


def _shrunk(pixels: Array, coding: dict[int, int]) -> Ints:
    step = ceil(max(pixels.shape[-2:]) / _LONGEST_SIDE)
    values = pixels[..., ::step, ::step].astype(np.int64)
    return classes_of(values.ravel(), coding).reshape(values.shape)
