"""The examples behind a metric's values, and the independent units that they form."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from pytest_modeleval.core.arrays import Array, Floats, Hashes, Ints, mix
from pytest_modeleval.metrics.ranked import Scores
from pytest_modeleval.metrics.registry import Request
from pytest_modeleval.metrics.rows import Rows
from pytest_modeleval.metrics.sums import Addends, Terms
from pytest_modeleval.metrics.tally import Evidence, Grouping


def is_root(request: Request) -> bool:
    """Whether the value is the root of a mean. Its spread is then that of the mean, which outliers do not distort."""
    return request.name == "rmse"


@dataclass(frozen=True)
class Sample:
    """`evidence` is the candidate's, then any baseline's. `columns` counts the values per slice.

    `groups` numbers each example's group, in an order that the rows' order does not change. `identities` hashes each
    example, for evidence whose content cannot be hashed here.
    """

    request: Request
    per_class: bool
    evidence: Sequence[Evidence]
    grouping: Grouping
    examples: int
    columns: int
    groups: Ints | None
    class_support: Terms | None
    identities: Callable[[], Hashes]
    # For a plain mean over the classes: the metric that is averaged, and a model's values of it by slice and class.
    averaged: Request | None
    class_values: Callable[[int], Floats]

    @property
    def cells(self) -> int:
        return self.grouping.count * self.columns

    @property
    def slice_index(self) -> Ints:
        return np.zeros(self.examples, np.intp) if self.grouping.index is None else self.grouping.index

    def values(self, tally: object) -> Floats:
        values = self.request.compute(tally, self.per_class)  # type: ignore[arg-type]
        values = values if self.per_class else values[:, None]
        return values**2 if is_root(self.request) else values

    def seats(self) -> Ints:
        """A number for each example's unit. Random draws go by it, so that no verdict depends on the rows' order."""
        if self.groups is not None:
            return self.groups
        digests = mix(self.slice_index, *([] if self.grouping.weights is None else [_bits(self.grouping.weights)]))
        for evidence in self.evidence:
            for content in self._contents(evidence):
                digests = mix(digests, content)
        seats = np.empty(self.examples, np.intp)
        seats[np.argsort(digests)] = np.arange(self.examples)
        return seats

    def _contents(self, evidence: Evidence) -> Iterator[Hashes]:
        if isinstance(evidence, Addends):
            for terms in evidence.terms.values():
                example, column, value = terms.entries(self.examples)
                digests = np.zeros(self.examples, np.uint64)
                np.add.at(digests, example, mix(column, _bits(value)))
                yield digests
        elif isinstance(evidence, Scores):
            yield from (_row_digests(evidence.scores), _row_digests(evidence.truth))
        elif isinstance(evidence, Rows) and all(array.dtype.kind in "biuf" for array in evidence.arrays):
            yield from map(_row_digests, evidence.arrays)
        else:
            yield self.identities()


def _bits(values: Array) -> Hashes:
    # float32 drops the last digits, in which sums taken in another order differ.
    with np.errstate(over="ignore"):
        return values.astype(np.float32).view(np.uint32)


def _row_digests(array: Array) -> Hashes:
    rows = _bits(array).reshape(len(array), -1)
    return np.einsum("ij,j->i", rows, mix(np.arange(rows.shape[1])), dtype=np.uint64)
