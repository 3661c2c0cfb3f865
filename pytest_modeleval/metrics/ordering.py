"""Ordering scores through their bits. `np.sort` of integers is SIMD and several times faster than `argsort`."""

import numpy as np

from pytest_modeleval.core.arrays import Bools, Floats, Ints, ranges, run_starts, sort_in_place

_BLOCK = 1 << 16


def packed_keys(scores: Floats, flag: Bools) -> Ints | None:
    """Integers of the scores' width that rise as scores fall, with `flag` as the lowest bit.

    The flag takes the place of the sign bit. With negative scores it takes the exponent's top bit, which scaling
    frees; None if that would round a score.
    """
    width = scores.dtype.itemsize
    if len(scores) == 0 or scores.min() >= 0:
        keys = scores.view(f"u{width}") << 1
        np.subtract(np.iinfo(keys.dtype).max - 1, keys, out=keys)
        keys |= flag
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


def flagged(keys: Ints, count: int, dtype: type) -> Ints:
    """The positions of the `count` packed keys whose flag is set, found without scratch arrays of their size."""
    positions: Ints = np.empty(count, dtype)
    filled = 0
    for start in range(0, len(keys), _BLOCK):
        flags = np.bitwise_and(keys[start : start + _BLOCK], 1, dtype=np.uint8, casting="unsafe")
        found = np.flatnonzero(flags.view(bool))
        np.add(found, start, out=positions[filled : filled + len(found)], casting="unsafe")
        filled += len(found)
    return positions


def descending_order(scores: Floats) -> Ints:
    """The stable order from the highest score to the lowest."""
    return _order_and_close_pairs(scores)[0]


def descending_runs(scores: Floats) -> tuple[Ints, Bools]:
    """`descending_order`, and whether each place in it starts a new score."""
    order, close = _order_and_close_pairs(scores)
    is_new = np.ones(len(order), bool)
    if close is None or len(close) > len(order) // 4:
        ordered = scores.take(order)
        np.not_equal(ordered[1:], ordered[:-1], out=is_new[1:])
    else:
        is_new[close + 1] = scores[order[close]] != scores[order[close + 1]]
    return order, is_new


def _order_and_close_pairs(scores: Floats) -> tuple[Ints, Ints | None]:
    """Also, where it comes free, the only places in the order whose score may equal the next."""
    if len(scores) < 2048:
        return np.argsort(-scores, kind="stable"), None
    position_mask = (1 << (len(scores) - 1).bit_length()) - 1
    narrow = scores.dtype.itemsize == 4
    keys = np.empty(len(scores), np.int64)
    for start in range(0, len(scores), _BLOCK):
        block = keys[start : start + _BLOCK]
        block[:] = _ordered_bits(-scores[start : start + _BLOCK])
        if narrow:
            block <<= 32
        block &= ~position_mask
        block |= np.arange(start, start + len(block))
    sort_in_place(keys)
    order = keys & position_mask
    if narrow:
        return order, None
    keys -= order
    close = np.flatnonzero(keys[1:] == keys[:-1])
    _repair_close_scores(order, close, keys, scores)
    return order, close


def _repair_close_scores(order: Ints, close: Ints, leading_bits: Ints, scores: Floats) -> None:
    """Positions took the place of float64's last bits, so scores that differ only there may be out of order."""
    if len(close) > len(order) // 4:
        ordered = scores.take(order)
        wrong = np.flatnonzero(ordered[:-1] < ordered[1:])
    else:
        wrong = close[scores[order[close]] < scores[order[close + 1]]]
    if len(wrong):
        prefixes = leading_bits[wrong]
        prefixes = prefixes[run_starts(prefixes)]
        starts = np.searchsorted(leading_bits, prefixes)
        places = ranges(starts, np.searchsorted(leading_bits, prefixes, "right") - starts)
        order[places] = order[places][np.argsort(-scores[order[places]], kind="stable")]


def _ordered_bits(scratch: Floats) -> Ints:
    """Turn floats, in place, into signed integers in the same order, with both zeros equal."""
    bits = scratch.view(f"i{scratch.dtype.itemsize}")
    sign = bits >> (8 * bits.dtype.itemsize - 1)
    bits &= np.iinfo(bits.dtype).max
    bits ^= sign
    bits -= sign
    return bits
