"""MinHash bands, which pick the pairs worth comparing when there are too many to search exactly."""

from itertools import pairwise
from math import ceil, log

import numpy as np

from pytest_modeleval.core.arrays import Array, Bools, Ints, in_threads, mix, offsets_of, ranges, run_starts
from pytest_modeleval.leakage.checks.text.comparison import Candidates
from pytest_modeleval.leakage.checks.text.grams import GRAM, gram_hashes, pieces

# Half of the 0.1% that is promised, since real hash functions are only nearly independent.
MISS_RATE = 0.0005
_MOST_HASHES = 128
_GRAMS_IN_CACHE = 100_000
_LOW_HALF = (1 << 32) - 1


def band_shape(threshold: float) -> tuple[int, int]:
    """The bands, and the most hashes in each, at which a pair on the threshold agrees in none at most at MISS_RATE."""

    def bands(hashes: int) -> int:
        return ceil(log(MISS_RATE) / log(max(1 - threshold**hashes, MISS_RATE / 2)))

    hashes = 1
    while hashes < 16 and (hashes + 1) * bands(hashes + 1) <= _MOST_HASHES:
        hashes += 1
    return bands(hashes), hashes


def band_keys(texts: Array, lengths: Ints, threshold: float) -> Array:
    """Of shape (bands, texts), sorted within each band: a band's hash in the high half, and the text's number below.

    The texts come in order of length, so that neighbours fill a matrix with little padding.
    """
    bands, hashes = band_shape(threshold)
    multipliers = (mix(np.arange((bands * hashes + 1) // 2)) >> np.uint64(32)).astype(np.uint32) | np.uint32(1)
    keys = np.empty((bands, len(texts)), np.uint64)

    def fill(piece: slice) -> None:
        sizes = lengths[piece]
        # Padding repeats a text's last gram, which changes no minimum.
        places = offsets_of(sizes)[:-1] + np.minimum(np.arange(sizes.max() - GRAM + 1)[:, None], sizes - GRAM)
        # An even number would keep its low zero bits under every multiplier.
        grams = (gram_hashes(texts[piece]) >> np.uint64(32)).astype(np.uint32) | np.uint32(1)
        least = _minima(grams[places], multipliers)[: bands * hashes]
        combined = np.zeros((bands, len(sizes)), np.uint64)
        for part in least.reshape(hashes, bands, -1):
            combined += part
            combined *= np.uint64(0x9E3779B97F4A7C15)
        keys[:, piece] = combined & ~np.uint64(_LOW_HALF) | np.arange(piece.start, piece.stop, dtype=np.uint64)

    # Rounding lengths up to a power of two keeps one very long text from padding many short ones.
    edges = [*run_starts(np.frexp(lengths)[1]).tolist(), len(texts)]
    work = [
        slice(start + piece.start, start + piece.stop)
        for start, stop in pairwise(edges)
        for piece in pieces(lengths[start:stop], _GRAMS_IN_CACHE)
    ]
    in_threads(fill, work, int(lengths.sum()))
    keys.sort(axis=1)
    return keys


def _minima(grams: Array, multipliers: Array) -> Array:
    """From shape (grams, texts) to (hashes, texts). The low and the high half of each product are a hash each."""
    length, count = grams.shape
    least = np.empty((len(multipliers), count, 2), "<u2")
    # numpy is quick only along the contiguous axis, so that must be the longer one.
    if length <= count:
        products = np.empty(grams.shape, "<u4")
        for multiplier, out in zip(multipliers, least.reshape(len(least), -1), strict=True):
            np.minimum.reduce(np.multiply(grams, multiplier, out=products).view("<u2"), axis=0, out=out)
    else:
        whole = np.ascontiguousarray(grams.T)
        low = whole.astype(np.uint16)
        for multiplier, out in zip(multipliers, least, strict=True):
            out[:, 0] = (low * multiplier.astype(np.uint16)).min(1)
            out[:, 1] = (whole * multiplier).min(1) >> 16
    return least.transpose(0, 2, 1).reshape(-1, count)


def colliding(own_keys: Array, wanted: Bools, other_keys: Array) -> Candidates:
    """For each `wanted` own text and each band, the other texts with the same hash."""
    low = np.uint64(_LOW_HALF)
    parts = []
    members = []
    filled = 0
    for ours, theirs in zip(own_keys, other_keys, strict=True):
        starts = run_starts(theirs >> np.uint64(32))
        counts = np.diff(starts, append=len(theirs))
        own_starts = np.searchsorted(ours, theirs[starts] & ~low)
        met = np.flatnonzero((ours.take(own_starts, mode="clip") ^ theirs[starts]) <= low)
        own_counts = np.searchsorted(ours, theirs[starts[met]] | low, "right") - own_starts[met]
        starts = starts[met]
        counts = counts[met]
        members.append((theirs[ranges(starts, counts)] & low).view(np.int64))
        texts = (ours[ranges(own_starts[met], own_counts)] & low).view(np.int64)
        columns = texts, np.repeat(offsets_of(counts)[:-1] + filled, own_counts), np.repeat(counts, own_counts)
        parts.append([column[wanted[texts]] for column in columns])
        filled += len(members[-1])
    texts, starts, counts = map(np.concatenate, zip(*parts, strict=True))
    return Candidates(texts, starts, counts, np.concatenate(members))
