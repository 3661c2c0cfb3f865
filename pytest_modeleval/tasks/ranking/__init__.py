"""`ranking`: each query has graded documents, which a model orders by score."""

from contextlib import suppress
from typing import Any

import numpy as np
from pydantic import Field

from pytest_modeleval.core.arrays import Array
from pytest_modeleval.core.errors import InputError, counted, listed
from pytest_modeleval.core.figures import ROLES, Figure, Plot, Series
from pytest_modeleval.sources.table import Table
from pytest_modeleval.spec.model import Dataset, Section
from pytest_modeleval.tasks.base import Examples, Inputs, Tallies, Task
from pytest_modeleval.tasks.ranking.data import Ranked
from pytest_modeleval.tasks.ranking.judgments import Judgments
from pytest_modeleval.tasks.ranking.leakage import query_view
from pytest_modeleval.tasks.ranking.metrics import METRICS
from pytest_modeleval.tasks.ranking.queries import QueryTable
from pytest_modeleval.tasks.ranking.runs import read_run

_PLOTTED_CUTOFFS = (1, 2, 3, 5, 10, 20, 50, 100)


class RankingOptions(Section):
    min_grade: float = Field(1, gt=0, description="The lowest grade of a relevant document")


class Ranking(Task[Ranked]):
    name = "ranking"
    unit = "query"
    options = RankingOptions
    metrics = METRICS
    headline = ("ndcg@10", "map", "mrr", "precision@10", "recall@100")

    def read(self, inputs: Inputs) -> Examples[Ranked]:
        truth = Judgments.of(inputs.split, inputs.dataset, inputs.options.min_grade)
        table = QueryTable(truth.queries)
        models, sources = [], []
        for model in inputs.models:
            ranked, source = read_run(model, truth, inputs.dataset, inputs.notes)
            models.append(ranked)
            sources.append(table if model.in_split else source)
        if len(barren := np.flatnonzero(truth.relevant == 0)):
            inputs.notes.append(
                f"No document has a grade of {truth.min_grade:g} or more in {counted(len(barren), 'query')}, which the "
                f"metrics of relevant documents score as 0: {listed(table.ids(barren[:5]), total=len(barren))}."
            )
        if truth.document_weights is not None:
            inputs.notes.append("The weights vary within a query, so only pnpair and pair_accuracy can be computed.")
        return Examples(table, models, truth.digests, truth.query_weights, sources=sources)

    def figures(self, examples: Examples[Ranked], tallies: Tallies) -> list[Figure]:
        depth = max(model.depth for model in examples.models)
        cutoffs = sorted({min(k, depth) for k in _PLOTTED_CUTOFFS})
        figures: list[Figure] = []
        for name, values in {"nDCG": Ranked.ndcg, "Recall": Ranked.recall}.items():
            series = [
                Series(
                    role, [*cutoffs], [float(np.average(values(model, k), weights=examples.weights)) for k in cutoffs]
                )
                for role, model in zip(ROLES, examples.models, strict=False)
            ]
            figures.append(Plot(f"{name} of the top k", "k", name, series, y_range=(0, 1)))
        return figures

    def leakage_view(self, split: Table, dataset: Dataset) -> Table:
        return query_view(split, dataset)

    def in_memory(self, truth: Any, outputs: dict[str, Any], columns: dict[str, Any]) -> dict[str, Any]:
        """Without `query`, matrices hold a query per row, as scikit-learn's `ndcg_score` takes them."""
        if "query" not in columns:
            grades = _matrix(truth, "the grades")
            columns = {
                key: _matrix(values, key, grades.shape).ravel()
                if key != "weight" or np.ndim(values) == 2
                else np.repeat(values, grades.shape[1])
                for key, values in columns.items()
            }
            columns["query"] = np.repeat(np.arange(1, len(grades) + 1), grades.shape[1])
            outputs = {key: _matrix(values, key, grades.shape).ravel() for key, values in outputs.items()}
            truth = grades.ravel()
        return super().in_memory(truth, outputs, columns)


def _matrix(values: Any, name: str, shape: tuple[int, ...] | None = None) -> Array:
    with suppress(ValueError):
        matrix = np.asarray(values)
        if matrix.ndim == 2 and shape in (None, matrix.shape):
            return matrix
    raise InputError(
        f"without `query`, {name} must be a matrix with a row per query, and all matrices need one shape. "
        "Pass flat arrays with `query=`, which names each document's query."
    )


TASKS = {"ranking": Ranking()}
