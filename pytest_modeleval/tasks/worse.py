"""The examples on which the candidate does worse than the baseline."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from pytest_modeleval.core.errors import NotApplicable
from pytest_modeleval.core.figures import Listing
from pytest_modeleval.tasks.base import Examples

_MOST_LISTED = 50


@dataclass(frozen=True)
class Worse:
    """`rows` shows a few, first those that the baseline got right. `spoilt` counts all of that kind."""

    rows: list[list[str | float | None]]
    worse: int
    spoilt: int
    better: int

    @classmethod
    def of(cls, examples: Examples[Any]) -> "Worse | None":
        """None without both models' decisions."""
        if len(examples.models) < 2:
            return None
        candidate, baseline = examples.models
        try:
            new, old = candidate.errors(), baseline.errors()
        except NotApplicable:
            return None
        worse = np.flatnonzero(new > old)
        rows = worse[np.lexsort([old[worse] - new[worse], old[worse] > 0])[:_MOST_LISTED]]
        cells = []
        if len(rows):
            (truth, decision), (_, old_decision) = candidate.describe(rows), baseline.describe(rows)
            cells = [list(row) for row in zip(examples.ids(rows), truth, decision, old_decision, strict=True)]
        return cls(cells, len(worse), int(np.count_nonzero(old[worse] == 0)), int(np.count_nonzero(new < old)))

    def merge(self, other: "Worse") -> "Worse":
        rows = (self.rows + other.rows)[:_MOST_LISTED]
        return Worse(rows, self.worse + other.worse, self.spoilt + other.spoilt, self.better + other.better)

    def figure(self) -> Listing:
        title = "Newly wrong: the baseline got these right" if self.spoilt == self.worse else "Worse than the baseline"
        note = f"The candidate does better on {self.better:,}. `inspect: [{{show: errors}}]` writes them all."
        return Listing(title, ["id", "truth", "candidate", "baseline"], self.rows, self.worse, note)
