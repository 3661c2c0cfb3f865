"""From a classifier's columns to arrays of class indexes and outputs."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from pytest_modeleval.core.arrays import Bools, Floats, Hashes, mix
from pytest_modeleval.core.errors import InputError, listed, shown
from pytest_modeleval.core.notes import Note, RowsError
from pytest_modeleval.metrics.sums import Terms
from pytest_modeleval.sources.digests import number_digests
from pytest_modeleval.sources.labels import Labels
from pytest_modeleval.sources.values.lists import is_written_list
from pytest_modeleval.tasks.base import Examples, Schema, row_examples
from pytest_modeleval.tasks.class_columns import ClassColumns, as_indexes, in_class_order
from pytest_modeleval.tasks.classes import Classes, Coding
from pytest_modeleval.tasks.classification.agreement import Agreement
from pytest_modeleval.tasks.classification.data import ClassificationData
from pytest_modeleval.tasks.columns import Outputs, model_outputs, training_weights, truth_column
from pytest_modeleval.tasks.further_columns import amounts_in
from pytest_modeleval.tasks.inputs import Inputs

_ROW_SUM_SLACK = 0.01


class ModelSchema(NamedTuple):
    """`coding` is for a model's own decisions. `order` holds the class of each of its `numbers`."""

    coding: Coding | None
    numbers: ClassColumns | None
    order: Sequence[int]
    threshold: float | None


@dataclass(frozen=True)
class ClassificationSchema(Schema):
    declared: Classes | None
    truth: Coding
    models: Sequence[ModelSchema]


def true_labels(inputs: Inputs, declared: Classes | None, written: frozenset[str]) -> Labels:
    split = inputs.split
    column = truth_column(inputs)
    may_be_empty = "" in (inputs.options.ignore or ())
    if not inputs.format.labels_are_indexes:
        return split.labels(column, may_be_empty, written)
    labels = split.labels(column, True, frozenset())
    if "" in labels.names and not may_be_empty:
        problem = 'so the image cannot be judged. Label it, or drop unlabelled rows with `options: {ignore: ""}`.'
        raise split.error(labels.rows_with(""), column, problem)
    if several := list(filter(is_written_list, labels.names)):
        problem = "but this task takes one class per image. Keep one, or use `task: multilabel`."
        raise split.error(labels.rows_with(*several), column, problem)
    return as_indexes(labels, declared, split, column)


def decided_labels(model: Outputs, written: frozenset[str]) -> Labels | None:
    if (column := model.decision_column) is None:
        return None
    source = model.source
    if source.is_array and source.kind(column) == "text" and source.is_list(column):
        raise InputError(f'{source.name} holds a list per row. Say what they are, as in `probabilities: "*"`.')
    return model.table.labels(column, False, written)


def read_examples(inputs: Inputs, schema: ClassificationSchema) -> Examples[ClassificationData]:
    classes = schema.classes
    assert classes is not None
    labels = true_labels(inputs, schema.declared, classes.written)
    truth = schema.truth.encode(labels, inputs.split, truth_column(inputs))
    outputs = model_outputs(inputs)
    costs = _costs(inputs, truth == schema.positive) if schema.positive is not None and inputs.options.costs else None
    models = []
    objections = []
    for model, own in zip(outputs, schema.models, strict=True):
        decided = decided_labels(model, classes.written)
        data = ClassificationData(classes, truth, positive=schema.positive, threshold=own.threshold, costs=costs)
        if own.coding and decided:
            data = replace(data, labelled=own.coding.encode(decided, model.table, str(model.decision_column)))
        if own.numbers and model.spec.label_probability:
            data = data.with_label_probability(model.matrix(own.numbers.selected.columns, 1)[:, 0])
        elif own.numbers:
            data = replace(data, outputs=_numbers(model, own.numbers, own.order), kind=model.kind)
            if decided and model.kind == "probabilities" and own.numbers.width == 1:
                column = own.numbers.selected.columns[0]
                objections.append(Agreement.of(model, column, data.positive_score, data.decision == schema.positive))
        models.append(data)
    support = Terms(column=truth, width=len(classes))

    def digests() -> Hashes:
        own = classes.digests()[truth]
        return own if costs is None else mix(own, *map(number_digests, costs))

    return row_examples(inputs, outputs, models, digests, support, objections=objections)


def _costs(inputs: Inputs, is_positive: Bools) -> tuple[Floats, Floats]:
    costs = {
        outcome: amounts_in(inputs.split, cost, f"`options.costs.{outcome}`") if isinstance(cost, str) else cost
        for outcome, cost in inputs.options.costs
    }
    return (
        np.where(is_positive, costs["false_negative"], costs["true_negative"]),
        np.where(is_positive, costs["true_positive"], costs["false_positive"]),
    )


def _numbers(model: Outputs, columns: ClassColumns, order: Sequence[int]) -> Floats:
    numbers = in_class_order(model.matrix(columns.fetch_order(), columns.width), order)
    if model.key == "probabilities" and columns.width > 1:
        totals = np.einsum("ij->i", numbers)
        if len(off := np.flatnonzero(np.abs(totals - 1) > _ROW_SUM_SLACK + 1e-6)):
            first = f"{model.table.place(int(off[0]))}: the probabilities sum to {totals[off[0]]:.4g}, not 1"
            text = "{first}, as in {count} in all. Check for a missing class, or declare them as `scores`."
            raise RowsError(Note(text, len(off), "row", model.table.first_ids(off, 1), {"first": first}), (model.role,))
    return numbers


def class_shares(splits: Sequence[Inputs], schema: ClassificationSchema) -> Floats:
    """In the truth of these splits. A label that is no class of the evaluation, or is ignored, does not count."""
    classes = schema.classes
    assert classes is not None
    totals = np.zeros(len(classes))
    rows = 0
    for inputs in splits:
        labels = true_labels(inputs, schema.declared, classes.written)
        amounts = np.bincount(labels.codes, training_weights(inputs), len(labels.names))
        for name, amount in zip(labels.names, amounts.tolist(), strict=True):
            if (index := classes.find(name)) is not None and index not in classes.ignored:
                totals[index] += amount
        rows += len(inputs.split)
    if not totals.any():
        raise InputError(
            f"{splits[0].split.name} has none of the classes {listed([*map(shown, classes.names)], 4)}, so no constant "
            "can be learned from it. Give the splits the same labels."
        )
    # A class that was never seen counts as half an example, since a probability of 0 would be easy to beat.
    totals[totals == 0] = totals.sum() / rows / 2
    return totals / totals.sum()
