"""Finding the runs of words of some short texts in any amount of other text. Hashes propose, and the words decide."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from pytest_modeleval.core.arrays import Array, Bools, Hashes, Ints, offsets_of, owners_of, ranges
from pytest_modeleval.core.tokens import END, PLAIN_WORDS, joined_texts, lowercased
from pytest_modeleval.core.words import word_hashes
from pytest_modeleval.leakage.checks.text.grams import pieces

RUN = 8
_MULTIPLIER = np.uint64(0x9E3779B97F4A7C15)
# With 32 slots for each known run, 3% of all other runs get as far as the binary search.
_SPARE_SLOT_BITS = 5
_RUNS_AT_ONCE = 1 << 17
_WORDS_AROUND = 12
_MOST_SHOWN_WORDS = 150


class _Words(NamedTuple):
    """Those of some texts, each text's followed by an end mark."""

    encoded: bytes
    starts: Ints
    ends: Ints
    hashes: Hashes
    marks: Ints

    @classmethod
    def of(cls, texts: Sequence[str]) -> "_Words":
        characters = PLAIN_WORDS.read(joined_texts(texts))
        starts, ends = characters.bounds()
        hashes = word_hashes(characters.encoded, starts, ends)
        return cls(characters.encoded, starts, ends, hashes, np.flatnonzero(characters.kinds.take(starts) == END))

    def runs(self) -> Iterator[tuple[int, Hashes]]:
        """For each length up to `RUN`, the hash of the run that starts at each word."""
        hashes = np.zeros_like(self.hashes)
        for length in range(1, min(RUN, len(hashes)) + 1):
            hashes = (hashes[: len(self.hashes) - length + 1] + self.hashes[length - 1 :]) * _MULTIPLIER
            yield length, hashes

    def spelt(self, positions: Ints) -> Array:
        distinct, places = np.unique(positions, return_inverse=True)
        bounds = map(slice, self.starts[distinct].tolist(), self.ends[distinct].tolist())
        return np.fromiter(map(self.encoded.__getitem__, bounds), object, len(distinct))[places]


class Index:
    """The runs of the evaluated texts. A text of under `RUN` words is its own only run.

    Text t has `counts[t]` runs of `lengths[t]` words, from `offsets[t]` on. Equal runs have one number in `numbers`.
    `telling` holds the numbers, in order, of the runs that are worth following up, and their texts.
    """

    def __init__(self, texts: Sequence[str], overlap: float) -> None:
        self.words = _Words.of(lowercased(texts))
        sizes = np.diff(self.words.marks, prepend=-1) - 1
        self.lengths = np.minimum(sizes, RUN)
        self.counts = np.where(sizes > 0, sizes - self.lengths + 1, 0)
        self.needed = np.maximum(np.ceil(overlap * self.counts - 1e-9), 1).astype(np.int64)
        self.offsets = offsets_of(self.counts)
        self.positions = ranges(self.words.marks - sizes, self.counts)
        owners = owners_of(self.counts)
        hashes = np.zeros(len(owners), np.uint64)
        for length, of_length in self.words.runs():
            own = np.flatnonzero(self.lengths[owners] == length)
            hashes[own] = of_length[self.positions[own]]
        self.hashes, self.numbers, uses = np.unique(hashes, return_inverse=True, return_counts=True)
        self._used_lengths = set(np.unique(self.lengths).tolist())
        slot_bits = len(self.hashes).bit_length() + _SPARE_SLOT_BITS
        self._shift = np.uint64(64 - slot_bits)
        self._is_taken = np.zeros(1 << slot_bits, bool)
        self._is_taken[self.hashes >> self._shift] = True
        # A row with enough of a text's runs has one of any so many. Taking the rarest leaves out a shared template.
        by_rarity = np.lexsort((uses[self.numbers], owners))
        telling = by_rarity[ranges(self.offsets[:-1], self.counts - self.needed + 1)]
        self.telling = np.divmod(np.unique(self.numbers[telling] * len(texts) + owners[telling]), len(texts))

    def runs_in(self, words: _Words) -> tuple[Ints, Ints]:
        """Where known runs start among those words, and their numbers."""
        found = [(np.zeros(0, np.int64), np.zeros(0, np.int64))]
        for length, hashes in words.runs():
            if length in self._used_lengths:
                hopeful = np.flatnonzero(self._is_taken.take((hashes >> self._shift).view(np.int64)))
                numbers, is_known = _looked_up(self.hashes, hashes[hopeful])
                found.append((hopeful[is_known], numbers[is_known]))
        positions, numbers = map(np.concatenate, zip(*found, strict=True))
        return positions, numbers


def _looked_up(ordered: Array, values: Array) -> tuple[Ints, Bools]:
    places = np.minimum(np.searchsorted(ordered, values), len(ordered) - 1)
    return places, ordered[places] == values


