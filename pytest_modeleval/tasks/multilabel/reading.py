"""From a multi-label model's columns to marks and outputs in one class order."""

import math
from collections.abc import Sequence
from typing import Annotated, Any

import numpy as np
from pydantic import BeforeValidator, Field

from pytest_modeleval.core.arrays import Floats
from pytest_modeleval.core.errors import InputError, counted, listed, shown
from pytest_modeleval.spec.model import Name, Section
from pytest_modeleval.tasks.base import Examples, Inputs
from pytest_modeleval.tasks.class_columns import ClassColumns, check_thresholds, output_columns, unsettled_order
from pytest_modeleval.tasks.classes import MAX_CLASSES, Classes, declared_classes
from pytest_modeleval.tasks.columns import Outputs, matched_outputs, only, read_weights, truth_columns
from pytest_modeleval.tasks.multilabel.data import Labelled, Marks
from pytest_modeleval.tasks.multilabel.labels import LabelReader, Lists, image_labels

Side = ClassColumns | Lists
Threshold = float | list[float] | dict[str, float]


def _numbers_only(value: Any) -> Any:
    """One message, where pydantic would give one for each form."""
    value = value.tolist() if isinstance(value, np.ndarray) else value
    for entry in value.values() if isinstance(value, dict) else value if isinstance(value, list) else [value]:
        try:
            finite = math.isfinite(float(entry))
        except (TypeError, ValueError):
            finite = False
        if not finite:
            raise ValueError(f"options.threshold holds {shown(entry)}. Give a number, or one per class: {{cat: 0.3}}.")
    return value


class MultilabelOptions(Section):
    threshold: Annotated[Threshold | None, BeforeValidator(_numbers_only)] = Field(
        None, description="A class is chosen from this probability (default 0.5) or score up; one, or one per class"
    )
    separator: Name | None = Field(None, description="What separates the labels in a cell of text")


def read_examples(inputs: Inputs) -> Examples[Labelled]:
    split, options = inputs.split, inputs.options
    selected = truth_columns(split, inputs.dataset)
    models = matched_outputs(inputs, selected)
    declared = declared_classes(inputs.dataset, inputs.folder)
    outputs = [output_columns(model) for model in models]
    scored = next(filter(None, outputs), None)
    known = declared.names if declared else (scored and scored.selected.names) or []
    width = len(declared) if declared else scored.width if scored else None
    truth: Side
    if inputs.format == "image-list":
        truth = image_labels(split, only(selected, "dataset.label"), declared)
    else:
        truth = LabelReader(options.separator, known, width, inputs.notes).read(split, selected, "dataset.label")
    if isinstance(truth, ClassColumns):
        known, width = known or next(iter(truth.spellings()), []), width or truth.width
    else:
        known = known or truth.labels.names
        width = width or (len(known) if len(known) > 2 else None)
    reader = LabelReader(options.separator, known, width, inputs.notes)
    decisions = [_decisions(model, reader, declared) for model in models]
    classes, settled = (declared, True) if declared else _classes(truth, [*outputs, *decisions], split.name)

    def marks(side: Side) -> Marks:
        return side.marks(classes) if isinstance(side, Lists) else Marks.of_mask(side.in_class_order(classes, settled))

    actual = marks(truth)
    thresholds = _thresholds(options.threshold, models, classes, settled)
    data = [
        Labelled(
            classes,
            actual,
            marks(decided) if decided else None,
            numbers.in_class_order(classes, settled) if numbers else None,
            model.key,
            None if model.key == "scores" and options.threshold is None else thresholds,
        )
        for model, decided, numbers in zip(models, decisions, outputs, strict=True)
    ]
    sources = [None if model.in_split else model.table for model in models]
    weights = read_weights(split, inputs.dataset)
    return Examples(split, data, lambda: actual.digests(classes), weights, classes, actual.terms, sources)


def _decisions(model: Outputs, reader: LabelReader, declared: Classes | None) -> Side | None:
    if model.decisions is None:
        return None
    if model.spec.format == "image-list":
        return image_labels(model.table, only(model.decisions, f"{model.role}.label"), declared)
    return reader.read(model.table, model.decisions, f"{model.role}.label")


def _classes(truth: Side, others: Sequence[Side | None], split_name: str) -> tuple[Classes, bool]:
    """Those of the first side with a column for each, else those seen; and whether their order can be relied on."""
    if isinstance(truth, ClassColumns):
        headed = next((side for side in (truth, *others) if isinstance(side, ClassColumns) and side.spellings()), truth)
        patterns = (side.selected.names for side in others if isinstance(side, ClassColumns))
        names = next(filter(None, patterns), []) if headed.selected.names is None else []
        return Classes(headed.own_classes(names)), headed.settles_order()
    if scored := next((side for side in others if isinstance(side, ClassColumns)), None):
        return Classes(scored.own_classes(truth.labels.names)), scored.settles_order()
    seen = Classes.seen_in(truth.labels.names)
    predicted = [side for side in others if isinstance(side, Lists)]
    for side in predicted:
        names = side.labels.names
        if len(seen) and len(seen) + len(names) > 2 and names and all(seen.find(name) is None for name in names):
            raise InputError(
                f"{side.entries.name} predicts {listed([*map(shown, names)], 4)}, but the classes in {split_name} are "
                f"{listed([*map(shown, seen.names)], 4)}. List `dataset.classes` in order if one side holds indexes, "
                "and set `options.separator` if a cell holds several labels."
            )
    classes = Classes.seen_in(seen.names, (name for side in predicted for name in side.labels.names))
    if not len(seen) or len(classes) > MAX_CLASSES:
        raise InputError(
            f"{split_name} and the predictions have {counted(len(classes), 'different label')}, {len(seen):,} in the "
            f"truth, where 1 to {MAX_CLASSES:,} are expected. Check `dataset.label` and `options.separator`."
        )
    return classes, False


def _thresholds(given: Threshold | None, models: Sequence[Outputs], classes: Classes, settled: bool) -> Floats:
    thresholds = np.full(len(classes), 0.5)
    if isinstance(given, dict):
        named = {classes.require(name, "`options.threshold`"): value for name, value in given.items()}
        if len(named) < len(given):
            raise InputError("`options.threshold` names a class twice. Give each one threshold.")
        if len(named) < len(classes) and any(model.key == "scores" and not model.spec.label for model in models):
            missing = [shown(name) for index, name in enumerate(classes.names) if index not in named]
            raise InputError(f"`options.threshold` lacks {listed(missing)}, and `scores` have no default. Add them.")
        thresholds[list(named)] = list(named.values())
    elif isinstance(given, list) and len(given) != len(classes):
        raise InputError(
            f"`options.threshold` lists {counted(len(given), 'number')} for {counted(len(classes), 'class')} "
            f"({listed(classes.names)}). Give one per class, or one for all."
        )
    elif isinstance(given, list) and not settled:
        raise unsettled_order("`options.threshold`", classes)
    elif given is not None:
        thresholds[:] = given
    if given is not None:
        check_thresholds(thresholds.tolist(), models)
    return thresholds
