"""Each output's overlap with its references: ROUGE (Lin, 2004) as rouge-score has it, and the SQuAD script's scores."""

from collections.abc import Hashable, Sequence
from itertools import chain
from operator import eq

import numpy as np
from rapidfuzz.distance import LCSseq
from rapidfuzz.process import cpdist

from pytest_modeleval.core.arrays import Array, Floats, offsets_of, owners_of
from pytest_modeleval.metrics.ngrams import Corpus, matches_by_reference, ngram_counts
from pytest_modeleval.metrics.subsequences import in_subsequences
from pytest_modeleval.metrics.tokenizers import rouge_words, squad_words

Sentence = Sequence[Hashable]


def _f1(matches: Array, produced: Array, expected: Array) -> Floats:
    """0 where a side is empty."""
    return 2 * matches / np.maximum(produced + expected, 1)


def _paired(corpus: Corpus, of_texts: Sequence[Sentence]) -> tuple[Sequence[Sentence], Sequence[Sentence]]:
    return list(map(of_texts.__getitem__, corpus.owners.tolist())), of_texts[len(corpus) :]


def rouge_scores(corpus: Corpus) -> Floats:
    """Of shape (references, 3): the F of ROUGE-1, ROUGE-2 and ROUGE-L."""
    words = rouge_words(corpus.texts)
    produced, expected = corpus.paired(ngram_counts(words.counts(), 2))
    of_ngrams = _f1(matches_by_reference(corpus, words.codes, 2), produced, expected)
    longest = cpdist(*_paired(corpus, words.comparable()), scorer=LCSseq.similarity, dtype=np.int64)
    return np.column_stack([of_ngrams, _f1(longest, produced[:, 0], expected[:, 0])])


def summary_rouge_scores(corpus: Corpus) -> Floats:
    """The F of ROUGE-Lsum for each reference. A line is a sentence.

    A reference's word counts if it is in a longest subsequence with any of the output's sentences, but no more often
    than the output has it.
    """
    lines = [text.split("\n") for text in corpus.texts]
    words = rouge_words(list(chain.from_iterable(lines)))
    counts = np.fromiter(map(len, lines), np.int64)
    offsets = offsets_of(counts)
    text_of = owners_of(counts)
    of_references = np.arange(offsets[len(corpus)], offsets[-1])
    outputs = corpus.owners[text_of[of_references] - len(corpus)]
    is_kept = in_subsequences(words.codes, of_references, offsets[outputs], counts[outputs])
    ends = np.flatnonzero(words.codes == 0)[offsets[1:] - 1]
    is_kept[: ends[len(corpus) - 1]] = words.codes[: ends[len(corpus) - 1]] != 0
    is_kept[ends] = True
    matches = matches_by_reference(corpus, words.codes[is_kept], 1)[:, 0]
    return _f1(matches, *corpus.paired(np.bincount(text_of, words.counts())))


def answer_scores(corpus: Corpus) -> Floats:
    """Of shape (examples, 2): exact match and token F1, each with its best answer.

    An answer without words counts only if all are such, and then an output without words is right.
    """
    words = squad_words(corpus.texts)
    produced, expected = corpus.paired(words.counts())
    is_equal = np.fromiter(map(eq, *_paired(corpus, words.comparable())), bool)
    is_equal &= (expected > 0) | (corpus.highest(expected) == 0)[corpus.owners]
    overlap = _f1(matches_by_reference(corpus, words.codes, 1)[:, 0], produced, expected)
    return corpus.highest(np.column_stack([is_equal, np.maximum(overlap, is_equal)]))
