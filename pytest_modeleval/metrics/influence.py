"""How much each example moves an area under a curve: the derivative by its weight, times that weight."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np

from pytest_modeleval.core.arrays import Floats, Ints, factorize, in_threads
from pytest_modeleval.core.merging import merge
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


def _dot(first: Floats, second: Floats) -> float:
    """`@` would wake the threads of BLAS, which then spin on the cores that ours need."""
    return float(np.einsum("i,i", first, second))


def roc_auc_slopes(positive: Floats, negative: Floats) -> Slopes | None:
    """DeLong's placements."""
    positives = positive.sum()
    negatives = negative.sum()
    if not positives or not negatives:
        return None
    outranks = 1 - (np.cumsum(negative) - negative / 2) / negatives
    outranked = (np.cumsum(positive) - positive / 2) / positives
    value = float(_dot(outranks, positive) / positives)
    return Slopes(
        value, (outranks - value) / positives, (outranked - value) / negatives, negatives / (positives + negatives)
    )


def average_precision_slopes(positive: Floats, negative: Floats) -> Slopes | None:
    if not (positives := positive.sum()):
        return None
    found = np.cumsum(positive)
    seen = np.maximum(found + np.cumsum(negative), np.finfo(float).tiny)
    precision = found / seen
    pull = positive / seen
    value = float(_dot(precision, positive) / positives)
    gained, lost = (np.cumsum((pull * part)[::-1])[::-1] for part in (1 - precision, precision))
    return Slopes(value, (precision - value + gained) / positives, -lost / positives, 1.0)


SlopesOf = Callable[[Floats, Floats], Slopes | None]


@dataclass(frozen=True)
class Sketch:
    """One curve's entries, or fewer that stand for them, so that a partition can place its own scores among all."""

    parts: Sequence[Entries]

    @classmethod
    def of(cls, entries: Entries, knots: int) -> "Sketch":
        """A side with more than `knots` entries is binned, most finely at the top, where precision is decided."""
        parts = []
        for is_positive, (scores, weights) in zip((True, False), entries.sides(), strict=True):
            if len(scores) > knots:
                from_top = np.r_[np.geomspace(1, len(scores), knots // 2), np.linspace(0, len(scores), knots // 2)]
                places, _ = factorize(np.asarray(np.round(from_top), np.intp))
                edges = len(scores) - places[::-1]
                weights = np.add.reduceat(weights, edges[:-1]) if len(weights) else np.diff(edges).astype(float)
                scores = scores[(edges[:-1] + edges[1:]) // 2]
            weights = weights if len(weights) else np.ones(len(scores))
            parts.append(Entries(scores, np.full(len(scores), is_positive), weights))
        return cls(parts)

    def merge(self, other: "Sketch") -> "Sketch":
        return Sketch([*self.parts, *other.parts])

    def entries(self) -> Entries:
        return Entries(*map(np.concatenate, zip(*self.parts, strict=True)))

    def in_order(self) -> Sorted:
        whole = Sorted.of(self.entries())
        return whole._replace(order=np.zeros(0, np.intp), starts=None)


# The whole data's curve for a class, or for None the pooled one. It gives None where the rows at hand are the whole.
WholeCurve = Callable[[int | None], Sorted | None]


class _Curve(NamedTuple):
    """`change`, `share` and `positive` are per entry. `positives` is the positive weight of the whole curve."""

    value: float
    change: Floats
    share: Floats
    positive: Floats
    positives: float


def _curve(slopes_of: SlopesOf, entries: Entries, whole: Sorted | None) -> _Curve | None:
    own = Sorted.of(entries)
    places: Ints | slice = slice(None)
    if whole is None:
        whole = own
    else:
        places = np.minimum(np.searchsorted(-whole.scores, -own.scores), len(whole.scores) - 1)
    if (slopes := slopes_of(whole.positive, whole.negative)) is None:
        return None
    change = np.empty(len(entries.scores))
    change[own.order] = np.where(
        entries.positive[own.order], own.per_entry(slopes.positive[places]), own.per_entry(slopes.negative[places])
    )
    positives = float(whole.positive.sum())
    of_negative = (1 - slopes.positive_share) / (whole.negative.sum() or 1)
    share = np.where(entries.positive, slopes.positive_share / positives, of_negative)
    weights = entries.weights
    if weights is None:
        return _Curve(slopes.value, change, share, entries.positive, positives)
    return _Curve(slopes.value, change * weights, share * weights, entries.positive * weights, positives)


def influence(
    slopes_of: SlopesOf,
    average: Average,
    scores: Scores,
    rows: Ints | slice,
    weights: Floats | None,
    column: int | None,
    whole: WholeCurve,
) -> tuple[Floats, Floats]:
    """Those rows' influences on one class's value, or else on the average, and their shares of it."""
    count = len(scores.truth[rows])
    classes = scores.scores.shape[1]

    def curve_of(column: int | None) -> _Curve | None:
        return _curve(slopes_of, scores.entries(rows, column, weights), whole(column))

    if column is not None or average == "micro" or classes == 1:
        curve = curve_of(column)
        parts = (curve.change, curve.share) if curve else (np.zeros(count),) * 2
        change, share = (part if len(part) == count else part.reshape(-1, count).sum(0) for part in parts)
        return change, share

    def add_up(columns: range) -> tuple[Floats, float, float]:
        totals = np.zeros((3, count))
        mass = value = 0.0
        for curve in filter(None, map(curve_of, columns)):
            if average == "weighted":
                size = curve.positives
                totals += (size * curve.change + curve.positive * curve.value, size * curve.share, curve.positive)
                mass += size
                value += size * curve.value
            else:
                totals[0] += curve.change
                totals[1] += curve.share
                mass += 1
        return totals, mass, value

    halves = in_threads(add_up, [range(0, classes, 2), range(1, classes, 2)], count * classes)
    (change, share, positive), mass, value = merge(*halves)
    # A positive also raises its class's weight in a weighted average.
    return (change - positive * value / (mass or 1)) / (mass or 1), share / (mass or 1)
