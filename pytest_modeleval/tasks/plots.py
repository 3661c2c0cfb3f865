"""Figures that several tasks share."""

from collections.abc import Sequence

import numpy as np

from pytest_modeleval.core.arrays import Floats, Ints, ratio
from pytest_modeleval.core.figures import ROLES, Plot, Series
from pytest_modeleval.metrics.ranked import Curves
from pytest_modeleval.metrics.sums import Sums

_POINTS = 120
_UNIT = (0.0, 1.0)


def rounded(values: Floats) -> list[float]:
    return np.round(values.astype(float), 5).tolist()


def roc_plot(models: Sequence[Curves], title: str = "ROC curve") -> Plot:
    """From each model's first curve. Ties make the sloping segments."""
    series = []
    for role, curves in zip(ROLES, models, strict=False):
        positives, negatives = curves.positives.flat[0], curves.negatives.flat[0]
        if positives and negatives:
            step = _spread_steps(curves)
            false, true = curves.false_positives[step], curves.true_positives[step]
            x, y = np.c_[false - curves.tied[step], false].ravel(), np.c_[true - curves.gain[step], true].ravel()
            series.append(Series(role, [0.0, *rounded(x / negatives), 1.0], [0.0, *rounded(y / positives), 1.0]))
    return Plot(title, "False positive rate", "True positive rate", series, "lines", _UNIT, _UNIT, "diagonal")


def precision_recall_plot(models: Sequence[Curves], title: str = "Precision-recall curve") -> Plot:
    """From each model's first curve."""
    series = []
    for role, curves in zip(ROLES, models, strict=False):
        if len(step := _spread_steps(curves)):
            precision = rounded(curves.precision[step])
            recall = rounded(curves.true_positives[step] / curves.positives.flat[0])
            series.append(Series(role, [0.0, *recall], [precision[0], *precision]))
    return Plot(title, "Recall", "Precision", series, "lines", _UNIT, _UNIT)


def calibration_plot(models: Sequence[Sums]) -> Plot:
    series = []
    for role, sums in zip(ROLES, models, strict=False):
        filled = sums["size"][0] > 0
        x, y = (rounded(ratio(sums[name][0], sums["size"][0])[filled]) for name in ("confidence", "came_true"))
        series.append(Series(role, x, y))
    return Plot("Calibration", "Predicted probability", "Observed frequency", series, "lines", _UNIT, _UNIT, "diagonal")


def _spread_steps(curves: Curves) -> Ints:
    """A bounded choice of the first curve's steps, spread evenly along both axes."""
    steps = int(curves.offsets[1])
    if steps <= _POINTS:
        return np.arange(steps)
    chosen = [
        np.searchsorted(counts[:steps], np.linspace(counts[0], counts[steps - 1], _POINTS // 2).astype(counts.dtype))
        for counts in (curves.true_positives, curves.false_positives)
    ]
    return np.array(sorted(set(np.minimum(np.concatenate(chosen), steps - 1).tolist())))
