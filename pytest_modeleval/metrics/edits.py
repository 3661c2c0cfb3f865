"""Levenshtein distances between references and outputs, in words or characters. Texts come as object arrays."""

from collections.abc import Callable, Sequence
from itertools import chain
from operator import itemgetter
from typing import Any, NamedTuple

import numpy as np
from rapidfuzz.distance import Editops, LCSseq, Levenshtein
from rapidfuzz.process import cpdist

from pytest_modeleval.core.arrays import Array, Ints, in_threads, owners_of, run_starts
from pytest_modeleval.core.figures import Difference
from pytest_modeleval.core.words import Words, words_of

# In characters. Small blocks reuse their scratch memory, and large ones spend less of their time in Python.
_BLOCK_SIZES = (70_000, 400_000)
_BLOCKS = 16
_CHARACTERS_PER_WORD = 6
_SAMPLED = 5000
_USUAL_ERROR = 0.125
_MOST_WORDS = 150
_WORDS_BEFORE_AN_ERROR = 10


class Distances(NamedTuple):
    """Per utterance: the fewest edits, and the lengths of the reference and of the output."""

    edits: Ints
    expected: Ints
    produced: Ints


def word_distances(references: Array, outputs: Array) -> Distances:
    return Distances(*_in_blocks(_word_distances, references, outputs))


def character_distances(references: Array, outputs: Array) -> Distances:
    return Distances(*_in_blocks(_character_distances, references, outputs))


def substitutions(references: Array, outputs: Array, distances: Distances) -> Ints:
    """The words substituted in rapidfuzz's alignment, which is jiwer's. Deletions and insertions follow from them."""
    # Beyond the difference in length, edits are substitutions or come as a deletion with an insertion.
    surplus = distances.edits - np.abs(distances.expected - distances.produced)
    if len(unsure := np.flatnonzero(surplus > 1)):
        surplus[unsure] = _in_blocks(_substitutions, references[unsure], outputs[unsure], surplus[unsure])[0]
    return surplus


def aligned(reference: str, output: str) -> list[tuple[str, str]]:
    """(reference word, output word) pairs, with an empty side for an insertion or a deletion."""
    expected = words_of(reference)
    produced = words_of(output)
    pairs: list[tuple[str, str]] = []
    for step in Levenshtein.opcodes(expected, produced):
        left = expected[step.src_start : step.src_end]
        right = produced[step.dest_start : step.dest_end]
        pairs += zip(left or [""] * len(right), right or [""] * len(left), strict=True)
    return pairs


def excerpt(pairs: list[tuple[str, str]]) -> list[tuple[str, str]]:
    """A long alignment is cut to a stretch from shortly before its first difference."""
    first_error = next((index for index, (expected, given) in enumerate(pairs) if expected != given), 0)
    start = max(0, min(first_error - _WORDS_BEFORE_AN_ERROR, len(pairs) - _MOST_WORDS))
    gap = [("…", "…")]
    return gap * (start > 0) + pairs[start : start + _MOST_WORDS] + gap * (start + _MOST_WORDS < len(pairs))


def difference(reference: str, output: str) -> Difference:
    return Difference(excerpt(aligned(reference, output)))


def _lengths(sequences: Sequence[Any] | Array) -> Ints:
    return np.fromiter(map(len, sequences), np.int64, len(sequences))


def _in_blocks(work: Callable[..., Array], references: Array, *others: Array) -> Array:
    step = 1 + len(references) // _SAMPLED
    sizes = np.cumsum(_lengths(references[::step]) + 4) * step
    words = int(sizes[-1]) // _CHARACTERS_PER_WORD
    block = np.clip(sizes[-1] // _BLOCKS, *_BLOCK_SIZES)
    starts = (run_starts(sizes // block) * step).tolist()
    blocks = [slice(*bounds) for bounds in zip(starts, [*starts[1:], None], strict=True)]
    parts = in_threads(lambda rows: work(references[rows], *(other[rows] for other in others)), blocks, words)
    return np.concatenate(parts, axis=1)


def _comparable(texts: list[str]) -> tuple[Sequence[Any], Ints]:
    """The texts as sequences of words that rapidfuzz reads quickly, and their lengths."""
    words = Words.of(texts)
    return words.comparable(), words.counts()


def _edits(references: Sequence[Any], outputs: Sequence[Any], lengths: Ints) -> Ints:
    """With a guess at the distance, rapidfuzz fills only a band of a long pair's table, and widens it as needed."""
    guess = int(lengths.max(initial=0) * _USUAL_ERROR)
    return cpdist(references, outputs, scorer=Levenshtein.distance, dtype=np.int64, score_hint=guess)


def _word_distances(references: Array, outputs: Array) -> Array:
    same = references == outputs
    wrong = np.flatnonzero(~same)
    right = np.flatnonzero(same)
    count = len(wrong)
    coded, lengths = _comparable(references[wrong].tolist() + outputs[wrong].tolist() + references[right].tolist())
    found = np.zeros((3, len(references)), np.int64)
    found[0, wrong] = _edits(coded[:count], coded[count : 2 * count], lengths)
    found[1:, wrong] = lengths[: 2 * count].reshape(2, count)
    found[1:, right] = lengths[2 * count :]
    return found


def _character_distances(references: Array, outputs: Array) -> Array:
    lengths = _lengths(references)
    return np.stack([_edits(references.tolist(), outputs.tolist(), lengths), lengths, _lengths(outputs)])


def _substitutions(references: Array, outputs: Array, surplus: Ints) -> Array:
    coded, lengths = _comparable(references.tolist() + outputs.tolist())
    expected = coded[: len(surplus)]
    produced = coded[len(surplus) :]
    # A deletion with an insertion keeps one more word than two substitutions. Where no more words can be kept, the
    # whole surplus is substitutions, and the costly alignment is spared.
    kept_at_least = lengths.reshape(2, -1).min(0) - surplus
    unsure = np.flatnonzero(
        cpdist(expected, produced, scorer=LCSseq.similarity, dtype=np.int64) > kept_at_least
    ).tolist()
    scripts = list(map(Levenshtein.editops, map(expected.__getitem__, unsure), map(produced.__getitem__, unsure)))
    kinds = np.fromiter(map(itemgetter(0), chain.from_iterable(map(Editops.as_list, scripts))), object)
    found = surplus.copy()
    found[unsure] = np.bincount(owners_of(_lengths(scripts))[kinds == "replace"], minlength=len(unsure))
    return found[None]
