"""From a classifier's columns to arrays of class indexes and outputs."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from pydantic import Field

from pytest_modeleval.arrays import Bools, Floats
from pytest_modeleval.errors import InputError, counted, listed, shown
from pytest_modeleval.metrics.sums import Terms
from pytest_modeleval.sources.labels import Labels, canonical, in_order
from pytest_modeleval.spec.model import Section, Texts
from pytest_modeleval.tasks.base import Examples, Inputs
from pytest_modeleval.tasks.classes import MAX_CLASSES, Classes, declared_classes
from pytest_modeleval.tasks.classification.data import Classified
from pytest_modeleval.tasks.columns import Outputs, matched_outputs, only, read_weights, truth_columns

_ROW_SUM_SLACK = 0.01
# Each pair is (negative, positive).
_USUAL_PAIRS = (("0", "1"), ("-1", "1"), ("false", "true"))


class MulticlassOptions(Section):
    ignore: Texts | None = Field(None, description="Drop the rows whose truth is one of these classes")


class BinaryOptions(MulticlassOptions):
    positive: str | None = Field(None, description="Needed unless labels are 0/1, -1/1 or false/true")
    threshold: float | None = Field(None, description="Positive from this probability (default 0.5) or score up")


def read_examples(inputs: Inputs) -> Examples[Classified]:
    split, options = inputs.split, inputs.options
    selected = truth_columns(split, inputs.dataset)
    column = only(selected, "dataset.label")
    models = matched_outputs(inputs, selected)
    declared = declared_classes(inputs.dataset, inputs.folder)
    truth, rows = split.labels(column), None
    if options.ignore:
        rows = np.flatnonzero(~_is_ignored(truth.names, options.ignore, declared)[truth.codes])
        if not len(rows):
            raise InputError(f"{split.name}: `options.ignore` drops every row. Ignore fewer classes.")
        inputs.notes.append(f"`options.ignore` dropped {counted(len(split) - len(rows), 'row')}.")
        split, models = split.take(rows), [model.take(rows) for model in models]
        truth = split.labels(column)
    decisions = [_decisions(model) for model in models]
    outputs = [model.matrix(_in_name_order(model)) if model.numeric else None for model in models]
    classes = declared or _scored_classes(models, outputs, truth) or _seen_classes(inputs, truth, decisions)
    positive = None
    if isinstance(options, BinaryOptions):
        classes, positive = _two_classes(classes, options, split.name)
    if options.ignore:
        ignored = np.flatnonzero(_is_ignored(classes.names, options.ignore, declared))
        classes = replace(classes, ignored=frozenset(ignored.tolist()))
    actual = classes.encode(truth, split, column)
    data = []
    for model, decided, numbers in zip(models, decisions, outputs, strict=True):
        labelled = classes.encode(decided[0], model.table, decided[1]) if decided else None
        ordered = None if numbers is None else _in_class_order(model, numbers, classes, positive)
        data.append(Classified(classes, actual, labelled, ordered, model.key, positive, _threshold(options, model)))
    if (
        all(model.key is None or model.spec.label for model in models)
        and getattr(options, "threshold", None) is not None
    ):
        raise InputError("`options.threshold` has no effect, since the predictions give a `label`. Remove one of them.")
    return Examples(
        split,
        data,
        lambda: classes.digests()[actual],
        read_weights(split, inputs.dataset),
        classes,
        Terms(column=actual, width=len(classes)),
        [None if model.in_split else model.table for model in models],
        rows,
    )


def _is_ignored(names: Sequence[str], ignore: Sequence[str], declared: Classes | None) -> Bools:
    """An ignored label, such as -100 or `unsure`, need not be a class."""
    known = declared or Classes(list(names))
    indexes = {known.find(name) for name in ignore} - {None}
    spellings = set(map(canonical, ignore))
    return np.array([name in spellings or known.find(name) in indexes for name in names], bool)


def _decisions(model: Outputs) -> tuple[Labels, str] | None:
    if model.decisions is None:
        return None
    column = only(model.decisions, f"{model.role}.label")
    if model.table.is_list(column) and model.table.is_array and model.table.kind(column) == "text":
        raise InputError(f'{model.table.name} holds a list per row. Say what they are, as in `probabilities: "*"`.')
    return model.table.labels(column), column


def _in_name_order(model: Outputs) -> list[str]:
    """A pattern's columns are fetched in the order that their classes will most likely have, to save a copy."""
    assert model.numeric is not None
    if model.numeric.names is None:
        return model.numeric.columns
    by_name = dict(zip(model.numeric.names, model.numeric.columns, strict=True))
    if len(by_name) < len(model.numeric.columns):
        raise InputError(f"{model.table.name}: two columns of `{model.key}` name the same class. Remove one.")
    return [by_name[name] for name in in_order(by_name)]


