"""Where a query's relevant documents stand, and how they moved since the baseline."""

from collections.abc import Sequence

import numpy as np

from pytest_modeleval.core.arrays import Ints
from pytest_modeleval.core.errors import listed
from pytest_modeleval.tasks.ranking.data import RankingData

_MOST_NAMED = 4


def document_moves(models: Sequence[RankingData], queries: Ints) -> list[str]:
    """For each query, the documents whose gain fell most, or without a baseline, that are furthest from the top."""
    truth = models[0].truth
    rows = np.flatnonzero(np.isin(truth.queries.codes, queries) & (truth.grades > 0))
    ranks = np.full((len(models), len(truth.grades)), np.inf)
    for own, model in zip(ranks, models, strict=True):
        own[model.judged.row] = model.judged.rank
    ranks = ranks[:, rows]
    before = ranks[-1] if len(models) > 1 else np.ones(len(rows))
    losses = truth.grades[rows] * (1 / np.log2(before + 1) - 1 / np.log2(ranks[0] + 1))
    names = truth.queries.table.ids(rows)
    moves: dict[int, list[str]] = {query: [] for query in queries.tolist()}
    for index in sorted(np.flatnonzero(losses).tolist(), key=lambda index: (-losses[index], names[index])):
        places = " → ".join("not found" if rank == np.inf else f"{rank:.0f}" for rank in ranks[::-1, index])
        moves[truth.queries.codes[rows[index]]].append(f"{names[index]}: {places}")
    return [listed(moves[query], _MOST_NAMED) for query in queries.tolist()]
