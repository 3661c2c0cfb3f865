"""From a model's scored documents to the ranks of the judged ones."""

from dataclasses import dataclass

import numpy as np

from pytest_modeleval.core.arrays import Floats, Ints, offsets_of, order_by, ranges, run_starts
from pytest_modeleval.core.errors import InputError, counted, listed, refuse_lack, shown
from pytest_modeleval.metrics.ordering import descending_order
from pytest_modeleval.sources.identity import Key, joint_codes
from pytest_modeleval.sources.matching import matched
from pytest_modeleval.sources.table import Table, folded
from pytest_modeleval.spec.model import Dataset
from pytest_modeleval.tasks.base import Model
from pytest_modeleval.tasks.columns import Outputs, only
from pytest_modeleval.tasks.ranking.data import Ranked
from pytest_modeleval.tasks.ranking.judgments import Hits, Judgments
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


def read_run(model: Model, truth: Judgments, dataset: Dataset, notes: list[str]) -> tuple[Ranked, Table | None]:
    """The ranking, and the model's table with a row per judged query, if it has them all."""
    table, split = model.table, truth.queries.table
    column = table.find(truth.queries.column)
    by_position = model.spec.match == "position" or table.is_array or not split.id_column
    if model.spec.match == "id" and not split.id_column:
        raise InputError(f"`match: id` needs ids, but {split.name} has none. Name them with `dataset.id`.")
    if model.in_split or by_position or column is None or table.id_column is None:
        run = _row_for_row(model, truth, by_position)
    else:
        run = _joined(Queries.of(table, column), truth, notes)
    ranked = _ranked(run, _scores(model, run.table, truth, dataset), truth, notes)
    answered = np.flatnonzero(run.judged_query >= 0)
    if len(answered) < len(truth.queries):
        return ranked, None
    if run.table is run.queries.table:
        return ranked, QueryTable(run.queries, answered[np.argsort(run.judged_query[answered])])
    own = Queries(run.table, column or "", truth.queries.codes, truth.queries.first_rows)
    return ranked, QueryTable(own)


def _row_for_row(model: Model, truth: Judgments, by_position: bool) -> Run:
    split, table, column = truth.queries.table, model.table, truth.queries.column
    if not model.in_split:
        if table.id_column and not by_position:
            ids, own_ids = joint_codes(Key(split, [str(split.id_column)]), Key(table, [table.id_column]))
            if len(np.unique(ids)) < len(ids) and not np.array_equal(ids, own_ids):
                table.require(column, "the query")
        table = matched(split, table, by_position).table
        own = table.find(column)
        if own and len(odd := np.flatnonzero(np.not_equal(*joint_codes(Key(split, [column]), Key(table, [own]))))):
            advice = "Put the rows in the split's order, or give both files a document id."
            raise table.error(odd, own, f"but {split.position(int(odd[0]))} has another query. {advice}")
    rows = np.arange(len(split))
    return Run(truth.queries, table, np.arange(len(truth.queries)), rows, rows)


def _joined(queries: Queries, truth: Judgments, notes: list[str]) -> Run:
    table, split = queries.table, truth.queries.table
    _, judged_query = joint_codes(truth.queries.key, queries.key)
    judged_query[judged_query >= len(truth.queries)] = -1
    first = np.zeros(1, int)
    if not (judged_query >= 0).any():
        own = f"its queries look like {shown(queries.names(first)[0])}" if len(queries) else "it is empty"
        refuse_lack(
            f"{table.name} has none of the queries of {split.name}.",
            f"Those look like {shown(truth.queries.names(first)[0])}, and {own}. "
            "Run the model on the judged queries; their ids match as text.",
        )
    if len(lacking := np.flatnonzero(np.bincount(judged_query + 1, minlength=len(truth.queries) + 1)[1:] == 0)):
        names = listed(truth.queries.names(lacking[:5]), total=len(lacking))
        notes.append(f"{table.name} lacks {counted(len(lacking), 'judged query')}, scored as 0: {names}.")
    if unjudged := int(np.count_nonzero(judged_query < 0)):
        notes.append(f"{table.name} has {counted(unjudged, 'query')} without judgments, left out of every metric.")
    _, pairs = joint_codes(truth.queries.document_key, queries.document_key)
    queries.check_documents(pairs)
    rows = np.flatnonzero(pairs < len(split))
    split_rows = pairs[rows]
    if not len(rows) and (judged_query >= 0).any():
        notes.append(
            f"No document of {table.name} is judged for its query. Its ids look like {shown(table.ids(first)[0])}, "
            f"and the judged ones like {shown(split.ids(first)[0])}."
        )
    return Run(queries, table, judged_query, rows, split_rows)