def _scored_classes(models: Sequence[Outputs], outputs: Sequence[Floats | None], truth: Labels) -> Classes | None:
    """The classes of the first model with a column for each, spelt as in the truth."""
    for model, numbers in zip(models, outputs, strict=True):
        if model.numeric is None or numbers is None or numbers.shape[1] == 1:
            continue
        names = model.numeric.names
        if names is None:
            headers = Classes([canonical(column) for column in model.numeric.columns])
            by_header = len(headers) > 1 and all(headers.find(name) is not None for name in truth.names)
            names = headers.names if by_header else [str(index) for index in range(numbers.shape[1])]
        else:
            names = in_order(names)
        seen = Classes.seen_in(truth.names)
        spelt = [name if (index := seen.find(name)) is None else seen.names[index] for name in names]
        return Classes(spelt if len(set(spelt)) == len(spelt) else names)
    return None


def _seen_classes(inputs: Inputs, truth: Labels, decisions: Sequence[tuple[Labels, str] | None]) -> Classes:
    seen, name = Classes.seen_in(truth.names), inputs.split.name
    if len(seen) > MAX_CLASSES:
        raise InputError(
            f"{name} has {len(seen):,} different labels, and the limit is {MAX_CLASSES:,} classes. Check that "
            "`dataset.label` is not an id column; for numbers, use `task: regression`."
        )
    predicted: set[str] = set()
    for model, decided in zip(inputs.models, decisions, strict=True):
        names = decided[0].names if decided else []
        strangers = [label for label in names if seen.find(label) is None]
        fractions = [label for label in strangers if "." in label and label.replace(".", "", 1).lstrip("-").isdigit()]
        if (names and len(strangers) == len(names) and len(seen) + len(names) > 2) or len(fractions) > len(seen):
            raise InputError(
                f"{model.table.name} predicts {listed([*map(shown, strangers)], 4)}, but the classes in {name} are "
                f"{listed([*map(shown, seen.names)], 4)}. Check `dataset.label`; list `dataset.classes` in order if "
                "one side holds indexes; and name probabilities under `probabilities`."
            )
        if len(strangers) > MAX_CLASSES:
            raise InputError(f"{model.table.name} predicts {len(names):,} different labels. Check its `label` column.")
        if respelt := [label for label in names if label not in seen.names and seen.find(label) is not None]:
            inputs.notes.append(f"{model.table.name} spells classes otherwise than the truth: {listed(respelt)}.")
        predicted.update(strangers)
    return Classes.seen_in(seen.names, predicted)


def _two_classes(classes: Classes, options: BinaryOptions, table_name: str) -> tuple[Classes, int]:
    """The classes, completed where the data show only one, and the index of the positive."""
    if len(classes) > 2:
        raise InputError(
            f"{table_name}: the task is binary, but there are {len(classes):,} classes: "
            f"{listed([*map(shown, classes.names)])}. Correct the labels, or use `task: multiclass`."
        )
    usual = next((pair for pair in _USUAL_PAIRS if set(classes.names) <= set(pair)), None)
    if options.positive is None and usual is None:
        raise InputError(
            f"{table_name}: the classes are {listed([*map(shown, classes.names)])}. Say which one is positive, as in "
            f"`options: {{positive: {classes.names[-1]}}}`."
        )
    positive = options.positive or (usual[1] if usual else "")
    if len(classes) == 1:
        other = f"not {classes.names[0]}" if classes.find(positive) == 0 else canonical(positive)
        classes = Classes(list(usual) if usual else in_order([classes.names[0], other]))
    return classes, classes.require(positive, "`options.positive`")


def _threshold(options: MulticlassOptions, model: Outputs) -> float | None:
    threshold = options.threshold if isinstance(options, BinaryOptions) else None
    if threshold is not None and model.key in ("probabilities", "logits") and not 0 <= threshold <= 1:
        raise InputError(
            f"`options.threshold` is {threshold:g}, but with `{model.key}` it is a probability. Use 0 to 1."
        )
    return threshold


def _in_class_order(model: Outputs, numbers: Floats, classes: Classes, positive: int | None) -> Floats:
    assert model.numeric is not None
    where = f"{model.table.name}: `{model.role}.{model.key}`"
    names = model.numeric.names and in_order(model.numeric.names)
    if numbers.shape[1] == 1 and positive is not None:
        if names and classes.find(names[0]) == 1 - positive:
            raise InputError(f"{where} matches only the negative class's column. Name the positive class's column.")
        return numbers
    if numbers.shape[1] != len(classes) or len(classes) == 1:
        raise InputError(
            f"{where} gives {counted(numbers.shape[1], 'number')} per row for {counted(len(classes), 'class')} "
            f"({listed(classes.names)}). Give one per class, or use `task: binary` for one class against another."
        )
    if names:
        order = [classes.require(name, f"{where} matches a column that") for name in names]
        if len(set(order)) < len(order):
            raise InputError(f"{where} matches two columns for one class. Narrow the pattern.")
        numbers = numbers if order == sorted(order) else numbers.T[np.argsort(order)].T
    if model.key == "probabilities":
        totals = np.einsum("ij->i", numbers)
        if len(off := np.flatnonzero(np.abs(totals - 1) > _ROW_SUM_SLACK + 1e-6)):
            raise InputError(
                f"{model.table.place(int(off[0]))}: the probabilities sum to {totals[off[0]]:.4g}, not 1, as in "
                f"{counted(len(off), 'row')} in all. Check for a missing class, or declare them as `scores`."
            )
    return numbers
