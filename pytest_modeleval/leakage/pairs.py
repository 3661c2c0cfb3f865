"""What a leakage check finds, and the join that finds equal keys."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from pytest_modeleval.core.arrays import Bools, Floats, Ints
from pytest_modeleval.sources.workspace import Workspace


@dataclass(frozen=True)
class Matches:
    """Evaluated rows, each with a row of one training split.

    `doubt` says why they may not be leaks. The rows of `case_only` would not match if case were kept.
    """

    rows: Ints
    training_rows: Ints
    similarity: Floats | None = None
    doubt: str = ""
    case_only: Ints = field(default_factory=lambda: np.zeros(0, np.int64))

    @classmethod
    def none(cls) -> "Matches":
        return cls(np.zeros(0, np.int64), np.zeros(0, np.int64))

    @classmethod
    def joined(cls, parts: Sequence["Matches"]) -> "Matches":
        """Those that leave no doubt, if there are any. A row may come more than once."""
        parts = [part for part in parts if len(part.rows) and not part.doubt] or parts
        rows = np.concatenate([part.rows for part in parts])
        twins = np.concatenate([part.training_rows for part in parts])
        return cls(rows, twins, None, max(part.doubt for part in parts), _case_only(parts))

    def without(self, rows: Ints) -> "Matches":
        kept = ~np.isin(self.rows, rows)
        return replace(self, rows=self.rows[kept], training_rows=self.training_rows[kept])


def _case_only(parts: Sequence[Matches]) -> Ints:
    """The rows that no part matches with their case kept."""
    rows = np.concatenate([part.case_only for part in parts])
    for part in parts if len(rows) else ():
        rows = np.setdiff1d(rows, np.setdiff1d(part.rows, part.case_only))
    return rows


@dataclass(frozen=True)
class LeakedPairs:
    """The leaked rows, rising, each with a training split's index and a row there.

    `how` ends "3 of 9 examples ...", and `columns` are those to show side by side. `doubts` explain the rows that are
    not `certain`, and `unsearched` the training splits that were passed over. A failure adds the `remark`.
    Pairs that `are_texts` have one column, whose differences are marked. Where a twin is a long document,
    `passage` gives the part of it to show, from a pair's row, split and training row.
    """

    rows: Ints
    split: Ints
    training_rows: Ints
    certain: Bools
    similarity: Floats | None
    how: str
    columns: list[str]
    doubts: list[str]
    unsearched: list[str]
    case_only: Ints
    remark: str = ""
    are_texts: bool = False
    passage: Callable[[int, int, int], str] | None = None

    @classmethod
    def of(
        cls, found: Mapping[int, Matches], how: str, columns: list[str], unsearched: Sequence[str] = ()
    ) -> "LeakedPairs":
        """A row that several splits hold gets its twin from the first that leaves no doubt."""
        indexes = sorted(found, key=lambda index: bool(found[index].doubt))
        parts = [found[index] for index in indexes]
        counts = [len(part.rows) for part in parts]
        similarities = [part.similarity for part in parts if part.similarity is not None]
        every = cls(
            np.concatenate([part.rows for part in parts]),
            np.repeat(np.array(indexes, np.int16), counts),
            np.concatenate([part.training_rows for part in parts]),
            np.repeat([not part.doubt for part in parts], counts),
            np.concatenate(similarities) if similarities else None,
            how,
            columns,
            [part.doubt for part in parts if part.doubt and len(part.rows)],
            list(unsearched),
            _case_only(parts),
        )
        return every.take(np.unique(every.rows, return_index=True)[1])

    def take(self, chosen: Ints | Bools) -> "LeakedPairs":
        return replace(
            self,
            rows=self.rows[chosen],
            split=self.split[chosen],
            training_rows=self.training_rows[chosen],
            certain=self.certain[chosen],
            similarity=None if self.similarity is None else self.similarity[chosen],
        )


def equal_keys(workspace: Workspace, evaluated: str, training: str) -> Matches:
    """From two queries for `row, key`. A NULL key equals nothing."""
    own = workspace.store(evaluated)
    # Reducing the training rows to one per key first keeps the join linear, however often a key repeats.
    first = f"SELECT key, min(row) AS twin FROM ({training}) WHERE key IN (SELECT key FROM {own}) GROUP BY key"
    rows, training_rows = workspace.arrays(f"SELECT row, twin FROM {own} JOIN ({first}) USING (key)")
    workspace.rows(f"DROP TABLE {own}")
    return Matches(rows, training_rows)
