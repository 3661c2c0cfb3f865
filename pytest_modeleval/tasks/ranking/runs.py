"""From a model's scored documents to the ranks of the judged ones."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from pytest_modeleval.core.arrays import Floats, Ints, offsets_of, order_by, ranges, run_starts
from pytest_modeleval.core.errors import InputError, counted, shown
from pytest_modeleval.core.memo import once
from pytest_modeleval.core.notes import Note
from pytest_modeleval.metrics.ordering import descending_order
from pytest_modeleval.sources.identity import Key, joint_codes, repeats_in
from pytest_modeleval.sources.matching import matched_by_id
from pytest_modeleval.sources.table import Table
from pytest_modeleval.spec.model import Dataset
from pytest_modeleval.tasks.columns import (
    Outputs,
    check_match,
    check_order,
    matches_by_id,
    only,
    truth_column,
)
from pytest_modeleval.tasks.inputs import Inputs, Model, Survey
from pytest_modeleval.tasks.ranking.data import RankingData
from pytest_modeleval.tasks.ranking.judgments import Hits, Judgments, judged_queries, query_column
from pytest_modeleval.tasks.ranking.queries import Queries, QueryTable

_UNJUDGED = -1.0


@dataclass(frozen=True, eq=False)
class Run:
    """A model's rows. `judged_query` maps its queries to the judged ones, or to -1.

    Its `rows` are the judged documents, in the split's `split_rows`. Ties are broken by the ids in `queries.table`.
    """

    queries: Queries
    table: Table
    judged_query: Ints
    rows: Ints
    split_rows: Ints


class Coverage(NamedTuple):
    """How a run meets the judgments: the judged queries that it lacks, and how many of its queries and documents are
    judged and are not.
    """

    lacking: Note
    judged_queries: int
    unjudged_queries: int
    judged_documents: int


def is_joined(inputs: Inputs, model: Model) -> bool:
    """Whether the run names its queries and documents. Else it has a row for each of the split's."""
    has_query = model.table.find(query_column(inputs.split, inputs.dataset))
    return bool(matches_by_id(inputs.split, model) and model.table.id_column and has_query)


def row_for_row(inputs: Inputs, model: Model) -> Model:
    """A whole run that does not name its queries and documents, in the order of the whole split."""
    split = inputs.split
    table = model.table
    check_match(split, model)
    # The queries are compared later, with advice that suits them.
    check_order(inputs, model, [truth_column(inputs), query_column(split, inputs.dataset)])
    if matches_by_id(split, model):
        ids, own_ids = joint_codes(*(Key(side, [str(side.id_column)]) for side in (split, table)))
        if not np.array_equal(ids, own_ids):
            if repeats_in(ids + 1):
                table.require(query_column(split, inputs.dataset), "the query")
            table = matched_by_id(split, table)
    return replace(model, table=table, spec=model.spec.model_copy(update={"match": "position"}))


@once
def _run(inputs: Inputs, index: int) -> Run:
    model = inputs.models[index]
    table = model.table
    split = inputs.split
    judged = judged_queries(inputs)
    column = table.find(judged.column)
    if not is_joined(inputs, model):
        if column and not model.in_split:
            odd = np.flatnonzero(np.not_equal(*joint_codes(Key(split, [judged.column]), Key(table, [column]))))
            if len(odd):
                advice = "Put the rows in the split's order, or give both files a document id."
                raise table.error(odd, column, f"but {split.position(int(odd[0]))} has another query. {advice}")
        rows = np.arange(len(split))
        return Run(judged, table, np.arange(len(judged)), rows, rows)
    queries = Queries.of(table, str(column))
    _, judged_query = joint_codes(judged.key, queries.key)
    _, pairs = joint_codes(judged.document_key, queries.document_key)
    queries.check_documents(pairs)
    rows = np.flatnonzero(pairs < len(split))
    return Run(queries, table, np.where(judged_query < len(judged), judged_query, -1), rows, pairs[rows])


def _coverage(inputs: Inputs, index: int) -> Coverage:
    run = _run(inputs, index)
    judged = judged_queries(inputs)
    is_answered = np.bincount(run.judged_query + 1, minlength=len(judged) + 1)[1:] > 0
    text = "{model} lacks {count}, scored as 0: {examples}."
    lacking = judged.note(text, np.flatnonzero(~is_answered), "judged query", model=run.table.name)
    answered = int(is_answered.sum())
    return Coverage(lacking, answered, len(run.queries) - answered, len(run.rows))


def checked_coverage(survey: Survey, index: int) -> Coverage:
    coverage = survey.gather(_coverage, index)
    split = survey.inputs.split
    table = survey.inputs.models[index].table
    first = np.zeros(1, int)
    if not coverage.judged_queries:
        column = query_column(split, survey.inputs.dataset)
        own = (
            f"its queries look like {shown(table.texts(str(table.find(column)), first)[0])}"
            if len(table)
            else "it is empty"
        )
        raise InputError(
            f"{table.name} has none of the queries of {split.name}. Those look like "
            f"{shown(split.texts(column, first)[0])}, and {own}. Run the model on the judged queries; their ids "
            "match as text."
        )
    if coverage.lacking.count:
        survey.notes.append(str(coverage.lacking))
    if coverage.unjudged_queries:
        unjudged = counted(coverage.unjudged_queries, "query")
        survey.notes.append(f"{table.name} has {unjudged} without judgments, left out of every metric.")
    if not coverage.judged_documents:
        survey.notes.append(
            f"No document of {table.name} is judged for its query. Its ids look like {shown(table.ids(first)[0])}, "
            f"and the judged ones like {shown(split.ids(first)[0])}."
        )
    return coverage


