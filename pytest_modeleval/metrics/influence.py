"""How much each example moves an area under a curve: the derivative by its weight, times that weight."""

from collections.abc import Callable
from typing import Literal, NamedTuple

import numpy as np

from pytest_modeleval.core.arrays import Floats, Ints, in_threads
from pytest_modeleval.metrics.ranked import Entries, Scores, Sorted

Average = Literal["macro", "micro", "weighted"]


class Slopes(NamedTuple):
    """A curve's value and, at each distinct score, its derivative by a positive's and by a negative's weight.

    `positive_share` is how much of the value's uncertainty the positives carry.
    """

    value: float
    positive: Floats
    negative: Floats
    positive_share: float


def roc_auc_slopes(positive: Floats, negative: Floats) -> Slopes | None:
    """DeLong's placements."""
    positives, negatives = positive.sum(), negative.sum()
    if not positives or not negatives:
        return None
    outranks = 1 - (np.cumsum(negative) - negative / 2) / negatives
    outranked = (np.cumsum(positive) - positive / 2) / positives
    value = float(outranks @ positive / positives)
    return Slopes(
        value, (outranks - value) / positives, (outranked - value) / negatives, negatives / (positives + negatives)
    )


def average_precision_slopes(positive: Floats, negative: Floats) -> Slopes | None:
    if not (positives := positive.sum()):
        return None
    found = np.cumsum(positive)
    seen = np.maximum(found + np.cumsum(negative), np.finfo(float).tiny)
    precision, pull = found / seen, positive / seen
    value = float(precision @ positive / positives)
    gained, lost = (np.cumsum((pull * part)[::-1])[::-1] for part in (1 - precision, precision))
    return Slopes(value, (precision - value + gained) / positives, -lost / positives, 1.0)


SlopesOf = Callable[[Floats, Floats], Slopes | None]


class _Curve(NamedTuple):
    value: float
    change: Floats
    share: Floats
    positive: Floats


def _curve(slopes_of: SlopesOf, entries: Entries) -> _Curve | None:
    ranked = Sorted.of(entries)
    if (slopes := slopes_of(ranked.positive, ranked.negative)) is None:
        return None
    change = np.empty(len(entries.scores))
    change[ranked.order] = np.where(
        entries.positive[ranked.order], ranked.per_entry(slopes.positive), ranked.per_entry(slopes.negative)
    )
    of_negative = (1 - slopes.positive_share) / (ranked.negative.sum() or 1)
    share = np.where(entries.positive, slopes.positive_share / ranked.positive.sum(), of_negative)
    if entries.weights is None:
        return _Curve(slopes.value, change, share, entries.positive)
    return _Curve(slopes.value, change * entries.weights, share * entries.weights, entries.positive * entries.weights)


def influence(
    slopes_of: SlopesOf,
    average: Average,
    scores: Scores,
    rows: Ints | slice,
    weights: Floats | None,
    column: int | None,
) -> tuple[Floats, Floats]:
    """Those rows' influences on one class's value, or else on the average, and their shares of it."""
    count, classes = len(scores.truth[rows]), scores.scores.shape[1]
    if column is not None or average == "micro" or classes == 1:
        curve = _curve(slopes_of, scores.entries(rows, column, weights))
        parts = (curve.change, curve.share) if curve else (np.zeros(count),) * 2
        change, share = (part if len(part) == count else part.reshape(-1, count).sum(0) for part in parts)
        return change, share

    def add_up(columns: range) -> tuple[Floats, float, float]:
        totals, mass, value = np.zeros((3, count)), 0.0, 0.0
        for curve in filter(None, (_curve(slopes_of, scores.entries(rows, each, weights)) for each in columns)):
            if average == "weighted":
                size = float(curve.positive.sum())
                totals += (size * curve.change + curve.positive * curve.value, size * curve.share, curve.positive)
                mass, value = mass + size, value + size * curve.value
            else:
                totals[0] += curve.change
                totals[1] += curve.share
                mass += 1
        return totals, mass, value

    halves = in_threads(add_up, [range(0, classes, 2), range(1, classes, 2)], count * classes)
    (change, share, positive), mass, value = (first + second for first, second in zip(*halves, strict=True))
    # A positive also raises its class's weight in a weighted average.
    return (change - positive * value / (mass or 1)) / (mass or 1), share / (mass or 1)
