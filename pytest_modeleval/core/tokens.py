"""Cutting many texts into tokens at once, by the kind of each character."""

import sys
import unicodedata
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from pytest_modeleval.core.arrays import Bools, Ints, ranges
from pytest_modeleval.core.words import Words

# `END` follows each text, and a character that is `ALONE` is a token. A run of any further kinds is one token.
SPACE, END, ALONE, PART = range(4)
_UNSEEN = 255
_FIRST_OF_THREE_BYTES = 0x800
_HAN = ("CJK UNIFIED IDEOGRAPH", "CJK COMPATIBILITY IDEOGRAPH", "IDEOGRAPHIC ITERATION MARK", "IDEOGRAPHIC NUMBER ZERO")
_UNSPACED = (*_HAN, "HIRAGANA", "KATAKANA", "HALFWIDTH KATAKANA", "THAI", "LAO", "KHMER", "MYANMAR")


def lowercased(texts: Iterable[str]) -> list[str]:
    """Python leaves the dot of a Turkish İ behind as a mark, so that the word would equal no other."""
    return [text.lower().replace("i\u0307", "i") for text in texts]


def is_unspaced(character: str) -> bool:
    """Whether its script is written without spaces between words."""
    return unicodedata.name(character, "").startswith(_UNSPACED)


def joined_texts(texts: Sequence[str]) -> str:
    """Each text followed by a NUL. One within a text becomes a space."""
    joined = "\0".join([*texts, ""])
    return joined if joined.count("\0") == len(texts) else joined_texts([text.replace("\0", " ") for text in texts])


def code_points(text: str) -> Ints:
    return np.frombuffer(text.encode("utf-32-le", "surrogatepass"), np.uint32)


class Alphabet:
    """The kind of every character, which `kind_of` is asked for when the character first occurs."""

    def __init__(self, kind_of: Callable[[str], int]) -> None:
        self._kind_of = kind_of

    @cached_property
    def _of_point(self) -> Ints:
        table = np.full(sys.maxunicode + 1, _UNSEEN, np.uint8)
        table[0] = END
        return table

    @cached_property
    def _of_byte(self) -> bytes:
        """A byte that starts only letters, as those of Greek and Cyrillic do, spares decoding its character."""
        kinds = self.kinds(np.arange(_FIRST_OF_THREE_BYTES))
        are_parts = (kinds.reshape(-1, 64) == PART).all(1)
        of_first_bytes = np.where(are_parts, PART, _UNSEEN).tolist()
        return bytes([*kinds[:128].tolist(), *[PART] * 64, *of_first_bytes]).ljust(256, bytes([_UNSEEN]))

    def kinds(self, points: Ints) -> Ints:
        table = self._of_point
        kinds = table.take(points)
        if kinds.max(initial=0) < _UNSEEN:
            return kinds
        unseen = np.unique(points[kinds == _UNSEEN])
        table[unseen] = [self._kind_of(chr(point)) for point in unseen.tolist()]
        return table.take(points)

    def read(self, joined: str) -> "Characters":
        """Of `joined_texts`."""
        # The first text gets an `END` before it like the others, and `Words` reads eight bytes at a time.
        encoded = f"\0{joined}{' ' * 8}".encode(errors="surrogatepass")
        kinds = np.frombuffer(bytearray(encoded.translate(self._of_byte)), np.uint8)
        continues = np.zeros(len(kinds), bool)
        if not joined.isascii():
            letters = np.frombuffer(encoded, np.uint8)
            firsts = np.flatnonzero(kinds == _UNSEEN)
            widths = 2 + (letters[firsts] >= 0xE0) + (letters[firsts] >= 0xF0)
            wide = ranges(firsts, widths)
            points = code_points(letters[wide].tobytes().decode(errors="surrogatepass"))
            kinds[wide] = np.repeat(self.kinds(points), widths)
            continues[wide] = True
            continues[firsts] = False
        return Characters(encoded, kinds, continues)


@dataclass(frozen=True, eq=False)
class Characters:
    """Texts in UTF-8. Each byte has its character's kind, and `continues` marks those before which no cut may fall."""

    encoded: bytes
    kinds: Ints
    continues: Bools

    def bounds(self) -> tuple[Ints, Ints]:
        """The start and the end of each token and of each text's end mark."""
        is_part = self.kinds >= PART
        is_cut = ~((is_part[1:] & is_part[:-1]) | self.continues[1:])
        is_inside = self.kinds != SPACE
        starts = np.flatnonzero(is_cut & is_inside[1:])
        ends = np.flatnonzero(is_cut & is_inside[:-1])[1:]
        return starts + 1, ends + 1

    def words(self) -> Words:
        return Words.between(self.encoded, *self.bounds())


def _in_plain_words(character: str) -> int:
    category = unicodedata.category(character)
    if unicodedata.name(character, "").startswith(_HAN):
        return ALONE
    return PART if category[0] in "LM" or category == "Nd" else SPACE


# Words are runs of any script's letters, marks and digits, and each Han character is one.
PLAIN_WORDS = Alphabet(_in_plain_words)
