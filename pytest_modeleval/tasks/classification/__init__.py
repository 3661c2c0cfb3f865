"""`binary` and `multiclass`: each row has one class."""

from collections.abc import Callable
from typing import Any

from pytest_modeleval.core.errors import NotApplicable
from pytest_modeleval.core.figures import Figure
from pytest_modeleval.metrics.registry import Request
from pytest_modeleval.tasks import plots
from pytest_modeleval.tasks.base import Examples, Inputs, Tallies, Task
from pytest_modeleval.tasks.class_columns import with_headers
from pytest_modeleval.tasks.classification.confusion import Confusions
from pytest_modeleval.tasks.classification.data import Classified
from pytest_modeleval.tasks.classification.metrics import BINARY_METRICS, MULTICLASS_METRICS
from pytest_modeleval.tasks.classification.reading import BinaryOptions, MulticlassOptions, read_examples


class Multiclass(Task[Classified]):
    name = "multiclass"
    options: type[MulticlassOptions] = MulticlassOptions
    metrics = MULTICLASS_METRICS
    headline: tuple[str, ...] = ("log_loss", "accuracy", "precision_macro", "recall_macro", "f1_macro")
    class_headline = ("precision", "recall", "f1")
    plotted_curve, curve_title = "roc_auc_micro", " (all classes pooled)"

    def read(self, inputs: Inputs) -> Examples[Classified]:
        return read_examples(inputs)

    def default_metrics(self, examples: Examples[Classified]) -> list[Request]:
        classes = len(examples.models[0].classes)
        trivial = {f"{name}@{k}" for name in ("accuracy", "error_rate") for k in range(classes, 6)}
        return [request for request in self.metrics.customary() if request.name not in trivial]

    def in_memory(self, truth: Any, outputs: dict[str, Any], columns: dict[str, Any]) -> dict[str, Any]:
        return with_headers(super().in_memory(truth, outputs, columns))

    def figures(self, examples: Examples[Classified], tallies: Tallies) -> list[Figure]:
        figures: list[Figure] = []
        if ranked := of_each_model(tallies, self.plotted_curve, len(examples.models)):
            curves = [tally.curves for tally in ranked]
            figures.append(plots.roc_plot(curves, f"ROC curve{self.curve_title}"))
            figures.append(plots.precision_recall_plot(curves, f"Precision-recall curve{self.curve_title}"))
        if calibration := of_each_model(tallies, "ece", len(examples.models)):
            figures.append(plots.calibration_plot(calibration))
        return figures

    def summary(self, examples: Examples[Classified]) -> Confusions | None:
        return None if examples.models[0].decided is None else Confusions.of(examples.models, examples.weights)


class Binary(Multiclass):
    name = "binary"
    options = BinaryOptions
    metrics = BINARY_METRICS
    headline = ("log_loss", "accuracy", "precision", "recall", "f1", "roc_auc", "precision_macro", "recall_macro")
    plotted_curve, curve_title = "roc_auc", ""


def of_each_model(tallies: Callable[[str, int], Any], metric: str, models: int) -> list[Any]:
    found = []
    try:
        for model in range(models):
            found.append(tallies(metric, model))
    except NotApplicable:
        pass
    return found


TASKS = {task.name: task for task in (Binary(), Multiclass())}
