"""BLEU (Papineni et al., 2002) and chrF (Popović, 2015 and 2017) of a corpus, with sacreBLEU's defaults."""

from collections.abc import Sequence
from functools import partial

import numpy as np

from pytest_modeleval.core.arrays import Floats, Ints
from pytest_modeleval.core.words import token_counts
from pytest_modeleval.metrics.ngrams import (
    BLOCK_OF_CHARACTERS,
    Corpus,
    matches_by_example,
    matches_by_reference,
    ngram_counts,
)
from pytest_modeleval.metrics.sums import Addends, Sums, Terms
from pytest_modeleval.metrics.tokenizers import Tokenizer, characters, chrf_words

BLEU_ORDERS = 4
_CHARACTER_ORDERS = 6
_WORD_ORDERS = 2
# Recall counts twice as much as precision.
_BETA_SQUARED = 4


def _texts(corpus: Corpus, lowercase: bool) -> Sequence[str]:
    return list(map(str.lower, corpus.texts)) if lowercase else corpus.texts


def _bleu_rows(corpus: Corpus, tokenize: Tokenizer, lowercase: bool) -> Floats:
    codes = tokenize(_texts(corpus, lowercase))
    lengths = token_counts(codes)
    produced, expected = corpus.paired(lengths)
    # The reference of the nearest length counts, and of two such the shorter.
    nearest = corpus.best(-2 * np.abs(expected - produced) - (expected > produced))
    totals = ngram_counts(lengths[: len(corpus)], BLEU_ORDERS)
    matches = matches_by_example(corpus, codes, BLEU_ORDERS)
    return np.column_stack([matches, totals, expected[nearest], corpus.highest(expected) >= BLEU_ORDERS])


def bleu_counts(corpus: Corpus, tokenize: Tokenizer, lowercase: bool) -> Addends:
    """`long_enough` counts the examples with a reference that has an n-gram of the highest order."""
    rows = corpus.in_blocks(partial(_bleu_rows, tokenize=tokenize, lowercase=lowercase))
    matches, totals, (expected, long_enough) = np.split(rows.T, [BLEU_ORDERS, 2 * BLEU_ORDERS])
    values = {"matches": matches.T, "totals": totals.T, "expected": expected, "long_enough": long_enough}
    return Addends(len(corpus), {name: Terms(value) for name, value in values.items()})


def brevity_penalty(sums: Sums) -> Floats:
    return np.exp(np.minimum(1 - sums["expected"] / sums["totals"][..., 0], 0))


def bleu(sums: Sums) -> Floats:
    """The j-th order without a match counts as 1 / 2^j matches. No match at all, or no 4-gram, gives 0."""
    matches = sums["matches"]
    totals = sums["totals"]
    smoothed = np.where(matches > 0, matches, 0.5 ** np.cumsum(matches <= 0, axis=-1))
    # Half a match could be more than all the n-grams of examples with small weights.
    precisions = np.minimum(smoothed / totals, 1)
    value = brevity_penalty(sums) * np.exp(np.log(precisions).mean(-1))
    value = np.where((matches[..., 0] > 0) & (totals[..., -1] > 0), value, 0)
    return np.where(sums["weight"] > 0, value, np.nan)


def _overlaps(corpus: Corpus, codes: Ints, orders: int) -> Floats:
    """Of shape (references, 3, orders): the output's n-grams, the reference's and those in both."""
    produced, expected = corpus.paired(ngram_counts(token_counts(codes), orders))
    return np.stack([produced * (expected > 0), expected, matches_by_reference(corpus, codes, orders)], axis=1)


def _chrf_rows(corpus: Corpus, with_words: bool, lowercase: bool) -> Floats:
    texts = _texts(corpus, lowercase)
    counts = _overlaps(corpus, characters(texts), _CHARACTER_ORDERS)
    if with_words:
        counts = np.concatenate([counts, _overlaps(corpus, chrf_words(texts), _WORD_ORDERS)], axis=2)
    # On sacreBLEU's scale, rounding breaks the ties between references as it does there.
    return counts[corpus.best(100 * _f_score(*counts.swapaxes(0, 1)))]


def chrf_counts(corpus: Corpus, with_words: bool, lowercase: bool) -> Addends:
    """Those of each example's best reference."""
    rows = corpus.in_blocks(partial(_chrf_rows, with_words=with_words, lowercase=lowercase), BLOCK_OF_CHARACTERS)
    names = ("produced", "expected", "matches")
    return Addends(len(corpus), dict(zip(names, map(Terms, rows.swapaxes(0, 1)), strict=True)))


def _f_score(produced: Floats, expected: Floats, matches: Floats) -> Floats:
    """Of the mean precision and the mean recall over the orders that both sides have."""
    counts = (produced > 0) & (expected > 0)
    orders = np.maximum(counts.sum(-1), 1)
    precision, recall = (
        (matches / np.where(counts, total, np.inf)).cumsum(-1)[..., -1] / orders for total in (produced, expected)
    )
    return (1 + _BETA_SQUARED) * precision * recall / np.where(recall > 0, _BETA_SQUARED * precision + recall, 1)


def chrf(sums: Sums) -> Floats:
    return np.where(sums["weight"] > 0, _f_score(sums["produced"], sums["expected"], sums["matches"]), np.nan)
