"""A chart in a table's column: each row's marks on a scale that all rows share."""

from collections.abc import Iterable
from dataclasses import dataclass
from math import isfinite
from typing import Any, NamedTuple

from pytest_modeleval.core.results import Interval


class Mark(NamedTuple):
    """A line between two percentages of the width. It stands `reach` pixels above and below the row's middle."""

    style: str
    start: float
    end: float
    reach: int = 0


@dataclass(frozen=True)
class Scale:
    low: float
    high: float

    @classmethod
    def around(cls, values: Iterable[float | None]) -> "Scale":
        finite = [value for value in values if value is not None and isfinite(value)]
        low = min(finite, default=0)
        high = max(finite, default=0)
        margin = 0 if high - low > 1e-9 * max(abs(low), abs(high), 1e-290) else abs(low) / 10 or 1
        return cls(low - margin, high + margin)

    def unbounded_share(self, values: Any) -> Any:
        # Halved, so that the span of the largest floats does not overflow.
        return (values / 2 - self.low / 2) / (self.high / 2 - self.low / 2)

    def share(self, value: float) -> float:
        return min(1, max(0, self.unbounded_share(value)))

    def span(self, style: str, start: float | None, end: float | None, reach: int = 0) -> list[Mark]:
        if start is None or end is None:
            return []
        return [Mark(style, round(100 * self.share(start), 1), round(100 * self.share(end), 1), reach)]

    def point(self, style: str, value: float | None, reach: int = 0) -> list[Mark]:
        return self.span(style, value, value, reach)

    def whisker(self, interval: Interval | None) -> list[Mark]:
        """An open end runs to the edge."""
        low, high = interval or (None, None)
        if low is None and high is None:
            return []
        style = "whisker open" if low is None or high is None else "whisker"
        return self.span(style, self.low if low is None else low, self.high if high is None else high)
