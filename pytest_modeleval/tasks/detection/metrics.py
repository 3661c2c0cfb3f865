"""COCO's figures and the VOC-style mAPs. Each is a value per class, and overall their mean."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np

from pytest_modeleval.core.arrays import Floats, owners_of, ratio
from pytest_modeleval.metrics.curves import average_precision, eleven_point_precision
from pytest_modeleval.metrics.decisions import defined_mean
from pytest_modeleval.metrics.ranked import Curves
from pytest_modeleval.metrics.registry import BEST_POINT, Formula, Metric, NoiseTraits, Parameter, Registry
from pytest_modeleval.metrics.sums import Addends, Sums
from pytest_modeleval.metrics.tally import Evidence
from pytest_modeleval.tasks.detection.data import DetectionData
from pytest_modeleval.tasks.detection.verdicts import RankedBoxes, Verdicts

# pycocotools' levels are a rounded `linspace`, so a recall of exactly 0.35 misses that level there while 0.36 reaches
# its own. The margins give the same answers, and keep them when a recall is a rounded sum of weights.
_HUNDREDTHS = np.arange(101) / 100
COCO_LEVELS = _HUNDREDTHS * np.where(np.linspace(0, 1, 101) > _HUNDREDTHS, 1 + 1e-12, 1 - 1e-12)

_IOU = Parameter("IoU", (0.01, 1), in_evidence=True)
_LIMIT = Parameter("k", (1, 1e6), defaults=(1, 10, 100), whole=True, in_evidence=True)
_SIZES = {"small": "up to 32² pixels", "medium": "of 32² to 96² pixels", "large": "from 96² pixels"}


def _envelope(curves: Curves) -> Floats:
    """The best precision at or after each step."""
    # Complex numbers compare by their real part first, which starts the running maximum afresh in each curve.
    keyed = curves.precision * 1j - owners_of(np.diff(curves.offsets))
    return np.maximum.accumulate(keyed[::-1])[::-1].imag


def _coco_precision(ranking: RankedBoxes) -> Floats:
    """A step counts once for each recall level that it is the first to reach."""
    curves = ranking.curves
    reached = np.searchsorted(COCO_LEVELS, curves.true_positives / curves.at_steps(curves.positives), "right")
    levels = np.diff(reached, prepend=0)
    firsts = curves.offsets[np.flatnonzero(np.diff(curves.offsets))]
    levels[firsts] = reached[firsts]
    values = curves.reduce(np.add, levels * _envelope(curves)) / len(COCO_LEVELS)
    return np.where(curves.positives > 0, values, np.nan).mean(0)


def _recall(sums: Sums) -> Floats:
    return ratio(sums["found"], sums["wanted"])


def _eleven_points(ranking: RankedBoxes) -> Floats:
    return eleven_point_precision(ranking.curves)[0]


def _envelope_area(ranking: RankedBoxes) -> Floats:
    curves = ranking.curves
    return ratio(curves.reduce(np.add, curves.gain * _envelope(curves)), curves.positives)[0]


def _integral(ranking: RankedBoxes) -> Floats:
    return average_precision(ranking.pooled_curves)[0]


def _at_iou(data: DetectionData, iou: float) -> Verdicts:
    return data.coco_verdicts(iou=iou)


def _recall_within(data: DetectionData, limit: int) -> Addends:
    return data.coco_recall("all", limit)


def _recall_of_size(data: DetectionData, size: str) -> Addends:
    return data.coco_recall(size, data.scene.max_detections)


def _voc(data: DetectionData, iou: float = 0.5) -> Verdicts:
    return data.voc_verdicts(iou)


def _paddle(data: DetectionData, iou: float = 0.5) -> Verdicts:
    return data.voc_verdicts(iou, strict=True)


def _metric(
    name: str, summary: str, evidence: Callable[..., Evidence], formula: Formula, parameter: Parameter | None = None
) -> Metric:
    size = name.partition("_")[2]
    is_recall = formula is _recall
    return Metric(
        name,
        summary,
        evidence,
        overall=lambda tally: defined_mean(formula(tally)),
        per_class=formula,
        parameter=parameter,
        undefined=f"there is no {size if size in _SIZES else 'true'} box to find",
        noise=NoiseTraits() if is_recall else BEST_POINT,
        merging="tallies" if is_recall else "gathered",
    )


_COCO = [
    _metric("map", "COCO's mean average precision over IoU 0.5 to 0.95", DetectionData.coco_verdicts, _coco_precision),
    _metric("map", "COCO's mAP at one IoU", _at_iou, _coco_precision, replace(_IOU, defaults=(0.5, 0.75))),
    *(
        _metric(
            f"map_{size}", f"`map` of boxes {span}", partial(DetectionData.coco_verdicts, size=size), _coco_precision
        )
        for size, span in _SIZES.items()
    ),
    _metric("mar", "COCO's mean recall with k detections per image and class", _recall_within, _recall, _LIMIT),
    *(
        _metric(f"mar_{size}", f"COCO's mean recall of boxes {span}", partial(_recall_of_size, size=size), _recall)
        for size, span in _SIZES.items()
    ),
]
_VOC_STYLE: list[tuple[str, str, Callable[..., Evidence], Formula]] = [
    ("map_voc07", "VOC 2007's mean of the best precision at 11 recall levels", _voc, _eleven_points),
    ("map_voc12", "VOC 2012's area under the precision envelope", _voc, _envelope_area),
    ("map_integral", "PaddlePaddle's area under the precision steps, without interpolation", _paddle, _integral),
]
_VOC = [
    _metric(name, f"{summary}, at {'that IoU' if parameter else 'IoU 0.5'}", evidence, formula, parameter)
    for name, summary, evidence, formula in _VOC_STYLE
    for parameter in (None, _IOU)
]
VOC_NAMES = tuple(name for name, *_ in _VOC_STYLE)

METRICS = Registry([*_COCO, *_VOC])
