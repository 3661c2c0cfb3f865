"""From a multi-label model's columns to marks and outputs in one class order."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import chain
from typing import NamedTuple

import numpy as np
from pydantic import Field

from pytest_modeleval.core.arrays import Floats, owners_of
from pytest_modeleval.core.errors import InputError, counted, listed, shown
from pytest_modeleval.sources.labels import in_order
from pytest_modeleval.spec.model import LOWEST_FIRST
from pytest_modeleval.spec.section import Name, Section, Threshold
from pytest_modeleval.tasks.base import Examples, Schema, row_examples
from pytest_modeleval.tasks.class_columns import (
    ClassColumns,
    given_thresholds,
    in_class_order,
    output_columns,
    unsettled_order,
)
from pytest_modeleval.tasks.class_files import declared_classes
from pytest_modeleval.tasks.classes import MAX_CLASSES, Classes, Coding
from pytest_modeleval.tasks.columns import Outputs, model_outputs, training_weights
from pytest_modeleval.tasks.inputs import Inputs, Survey
from pytest_modeleval.tasks.multilabel.data import Marks, MultilabelData
from pytest_modeleval.tasks.multilabel.labels import (
    TRUTH,
    LabelLayout,
    LayoutFinder,
    read_indicators,
    read_lists,
)
from pytest_modeleval.tasks.objections import refuse_hidden_labels


class MultilabelOptions(Section):
    threshold: Threshold | None = Field(
        None, description="A class is chosen from this probability (default 0.5) or score up; one, or one per class"
    )
    separator: Name | None = Field(None, description="What separates the labels in a cell of text")


class SideSchema(NamedTuple):
    """`order` holds the class of each indicator, and `coding` that of each label."""

    layout: LabelLayout
    order: Sequence[int]
    coding: Coding


class ModelLayout(NamedTuple):
    decisions: SideSchema | None
    numbers: ClassColumns | None
    order: Sequence[int]
    thresholds: Floats | None


@dataclass(frozen=True)
class MultilabelSchema(Schema):
    declared: Classes | None
    truth: SideSchema
    models: Sequence[ModelLayout]


def resolve_layouts(survey: Survey) -> MultilabelSchema:
    inputs = survey.inputs
    outputs = model_outputs(inputs)
    declared = declared_classes(inputs.dataset, inputs.folder)
    numbers = output_columns(survey)
    scored = next(filter(None, numbers), None)
    known = declared.names if declared else (scored and scored.selected.names) or []
    width = len(declared) if declared else scored.width if scored else None
    truth = LayoutFinder(survey, declared, known, width).find(TRUTH, "dataset.label")
    refuse_hidden_labels(inputs.split, truth.labels)
    if truth.columns:
        known = known or next(iter(truth.columns.spellings()), [])
        width = width or truth.columns.width
    else:
        known = known or in_order(truth.labels)
        width = width or (len(known) if len(known) > 2 else None)
    finder = LayoutFinder(survey, declared, known, width)
    decisions = [
        finder.find(index, f"{model.role}.label") if model.decisions else None for index, model in enumerate(outputs)
    ]
    classes, is_settled = (declared, True) if declared else _classes(inputs, truth, numbers, decisions)

    def order_of(columns: ClassColumns | None) -> list[int]:
        return columns.class_order(classes, is_settled) if columns else []

    def resolved(layout: LabelLayout) -> SideSchema:
        return SideSchema(layout, order_of(layout.columns), classes.coding(layout.labels))

    models = []
    for model, own, columns, threshold in zip(outputs, decisions, numbers, given_thresholds(inputs), strict=True):
        thresholds = _thresholds(*threshold, model, classes, is_settled)
        models.append(ModelLayout(resolved(own) if own else None, columns, order_of(columns), thresholds))
    return MultilabelSchema(declared, resolved(truth), models, classes=classes)


def read_examples(inputs: Inputs, schema: MultilabelSchema) -> Examples[MultilabelData]:
    classes = schema.classes
    assert classes is not None

    def marks(side: SideSchema) -> Marks:
        layout = side.layout
        if layout.columns:
            return Marks.of_mask(in_class_order(read_indicators(inputs, layout, layout.columns), side.order))
        entries, column, labels, lengths = read_lists(inputs, layout.side, layout.separator, schema.declared)
        indexes = side.coding.encode(labels, entries, column)
        return Marks.of_pairs(owners_of(lengths), indexes, len(lengths), len(classes))

    truth = marks(schema.truth)
    outputs = model_outputs(inputs)
    models = []
    for model, (decisions, columns, order, thresholds) in zip(outputs, schema.models, strict=True):
        numbers = in_class_order(model.matrix(columns.fetch_order(), columns.width), order) if columns else None
        models.append(MultilabelData(classes, truth, decisions and marks(decisions), numbers, model.kind, thresholds))
    return row_examples(inputs, outputs, models, lambda: truth.digests(classes), truth.terms)


def label_shares(splits: Sequence[Inputs], schema: MultilabelSchema) -> Floats:
    """Of the rows of these splits that have each class. Half an example keeps a share from 0 and 1."""
    classes = schema.classes
    assert classes is not None
    layout = schema.truth.layout
    totals = np.zeros(len(classes))
    weights = list(map(training_weights, splits))
    for inputs, own in zip(splits, weights, strict=True):
        if layout.columns:
            for column in layout.columns.selected.columns:
                if column not in inputs.split.cells:
                    raise InputError(
                        f"{inputs.split.name} has no column {shown(column)} to learn a constant from. Add it."
                    )
            totals += own @ in_class_order(read_indicators(inputs, layout, layout.columns), schema.truth.order)
            continue
        _, _, labels, lengths = read_lists(inputs, TRUTH, layout.separator, schema.declared)
        amounts = np.bincount(labels.codes, own[owners_of(lengths)], len(labels.names))
        for name, amount in zip(labels.names, amounts.tolist(), strict=True):
            if (index := classes.find(name)) is not None:
                totals[index] += amount
    half = 0.5 / sum(map(len, weights))
    return np.clip(totals / sum(own.sum() for own in weights), half, 1 - half)


def _classes(
    inputs: Inputs, truth: LabelLayout, numbers: Sequence[ClassColumns | None], decisions: Sequence[LabelLayout | None]
) -> tuple[Classes, bool]:
    """Those of the first side with a column for each, else those seen; and whether their order can be relied on."""
    others = list(filter(None, [*numbers, *(layout.columns for layout in decisions if layout)]))
    if truth.columns:
        headed = next((side for side in (truth.columns, *others) if side.spellings()), truth.columns)
        patterns = (side.selected.names for side in others)
        names = next(filter(None, patterns), []) if headed.selected.names is None else []
        return Classes(headed.own_classes(names)), headed.settles_order()
    if others:
        return Classes(others[0].own_classes(list(truth.labels))), others[0].settles_order()
    seen = Classes.seen_in(truth.labels)
    predicted = [in_order(layout.labels) if layout else [] for layout in decisions]
    for model, names in zip(inputs.models, predicted, strict=True):
        if len(seen) and len(seen) + len(names) > 2 and names and all(seen.find(name) is None for name in names):
            raise InputError(
                f"{model.table.name} predicts {listed([*map(shown, names)], 4)}, but the classes in "
                f"{inputs.split.name} are {listed([*map(shown, seen.names)], 4)}. List `dataset.classes` in order if "
                "one side holds indexes, and set `options.separator` if a cell holds several labels."
            )
    classes = Classes.seen_in(seen.names, chain.from_iterable(predicted))
    if not len(seen) or len(classes) > MAX_CLASSES:
        raise InputError(
            f"{inputs.split.name} and the predictions have {counted(len(classes), 'different label')}, "
            f"{len(seen):,} in the truth, where 1 to {MAX_CLASSES:,} are expected. Check `dataset.label` and "
            "`options.separator`."
        )
    return classes, False


def _thresholds(key: str, given: Threshold | None, model: Outputs, classes: Classes, settled: bool) -> Floats | None:
    """None for scores, which have no default."""
    thresholds = np.full(len(classes), 0.5)
    if given is None:
        return None if model.kind == "scores" else thresholds
    if isinstance(given, dict):
        named = {classes.require(name, key): value for name, value in given.items()}
        if len(named) < len(given):
            raise InputError(f"{key} names a class twice. Give each one threshold.")
        if len(named) < len(classes) and model.kind == "scores":
            missing = [shown(name) for index, name in enumerate(classes.names) if index not in named]
            raise InputError(f"{key} lacks {listed(missing)}, and `{model.key}` have no default. Add them.")
        thresholds[list(named)] = list(named.values())
    elif isinstance(given, list) and len(given) != len(classes):
        raise InputError(
            f"{key} lists {counted(len(given), 'number')} for {counted(len(classes), 'class')} "
            f"({listed(classes.names)}). Give one per class, or one for all."
        )
    elif isinstance(given, list) and not settled:
        raise unsettled_order(key, classes)
    else:
        thresholds[:] = given
    return -thresholds if model.key in LOWEST_FIRST else thresholds
