"""Which classes a classifier has, in which order, and which rows are judged."""

import re
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import replace
from difflib import get_close_matches
from typing import NamedTuple

import numpy as np

from pytest_modeleval.core.arrays import Bools
from pytest_modeleval.core.errors import InputError, counted, listed, shown, suggestion
from pytest_modeleval.sources.labels import in_order
from pytest_modeleval.sources.matching import check_ids
from pytest_modeleval.sources.values.text import canonical
from pytest_modeleval.spec.model import LOWEST_FIRST
from pytest_modeleval.spec.section import Threshold
from pytest_modeleval.tasks.class_columns import ClassColumns, given_thresholds, output_columns
from pytest_modeleval.tasks.class_files import declared_classes
from pytest_modeleval.tasks.classes import MAX_CLASSES, Classes
from pytest_modeleval.tasks.classification.options import BinaryOptions
from pytest_modeleval.tasks.classification.reading import ClassificationSchema, ModelSchema, decided_labels, true_labels
from pytest_modeleval.tasks.columns import Outputs, matches_by_id, model_outputs
from pytest_modeleval.tasks.inputs import Inputs, Survey
from pytest_modeleval.tasks.objections import refuse_hidden_labels

_PADDING = re.compile(r"(-\d+)?")
# Each pair is (negative, positive).
USUAL_PAIRS = (("0", "1"), ("-1", "1"), ("false", "true"))


class _Seen(NamedTuple):
    """How often each label occurs in the truth, and in the decisions of each model that gives any."""

    truth: Counter[str]
    decisions: list[Counter[str] | None]


def without_ignored(inputs: Inputs, notes: list[str]) -> Inputs:
    """Where ids match them up, the rows that are dropped need no predictions."""
    split = inputs.split
    declared = declared_classes(inputs.dataset, inputs.folder)
    truth = true_labels(inputs, declared, declared.written if declared else frozenset())
    rows = np.flatnonzero(~_is_ignored(truth.names, inputs.options.ignore, declared)[truth.codes])
    if not len(rows):
        raise InputError(f"{split.name}: `options.ignore` drops every row. Ignore fewer classes.")
    notes.append(f"`options.ignore` dropped {counted(len(split) - len(rows), 'row')}.")
    check_ids(split)
    models = [
        model if matches_by_id(split, model) else replace(model, table=model.table.take(rows))
        for model in inputs.models
    ]
    return replace(inputs, split=split.take(rows), models=models, original=inputs)


def resolve_classes(survey: Survey) -> ClassificationSchema:
    inputs = survey.inputs
    options = inputs.options
    declared = declared_classes(inputs.dataset, inputs.folder)
    numbers = output_columns(survey)
    scored = next((columns for columns in numbers if columns and columns.width > 1), None)
    named = declared or Classes((scored and scored.selected.names) or [])
    seen = survey.gather(_labels_seen, declared, named.written)
    refuse_hidden_labels(inputs.split, seen.truth)
    is_settled = bool(declared or (scored and scored.settles_order()))
    classes = declared or (Classes(scored.own_classes(list(seen.truth))) if scored else _seen_classes(survey, seen))
    outputs = model_outputs(inputs)
    positive = None
    thresholds: list[float | None] = [None] * len(outputs)
    if isinstance(options, BinaryOptions):
        as_given = ("0", "1") if inputs.format.labels_are_indexes else seen.truth
        classes, positive = _two_classes(classes, options, as_given, inputs.split.name)
        thresholds = [_threshold(*given, model) for given, model in zip(given_thresholds(inputs), outputs, strict=True)]
    if inputs.original:
        every_label = true_labels(inputs.original, declared, classes.written).names
        classes = _with_ignored(classes, options.ignore, every_label, declared)
        if positive in classes.ignored:
            raise InputError(f"`options.ignore` drops the positive class, {shown(classes.names[positive])}. Remove it.")
    models = []
    for model, decided, columns, threshold in zip(outputs, seen.decisions, numbers, thresholds, strict=True):
        is_per_class = not model.spec.label_probability
        order = _class_order(columns, classes, is_settled, positive) if columns and is_per_class else []
        models.append(ModelSchema(None if decided is None else classes.coding(decided), columns, order, threshold))
    return ClassificationSchema(declared, classes.coding(seen.truth), models, classes=classes, positive=positive)


