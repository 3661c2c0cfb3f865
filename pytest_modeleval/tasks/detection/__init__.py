"""`detection`: each image has true boxes, and a model gives scored ones."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from pytest_modeleval.core.arrays import Array, Floats, Ints
from pytest_modeleval.core.errors import InputError, listed
from pytest_modeleval.core.figures import Figure
from pytest_modeleval.metrics.influence import Sketch
from pytest_modeleval.metrics.ranked import Curves, Entries, steps_of
from pytest_modeleval.metrics.registry import Metric, Request
from pytest_modeleval.sources.building import frame_columns
from pytest_modeleval.sources.images import FILE_NAMES
from pytest_modeleval.sources.table import Table
from pytest_modeleval.sources.values.text import folded
from pytest_modeleval.spec.model import Dataset
from pytest_modeleval.tasks import plots
from pytest_modeleval.tasks.base import Examples, Measured, ShownColumns, Task
from pytest_modeleval.tasks.classes import Classes
from pytest_modeleval.tasks.detection import outlines
from pytest_modeleval.tasks.detection.boxes import Boxes
from pytest_modeleval.tasks.detection.data import DetectionData
from pytest_modeleval.tasks.detection.linking import IMAGE_ROW, link_boxes
from pytest_modeleval.tasks.detection.metrics import METRICS, VOC_NAMES
from pytest_modeleval.tasks.detection.reading import DetectionSchema, read_examples
from pytest_modeleval.tasks.detection.resolving import resolve_boxes
from pytest_modeleval.tasks.detection.tables import BITMAPS, IMAGE_COLUMNS, OUTLINES, OUTLINES_OF, Options, images_in
from pytest_modeleval.tasks.inputs import Inputs, Model, Survey
from pytest_modeleval.tasks.plots import model_bars

_BARS = 20
_MOST_BOXES = 4
_OF_POSES = ("map", "map@0.5", "map@0.75", "map_medium", "map_large", "mar@{}", "mar_medium", "mar_large")


class _Pooled(NamedTuple):
    """One model's detections that count at IoU 0.5, by count and by weight, and the true boxes likewise."""

    counted: Sketch
    weighted: Sketch
    boxes: int
    box_weight: float


