"""Finding and reading columns of predicted numbers."""

import numpy as np

from pytest_modeleval.core.arrays import Floats
from pytest_modeleval.core.errors import InputError
from pytest_modeleval.sources.table import Table
from pytest_modeleval.tasks.columns import Outputs, only

# Sums of the squares of such numbers still fit in float64.
_LARGEST = 1e140


def prediction_column(outputs: Outputs) -> str:
    if outputs.decisions:
        return only(outputs.decisions, f"{outputs.role}.label")
    if outputs.key != "scores" or outputs.numeric is None:
        raise InputError(
            f"`{outputs.role}.{outputs.key}` is for classifiers. Name the predicted number with `{outputs.role}.label`."
        )
    return only(outputs.numeric, f"{outputs.role}.scores")


def bounded_numbers(table: Table, column: str) -> Floats:
    values = np.ascontiguousarray(table.numbers(column), np.float64)
    if max(values.max(), -values.min()) > _LARGEST:
        rows = np.flatnonzero(np.abs(values) > _LARGEST)
        raise table.error(rows, column, "which is too large to square. Correct it, or rescale the column.")
    return values
