"""A model's texts beside the references, and the metrics of both."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NoReturn

import numpy as np

from pytest_modeleval.core.arrays import Array, Floats, Ints
from pytest_modeleval.core.errors import NotApplicable
from pytest_modeleval.metrics.ngrams import Corpus
from pytest_modeleval.metrics.overlap import answer_scores, rouge_scores, summary_rouge_scores
from pytest_modeleval.metrics.registry import Metric, Registry
from pytest_modeleval.metrics.sums import Addends, mean, per_example
from pytest_modeleval.metrics.tokenizers import BLEU_TOKENIZERS
from pytest_modeleval.metrics.translation import bleu, bleu_counts, chrf, chrf_counts
from pytest_modeleval.metrics.user_metrics import OutputKind
from pytest_modeleval.tasks.base import refuse_numbers

NEEDS_TOKENIZER = (
    "the references are mostly in a script without spaces between words. Set `options.tokenize` to `zh` for "
    "Chinese, or to `char`."
)
_ROUGE_L = 2


@dataclass(frozen=True, eq=False)
class GenerationData:
    """`corpus` is normalised, and `written` holds the outputs as they were given.

    `tokenize` is None where BLEU has no fitting default.
    """

    corpus: Corpus
    written: Array
    tokenize: str | None
    lowercase: bool

    def __len__(self) -> int:
        return len(self.corpus)

    @cached_property
    def rouge(self) -> Floats:
        return self.corpus.in_blocks(rouge_scores)

    @cached_property
    def answers(self) -> Floats:
        return self.corpus.in_blocks(answer_scores)

    @cached_property
    def _likeness(self) -> Floats:
        """Each reference's ROUGE-L, but 1 where the output equals it, even without words."""
        corpus = self.corpus
        return np.where(corpus.outputs[corpus.owners] == corpus.references, 1, self.rouge[:, _ROUGE_L])

    def errors(self) -> Floats:
        return 1 - self.corpus.highest(self._likeness)

    def describe(self, rows: Ints) -> tuple[Sequence[str], Sequence[str]]:
        """With the reference that is most like the output."""
        corpus = self.corpus
        return corpus.references[corpus.best(self._likeness)[rows]].tolist(), corpus.outputs[rows].tolist()

    def arrays(self, outputs: OutputKind) -> tuple[Array, Array]:
        """Each example's references are a list."""
        refuse_numbers(outputs)
        references = np.split(self.corpus.references, self.corpus.offsets[1:-1])
        return np.fromiter(map(np.ndarray.tolist, references), object), self.corpus.outputs


def bleu_evidence(data: GenerationData) -> Addends:
    if data.tokenize is None:
        raise NotApplicable(NEEDS_TOKENIZER)
    return bleu_counts(data.corpus, BLEU_TOKENIZERS[data.tokenize], data.lowercase)


def chrf_evidence(data: GenerationData, with_words: bool = False) -> Addends:
    return chrf_counts(data.corpus, with_words, data.lowercase)


def chrf_with_words(data: GenerationData) -> Addends:
    return chrf_evidence(data, with_words=True)


def rouge_1(data: GenerationData) -> Addends:
    return per_example(data.corpus.highest(data.rouge[:, 0]))


def rouge_2(data: GenerationData) -> Addends:
    return per_example(data.corpus.highest(data.rouge[:, 1]))


def rouge_l(data: GenerationData) -> Addends:
    return per_example(data.corpus.highest(data.rouge[:, _ROUGE_L]))


def rouge_l_sum(data: GenerationData) -> Addends:
    return per_example(data.corpus.highest(data.corpus.in_blocks(summary_rouge_scores)))


def exact_matches(data: GenerationData) -> Addends:
    return per_example(data.answers[:, 0] == 1)


def token_overlaps(data: GenerationData) -> Addends:
    return per_example(data.answers[:, 1])


def _refuse_constant(name: str) -> NoReturn:
    raise ValueError(f"JSON has no {name}")


# Python would read NaN and Infinity, and refuse an integer of many digits.
_parse_json = json.JSONDecoder(parse_constant=_refuse_constant, parse_int=str).decode


def _is_json(text: str) -> bool:
    try:
        _parse_json(text)
    except (ValueError, RecursionError):
        return False
    return True


def valid_documents(data: GenerationData) -> Addends:
    return per_example(np.fromiter(map(_is_json, data.written), bool, len(data)))


METRICS = Registry(
    [
        Metric("bleu", "Corpus BLEU of 1- to 4-grams, as sacreBLEU gives it", bleu_evidence, bleu),
        Metric("chrf", "Corpus F-score of character 1- to 6-grams, with recall counted twice", chrf_evidence, chrf),
        Metric("chrf++", "chrF with word 1- and 2-grams too", chrf_with_words, chrf, default=False),
        Metric("rouge1", "Mean F1 of the words shared with the best reference", rouge_1, mean),
        Metric("rouge2", "Mean F1 of the pairs of words shared with the best reference", rouge_2, mean),
        Metric("rougeL", "Mean F1 of the longest common subsequence of words", rouge_l, mean),
        Metric("rougeLsum", "ROUGE-L of a summary that has a sentence on each line", rouge_l_sum, mean, default=False),
        Metric("exact_match", "Share of the outputs that equal a reference, by SQuAD's rules", exact_matches, mean),
        Metric(
            "token_f1", "Mean F1 of the words shared with the best reference, by SQuAD's rules", token_overlaps, mean
        ),
        Metric("valid_json", "Share of the outputs that are one JSON value", valid_documents, mean, default=False),
    ],
    hints={
        "sacrebleu": "Use bleu, which is sacreBLEU's value from 0 to 1.",
        "rouge": "Use rouge1, rouge2, rougeL or rougeLsum.",
        "f1": "Use token_f1.",
        **dict.fromkeys(["em", "accuracy"], "Use exact_match."),
    },
)
