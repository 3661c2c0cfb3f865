"""The values of sacreBLEU, rouge-score and the SQuAD script, on generated text in several scripts."""

import re
import string
import unicodedata
from collections import Counter
from itertools import zip_longest

import numpy as np
import pytest
import regex
from hypothesis import given, settings
from hypothesis import strategies as st
from rouge_score.rouge_scorer import RougeScorer
from sacrebleu import BLEU, CHRF

from pytest_modeleval import score
from pytest_modeleval.metrics.tokenizers import BLEU_TOKENIZERS

ROUGES = ["rouge1", "rouge2", "rougeL", "rougeLsum"]
ASCII = [
    "a",
    "an",
    "The",
    "the",
    "cat",
    "Cat",
    "internationalisation",
    "1",
    "20",
    "_",
    *".,-'(!$&",
    " ",
    " ",
    " ",
    "\n",
]
MARKUP = ["&amp;", "&quot;", "lt;", "&gt;", "<skipped>", "-\n", "...", "\t"]
SCRIPTS = ["Bär", "да", "ΟΔΟΣ", "हिन्दी", "中", "文", "かな", "ไทย", "٣", "½", "😀", "𠀀", *"。，’«€—\xa0\u3000\u2009"]


def texts(pieces):
    joined = st.lists(st.sampled_from(pieces), max_size=25).map("".join)
    return joined.map(lambda text: unicodedata.normalize("NFC", text.strip()))


def corpora(pieces):
    """Outputs with their references. An output often repeats a reference's start, so that long n-grams match."""

    @st.composite
    def example(draw):
        references = draw(st.lists(texts(pieces).filter(bool), min_size=1, max_size=3))
        start = draw(st.sampled_from(references))[: draw(st.integers(0, 80))]
        return unicodedata.normalize("NFC", f"{start} {draw(texts(pieces))}".strip()), references

    return st.lists(example(), min_size=1, max_size=5).map(lambda rows: tuple(map(list, zip(*rows, strict=True))))


ANY_CORPUS = corpora(ASCII * 2 + MARKUP + SCRIPTS)


def ours(corpus, metrics, **options):
    outputs, references = corpus
    result = score("generation", references, label=outputs, metrics=metrics, options={"tokenize": "13a"} | options)
    return [result[metric] for metric in metrics]


def sacrebleus(metric, corpus):
    outputs, references = corpus
    return metric.corpus_score(outputs, list(zip_longest(*references))).score / 100


@pytest.mark.parametrize("name", BLEU_TOKENIZERS)
@settings(max_examples=100)
@given(st.lists(texts([*"1..,,-a ", "。", "٣", "€"]) | texts(ASCII + MARKUP + SCRIPTS), min_size=1, max_size=5))
def test_tokens_are_sacrebleus(name, lines):
    expected = [token for line in lines for token in [*BLEU(tokenize=name).tokenizer(line).split(), None]]
    codes = BLEU_TOKENIZERS[name](lines).tolist()
    assert list(map(codes.index, codes)) == list(map(expected.index, expected))


@given(ANY_CORPUS, st.sampled_from(list(BLEU_TOKENIZERS)), st.booleans())
def test_bleu_and_chrf_are_sacrebleus(corpus, tokenize, lowercase):
    metrics = [BLEU(lowercase, tokenize=tokenize), CHRF(lowercase=lowercase), CHRF(word_order=2, lowercase=lowercase)]
    found = ours(corpus, ["bleu", "chrf", "chrf++"], tokenize=tokenize, lowercase=lowercase)
    assert found == pytest.approx([sacrebleus(metric, corpus) for metric in metrics], abs=1e-12)


class AnyScript:
    def tokenize(self, text):
        return regex.findall(r"(?V1)\p{Han}|[[\p{L}\p{M}\p{Nd}]--\p{Han}]+", text.lower())