class Detection(Task[DetectionData, DetectionSchema]):
    name = "detection"
    unit = "image"
    options = Options
    incidental_options = frozenset({"box", "box_format", "first_category"})
    metrics = METRICS
    headline = ("map", "map@0.5", "map@0.75", "mar@20", "mar@100", *VOC_NAMES)
    class_headline = ("map", "map@0.5", "mar@20", "mar@100", *VOC_NAMES)
    usual_gates = ("map", "map@0.5", "map_voc07", "map_voc12")
    has_classes = True
    has_cutoffs = True
    finds_own_columns = True

    def arrange(self, inputs: Inputs, notes: list[str]) -> Inputs:
        return link_boxes(inputs, notes)

    def unit_column(self, inputs: Inputs) -> str:
        return IMAGE_ROW

    def link_column(self, inputs: Inputs, model: Model) -> str:
        return IMAGE_ROW

    def unnamed_columns(self, table: Table, inputs: Inputs) -> list[str]:
        unjudged = set(OUTLINES) - set(OUTLINES_OF[inputs.options.iou_type])
        return [column for column in table.cells if folded(column) not in unjudged]

    def resolve(self, survey: Survey) -> DetectionSchema:
        return resolve_boxes(survey)

    def read(self, inputs: Inputs, schema: DetectionSchema) -> Examples[DetectionData]:
        return read_examples(inputs, schema)

    def default_metrics(self, schema: DetectionSchema) -> list[Request]:
        requests = [
            request for request in self.metrics.default_requests() if (request.name in VOC_NAMES) == schema.is_voc
        ]
        if schema.has_poses:
            return [self.metrics.request(name.format(schema.max_detections)) for name in _OF_POSES]
        if schema.is_voc or schema.max_detections in (1, 10, 100):
            return requests
        return [*requests, self.metrics.request(f"mar@{schema.max_detections}")]

    def summary(self, examples: Examples[DetectionData]) -> list[_Pooled]:
        truth = examples.models[0].scene.truth
        wanted = truth.image[~truth.spared]
        weights = np.ones(len(examples)) if examples.weights is None else examples.weights
        return [
            _Pooled(
                Sketch([Entries(score, hit, np.ones(len(hit)))]),
                Sketch([Entries(score, hit, weights[image])]),
                len(wanted),
                float(weights[wanted].sum()),
            )
            for image, score, hit in (model.at_half for model in examples.models)
        ]

    def baseline_fault(self, measured: Measured[DetectionSchema], model: int, metric: Metric) -> str | None:
        return measured.schema.sides[1 + model].fault

    def figures(self, measured: Measured[DetectionSchema]) -> list[Figure]:
        schema = measured.schema
        assert schema.classes is not None
        request = self.metrics.request("map_voc12" if schema.is_voc else "map")
        values = [request.compute(tally, per_class=True)[0] for tally in measured.tallies(request.name)]
        defined = np.flatnonzero(~np.isnan(values[0]))
        if not len(defined):
            return []
        worst = defined[np.argsort(values[0][defined], kind="stable")[:_BARS]]
        title = "Average precision by class" + (f" (the lowest {_BARS})" if len(defined) > _BARS else "")
        steps = [
            steps_of(pooled.weighted.entries())._replace(positives=pooled.box_weight) for pooled in measured.summary()
        ]
        curves = [Curves.of([own], (1,)) for own in steps]
        return [
            plots.precision_recall_plot(curves, "Precision-recall curve at IoU 0.5 (all classes pooled)"),
            model_bars(title, request.name, schema.classes.names_at(worst), [per_class[worst] for per_class in values]),
        ]

    def cutoffs(self, measured: Measured[DetectionSchema]) -> tuple[float, ...]:
        return tuple(map(_score_of_best_f1, measured.summary()))

    def deciding(self, examples: Examples[DetectionData], cutoffs: tuple[float, ...]) -> list[DetectionData]:
        return [model.at_cutoff(cutoff) for model, cutoff in zip(examples.models, cutoffs, strict=True)]

    def severity(self, model: DetectionData) -> Floats:
        return model.errors() if model.scene.is_voc else model.graded_errors()

    def shown(self, table: Table, models: Sequence[DetectionData], rows: Ints, column: int | None) -> ShownColumns:
        columns: ShownColumns = {
            name: table.texts(name, rows).tolist() for name in table.named(FILE_NAMES)[:1] if name != table.id_column
        }
        classes = models[0].scene.classes
        missed, false = models[0].mistakes(rows)
        columns["missed"] = _box_lists(missed, None, classes, rows)
        columns["false"] = _box_lists(false, false.score, classes, rows)
        for baseline in models[1:]:
            counts = (np.bincount(boxes.image, minlength=len(table))[rows] for boxes in baseline.mistakes(rows))
            columns["baseline"] = list(map("{} missed, {} false".format, *counts))
        return columns

    def leakage_view(self, split: Table, dataset: Dataset) -> Table:
        return images_in(split, dataset).for_leakage()

    def model_inputs(self, split: Table, dataset: Dataset) -> tuple[Table, list[str]]:
        images = images_in(split, dataset)
        names = [*images.id_parts, images.file_column, images.find("width"), images.find("height")]
        return images, list(dict.fromkeys(filter(None, names)))

    def compacted(self, name: str, outputs: Array) -> Array:
        return outlines.compacted(outputs) if folded(name) == BITMAPS else outputs

    def in_memory(self, truth: Any, outputs: dict[str, Any], columns: dict[str, Any]) -> dict[str, Any]:
        """Each side is a table of boxes, or a list with a mapping of arrays for each image."""
        if "label" not in outputs:
            raise InputError("detection takes the detected boxes, with their labels and scores, as `label`. Pass them.")
        split = _as_columns(truth, "the truth")
        found = _as_columns(outputs["label"], "`label`")
        numbers = {key: values for key, values in outputs.items() if key != "label"}
        by_position = {} if set(found) & set(IMAGE_COLUMNS) else {"match": "position"}
        return {
            "dataset": {"splits": {"truth": {"data": split | columns}}, **{key: key for key in columns}},
            "predictions": {"data": found | numbers, **{key: key for key in numbers}, **by_position},
        }


def _box_lists(boxes: Boxes, scores: Floats | None, classes: Classes, images: Ints) -> list[str]:
    """For each image, its boxes' classes, any scores, and corners."""
    lists = []
    for image in images.tolist():
        rows = np.flatnonzero(boxes.image == image)
        told = []
        for row in rows[:_MOST_BOXES].tolist():
            score = "" if scores is None else f" {scores[row]:.2g}"
            corners = " ".join(f"{corner:.4g}" for corner in boxes.shape[:4, row])
            told.append(f"{classes.names[boxes.label[row]]}{score} [{corners}]")
        lists.append(listed(told, _MOST_BOXES, len(rows)))
    return lists


def _score_of_best_f1(pooled: _Pooled) -> float:
    *_, scores, hits, others = pooled.counted.in_order()
    if not hits.any():
        return -np.inf
    return float(scores[np.argmax(np.cumsum(hits) / (np.cumsum(hits + others) + pooled.boxes))])


def _as_columns(data: Any, name: str) -> dict[str, Any]:
    if isinstance(data, list | tuple) and all(isinstance(record, Mapping) for record in data):
        keys = dict.fromkeys(key for record in data for key in record) or {"labels": None}
        return {key: [_plain(record.get(key)) if record else [] for record in data] for key in keys}
    if (columns := frame_columns(data)) is None:
        raise InputError(
            f"{name} must be a table with a row per box, or a list with a dict of `boxes` and `labels` for each image."
        )
    return columns


def _plain(cell: Any) -> Any:
    """Tensors become arrays, which are joined without a Python object per box."""
    return np.asarray(cell)[()] if hasattr(cell, "__array__") else cell


TASKS = {"detection": Detection()}
