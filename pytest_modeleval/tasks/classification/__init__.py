"""`binary` and `multiclass`: each row has one class."""

from collections.abc import Sequence
from typing import Any

from pytest_modeleval.core.arrays import Floats, Ints
from pytest_modeleval.core.figures import Figure
from pytest_modeleval.core.results import Sheet
from pytest_modeleval.metrics.registry import Metric, Request
from pytest_modeleval.sources.table import Table
from pytest_modeleval.spec.model import LOWEST_FIRST
from pytest_modeleval.tasks import plots
from pytest_modeleval.tasks.base import Examples, Measured, ShownColumns, Task, by_role, shares_no_class
from pytest_modeleval.tasks.class_columns import with_headers
from pytest_modeleval.tasks.classification.confusion import Confusions
from pytest_modeleval.tasks.classification.data import ClassificationData
from pytest_modeleval.tasks.classification.metrics import BINARY_METRICS, MULTICLASS_METRICS, top_hits
from pytest_modeleval.tasks.classification.options import BinaryOptions, MulticlassOptions
from pytest_modeleval.tasks.classification.reading import ClassificationSchema, class_shares, read_examples
from pytest_modeleval.tasks.classification.resolving import resolve_classes, without_ignored
from pytest_modeleval.tasks.classification.risk import BINARY_DECISIONS
from pytest_modeleval.tasks.inputs import Inputs, Survey


class Multiclass(Task[ClassificationData, ClassificationSchema]):
    name = "multiclass"
    options: type[MulticlassOptions] = MulticlassOptions
    incidental_options = frozenset({"threshold"})
    metrics = MULTICLASS_METRICS
    headline: tuple[str, ...] = ("log_loss", "accuracy", "precision_macro", "recall_macro", "f1_macro")
    class_headline = ("precision", "recall", "f1")
    usual_gates: tuple[str, ...] = ("accuracy", "f1_macro", "log_loss")
    largest_metrics = ("roc_auc_micro",)
    has_classes = True
    model_keys = frozenset({*LOWEST_FIRST, "label_probability"})
    takes_scores = True
    has_constant = True
    target = "class"
    plotted_curve = "roc_auc_micro"
    curve_title = " (all classes pooled)"
    silent_model_fault = "never predicts any class that the truth has. Check its columns, and how it names the classes."

    def arrange(self, inputs: Inputs, notes: list[str]) -> Inputs:
        inputs = super().arrange(inputs, notes)
        return without_ignored(inputs, notes) if inputs.options.ignore else inputs

    def resolve(self, survey: Survey) -> ClassificationSchema:
        return resolve_classes(survey)

    def read(self, inputs: Inputs, schema: ClassificationSchema) -> Examples[ClassificationData]:
        return read_examples(inputs, schema)

    def default_metrics(self, schema: ClassificationSchema) -> list[Request]:
        return [request for request in self.metrics.default_requests() if not _takes_every_class(request, schema)]

    def in_memory(self, truth: Any, outputs: dict[str, Any], columns: dict[str, Any]) -> dict[str, Any]:
        return with_headers(super().in_memory(truth, outputs, columns))

    def summary(self, examples: Examples[ClassificationData]) -> Confusions | None:
        return None if examples.models[0].decided is None else Confusions.of(examples.models, examples.weights)

    def severity(self, model: ClassificationData) -> Floats:
        if model.kind in ("probabilities", "logits"):
            return 1 - model.probability_of_truth
        return model.errors()

    def shown(self, table: Table, models: Sequence[ClassificationData], rows: Ints, column: int | None) -> ShownColumns:
        classes = models[0].classes
        decisions = [
            classes.names_at(model.decided[rows]) if model.decided is not None else [None] * len(rows)
            for model in models
        ]
        of_class = "positive class" if self.has_positive_class else "truth"
        is_probability = all(model.kind != "scores" for model in models)
        scores = by_role(
            [model.shown_scores(rows) for model in models],
            f"{'probability' if is_probability else 'score'} of the {of_class}",
        )
        return {"truth": classes.names_at(models[0].truth[rows]), **by_role(decisions), **scores}

    def best_constant(self, splits: Sequence[Inputs], schema: ClassificationSchema) -> Floats:
        return class_shares(splits, schema)

    def answering(self, model: ClassificationData, constant: Floats) -> ClassificationData:
        return ClassificationData.answering(model, constant)

    def gate_fault(self, measured: Measured[ClassificationSchema], request: Request) -> str | None:
        if not _takes_every_class(request, measured.schema):
            return None
        return f"The top {request.at} hold every class, so {request.name} is the same for any model. Gate a lower k."

    def baseline_fault(self, measured: Measured[ClassificationSchema], model: int, metric: Metric) -> str | None:
        return self.silent_model_fault if shares_no_class(measured, model, metric) else None

    def figures(self, measured: Measured[ClassificationSchema]) -> list[Figure]:
        figures: list[Figure] = []
        if confusions := measured.summary():
            figures += filter(None, [confusions.figure(), confusions.commonest()])
        if curves := [tally.curves for tally in measured.tallies(self.plotted_curve)]:
            figures.append(plots.roc_plot(curves, f"ROC curve{self.curve_title}"))
            figures.append(plots.precision_recall_plot(curves, f"Precision-recall curve{self.curve_title}"))
        if calibration := measured.tallies("ece"):
            figures.append(plots.calibration_plot(calibration))
        return figures

    def sheets(self, measured: Measured[ClassificationSchema]) -> list[Sheet]:
        confusions = measured.summary()
        return [confusions.sheet()] if confusions else []


class Binary(Multiclass):
    name = "binary"
    options = BinaryOptions
    metrics = BINARY_METRICS
    headline = ("log_loss", "accuracy", "precision", "recall", "f1", "roc_auc", "precision_macro", "recall_macro")
    usual_gates = ("roc_auc", "average_precision", "precision", "recall", "log_loss")
    has_positive_class = True
    model_keys = Multiclass.model_keys | {"threshold"}
    plotted_curve = "roc_auc"
    curve_title = ""
    silent_model_fault = (
        "never predicts the positive class. Give it a `threshold` of its own under `baseline`, or gate a `min`."
    )

    def unnamed_columns(self, table: Table, inputs: Inputs) -> list[str]:
        return inputs.options.costs.columns if inputs.options.costs else []

    def baseline_fault(self, measured: Measured[ClassificationSchema], model: int, metric: Metric) -> str | None:
        # A model that flags nothing can be the cheaper one, and raises the fewest false alarms.
        return None if metric in BINARY_DECISIONS else super().baseline_fault(measured, model, metric)


def _takes_every_class(request: Request, schema: ClassificationSchema) -> bool:
    return request.metric.evidence is top_hits and (request.at or 0) >= len(schema.classes or ())


TASKS = {task.name: task for task in (Binary(), Multiclass())}