def _scores(model: Model, table: Table, truth: Judgments, dataset: Dataset) -> Floats:
    spec = model.spec
    roles = {"the query": truth.queries.column, "the id": table.id_column, "the weight": dataset.weight}
    roles["the group"] = dataset.group
    reserved = {column: role for role, name in roles.items() if name and (column := table.find(name))}
    # In a file of their own, predictions may well be headed like the truth.
    if (copy := table.find(truth.grade_column)) and (model.in_split or len(table.columns) - len(reserved) > 1):
        reserved[copy] = "the truth"
    outputs = Outputs(model.role, spec, table, model.in_split, reserved)
    selected = outputs.numeric or outputs.decisions
    assert selected is not None
    column = only(selected, f"{model.role}.{outputs.key or 'label'}")
    if outputs.key is None and folded(column) in ("rank", "ranks", "ranking", "position", "pos"):
        raise InputError(
            f"{table.name}: column {shown(column)} looks like a rank, but the highest number comes first here. "
            f"Give scores, or the negated rank, and name that column with `{model.role}.scores`."
        )
    scores = outputs.matrix([column])
    if scores.shape[1] != 1:
        raise table.error(np.zeros(1, int), column, "a list where one score is expected. Give a row per document.")
    return scores[:, 0]


def _ranked(run: Run, scores: Floats, truth: Judgments, notes: list[str]) -> Ranked:
    query = run.queries.codes
    judged_scores = np.full(len(truth.grades), -np.inf)
    judged_scores[run.split_rows] = scores[run.rows]
    grades = np.full(len(scores), _UNJUDGED)
    grades[run.rows] = np.maximum(truth.grades[run.split_rows], _UNJUDGED)
    order = None
    if (query[1:] < query[:-1]).any() or ((scores[1:] > scores[:-1]) & (query[1:] == query[:-1])).any():
        order = descending_order(scores)
        order = order[order_by(query[order], len(run.queries))]
        query, scores, grades = query[order], scores[order], grades[order]
    if tied := _break_ties(run.queries.table, query, scores, grades, order):
        rule = "by document id, descending as text" if run.queries.table.id_column else "with the lowest grade first"
        notes.append(f"In {counted(tied, 'query')} of {run.table.name}, documents of unlike grade tie. They go {rule}.")
    starts = np.searchsorted(query, np.arange(len(run.queries) + 1))
    at = np.flatnonzero(grades >= 0)
    hits = Hits(run.judged_query[query[at]], at - starts[query[at]] + 1, grades[at])
    if (hits.query[1:] < hits.query[:-1]).any():
        hits = hits.take(order_by(hits.query, len(truth.queries)))
    return Ranked(truth, hits, judged_scores, int(np.diff(starts).max(initial=1)))


def _break_ties(table: Table, query: Ints, scores: Floats, grades: Floats, order: Ints | None) -> int:
    """Reorder `grades` within the ties whose order matters, and count the queries that have one."""
    pairs = np.flatnonzero(scores[1:] == scores[:-1])
    pairs = pairs[query[pairs] == query[pairs + 1]]
    firsts = run_starts(pairs - np.arange(len(pairs)))
    differs = offsets_of(grades[pairs] != grades[pairs + 1])
    bounds = np.append(firsts, len(pairs))
    matters = differs[bounds[1:]] > differs[bounds[:-1]]
    starts, sizes = pairs[firsts[matters]], np.diff(bounds)[matters] + 1
    if not len(starts):
        return 0
    at, tie = ranges(starts, sizes), np.repeat(starts, sizes)
    if table.id_column is None:
        # Row order would give full marks to a constant model on a table that is sorted by grade.
        grades[at] = grades[at][np.lexsort([grades[at], tie])]
    else:
        tied = table.workspace.register({"row": at if order is None else order[at], "tie": tie, "grade": grades[at]})
        ids = table.sql([table.id_column], as_text=True)
        (grades[at],) = table.workspace.arrays(
            f"SELECT grade FROM {tied} JOIN ({ids}) USING (row) ORDER BY tie, c0 DESC"
        )
    return len(run_starts(query[starts]))
