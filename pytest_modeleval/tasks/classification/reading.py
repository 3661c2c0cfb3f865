"""From a classifier's columns to arrays of class indexes and outputs."""

import re
from collections.abc import Sequence
from dataclasses import replace
from difflib import get_close_matches

import numpy as np
from pydantic import Field

from pytest_modeleval.core.arrays import Bools, Floats, Ints
from pytest_modeleval.core.errors import InputError, NoExamples, counted, listed, refuse_lack, shown, suggestion
from pytest_modeleval.metrics.sums import Terms
from pytest_modeleval.sources.labels import Labels, canonical, in_order
from pytest_modeleval.sources.matching import check_ids
from pytest_modeleval.spec.model import Section, Texts
from pytest_modeleval.tasks.base import Examples, Inputs
from pytest_modeleval.tasks.class_columns import ClassColumns, as_indexes, check_thresholds, output_columns
from pytest_modeleval.tasks.classes import MAX_CLASSES, Classes, declared_classes
from pytest_modeleval.tasks.classification.data import Classified
from pytest_modeleval.tasks.columns import Outputs, Selected, matched_outputs, only, read_weights, truth_columns

_ROW_SUM_SLACK = 0.01
_PADDING = re.compile(r"(-\d+)?")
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
    declared = declared_classes(inputs.dataset, inputs.folder)
    given = split.labels(column, allow_empty=inputs.format == "image-list" or "" in (options.ignore or ()))
    every_label = _image_labels(given, inputs, column, declared) if inputs.format == "image-list" else given
    truth, rows = every_label, None
    if options.ignore:
        rows = np.flatnonzero(~_is_ignored(truth.names, options.ignore, declared)[truth.codes])
        if not len(rows):
            raise NoExamples(f"{split.name}: `options.ignore` drops every row. Ignore fewer classes.")
        inputs.notes.append(f"`options.ignore` dropped {counted(len(split) - len(rows), 'row')}.")
        split, truth = split.take(rows), Labels.of(truth.codes[rows], truth.names)
    models = _outputs_of(rows, inputs, selected)
    decisions = [_decisions(model) for model in models]
    outputs = [output_columns(model) for model in models]
    classes, settled = _classes(inputs, declared, outputs, truth, decisions)
    positive = None
    if isinstance(options, BinaryOptions):
        classes, positive = _two_classes(classes, options, given, split.name)
    if options.ignore:
        _refuse_unknown_ignored(options.ignore, classes, every_label)
        ignored = np.flatnonzero(_is_ignored(classes.names, options.ignore, declared))
        if positive is not None and positive in ignored:
            raise InputError(f"`options.ignore` drops the positive class, {shown(classes.names[positive])}. Remove it.")
        classes = replace(classes, ignored=frozenset(ignored.tolist()))
    actual = classes.encode(truth, split, column)
    data = []
    for model, decided, numbers in zip(models, decisions, outputs, strict=True):
        labelled = classes.encode(decided[0], model.table, decided[1]) if decided else None
        ordered = _in_class_order(model, numbers, classes, settled, positive) if numbers else None
        threshold = options.threshold if isinstance(options, BinaryOptions) else None
        data.append(Classified(classes, actual, labelled, ordered, model.key, positive, threshold))
    if isinstance(options, BinaryOptions) and options.threshold is not None:
        check_thresholds([options.threshold], models)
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


def _outputs_of(rows: Ints | None, inputs: Inputs, truth: Selected) -> list[Outputs]:
    """Where ids match them up, the rows that are dropped need no predictions."""
    if rows is None:
        return matched_outputs(inputs, truth)
    by_id = all(model.table.id_column and model.spec.match != "position" for model in inputs.models)
    if by_id and inputs.split.id_column:
        check_ids(inputs.split)
        return matched_outputs(replace(inputs, split=inputs.split.take(rows)), truth)
    return [model.take(rows) for model in matched_outputs(inputs, truth)]


