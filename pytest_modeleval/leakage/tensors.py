"""Columns that hold an array of numbers per row, as npz files do. numpy hashes them far faster than SQL would."""

import numpy as np

from pytest_modeleval.arrays import Array, Hashes, mix
from pytest_modeleval.sources.array_table import ArrayTable
from pytest_modeleval.sources.shards import Shards
from pytest_modeleval.sources.table import Table

_CELLS_IN_CACHE = 1 << 16


def stored_tensor(table: Table, column: str) -> Array | None:
    """Of shape (rows, numbers), if the table holds the column so."""
    if table.kind(column) != "list":
        return None
    if not all(isinstance(part, ArrayTable) for part in (table.parts if isinstance(table, Shards) else [table])):
        return table.raw_matrix(column)
    try:
        array = table.stored(column)
    except ValueError:
        # The shards differ in shape.
        return None
    return array.reshape(len(array), -1) if array.ndim > 1 and array.size and array.dtype.kind in "biuf" else None


def row_hashes(tensor: Array, other: Array) -> Hashes:
    """At the precision of the narrower type, so that they can be compared with the other tensor's."""
    floats = sorted((a.dtype for a in (tensor, other) if a.dtype.kind == "f"), key=lambda dtype: dtype.itemsize)
    hashes, step = np.empty(len(tensor), np.uint64), max(1, _CELLS_IN_CACHE // tensor.shape[1])
    places = mix(np.arange(tensor.shape[1]))
    for start in range(0, len(tensor), step):
        block = tensor[start : start + step]
        if floats:
            with np.errstate(over="ignore"):
                # Adding zero turns -0 into 0.
                block = block.astype(floats[0]).astype(np.float64) + 0.0
            block = np.where(np.isnan(block), np.nan, block).view(np.uint64)
        hashes[start : start + step] = mix((block.astype(np.uint64) ^ places).ravel()).reshape(block.shape).sum(1)
    return hashes
