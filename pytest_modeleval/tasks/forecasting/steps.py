"""How long one step of the series is."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from pytest_modeleval.core.arrays import Bools, Floats
from pytest_modeleval.tasks.forecasting.keys import Keys

_DAY = 86_400e6
# The first of January 1970 was so many days after a Monday.
_FIRST_WEEKDAY = 3
# Months, and days on which the clocks change, differ in length by less than this factor.
_LEEWAY = 1.5
_SAMPLED = 20_000


@dataclass(frozen=True)
class Step:
    """The usual time from one row of a series to the next. Where it `skips_weekends`, Monday follows Friday."""

    length: float
    skips_weekends: bool = False

    @classmethod
    def of(cls, tables: Sequence[Keys], are_dates: bool) -> "Step":
        """From sorted tables."""
        lengths = np.concatenate([_some_lengths(keys) for keys in tables])
        if not len(lengths):
            return cls(_DAY if are_dates else 1)
        step = cls(np.sort(lengths)[(len(lengths) - 1) // 2])
        if are_dates and step.length <= _DAY and not any(map(_has_weekend, (keys.times for keys in tables))):
            step = replace(step, skips_weekends=True)
        # The mean length of a month counts a long horizon rightly.
        return replace(step, length=float(lengths[~step.is_irregular(lengths)].mean()))

    def ticks(self, times: Floats) -> Floats:
        """The times on a clock that stands still over any skipped days."""
        return times - 2 * _DAY * ((times // _DAY + _FIRST_WEEKDAY) // 7) if self.skips_weekends else times

    def is_irregular(self, lengths: Floats) -> Bools:
        return (lengths > self.length * _LEEWAY) | (lengths < self.length / _LEEWAY)

    def count(self, earlier: Floats, later: Floats) -> Floats:
        """At least one."""
        return np.maximum(np.rint((self.ticks(later) - self.ticks(earlier)) / self.length), 1)


def _some_lengths(keys: Keys) -> Floats:
    """From some rows to the next of their series."""
    count = len(keys.times) - 1
    rows = np.arange(count) if count <= _SAMPLED else np.sort(np.random.default_rng(0).integers(0, count, _SAMPLED))
    pairs = keys.take(np.c_[rows, rows + 1].ravel())
    return np.diff(pairs.times)[::2][pairs.continues()[::2]]


def _has_weekend(times: Floats) -> bool:
    # The first rows mostly tell.
    return any(((some // _DAY + _FIRST_WEEKDAY) % 7 >= 5).any() for some in (times[:_SAMPLED], times))
