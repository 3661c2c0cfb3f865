"""Matrices laid out for the per-class work that follows."""

import numpy as np

from pytest_modeleval.arrays import Array, in_threads
from pytest_modeleval.metrics.probabilities import row_blocks


def by_column(matrix: Array) -> Array:
    """The matrix with each column contiguous. Copying it in blocks is several times quicker than in one go."""
    if matrix.strides[0] == matrix.itemsize:
        return matrix
    copy = np.empty(matrix.shape, matrix.dtype, order="F")
    in_threads(lambda rows: np.copyto(copy[rows], matrix[rows]), row_blocks(matrix), matrix.size)
    return copy
