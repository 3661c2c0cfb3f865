"""The truth of a ranking: graded documents, by query."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from pytest_modeleval.core.arrays import Floats, Hashes, Ints, mix, offsets_of, order_by
from pytest_modeleval.core.errors import InputError, suggestion
from pytest_modeleval.metrics.ordering import descending_order
from pytest_modeleval.sources.identity import joint_codes
from pytest_modeleval.sources.table import Table
from pytest_modeleval.spec.model import Dataset
from pytest_modeleval.tasks.columns import number_digests, only, read_weights, truth_columns
from pytest_modeleval.tasks.ranking.queries import Queries


@dataclass(frozen=True, eq=False)
class Hits:
    """Judged documents in ranked lists, by query and then by rank, which counts from 1."""

    query: Ints
    rank: Ints
    grade: Floats

    @cached_property
    def depth(self) -> int:
        return int(self.rank.max(initial=0))

    def take(self, kept: Ints) -> "Hits":
        return Hits(self.query[kept], self.rank[kept], self.grade[kept])


def places(query: Ints) -> Ints:
    """The position of each of these rising codes among its equals, from 1."""
    return np.arange(1, len(query) + 1) - offsets_of(np.bincount(query))[query]


@dataclass(frozen=True, eq=False)
class Judgments:
    """A grade per row of the split. Weights are the queries' if each query has one, and else the documents'."""

    queries: Queries
    grade_column: str
    grades: Floats
    min_grade: float
    query_weights: Floats | None
    document_weights: Floats | None

    @classmethod
    def of(cls, split: Table, dataset: Dataset, min_grade: float) -> "Judgments":
        if dataset.id:
            split.require(dataset.id, "`dataset.id`")
        queries, column = queries_of(split, dataset), only(truth_columns(split, dataset), "dataset.label")
        if split.id_column:
            queries.check_documents(joint_codes(queries.document_key)[0])
        weights, query_weights = read_weights(split, dataset), None
        if weights is not None and np.array_equal(weights, weights[queries.first_rows][queries.codes]):
            query_weights, weights = weights[queries.first_rows], None
        grades = split.numbers(column).astype(np.float64, copy=False)
        return cls(queries, column, grades, min_grade, query_weights, weights)

    @cached_property
    def relevant(self) -> Ints:
        """How many relevant documents each query has."""
        return np.bincount(self.queries.codes[self.grades >= self.min_grade], minlength=len(self.queries))

    @cached_property
    def irrelevant(self) -> Ints:
        """A negative grade means unjudged, as in trec_eval."""
        judged = (self.grades >= 0) & (self.grades < self.min_grade)
        return np.bincount(self.queries.codes[judged], minlength=len(self.queries))

    @cached_property
    def ideal(self) -> Hits:
        """The best possible lists."""
        rows = np.flatnonzero(self.grades > 0)
        rows = rows[descending_order(self.grades[rows])]
        rows = rows[order_by(self.queries.codes[rows], len(self.queries))]
        query = self.queries.codes[rows]
        return Hits(query, places(query), self.grades[rows])

    def digests(self) -> Hashes:
        table = self.queries.table
        parts = [number_digests(self.grades)]
        if table.id_column:
            parts.append(table.digests(table.id_column))
        if self.document_weights is not None:
            parts.append(number_digests(self.document_weights))
        return self.queries.totals(mix(*parts))


def queries_of(split: Table, dataset: Dataset) -> Queries:
    column = split.require(dataset.query, "`dataset.query`") if dataset.query else split.find("query")
    if column is None:
        hint = suggestion("query", split.columns, "columns")
        raise InputError(f"{split.name} has no column 'query'. Name each row's query with `dataset.query`. {hint}")
    if column == split.id_column:
        raise InputError(
            f"{split.name}: column {column!r} cannot be both the query and the document's id. "
            "Name the documents' column with `dataset.id`."
        )
    return Queries.of(split, column)
