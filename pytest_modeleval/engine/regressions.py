"""The examples on which the candidate does worse than the baseline."""

from typing import NamedTuple

import numpy as np

from pytest_modeleval.core.figures import Listing
from pytest_modeleval.core.merging import Top
from pytest_modeleval.engine.batch import Batch

_MOST_LISTED = 50


class Regressions(NamedTuple):
    """`listed` shows a few, first those that the baseline got right. `newly_wrong` counts all of that kind."""

    listed: Top[list[str | float | None]]
    worse: int
    newly_wrong: int
    better: int

    def figure(self) -> Listing:
        is_all_new = self.newly_wrong == self.worse
        title = "Newly wrong: the baseline got these right" if is_all_new else "Worse than the baseline"
        note = f"The candidate does better on {self.better:,}. `inspect: [{{show: errors}}]` writes them all."
        return Listing(title, ["id", "truth", "candidate", "baseline"], list(self.listed.items), self.worse, note)


def regressions(batch: Batch, cutoffs: tuple[float, ...]) -> Regressions:
    """Raises `NotApplicable` without both models' decisions."""
    table = batch.examples.table
    candidate, baseline = batch.task.deciding(batch.shown, cutoffs)
    new = candidate.errors()
    old = baseline.errors()
    worse = np.flatnonzero(new > old)
    rows = worse[np.lexsort([old[worse] - new[worse], old[worse] > 0])[:_MOST_LISTED]]
    keys = list(
        zip((old[rows] > 0).tolist(), (old[rows] - new[rows]).tolist(), table.numbers_of(rows).tolist(), strict=True)
    )
    cells = []
    if len(rows):
        columns = [table.ids(rows), *candidate.describe(rows), baseline.describe(rows)[1]]
        cells = [list(row) for row in zip(*columns, strict=True)]
    newly_wrong = int(np.count_nonzero(old[worse] == 0))
    return Regressions(Top(_MOST_LISTED, keys, cells), len(worse), newly_wrong, int(np.count_nonzero(new < old)))
