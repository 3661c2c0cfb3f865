"""Counting the pairs that scores order rightly, wrongly or not at all, in n log n time."""

import numpy as np

from pytest_modeleval.core.arrays import Array, Floats, Ints, factorize, offsets_of, order_by, ratio
from pytest_modeleval.metrics.ordering import descending_order
from pytest_modeleval.metrics.sums import Addends, Sums, Terms


def pair_counts(query: Ints, queries: int, grades: Floats, scores: Floats, weights: Floats | None) -> Addends:
    """Per query, its pairs of documents with different grades. A pair weighs the mean of its documents' weights.

    Each document brings half its weight to each of its pairs, so whole-number counts of its partners are enough.
    """
    distinct, levels = factorize(grades)
    order = order_by(len(distinct) - 1 - levels, len(distinct))
    order = order[descending_order(scores[order])]
    order = order[order_by(query[order], queries)]
    query = query[order]
    levels = levels[order]
    scores = scores[order]
    tied = _run_sizes(query, scores) - _run_sizes(query, scores, levels)
    wrong, equal = _inversions(query, levels, (len(distinct) - 1).bit_length())
    right = _run_sizes(query) - equal - tied - wrong
    halves = 0.5 if weights is None else weights[order] / 2
    partners = {"right": right, "wrong": wrong, "tied": tied}
    return Addends(queries, {name: Terms(np.bincount(query, n * halves, queries)) for name, n in partners.items()})


def _inversions(query: Ints, levels: Ints, bits: int) -> tuple[Ints, Ints]:
    """For each element, the partners in its query with which the lower level comes first, and the count of its level.

    A pair is counted at the highest bit in which its levels differ. A stable partition by each bit in turn keeps the
    elements that agree so far side by side and in their order.
    """
    keys = (query.astype(np.int64) << bits) | levels
    home = np.arange(len(query))
    counts = np.zeros(len(query), int)
    for bit in reversed(range(bits)):
        is_high = (keys >> bit) & 1 == 1
        edges = _edges(keys >> (bit + 1))
        starts = np.repeat(edges[:-1], np.diff(edges))
        ends = np.repeat(edges[1:], np.diff(edges))
        highs = offsets_of(is_high)
        lows_before = np.arange(len(keys)) - starts - (highs[:-1] - highs[starts])
        counts += np.where(is_high, lows_before, highs[ends] - highs[1:])
        parted = np.concatenate([np.flatnonzero(~is_high), np.flatnonzero(is_high)])
        keys = keys[parted]
        home = home[parted]
        counts = counts[parted]
    inversions = np.empty_like(counts)
    equal = np.empty_like(counts)
    inversions[home] = counts
    equal[home] = _run_sizes(keys)
    return inversions, equal


def _edges(*columns: Array) -> Ints:
    """Where each run of equal rows starts, followed by where the last one ends."""
    is_edge = np.ones(len(columns[0]) + 1, bool)
    is_edge[1:-1] = np.logical_or.reduce([column[1:] != column[:-1] for column in columns])
    return np.flatnonzero(is_edge)


def _run_sizes(*columns: Array) -> Ints:
    sizes = np.diff(_edges(*columns))
    return np.repeat(sizes, sizes)


def right_over_wrong(sums: Sums) -> Floats:
    return ratio(sums["right"], sums["wrong"])


def pair_accuracy(sums: Sums) -> Floats:
    return ratio(sums["right"] + sums["tied"] / 2, sums["right"] + sums["tied"] + sums["wrong"])
