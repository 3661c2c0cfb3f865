"""Array types, and the few array idioms that every layer needs."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from itertools import chain
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from pytest_modeleval.core.resources import usable_cores

Array = NDArray[Any]
# These names tell the reader what an array holds; numpy's stubs cannot follow dtypes through arithmetic.
Floats = Array
Ints = Array
Bools = Array
Hashes = Array

Item = TypeVar("Item")
Product = TypeVar("Product")

_WORTH_THREADS = 500_000
_WORTH_HALVING = 2_000_000
# Each thread holds its own scratch arrays, so more of them would cost more memory than they save time.
_MOST_THREADS = 4
_MIXED_AT_ONCE = 1 << 15

# glibc hands freed blocks back to the system, which must then clear every page anew, until it has seen a larger one
# freed. This one is never touched, and is about the largest that counts. It saves a tenth of a large evaluation.
np.empty(32_000_000, np.uint8)


def ratio(numerator: Any, denominator: Any) -> Floats:
    """The quotient, NaN where the denominator is zero."""
    return numerator / np.where(denominator == 0, np.nan, denominator)


def offsets_of(lengths: Ints) -> Ints:
    """Where each run starts, followed by where the last one ends."""
    offsets = np.zeros(len(lengths) + 1, np.int64)
    np.cumsum(lengths, out=offsets[1:])
    return offsets


def owners_of(lengths: Ints) -> Ints:
    """For runs of these lengths laid end to end, the run of each element."""
    return np.repeat(np.arange(len(lengths)), lengths)


def ranges(starts: Ints, lengths: Ints) -> Ints:
    """`arange(start, start + length)` for each pair, end to end."""
    offsets = offsets_of(lengths)
    return np.repeat(starts - offsets[:-1], lengths) + np.arange(offsets[-1])


def run_starts(ordered: Array) -> Ints:
    """The first position of each run of equal values."""
    is_new = np.ones(len(ordered), bool)
    np.not_equal(ordered[1:], ordered[:-1], out=is_new[1:])
    return np.flatnonzero(is_new)


def factorize(values: Array) -> tuple[Array, Ints]:
    """The sorted distinct values, and each value's position among them."""
    if values.dtype.kind in "iub" and len(values):
        low = int(values.min())
        high = int(values.max())
        if high - low <= 4 * len(values) and high < 2**63:
            shifted = values.astype(np.intp, copy=False) - low if low else values.astype(np.intp, copy=False)
            seen = np.bincount(shifted) > 0
            codes = shifted if seen.all() else (np.cumsum(seen) - 1)[shifted]
            return (np.flatnonzero(seen) + low).astype(values.dtype), codes
    return np.unique(values, return_inverse=True)


def sort_in_place(keys: Ints) -> None:
    """Parting many keys at their median costs a tenth of a sort, and lets two cores take a half each."""
    if len(keys) < _WORTH_HALVING:
        keys.sort()
    else:
        keys.partition(half := len(keys) // 2)
        in_threads(np.ndarray.sort, (keys[:half], keys[half:]), len(keys))


def order_by(codes: Ints, count: int) -> Ints:
    """The stable order of codes below `count`. Sorting values is several times faster than `argsort`."""
    bits = len(codes).bit_length()
    if bits + count.bit_length() > 63:
        return np.argsort(codes, kind="stable")
    keys = codes.astype(np.int64) << bits
    keys |= np.arange(len(codes))
    sort_in_place(keys)
    keys &= (1 << bits) - 1
    return keys


def bit_counts(words: Array) -> Ints:
    """How many bits of each unsigned integer are set. numpy has had a function for it since 2.0."""
    if hasattr(np, "bitwise_count"):
        return np.bitwise_count(words)
    return np.unpackbits(words.reshape(*words.shape, 1).view(np.uint8), axis=-1).sum(-1, np.uint8)


def lowest_rows(keys: Array, limit: int) -> Ints:
    """The rows of the lowest keys in order, and of equal keys the first."""
    rows = np.flatnonzero(keys <= np.partition(keys, limit)[limit]) if len(keys) > limit else np.arange(len(keys))
    return rows[np.argsort(keys[rows], kind="stable")[:limit]]


def mix(*parts: Array) -> Hashes:
    """A well-spread 64-bit hash of equally long integer arrays. Snapshots store its results, so it cannot change."""
    hashes = np.zeros(len(parts[0]), np.uint64)
    # A block stays in the processor's cache through all the steps.
    for start in range(0, len(hashes), _MIXED_AT_ONCE):
        block = slice(start, start + _MIXED_AT_ONCE)
        state = hashes[block]
        for part in parts:
            state += part[block].astype(np.uint64, copy=False)
            state += np.uint64(0x9E3779B97F4A7C15)
            state ^= state >> np.uint64(30)
            state *= np.uint64(0xBF58476D1CE4E5B9)
            state ^= state >> np.uint64(27)
            state *= np.uint64(0x94D049BB133111EB)
            state ^= state >> np.uint64(31)
    return hashes


def in_threads(work: Callable[[Item], Product], items: Sequence[Item], size: int) -> list[Product]:
    """`map`, on several cores when `size` elements are enough to pay for them. numpy releases the interpreter lock."""
    threads = min(usable_cores(), _MOST_THREADS, len(items))
    if size < _WORTH_THREADS or threads < 2:
        return [work(item) for item in items]
    with ThreadPoolExecutor(threads) as pool:
        return list(pool.map(work, items))


def first_occurrences(values: Ints) -> Ints:
    """For each integer, the position of the first that equals it."""
    if (values[1:] > values[:-1]).all():
        return np.arange(len(values))
    low = values.min()
    span = int(values.max()) - int(low) + 1
    order = order_by(values - low, span) if span < 2**62 else np.argsort(values, kind="stable")
    starts = run_starts(values[order])
    firsts = np.empty(len(values), np.intp)
    firsts[order] = np.repeat(order[starts], np.diff(starts, append=len(order)))
    return firsts


def concatenated(parts: Sequence[Array]) -> Array:
    """The parts' rows end to end. If they differ in shape or in kind, each row becomes an object."""
    if len({(part.shape[1:], part.dtype.kind in "biuf") for part in parts}) == 1:
        return np.concatenate(parts)
    return np.fromiter(chain.from_iterable(parts), object, sum(map(len, parts)))


def interleaved(parts: Sequence[Array], positions: Sequence[Ints]) -> Array:
    """One array in which row i of a part stands at its `positions[i]`."""
    rows = concatenated(parts)
    whole = np.empty_like(rows)
    whole[np.concatenate(positions)] = rows
    return whole
