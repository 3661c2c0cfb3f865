"""What a live model is shown: every column of the split but the truth, as arrays of their natural types."""

import numpy as np

from pytest_modeleval.core.arrays import Array
from pytest_modeleval.core.errors import InputError
from pytest_modeleval.engine.plan import Plan
from pytest_modeleval.sources.table import Table
from pytest_modeleval.tasks.columns import truth_columns

# These formats have no types of their own, so what a column holds is read from its cells.
_UNTYPED_FORMATS = ("csv", "tsv", "json", "jsonl", "xlsx")
# Columns in which a format repeats the truth, or offers another answer.
_ANSWERS: dict[str | None, tuple[str, ...]] = {
    "kaldi": ("label", "text"),
    "trn": ("label", "text"),
    "conll": ("prediction",),
}
_EMPTY, _WHOLE, _NUMBER, _TRUTH_VALUE, _NOT_A_NUMBER, _TEXT = range(6)
# A leading zero marks a code, and a float would round a whole number of many digits.
_CELL_KIND = rf"""CASE
    WHEN {{0}} = '' THEN {_EMPTY}
    WHEN regexp_matches({{0}}, '^[-+]?0\d') THEN {_TEXT}
    WHEN regexp_full_match({{0}}, '[-+]?\d+') THEN if(try_cast({{0}} AS BIGINT) IS NULL, {_TEXT}, {_WHOLE})
    WHEN regexp_full_match({{0}}, '(?i)[-+]?((\d+[.,]?\d*|\.\d+)(e[-+]?\d+)?|inf)') THEN {_NUMBER}
    WHEN lower({{0}}) IN ('true', 'false') THEN {_TRUTH_VALUE}
    WHEN lower({{0}}) IN ('na', 'n/a', '#n/a', 'nan', 'null') THEN {_NOT_A_NUMBER}
    ELSE {_TEXT}
END"""


def examples_to_show(split: Table, plan: Plan, format_name: str | None) -> tuple[Table, list[str]]:
    """The table whose rows the model is called on, and its columns that do not give the truth away."""
    dataset = plan.spec.dataset
    if plan.task and plan.task.name == "detection":
        images = plan.task.leakage_view(split, dataset)
        names = [images.id_column, getattr(images, "file_column", None), images.find("width"), images.find("height")]
        return images, list(dict.fromkeys(filter(None, names)))
    has_truth = plan.spec.task != "values" or dataset.label is not None or split.find("label")
    hidden = [*(truth_columns(split, dataset).columns if has_truth else ()), *_ANSWERS.get(format_name, ())]
    return split, [column for column in split.columns if column not in hidden]


def features_of(split: Table, columns: list[str], format_name: str | None) -> dict[str, Array]:
    if not columns:
        raise InputError(f"{split.name} holds only the truth, so there is nothing to show the model. Add its inputs.")
    features = {}
    for column in columns:
        if format_name == "conll":
            features[column] = np.fromiter((cell.split(" ") for cell in split.texts(column)), object, len(split))
        elif format_name in _UNTYPED_FORMATS and split.kind(column) == "text" and column != split.id_column:
            features[column] = _stacked(_parsed(split, column))
        else:
            features[column] = _stacked(_filled(split.stored(column)))
    return features


def _parsed(table: Table, column: str) -> Array:
    kinds = set(np.flatnonzero(np.bincount(table.computed(column, _CELL_KIND))).tolist())
    if kinds == {_WHOLE}:
        return table.computed(column, "{0}::BIGINT")
    if kinds == {_TRUTH_VALUE}:
        return table.computed(column, "{0}::BOOLEAN")
    if kinds & {_WHOLE, _NUMBER} and not kinds & {_TRUTH_VALUE, _TEXT}:
        return table.raw_numbers([column])[:, 0]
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
    missing, values = np.ma.getmaskarray(cells), np.asarray(cells)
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
