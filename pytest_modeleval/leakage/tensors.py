"""Columns that hold an array of numbers per row, as npz files do. numpy compares them far faster than SQL would."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from pytest_modeleval.core.arrays import Array, Hashes, Ints, first_occurrences, mix
from pytest_modeleval.leakage.precision import Rounding
from pytest_modeleval.sources.array_column import ArrayColumn
from pytest_modeleval.sources.table import Table

_CELLS_IN_CACHE = 1 << 16


def stored_tensor(table: Table, column: str) -> Array | None:
    """Of shape (rows, numbers), if the table holds the column so."""
    if table.kind(column) != "list" or not isinstance(table.cells[column], ArrayColumn):
        return None
    array = table.stored(column)
    return array.reshape(len(array), -1) if array.ndim > 1 and array.size and array.dtype.kind in "biuf" else None


def tensor_codes(first: Array, second: Array, as_float32: bool = False, rounding: Rounding | None = None) -> list[Ints]:
    """Joint codes of two tensors' rows, at the precision of the narrower type. A hash proposes, and the bits decide."""
    if first.shape[1] != second.shape[1]:
        return [np.arange(len(first)), len(first) + np.arange(len(second))]
    if rounding:
        first, second = map(rounding.apply, (first, second))
    floats = [tensor.dtype for tensor in (first, second) if tensor.dtype.kind == "f"]
    floats += [np.dtype(np.float32)] * as_float32
    precision = min(floats, key=lambda dtype: dtype.itemsize, default=None)

    def bits_of(positions: Ints) -> Hashes:
        in_first = positions < len(first)
        bits = np.empty((len(positions), first.shape[1]), np.uint64)
        bits[in_first] = _bits(first[positions[in_first]], precision)
        bits[~in_first] = _bits(second[positions[~in_first] - len(first)], precision)
        return bits

    codes = first_occurrences(np.concatenate([row_hashes(first, precision), row_hashes(second, precision)]))
    proposed = np.flatnonzero(codes != np.arange(len(codes)))
    collided: dict[bytes, int] = {}
    for block in _blocks(len(proposed), first.shape[1]):
        positions = proposed[block]
        bits = bits_of(positions)
        for index in np.flatnonzero((bits != bits_of(codes[positions])).any(1)).tolist():
            codes[positions[index]] = collided.setdefault(bits[index].tobytes(), positions[index])
    return np.split(codes, [len(first)])


def row_hashes(tensor: Array, precision: np.dtype[Any] | None) -> Hashes:
    hashes = np.empty(len(tensor), np.uint64)
    places = mix(np.arange(tensor.shape[1]))
    for block in _blocks(*tensor.shape):
        bits = _bits(tensor[block], precision)
        hashes[block] = mix((bits ^ places).ravel()).reshape(bits.shape).sum(1)
    return hashes


def _blocks(rows: int, width: int) -> Iterator[slice]:
    step = max(1, _CELLS_IN_CACHE // width)
    return (slice(start, start + step) for start in range(0, rows, step))


def _bits(block: Array, precision: np.dtype[Any] | None) -> Hashes:
    if precision is None:
        return block.astype(np.uint64)
    with np.errstate(over="ignore"):
        # Adding zero turns -0 into 0.
        block = block.astype(precision).astype(np.float64) + 0.0
    return np.where(np.isnan(block), np.nan, block).view(np.uint64)
