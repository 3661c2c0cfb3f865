"""From tags to chunks. One rule reads every scheme, as conlleval and seqeval's default mode do."""

from dataclasses import dataclass

import numpy as np

from pytest_modeleval.core.arrays import Bools, Ints

# A tag is `type * ROLE_COUNT + role`, or OUTSIDE. Bit 0 of a role opens a chunk and bit 1 closes it.
INSIDE, BEGIN, END, SINGLE = range(4)
ROLE_COUNT = 4
OUTSIDE = -ROLE_COUNT


@dataclass(frozen=True, eq=False)
class Chunks:
    """The first and last token of each chunk, in order, counted through all sentences."""

    first: Ints
    last: Ints
    type: Ints

    def __len__(self) -> int:
        return len(self.first)

    @classmethod
    def of(cls, tags: Ints, offsets: Ints) -> "Chunks":
        """A token extends the chunk before it unless the type or the sentence changes, or either tag cuts there."""
        types = tags >> 2
        cut = np.ones(len(tags) + 1, bool)
        cut[1:-1] = (types[1:] != types[:-1]) | ((tags[1:] & BEGIN) | (tags[:-1] & END) != 0)
        cut[offsets] = True
        in_chunk = tags >= 0
        first = np.flatnonzero(cut[:-1] & in_chunk)
        return cls(first, np.flatnonzero(cut[1:] & in_chunk), types[first].astype(np.intp))

    def marked(self, tags: Ints, marks: int) -> Bools:
        """Which chunks have the marks that a strict scheme demands: BEGIN first, END last, or with SINGLE both."""
        return ((tags[self.first] & BEGIN) | (tags[self.last] & END)) & marks == marks

    def where(self, kept: Bools) -> "Chunks":
        return Chunks(self.first[kept], self.last[kept], self.type[kept])

    def as_tuples(self) -> list[tuple[int, int, int]]:
        return list(zip(self.first.tolist(), self.last.tolist(), self.type.tolist(), strict=True))

    def types_in(self, other: "Chunks", tokens: int) -> Ints:
        """For each chunk, the type of the other's chunk over the same tokens; -1 if it has none."""
        if not len(other):
            return np.full(len(self), -1)
        starting_at = np.zeros(tokens, np.min_scalar_type(len(other)))
        starting_at[other.first] = np.arange(len(other))
        twin = starting_at[self.first].astype(np.intp)
        return np.where((other.first[twin] == self.first) & (other.last[twin] == self.last), other.type[twin], -1)

    def overlap(self, other: "Chunks") -> Bools:
        """Which chunks share a token with one of the other's, which may nest."""
        ended = np.searchsorted(np.sort(other.last, kind="stable"), self.first)
        return np.searchsorted(other.first, self.last, "right") > ended
