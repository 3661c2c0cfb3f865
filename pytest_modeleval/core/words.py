"""Splitting many texts into words at once, as spans of their bytes, with no Python object per word."""

import re
import sys
import unicodedata
from collections.abc import Hashable, Sequence
from dataclasses import dataclass

import numpy as np

from pytest_modeleval.core.arrays import Bools, Hashes, Ints, mix, ranges

_WORD = re.compile(r"[^\x00-\x20\s]+")
_WIDE_SPACES = [
    chr(p).encode() for p in (0x85, 0xA0, 0x1680, *range(0x2000, 0x200B), 0x2028, 0x2029, 0x202F, 0x205F, 0x3000)
]
_FIRST_BYTES = np.array([(1 << 8 * count) - 1 for count in range(9)], np.uint64)
_SPREAD = np.uint64(0x9E3779B97F4A7C15)
_MOST_SLOT_BITS = 17
_FIRST_COMBINING = 0x300
_TEXTS_PER_BLOCK = 1000


def words_of(text: str) -> list[str]:
    """One text's words, by the same rule as `Words`: white space and control characters separate them."""
    return _WORD.findall(text)


def spans(inside: Bools) -> tuple[Ints, Ints]:
    """The start and end of each run of True. The first and the last entry must be False."""
    edges = np.flatnonzero(inside[1:] != inside[:-1])
    edges += 1
    return edges[::2], edges[1::2]


@dataclass(frozen=True, eq=False)
class Words:
    """The words of several texts, each text's followed by an end mark. Equal words have equal codes; the mark has 0."""

    encoded: bytes
    starts: Ints
    ends: Ints
    codes: Ints

    @classmethod
    def of(cls, texts: Sequence[str]) -> "Words":
        joined = " \0 ".join([*texts, " " * 8])
        encoded = b" " + joined.encode(errors="surrogatepass")
        if not joined.isascii():
            encoded = _with_plain_spaces(encoded)
        letters = np.frombuffer(encoded, np.uint8)
        if len(letters) - np.count_nonzero(letters) > len(texts):
            return cls.of([text.replace("\0", " ") for text in texts])
        # The end mark wraps around to 255, and so counts as a word.
        starts, ends = spans(letters - np.uint8(1) >= 32)
        return cls.between(encoded, starts, ends)

    @classmethod
    def between(cls, encoded: bytes, starts: Ints, ends: Ints) -> "Words":
        """An end mark is a NUL, and eight bytes follow the last."""
        return cls(encoded, starts, ends, _codes(_keys(encoded, starts, ends - starts)))

    def counts(self) -> Ints:
        """Of each text's words."""
        return token_counts(self.codes)

    def texts_at(self, positions: Ints) -> list[str]:
        bounds = zip(self.starts[positions].tolist(), self.ends[positions].tolist(), strict=True)
        return [self.encoded[start:end].decode(errors="surrogatepass") for start, end in bounds]

    def comparable(self) -> Sequence[Sequence[Hashable]]:
        """Each text as rapidfuzz reads it quickest: with a character for each word, if there are enough of them."""
        if len(self.codes) > sys.maxunicode // 2 and self.codes.max() > sys.maxunicode:
            return [codes[:-1].tolist() for codes in np.split(self.codes, np.flatnonzero(self.codes == 0) + 1)[:-1]]
        points = np.ones(len(self.codes) + 1, np.uint32)
        points[:-1] = self.codes
        return points.view(f"U{len(points)}").item().split("\0")[:-1]


def token_counts(codes: Ints) -> Ints:
    """Of each text, where a 0 follows each text's codes."""
    return np.diff(np.flatnonzero(codes == 0), prepend=-1) - 1