def rouge_scores(corpus, tokenizer=None):
    scorer = RougeScorer(ROUGES, tokenizer=tokenizer)
    scores = [scorer.score_multi(references, output) for output, references in zip(*corpus, strict=True)]
    return [np.mean([own[name].fmeasure for own in scores]) for name in ROUGES]


@settings(max_examples=100)
@given(corpora(ASCII + MARKUP) | corpora(["a ", "b ", "c ", "a ", "b ", "\n"]))
def test_rouge_is_rouge_scores(corpus):
    assert ours(corpus, ROUGES) == pytest.approx(rouge_scores(corpus), abs=1e-12)


@given(ANY_CORPUS)
def test_rouge_has_the_words_of_any_script(corpus):
    assert ours(corpus, ROUGES) == pytest.approx(rouge_scores(corpus, AnyScript()), abs=1e-12)


@pytest.mark.parametrize("length", [63, 64, 65, 200])
def test_rouge_of_long_sentences(length):
    random = np.random.default_rng(length)
    texts = ["\n".join(" ".join(random.choice(list("abcdefgh"), n)) for n in (length, 5, 30)) for _ in range(4)]
    corpus = texts[:2], [texts[2:], texts[3:]]
    assert ours(corpus, ROUGES) == pytest.approx(rouge_scores(corpus), abs=1e-12)


def squad_words(text):
    kept = "".join(character for character in text.lower() if character not in string.punctuation)
    return re.sub(r"\b(a|an|the)\b", " ", kept).split()


def squad_scores(output, references):
    given = squad_words(output)
    answers = list(filter(None, map(squad_words, references))) or [[]]
    shared = [(Counter(given) & Counter(answer)).total() for answer in answers]
    overlaps = [2 * n / len(given + own) if given + own else 1 for n, own in zip(shared, answers, strict=True)]
    return given in answers, max(overlaps)


@settings(max_examples=100)
@given(ANY_CORPUS | corpora(["a", "the", " ", ".", "x", "’"]))
def test_answers_follow_squads_rules(corpus):
    expected = np.mean(list(map(squad_scores, *corpus)), axis=0)
    assert ours(corpus, ["exact_match", "token_f1"]) == pytest.approx(expected, abs=1e-12)


def test_a_corpus_of_many_blocks():
    random = np.random.default_rng(0)
    words = np.array([f"word{number}{'.' * (number % 7 == 0)}" for number in range(40)])
    drawn = random.integers(0, 40, (500, 30))
    outputs, *others = (
        list(map(" ".join, words[np.where(random.random(drawn.shape) < 0.3, 0, drawn)].tolist())) for _ in range(3)
    )
    corpus = outputs, [list(own[: 1 + row % 2]) for row, own in enumerate(zip(*others, strict=True))]
    assert ours(corpus, ["bleu", "chrf"]) == pytest.approx([sacrebleus(BLEU(), corpus), sacrebleus(CHRF(), corpus)])


@pytest.mark.parametrize(
    ("outputs", "references", "metric", "value"),
    [
        (["a b c d", ""], ["a b c d", "e f g h"], "bleu", 0.367879441),
        (["a b c d"], [["a b c d e f g h i", ""]], "bleu", 0.286504797),
        (["a b c d"], [["a b c d e f g h i", None]], "bleu", 0.286504797),
        (["ab", "xy"], ["ab", "cd"], "chrf", 0.5),
        (["да"], ["да"], "rouge1", 1),
        (["İki"], ["iki"], "rouge1", 1),
        (["a b\nc d"], ["c d\na b"], "rougeL", 0.5),
        (["a b\nc d"], ["c d\na b"], "rougeLsum", 1),
        (["A"], ["the"], "token_f1", 1),
        (["", "x", ""], [[], [], ["y", "the"]], "exact_match", 1 / 3),
        (["a\0b", "c"], ["a b", "d"], "rouge2", 0.5),
    ],
)
def test_known_traps(outputs, references, metric, value):
    assert ours((outputs, references), [metric]) == pytest.approx([value])
