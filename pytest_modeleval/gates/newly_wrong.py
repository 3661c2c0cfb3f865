"""The examples on which the candidate does worse than the baseline."""

from typing import Any

import numpy as np

from pytest_modeleval.errors import NotApplicable
from pytest_modeleval.figures import Listing
from pytest_modeleval.tasks.base import Examples

_MOST_LISTED = 50


def newly_wrong(examples: Examples[Any]) -> Listing | None:
    """Those that the baseline got right come first. None without a baseline's decisions, or with no such example."""
    if len(examples.models) < 2:
        return None
    candidate, baseline = examples.models
    try:
        new, old = candidate.errors(), baseline.errors()
    except NotApplicable:
        return None
    if not len(worse := np.flatnonzero(new > old)):
        return None
    rows = worse[np.lexsort([old[worse] - new[worse], old[worse] > 0])[:_MOST_LISTED]]
    (truth, decision), (_, old_decision) = candidate.describe(rows), baseline.describe(rows)
    return Listing(
        "Worse than under the baseline" if old[worse].any() else "Newly wrong: the baseline got these right",
        ["id", "truth", "candidate", "baseline"],
        [list(row) for row in zip(examples.table.ids(rows), truth, decision, old_decision, strict=True)],
        len(worse),
        f"The candidate does better on {np.count_nonzero(new < old):,}. `inspect: [{{show: errors}}]` writes them all.",
    )