def word_hashes(encoded: bytes, starts: Ints, ends: Ints) -> Hashes:
    """Unlike codes, they are the same in any texts. Only an end mark has 0, but two words may share a hash."""
    eights = _eights(encoded)
    lengths = ends - starts
    hashes = eights[starts] & _FIRST_BYTES.take(lengths, mode="clip")
    longer = np.flatnonzero(lengths > 8)
    pieces = (lengths[longer] - 1) // 8
    offsets = 8 * ranges(np.ones_like(pieces), pieces)
    owners = np.repeat(longer, pieces)
    further = eights[starts[owners] + offsets] & _FIRST_BYTES.take(lengths[owners] - offsets, mode="clip")
    np.add.at(hashes, owners, mix(further, offsets))
    hashes *= _SPREAD
    hashes ^= hashes >> np.uint64(32)
    return hashes


def _eights(encoded: bytes) -> Hashes:
    """The eight bytes from each position on, as one number."""
    return np.ndarray(len(encoded) - 7, "<u8", encoded, strides=(1,))


def _with_plain_spaces(encoded: bytes) -> bytes:
    """Looking for a first byte is far quicker than for a whole character, and most texts have none of them."""
    for lead in {space[0] for space in _WIDE_SPACES}:
        if lead in encoded:
            following = _eights(encoded)[np.flatnonzero(np.frombuffer(encoded, np.uint8) == lead)]
            for space in _WIDE_SPACES:
                if space[0] == lead and (following & _FIRST_BYTES[len(space)] == int.from_bytes(space, "little")).any():
                    encoded = encoded.replace(space, b" ")
    return encoded


def composed(texts: list[str]) -> list[str]:
    """In NFC. Most texts already are, which their distinct characters show sooner than a pass over each."""
    if all(map(str.isascii, texts)):
        return texts
    seen = np.zeros(sys.maxunicode + 1, bool)
    for start in range(0, len(texts), _TEXTS_PER_BLOCK):
        points = np.array(["".join(texts[start : start + _TEXTS_PER_BLOCK])]).view(np.uint32)
        if points.max() >= _FIRST_COMBINING:
            seen[points.astype(np.intp)] = True
    if any(map(_may_compose, map(chr, np.flatnonzero(seen).tolist()))):
        return [unicodedata.normalize("NFC", text) for text in texts]
    return texts


def _may_compose(character: str) -> bool:
    is_jamo = "\u1100" <= character <= "\u11ff"
    return is_jamo or unicodedata.category(character)[0] == "M" or not unicodedata.is_normalized("NFC", character)


def _keys(encoded: bytes, starts: Ints, lengths: Ints) -> Hashes:
    """A number that only equal words share. Up to eight bytes are their own number.

    A longer word's has a zero in place of the first byte, which no word starts with.
    """
    eights = _eights(encoded)
    keys = eights[starts]
    keys &= _FIRST_BYTES.take(lengths, mode="clip")
    longer = np.flatnonzero(lengths > 8)
    if len(longer):
        starts = starts[longer]
        lengths = lengths[longer]
        # Up to 16 bytes, the length and the first and last eight are the whole word.
        numbers = _codes(keys[longer]) << 30 | _codes(eights[starts + lengths - 8]) << 4 | (lengths - 8) & 15
        longest = np.flatnonzero(lengths > 16)
        bounds = zip(starts[longest].tolist(), lengths[longest].tolist(), strict=True)
        seen: dict[bytes, int] = {}
        numbers[longest] = [seen.setdefault(encoded[at : at + size], len(seen) + 1) << 4 for at, size in bounds]
        keys[longer] = numbers.view(np.uint64) << np.uint64(8)
    return keys


def _codes(keys: Hashes) -> Ints:
    """A key's slot in a hash table. Only the few keys that lose their slot to another are sorted."""
    bits = min(len(keys).bit_length() + 1, _MOST_SLOT_BITS)
    slots = keys * _SPREAD
    slots >>= np.uint64(64 - bits)
    codes = slots.view(np.int64)
    table = np.empty(1 << bits, np.uint64)
    table[codes] = keys
    table[0] = 0
    if len(displaced := np.flatnonzero(table.take(codes) != keys)):
        codes[displaced] = np.unique(keys[displaced], return_inverse=True)[1] + len(table)
    return codes
