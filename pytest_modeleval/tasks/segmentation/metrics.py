"""The metrics of pooled pixels, and the mean of the images' own Dice."""

from dataclasses import replace

import numpy as np

from pytest_modeleval.core.arrays import Floats, ratio
from pytest_modeleval.metrics.decisions import Counts, decision_metrics, defined_mean
from pytest_modeleval.metrics.registry import Metric, NoiseTraits, Registry
from pytest_modeleval.metrics.sums import Addends, Sums
from pytest_modeleval.tasks.segmentation.data import SegmentationData


def pixel_counts(data: SegmentationData) -> Addends:
    own = data.by_class
    totals = {"hits": own.hits, "actual": own.actual, "predicted": own.predicted}
    return Addends(len(data), {name: data.terms(pixels) for name, pixels in totals.items()})


def dice_by_image(data: SegmentationData) -> Addends:
    own = data.by_class
    dice = 2 * own.hits / (own.actual + own.predicted)
    return Addends(len(data), {"dice": data.terms(dice), "images": data.terms(np.ones(len(dice)))})


def _iou(counts: Counts) -> Floats:
    return ratio(counts.hits, counts.occurrences - counts.hits)


def _class_iou(sums: Sums) -> Floats:
    return _iou(Counts.of(sums))


def _family(usual_name: str, name: str, summary: str) -> list[Metric]:
    """A metric of decisions and its macro, micro and weighted averages, in this field's words."""
    base, *averages = (
        replace(metric, name=metric.name.replace(usual_name, name), summary=metric.summary.replace(usual_name, name))
        for metric in decision_metrics(pixel_counts, (usual_name,))
    )
    return [replace(base, summary=summary), *averages]


def _iou_family() -> list[Metric]:
    """IoU rests on the same pixels as F1, so it has the same noise traits."""
    base, macro, micro, weighted = _family(
        "f1", "iou", "Pixels that both sides give the class, over those that either does"
    )
    return [
        replace(base, per_class=_class_iou),
        replace(
            macro, overall=lambda sums: defined_mean(_class_iou(sums)), noise=replace(macro.noise, mean_of=_class_iou)
        ),
        replace(micro, overall=lambda sums: _iou(Counts.of(sums).pooled())),
        replace(weighted, overall=lambda sums: defined_mean(_class_iou(sums), sums["actual"])),
    ]


_DICE = _family("f1", "dice", "Twice the class's right pixels, over its true and predicted ones")
_PRECISION = _family("precision", "precision", "Share of the predictions of a class that are right")
_RECALL = _family("recall", "recall", "Share of the pixels of a class that are found")
_PIXEL_ACCURACY = replace(
    next(metric for metric in _RECALL if metric.name == "recall_micro"),
    name="pixel_accuracy",
    summary="Share of the pixels whose class is right",
    undefined="every pixel is ignored",
)
_IMAGE_DICE = Metric(
    "image_dice",
    "Mean of each image's Dice, over the images where either side has the class",
    dice_by_image,
    per_class=lambda sums: ratio(sums["dice"], sums["images"]),
    undefined=_DICE[0].undefined,
    judges_decisions=True,
    noise=NoiseTraits(shares=lambda part, whole: ratio(part["images"], whole["images"])),
)
_SYNONYMS = {
    "miou": "iou_macro",
    "mIoU": "iou_macro",
    "mean_iou": "iou_macro",
    "accuracy": "pixel_accuracy",
    "f1": "dice",
}

METRICS = Registry(
    [*_iou_family(), *_DICE, *_PRECISION, *_RECALL, _PIXEL_ACCURACY, _IMAGE_DICE],
    hints={word: f"Did you mean {name!r}?" for word, name in _SYNONYMS.items()},
)
