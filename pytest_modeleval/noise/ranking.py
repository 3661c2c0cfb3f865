"""Influences on a metric of ranked scores, in closed form."""

from dataclasses import replace

import numpy as np

from pytest_modeleval.core.arrays import Floats, Ints, factorize, ratio
from pytest_modeleval.metrics.decisions import defined_mean
from pytest_modeleval.noise.sample import Sample
from pytest_modeleval.noise.spread import SHARE, Influences, Spread

# So many examples of each class tell the width of an interval to a few percent.
_AMPLE = 4000


def closed_form(sample: Sample, thin: bool) -> Spread:
    """With `thin`, which suits intervals that decide nothing, large slices are judged from a random part of them."""
    influence, weights = sample.request.metric.influence, sample.grouping.weights
    assert influence is not None
    pieces, units, unit_share = [], np.zeros(sample.cells), np.zeros(sample.cells)
    strides = _strides(sample) if thin else np.ones(sample.grouping.count, int)
    between = _between_classes(sample) if sample.averaged and not thin else None
    for group, (rows, stride) in enumerate(zip(sample.grouping.members, strides.tolist(), strict=True)):
        if stride > 1:
            every = np.arange(sample.examples)[rows]
            # One row from each stretch, at a random place, since the classes may take turns.
            stretches = np.arange(len(every) // stride)
            rows = every[stretches * stride + np.random.default_rng(0).integers(0, stride, len(stretches))]
        unit = None if sample.groups is None else factorize(sample.groups[rows])[1]
        for column in range(sample.columns):
            found = [influence(model, rows, weights, column if sample.per_class else None) for model in sample.evidence]
            parts = np.zeros((3, len(found[0][0])))
            parts[: len(found)], parts[SHARE] = [change for change, _ in found], found[0][1]
            if between is not None:
                parts[: len(found)] += between[:, rows]
            if unit is not None:
                parts = np.array([np.bincount(unit, part) for part in parts])
            size, cell = parts.shape[1], group * sample.columns + column
            spread = Spread.of(Influences(np.zeros(size, np.intp), np.full(size, float(stride)), parts / stride), 1)
            pieces.append(spread.influences._replace(cell=spread.influences.cell + cell))
            units[cell], unit_share[cell] = spread.units[0], spread.unit_share[0]
    return Spread(Influences.joined(pieces), units, unit_share)


def _between_classes(sample: Sample) -> Floats:
    """Per model and example, its part of its class's distance from the mean: a tiny class's value is all luck."""
    assert sample.class_support is not None
    example, column, _ = sample.class_support.entries(sample.examples)
    group, totals = sample.slice_index[example], sample.class_support.total(sample.grouping, sample.examples)
    weights = 1 if sample.grouping.weights is None else sample.grouping.weights[example]
    parts = []
    for values in map(sample.class_values, range(len(sample.evidence))):
        classes = np.count_nonzero(~np.isnan(values), axis=1)[:, None]
        distance = np.nan_to_num(ratio(values - defined_mean(values)[:, None], classes * totals))
        parts.append(np.bincount(example, weights * distance[group, column], sample.examples))
    return np.array(parts)


def _strides(sample: Sample) -> Ints:
    if sample.groups is not None or sample.class_support is None:
        return np.ones(sample.grouping.count, int)
    counts = sample.class_support.total(replace(sample.grouping, weights=None), sample.examples)
    rarest = np.where(counts > 0, counts, sample.examples).min(1) * counts.any(1)
    return np.maximum(rarest // _AMPLE, 1).astype(int)
