"""Figures that several tasks share."""

from collections.abc import Sequence

import numpy as np

from pytest_modeleval.core.arrays import Floats, ratio
from pytest_modeleval.core.figures import ROLES, Bars, Plot, Series
from pytest_modeleval.metrics.curves import plotted_steps
from pytest_modeleval.metrics.ranked import Curves
from pytest_modeleval.metrics.sums import Sums

_UNIT = (0.0, 1.0)


def rounded(values: Floats) -> list[float]:
    return np.round(values.astype(float), 5).tolist()


def roc_plot(models: Sequence[Curves], title: str = "ROC curve") -> Plot:
    """From each model's first curve. Ties make the sloping segments."""
    series = []
    for role, curves in zip(ROLES, models, strict=False):
        positives = curves.positives.flat[0]
        negatives = curves.negatives.flat[0]
        if positives and negatives:
            true, false, gain, tied = plotted_steps(curves)
            x = np.c_[false - tied, false].ravel()
            y = np.c_[true - gain, true].ravel()
            series.append(Series(role, [0.0, *rounded(x / negatives), 1.0], [0.0, *rounded(y / positives), 1.0]))
    return Plot(title, "False positive rate", "True positive rate", series, "lines", _UNIT, _UNIT, "diagonal")


def precision_recall_plot(models: Sequence[Curves], title: str = "Precision-recall curve") -> Plot:
    """From each model's first curve."""
    series = []
    for role, curves in zip(ROLES, models, strict=False):
        true, false, _, _ = plotted_steps(curves)
        if len(true):
            precision = rounded(true / (true + false))
            recall = rounded(true / curves.positives.flat[0])
            series.append(Series(role, [0.0, *recall], [precision[0], *precision]))
    return Plot(title, "Recall", "Precision", series, "lines", _UNIT, _UNIT)


def calibration_plot(models: Sequence[Sums]) -> Plot:
    series = []
    for role, sums in zip(ROLES, models, strict=False):
        filled = sums["size"][0] > 0
        x, y = (rounded(ratio(sums[name][0], sums["size"][0])[filled]) for name in ("confidence", "came_true"))
        series.append(Series(role, x, y))
    return Plot("Calibration", "Predicted probability", "Observed frequency", series, "lines", _UNIT, _UNIT, "diagonal")


def model_bars(title: str, value_label: str, names: list[str], models: Sequence[Floats]) -> Bars:
    """`models` holds each model's value per name, NaN where it has none."""
    candidate, *baseline = ([None if np.isnan(value) else value for value in values.tolist()] for values in models)
    return Bars(title, value_label, names, candidate, baseline[0] if baseline else None)
