"""Columns of the split that a gate or a metric asks for beside the truth."""

import re

import numpy as np

from pytest_modeleval.core.arrays import Array, Floats, Hashes
from pytest_modeleval.core.memo import once
from pytest_modeleval.sources.digests import cell_digests, number_digests
from pytest_modeleval.sources.table import Table
from pytest_modeleval.sources.values.text import MISSING_WORDS

# A leading zero marks a code, such as a postcode.
_NUMBER = re.compile(r"[-+]?(?!0\d)[.,]?\d[\d.,]*(e[-+]?\d+)?", re.IGNORECASE)
_PURPOSE = "a metric's `columns`"


def amounts_in(table: Table, name: str, purpose: str) -> Floats:
    column = table.require(name, purpose)
    amounts = table.numbers(column).astype(np.float64, copy=False)
    if len(negative := np.flatnonzero(amounts < 0)):
        raise table.error(negative, column, f"but {purpose} cannot be negative. Correct it, or use 0.")
    return amounts


def numbers_or_missing(table: Table, column: str) -> Floats:
    """NaN where a cell is empty or says that it is missing."""
    numbers = table.raw_numbers([column])[:, 0].astype(np.float64, copy=False)
    odd = np.flatnonzero(~np.isfinite(numbers))
    is_filled = [text.lower() not in ("", *MISSING_WORDS) for text in table.texts(column, odd)]
    if any(is_filled):
        raise table.error(odd[is_filled], column, "not a finite number. Correct it, or empty it.")
    return numbers


@once
def typed_cells(table: Table, name: str) -> Array:
    """Numbers, truth values or texts, by the first cells of the whole source, so that all partitions agree."""
    column = table.require(name, _PURPOSE)
    if table.kind(column) in ("integer", "number"):
        return numbers_or_missing(table, column)
    first = {text.lower() for text in table.head(column)}.difference(MISSING_WORDS)
    if first and all(map(_NUMBER.fullmatch, first)):
        return numbers_or_missing(table, column)
    if first and first <= {"true", "false"}:
        labels = table.labels(column)
        if odd := set(labels.names) - {"true", "false"}:
            raise table.error(labels.rows_with(*odd), column, "where other rows are true or false. Correct it.")
        return labels.among(["true"])
    return table.texts(column)


def value_digests(table: Table, name: str) -> Hashes:
    cells = typed_cells(table, name)
    if cells.dtype == object:
        return cell_digests(table, table.require(name, _PURPOSE))
    return number_digests(np.nan_to_num(cells.astype(float), nan=np.inf))
