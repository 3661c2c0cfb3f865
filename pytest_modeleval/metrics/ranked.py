"""Tallies of ranked scores: the positive and negative weight at each score. One sort gives every curve."""

from collections.abc import Callable, Hashable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from math import prod
from typing import NamedTuple

import numpy as np

from pytest_modeleval.core.arrays import (
    Array,
    Bools,
    Floats,
    Hashes,
    Ints,
    in_threads,
    interleaved,
    offsets_of,
    run_starts,
    sort_in_place,
)
from pytest_modeleval.metrics.layout import by_column
from pytest_modeleval.metrics.ordering import descending_order, flagged, packed_keys
from pytest_modeleval.metrics.tally import Grouping, row_digests


class Entries(NamedTuple):
    """What one group and class has to rank."""

    scores: Floats
    positive: Bools
    weights: Floats | None

    def sides(self) -> list[tuple[Floats, Floats]]:
        """The rising scores of the positives, then of the negatives, with their weights. Empty weights mean 1 each."""
        sides = []
        for side in (self.positive, ~self.positive):
            scores = np.compress(side, self.scores)
            if self.weights is None:
                scores.sort()
                sides.append((scores, np.zeros(0)))
            else:
                order = descending_order(scores)[::-1]
                sides.append((scores[order], np.compress(side, self.weights)[order]))
        return sides


class Steps(NamedTuple):
    """One curve, by falling score, with a step wherever recall rises. The fields are those of `Curves`."""

    gain: Array
    true_positives: Array
    false_positives: Array
    tied: Array
    positives: float
    negatives: float


class Reductions(dict[Hashable, tuple[Callable[[Floats, Floats], Floats], Floats]]):
    """What formulas have drawn from some curves' steps, each with how two ranges of scores combine in it.

    Once `closed`, the steps are gone.
    """

    closed = False

    def merge(self, other: "Reductions") -> "Reductions":
        return Reductions({key: (combine, combine(value, other[key][1])) for key, (combine, value) in self.items()})


@dataclass(frozen=True, eq=False)
class Curves:
    """The steps of many curves, end to end, in the order of `positives.ravel()`; `offsets` bounds each curve.

    At a step, `gain` is the positive weight at its score and `tied` the negative weight there. `true_positives` and
    `false_positives` are the weights at or above it. `positives` may exceed the last step's, as with undetected boxes.
    """

    offsets: Ints
    gain: Array
    true_positives: Array
    false_positives: Array
    tied: Array
    positives: Floats
    negatives: Floats

    @classmethod
    def of(cls, curves: Sequence[Steps], shape: tuple[int, ...]) -> "Curves":
        gain, true_positives, false_positives, tied, positives, negatives = zip(*curves, strict=True)
        parts = (gain, true_positives, false_positives, tied)
        steps = [part[0] if len(curves) == 1 else np.concatenate(part) for part in parts]
        totals = [np.array(total, float).reshape(shape) for total in (positives, negatives)]
        return cls(offsets_of(np.array([len(part) for part in gain])), *steps, *totals)

    @cached_property
    def reductions(self) -> Reductions:
        return Reductions()

    @cached_property
    def precision(self) -> Floats:
        return self.true_positives / (self.true_positives + self.false_positives)

    def at_steps(self, per_curve: Array) -> Array:
        """A value per curve, made to broadcast against the steps."""
        flat = per_curve.ravel()
        return flat if len(flat) == 1 else np.repeat(flat, np.diff(self.offsets))

    def reduce(self, operation: np.ufunc, per_step: Array) -> Floats:
        """`np.add` or `np.maximum` over each curve's steps; 0 for a curve without any."""
        result = np.zeros(self.positives.size)
        filled = np.flatnonzero(np.diff(self.offsets))
        result[filled] = operation.reduceat(per_step, self.offsets[filled])
        return result.reshape(self.positives.shape)


@dataclass(frozen=True, eq=False)
class Ranked:
    """A tally of shape (groups,) or (groups, classes). Entries are gathered one curve at a time, to bound memory."""

    shape: tuple[int, ...]
    entries: Callable[[int], Entries]
    size: int

    @cached_property
    def curves(self) -> Curves:
        count = prod(self.shape)
        # Threads only slow down many small sorts, which hold the interpreter lock most of the time.
        size = self.size if self.size > 20_000 * count else 0
        return Curves.of(in_threads(lambda curve: steps_of(self.entries(curve)), range(count), size), self.shape)


