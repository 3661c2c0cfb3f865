"""Matrices laid out for the per-class work that follows."""

from collections.abc import Callable

import numpy as np

from pytest_modeleval.core.arrays import Array, in_threads
from pytest_modeleval.metrics.probabilities import row_blocks


def by_column(matrix: Array) -> Array:
    """The matrix with each column contiguous. Copying it in blocks is several times quicker than in one go."""
    if matrix.strides[0] == matrix.itemsize:
        return matrix
    copy = np.empty(matrix.shape, matrix.dtype, order="F")
    in_threads(lambda rows: np.copyto(copy[rows], matrix[rows]), row_blocks(matrix), matrix.size)
    return copy


def mapped_rows(function: Callable[[Array], Array], matrix: Array) -> Array:
    """A row-wise function of the matrix, in float64 with contiguous columns, without scratch arrays of its size."""
    result = np.empty(matrix.shape, order="F")

    def fill(rows: slice) -> None:
        # numpy adds up a lone row in another order, which could part it from rows that it ties with.
        rows = slice(max(rows.start - 1, 0), rows.stop)
        result[rows] = function(np.asfortranarray(matrix[rows]))

    in_threads(fill, row_blocks(matrix), matrix.size)
    return result
