"""`ranking`: each query has graded documents, which a model orders by score."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from pydantic import Field

from pytest_modeleval.core.arrays import Array, Floats, Ints
from pytest_modeleval.core.errors import InputError, counted
from pytest_modeleval.core.figures import ROLES, Figure, Plot, Series
from pytest_modeleval.core.merging import Highest
from pytest_modeleval.metrics.registry import Metric, Request
from pytest_modeleval.sources.table import Table
from pytest_modeleval.spec.model import LOWEST_FIRST, Dataset
from pytest_modeleval.spec.section import Section
from pytest_modeleval.tasks.base import Examples, Measured, Parts, Schema, ShownColumns, Task, by_role
from pytest_modeleval.tasks.columns import require_id, truth_column
from pytest_modeleval.tasks.inputs import Inputs, Model, Survey
from pytest_modeleval.tasks.objections import HiddenTruth
from pytest_modeleval.tasks.ranking.data import RankingData
from pytest_modeleval.tasks.ranking.judgments import Judgments, judged_queries, query_column, weights_vary
from pytest_modeleval.tasks.ranking.leakage import document_parts, query_view
from pytest_modeleval.tasks.ranking.lists import has_row_per_query, with_row_per_document
from pytest_modeleval.tasks.ranking.metrics import METRICS
from pytest_modeleval.tasks.ranking.moves import document_moves
from pytest_modeleval.tasks.ranking.queries import QueryTable
from pytest_modeleval.tasks.ranking.runs import (
    Coverage,
    checked_coverage,
    is_joined,
    query_table,
    read_run,
    row_for_row,
)

_PLOTTED_CUTOFFS = (1, 2, 3, 5, 10, 20, 50, 100)
_ONLY_RELEVANT = (
    "Every document in {split} is relevant, and the model ranks only those, so any order would score well. Add "
    "irrelevant candidates with the grade 0, raise `options.min_grade`, or give the model's run over all documents as "
    "a file."
)
_CURVES: dict[str, Callable[[RankingData, int], Floats]] = {"nDCG": RankingData.ndcg, "Recall": RankingData.recall}


class RankingOptions(Section):
    min_grade: float = Field(1, gt=0, description="The lowest grade of a relevant document")


@dataclass(frozen=True)
class RankingSchema(Schema):
    """A model has no `coverage` if its rows are the split's. `only_relevant` says if those leave nothing to rank."""

    weighs_documents: bool
    coverage: Sequence[Coverage | None]
    only_relevant: str | None


