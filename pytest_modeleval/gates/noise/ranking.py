"""Influences on a metric of ranked scores, in closed form."""

import numpy as np

from pytest_modeleval.arrays import factorize
from pytest_modeleval.gates.noise.sample import Sample
from pytest_modeleval.gates.noise.spread import SHARE, Influences, Spread


def closed_form(sample: Sample) -> Spread:
    influence, weights = sample.request.metric.influence, sample.grouping.weights
    assert influence is not None
    pieces, units, unit_share = [], np.zeros(sample.cells), np.zeros(sample.cells)
    for group, rows in enumerate(sample.grouping.members):
        unit = None if sample.groups is None else factorize(sample.groups[rows])[1]
        for column in range(sample.columns):
            found = [influence(model, rows, weights, column if sample.per_class else None) for model in sample.evidence]
            parts = np.zeros((3, len(found[0][0])))
            parts[: len(found)], parts[SHARE] = [change for change, _ in found], found[0][1]
            if unit is not None:
                parts = np.array([np.bincount(unit, part) for part in parts])
            size, cell = parts.shape[1], group * sample.columns + column
            spread = Spread.of(Influences(np.zeros(size, np.intp), np.ones(size), parts), 1)
            pieces.append(spread.influences._replace(cell=spread.influences.cell + cell))
            units[cell], unit_share[cell] = spread.units[0], spread.unit_share[0]
    return Spread(Influences.joined(pieces), units, unit_share)
