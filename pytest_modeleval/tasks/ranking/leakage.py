"""A split as the leakage checks see it: a row per query, whose parts are its documents."""

import numpy as np

from pytest_modeleval.core.arrays import mix
from pytest_modeleval.sources.digests import cell_digests
from pytest_modeleval.sources.table import Table
from pytest_modeleval.spec.model import Dataset
from pytest_modeleval.tasks.base import Parts
from pytest_modeleval.tasks.ranking.judgments import query_column
from pytest_modeleval.tasks.ranking.queries import Queries

_SAMPLED_QUERIES = 200


def document_parts(split: Table, dataset: Dataset) -> Parts:
    return Parts(split, Queries.of(split, query_column(split, dataset)).codes)


def query_view(split: Table, dataset: Dataset) -> Table:
    """The query as the id, the columns that have one value per query, and a hash of its judgments as the label."""
    queries = Queries.of(split, query_column(split, dataset))
    grade = split.find(dataset.label if isinstance(dataset.label, str) else "label")
    apart = [queries.column, *split.id_parts, *filter(None, [grade])]
    shared = [column for column in split.columns if column not in apart and not len(queries.odd_rows(column))]
    # Without this, two splits that both number their queries from 1 would look like the same data.
    judgments = queries.totals(mix(*(cell_digests(split, column) for column in apart)))
    cells = {column: split.cells[column] for column in (queries.column, *shared)}
    # Ids are compared exactly. A query that is its own text is content too, which `duplicates` folds.
    if any(" " in name for name in queries.names(np.arange(min(len(queries), _SAMPLED_QUERIES)))):
        cells[f"{queries.column} (text)"] = cells[queries.column]
    view = split.take(queries.first_rows).with_id(queries.column).changed(cells=cells, columns=list(cells))
    return view.with_integers(grade or "label", judgments.view(np.int64))
