"""What can be asked of the examples. A query is answered in each partition, and the answers merge."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import cache, cached_property, partial
from math import prod
from typing import Any, Generic, NamedTuple, Protocol, TypeVar

import numpy as np

from pytest_modeleval.core.arrays import Floats, Hashes, Ints, in_threads, mix
from pytest_modeleval.core.notes import Note
from pytest_modeleval.engine.batch import Batch, EvidenceKey, Job
from pytest_modeleval.engine.slices import Slices, SlicesSeen, View, bins_of
from pytest_modeleval.metrics.influence import Sketch
from pytest_modeleval.metrics.sums import Terms
from pytest_modeleval.metrics.tally import Grouping, Tally, joined
from pytest_modeleval.sources.digests import label_digests
from pytest_modeleval.tasks.further_columns import value_digests
from pytest_modeleval.tasks.inputs import Inputs
from pytest_modeleval.tasks.objections import Objection

Answer = TypeVar("Answer")

# The entries that the sketches of one tally's curves may hold together.
_SKETCH_ENTRIES = 1_000_000
_FEWEST_KNOTS = 32


@dataclass(frozen=True)
class Query(Generic[Answer]):
    """`look(batch, *arguments, *context)`. Two queries are the same if their `arguments` are.

    An answer of ranked scores does not leave its partition, so `formulas` says what will be read from it.
    """

    look: Callable[..., Answer]
    arguments: tuple[Any, ...] = ()
    context: tuple[Any, ...] = field(default=(), compare=False)
    formulas: tuple[Callable[[Tally], object], ...] = field(default=(), compare=False)

    def __call__(self, batch: Batch) -> Answer:
        return self.look(batch, *self.arguments, *self.context)


@dataclass(frozen=True)
class PerExample(Generic[Answer]):
    """Something with an entry per example, from each partition with its examples' numbers."""

    parts: Sequence[tuple[Ints, Answer]]

    def merge(self, other: "PerExample[Answer]") -> "PerExample[Answer]":
        return PerExample([*self.parts, *other.parts])

    @cached_property
    def whole(self) -> Answer:
        """In the order of the examples, as one pass would have it."""
        numbers, values = zip(*self.parts, strict=True)
        if len(values) == 1:
            return values[0]
        ordered = np.sort(np.concatenate(numbers))
        return joined(values, [np.searchsorted(ordered, own) for own in numbers])


def per_example_of(batch: Batch, value: Answer) -> PerExample[Answer]:
    return PerExample([(batch.table.numbers_of(), value)])


class Overview(NamedTuple):
    examples: int
    has_weight: bool
    has_model_tables: bool
    notes: list[Note]
    objections: list[Objection]


def overview(batch: Batch) -> Overview:
    examples = batch.examples
    has_weight = examples.weights is None or bool(examples.weights.any())
    return Overview(len(examples), has_weight, bool(examples.sources), list(examples.notes), list(examples.objections))


def of_inputs(batch: Batch, look: Callable[..., Answer], *arguments: Any) -> Answer:
    return look(batch.inputs, *arguments)


def task_summary(batch: Batch) -> Any:
    return batch.task.summary(batch.shown)


def slices_seen(batch: Batch, view: View) -> SlicesSeen:
    labels = {column: frozenset(batch.slice_labels(column).names) for column, *_ in view.where}
    return SlicesSeen(frozenset(batch.own_slices(view)[0]), labels)


def tally_of(batch: Batch, key: EvidenceKey, model: int, slices: Slices) -> Tally:
    return batch.evidence_within(key, model, slices).tally(batch.grouping(slices))


def evidence_of(batch: Batch, key: EvidenceKey, model: int) -> PerExample[Any]:
    return per_example_of(batch, batch.evidence(key, model))


def evidence_size(batch: Batch, key: EvidenceKey) -> int:
    return batch.evidence(key, 0).size


def grouping_of(batch: Batch, slices: Slices) -> PerExample[Grouping]:
    return per_example_of(batch, batch.grouping(slices))


def support_of(batch: Batch, slices: Slices, per_class: bool) -> Ints:
    """The examples, or each class's. One of weight 0 is as good as absent."""
    weights = batch.grouping(slices).weights
    grouping = replace(batch.grouping(slices), weights=None if weights is None or weights.all() else weights > 0)
    terms = (per_class and batch.examples.class_support) or Terms()
    return terms.total(grouping, len(batch.examples)).astype(np.int64)


def class_weights(batch: Batch, slices: Slices) -> Floats:
    return (batch.examples.class_support or Terms()).total(batch.grouping(slices), len(batch.examples))


def sketches_of(batch: Batch, key: EvidenceKey, model: int, slices: Slices, rows: int, partitions: int) -> list[Sketch]:
    """Of each curve of a tally. They are exact where the split's `rows` leave room for that."""
    evidence = batch.evidence(key, model)
    ranked = evidence.tally(batch.grouping(slices))
    curves = prod(ranked.shape)
    fits = rows * evidence.scores.shape[1] <= _SKETCH_ENTRIES
    knots = _SKETCH_ENTRIES if fits else max(_SKETCH_ENTRIES // (4 * curves * partitions), _FEWEST_KNOTS)
    return in_threads(lambda curve: Sketch.of(ranked.entries(curve), knots), range(curves), ranked.size)


def fingerprint_of(batch: Batch, slice_column: str | None) -> int:
    """Of the examples, or of their values in a slice column. A sum of hashes ignores the order of the rows."""
    digests = batch.digests()
    if slice_column is not None:
        table = batch.slice_source(slice_column)
        is_as_written = batch.job.digests_as_written and not bins_of(slice_column, batch.job.bins)
        column = table.require(slice_column, "slicing")
        labels = batch.slice_labels(slice_column)
        digests = mix(digests, label_digests(table.changed(digests_as_written=is_as_written), column, labels))
    return int(digests.sum())


def values_fingerprint(batch: Batch, column: str) -> int:
    return int(mix(batch.digests(), value_digests(batch.table, column)).sum())


def digests_in_order(batch: Batch) -> PerExample[Hashes]:
    return per_example_of(batch, batch.digests())


class Partitions(Protocol):
    def __len__(self) -> int: ...

    def measure(self, job: Job, queries: Sequence[Query[Any]], first: int | None = None) -> list[Callable[[], Any]]:
        """For each query, a function that gives its answer or raises its error. `first` limits the partitions."""

    def with_columns(self, columns: Sequence[str]) -> "Partitions":
        """The same examples, with these columns of the split at hand too."""


class InMemory:
    """The data as one partition. Each answer is made only when it is wanted, which keeps the peak of memory low."""

    def __init__(self, inputs: Inputs) -> None:
        self._batch = cache(partial(Batch, inputs))

    def __len__(self) -> int:
        return 1

    def measure(self, job: Job, queries: Sequence[Query[Any]], first: int | None = None) -> list[Callable[[], Any]]:
        return [partial(query, self._batch(job)) for query in queries]

    def with_columns(self, columns: Sequence[str]) -> "InMemory":
        return self
