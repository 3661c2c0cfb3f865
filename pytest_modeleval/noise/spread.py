"""How each unit of sampling moves the values of one metric."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from pytest_modeleval.core.arrays import Floats, Ints, offsets_of, order_by, owners_of, ranges, ratio

CANDIDATE, BASELINE, SHARE = range(3)
# A cell keeps this many units as they are. Of more, those below 1/20 of the standard error are merged.
_KEPT = 400


class Influences(NamedTuple):
    """Entry i stands for `copies[i]` like units in `cell[i]`, a slice and class.

    `parts` has three rows: the unit's influence on the candidate's value and on the baseline's, which add to 0 over a
    cell, and its share of the data behind the value, which adds to 1.
    """

    cell: Ints
    copies: Floats
    parts: Floats

    @classmethod
    def joined(cls, pieces: Sequence["Influences"]) -> "Influences":
        if len(pieces) == 1:
            return pieces[0]
        return cls(*(np.concatenate(arrays, axis=-1) for arrays in zip(*pieces, strict=True)))

    def where(self, kept: Ints) -> "Influences":
        return Influences(self.cell[kept], self.copies[kept], self.parts[:, kept])

    def total(self, values: Floats, cells: int) -> Floats:
        if cells == 1:
            return np.einsum("i,i", self.copies, values)[None]
        return np.bincount(self.cell, self.copies * values, cells)

    def largest(self, values: Floats, cells: int) -> Floats:
        """Per cell; at least 0."""
        if cells == 1:
            return values.max(initial=0, keepdims=True)
        most = np.zeros(cells)
        np.maximum.at(most, self.cell, values)
        return most


@dataclass(frozen=True)
class Spread:
    """Per cell: the influences, the number of units, and the share that one more unit could have.

    `values` holds each model's value per cell, where the spread is that of one batch. The value of the whole is their
    sum if `additive`, and else near their mean.
    """

    influences: Influences
    units: Floats
    unit_share: Floats
    values: Floats | None = None
    additive: bool = False

    @classmethod
    def of(cls, influences: Influences, cells: int) -> "Spread":
        shares = influences.parts[SHARE]
        return cls(condensed(influences, cells), influences.total(shares > 0, cells), influences.largest(shares, cells))

    def at(self, cells: Ints) -> "Spread":
        """These cells, renumbered from 0; one may be named twice."""
        lengths = np.bincount(self.influences.cell, minlength=len(self.units))
        entries = order_by(self.influences.cell, len(self.units))[ranges(offsets_of(lengths)[cells], lengths[cells])]
        influences = self.influences.where(entries)._replace(cell=owners_of(lengths[cells]))
        return Spread(influences, self.units[cells], self.unit_share[cells])


def pooled(batches: Sequence[Spread]) -> Spread:
    """Batches are random parts of the data, so a unit moves the whole as it moves its batch, times its share."""
    cells = len(batches[0].units)
    values = np.array([batch.values for batch in batches], float)
    lumpiness = np.array([batch.influences.total(batch.influences.parts[SHARE] ** 2, cells) for batch in batches])
    sizes = np.nan_to_num(ratio(~np.isnan(values).any(1), lumpiness))
    shares, values = np.nan_to_num(ratio(sizes, sizes.sum(0))), np.nan_to_num(values)
    additive = batches[0].additive
    values -= shares[:, None] * values.sum(0) if additive else (values * shares[:, None]).sum(0)
    pieces = []
    for batch, share, offset in zip(batches, shares, values, strict=True):
        cell, _, parts = batch.influences
        parts = parts.copy()
        parts[: len(offset)] += parts[SHARE] * offset[:, cell]
        parts[SHARE if additive else slice(None)] *= share[cell]
        pieces.append(batch.influences._replace(parts=parts))
    unit_share = (shares * [batch.unit_share for batch in batches]).max(0)
    return Spread(condensed(Influences.joined(pieces), cells), np.sum([b.units for b in batches], 0), unit_share)


def condensed(influences: Influences, cells: int) -> Influences:
    """Many slight influences act as their mean and covariance do, so a few stand-ins can take their place."""
    crowded = (
        np.bincount(influences.cell, minlength=cells) > _KEPT if cells > 1 else np.array([len(influences.cell) > _KEPT])
    )
    if not crowded.any():
        return influences
    candidate, baseline, share = influences.parts
    paired, slight = baseline.any(), share < 1 / _KEPT
    for part in (candidate, candidate - baseline) if paired else (candidate,):
        square = part * part
        slight &= square <= _per_entry(np.where(crowded, influences.total(square, cells) / _KEPT, -1), influences)
    rest = influences._replace(copies=influences.copies * slight)
    count, sums, scatter = rest.total(slight, cells), np.zeros((cells, 3)), np.zeros((cells, 3, 3))
    present = (CANDIDATE, BASELINE, SHARE) if paired else (CANDIDATE, SHARE)
    for first in present:
        sums[:, first] = rest.total(rest.parts[first], cells)
        scaled = rest._replace(copies=rest.copies * rest.parts[first])
        for second in present[present.index(first) :]:
            scatter[:, first, second] = scatter[:, second, first] = scaled.total(rest.parts[second], cells)
    scatter -= sums[:, :, None] * sums[:, None, :] / np.maximum(count, 1)[:, None, None]
    return Influences.joined([influences.where(np.flatnonzero(~slight)), stand_ins(count, sums, scatter)])


def stand_ins(count: Floats, sums: Floats, scatter: Floats) -> Influences:
    """Per cell, `count` units at six points, whose parts have these sums and this scatter about their mean."""
    cell = np.flatnonzero(count > 0)
    variances, axes = np.linalg.eigh(scatter[cell])
    steps = axes * np.sqrt(3 * np.maximum(variances, 0) / count[cell, None])[:, None, :]
    points = (sums[cell] / count[cell, None])[:, :, None] + np.concatenate([steps, -steps], axis=2)
    return Influences(np.repeat(cell, 6), np.repeat(count[cell] / 6, 6), points.transpose(1, 0, 2).reshape(3, -1))


def _per_entry(values: Floats, influences: Influences) -> Floats:
    return values if len(values) == 1 else values[influences.cell]
