"""A split as the leakage checks see it: a row per query."""

import numpy as np

from pytest_modeleval.core.arrays import mix
from pytest_modeleval.sources.sql_table import Field, SqlTable
from pytest_modeleval.sources.table import Table
from pytest_modeleval.spec.model import Dataset
from pytest_modeleval.tasks.ranking.judgments import queries_of
from pytest_modeleval.tasks.ranking.queries import QueryTable

_SAMPLED_QUERIES = 200


def query_view(split: Table, dataset: Dataset) -> Table:
    """The query as the id, the columns that have one value per query, and a hash of its judgments as the label."""
    queries, workspace = queries_of(split, dataset), split.workspace
    grade = split.find(dataset.label if isinstance(dataset.label, str) else "label")
    apart = (queries.column, split.id_column, grade)
    columns = [queries.column, *(c for c in split.columns if c not in apart and not len(queries.odd_rows(c)))]
    first_rows = QueryTable(queries)
    # Without this, two splits that both number their queries from 1 would look like the same data.
    hashes = queries.totals(mix(*(split.digests(column) for column in apart if column)))
    judgments = workspace.register({"row": np.arange(len(queries)), "judgments": hashes})
    relation = workspace.store(f"FROM ({first_rows.sql(columns)}) JOIN {judgments} USING (row) ORDER BY row")
    types = {name: stored for name, stored, *_ in workspace.rows(f"DESCRIBE {relation}")}
    fields = {column: Field(f"c{index}", types[f"c{index}"]) for index, column in enumerate(columns)}
    fields[grade or "label"] = Field("judgments", "UBIGINT")
    # Ids are compared exactly. A query that is its own text is content too, which `duplicates` folds.
    if any(" " in name for name in queries.names(np.arange(min(len(queries), _SAMPLED_QUERIES)))):
        fields[f"{queries.column} (text)"] = fields[queries.column]
    view = SqlTable(split.name, workspace, relation, fields, position=first_rows.position)
    view.id_column = queries.column
    return view
