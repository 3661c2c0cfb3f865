"""What can be shown of a row of outputs: its error, its largest entries, its values and its gradients."""

import re
from collections.abc import Sequence
from contextlib import suppress
from decimal import Decimal

import numpy as np

from pytest_modeleval.core.arrays import Array, Floats, Ints
from pytest_modeleval.core.errors import InputError, NotApplicable
from pytest_modeleval.inspection.subject import NamedCells, SheetColumns, Subject
from pytest_modeleval.metrics.probabilities import row_blocks
from pytest_modeleval.sources.table import Table
from pytest_modeleval.spec.model import Inspection
from pytest_modeleval.tasks.base import Differentiable

_SIGNED_NUMBER = re.compile(r"[-+](\d+\.?\d*|\.\d+)([eE][-+]?\d{1,3})?")


def errors(subject: Subject, entry: Inspection) -> SheetColumns:
    if entry.columns is not None:
        raise InputError("it takes no `columns`. Move them to an entry with `show: values`.")
    rows = np.arange(len(subject.examples))
    truth, decision = map(_objects, subject.data.describe(rows))
    columns = [("error", subject.data.errors()), ("truth", truth), ("decision", decision)]
    for baseline in subject.baselines:
        with suppress(NotApplicable):
            columns += [
                ("baseline_decision", _objects(baseline.describe(rows)[1])),
                ("baseline_error", baseline.errors()),
            ]
    return subject.sheet("errors", columns)


def top_k(subject: Subject, entry: Inspection) -> SheetColumns:
    if entry.columns is None:
        names, outputs = _differentiable(subject).named_outputs()
    else:
        named = _numbers(subject, entry.columns)
        names = [name for name, _ in named]
        outputs = np.column_stack([cells for _, cells in named])
    best = np.concatenate([_largest(outputs[rows], entry.k or 1) for rows in row_blocks(outputs)])
    classes = np.array(names, object)
    found = np.take_along_axis(outputs, best, 1)
    columns = []
    for rank in range(best.shape[1]):
        columns += [(f"class_{rank + 1}", classes[best[:, rank]]), (f"output_{rank + 1}", found[:, rank])]
    return subject.sheet("top_k", columns)


def _largest(outputs: Floats, k: int) -> Ints:
    """Each row's best columns. A tie goes to the lower index, as in `accuracy@k`."""
    if k * 8 > outputs.shape[1]:
        return np.argsort(-outputs, axis=1, kind="stable")[:, :k].copy()
    left = np.array(outputs, order="C")
    best = np.empty((len(outputs), k), np.intp)
    for rank in range(k):
        best[:, rank] = left.argmax(1)
        left[np.arange(len(left)), best[:, rank]] = -np.inf
    return best


def values(subject: Subject, entry: Inspection) -> SheetColumns:
    named = entry.columns
    if named is None:
        with suppress(NotApplicable):
            names, outputs = _differentiable(subject).named_outputs()
            return subject.sheet("values", list(zip(names, outputs.T, strict=True)))
        with suppress(NotApplicable):
            decisions = subject.data.describe(np.arange(len(subject.examples)))[1]
            return subject.sheet("values", [("prediction", _objects(decisions))])
    found = subject.find(named or subject.spec.label or "*", "columns")
    return subject.sheet("values", [(column, _cells(table, column)) for table, column in found])


def gradients(subject: Subject, entry: Inspection) -> SheetColumns:
    columns = _numbers(subject, entry.columns or [])
    try:
        data = _differentiable(subject)
        slopes = data.gradients()
    except NotApplicable:
        if not columns:
            raise
    else:
        columns[:0] = zip(data.named_outputs()[0], slopes.T, strict=True)
    return subject.sheet("gradients", columns)


def _differentiable(subject: Subject) -> Differentiable:
    if not isinstance(subject.data, Differentiable):
        raise NotApplicable("this task has no row of numbers per example. Name the model's own with `columns`.")
    return subject.data


def _numbers(subject: Subject, names: list[str]) -> list[NamedCells]:
    """A column of equally long lists gives a column per entry."""
    columns: list[NamedCells] = []
    for table, column in subject.find(names, "columns"):
        matrix = table.matrix([column])
        headers = [f"{column}[{index}]" for index in range(matrix.shape[1])] if table.is_list(column) else [column]
        columns += zip(headers, matrix.T, strict=True)
    return columns


def _cells(table: Table, column: str) -> Array:
    """As written. A signed number is marked as a number, so that it is not quoted like a formula."""
    texts = table.texts(column).tolist()
    return _objects([Decimal(text) if text[:1] in "-+" and _SIGNED_NUMBER.fullmatch(text) else text for text in texts])


def _objects(cells: Sequence[object]) -> Array:
    return np.fromiter(cells, object, len(cells))