def read_run(inputs: Inputs, index: int, truth: Judgments) -> tuple[RankingData, Note]:
    run = _run(inputs, index)
    return _ranked(run, _scores(inputs.models[index], truth, inputs.dataset), truth)


def query_table(inputs: Inputs, index: int) -> Table:
    """The table of a model that answers every judged query, with a row for each."""
    run = _run(inputs, index)
    if run.table is run.queries.table:
        answered = np.flatnonzero(run.judged_query >= 0)
        return QueryTable(run.queries, answered[np.argsort(run.judged_query[answered])])
    return QueryTable(replace(run.queries, table=run.table, column=run.table.find(run.queries.column) or ""))


def _scores(model: Model, truth: Judgments, dataset: Dataset) -> Floats:
    table = model.table
    roles = {"the query": truth.queries.column, "the weight": dataset.weight, "the group": dataset.group}
    reserved = {column: role for role, name in roles.items() if name and (column := table.find(name))}
    reserved |= dict.fromkeys(table.id_parts, "the id")
    # In a file of their own, predictions may well be headed like the truth.
    if (copy := table.find(truth.grade_column)) and (model.in_split or len(table.columns) - len(reserved) > 1):
        reserved[copy] = "the truth"
    outputs = Outputs(model, truth.queries.table, reserved)
    selected = outputs.numeric or outputs.decisions
    assert selected is not None
    column = only(selected, f"{model.role}.{outputs.key or 'label'}")
    outputs.refuse_lowest_first()
    scores = outputs.matrix([column], table=table) if len(table) else np.zeros((0, 1))
    if scores.shape[1] != 1:
        raise table.first_error(column, "a list where one score is expected. Give a row per document.")
    return scores[:, 0]


def _ranked(run: Run, scores: Floats, truth: Judgments) -> tuple[RankingData, Note]:
    query = run.queries.codes
    judged_scores = np.full(len(truth.grades), -np.inf)
    judged_scores[run.split_rows] = scores[run.rows]
    grades = np.full(len(scores), _UNJUDGED)
    grades[run.rows] = np.maximum(truth.grades[run.split_rows], _UNJUDGED)
    order = None
    if (query[1:] < query[:-1]).any() or ((scores[1:] > scores[:-1]) & (query[1:] == query[:-1])).any():
        order = descending_order(scores)
        order = order[order_by(query[order], len(run.queries))]
        query = query[order]
        scores = scores[order]
        grades = grades[order]
    order = np.arange(len(scores)) if order is None else order
    tied = _break_ties(run.queries.table, query, scores, grades, order)
    rule = "by document id, descending as text" if run.queries.table.id_column else "with the lowest grade first"
    text = "In {count} of {model}, documents of unlike grade tie. They go {rule}."
    ties = Note(text, tied, "query", values={"model": run.table.name, "rule": rule})
    starts = np.searchsorted(query, np.arange(len(run.queries) + 1))
    at = np.flatnonzero(grades >= 0)
    split_rows = run.split_rows[np.searchsorted(run.rows, order[at])]
    hits = Hits(run.judged_query[query[at]], at - starts[query[at]] + 1, grades[at], split_rows)
    if (hits.query[1:] < hits.query[:-1]).any():
        hits = hits.take(order_by(hits.query, len(truth.queries)))
    return RankingData(truth, hits, judged_scores, int(np.diff(starts).max(initial=1))), ties


def _break_ties(table: Table, query: Ints, scores: Floats, grades: Floats, order: Ints) -> int:
    """Reorder `grades` and `order` within the ties whose order matters, and count the queries with a mixed one."""
    pairs = np.flatnonzero(scores[1:] == scores[:-1])
    pairs = pairs[query[pairs] == query[pairs + 1]]
    firsts = run_starts(pairs - np.arange(len(pairs)))
    differs = offsets_of(grades[pairs] != grades[pairs + 1])
    bounds = np.append(firsts, len(pairs))
    is_mixed = differs[bounds[1:]] > differs[bounds[:-1]]
    # No metric tells equal grades apart, but the report gives each relevant document's rank.
    matters = is_mixed | (grades[pairs[firsts]] > 0)
    starts = pairs[firsts[matters]]
    sizes = np.diff(bounds)[matters] + 1
    if not len(starts):
        return 0
    at = ranges(starts, sizes)
    tie = np.repeat(starts, sizes)
    if table.id_column is None:
        # Row order would give full marks to a constant model on a table that is sorted by grade.
        moved = at[np.lexsort([grades[at], tie])]
    else:
        tied = table.workspace.register({"row": order[at], "tie": tie, "place": at})
        ids = table.sql([table.id_column], "text")
        (moved,) = table.workspace.arrays(f"SELECT place FROM {tied} JOIN ({ids}) USING (row) ORDER BY tie, c0 DESC")
    grades[at] = grades[moved]
    order[at] = order[moved]
    return len(run_starts(query[pairs[firsts[is_mixed]]]))
