"""A ranker's lists beside the judgments, and each query's values as trec_eval defines them."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from pytest_modeleval.core.arrays import Array, Floats, Ints, offsets_of
from pytest_modeleval.core.errors import counted
from pytest_modeleval.metrics.tally import Grouping
from pytest_modeleval.metrics.user_metrics import OutputKind
from pytest_modeleval.tasks.base import refuse_numbers
from pytest_modeleval.tasks.ranking.judgments import Hits, Judgments, places


@dataclass(frozen=True, eq=False)
class RankingData:
    """`scores` has one per judgment, and -inf for a document that the run lacks. `depth` is the longest list's length.

    A cutoff `k` of None means the whole list.
    """

    truth: Judgments
    judged: Hits
    scores: Floats
    depth: int

    def __len__(self) -> int:
        return len(self.truth.queries)

    def _total(self, hits: Hits, values: Floats | None, k: int | None) -> Floats:
        within = slice(None) if k is None or k >= hits.depth else np.flatnonzero(hits.rank <= k)
        totals = np.bincount(hits.query[within], None if values is None else values[within], len(self.truth.queries))
        return totals.astype(np.float64, copy=False)

    @cached_property
    def _relevant_hits(self) -> Ints:
        return np.flatnonzero(self.judged.grade >= self.truth.min_grade)

    @cached_property
    def _found(self) -> Hits:
        return self.judged.take(self._relevant_hits)

    @cached_property
    def _found_so_far(self) -> Ints:
        return places(self._found.query)

    @cached_property
    def _gains(self) -> list[tuple[Hits, Floats]]:
        lists = (self.judged.take(np.flatnonzero(self.judged.grade > 0)), self.truth.ideal)
        return [(hits, hits.grade / np.log2(hits.rank + 1)) for hits in lists]

    def _per_relevant(self, values: Floats | None, k: int | None = None) -> Floats:
        return self._total(self._found, values, k) / np.maximum(self.truth.relevant, 1)

    def ndcg(self, k: int | None = None) -> Floats:
        gained, best = (self._total(hits, gains, k) for hits, gains in self._gains)
        return gained / np.where(best > 0, best, 1)

    def average_precision(self, k: int | None = None) -> Floats:
        return self._per_relevant(self._found_so_far / self._found.rank, k)

    def reciprocal_rank(self, k: int | None = None) -> Floats:
        return self._total(self._found, (self._found_so_far == 1) / self._found.rank, k)

    def precision(self, k: int) -> Floats:
        return self._total(self._found, None, k) / k

    def recall(self, k: int) -> Floats:
        return self._per_relevant(None, k)

    def hit(self, k: int) -> Floats:
        return np.minimum(self._total(self._found, None, k), 1)

    def r_precision(self) -> Floats:
        return self._per_relevant(self._found.rank <= self.truth.relevant[self._found.query])

    def bpref(self) -> Floats:
        relevant = self.truth.relevant[self._found.query]
        irrelevant = self.truth.irrelevant[self._found.query]
        irrelevant_above = places(self.judged.query)[self._relevant_hits] - self._found_so_far
        return self._per_relevant(1 - np.minimum(irrelevant_above, relevant) / np.clip(irrelevant, 1, relevant))

    def errors(self) -> Floats:
        """1 - nDCG, or 0 for a query that has nothing to find."""
        return np.where(self._total(self.truth.ideal, None, None) > 0, 1 - self.ndcg(), 0)

    def describe(self, rows: Ints) -> tuple[Sequence[str], Sequence[str]]:
        found = np.bincount(self._found.query, minlength=len(self.truth.queries))
        first_ranks = np.append(self._found.rank, 0)[offsets_of(found)[rows]]
        return [counted(count, "relevant document") for count in self.truth.relevant[rows].tolist()], [
            f"{count:,} found, the first at rank {rank:,}" if count else "none found"
            for count, rank in zip(found[rows].tolist(), first_ranks.tolist(), strict=True)
        ]

    def arrays(self, outputs: OutputKind) -> tuple[Array, Array]:
        """Per query, the grades and the scores of its judged documents."""
        refuse_numbers(outputs)
        members = Grouping(self.truth.queries.codes, len(self.truth.queries)).members
        grades, scores = (
            np.fromiter((values[rows] for rows in members), object, len(members))
            for values in (self.truth.grades, self.scores)
        )
        return grades, scores
