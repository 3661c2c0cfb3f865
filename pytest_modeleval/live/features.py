"""What a live model is shown: every column of the split but the truth, in its natural type."""

import json
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any

import numpy as np

from pytest_modeleval.core.arrays import Array
from pytest_modeleval.core.errors import InputError
from pytest_modeleval.sources.formats import Format
from pytest_modeleval.sources.nested import Step, steps_in
from pytest_modeleval.sources.table import Table, counts_of
from pytest_modeleval.sources.values.numbers import NumberFormat
from pytest_modeleval.sources.values.text import MISSING_WORDS, folded, is_sequence

ShownColumn = Array | list[Any]

_EMPTY, _WHOLE, _NUMBER, _TRUTH_VALUE, _NOT_A_NUMBER, _TEXT = range(6)


def _cell_kind_sql(number_format: NumberFormat) -> str:
    """A leading zero marks a code, and a float would round a whole number of many digits."""
    return rf"""CASE
        WHEN {{0}} = '' THEN {_EMPTY}
        WHEN regexp_matches({{0}}, '^[-+]?0\d') THEN {_TEXT}
        WHEN regexp_full_match({{0}}, '[-+]?\d+') THEN if(try_cast({{0}} AS BIGINT) IS NULL, {_TEXT}, {_WHOLE})
        WHEN lower({{0}}) IN {MISSING_WORDS} THEN {_NOT_A_NUMBER}
        WHEN {number_format.sql("{0}")} IS NOT NULL THEN {_NUMBER}
        WHEN lower({{0}}) IN ('true', 'false') THEN {_TRUTH_VALUE}
        ELSE {_TEXT}
    END"""


def features_of(split: Table, columns: list[str], split_format: Format, truth: Sequence[str]) -> dict[str, ShownColumn]:
    """Numbers and times are arrays. Text and records are lists, which is what tokenizers and pipelines take.

    `truth` may hold paths into the columns, which are taken out of them.
    """
    if not columns:
        raise InputError(f"{split.name} holds only the truth, so there is nothing to show the model. Add its inputs.")
    features: dict[str, ShownColumn] = {}
    for column in columns:
        if split_format.rows_are_sentences:
            cells = np.fromiter((cell.split(" ") for cell in split.texts(column)), object, len(split))
        elif split_format.is_untyped and split.kind(column) == "text" and column not in split.id_parts:
            cells = _stacked(_parsed(split, column))
        else:
            cells = _stacked(_filled(split.stored(column)))
        features[column] = list(map(_plain, cells.tolist())) if cells.dtype.kind in "OUST" else cells
        for path in (path for path in truth if folded(path).startswith(folded(column))):
            if steps := steps_in(path[len(column) :]):
                features[column] = [_without(cell, steps) for cell in features[column]]
    return features


def _plain(cell: Any) -> Any:
    return list(map(_plain, cell.tolist())) if isinstance(cell, np.ndarray) and cell.dtype.kind in "OUST" else cell


def _without(value: Any, steps: Sequence[Step]) -> Any:
    """A copy with None at that path."""
    if not steps:
        return None
    if isinstance(value, str):
        value = _record(value)
    step, *rest = steps
    if isinstance(value, Mapping):
        return {key: _without(part, rest) if key == step else part for key, part in value.items()}
    if not is_sequence(value):
        return value
    return [_without(entry, rest) if step in (None, at, at - len(value)) else entry for at, entry in enumerate(value)]


def _record(text: str) -> Any:
    with suppress(ValueError, RecursionError):
        return json.loads(text)
    return text


def _parsed(table: Table, column: str) -> Array:
    kinds = set(counts_of(table.computed(column, _cell_kind_sql(table.number_format(column)))))
    if kinds == {_WHOLE}:
        return table.computed(column, "{0}::BIGINT")
    if kinds == {_TRUTH_VALUE}:
        return table.computed(column, "{0}::BOOLEAN")
    if kinds & {_WHOLE, _NUMBER} and not kinds & {_TRUTH_VALUE, _TEXT}:
        return table.raw_numbers([column])[:, 0]
    if (head := table.head(column)) and all(cell.lstrip("[ ").startswith("{") for cell in head):
        records = [_record(text) if text else None for text in table.texts(column)]
        if not any(isinstance(record, str) for record in records):
            return np.fromiter(records, object, len(records))
    if table.is_list(column):
        try:
            entries, lengths = table.explode(column)
        except InputError:
            # Text such as "[deleted] by [name]" only looks like a list.
            pass
        else:
            lists = np.split(_parsed(entries, column), np.cumsum(lengths)[:-1])
            return np.fromiter(lists, object, len(lists))
    return np.ma.filled(table.stored(column), "")


def _filled(cells: Array) -> Array:
    """Missing numbers become NaN, missing times NaT, and anything else None."""
    if not isinstance(cells, np.ma.MaskedArray):
        return cells
    missing = np.ma.getmaskarray(cells)
    values = np.asarray(cells)
    if values.dtype.kind in "mM":
        return np.where(missing, np.array("NaT", values.dtype), values)
    return np.where(missing, np.nan if values.dtype.kind in "iuf" else np.array(None), values)


def _stacked(cells: Array) -> Array:
    """Lists of numbers that are all equally long become a matrix."""
    if cells.dtype != object or not len(cells) or not isinstance(first := cells[0], np.ndarray):
        return cells
    if first.dtype.kind not in "biuf" or any(getattr(cell, "shape", None) != first.shape for cell in cells):
        return cells
    return np.stack(list(map(_filled, cells)))
