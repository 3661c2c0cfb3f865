"""Outputs beside their references, and the n-grams that they share."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from pytest_modeleval.core.arrays import Array, Floats, Ints, in_threads, offsets_of, order_by, owners_of, run_starts

# In characters: blocks whose tokens stay in the processor's cache.
BLOCK_OF_WORDS = 300_000
BLOCK_OF_CHARACTERS = 80_000


@dataclass(frozen=True, eq=False)
class Corpus:
    """Each example has an output and `counts` references, at least one. Texts come as object arrays."""

    outputs: Array
    references: Array
    counts: Ints

    def __len__(self) -> int:
        return len(self.outputs)

    @cached_property
    def offsets(self) -> Ints:
        return offsets_of(self.counts)

    @cached_property
    def owners(self) -> Ints:
        """Each reference's example."""
        return owners_of(self.counts)

    @cached_property
    def texts(self) -> list[str]:
        """The outputs, and then the references."""
        return self.outputs.tolist() + self.references.tolist()

    def paired(self, of_texts: Array) -> tuple[Array, Array]:
        """From a value for each of the `texts`: for each reference, its output's value and its own."""
        return of_texts[self.owners], of_texts[len(self) :]

    def highest(self, of_references: Array) -> Array:
        """Of each example."""
        return np.maximum.reduceat(of_references, self.offsets[:-1])

    def best(self, of_references: Array) -> Ints:
        """Each example's first reference with the highest value."""
        tied = np.flatnonzero(of_references == self.highest(of_references)[self.owners])
        return tied[run_starts(self.owners[tied])]

    def in_blocks(self, work: Callable[["Corpus"], Array], characters: int = BLOCK_OF_WORDS) -> Array:
        """The rows that `work` gives for each block of examples, end to end."""
        offsets = self.offsets
        lengths = np.fromiter(map(len, self.texts), np.int64, len(self.texts)) + 1
        sizes = np.cumsum(lengths[: len(self)] + np.add.reduceat(lengths[len(self) :], offsets[:-1]))
        blocks = [
            Corpus(self.outputs[start:end], self.references[offsets[start] : offsets[end]], self.counts[start:end])
            for start, end in pairwise([*run_starts(sizes // characters).tolist(), len(self)])
        ]
        return np.concatenate(in_threads(work, blocks, int(sizes[-1])))


class Shared(NamedTuple):
    """An entry for each n-gram that a reference shares with its output, with the lesser of their two counts.

    Those of one n-gram of one example are next to each other, from each of the `firsts` on.
    """

    reference: Ints
    copies: Ints
    firsts: Ints


def _shared_ngrams(corpus: Corpus, codes: Ints, orders: int) -> Iterator[Shared]:
    """From the codes of the corpus's texts. Sorting brings an example's equal n-grams together, its output's first.

    Only the n-grams that were shared are extended by another token.
    """
    ends = np.flatnonzero(codes == 0)
    text_of = owners_of(np.diff(ends, prepend=-1))
    codes = codes.astype(np.int64)
    vocabulary = int(codes.max()) + 2
    # With end marks that differ, no shared n-gram runs past its text.
    codes[ends[len(corpus) :]] = vocabulary - 1
    positions = np.arange(len(codes))
    grams = np.concatenate([np.arange(len(corpus)), corpus.owners]).take(text_of)
    for order in range(orders):
        keys = grams * vocabulary + codes[order:].take(positions)
        in_order = order_by(keys, len(codes) * vocabulary)
        keys = keys.take(in_order)
        positions = positions.take(in_order)
        texts = text_of.take(positions)
        is_new = np.ones(len(keys) + 1, bool)
        np.not_equal(keys[1:], keys[:-1], out=is_new[1:-1])
        bounds = np.flatnonzero(is_new)
        grams = np.cumsum(is_new[:-1]) - 1
        # Where the copies in a further text start, of the n-grams that an output has.
        starts = np.flatnonzero((texts[1:] != texts[:-1]) & ~is_new[1:-1]) + 1
        shared = grams.take(starts)
        if len(corpus.references) > len(corpus):
            in_output = np.flatnonzero(texts.take(bounds.take(shared)) < len(corpus))
            starts = starts.take(in_output)
            shared = shared.take(in_output)
        counts = np.minimum(np.append(starts[1:], len(keys)), bounds.take(shared + 1)) - starts
        produced = starts - bounds.take(shared)
        firsts = run_starts(shared)
        if len(firsts) < len(shared):
            produced = np.repeat(produced[firsts], np.diff(firsts, append=len(shared)))
        yield Shared(texts.take(starts) - len(corpus), np.minimum(counts, produced), firsts)
        if order + 1 < orders:
            is_shared = np.zeros(len(bounds), bool)
            is_shared[shared] = True
            kept = np.flatnonzero(is_shared.take(grams))
            positions = positions.take(kept)
            grams = grams.take(kept)


def matches_by_reference(corpus: Corpus, codes: Ints, orders: int) -> Floats:
    """Of shape (references, orders): the n-grams that each shares with its output."""
    every = _shared_ngrams(corpus, codes, orders)
    return np.column_stack([np.bincount(own.reference, own.copies, len(corpus.references)) for own in every])


def matches_by_example(corpus: Corpus, codes: Ints, orders: int) -> Floats:
    """Of shape (examples, orders): the output's n-grams, each as often as one reference has it at most."""
    return np.column_stack(
        [
            np.bincount(corpus.owners[reference[firsts]], np.maximum.reduceat(copies, firsts), len(corpus))
            for reference, copies, firsts in _shared_ngrams(corpus, codes, orders)
        ]
    )


def ngram_counts(lengths: Ints, orders: int) -> Ints:
    """Of shape (texts, orders)."""
    return np.maximum(lengths[:, None] - np.arange(orders), 0)