class _Hits(NamedTuple):
    """The known runs in a block. Each of the rising `keys` is a document and a run's number, with a place of it."""

    words: _Words
    keys: Ints
    positions: Ints


class Search:
    """`twins` holds the first training row in which each text stands, or -1."""

    def __init__(self, index: Index) -> None:
        self._index = index
        self._telling = index.telling
        self.twins = np.full(len(index.counts), -1)
        self.overlaps = np.zeros(len(index.counts))
        self.has_seen_words = False

    def look_in(self, rows: Ints, documents: Sequence[str]) -> None:
        index = self._index
        words = _Words.of(lowercased(documents))
        self.has_seen_words |= len(words.hashes) > len(documents)
        positions, numbers = index.runs_in(words)
        holders = np.searchsorted(words.marks, positions)
        keys, firsts = np.unique(holders * len(index.hashes) + numbers, return_index=True)
        hits = _Hits(words, keys, positions[firsts])
        for texts, places in self._candidates(*np.divmod(keys, len(index.hashes))):
            overlaps = self._overlaps(texts, places, hits)
            found = np.flatnonzero(overlaps)
            self.twins[texts[found]] = rows[places[found]]
            self.overlaps[texts[found]] = overlaps[found]

    def _candidates(self, documents: Ints, numbers: Ints) -> Iterator[tuple[Ints, Ints]]:
        """Texts without a twin so far, each with the documents that have one of its telling runs, in rising order.

        It goes in rounds of bounded size, so that a text which stands in every document is soon out of the way.
        """
        while len(numbers):
            telling, owners = self._telling
            lows = np.searchsorted(telling, numbers)
            counts = np.searchsorted(telling, numbers, "right") - lows
            taken = max(int(np.searchsorted(np.cumsum(counts), _RUNS_AT_ONCE)), 1)
            texts = owners[ranges(lows[:taken], counts[:taken])]
            pairs = np.unique(np.repeat(documents[:taken], counts[:taken]) * len(self.twins) + texts)
            places, texts = np.divmod(pairs, len(self.twins))
            for piece in pieces(self._index.counts[texts], _RUNS_AT_ONCE):
                is_open = self.twins[texts[piece]] < 0
                yield texts[piece][is_open], places[piece][is_open]
            if (is_settled := self.twins[owners] >= 0).any():
                self._telling = telling[~is_settled], owners[~is_settled]
            left = taken + np.flatnonzero(counts[taken:])
            documents = documents[left]
            numbers = numbers[left]

    def _overlaps(self, texts: Ints, documents: Ints, hits: _Hits) -> Array:
        """For the first pair of each text that reaches the overlap, the share of its runs found; else 0."""
        index = self._index
        counts = index.counts[texts]
        runs = ranges(index.offsets[texts], counts)
        pair = owners_of(counts)
        hit, is_there = _looked_up(hits.keys, documents[pair] * len(index.hashes) + index.numbers[runs])
        is_hopeful = np.bincount(pair[is_there], minlength=len(texts)) >= index.needed[texts]
        overlaps = np.zeros(len(texts))
        while len(hopeful := np.flatnonzero(is_hopeful)):
            tried = hopeful[np.unique(texts[hopeful], return_index=True)[1]]
            own = np.flatnonzero(is_there & np.isin(pair, tried))
            lengths = index.lengths[texts[pair[own]]]
            ours = index.words.spelt(ranges(index.positions[runs[own]], lengths))
            theirs = hits.words.spelt(ranges(hits.positions[hit[own]], lengths).clip(max=len(hits.words.starts) - 1))
            is_equal = np.logical_and.reduceat(ours == theirs, offsets_of(lengths)[:-1])
            equal = np.bincount(pair[own[is_equal]], minlength=len(texts))
            confirmed = tried[equal[tried] >= index.needed[texts[tried]]]
            overlaps[confirmed] = equal[confirmed] / counts[confirmed]
            is_hopeful[tried] = False
            is_hopeful &= ~np.isin(texts, texts[confirmed])
        return overlaps


def passage_of(text: str, document: str) -> str:
    """The stretch of the document that has most of the text's runs, as it is written, with some words around it."""
    index = Index([text], 1)
    positions = np.sort(index.runs_in(_Words.of(lowercased([document])))[0])
    ends = np.searchsorted(positions, positions + 2 * index.counts[0])
    densest = int(np.argmax(ends - np.arange(len(positions))))
    # Lower case changes no character's kind, so the words have the same places.
    words = _Words.of([document])
    first = max(positions[densest] - _WORDS_AROUND, 0)
    last = min(
        positions[ends[densest] - 1] + index.lengths[0] + _WORDS_AROUND, first + _MOST_SHOWN_WORDS, words.marks[0]
    )
    passage = words.encoded[words.starts[first] : words.starts[last]].decode(errors="replace").strip()
    return "… " * bool(first) + passage + " …" * bool(last < words.marks[0])
