"""Each output's overlap with its references: ROUGE (Lin, 2004) as rouge-score has it, and the SQuAD script's scores."""

from collections import Counter
from collections.abc import Hashable, Iterator, Sequence
from itertools import chain, islice
from operator import eq

import numpy as np
from rapidfuzz.distance import LCSseq
from rapidfuzz.process import cpdist

from pytest_modeleval.core.arrays import Array, Floats
from pytest_modeleval.metrics.ngrams import Corpus, matches_by_reference, ngram_counts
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
    """The F of ROUGE-Lsum for each reference. A line is a sentence."""
    lines = [text.split("\n") for text in corpus.texts]
    sentences = iter(rouge_words(list(chain.from_iterable(lines))).comparable())
    texts = [list(filter(None, islice(sentences, len(own)))) for own in lines]
    lengths = np.array([sum(map(len, text)) for text in texts])
    outputs = map(texts.__getitem__, corpus.owners.tolist())
    matches = np.fromiter(map(_summary_matches, outputs, texts[len(corpus) :]), np.int64)
    return _f1(matches, *corpus.paired(lengths))


def _summary_matches(output: Sequence[Sentence], reference: Sequence[Sentence]) -> int:
    """The reference's words that are in a longest subsequence with any of the output's sentences, as many of each as
    the output has.
    """
    if len(output) == len(reference) == 1:
        return LCSseq.similarity(output[0], reference[0])
    matched = Counter[Hashable]()
    for sentence in reference:
        places: dict[Hashable, int] = {}
        for place, word in enumerate(sentence):
            places[word] = places.get(word, 0) | 1 << place
        united = set[int]()
        for other in output:
            united.update(_longest_subsequence([places.get(word, 0) for word in other], len(sentence)))
        matched.update(map(sentence.__getitem__, united))
    return (matched & Counter(chain.from_iterable(output))).total()


def _longest_subsequence(equal: list[int], length: int) -> Iterator[int]:
    """Its places in a sentence of that length. `equal` has a bit for the places of each of the other's words.

    Each column of the usual table is one integer (Hyyrö, 2004), with a bit where the subsequence grows. Of several
    subsequences, the way back finds rouge-score's, which rapidfuzz's alignment does not.
    """
    every = flat = (1 << length) - 1
    grows = []
    for matching in equal:
        gained = flat & matching
        flat = ((flat + gained) | (flat - gained)) & every
        grows.append(every ^ flat)
    left = every
    for matching, growing in zip(reversed(equal), reversed(grows), strict=True):
        place = ((matching | growing) & left).bit_length() - 1
        if place < 0:
            return
        if matching >> place & 1:
            yield place
            left = (1 << place) - 1
        else:
            left = (2 << place) - 1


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
