"""The tokens of BLEU and chrF as sacreBLEU cuts them, and those of ROUGE and of the SQuAD script.

A tokenizer gives a code for each token of some texts, and a 0 after each text. Equal tokens have equal codes.
"""

import re
import string
import unicodedata
from collections.abc import Callable, Sequence

import numpy as np

from pytest_modeleval.core.arrays import Ints, owners_of, ranges
from pytest_modeleval.core.tokens import (
    ALONE,
    END,
    PART,
    PLAIN_WORDS,
    SPACE,
    Alphabet,
    Characters,
    code_points,
    joined_texts,
    lowercased,
)
from pytest_modeleval.core.words import Words, spans

Tokenizer = Callable[[Sequence[str]], Ints]

# Whether a `_STOP` or a `_HYPHEN` stands alone depends on what is beside it.
_NUMBER, _STOP, _HYPHEN = range(PART + 1, PART + 4)
_ASCII_KINDS = (
    dict.fromkeys(string.punctuation, ALONE)
    | dict.fromkeys(string.digits, _NUMBER)
    | {".": _STOP, ",": _STOP, "-": _HYPHEN, "'": PART}
)
_CATEGORY_KINDS = {"N": _NUMBER, "P": _STOP, "S": ALONE}
_CHINESE = re.compile(
    "[\u2001-\u2a6d\u2e80-\u2fdf\u2ff0-\u303f\u3100-\u312f\u31a0-\u31ef\u3200-\u4db5\u4e00-\u9fbb"
    "\uf900-\ufa2d\ufa30-\ufa6a\ufa70-\ufad9\ufe10-\ufe1f\ufe30-\ufe4f\uff00-\uffef]"
)
_MARKUP = {"<skipped>": "", "-\n": "", "&quot;": '"', "&amp;": "&", "&lt;": "<", "&gt;": ">"}
# It starts with the letter, and not with `\b`, so that `re` can skip ahead to one.
_ARTICLE = re.compile(r"(?:a(?<!\wa)n?|t(?<!\wt)he)\b")


def _spaced(kind_of: Callable[[str], int]) -> Alphabet:
    return Alphabet(lambda character: SPACE if character.isspace() else kind_of(character))


_WESTERN = _spaced(lambda character: _ASCII_KINDS.get(character, PART))
_WITH_CHINESE = _spaced(lambda character: ALONE if _CHINESE.match(character) else _ASCII_KINDS.get(character, PART))
_INTERNATIONAL = _spaced(lambda character: _CATEGORY_KINDS.get(unicodedata.category(character)[0], PART))
_WITH_PUNCTUATION = _spaced(lambda character: _STOP if character in string.punctuation else PART)


def _moses_tokens(text: Characters, like_numbers: Sequence[int]) -> Ints:
    """What the regular expressions of the script mteval come to.

    They isolate a stop after a non-number, and then one before a non-number. The first takes stops two at a time, so
    the last of a run stays with a number that follows if it is the odd one out.
    """
    kinds = text.kinds
    hyphens = np.flatnonzero(kinds == _HYPHEN)
    kinds[hyphens[kinds[hyphens - 1] == _NUMBER]] = ALONE
    starts, ends = spans(kinds == _STOP)
    stops = ranges(starts, ends - starts)
    run = owners_of(ends - starts)
    is_first_byte = ~text.continues[stops]
    counts = np.bincount(run[is_first_byte], minlength=len(starts))
    is_last = np.cumsum(is_first_byte) == np.cumsum(counts)[run]
    stays = np.isin(kinds[ends], like_numbers) & (np.isin(kinds[starts - 1], like_numbers) == (counts % 2 == 1))
    kinds[stops[~(is_last & stays[run])]] = ALONE
    return text.words().codes


def _13a(texts: Sequence[str]) -> Ints:
    joined = joined_texts(texts)
    for markup, meaning in _MARKUP.items():
        # One character is found far sooner than several.
        if markup[-1] in joined:
            joined = joined.replace(markup, meaning)
    return _moses_tokens(_WESTERN.read(joined), [_NUMBER])


def _international(texts: Sequence[str]) -> Ints:
    return _moses_tokens(_INTERNATIONAL.read(joined_texts(texts)), [_NUMBER, END])


def _chinese(texts: Sequence[str]) -> Ints:
    return _moses_tokens(_WITH_CHINESE.read(joined_texts(texts)), [_NUMBER, END])


def characters(texts: Sequence[str]) -> Ints:
    """Without white space."""
    points = code_points(joined_texts(texts))
    return points.compress(_WESTERN.kinds(points) != SPACE)


BLEU_TOKENIZERS: dict[str, Tokenizer] = {"13a": _13a, "intl": _international, "zh": _chinese, "char": characters}


def chrf_words(texts: Sequence[str]) -> Ints:
    """A word gives up one ASCII punctuation mark: its last character, or else its first."""
    text = _WITH_PUNCTUATION.read(joined_texts(texts))
    starts, ends = spans(text.kinds >= PART)
    detached = np.where(text.kinds[ends - 1] == _STOP, ends - 1, starts)
    text.kinds[detached[text.kinds[detached] == _STOP]] = ALONE
    return text.words().codes


def rouge_words(texts: Sequence[str]) -> Words:
    return PLAIN_WORDS.read(joined_texts(lowercased(texts))).words()


def squad_words(texts: Sequence[str]) -> Words:
    """In lower case, and without ASCII punctuation and English articles."""
    encoded = joined_texts(list(map(str.lower, texts))).encode(errors="surrogatepass")
    plain = encoded.translate(None, string.punctuation.encode()).decode(errors="surrogatepass")
    return _WITH_PUNCTUATION.read(_ARTICLE.sub(" ", plain)).words()
