"""`multilabel`: each row has any number of classes."""

from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import numpy as np

from pytest_modeleval.core.arrays import Floats, Ints
from pytest_modeleval.core.errors import NotApplicable
from pytest_modeleval.core.figures import Figure
from pytest_modeleval.metrics.registry import Metric
from pytest_modeleval.sources.table import Table
from pytest_modeleval.spec.model import LOWEST_FIRST
from pytest_modeleval.tasks import plots
from pytest_modeleval.tasks.base import Examples, Measured, ShownColumns, Task, by_role, shares_no_class
from pytest_modeleval.tasks.class_columns import with_headers
from pytest_modeleval.tasks.inputs import Inputs, Survey
from pytest_modeleval.tasks.multilabel.data import MultilabelData
from pytest_modeleval.tasks.multilabel.metrics import METRICS
from pytest_modeleval.tasks.multilabel.reading import (
    MultilabelOptions,
    MultilabelSchema,
    label_shares,
    read_examples,
    resolve_layouts,
)
from pytest_modeleval.tasks.plots import model_bars

_MOST_BARS = 25


class Multilabel(Task[MultilabelData, MultilabelSchema]):
    name = "multilabel"
    options = MultilabelOptions
    incidental_options = frozenset({"threshold", "separator"})
    metrics = METRICS
    headline = (
        "log_loss",
        "hamming_accuracy",
        "subset_accuracy",
        "f1_macro",
        "f1_micro",
        "map_voc07",
        "precision_macro@recall=0.5",
        "recall_macro@precision=0.5",
    )
    class_headline = ("precision", "recall", "f1", "map_voc07", "precision@recall=0.5", "recall@precision=0.5")
    usual_gates = ("f1_micro", "f1_macro", "average_precision_macro")
    largest_metrics = ("roc_auc_micro",)
    has_classes = True
    label_may_be_columns = True
    model_keys = frozenset({*LOWEST_FIRST, "threshold"})
    takes_scores = True
    has_constant = True

    def resolve(self, survey: Survey) -> MultilabelSchema:
        return resolve_layouts(survey)

    def read(self, inputs: Inputs, schema: MultilabelSchema) -> Examples[MultilabelData]:
        return read_examples(inputs, schema)

    def in_memory(self, truth: Any, outputs: dict[str, Any], columns: dict[str, Any]) -> dict[str, Any]:
        return with_headers(super().in_memory(truth, outputs, columns))

    def shown(self, table: Table, models: Sequence[MultilabelData], rows: Ints, column: int | None) -> ShownColumns:
        columns: ShownColumns = {"truth": models[0].truth.labels_of(models[0].classes, rows)}
        with suppress(NotApplicable):
            columns = super().shown(table, models, rows, column)
        if column is None:
            return columns
        scores = [
            [None] * len(rows) if model.outputs is None else model.outputs[rows, column].tolist() for model in models
        ]
        return columns | by_role(scores, f"output for {models[0].classes.names[column]}")

    def best_constant(self, splits: Sequence[Inputs], schema: MultilabelSchema) -> Floats:
        return label_shares(splits, schema)

    def answering(self, model: MultilabelData, constant: Floats) -> MultilabelData:
        outputs = np.broadcast_to(constant, (len(model), len(constant)))
        return MultilabelData(model.classes, model.truth, None, outputs, "probabilities", np.full(len(constant), 0.5))

    def baseline_fault(self, measured: Measured[MultilabelSchema], model: int, metric: Metric) -> str | None:
        fault = "never predicts any class that the truth has. Check how it names the classes, and its `threshold`."
        return fault if shares_no_class(measured, model, metric) else None

    def figures(self, measured: Measured[MultilabelSchema]) -> list[Figure]:
        assert measured.schema.classes is not None
        figures: list[Figure] = []
        for metric, title in {"f1": "F1", "average_precision": "Average precision"}.items():
            if found := measured.tallies(metric):
                values = np.array([METRICS.request(metric).compute(tally, per_class=True)[0] for tally in found])
                chosen = np.argsort(values[0], kind="stable")[:_MOST_BARS]
                scope = "by class" if values.shape[1] <= _MOST_BARS else f"of the {_MOST_BARS} weakest classes"
                names = measured.schema.classes.names_at(chosen)
                figures.append(model_bars(f"{title} {scope}", metric, names, list(values[:, chosen])))
        if ranked := measured.tallies("average_precision_micro"):
            curves = [tally.curves for tally in ranked]
            figures.append(plots.precision_recall_plot(curves, "Precision-recall curve (all classes pooled)"))
        return figures


TASKS = {"multilabel": Multilabel()}