def _threshold(key: str, given: Threshold | None, model: Outputs) -> float | None:
    if isinstance(given, list | dict):
        raise InputError(f"{key} has a value per class, but a binary model has one. Give the positive class's.")
    return -given if given is not None and model.key in LOWEST_FIRST else given


def _labels_seen(inputs: Inputs, declared: Classes | None, written: frozenset[str]) -> _Seen:
    truth = true_labels(inputs, declared, written).counts()
    decisions = [decided_labels(model, written) for model in model_outputs(inputs)]
    return _Seen(truth, [labels.counts() if labels else None for labels in decisions])


def _with_ignored(classes: Classes, ignore: Sequence[str], labels: list[str], declared: Classes | None) -> Classes:
    """A misspelt name would drop nothing. Marks of padding, such as -100, need not occur."""
    seen = Classes(labels)
    for name in ignore:
        if not _PADDING.fullmatch(name) and classes.find(name) is None and seen.find(name) is None:
            raise InputError(
                f"`options.ignore` names {shown(name)}, which is no class and no label of the truth. "
                f"{suggestion(name, [*classes.names, *labels], 'classes')} Correct it, or remove it."
            )
    return replace(classes, ignored=frozenset(np.flatnonzero(_is_ignored(classes.names, ignore, declared)).tolist()))


def _is_ignored(names: Sequence[str], ignore: Sequence[str], declared: Classes | None) -> Bools:
    """An ignored label, such as -100 or `unsure`, need not be a class."""
    known = declared or Classes(list(names))
    indexes = {known.find(name) for name in ignore} - {None}
    spellings = {canonical(name) for name in ignore if name not in known.written}
    return np.array([name in spellings or known.find(name) in indexes for name in names], bool)


def _seen_classes(survey: Survey, labels: _Seen) -> Classes:
    seen = Classes.seen_in(labels.truth)
    known = set(seen.names)
    name = survey.inputs.split.name
    if len(seen) > MAX_CLASSES:
        raise InputError(
            f"{name} has {len(seen):,} different labels, and the limit is {MAX_CLASSES:,} classes. Check that "
            "`dataset.label` is not an id column; for numbers, use `task: regression`."
        )
    predicted: set[str] = set()
    for model, decided in zip(survey.inputs.models, labels.decisions, strict=True):
        names = in_order(decided or ())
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
        if respelt := [label for label in names if label not in known and seen.find(label) is not None]:
            survey.notes.append(f"{model.table.name} spells classes otherwise than the truth: {listed(respelt)}.")
        predicted.update(strangers)
    return Classes.seen_in(seen.names, predicted)


def _two_classes(
    classes: Classes, options: BinaryOptions, truth: Collection[str], table_name: str
) -> tuple[Classes, int]:
    """The classes, completed where the data show only one, and the index of the positive."""
    if len(classes) > 2:
        raise InputError(
            f"{table_name}: the task is binary, but there are {len(classes):,} classes: "
            f"{listed([*map(shown, classes.names)])}. Correct the labels, or use `task: multiclass`."
        )
    usual = next((pair for pair in USUAL_PAIRS if set(classes.names) <= set(pair)), None)
    if options.positive is None and usual is None:
        if set(classes.indexes) == {"0", "1"} >= set(truth) - {""} and not {"0", "1"} & set(classes.names):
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


def _class_order(columns: ClassColumns, classes: Classes, is_settled: bool, positive: int | None) -> list[int]:
    if columns.width != 1:
        return columns.class_order(classes, is_settled)
    if positive is None:
        raise InputError(
            f"{columns.where} gives 1 number per row, but this task takes one per class. For one class against "
            "another, use `task: binary`."
        )
    if columns.selected.names and classes.find(columns.selected.names[0]) == 1 - positive:
        raise InputError(f"{columns.where} matches only the negative class's column. Name the positive class's.")
    return [positive]
