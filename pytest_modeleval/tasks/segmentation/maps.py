"""One label map: from a cell to a checked array, and from an image's maps to its confusion counts."""

import json
import re
import zlib
from collections.abc import Sequence
from dataclasses import dataclass
from math import prod
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from pytest_modeleval.core.arrays import Array, Bools, Ints, factorize, run_starts
from pytest_modeleval.core.errors import shown
from pytest_modeleval.core.files import is_file
from pytest_modeleval.sources.pictures import MapFault, read_map

# A map as text: its size, then the value and the length of each run, row by row.
_RUNS = re.compile(r"(\d{1,9}(?:x\d{1,9})+) runs ([-\d ]+)")
_MOST_WRITTEN_PIXELS = 2**31
_LARGEST_VALUE = 2**30
# With shorter runs than this, counting each pixel is quicker.
_SHORTEST_RUNS = 5
_MOST_BINS = 1 << 17


@dataclass(frozen=True, eq=False, repr=False)
class Counted:
    """An image's truth as a hash, and for each model the rows: true value, predicted value, pixels."""

    digest: int
    models: Sequence[Ints]


def map_in(cell: Any, folders: Sequence[Path] = (Path(),)) -> Array:
    """A cell holds an array, a written list, `as_runs` text, or a path from one of the folders."""
    if isinstance(cell, PathLike) or (isinstance(cell, str) and not cell.startswith("[")):
        if written := _RUNS.fullmatch(str(cell)):
            return _checked(_from_runs(*written.groups()))
        return _checked(read_map(located(cell, folders)))
    try:
        return _checked(np.asarray(json.loads(cell) if isinstance(cell, str) else cell))
    except (ValueError, RecursionError):
        raise MapFault("is not a label map. Give equally long rows of class indexes, as in [[0, 1], [1, 1]].") from None


def located(path: str | PathLike[str], folders: Sequence[Path]) -> Path:
    paths = [folder / path for folder in folders]
    return next(filter(is_file, paths[:-1]), paths[-1])


def _checked(pixels: Array) -> Array:
    """Without the axis of a single channel."""
    if pixels.dtype.kind not in "biuf" or not pixels.size:
        raise MapFault("holds no class indexes. Give a whole number for each pixel.")
    while pixels.ndim > 2 and 1 in pixels.shape:
        pixels = pixels.squeeze(pixels.shape.index(1))
    if pixels.ndim not in (2, 3):
        raise MapFault(
            f"has the shape {pixels.shape}, but a label map has two or three axes. Give a list or a stack of maps, "
            "even for one image."
        )
    if pixels.shape[2:] == (3,) and min(pixels.shape[:2]) > 3:
        raise MapFault(
            f"has the shape {pixels.shape} of a colour picture, but a label map holds one class index per pixel. "
            "Turn the colours into indexes; if it is a volume of three slices, put that axis first."
        )
    return pixels


def as_runs(pixels: Array) -> str:
    """A small fraction of the map's size in memory, or as JSON."""
    flat = pixels.ravel()
    starts = run_starts(flat)
    runs = np.column_stack([whole_values(flat[starts]), np.diff(starts, append=len(flat))])
    return f"{size_of(pixels).replace(' ', '')} runs {' '.join(map(str, runs.ravel().tolist()))}"


def _from_runs(size: str, runs: str) -> Array:
    shape = [int(length) for length in size.split("x")]
    try:
        values, lengths = np.array(runs.split(), np.int64).reshape(-1, 2).T
        if sum(lengths.tolist()) == prod(shape) <= _MOST_WRITTEN_PIXELS:
            return np.repeat(whole_values(values).astype(np.int32), lengths).reshape(shape)
    except (ValueError, OverflowError):
        pass
    raise MapFault(f"has runs that do not fill {size} pixels. Save the model's outputs again.")


def size_of(pixels: Array) -> str:
    return " x ".join(map(str, pixels.shape))


def whole_values(values: Array) -> Ints:
    is_float = values.dtype.kind == "f"
    if is_float or values.dtype.itemsize > 2:
        numbers = values.astype(float) if is_float else values
        is_index = (numbers > -_LARGEST_VALUE) & (numbers < _LARGEST_VALUE)
        if not (is_index := is_index & (numbers == np.floor(numbers)) if is_float else is_index).all():
            raise MapFault(
                f"holds {shown(values[is_index.argmin()])}, which is not a class index. For a model's probabilities "
                "or logits, take the argmax or apply your threshold first."
            )
    return values.astype(np.int64, copy=False)


def _changes(flat: Array) -> Bools:
    is_new = np.ones(len(flat), bool)
    np.not_equal(flat[1:], flat[:-1], out=is_new[1:])
    return is_new


class TrueMap:
    """What the comparisons with every model share."""

    def __init__(self, pixels: Array) -> None:
        self.pixels = pixels
        self._flat = pixels.ravel()
        self._changes = _changes(self._flat)
        starts = np.flatnonzero(self._changes).astype("<i8", copy=False)
        values = whole_values(self._flat[starts]).astype("<i4")
        # Snapshots store this hash, so it cannot change.
        self.digest = zlib.crc32(values.data, zlib.crc32(size_of(pixels).encode())) << 32
        self.digest |= zlib.crc32(starts.data)

    def confusion(self, predicted: Array) -> Ints:
        """As in `Counted`. Neighbouring pixels mostly agree, so it counts the runs in which neither map changes."""
        if predicted.shape != self.pixels.shape:
            advice = "Resize the prediction to the truth's size, by the nearest neighbour."
            if predicted.ndim > self.pixels.ndim:
                advice = "If it has an axis of classes, take the argmax along that."
            raise MapFault(f"has {size_of(predicted)} pixels, but its truth has {size_of(self.pixels)}. {advice}")
        flat = predicted.ravel()
        changes = _changes(flat)
        changes |= self._changes
        if np.count_nonzero(changes) * _SHORTEST_RUNS > len(flat):
            return _pair_counts(self._flat, flat, None)
        starts = np.flatnonzero(changes)
        return _pair_counts(self._flat[starts], flat[starts], np.diff(starts, append=len(flat)))


def _pair_counts(truth: Array, predicted: Array, lengths: Ints | None) -> Ints:
    predicted = whole_values(predicted)
    lowest_true = int(truth.min())
    lowest = int(predicted.min())
    width = int(predicted.max()) - lowest + 1
    pairs = truth.astype(np.int64)
    pairs *= width
    pairs += predicted
    pairs -= lowest_true * width + lowest
    if pairs.max() < _MOST_BINS:
        pixels = np.bincount(pairs, lengths)
        cells = np.flatnonzero(pixels)
        pixels = pixels[cells]
    else:
        cells, codes = factorize(pairs)
        pixels = np.bincount(codes, lengths)
    return np.array([cells // width + lowest_true, cells % width + lowest, pixels], np.int64)
