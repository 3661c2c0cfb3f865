"""Finding a twin for each of some texts among some others, without a miss."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from pytest_modeleval.core.arrays import Array, Floats, Ints, offsets_of, order_by, ranges, run_starts
from pytest_modeleval.leakage.checks.text.grams import GramSets, pieces, similarities, similarity_bound

_PAIRS_AT_ONCE = 1 << 18
_SLACK_SHARE = 0.0125
_MOST_BIN_BITS = 22
_RANK_BITS = 40
_SIZE_BITS = 23
_LARGEST_SIZE = (1 << _SIZE_BITS) - 1


class Candidates(NamedTuple):
    """Text `texts[i]` may have a twin among `members[starts[i] : starts[i] + counts[i]]`."""

    texts: Ints
    starts: Ints
    counts: Ints
    members: Ints

    def take(self, chosen: Array) -> "Candidates":
        return Candidates(self.texts[chosen], self.starts[chosen], self.counts[chosen], self.members)

    def pairs(self) -> Iterator[tuple[Ints, Ints, Ints]]:
        """Each text and member once, with the number of ranges that name the two. The texts must be in order."""
        edges = np.append(run_starts(self.texts), len(self.texts))
        for piece in pieces(np.add.reduceat(self.counts, edges[:-1]), _PAIRS_AT_ONCE):
            texts, starts, counts, members = self.take(np.arange(edges[piece.start], edges[piece.stop]))
            keys = np.repeat(texts << 32, counts) | members[ranges(starts, counts)]
            keys, times = np.unique(keys, return_counts=True)
            yield keys >> 32, keys & 0xFFFFFFFF, times

    def named_members(self) -> Ints:
        """The distinct members that any range covers."""
        size = len(self.members) + 1
        edges = np.bincount(self.starts, minlength=size) - np.bincount(self.starts + self.counts, minlength=size)
        return np.flatnonzero(np.bincount(self.members[np.cumsum(edges)[:-1] > 0]))


class _Prefixes(NamedTuple):
    """Some texts' rarest grams. If one is the first that a pair shares, the other text has at most `room` grams."""

    texts: Ints
    grams: Ints
    sizes: Ints
    room: Ints

    def leading(self) -> "_Prefixes":
        """Those that can be the first shared with a text that is no smaller."""
        chosen = self.room >= self.sizes
        return _Prefixes(*(column[chosen] for column in self))


