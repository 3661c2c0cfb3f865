"""Ordering scores through their bits. `np.sort` of integers is SIMD and several times faster than `argsort`."""

import numpy as np

from pytest_modeleval.arrays import Bools, Floats, Ints


def packed_keys(scores: Floats, flag: Bools) -> Ints | None:
    """Integers of the scores' width that rise as scores fall, with `flag` as the lowest bit.

    The flag takes the place of the sign bit. With negative scores it takes the exponent's top bit, which scaling
    frees; None if that would round a score.
    """
    width = scores.dtype.itemsize
    if len(scores) == 0 or scores.min() >= 0:
        keys = scores.view(f"u{width}") << 1
        np.invert(keys, out=keys)
        keys ^= ~flag
        return keys
    _, exponent = np.frexp(max(-scores.min(), scores.max()))
    try:
        with np.errstate(under="raise"):
            keys = _ordered_bits(scores * scores.dtype.type(-(2.0 ** -max(int(exponent), 0))))
    except FloatingPointError:
        return None
    keys <<= 1
    keys |= flag
    return keys


def descending_order(scores: Floats) -> Ints:
    """The stable order from the highest score to the lowest."""
    if len(scores) < 2048:
        return np.argsort(-scores, kind="stable")
    position_bits = (len(scores) - 1).bit_length()
    position_mask = (1 << position_bits) - 1
    keys = _ordered_bits(-scores).astype(np.int64, copy=False)
    narrow = scores.dtype.itemsize == 4
    if narrow:
        keys <<= 32
    keys &= ~position_mask
    keys |= np.arange(len(scores))
    keys.sort()
    order = keys & position_mask
    if not narrow:
        keys >>= position_bits
        _repair_close_scores(order, keys, scores)
    return order


def _repair_close_scores(order: Ints, leading_bits: Ints, scores: Floats) -> None:
    """Positions took the place of float64's last bits, so scores that differ only there may be out of order."""
    pair = np.flatnonzero(leading_bits[1:] == leading_bits[:-1])
    pair = pair[scores[order[pair]] < scores[order[pair + 1]]]
    if len(pair):
        spoilt = np.zeros(len(order) + 1, np.int8)
        prefixes = np.unique(leading_bits[pair])
        spoilt[np.searchsorted(leading_bits, prefixes)] += 1
        spoilt[np.searchsorted(leading_bits, prefixes, "right")] -= 1
        places = np.flatnonzero(np.cumsum(spoilt, dtype=np.int8).view(bool))
        order[places] = order[places][np.argsort(-scores[order[places]], kind="stable")]


def _ordered_bits(scratch: Floats) -> Ints:
    """Turn floats, in place, into signed integers in the same order, with both zeros equal."""
    bits = scratch.view(f"i{scratch.dtype.itemsize}")
    sign = bits >> (8 * bits.dtype.itemsize - 1)
    bits &= np.iinfo(bits.dtype).max
    bits ^= sign
    bits -= sign
    return bits
