"""The truth of a ranking: graded documents, by query."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from pytest_modeleval.core.arrays import Floats, Hashes, Ints, mix, offsets_of, order_by
from pytest_modeleval.core.errors import InputError, suggestion
from pytest_modeleval.core.memo import once
from pytest_modeleval.metrics.ordering import descending_order
from pytest_modeleval.sources.digests import cell_digests, number_digests
from pytest_modeleval.sources.identity import codes_of
from pytest_modeleval.sources.table import Table
from pytest_modeleval.spec.model import Dataset
from pytest_modeleval.tasks.columns import read_weights, truth_column
from pytest_modeleval.tasks.inputs import Inputs
from pytest_modeleval.tasks.ranking.queries import Queries


@dataclass(frozen=True, eq=False)
class Hits:
    """Judged documents in ranked lists, by query and then by rank, which counts from 1. `row` is the split's."""

    query: Ints
    rank: Ints
    grade: Floats
    row: Ints

    @cached_property
    def depth(self) -> int:
        return int(self.rank.max(initial=0))

    def take(self, kept: Ints) -> "Hits":
        return Hits(self.query[kept], self.rank[kept], self.grade[kept], self.row[kept])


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
    def of(cls, inputs: Inputs, weighs_documents: bool) -> "Judgments":
        queries = judged_queries(inputs)
        column = truth_column(inputs)
        weights = read_weights(inputs.split, inputs.dataset)
        query_weights = None if weights is None or weighs_documents else weights[queries.first_rows]
        grades = inputs.split.numbers(column).astype(np.float64, copy=False)
        return cls(
            queries, column, grades, inputs.options.min_grade, query_weights, weights if weighs_documents else None
        )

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
        return Hits(query, places(query), self.grades[rows], rows)

    def digests(self) -> Hashes:
        table = self.queries.table
        parts = [number_digests(self.grades)]
        if table.id_column:
            parts.append(cell_digests(table, table.id_column))
        if self.document_weights is not None:
            parts.append(number_digests(self.document_weights))
        return self.queries.totals(mix(*parts))


@once
def judged_queries(inputs: Inputs) -> Queries:
    split = inputs.split
    queries = Queries.of(split, query_column(split, inputs.dataset))
    if split.id_column:
        queries.check_documents(codes_of(split, *queries.document_key.columns))
    return queries


def weights_vary(inputs: Inputs) -> bool:
    """Whether any query has documents of different weights."""
    weights = read_weights(inputs.split, inputs.dataset)
    queries = judged_queries(inputs)
    return weights is not None and not np.array_equal(weights, weights[queries.first_rows][queries.codes])


def query_column(split: Table, dataset: Dataset) -> str:
    column = split.require(dataset.query, "`dataset.query`") if dataset.query else split.find("query")
    if column is None:
        hint = suggestion("query", split.columns, "columns")
        raise InputError(f"{split.name} has no column 'query'. Name each row's query with `dataset.query`. {hint}")
    if column == split.id_column:
        raise InputError(
            f"{split.name}: column {column!r} cannot be both the query and the document's id. "
            "Name the documents' column with `dataset.id`."
        )
    return column
