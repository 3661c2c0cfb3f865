"""The confusion matrix, held as its filled cells so that many classes cost no more than many rows."""

from collections.abc import Iterator, Sequence

import numpy as np

from pytest_modeleval.arrays import Floats, Ints, factorize
from pytest_modeleval.figures import Confusion
from pytest_modeleval.results import Sheet
from pytest_modeleval.tasks.classification.data import Classified

_MOST_DRAWN = 25
# Beyond this, a file with a column per class would run to hundreds of megabytes.
_MOST_COLUMNS = 2000


def _cells(data: Classified, weights: Floats | None) -> tuple[Ints, Ints, Floats]:
    cells, cell_of_row = factorize(data.truth * len(data.classes) + data.decision)
    return *np.divmod(cells, len(data.classes)), np.bincount(cell_of_row, weights)


def _square(cells: tuple[Ints, Ints, Floats], chosen: Ints, classes: int) -> list[list[float]]:
    truth, decision, amount = cells
    position = np.full(classes, len(chosen))
    position[chosen] = np.arange(len(chosen))
    square = np.zeros((len(chosen) + 1,) * 2, amount.dtype)
    square[position[truth], position[decision]] = amount
    return square[:-1, :-1].tolist()


def confusion_figure(models: Sequence[Classified], weights: Floats | None) -> Confusion:
    classes = models[0].classes
    cells = [_cells(model, weights) for model in models if model.decided is not None]
    truth, decision, amount = cells[0]
    wrong = amount * (truth != decision)
    confused = np.bincount(truth, wrong, len(classes)) + np.bincount(decision, wrong, len(classes))
    chosen = np.sort(np.argsort(-confused, kind="stable")[:_MOST_DRAWN])
    candidate, *baseline = (_square(model_cells, chosen, len(classes)) for model_cells in cells)
    totals = np.bincount(truth, amount, len(classes))[chosen].tolist()
    return Confusion(classes.spelt(chosen), candidate, totals, len(classes), baseline[0] if baseline else None)


def confusion_sheet(data: Classified, weights: Floats | None) -> Sheet:
    classes, cells = data.classes, _cells(data, weights)
    if len(classes) > _MOST_COLUMNS:
        columns = (classes.spelt(cells[0]), classes.spelt(cells[1]), cells[2].tolist())
        return Sheet("confusion.csv", ["truth", "prediction", "count"], lambda: zip(*columns, strict=True))

    def rows() -> Iterator[list[object]]:
        for name, counts in zip(classes.names, _square(cells, np.arange(len(classes)), len(classes)), strict=True):
            yield [name, *counts]

    return Sheet("confusion.csv", ["truth \\ prediction", *classes.names], rows)
