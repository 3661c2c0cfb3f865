"""Examples as the report lists them, and those on which the candidate does worse than the baseline."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import NamedTuple

import numpy as np

from pytest_modeleval.core.arrays import Ints
from pytest_modeleval.core.errors import NotApplicable
from pytest_modeleval.core.figures import Figure, ListedCell, Listing
from pytest_modeleval.core.merging import Top
from pytest_modeleval.engine.batch import Batch
from pytest_modeleval.tasks.base import Scored

_MOST_LISTED = 50
_NEWLY_WRONG = "Newly wrong: the baseline got these right"
_WORSE = "Worse than the baseline"

# An example's cells, by their headings.
ShownExample = dict[str, ListedCell]


def shown_examples(
    batch: Batch,
    models: Sequence[Scored],
    rows: Ints,
    column: int | None = None,
    further: Mapping[str, Sequence[ListedCell]] | None = None,
) -> list[ShownExample]:
    """`column` is the class in question, if any."""
    if not len(rows):
        return []
    cells: dict[str, Sequence[ListedCell]] = {"id": batch.table.ids(rows)}
    with suppress(NotApplicable):
        cells |= batch.task.shown(batch.table, models, rows, column)
    cells |= {f"{name} (column)" if name in cells else name: own for name, own in (further or {}).items()}
    return [dict(zip(cells, row, strict=True)) for row in zip(*cells.values(), strict=True)]


def listing_of(title: str, examples: Sequence[ShownExample], total: int, note: str) -> Listing:
    header = [name for name in examples[0] if any(example[name] is not None for example in examples)]
    return Listing(title, header, [[example[name] for name in header] for example in examples], total, note)


def is_of_regressions(figure: Figure) -> bool:
    return figure.title in (_NEWLY_WRONG, _WORSE)


class Regressions(NamedTuple):
    """`listed` shows a few, first those that the baseline got right. `newly_wrong` counts all of that kind."""

    listed: Top[ShownExample]
    worse: int
    newly_wrong: int
    better: int

    def figure(self) -> Listing:
        title = _NEWLY_WRONG if self.newly_wrong == self.worse else _WORSE
        note = f"The candidate does better on {self.better:,}. `inspect: [{{show: errors}}]` writes them all."
        return listing_of(title, self.listed.items, self.worse, note)


def regressions(batch: Batch, cutoffs: tuple[float, ...]) -> Regressions:
    """Raises `NotApplicable` without both models' decisions."""
    models = batch.task.deciding(batch.shown, cutoffs)
    new, old = (model.errors() for model in models)
    worse = np.flatnonzero(new > old)
    rows = worse[np.lexsort([old[worse] - new[worse], old[worse] > 0])[:_MOST_LISTED]]
    numbers = batch.table.numbers_of(rows)
    keys = list(zip((old[rows] > 0).tolist(), (old[rows] - new[rows]).tolist(), numbers.tolist(), strict=True))
    newly_wrong = int(np.count_nonzero(old[worse] == 0))
    listed = Top(_MOST_LISTED, keys, shown_examples(batch, models, rows))
    return Regressions(listed, len(worse), newly_wrong, int(np.count_nonzero(new < old)))
