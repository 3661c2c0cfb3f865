"""`detection`: each image has true boxes, and a model gives scored ones."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from pytest_modeleval.core.arrays import Floats
from pytest_modeleval.core.errors import InputError
from pytest_modeleval.core.figures import Figure
from pytest_modeleval.metrics.ranked import Curves, Entries, steps_of
from pytest_modeleval.metrics.registry import Request
from pytest_modeleval.sources.table import Table
from pytest_modeleval.spec.model import Dataset
from pytest_modeleval.tasks import plots
from pytest_modeleval.tasks.bars import model_bars
from pytest_modeleval.tasks.base import Examples, Inputs, Tallies, Task
from pytest_modeleval.tasks.detection.data import Detected
from pytest_modeleval.tasks.detection.metrics import METRICS, VOC_NAMES
from pytest_modeleval.tasks.detection.reading import images_in, read_examples
from pytest_modeleval.tasks.detection.tables import IMAGE_COLUMNS, Options

_BARS = 20


class Detection(Task[Detected]):
    name = "detection"
    unit = "image"
    options = Options
    metrics = METRICS
    headline = ("map", "map@0.5", "map@0.75", "mar@100", *VOC_NAMES)
    class_headline = ("map", "map@0.5", "mar@100", *VOC_NAMES)

    def read(self, inputs: Inputs) -> Examples[Detected]:
        return read_examples(inputs)

    def default_metrics(self, examples: Examples[Detected]) -> list[Request]:
        scene = examples.models[0].scene
        requests = [r for r in self.metrics.customary() if (r.name in VOC_NAMES) == scene.is_voc]
        if scene.is_voc or scene.max_detections in (1, 10, 100):
            return requests
        return [*requests, self.metrics.request(f"mar@{scene.max_detections}")]

    def figures(self, examples: Examples[Detected], tallies: Tallies) -> list[Figure]:
        scene = examples.models[0].scene
        request = self.metrics.request("map_voc12" if scene.is_voc else "map")
        values = [request.compute(tallies(request.name, m), per_class=True)[0] for m in range(len(examples.models))]
        defined = np.flatnonzero(~np.isnan(values[0]))
        if not len(defined):
            return []
        worst = defined[np.argsort(values[0][defined], kind="stable")[:_BARS]]
        title = "Average precision by class" + (f" (the lowest {_BARS})" if len(defined) > _BARS else "")
        curves = [_pooled_curve(model, examples.weights) for model in examples.models]
        return [
            plots.precision_recall_plot(curves, "Precision-recall curve at IoU 0.5 (all classes pooled)"),
            model_bars(title, request.name, scene.classes.spelt(worst), [per_class[worst] for per_class in values]),
        ]

    def leakage_view(self, split: Table, dataset: Dataset) -> Table:
        return images_in(split, dataset)

    def in_memory(self, truth: Any, outputs: dict[str, Any], columns: dict[str, Any]) -> dict[str, Any]:
        """Each side is a table of boxes, or a list with a mapping of arrays for each image."""
        if "label" not in outputs:
            raise InputError("detection takes the detected boxes, with their labels and scores, as `label`. Pass them.")
        split, found = _as_columns(truth, "the truth"), _as_columns(outputs["label"], "`label`")
        numbers = {key: values for key, values in outputs.items() if key != "label"}
        by_position = {} if set(found) & set(IMAGE_COLUMNS) else {"match": "position"}
        return {
            "dataset": {"splits": {"truth": {"data": split | columns}}, **{key: key for key in columns}},
            "predictions": {"data": found | numbers, **{key: key for key in numbers}, **by_position},
        }


def _pooled_curve(model: Detected, weights: Floats | None) -> Curves:
    image, score, hit = model.at_half
    truth = model.scene.truth
    wanted = truth.image[~truth.spared]
    steps = steps_of(Entries(score, hit, None if weights is None else weights[image]))
    return Curves.of([steps._replace(positives=len(wanted) if weights is None else weights[wanted].sum())], (1,))


def _as_columns(data: Any, name: str) -> dict[str, Any]:
    if isinstance(data, list | tuple) and all(isinstance(record, Mapping) for record in data):
        keys = dict.fromkeys(key for record in data for key in record) or {"labels": None}
        return {key: [_plain(record.get(key)) if record else [] for record in data] for key in keys}
    columns = data if isinstance(data, Mapping) else getattr(data, "column_names", getattr(data, "columns", None))
    if columns is None:
        raise InputError(
            f"{name} must be a table with a row per box, or a list with a dict of `boxes` and `labels` for each image."
        )
    return {column: data[column] for column in columns}


def _plain(cell: Any) -> Any:
    """Tensors become arrays, which are joined without a Python object per box."""
    return np.asarray(cell)[()] if hasattr(cell, "__array__") else cell


TASKS = {"detection": Detection()}
