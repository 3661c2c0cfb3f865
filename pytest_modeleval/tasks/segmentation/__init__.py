"""`segmentation`: each pixel of an image, or voxel of a volume, has one class."""

from collections.abc import Sequence
from contextlib import suppress
from os import PathLike
from pathlib import Path

import numpy as np

from pytest_modeleval.core.arrays import Array, Floats, Ints
from pytest_modeleval.core.errors import InputError
from pytest_modeleval.core.figures import Figure
from pytest_modeleval.core.results import Sheet
from pytest_modeleval.sources.formats import FORMATS
from pytest_modeleval.sources.images import LABEL
from pytest_modeleval.sources.pictures import MapFault
from pytest_modeleval.sources.table import Table
from pytest_modeleval.spec.model import Dataset
from pytest_modeleval.tasks.base import Examples, Measured, ShownColumns, Task, by_role, row_examples
from pytest_modeleval.tasks.classification.confusion import ConfusionCells, Confusions
from pytest_modeleval.tasks.columns import model_outputs
from pytest_modeleval.tasks.inputs import Inputs, Survey
from pytest_modeleval.tasks.plots import model_bars
from pytest_modeleval.tasks.segmentation.counting import COUNTS, map_columns, with_counts
from pytest_modeleval.tasks.segmentation.data import IGNORED, Cells, SegmentationData
from pytest_modeleval.tasks.segmentation.maps import as_runs, map_in
from pytest_modeleval.tasks.segmentation.metrics import METRICS
from pytest_modeleval.tasks.segmentation.resolving import Options, SegmentationSchema, resolve_values

_BARS = 20


class Segmentation(Task[SegmentationData, SegmentationSchema]):
    name = "segmentation"
    unit = "image"
    options = Options
    metrics = METRICS
    headline = ("iou_macro", "dice_macro", "pixel_accuracy")
    class_headline = ("precision", "recall", "dice", "iou")
    usual_gates = ("iou_macro", "dice_macro")
    has_classes = True

    def arrange(self, inputs: Inputs, notes: list[str]) -> Inputs:
        if inputs.split.is_array and len(inputs.split.shards) > 1:
            raise InputError(
                f"{inputs.split.name} is a folder of arrays, whose slices would be taken for images and matched by "
                "position. Add `format: label-maps`, which reads each file as one image."
            )
        return with_counts(super().arrange(inputs, notes))

    def unnamed_columns(self, table: Table, inputs: Inputs) -> list[str]:
        return [COUNTS]

    def resolve(self, survey: Survey) -> SegmentationSchema:
        return resolve_values(survey)

    def read(self, inputs: Inputs, schema: SegmentationSchema) -> Examples[SegmentationData]:
        assert schema.classes is not None
        counts = inputs.split.stored(COUNTS).tolist()
        true_coding, *codings = schema.codings
        models = [
            SegmentationData(len(counts), schema.classes, Cells.of(counts, index).as_classes(true_coding, coding))
            for index, coding in enumerate(codings)
        ]
        digests = np.array([image.digest for image in counts], np.uint64)
        support = models[0].terms(models[0].by_class.actual > 0)
        return row_examples(inputs, model_outputs(inputs), models, lambda: digests, support)

    def summary(self, examples: Examples[SegmentationData]) -> Confusions:
        cells = [_confusion(model, examples.weights) for model in examples.models]
        return Confusions(examples.models[0].classes, cells)

    def figures(self, measured: Measured[SegmentationSchema]) -> list[Figure]:
        schema = measured.schema
        assert schema.classes is not None
        values = [self.metrics.request("iou").compute(tally, per_class=True)[0] for tally in measured.tallies("iou")]
        defined = np.flatnonzero(~np.isnan(values[0]))
        worst = defined[np.argsort(values[0][defined], kind="stable")[:_BARS]]
        title = "IoU by class" + (f" (the lowest {_BARS})" if len(defined) > _BARS else "")
        bars = model_bars(title, "iou", schema.classes.names_at(worst), [per_class[worst] for per_class in values])
        return [bars, measured.summary().figure(), schema.gallery]

    def sheets(self, measured: Measured[SegmentationSchema]) -> list[Sheet]:
        return [measured.summary().sheet()]

    def shown(self, table: Table, models: Sequence[SegmentationData], rows: Ints, column: int | None) -> ShownColumns:
        return {"truth": models[0].describe(rows)[0], **by_role([model.mistakes(rows) for model in models], "mistakes")}

    def leakage_view(self, split: Table, dataset: Dataset) -> Table:
        """Two files of a folder are not alike for sharing a subfolder, or for having no picture."""
        if any(FORMATS[source.format].is_file_per_image for source in dataset.splits.values() if source.format):
            return split.changed(columns=[*split.id_parts, *split.named([LABEL])])
        return split

    def listed_files(self, inputs: Inputs) -> list[list[Path]]:
        return [maps.listed_files() for maps in map_columns(inputs.original or inputs)]

    def compacted(self, name: str, outputs: Array) -> Array:
        # What is no map stays as it is, for `arrange` to refuse if it should have been one.
        with suppress(MapFault):
            if not isinstance(outputs[0], str | PathLike):
                return np.array([as_runs(map_in(cell)) for cell in outputs], object)
        return outputs


def _confusion(model: SegmentationData, weights: Floats | None) -> ConfusionCells:
    image, truth, predicted, pixels = (part[model.cells.predicted != IGNORED] for part in model.cells)
    return ConfusionCells.of(
        truth, predicted, pixels if weights is None else pixels * weights[image], len(model.classes)
    )


TASKS = {"segmentation": Segmentation()}
