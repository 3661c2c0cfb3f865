"""Derivatives of the cross-entropy."""

import numpy as np

from pytest_modeleval.core.arrays import Bools, Floats
from pytest_modeleval.metrics.probabilities import EPSILON, probability_of_side, sigmoid


def loss_slope(probability_of_truth: Floats) -> Floats:
    """Where the loss is clipped this is the slope at the clip, since 0 would hide the worst examples."""
    return -1 / np.clip(probability_of_truth, EPSILON, 1, dtype=np.float64)


def two_sided_gradients(outputs: Floats, positive: Bools, kind: str | None) -> Floats:
    """Of each cell's own yes-or-no loss, with respect to its probability or logit."""
    sign = np.where(positive, 1.0, -1.0)
    if kind == "logits":
        return -sign * sigmoid(-sign * outputs)
    return sign * loss_slope(probability_of_side(outputs, positive))
