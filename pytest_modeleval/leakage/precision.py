"""How many digits a column's numbers were saved with, and the precision at which two columns can be compared."""

from collections.abc import Sequence
from dataclasses import dataclass
from decimal import Decimal
from functools import cached_property
from typing import Literal

import numpy as np

from pytest_modeleval.core.arrays import Array

# Programs differ in where a half goes: numpy and pandas, printf and Python, then SQL and spreadsheets.
Ties = Literal["even", "printed", "away"]
TIES: tuple[Ties, ...] = ("even", "printed", "away")

_DOUBLE_DIGITS = 15
# Any number of fewer digits survives float32, so it tells nothing.
_FLOAT32_DIGITS = 8
# Beyond this, the error of a multiplication can reach the last digit.
_SCALED_DIGITS = 11


@dataclass(frozen=True)
class Digits:
    """Some of a column's numbers, each with its decimal places and its significant digits."""

    values: list[float]
    places: list[int]
    significant: list[int]

    @classmethod
    def of(cls, written: Sequence[str]) -> "Digits":
        parts = [Decimal(text).normalize().as_tuple() for text in written]
        places = [max(-int(part.exponent), 0) for part in parts]
        return cls(list(map(float, written)), places, [len(part.digits) for part in parts])

    @property
    def is_whole(self) -> bool:
        return not any(self.places)

    @cached_property
    def is_float32(self) -> bool:
        """Whether each number is a float32, printed or widened."""
        if self.is_whole or max(self.significant) < _FLOAT32_DIGITS:
            return False
        with np.errstate(over="ignore"):
            narrowed = np.array(self.values, np.float32).tolist()
        numbers = zip(narrowed, self.significant, self.values, strict=True)
        return all(float(f"{narrow:.{digits}g}") == value for narrow, digits, value in numbers)


@dataclass(frozen=True)
class Rounding:
    """To `count` decimal places, or significant digits. Only numbers with few digits to lose are often halves."""

    count: int
    is_significant: bool
    is_long: bool
    has_ties: bool

    @classmethod
    def between(cls, first: Digits | None, second: Digits | None) -> "Rounding | None":
        """What one side was rounded to, if most of the other's numbers are longer than all of its own."""
        if first is None or second is None:
            return None
        for short, long in ((first, second), (second, first)):
            if short.is_whole or short.is_float32 or max(short.significant) > _DOUBLE_DIGITS:
                continue
            # `%.6g` gives most numbers as many digits, and `%.6f` as many places.
            is_significant = short.significant.count(max(short.significant)) > short.places.count(max(short.places))
            count = max(short.significant if is_significant else short.places)
            lost = [digits - count for digits in (long.significant if is_significant else long.places)]
            if sum(digits > 0 for digits in lost) > len(lost) / 2:
                is_long = is_significant or max(count, *short.significant) > _SCALED_DIGITS
                return cls(count, is_significant, is_long, not is_long and max(lost) <= 4)
        return None

    def sql(self, number: str, ties: Ties) -> str:
        if self.is_long or ties == "printed":
            return f"printf('%.{self.count}{'g' if self.is_significant else 'f'}', {number}::DOUBLE)::DOUBLE"
        scaled = f"{number}::DOUBLE * 1e{self.count}"
        # The factor lifts a half that binary arithmetic has left just short.
        whole = f"round_even({scaled}, 0)" if ties == "even" else f"round({scaled} * (1 + 1e-15))"
        return f"{whole} / 1e{self.count}"

    def apply(self, numbers: Array) -> Array:
        """As numpy rounds, which is to decimal places."""
        return numbers if self.is_significant else np.round(numbers.astype(np.float64), self.count)
