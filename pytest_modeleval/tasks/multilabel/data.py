"""A multi-label model's outputs beside the truth."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

import numpy as np

from pytest_modeleval.core.arrays import (
    Array,
    Bools,
    Floats,
    Hashes,
    Ints,
    mix,
    offsets_of,
    order_by,
    owners_of,
    ranges,
)
from pytest_modeleval.core.errors import NotApplicable
from pytest_modeleval.metrics.gradients import two_sided_gradients
from pytest_modeleval.metrics.layout import by_column
from pytest_modeleval.metrics.probabilities import logit, sigmoid
from pytest_modeleval.metrics.sums import Terms
from pytest_modeleval.metrics.user_metrics import OutputKind
from pytest_modeleval.tasks.classes import Classes


@dataclass(frozen=True, eq=False)
class Marks:
    """The classes that rows have, as rising cells `class * rows + row`, so that unmarked cells cost nothing."""

    cells: Ints
    rows: int
    classes: int

    @classmethod
    def of_mask(cls, mask: Bools) -> "Marks":
        return cls(np.flatnonzero(by_column(mask).T), *mask.shape)

    @classmethod
    def of_pairs(cls, row: Ints, column: Ints, rows: int, classes: int) -> "Marks":
        cells = np.sort(column * rows + row)
        return cls(cells[np.diff(cells, prepend=-1) > 0], rows, classes)

    @cached_property
    def column(self) -> Ints:
        return owners_of(np.diff(np.searchsorted(self.cells, np.arange(self.classes + 1) * self.rows)))

    @cached_property
    def row(self) -> Ints:
        return self.cells - self.column * self.rows

    @cached_property
    def mask(self) -> Bools:
        flat = np.zeros(self.classes * self.rows, bool)
        flat[self.cells] = True
        return flat.reshape(self.classes, self.rows).T

    @cached_property
    def per_row(self) -> Ints:
        return np.bincount(self.row, minlength=self.rows)

    @cached_property
    def terms(self) -> Terms:
        return Terms(example=self.row, column=self.column, width=self.classes)

    def shared_with(self, other: "Marks") -> "Marks":
        # A mask takes a byte per cell, and a list eight per mark.
        if self.rows * self.classes <= 64 * len(self.cells):
            shared = other.cells[self.mask.T.ravel()[other.cells]]
        else:
            shared = np.intersect1d(self.cells, other.cells, assume_unique=True)
        return Marks(shared, self.rows, self.classes)

    def digests(self, classes: Classes) -> Hashes:
        """A sum of hashes ignores the order of the classes."""
        digests = np.zeros(self.rows, np.uint64)
        np.add.at(digests, self.row, mix(classes.digests())[self.column])
        return digests

    def labels_of(self, classes: Classes, rows: Ints) -> list[str]:
        wanted = np.zeros(self.rows, bool)
        wanted[rows] = True
        kept = np.flatnonzero(wanted[self.row])
        columns = self.column[kept][order_by(self.row[kept], self.rows)]
        lengths = self.per_row[rows]
        names = classes.names_at(columns[ranges(offsets_of(self.per_row * wanted)[rows], lengths)])
        return ["; ".join(names[start:end]) for start, end in pairwise(offsets_of(lengths).tolist())]


@dataclass(frozen=True, eq=False)
class MultilabelData:
    """`outputs` have a column per class, of the `kind` probabilities, logits or scores. `given` are the model's own
    decisions; without them a class is chosen from its entry of `thresholds` up.
    """

    classes: Classes
    truth: Marks
    given: Marks | None = None
    outputs: Floats | None = None
    kind: str | None = None
    thresholds: Floats | None = None

    def __len__(self) -> int:
        return self.truth.rows

    @cached_property
    def decision(self) -> Marks:
        if self.given is not None:
            return self.given
        if self.thresholds is None:
            raise NotApplicable("it needs decisions. Give the predictions a `label`, or set `options.threshold`.")
        limits = logit(self.thresholds) if self.kind == "logits" else self.thresholds
        # At the outputs' width, a float32 0.7 reaches the threshold 0.7.
        with np.errstate(over="ignore"):
            return Marks.of_mask(self.numbers >= limits.astype(self.numbers.dtype))

    @cached_property
    def hits(self) -> Marks:
        return self.truth.shared_with(self.decision)

    @cached_property
    def wrong_per_row(self) -> Ints:
        return self.truth.per_row + self.decision.per_row - 2 * self.hits.per_row

    @cached_property
    def numbers(self) -> Floats:
        if self.outputs is None:
            raise NotApplicable("it needs the model's `probabilities`, `logits` or `scores`, not just its labels.")
        return by_column(self.outputs)

    @property
    def likelihoods(self) -> Floats:
        """The numbers, if a loss can be taken of them."""
        if self.kind not in ("probabilities", "logits"):
            raise NotApplicable("it needs the model's `probabilities` or `logits`.")
        return self.numbers

    @property
    def probabilities(self) -> Floats:
        return sigmoid(self.numbers) if self.kind == "logits" else self.likelihoods

    def errors(self) -> Floats:
        """The share of the classes that are decided wrongly."""
        return self.wrong_per_row / len(self.classes)

    def describe(self, rows: Ints) -> tuple[Sequence[str], Sequence[str]]:
        return self.truth.labels_of(self.classes, rows), self.decision.labels_of(self.classes, rows)

    def arrays(self, outputs: OutputKind) -> tuple[Array, Array]:
        if outputs == "decisions":
            return self.truth.mask, self.decision.mask
        return self.truth.mask, self.probabilities if outputs == "probabilities" else self.numbers

    def named_outputs(self) -> tuple[list[str], Floats]:
        return self.classes.names, self.numbers

    def gradients(self) -> Floats:
        return two_sided_gradients(self.likelihoods, self.truth.mask, self.kind) / len(self.classes)
