"""Influences on a metric of ranked scores, in closed form."""

from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from pytest_modeleval.core.arrays import Floats, Ints, factorize, mix, ratio
from pytest_modeleval.metrics.decisions import defined_mean
from pytest_modeleval.metrics.ranked import Sorted
from pytest_modeleval.noise.sample import Sample
from pytest_modeleval.noise.spread import SHARE, Influences, InfluenceTally

# So many examples of each class tell the width of an interval to a few percent.
_AMPLE = 4000


class WholeRanking(NamedTuple):
    """What a partition needs to know of all the data.

    `curves` holds each model's curves by slice and class, or is None where the sample is all the data. Of each slice,
    one example in `strides` is looked at. For a plain mean over the classes, `distances` holds each model's distance
    of each class from that mean, per unit of the class's weight.
    """

    curves: Sequence[Sequence[Sorted]] | None
    strides: Ints
    distances: Sequence[Floats] = ()


def strides_for(class_counts: Ints) -> Ints:
    """For intervals that decide nothing, a random part of a large slice is enough."""
    rarest = np.where(class_counts > 0, class_counts, class_counts.max()).min(1) * class_counts.any(1)
    return np.maximum(rarest // _AMPLE, 1)


def class_distances(values: Floats, class_weights: Floats) -> Floats:
    """A class's distance from the mean is put down to its own examples, since a tiny class's value is all luck."""
    classes = np.count_nonzero(~np.isnan(values), axis=1)[:, None]
    return np.nan_to_num(ratio(values - defined_mean(values)[:, None], classes * class_weights))


def closed_form(sample: Sample, whole: WholeRanking) -> InfluenceTally:
    between_classes = _between_classes(sample, whole.distances)
    tallies = []
    for group, (rows, stride) in enumerate(zip(sample.grouping.members, whole.strides.tolist(), strict=True)):
        if stride > 1:
            is_drawn = mix(sample.numbers[rows]) <= np.uint64(2**64 // stride)
            rows = np.flatnonzero(is_drawn) if isinstance(rows, slice) else rows[is_drawn]
        unit = None if sample.groups is None else factorize(sample.groups[rows])[1]
        for column in range(sample.columns):
            parts = _parts(sample, whole, group, rows, column)
            for model, between in enumerate(between_classes):
                parts[model] += between[rows]
            if unit is not None:
                parts = np.array([np.bincount(unit, part) for part in parts], float)
            size = parts.shape[1]
            tallies.append(
                InfluenceTally.of(Influences(np.zeros(size, np.intp), np.full(size, float(stride)), parts), 1)
            )
    return InfluenceTally.side_by_side(tallies)


def ranked_examples(sample: Sample, whole: WholeRanking, column: int) -> Floats:
    """Each example's influences on one class's value in the first slice."""
    rows = sample.grouping.members[0]
    parts = np.zeros((3, sample.examples))
    parts[:, rows] = _parts(sample, whole, 0, rows, column)
    return parts


def _parts(sample: Sample, whole: WholeRanking, group: int, rows: Ints | slice, column: int) -> Floats:
    influence = sample.traits.influence
    assert influence is not None

    def whole_curve(model: int, own_class: int | None) -> Sorted | None:
        if whole.curves is None:
            return None
        curves_per_slice = len(whole.curves[model]) // sample.grouping.count
        return whole.curves[model][group * curves_per_slice + (own_class or 0)]

    parts = np.zeros((3, len(sample.numbers[rows])))
    own_class = column if sample.per_class else None
    for model, evidence in enumerate(sample.evidence if parts.size else ()):
        curve = partial(whole_curve, model)
        parts[model], parts[SHARE] = influence(evidence, rows, sample.grouping.weights, own_class, curve)
    return parts


def _between_classes(sample: Sample, distances: Sequence[Floats]) -> list[Floats]:
    """Per model, each example's part of its classes' distances."""
    if not distances:
        return []
    assert sample.class_support is not None
    example, column, _ = sample.class_support.entries(sample.examples)
    weights = 1 if sample.grouping.weights is None else sample.grouping.weights[example]
    group = sample.slice_index[example]
    return [np.bincount(example, weights * own[group, column], sample.examples) for own in distances]
