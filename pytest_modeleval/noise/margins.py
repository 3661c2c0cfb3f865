"""P-values and intervals of margins: linear forms of the candidate's and the baseline's value."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from pytest_modeleval.core.arrays import Floats
from pytest_modeleval.noise import tails
from pytest_modeleval.noise.spread import BASELINE, CANDIDATE, SHARE, Spread

# Errors without an upper bound often have a long tail, in which the next unit is well beyond the largest seen.
_LONG_TAIL = 3
# Up to so many units count as outliers, when the largest is so many times the size of the next.
_MOST_OUTLIERS = 12
_OUTLYING = 4


@dataclass(frozen=True)
class Margins:
    """A margin per cell of `spread`: `forms` has rows of (candidate's factor, baseline's factor, offset), and `values`
    rows of (candidate, baseline). `bounds` is the metric's range, and `bias` the number of standard errors by
    which noise alone may lift a value.
    """

    spread: Spread
    forms: Floats
    values: Floats
    bounds: tuple[float, float]
    bias: float = 0

    def __neg__(self) -> "Margins":
        return replace(self, forms=-self.forms)

    @cached_property
    def measured(self) -> Floats:
        return (self.forms[:, :2] * self.values).sum(1) + self.forms[:, 2]

    def _lift(self, sign: int) -> Floats:
        """How much of the margin may be bias, in the values that count for it (1) or against it (-1)."""
        influences = self.spread.influences
        errors = np.sqrt([influences.total(part * part, len(self.forms)) for part in influences.parts[:2]]).T
        return self.bias * (np.maximum(sign * self.forms[:, :2], 0) * errors).sum(1)

    @cached_property
    def _of_models(self) -> Floats:
        influences = self.spread.influences
        return self.forms[influences.cell, :2].T * influences.parts[:2]

    def _largest(self, values: Floats) -> Floats:
        return self.spread.influences.largest(values, len(self.forms))

    def _extreme(self, end: int) -> Floats:
        """The lowest (0) or highest (1) margin that the metric's range allows. Only ranges up to 1 are narrow enough to
        stand for what one unit can do; any other counts as infinite.
        """
        bounds = np.array(self.bounds if self.bounds[1] == 1 else (-np.inf, np.inf))
        factors = self.forms[:, :2]
        reached = np.where(factors == 0, 0, np.where(factors > 0, bounds[end], bounds[1 - end]))
        return (factors * reached).sum(1) + self.forms[:, 2]

    def _unseen(self, downward: Floats, room: Floats) -> Floats:
        """How far one more unit could pull a margin, given how far the seen ones do and the `room` in its range."""
        of_a_model = self._largest(np.abs(self._of_models).max(0))
        seen = np.maximum(self._largest(np.abs(downward)), of_a_model)
        # Where no unit differs from another, only the value tells the metric's scale; if that is 0, 1 suits rates.
        size = np.abs(self.values).max(1)
        scale = np.where(size > 0, size, 1) * self.spread.unit_share
        unbounded = np.where(of_a_model > 1e-9 * scale, seen, np.maximum(seen, scale))
        bounded = np.maximum(self._largest(downward), np.nan_to_num(room, posinf=0) * self.spread.unit_share)
        return np.where(np.isfinite(room), bounded, unbounded)

    def p_values(self, symmetric: bool = False, winsorize: bool = False, proving: bool = False) -> Floats:
        """Against each margin's being at most 0.

        `symmetric` suits the hypothesis that a model is no worse than another: what a unit has been seen to do for one
        model it could do for the other, which is a closer bound than the metric's range. With `winsorize`, a few huge
        parts cannot pass for noise that hides all others: the margin is also tested with them capped, which lowers it.
        `proving` allows for a long tail where the metric has no bound.
        """
        influences = self.spread.influences
        parts = self._of_models.sum(0) + (self.measured - self._lift(1))[influences.cell] * influences.parts[SHARE]
        least = np.abs(self.forms[:, 2]) * self.spread.unit_share
        missed = (
            np.maximum(self._largest(np.abs(parts)), least) if symmetric else self._unseen(-parts, -self._extreme(0))
        )
        if proving:
            beyond = _LONG_TAIL * self._largest(-self._of_models.sum(0))
            missed = np.where(np.isfinite(self._extreme(0)), missed, np.maximum(missed, beyond))
        p_values = tails.chance_of_no_margin(influences, parts, missed)
        if not winsorize:
            return p_values
        cap = self._ordinary_size(np.abs(parts))
        if self.bounds == (0, 1):
            # A changed answer also nudges the parts of its class's other examples, which are no evidence of their own.
            cap = np.maximum(cap, self._ordinary_size(influences.parts[SHARE]))
        if not (swamped := (cap > 0) & (self._largest(parts) > _OUTLYING * cap)).any():
            return p_values
        parts = np.minimum(parts, cap[influences.cell])
        winsorized = tails.chance_of_no_margin(
            influences, parts, np.maximum(self._largest(np.abs(parts)), least * symmetric)
        )
        return np.where(swamped, np.minimum(2 * np.minimum(p_values, winsorized), 1), p_values)

    def _ordinary_size(self, sizes: Floats) -> Floats:
        """Per cell, the largest size once the top few units are set aside."""
        cell, copies, _ = self.spread.influences
        order = np.lexsort([-sizes, cell])
        passed = np.cumsum(copies[order])
        passed -= np.r_[0, passed][np.searchsorted(cell[order], cell[order])]
        ordinary = np.empty(len(order), bool)
        ordinary[order] = passed > np.minimum(_MOST_OUTLIERS, self.spread.units / 4)[cell[order]]
        return self._largest(sizes * ordinary)

    def of_squares(self, at_limit: bool) -> "Margins":
        """The same margins, for a spread of the values' squares. `at_limit` makes them exact where they are 0."""
        (own, other, offset) = self.forms.T
        roots = np.maximum(self.values, np.finfo(float).tiny ** 0.25)
        limit = np.abs((other * roots[:, 1] + offset) / own) if at_limit else roots[:, 0]
        scale = 1 / (roots[:, 0] + limit)
        factors = np.c_[own * scale, other * (limit * scale if at_limit else 0.5) / roots[:, 1]]
        factors[self.values[:, 1] == 0, 1] = 0
        forms = np.c_[factors, self.measured - (factors * self.values**2).sum(1)]
        return replace(self, forms=forms, values=self.values**2)

    def least_p_values(self, symmetric: bool = False) -> Floats:
        """What the most damning data of this size would give."""
        low = -self._extreme(0)
        high = self._extreme(1)
        if symmetric:
            low = np.maximum(high, np.abs(self.forms[:, 2]))
        with np.errstate(invalid="ignore"):
            each = np.where(np.isfinite(low + high), low / (low + high), 0.5)
        return np.clip(each, 0, 1) ** self.spread.units

    def upper_ends(self, tail: float, symmetric: bool) -> Floats:
        parts = self._of_models.sum(0)
        highest = self._extreme(1)
        missed = self._unseen(parts, highest - self.measured)
        if symmetric:
            # Half a unit, as in a mid-p interval. Where the models agree on every unit, only the range can tell.
            seen = self._largest(np.abs(parts))
            missed = np.where(seen > 1e-9 * missed, np.minimum(seen, missed) / 2, missed)
        ends = (
            self.measured
            + self._lift(-1)
            + tails.reach(self.spread.influences, parts, missed, self.spread.unit_share, tail)
        )
        # Without a range to lean on, a handful of units could all be on one side by chance.
        enough = self.spread.units > np.where(np.isfinite(highest), 0, -np.log2(tail))
        return np.where(enough, np.minimum(ends, highest), highest)

    def intervals(self, tail: float, symmetric: bool = False) -> tuple[Floats, Floats]:
        return -(-self).upper_ends(tail, symmetric), self.upper_ends(tail, symmetric)


def plain_forms(cells: int, difference: bool = False) -> Floats:
    """Forms for the candidate's value, or for its difference from the baseline's."""
    forms = np.zeros((cells, 3))
    forms[:, CANDIDATE] = 1
    forms[:, BASELINE] = -float(difference)
    return forms