class TextComparison:
    """`twins` holds the twin of each own text, or -1."""

    def __init__(self, own: GramSets, other: GramSets, threshold: float) -> None:
        self._own = own
        self._other = other
        self._threshold = threshold
        self.twins = np.full(len(own.sizes), -1)
        self.similarity: Floats = np.zeros(len(own.sizes))

    def settle(self, candidates: Candidates, slack: int = 0) -> None:
        """In rounds of growing size, so that a text with thousands of twins stops at the first few.

        A twin is named `slack` times more than once, unless it shares fewer grams than that.
        """
        needed = np.minimum(slack + 1, np.floor(self._threshold * self._own.sizes))
        candidates = candidates.take(candidates.counts > 0)
        candidates = candidates.take(order_by(candidates.texts, len(needed)))
        is_open = self.twins < 0
        step = 4
        while len((candidates := candidates.take(is_open[candidates.texts])).texts):
            for texts, others, times in candidates._replace(counts=np.minimum(candidates.counts, step)).pairs():
                often = times >= needed[texts]
                self._try(texts[often], others[often])
            has_more = np.bincount(candidates.texts[candidates.counts > step], minlength=len(needed)) > 0
            is_open = has_more & (self.twins < 0)
            # With slack, few pairs are tried, and fewer rounds save listing them again.
            step *= 4 * (slack + 1)

    def _try(self, texts: Ints, others: Ints) -> None:
        bounds = similarity_bound(self._own, texts, self._other, others)
        hopeful = np.flatnonzero(bounds >= self._threshold)
        hopeful = hopeful[np.lexsort((-bounds[hopeful], texts[hopeful]))]
        likeliest = run_starts(texts[hopeful])
        for pairs in (hopeful[likeliest], np.delete(hopeful, likeliest)):
            pairs = pairs[self.twins[texts[pairs]] < 0]
            values = similarities(self._own, texts[pairs], self._other, others[pairs], self._threshold)
            found = np.flatnonzero(values >= self._threshold)
            found = found[run_starts(texts[pairs[found]])]
            self.twins[texts[pairs[found]]] = others[pairs[found]]
            self.similarity[texts[pairs[found]]] = values[found]

    def search(self, texts: Ints, others: Ints) -> None:
        """Prefix filtering: in one order of all grams, similar sets share a gram among the first few of each.

        With the rarest first, texts from one template meet only where they share more than the template.
        """
        if not len(texts := texts[self.twins[texts] < 0]):
            return
        sides = [(self._own, texts), (self._other, others)]
        bins = 1 << min(int(sum(sets.sizes[chosen].sum() for sets, chosen in sides)).bit_length(), _MOST_BIN_BITS)
        own_counts, counts = (np.bincount(sets.of(chosen)[0] & (bins - 1), minlength=bins) for sets, chosen in sides)
        # The pairs that a gram would bring together, on a scale of four steps per doubling.
        cost = np.ceil(4 * np.log2(1 + own_counts * counts, dtype=np.float32)).astype(np.uint8)
        # Long texts share rare grams by chance. In prefixes that are longer by `slack`, twins share that many more.
        slack = int(min(np.median(sets.sizes[chosen]) for sets, chosen in sides) * _SLACK_SHARE)
        own, other = (self._prefixes(sets, chosen, cost, slack) for sets, chosen in sides)
        # The smaller text of a pair shares one of its leading grams. First the other is the smaller, then the own.
        smaller = other.leading()
        least = np.floor(self._threshold * own.sizes).astype(np.int64)
        self.settle(_meeting(own, least, np.minimum(own.room, own.sizes), smaller, smaller.sizes), slack)
        smaller = own.leading()
        largest = np.full_like(smaller.sizes, _LARGEST_SIZE)
        self.settle(_meeting(smaller, smaller.sizes, largest, other, other.room), slack)

    def _prefixes(self, sets: GramSets, texts: Ints, cost: Array, slack: int) -> _Prefixes:
        parts = []
        threshold = self._threshold
        for piece in pieces(sets.sizes[texts], 1 << 16, most=1 << 15):
            grams, owners = sets.of(texts[piece])
            sizes = sets.sizes[texts[piece]]
            keys = owners << 48 | cost[grams & (len(cost) - 1)].astype(np.int64) << _RANK_BITS
            keys |= grams & ((1 << _RANK_BITS) - 1)
            keys.sort()
            counts = np.minimum(sizes - np.ceil(threshold * sizes - 1e-9).astype(np.int64) + 1 + slack, sizes)
            places = ranges(np.zeros_like(counts), counts)
            keys = keys[np.repeat(offsets_of(sizes)[:-1], counts) + places]
            sizes = np.repeat(sizes, counts)
            room = ((sizes - places + slack) * (1 + threshold) / threshold - sizes + 1e-6).astype(np.int64)
            # A gram that the other side lacks takes up a place, but meets nothing.
            shared = (keys >> _RANK_BITS) & 0xFF > 0
            columns = (texts[piece][keys >> 48], keys & ((1 << _RANK_BITS) - 1), sizes, room)
            parts.append([column[shared] for column in columns])
        return _Prefixes(*map(np.concatenate, zip(*parts, strict=True)))


def _meeting(own: _Prefixes, low: Ints, high: Ints, other: _Prefixes, values: Ints) -> Candidates:
    """For each own gram, the other texts that have it, with a value between `low` and `high`."""

    def keyed(grams: Ints, sizes: Ints) -> Ints:
        return grams << _SIZE_BITS | np.minimum(sizes, _LARGEST_SIZE)

    keys = keyed(other.grams, values)
    # Being stable, it puts the same twins first in the range of each gram that they share.
    order = np.argsort(keys, kind="stable")
    own_order = np.argsort(own.grams)
    starts = np.searchsorted(keys[order], keyed(own.grams, low)[own_order])
    stops = np.searchsorted(keys[order], keyed(own.grams, high)[own_order], "right")
    return Candidates(own.texts[own_order], starts, stops - starts, other.texts[order])
