"""Texts as sets of character 5-grams, and the Jaccard similarity of pairs of them."""

from collections.abc import Iterator
from itertools import pairwise

import numpy as np

from pytest_modeleval.core.arrays import (
    Array,
    Floats,
    Hashes,
    Ints,
    bit_counts,
    offsets_of,
    owners_of,
    ranges,
    run_starts,
)

GRAM = 5
# A gram's hash shares 64 bits with the number of its text or pair, so that one sort of plain values groups both.
HASH_BITS = 44
MOST_TEXTS = 1 << (63 - HASH_BITS)
_HASH_MASK = (1 << HASH_BITS) - 1
_GRAMS_IN_CACHE = 1 << 16
_MULTIPLIER = np.uint64(0x9E3779B97F4A7C15)


def pieces(sizes: Ints, budget: int, most: int = MOST_TEXTS) -> Iterator[slice]:
    """Consecutive items whose sizes add up to about the budget."""
    ends = np.cumsum(np.maximum(sizes, -(-budget // most) * 2))
    cuts = run_starts(ends // budget).tolist()
    return (slice(start, stop) for start, stop in pairwise([*cuts, len(sizes)]))


def gram_hashes(texts: Array) -> Hashes:
    """Of every window over the texts laid end to end. The last four of each text run into the next."""
    codes = np.frombuffer(("".join(texts.tolist()) + "\n" * (GRAM - 1)).encode("utf-32-le"), np.uint32).astype(
        np.uint64
    )
    count = len(codes) - GRAM + 1
    hashes = codes[:count] * _MULTIPLIER
    for shift in range(1, GRAM):
        hashes += codes[shift : shift + count]
        hashes *= _MULTIPLIER
    hashes ^= hashes >> np.uint64(32)
    hashes *= _MULTIPLIER
    return hashes


def jaccard(first: str, second: str) -> float:
    ours, theirs = ({text[at : at + GRAM] for at in range(len(text) - GRAM + 1)} for text in (first, second))
    return len(ours & theirs) / len(ours | theirs)


class GramSets:
    """Each text's distinct grams, and a sketch: the parity of its grams in each of `words` times 64 bins."""

    def __init__(self, texts: Array, lengths: Ints, words: int) -> None:
        self.texts = texts
        self.sizes = np.empty(len(texts), np.int64)
        self.sketches = np.empty((words, len(texts)), np.uint64)
        self.grams = np.concatenate([self._read(piece, lengths[piece]) for piece in pieces(lengths, _GRAMS_IN_CACHE)])
        self.starts = offsets_of(self.sizes)

    def _read(self, piece: slice, lengths: Ints) -> Ints:
        keys = (gram_hashes(self.texts[piece]) >> np.uint64(64 - HASH_BITS)).view(np.int64)
        keys |= np.repeat(np.arange(len(lengths)) << HASH_BITS, lengths)
        last = np.cumsum(lengths) - GRAM
        for beyond in range(1, GRAM):
            keys[last + beyond] = keys[last]
        keys.sort()
        keys = keys[run_starts(keys)]
        self.sizes[piece] = np.diff(np.searchsorted(keys, np.arange(len(lengths) + 1) << HASH_BITS))
        bins = 64 * len(self.sketches)
        counts = np.zeros(len(lengths) * bins, np.uint8)
        np.add.at(counts, keys >> (HASH_BITS - bins.bit_length() + 1), np.uint8(1))
        self.sketches[:, piece] = np.packbits(counts & 1).view(np.uint64).reshape(len(lengths), -1).T
        return keys & _HASH_MASK

    def of(self, texts: Ints) -> tuple[Ints, Ints]:
        """The grams of these texts end to end, and each gram's place in `texts`."""
        return self.grams[ranges(self.starts[texts], self.sizes[texts])], owners_of(self.sizes[texts])


def sketch_words(lengths: Ints) -> int:
    """A power of two that gives a typical text about three bins per gram."""
    return 1 << max(int(3 * np.median(lengths) / 64), 1).bit_length()


def similarity_bound(own: GramSets, own_texts: Ints, other: GramSets, other_texts: Ints) -> Floats:
    """No pair is more similar than this: a bin whose parity differs holds a gram that only one text has."""
    differing = np.zeros(len(own_texts), np.int32)
    # Few pairs of long texts take many words at a time, and many pairs take one.
    step = _GRAMS_IN_CACHE // (len(own_texts) + 1) + 1
    for start in range(0, len(own.sketches), step):
        words = slice(start, start + step)
        bits = own.sketches[words].take(own_texts, axis=1) ^ other.sketches[words].take(other_texts, axis=1)
        differing += bit_counts(bits).sum(0, np.int32)
    total = own.sizes.take(own_texts) + other.sizes.take(other_texts)
    return (total - differing) / (total + differing)


def similarities(own: GramSets, own_texts: Ints, other: GramSets, other_texts: Ints, threshold: float) -> Floats:
    total = own.sizes[own_texts] + other.sizes[other_texts]
    shared = np.zeros(len(total), np.int64)
    for piece in pieces(total, _GRAMS_IN_CACHE):
        sides = own.of(own_texts[piece]), other.of(other_texts[piece])
        keys = np.concatenate([grams | (pairs << HASH_BITS) for grams, pairs in sides])
        keys.sort()
        shared[piece] = np.bincount(keys[1:][keys[1:] == keys[:-1]] >> HASH_BITS, minlength=len(total[piece]))
    values = shared / (total - shared)
    # Where one collision of hashes could have decided a match, the grams themselves decide.
    for pair in np.flatnonzero((values >= threshold) & ((shared - 1) / (total - shared + 1) < threshold)).tolist():
        values[pair] = jaccard(own.texts[own_texts[pair]], other.texts[other_texts[pair]])
    return values
