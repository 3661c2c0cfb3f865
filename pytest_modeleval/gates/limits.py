"""What each limit demands, as a margin that is positive when the limit is broken."""

from dataclasses import dataclass
from math import copysign, isclose
from typing import Any, NamedTuple

import numpy as np

from pytest_modeleval.core.results import Direction

# Sums in another order, and snapshots with their 13 digits, differ by less than this share of a value.
_TOLERANCE = 1e-11


@dataclass(frozen=True)
class Excess:
    """`of_value * value + of_other * other + offset`, where the other is the baseline or another slice.

    Every limit is linear near the measured values, so that one test of noise serves them all.
    """

    of_value: float
    of_other: float
    offset: float

    @classmethod
    def of(cls, limit: str, bound: float, direction: Direction | None, value: float, other: float) -> "Excess":
        if limit in ("min", "max"):
            return cls(-1, 0, bound) if limit == "min" else cls(1, 0, -bound)
        if limit == "max_gap":
            return cls(copysign(1, value - other), -copysign(1, value - other), -bound)
        if limit == "min_ratio":
            # Over the higher value, so that it tells by how much the ratio falls short.
            return cls(-1 / other, bound / other, 0) if value < other else cls(bound / value, -1 / value, 0)
        worse, other_worse = (_worsening(direction, number) for number in (value, other))
        if limit == "max_relative_regression":
            return cls(worse, -other_worse - bound * copysign(1, other), 0)
        return cls(worse, -other_worse, -bound if limit == "max_regression" else bound)

    def at(self, value: float, other: float, scale: float = 0) -> float:
        """0 for a value on its limit, rounding error included. `scale` is the metric's natural size, if any."""
        excess = self.of_value * value + self.of_other * other + self.offset
        size = max(abs(value), abs(self.of_other * other), abs(self.offset), scale)
        return 0.0 if abs(excess) <= _TOLERANCE * size else excess


class Disparity(NamedTuple):
    """A limit on how far apart two slices may be."""

    limit: str
    bound: float

    def ceiling(self, lowest: Any) -> Any:
        """The highest value that it allows beside that one."""
        return lowest / self.bound if self.limit == "min_ratio" else lowest + self.bound

    def floor(self, highest: float) -> float:
        return highest * self.bound if self.limit == "min_ratio" else highest - self.bound


def is_float32_of(value: float, bound: float) -> bool:
    """Whether the value is the bound as a float32 column holds it."""
    return abs(bound) < 1e38 and isclose(value, float(np.float32(bound)), rel_tol=_TOLERANCE)


def _worsening(direction: Direction | None, value: float) -> float:
    """How much worse the metric gets per unit that it rises."""
    return copysign(1, value) if direction == "zero" else -1 if direction == "higher" else 1
