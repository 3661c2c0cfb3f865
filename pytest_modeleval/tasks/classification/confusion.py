"""The confusion matrix, held as its filled cells so that many classes cost no more than many rows."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from pytest_modeleval.core.arrays import Floats, Ints, factorize
from pytest_modeleval.core.figures import Confusion, Listing
from pytest_modeleval.core.results import Sheet
from pytest_modeleval.tasks.classes import Classes
from pytest_modeleval.tasks.classification.data import ClassificationData

_MOST_DRAWN = 25
_MOST_LISTED = 10
# Beyond this, a file with a column per class would run to hundreds of megabytes.
_MOST_COLUMNS = 2000


class ConfusionCells(NamedTuple):
    truth: Ints
    decision: Ints
    amount: Floats

    @classmethod
    def of(cls, truth: Ints, decision: Ints, weights: Floats | None, classes: int) -> "ConfusionCells":
        cells, cell_of_row = factorize(truth * classes + decision)
        amount = np.bincount(cell_of_row, weights)
        return cls(*np.divmod(cells, classes), amount if weights is None else amount.astype(weights.dtype))


def _square(cells: ConfusionCells, chosen: Ints, classes: int) -> list[list[float]]:
    truth, decision, amount = cells
    position = np.full(classes, len(chosen))
    position[chosen] = np.arange(len(chosen))
    square = np.zeros((len(chosen) + 1,) * 2, amount.dtype)
    square[position[truth], position[decision]] = amount
    return square[:-1, :-1].tolist()


@dataclass(frozen=True)
class Confusions:
    """The candidate's cells, then those of any baseline that decides."""

    classes: Classes
    models: list[ConfusionCells]

    @classmethod
    def of(cls, models: Sequence[ClassificationData], weights: Floats | None) -> "Confusions":
        classes = models[0].classes
        deciding = [model for model in models if model.decided is not None]
        return cls(
            classes, [ConfusionCells.of(model.truth, model.decision, weights, len(classes)) for model in deciding]
        )

    def merge(self, other: "Confusions") -> "Confusions":
        joined = []
        for both in zip(self.models, other.models, strict=True):
            truth, decision, amount = map(np.concatenate, zip(*both, strict=True))
            joined.append(ConfusionCells.of(truth, decision, amount, len(self.classes)))
        return Confusions(self.classes, joined)

    def figure(self) -> Confusion:
        count = len(self.classes)
        (truth, decision, amount) = self.models[0]
        wrong = amount * (truth != decision)
        confused = np.bincount(truth, wrong, count) + np.bincount(decision, wrong, count)
        chosen = np.sort(np.argsort(-confused, kind="stable")[:_MOST_DRAWN])
        candidate, *baseline = (_square(cells, chosen, count) for cells in self.models)
        totals = np.bincount(truth, amount, count)[chosen].tolist()
        return Confusion(self.classes.names_at(chosen), candidate, totals, count, baseline[0] if baseline else None)

    def commonest(self) -> Listing | None:
        """The largest mistakes, and those that grew most. With two classes, the matrix says as much."""
        count = len(self.classes)
        cells, _ = factorize(np.concatenate([own.truth * count + own.decision for own in self.models]))
        cells = cells[cells // count != cells % count]
        if count <= 2 or not len(cells):
            return None
        amounts = np.zeros((len(self.models), len(cells)), self.models[0].amount.dtype)
        for row, own in zip(amounts, self.models, strict=True):
            is_mistake = own.truth != own.decision
            row[np.searchsorted(cells, (own.truth * count + own.decision)[is_mistake])] = own.amount[is_mistake]
        changes = amounts[0] - amounts[-1]
        grown = np.argsort(-changes, kind="stable")[: _MOST_LISTED // 2]
        order = np.argsort(-amounts[0], kind="stable")
        is_listed = (np.arange(len(cells)) < _MOST_LISTED) | np.isin(order, grown[changes[grown] > 0])
        chosen = order[is_listed & (amounts[0, order] > 0)]
        names = [self.classes.names_at(side) for side in np.divmod(cells[chosen], count)]
        columns = [*names, *amounts[:, chosen].tolist(), *([changes[chosen].tolist()] if len(amounts) > 1 else [])]
        header = ["truth", "prediction", "candidate", "baseline", "change"][: len(columns)]
        rows = [list(row) for row in zip(*columns, strict=True)]
        return Listing("Top confusions", header, rows, len(rows)) if rows else None

    def sheet(self) -> Sheet:
        classes = self.classes
        cells = self.models[0]
        if len(classes) > _MOST_COLUMNS:
            columns = (classes.names_at(cells.truth), classes.names_at(cells.decision), cells.amount.tolist())
            return Sheet("confusion.csv", ["truth", "prediction", "count"], lambda: zip(*columns, strict=True))

        def rows() -> Iterator[list[object]]:
            for name, counts in zip(classes.names, _square(cells, np.arange(len(classes)), len(classes)), strict=True):
                yield [name, *counts]

        return Sheet("confusion.csv", ["truth \\ prediction", *classes.names], rows)
