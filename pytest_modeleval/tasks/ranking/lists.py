"""Judgments and runs that have a row per query, or no grades, as the tables with a row per document that are judged."""

import re
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from pytest_modeleval.core.arrays import Bools, Ints, owners_of, ranges
from pytest_modeleval.core.errors import InputError, shown
from pytest_modeleval.sources.array_column import ArrayColumn
from pytest_modeleval.sources.base_table import HIDDEN
from pytest_modeleval.sources.building import subtable
from pytest_modeleval.sources.matching import check_ids, refuse_other_length
from pytest_modeleval.sources.table import CALL_SECONDS, Table
from pytest_modeleval.sources.values.text import folded
from pytest_modeleval.spec.model import Dataset
from pytest_modeleval.spec.section import names_in
from pytest_modeleval.tasks.columns import truth_column
from pytest_modeleval.tasks.inputs import Inputs, Model

_GRADE_NAME = re.compile(
    r"(.*[\W_])?(rel(evance|evant)?|grade|rating|score|gain|judge?ment|click(ed|s)?)", re.IGNORECASE
)
# A query with an empty list keeps a row, whose document the other side cannot have.
_NOTHING_RELEVANT = "(nothing relevant)"
_NOTHING_FOUND = "(nothing found)"


def has_row_per_query(split: Table, dataset: Dataset) -> bool:
    columns = split.named(names_in(dataset.label) or ["label"])
    return len(columns) == 1 and split.is_list(columns[0])


def with_row_per_document(inputs: Inputs, notes: list[str]) -> Inputs:
    split = inputs.split
    dataset = inputs.dataset
    query = dataset.query or "query"
    if not has_row_per_query(split, dataset):
        models = [_run(model, inputs, model.table.find(query) or model.table.id_column) for model in inputs.models]
        return replace(inputs, split=_graded(inputs, notes), models=models)
    key = split.require(dataset.query, "`dataset.query`") if dataset.query else split.id_column or split.find(query)
    queries = split.with_id(key)
    check_ids(queries)
    models = []
    for model in inputs.models:
        own_key = model.table.find(key or "") or model.table.id_column
        if model.in_split or model.spec.match == "position" or not (key and own_key):
            own_key = None
        models.append(_run(model, inputs, own_key, queries))
    label = truth_column(inputs)
    others = [column for column in split.cells if column != label and not split.is_list(column)]
    judgments, _, is_listed = _documents(split, label, queries, inputs, others, _NOTHING_RELEVANT)
    return replace(inputs, split=judgments.with_integers(label, is_listed), models=models)


def _graded(inputs: Inputs, notes: list[str]) -> Table:
    """Pairs without a column of grades are the relevant ones."""
    split = inputs.split
    if inputs.dataset.label is not None or split.find("label") or not split.id_column:
        return split
    others = [column for column in split.columns if column not in split.named(inputs.output_columns)]
    for column in filter(_GRADE_NAME.fullmatch, others):
        raise InputError(
            f"{split.name} has no column 'label', so every pair would count as relevant, but {shown(column)} looks "
            "like a grade. Name it with `dataset.label`, or remove it."
        )
    notes.append(f"{split.name} has no grades, so each of its pairs is relevant.")
    return split.with_integers("label", np.ones(len(split), np.int64))


def _run(model: Model, inputs: Inputs, key: str | None, by_position: Table | None = None) -> Model:
    """A model whose `label` is a list of documents, the best first, with a score for each in its place."""
    table = model.table
    spec = model.spec
    own = [column for column in table.columns if column not in (key, *table.id_parts, CALL_SECONDS)]
    named = table.named(names_in(spec.label) or ["prediction"]) or (own if not model.in_split else [])
    if spec.output_key or len(named) != 1 or not table.is_list(named[0]):
        if by_position is not None and model.in_split:
            raise InputError(
                f"{table.name} has a row per query, so the model's answer is a list of documents too. Name its column "
                f"with `{model.role}.label`, or give a run under `{model.role}`."
            )
        return model
    if key is None and by_position is None:
        raise InputError(f"{table.name} has a list of documents per row, but no queries. Name their column with `id`.")
    if by_position is not None and key is None:
        refuse_other_length(by_position, table)
    queries = table.with_id(key) if key or by_position is None else by_position
    check_ids(queries)
    kept = [column for column in table.named(inputs.output_columns) if not table.is_list(column)]
    documents, places, _ = _documents(table, named[0], queries, inputs, kept, _NOTHING_FOUND)
    # Unlike a live model that scores the split's documents, this one has searched for its own.
    spec = spec.model_copy(update={"label": named[0], "call": None, "match": None})
    return replace(model, spec=spec, table=documents.with_integers(named[0], -places), in_split=False)


def _documents(
    table: Table, column: str, queries: Table, inputs: Inputs, kept: Sequence[str], nothing: str
) -> tuple[Table, Ints, Bools]:
    """A row for each entry of the column's lists, with its place there, and whether the list had any."""
    entries, lengths = table.explode(column)
    if any(cell.startswith(("{", "[")) for cell in entries.head(column)[:1]):
        raise table.first_error(column, f"but a list holds the documents' ids. Pick them, as in `{column}[*].id`.")
    sizes = np.maximum(lengths, 1)
    rows = owners_of(sizes)
    is_listed = lengths[rows] > 0
    names = np.full(len(rows), nothing, object)
    names[is_listed] = entries.texts(column)
    query = inputs.dataset.query or "query"
    document = inputs.dataset.id_columns[0]
    document += " of the document" * (folded(document) == folded(query))
    kept = [name for name in kept if name not in table.named([query, document]) and not name.startswith(HIDDEN)]
    own = {query: np.array(queries.ids(), object)[rows], document: names}
    cells = subtable(table, kept, rows).cells | {name: ArrayColumn(texts) for name, texts in own.items()}
    documents = Table(table.name, table.workspace, cells, table.take(rows).position).with_id(document)
    return documents, ranges(np.ones(len(sizes), np.intp), sizes), is_listed