def _image_labels(labels: Labels, inputs: Inputs, column: str, declared: Classes | None) -> Labels:
    """An image list gives each image any number of indexes."""
    if "" in labels.names and "" not in (inputs.options.ignore or ()):
        problem = 'so the image cannot be judged. Label it, or drop unlabelled rows with `options: {ignore: ""}`.'
        raise inputs.split.error(labels.rows_with(""), column, problem)
    if several := [name for name in labels.names if name.startswith("[")]:
        problem = "but this task takes one class per image. Keep one, or use `task: multilabel`."
        raise inputs.split.error(labels.rows_with(*several), column, problem)
    return as_indexes(labels, declared, inputs.split, column)


def _refuse_unknown_ignored(ignore: Sequence[str], classes: Classes, truth: Labels) -> None:
    """A misspelt name would drop nothing. Marks of padding, such as -100, need not occur."""
    seen = Classes(truth.names)
    for name in ignore:
        if not _PADDING.fullmatch(name) and classes.find(name) is None and seen.find(name) is None:
            hint = suggestion(name, [*classes.names, *truth.names], "classes")
            problem = f"`options.ignore` names {shown(name)}, which is no class and no label of the truth."
            refuse_lack(problem, f"{hint} Correct it, or remove it.")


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


def _classes(
    inputs: Inputs,
    declared: Classes | None,
    outputs: Sequence[ClassColumns | None],
    truth: Labels,
    decisions: Sequence[tuple[Labels, str] | None],
) -> tuple[Classes, bool]:
    """The declared, else the scored, else the seen classes; and whether their order can be relied on."""
    if declared:
        return declared, True
    if scored := next((numbers for numbers in outputs if numbers and numbers.width > 1), None):
        return Classes(scored.own_classes(truth.names)), scored.settles_order()
    return _seen_classes(inputs, truth, decisions), False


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


def _two_classes(classes: Classes, options: BinaryOptions, truth: Labels, table_name: str) -> tuple[Classes, int]:
    """The classes, completed where the data show only one, and the index of the positive."""
    if len(classes) > 2:
        raise InputError(
            f"{table_name}: the task is binary, but there are {len(classes):,} classes: "
            f"{listed([*map(shown, classes.names)])}. Correct the labels, or use `task: multiclass`."
        )
    usual = next((pair for pair in _USUAL_PAIRS if set(classes.names) <= set(pair)), None)
    if options.positive is None and usual is None:
        if set(classes.indexes) == {"0", "1"} >= set(truth.names) - {""} and not {"0", "1"} & set(classes.names):
            return classes, classes.indexes["1"]
        raise InputError(
            f"{table_name}: the classes are {listed([*map(shown, classes.names)])}. Say which one is positive, as in "
            f"`options: {{positive: {classes.names[-1]}}}`."
        )
    positive = options.positive or (usual[1] if usual else "")
    if len(classes) == 1:
        if not usual and classes.find(positive) is None and get_close_matches(positive, classes.names):
            raise InputError(
                f"`options.positive` is {shown(positive)}, but every row of {table_name} is {shown(classes.names[0])}. "
                "Correct it, or list both in `dataset.classes` if they are two classes."
            )
        other = f"not {classes.names[0]}" if classes.find(positive) == 0 else canonical(positive)
        classes = Classes(list(usual) if usual else in_order([classes.names[0], other]))
    return classes, classes.require(positive, "`options.positive`")


def _in_class_order(
    model: Outputs, columns: ClassColumns, classes: Classes, settled: bool, positive: int | None
) -> Floats:
    if columns.width == 1 and positive is not None:
        names = columns.selected.names
        if names and classes.find(names[0]) == 1 - positive:
            raise InputError(f"{columns.where} matches only the negative class's column. Name the positive class's.")
        return columns.values
    advice = "For one class against another, use `task: binary`."
    if columns.width == 1:
        raise InputError(f"{columns.where} gives 1 number per row, but this task takes one per class. {advice}")
    numbers = columns.in_class_order(classes, settled)
    if model.key == "probabilities":
        totals = np.einsum("ij->i", numbers)
        if len(off := np.flatnonzero(np.abs(totals - 1) > _ROW_SUM_SLACK + 1e-6)):
            raise InputError(
                f"{model.table.place(int(off[0]))}: the probabilities sum to {totals[off[0]]:.4g}, not 1, as in "
                f"{counted(len(off), 'row')} in all. Check for a missing class, or declare them as `scores`."
            )
    return numbers
