"""The words of longest common subsequences, for many pairs of sentences at once.

A column of the usual table is one integer with a bit per word (Hyyrö, 2004). Of several longest subsequences the way
back finds rouge-score's, which rapidfuzz's alignment does not.
"""

from typing import NamedTuple

import numpy as np

from pytest_modeleval.core.arrays import Array, Bools, Ints, offsets_of, owners_of, ranges, run_starts
from pytest_modeleval.core.words import token_counts

_MACHINE_BITS = 64
_BITS_AT_ONCE = 1 << 26


class _Sentences(NamedTuple):
    starts: Ints
    lengths: Ints

    def take(self, chosen: Ints) -> "_Sentences":
        return _Sentences(self.starts[chosen], self.lengths[chosen])


def in_subsequences(codes: Ints, sentences: Ints, firsts: Ints, counts: Ints) -> Bools:
    """Which words of those sentences are in a subsequence with one of `counts` other sentences, from `firsts` on."""
    lengths = token_counts(codes)
    offsets = offsets_of(lengths + 1)
    every = _Sentences(offsets[:-1], lengths)
    found = np.zeros(len(codes), bool)
    own = lengths[sentences]
    bits = np.maximum(own, _MACHINE_BITS) * (offsets[firsts + counts] - offsets[firsts])
    # Python's integers serve the few sentences that are too long for the machine's.
    for is_chosen, dtype in (((own > 0) & (own <= _MACHINE_BITS), np.uint64), (own > _MACHINE_BITS, object)):
        chosen = np.flatnonzero(is_chosen)
        for piece in np.split(chosen, run_starts(np.cumsum(bits[chosen]) // _BITS_AT_ONCE))[1:]:
            others = every.take(ranges(firsts[piece], counts[piece]))
            found[_united(codes, every.take(sentences[piece]), others, owners_of(counts[piece]), dtype)] = True
    return found


def _united(codes: Ints, own: _Sentences, others: _Sentences, partners: Ints, dtype: type) -> Ints:
    """The positions of the own sentences' words that are found. Each of the others is paired with one of them."""
    positions = ranges(*own)
    owners = owners_of(own.lengths)
    bits: Array = 1 << (positions - own.starts[owners]).astype(dtype)
    vocabulary = int(codes.max()) + 1
    words, word = np.unique(owners * vocabulary + codes[positions], return_inverse=True)
    places: Array = np.zeros(len(words), dtype)
    np.bitwise_or.at(places, word, bits)
    # With the longest first, the pairs that reach a column are the first few.
    order = np.argsort(-others.lengths, kind="stable")
    others = others.take(order)
    partners = partners[order]
    columns = []
    for column, count in enumerate(np.searchsorted(-others.lengths, -np.arange(others.lengths[0])).tolist()):
        wanted = partners[:count] * vocabulary + codes[others.starts[:count] + column]
        nearest = np.minimum(np.searchsorted(words, wanted), len(words) - 1)
        columns.append(places[nearest] * (words[nearest] == wanted))
    whole = np.bitwise_or.reduceat(bits, offsets_of(own.lengths)[:-1])
    united = np.zeros_like(whole)
    np.bitwise_or.at(united, partners, _traced(columns, whole[partners], int(own.lengths.max())))
    return positions[united[owners] & bits != 0]


def _traced(columns: list[Array], whole: Array, width: int) -> Array:
    """The bits of each pair's subsequence. A column has the bits of the words that equal the other sentence's word."""
    flat = whole
    steps = []
    for equal in columns:
        flat = flat[: len(equal)]
        gained = flat & equal
        flat = ((flat + gained) | (flat - gained)) & whole[: len(equal)]
        steps.append(~flat | equal)
    left = whole.copy()
    taken = np.zeros_like(whole)
    for equal, step in zip(reversed(columns), reversed(steps), strict=True):
        # Go back to the last word that is equal, or at which the subsequence grows.
        up_to = step & left[: len(equal)]
        for power in range((width - 1).bit_length()):
            up_to |= up_to >> (1 << power)
        last = (up_to ^ up_to >> 1) & equal
        taken[: len(equal)] |= last
        left[: len(equal)] = up_to ^ last
    return taken
