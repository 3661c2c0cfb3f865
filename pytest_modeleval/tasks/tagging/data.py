"""A tagger's output beside the truth, and the metrics of both."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from pytest_modeleval.core.arrays import Array, Floats, Hashes, Ints, mix, offsets_of, owners_of, ratio
from pytest_modeleval.core.errors import NotApplicable
from pytest_modeleval.metrics.chunks import OUTSIDE, ROLE_COUNT, Chunks
from pytest_modeleval.metrics.decisions import decision_metrics
from pytest_modeleval.metrics.registry import Metric, Registry
from pytest_modeleval.metrics.sums import Addends, Terms
from pytest_modeleval.metrics.user_metrics import OutputKind
from pytest_modeleval.sources.digests import digests_of
from pytest_modeleval.tasks.base import refuse_numbers
from pytest_modeleval.tasks.classes import Classes
from pytest_modeleval.tasks.tagging.schemes import PREFIXES


@dataclass(frozen=True, eq=False)
class Sentences:
    """What the truth and every model share. `marks` are those that a chunk needs in order to count."""

    lengths: Ints
    marks: int
    prefixed: bool

    @cached_property
    def offsets(self) -> Ints:
        return offsets_of(self.lengths)

    @cached_property
    def of_token(self) -> Ints:
        return owners_of(self.lengths)


@dataclass(frozen=True, eq=False)
class Chunked(ABC):
    """One side's chunks in every sentence."""

    classes: Classes

    @abstractmethod
    def __len__(self) -> int:
        """The number of sentences."""

    @property
    @abstractmethod
    def chunks(self) -> Chunks: ...

    @property
    @abstractmethod
    def owners(self) -> Ints:
        """Each chunk's sentence."""

    @abstractmethod
    def types_in(self, other: "Chunked") -> Ints:
        """For each chunk, the type of the other's chunk with the same bounds, or -1."""

    @abstractmethod
    def entries_of(self, rows: Ints) -> list[list[Any]]:
        """The tags or the spans of these sentences."""

    @abstractmethod
    def described(self, rows: Ints) -> list[str]: ...

    @cached_property
    def terms(self) -> Terms:
        return Terms(example=self.owners, column=self.chunks.type, width=len(self.classes))

    def without_ignored(self, chunks: Chunks) -> Chunks:
        ignored = self.classes.ignored
        return chunks.where(~np.isin(chunks.type, list(ignored))) if ignored else chunks


@dataclass(frozen=True, eq=False)
class Annotation(Chunked):
    """One side's tag for every token."""

    sentences: Sentences
    tags: Ints

    def __len__(self) -> int:
        return len(self.sentences.lengths)

    @cached_property
    def lenient_chunks(self) -> Chunks:
        return self.without_ignored(Chunks.of(self.tags, self.sentences.offsets))

    @cached_property
    def chunks(self) -> Chunks:
        chunks = self.lenient_chunks
        marks = self.sentences.marks
        return chunks.where(chunks.marked(self.tags, marks)) if marks else chunks

    @cached_property
    def owners(self) -> Ints:
        return self.sentences.of_token[self.chunks.first]

    def types_in(self, other: Chunked) -> Ints:
        return self.chunks.types_in(other.chunks, len(self.tags))

    def described(self, rows: Ints) -> list[str]:
        return list(map(" ".join, self.entries_of(rows)))

    def _tag_names(self, prefixed: bool) -> Array:
        """Indexed by tag. OUTSIDE counts from the end."""
        names = [
            f"{PREFIXES[r]}-{name}" if prefixed else name for name in self.classes.names for r in range(ROLE_COUNT)
        ]
        return np.array(names + ["O"] * -OUTSIDE, object)

    def entries_of(self, rows: Ints) -> list[list[str]]:
        names = self._tag_names(self.sentences.prefixed)
        offsets = self.sentences.offsets
        return [names[self.tags[offsets[row] : offsets[row + 1]]].tolist() for row in rows.tolist()]

    def digests(self) -> Hashes:
        sentences = self.sentences
        of_tag = digests_of(self._tag_names(prefixed=True))
        positions = np.arange(len(self.tags)) - sentences.offsets[sentences.of_token]
        running = np.zeros(len(self.tags) + 1, np.uint64)
        np.cumsum(mix(of_tag[self.tags], positions), out=running[1:])
        return np.diff(running[sentences.offsets])


@dataclass(frozen=True, eq=False)
class TaggingData:
    truth: Chunked
    predicted: Chunked

    def __len__(self) -> int:
        return len(self.truth)

    @cached_property
    def given_types(self) -> Ints:
        """For each true chunk, the type predicted for exactly its tokens, or -1."""
        return self.truth.types_in(self.predicted)

    @cached_property
    def hits(self) -> Terms:
        actual = self.truth.terms
        found = np.flatnonzero(self.given_types == self.truth.chunks.type)
        return Terms(example=self.truth.owners[found], column=self.given_types[found], width=actual.width)

    def errors(self) -> Floats:
        """The chunks missed plus those wrongly predicted."""
        owners = (self.truth.owners, self.predicted.owners, self.hits.example)
        actual, predicted, hits = (np.bincount(np.asarray(owner), minlength=len(self)) for owner in owners)
        return (actual + predicted - 2 * hits).astype(float)

    def describe(self, rows: Ints) -> tuple[Sequence[str], Sequence[str]]:
        return self.truth.described(rows), self.predicted.described(rows)

    def arrays(self, outputs: OutputKind) -> tuple[Array, Array]:
        refuse_numbers(outputs)
        rows = np.arange(len(self))
        return np.fromiter(self.truth.entries_of(rows), object), np.fromiter(self.predicted.entries_of(rows), object)


def chunk_counts(data: TaggingData) -> Addends:
    return Addends(len(data), {"hits": data.hits, "actual": data.truth.terms, "predicted": data.predicted.terms})


def token_counts(data: TaggingData) -> Addends:
    if not (isinstance(data.truth, Annotation) and isinstance(data.predicted, Annotation)):
        raise NotApplicable("spans of characters have no tokens. Use f1_micro.")
    sentences = data.truth.sentences
    wrong = np.bincount(sentences.of_token[data.truth.tags != data.predicted.tags], minlength=len(data))
    return Addends(len(data), {"right": Terms(sentences.lengths - wrong), "tokens": Terms(sentences.lengths)})


METRICS = Registry(
    [
        *decision_metrics(chunk_counts, ("precision", "recall", "f1", "fbeta")),
        Metric(
            "token_accuracy",
            "Share of the tokens whose tag is right",
            token_counts,
            lambda sums: ratio(sums["right"], sums["tokens"]),
            undefined="there are no tokens",
            judges_decisions=True,
        ),
    ],
    hints={"accuracy": "Use token_accuracy for tags, or f1_micro for chunks."},
)
