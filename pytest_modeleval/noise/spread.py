"""How each unit of sampling moves the values of one metric."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from pytest_modeleval.core.arrays import Bools, Floats, Ints, offsets_of, order_by, owners_of, ranges
from pytest_modeleval.core.merging import merge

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

    def without_repeats(self) -> "Influences":
        """With equal entries as one."""
        order = np.lexsort([*self.parts, self.cell])
        ordered = self.where(order)
        differs = (np.diff(ordered.cell) != 0) | (np.diff(ordered.parts) != 0).any(0)
        starts = np.flatnonzero(np.r_[True, differs])
        return ordered.where(starts)._replace(copies=np.add.reduceat(ordered.copies, starts))

    def total(self, values: Floats, cells: int) -> Floats:
        if cells == 1:
            return np.einsum("i,i", self.copies, values)[None]
        return np.bincount(self.cell, self.copies * values, cells)

    def largest(self, values: Floats, cells: int) -> Floats:
        """The largest of the entries' values in each cell, or 0 where none is above 0."""
        if cells == 1:
            return values.max(initial=0, keepdims=True)
        most = np.zeros(cells)
        np.maximum.at(most, self.cell, values)
        return most


@dataclass(frozen=True)
class Spread:
    """Per cell: the influences, the number of units, and the share that one more unit could have."""

    influences: Influences
    units: Floats
    unit_share: Floats

    def at(self, cells: Ints) -> "Spread":
        """These cells, renumbered from 0; one may be named twice."""
        lengths = np.bincount(self.influences.cell, minlength=len(self.units))
        entries = order_by(self.influences.cell, len(self.units))[ranges(offsets_of(lengths)[cells], lengths[cells])]
        influences = self.influences.where(entries)._replace(cell=owners_of(lengths[cells]))
        return Spread(influences, self.units[cells], self.unit_share[cells])


class UnitMoments(NamedTuple):
    """Per cell: how many units, the sums of their three parts, and the sums of the products of those."""

    units: Floats
    sums: Floats
    products: Floats


@dataclass(frozen=True)
class InfluenceTally:
    """The influences of some units on the values of the whole data. The tallies of partitions merge.

    Many slight influences act as their mean and covariance do, so only their `slight` moments are kept. What is slight
    in a part of the data is slight in the whole, so the outcome does not depend on the partitions.

    `units` counts the units, and `largest_share` is that of the largest. Where units were put into random blocks,
    `share_in_blocks` estimates a unit's share instead. `repeats` says that like units may be in several entries.
    """

    kept: Influences
    slight: UnitMoments
    units: Floats
    largest_share: Floats
    share_in_blocks: Floats
    repeats: bool = False

    @classmethod
    def of(cls, influences: Influences, cells: int, repeats: bool = False) -> "InfluenceTally":
        shares = influences.parts[SHARE]
        nothing = UnitMoments(np.zeros(cells), np.zeros((cells, 3)), np.zeros((cells, 3, 3)))
        units = influences.total(shares > 0, cells)
        return cls(influences, nothing, units, influences.largest(shares, cells), np.zeros(cells), repeats)._condensed()

    @classmethod
    def side_by_side(cls, tallies: Sequence["InfluenceTally"]) -> "InfluenceTally":
        """From a tally for each cell."""
        kept = Influences.joined(
            [tally.kept._replace(cell=tally.kept.cell + cell) for cell, tally in enumerate(tallies)]
        )
        rows = [(*tally.slight, tally.units, tally.largest_share, tally.share_in_blocks) for tally in tallies]
        count, sums, products, units, largest_share, share_in_blocks = map(np.concatenate, zip(*rows, strict=True))
        return cls(kept, UnitMoments(count, sums, products), units, largest_share, share_in_blocks)

    def merge(self, other: "InfluenceTally") -> "InfluenceTally":
        return InfluenceTally(
            Influences.joined([self.kept, other.kept]),
            merge(self.slight, other.slight),
            self.units + other.units,
            np.maximum(self.largest_share, other.largest_share),
            self.share_in_blocks + other.share_in_blocks,
            self.repeats,
        )._condensed()

    def _crowded(self, kept: Influences) -> Bools:
        cells = len(self.units)
        entries = np.bincount(kept.cell, minlength=cells) if cells > 1 else len(kept.cell)
        return (entries > _KEPT) | (self.slight.units > 0)

    def _condensed(self) -> "InfluenceTally":
        kept = self.kept
        cells = len(self.units)
        if self.repeats and self._crowded(kept).any():
            kept = kept.without_repeats()
        if not (crowded := self._crowded(kept)).any():
            return replace(self, kept=kept)
        candidate, baseline, share = kept.parts
        products = self.slight.products
        of_candidate = products[:, CANDIDATE, CANDIDATE]
        of_difference = of_candidate - 2 * products[:, CANDIDATE, BASELINE] + products[:, BASELINE, BASELINE]
        is_slight = share < 1 / _KEPT
        for part, known in ((candidate, of_candidate), (candidate - baseline, of_difference)):
            square = part * part
            limit = np.where(crowded, (kept.total(square, cells) + np.maximum(known, 0)) / _KEPT, -1)
            is_slight &= square <= (limit if cells == 1 else limit[kept.cell])
        slight = merge(self.slight, _moments(kept._replace(copies=kept.copies * is_slight), cells))
        return replace(self, kept=kept.where(np.flatnonzero(~is_slight)), slight=slight)

    def spread(self) -> Spread:
        """Each model's influences are centred, so that they add to 0 over a cell."""
        count, sums, products = self.slight
        scatter = products - sums[:, :, None] * sums[:, None, :] / np.maximum(count, 1)[:, None, None]
        influences = Influences.joined([self.kept, sigma_points(count, sums, scatter)])
        shares = influences.parts[SHARE]
        for part in influences.parts[:SHARE]:
            part -= shares * influences.total(part, len(count))[influences.cell]
        return Spread(influences, self.units, np.maximum(self.largest_share, self.share_in_blocks))


def _moments(influences: Influences, cells: int) -> UnitMoments:
    sums = np.zeros((cells, 3))
    products = np.zeros((cells, 3, 3))
    present = (CANDIDATE, BASELINE, SHARE) if influences.parts[BASELINE].any() else (CANDIDATE, SHARE)
    for index, first in enumerate(present):
        sums[:, first] = influences.total(influences.parts[first], cells)
        scaled = influences._replace(copies=influences.copies * influences.parts[first])
        for second in present[index:]:
            products[:, first, second] = products[:, second, first] = scaled.total(influences.parts[second], cells)
    return UnitMoments(influences.total(np.ones(len(influences.cell)), cells), sums, products)


def sigma_points(count: Floats, sums: Floats, scatter: Floats) -> Influences:
    """Per cell, `count` units at six points, whose parts have these sums and this scatter about their mean."""
    cell = np.flatnonzero(count > 0)
    variances, axes = np.linalg.eigh(scatter[cell])
    steps = axes * np.sqrt(3 * np.maximum(variances, 0) / count[cell, None])[:, None, :]
    points = (sums[cell] / count[cell, None])[:, :, None] + np.concatenate([steps, -steps], axis=2)
    return Influences(np.repeat(cell, 6), np.repeat(count[cell] / 6, 6), points.transpose(1, 0, 2).reshape(3, -1))
