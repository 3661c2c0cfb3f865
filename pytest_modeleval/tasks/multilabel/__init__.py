"""`multilabel`: each row has any number of classes."""

from typing import Any

import numpy as np

from pytest_modeleval.core.figures import Figure
from pytest_modeleval.tasks import plots
from pytest_modeleval.tasks.bars import model_bars
from pytest_modeleval.tasks.base import Examples, Inputs, Tallies, Task
from pytest_modeleval.tasks.class_columns import with_headers
from pytest_modeleval.tasks.classification import of_each_model
from pytest_modeleval.tasks.multilabel.data import Labelled
from pytest_modeleval.tasks.multilabel.metrics import METRICS
from pytest_modeleval.tasks.multilabel.reading import MultilabelOptions, read_examples

_MOST_BARS = 25


class Multilabel(Task[Labelled]):
    name = "multilabel"
    options = MultilabelOptions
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

    def read(self, inputs: Inputs) -> Examples[Labelled]:
        return read_examples(inputs)

    def in_memory(self, truth: Any, outputs: dict[str, Any], columns: dict[str, Any]) -> dict[str, Any]:
        return with_headers(super().in_memory(truth, outputs, columns))

    def figures(self, examples: Examples[Labelled], tallies: Tallies) -> list[Figure]:
        figures: list[Figure] = []
        for metric, title in {"f1": "F1", "average_precision": "Average precision"}.items():
            if found := of_each_model(tallies, metric, len(examples.models)):
                values = np.array([METRICS.request(metric).compute(tally, per_class=True)[0] for tally in found])
                chosen = np.argsort(values[0], kind="stable")[:_MOST_BARS]
                scope = "by class" if values.shape[1] <= _MOST_BARS else f"of the {_MOST_BARS} weakest classes"
                names = examples.models[0].classes.spelt(chosen)
                figures.append(model_bars(f"{title} {scope}", metric, names, list(values[:, chosen])))
        if ranked := of_each_model(tallies, "average_precision_micro", len(examples.models)):
            curves = [tally.curves for tally in ranked]
            figures.append(plots.precision_recall_plot(curves, "Precision-recall curve (all classes pooled)"))
        return figures


TASKS = {"multilabel": Multilabel()}