@dataclass(frozen=True, eq=False)
class Scores:
    """Evidence for `Ranked`: scores of shape (examples, classes), and the truth as class indexes or as a like mask.

    `pooled` ranks all classes' scores together, as micro averages and a binary task's one column need.
    """

    scores: Floats
    truth: Ints | Bools
    pooled: bool = False

    @property
    def size(self) -> int:
        return self.scores.size

    def digests(self) -> Iterator[Hashes]:
        return map(row_digests, (self.scores, self.truth))

    @classmethod
    def joined(cls, parts: Sequence["Scores"], positions: Sequence[Ints]) -> "Scores":
        scores = by_column(interleaved([part.scores for part in parts], positions))
        return cls(scores, interleaved([part.truth for part in parts], positions), parts[0].pooled)

    def tally(self, grouping: Grouping) -> Ranked:
        classes = self.scores.shape[1]
        members = grouping.members

        def entries(curve: int) -> Entries:
            group, column = (curve, None) if self.pooled else divmod(curve, classes)
            return self.entries(members[group], column, grouping.weights)

        return Ranked((grouping.count,) if self.pooled else (grouping.count, classes), entries, self.scores.size)

    def entries(self, rows: Ints | slice, column: int | None, weights: Floats | None) -> Entries:
        """Those rows' entries for one class, or for all classes one after another."""
        classes = self.scores.shape[1]
        weights = None if weights is None else weights[rows]
        if column is not None:
            positive = self.truth[:, column][rows] if self.truth.ndim == 2 else self.truth[rows] == column
            return Entries(self.scores[:, column][rows], positive, weights)
        positive = self.truth[rows].T if self.truth.ndim == 2 else self.truth[rows] == np.arange(classes)[:, None]
        weights = weights if weights is None or classes == 1 else np.tile(weights, classes)
        return Entries(self.scores[rows].T.ravel(), positive.ravel(), weights)


def steps_of(entries: Entries) -> Steps:
    if entries.weights is None and (keys := packed_keys(entries.scores, entries.positive)) is not None:
        return _counted_steps(keys, int(np.count_nonzero(entries.positive)))
    *_, positive, negative = Sorted.of(entries)
    true_positives = np.cumsum(positive)
    false_positives = np.cumsum(negative)
    step = np.flatnonzero(positive)
    totals = (true_positives[-1], false_positives[-1]) if len(positive) else (0.0, 0.0)
    return Steps(positive[step], true_positives[step], false_positives[step], negative[step], *totals)


class Sorted(NamedTuple):
    """Entries by falling score, with the positive and the negative weight at each distinct one.

    `starts` gives each distinct score's place in `order`, and is None where no two are equal.
    """

    order: Ints
    starts: Ints | None
    scores: Floats
    positive: Floats
    negative: Floats

    @classmethod
    def of(cls, entries: Entries) -> "Sorted":
        order = descending_order(entries.scores)
        scores = entries.scores[order]
        positive = entries.positive[order].astype(float)
        if entries.weights is None:
            negative = 1 - positive
        else:
            negative = entries.weights[order]
            positive *= negative
            negative -= positive
        if (scores[1:] != scores[:-1]).all():
            return cls(order, None, scores, positive, negative)
        starts = run_starts(scores)
        return cls(order, starts, scores[starts], np.add.reduceat(positive, starts), np.add.reduceat(negative, starts))

    def per_entry(self, per_score: Floats) -> Floats:
        return per_score if self.starts is None else np.repeat(per_score, np.diff(self.starts, append=len(self.order)))


def _counted_steps(keys: Ints, positives: int) -> Steps:
    """Steps from `packed_keys`. Among equal scores the negatives sort first, so a position counts all of them."""
    sort_in_place(keys)
    # Narrow counts halve the memory of the curves.
    count_type = np.int32 if len(keys) < 2**31 else np.int64
    position = flagged(keys, positives, count_type)
    step_keys = keys.take(position)
    # Each step's first positive, and the end of the last step.
    edges: Ints = np.concatenate([run_starts(step_keys), [positives]], dtype=count_type)
    above = edges[:-1]
    true_positives = edges[1:]
    if len(above) < positives:
        position = position.take(above)
        step_keys = step_keys.take(above)
    tied: Ints = np.zeros(len(above), count_type)
    step_keys -= 1
    ties = np.flatnonzero(keys.take(position - 1) == step_keys)
    tied[ties] = position[ties] - np.searchsorted(keys, step_keys[ties])
    return Steps(true_positives - above, true_positives, position - above, tied, positives, len(keys) - positives)