class Ranking(Task[RankingData, RankingSchema]):
    name = "ranking"
    unit = "query"
    options = RankingOptions
    metrics = METRICS
    headline = ("ndcg@10", "map", "mrr", "precision@10", "recall@100")
    usual_gates = ("ndcg@10", "map", "mrr")
    has_queries = True
    model_keys = frozenset(LOWEST_FIRST)
    takes_scores = True
    shared_id_remark = "A recommender, whose users are in both splits by design, wants `leakage: {id: false}`."

    def arrange(self, inputs: Inputs, notes: list[str]) -> Inputs:
        require_id(inputs.split, inputs.dataset)
        inputs = with_row_per_document(inputs, notes)
        return replace(inputs, models=[m if is_joined(inputs, m) else row_for_row(inputs, m) for m in inputs.models])

    def unit_column(self, inputs: Inputs) -> str:
        return query_column(inputs.split, inputs.dataset)

    def link_column(self, inputs: Inputs, model: Model) -> str | None:
        return model.table.find(self.unit_column(inputs)) if is_joined(inputs, model) else None

    def unnamed_columns(self, table: Table, inputs: Inputs) -> list[str]:
        return ["query", "score"]

    def resolve(self, survey: Survey) -> RankingSchema:
        inputs = survey.inputs
        coverage = [
            checked_coverage(survey, index) if is_joined(inputs, model) else None
            for index, model in enumerate(inputs.models)
        ]
        is_live = any(model.spec.call is not None for model in inputs.models)
        only_relevant = None
        if is_live or coverage[0] is None:
            negated_lowest, highest = survey.gather(_grade_range)
            if -negated_lowest.value >= inputs.options.min_grade and (
                is_live or highest.value == -negated_lowest.value
            ):
                only_relevant = _ONLY_RELEVANT.format(split=inputs.split.name)
        if is_live and only_relevant:
            raise InputError(only_relevant)
        weighs_documents = inputs.dataset.weight is not None and survey.gather(weights_vary)
        if weighs_documents:
            survey.notes.append("The weights vary within a query, so only pnpair and pair_accuracy can be computed.")
        return RankingSchema(weighs_documents, coverage, only_relevant)

    def example_table(self, inputs: Inputs) -> Table:
        return QueryTable(judged_queries(inputs))

    def read(self, inputs: Inputs, schema: RankingSchema) -> Examples[RankingData]:
        truth = Judgments.of(inputs, schema.weighs_documents)
        models, ties = zip(*(read_run(inputs, index, truth) for index in range(len(inputs.models))), strict=True)
        sources = [
            None if coverage and coverage.lacking.count else query_table(inputs, index)
            for index, coverage in enumerate(schema.coverage)
        ]
        text = (
            f"No document has a grade of {truth.min_grade:g} or more in {{count}}, which the metrics of relevant "
            "documents score as 0: {examples}."
        )
        notes = [*ties, truth.queries.note(text, np.flatnonzero(truth.relevant == 0))]
        hidden = HiddenTruth.of(inputs.split, truth.grades)
        table = self.example_table(inputs)
        return Examples(table, models, truth.digests, truth.query_weights, None, sources, notes, [hidden])

    def summary(self, examples: Examples[RankingData]) -> tuple[Highest, float, Floats]:
        """The longest list, the queries' weight, and the weighted sums by curve, model and cutoff."""
        weights = np.ones(len(examples)) if examples.weights is None else examples.weights
        sums = [
            [[values(m, k) @ weights for k in _PLOTTED_CUTOFFS] for m in examples.models] for values in _CURVES.values()
        ]
        return Highest(max(model.depth for model in examples.models)), float(weights.sum()), np.array(sums)

    def gate_fault(self, measured: Measured[RankingSchema], request: Request) -> str | None:
        schema = measured.schema
        if schema.coverage[0] or request.metric.column or request.metric.noise.is_of_the_data:
            return None
        longest = measured.summary()[0].value
        if request.metric.name in ("recall", "hit_rate") and (request.at or 0) >= longest:
            return (
                f"The model orders at most {counted(int(longest), 'document')} per query, so {request.name} is the "
                "same for any order. Gate a lower cutoff, or a metric such as ndcg@10."
            )
        return schema.only_relevant

    def baseline_fault(self, measured: Measured[RankingSchema], model: int, metric: Metric) -> str | None:
        coverage = measured.schema.coverage[model]
        if coverage and not coverage.judged_documents:
            return "has no document that is judged for its query. Give its documents the ids that the judgments use."
        if coverage and coverage.lacking.count:
            text = (
                "lacks {count}: {examples}. Run it on every query; where it finds nothing, list any unjudged document."
            )
            return str(replace(coverage.lacking, text=text))
        return None

    def shown(self, table: Table, models: Sequence[RankingData], rows: Ints, column: int | None) -> ShownColumns:
        heading = "relevant documents that moved" if len(models) > 1 else "ranks of relevant documents"
        return {
            heading: document_moves(models, rows),
            **by_role([model.ndcg()[rows].tolist() for model in models], "nDCG"),
        }

    def figures(self, measured: Measured[RankingSchema]) -> list[Figure]:
        depth, weight, sums = measured.summary()
        count = int(np.searchsorted(_PLOTTED_CUTOFFS, depth.value)) + 1
        cutoffs = [float(k) for k in _PLOTTED_CUTOFFS[:count]]
        figures: list[Figure] = []
        for name, means in zip(_CURVES, sums[:, :, :count] / weight, strict=True):
            series = [Series(role, cutoffs, values.tolist()) for role, values in zip(ROLES, means, strict=False)]
            figures.append(Plot(f"{name} of the top k", "k", name, series, y_range=(0, 1)))
        return figures

    def leakage_view(self, split: Table, dataset: Dataset) -> Table:
        return split if has_row_per_query(split, dataset) else query_view(split, dataset)

    def leakage_parts(self, split: Table, dataset: Dataset) -> Parts | None:
        return None if has_row_per_query(split, dataset) else document_parts(split, dataset)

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


def _grade_range(inputs: Inputs) -> tuple[Highest, Highest]:
    grades = inputs.split.numbers(truth_column(inputs))
    return Highest(-float(grades.min())), Highest(float(grades.max()))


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
