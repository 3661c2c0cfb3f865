from itertools import combinations

import numpy as np
import pytest
import pytrec_eval
from hypothesis import assume, given
from hypothesis import strategies as st
from sklearn.metrics import ndcg_score

from pytest_modeleval import evaluate, score
from pytest_modeleval.core.errors import InputError
from tests.support import assert_error, check

TREC = "task: ranking\ndataset: {splits: {test: {path: qrels, format: trec}}}\npredictions: run\n"
TABLE = "task: ranking\ndataset: {splits: {test: test.csv}}\n"
TREC_NAMES = {
    "map": "map",
    "map@5": "map_cut_5",
    "ndcg": "ndcg",
    "ndcg@5": "ndcg_cut_5",
    "mrr": "recip_rank",
    "precision@5": "P_5",
    "recall@5": "recall_5",
    "hit_rate@5": "success_5",
    "r_precision": "Rprec",
    "bpref": "bpref",
}
PAIRS = ["pnpair", "pair_accuracy"]


def records(by_query, column, random):
    rows = [{"query": q, "id": d, column: value} for q, documents in by_query.items() for d, value in documents.items()]
    return [rows[index] for index in random.permutation(len(rows))]


@pytest.mark.parametrize(("queries", "documents", "levels"), [(30, 6, 3), (12, 40, 4), (10, 600, 10**6), (10, 600, 9)])
@pytest.mark.parametrize("min_grade", [1, 2])
def test_every_query_equals_trec_eval(queries, documents, levels, min_grade):
    random = np.random.default_rng(documents)

    def drawn(low, high):
        chosen = random.choice(documents, random.integers(1, documents), replace=False).tolist()
        return {f"{'dDé'[number % 3]}{number}": int(random.integers(low, high)) for number in chosen}

    qrels = {f"q{query}": drawn(-1, 4) | {"never found": 0} for query in range(queries)}
    run = {f"q{query}": drawn(-levels // 2, levels // 2) for query in range(1, queries + 1)}
    result = evaluate(
        {
            "task": "ranking",
            "dataset": {"splits": {"test": {"data": records(qrels, "label", random)}}},
            "predictions": {"data": records(run, "score", random)},
            "options": {"min_grade": min_grade},
            "metrics": list(TREC_NAMES),
            "slices": ["query"],
        }
    )
    expected = pytrec_eval.RelevanceEvaluator(qrels, set(TREC_NAMES.values()), min_grade).evaluate(run)
    for ours, theirs in TREC_NAMES.items():
        values = [expected.get(query, {theirs: 0})[theirs] for query in qrels]
        assert [result.find(ours, query=query).value for query in qrels] == pytest.approx(values), ours
        assert result[ours] == pytest.approx(np.mean(values))


def test_matrices_equal_scikit_learn():
    random = np.random.default_rng(0)
    grades, scores, weights = random.integers(0, 4, (20, 8)), random.random((20, 8)), random.random(20)
    expected = ndcg_score(grades, scores, k=3, sample_weight=weights)
    assert score("ranking", grades, scores=scores, weight=weights, metrics="ndcg@3")["ndcg@3"] == pytest.approx(
        expected
    )
    with pytest.raises(InputError, match="query="):
        score("ranking", [1, 0], scores=[0.2, 0.1])


@given(st.lists(st.tuples(*(st.integers(low, high) for low, high in [(0, 2), (-2, 9), (-2, 2), (1, 4)])), min_size=1))
def test_pair_metrics_equal_a_plain_loop(rows):
    totals = {1: 0, -1: 0, 0: 0}
    for first, second in combinations(rows, 2):
        if first[0] == second[0] and first[1] != second[1]:
            totals[np.sign((first[1] - second[1]) * (first[2] - second[2]))] += (first[3] + second[3]) / 2
    query, grades, scores, weights = zip(*rows, strict=True)
    assume(set(grades) != {-1})
    result = score("ranking", grades, scores=scores, query=query, weight=weights, metrics=PAIRS)
    every = sum(totals.values())
    assert result["pnpair"] == (pytest.approx(totals[1] / totals[-1]) if totals[-1] else None)
    assert result["pair_accuracy"] == (pytest.approx((totals[1] + totals[0] / 2) / every) if every else None)


@pytest.mark.parametrize(("weight", "expected"), [(None, 4), ([1, 2, 3, 4, 1, 1], 7 / 3)])
def test_paddles_pnpair(weight, expected):
    columns = {"scores": [0.9, 0.5, 0.5, 0.7, 0.2, 0.1], "query": [1, 1, 1, 1, 2, 2], "weight": weight}
    assert score("ranking", [2, 1, 0, 0, 1, 0], **columns, metrics=PAIRS)["pnpair"] == pytest.approx(expected)


def test_a_document_that_the_run_lacks_comes_last_in_pairs(run_spec):
    files = {"qrels": "q 0 a 2\nq 0 b 1\nq 0 c 0\n", "run": "q Q0 b 1 -5 x\nq Q0 c 2 -6 x\nq Q0 z 3 -7 x\n"}
    assert run_spec(TREC + "metrics: [pair_accuracy]", files)["pair_accuracy"] == pytest.approx(1 / 3)


def test_document_weights_are_an_error_for_a_mean_over_queries(run_spec):
    spec = "task: ranking\ndataset: {splits: {test: test.csv}, weight: w}\ngates: [{metric: map, min: 0}]"
    assert_error(run_spec(spec, {"test.csv": "query,label,prediction,w\n1,1,2,1\n1,0,1,3\n"}), "varies within a query")


@pytest.mark.parametrize("ids", [["d10", "d9"], ["d9", "d10"], [10, 9]])
def test_ties_go_by_id_descending_as_text(ids):
    result = score("ranking", [int("10" in str(name)) for name in ids], scores=[2, 2], query=["q", "q"], id=ids)
    assert result["mrr"] == 0.5
    assert "by document id" in result.notes[0]


def test_without_ids_a_constant_model_gains_nothing_from_row_order():
    assert score("ranking", [1, 0, 0], scores=[1, 1, 1], query=[7, 7, 7])["mrr"] == pytest.approx(1 / 3)


def test_scores_are_compared_in_float64():
    assert score("ranking", [1, 0], scores=[1 + 1e-12, 1], query=[1, 1], id=["a", "b"])["mrr"] == 1


def test_missing_unjudged_and_barren_queries_are_reported(run_spec):
    qrels = "q1 0 a 1\nq2 0 a 0\nq3 0 a 1\nq4 0 a 1\n"
    result = run_spec(TREC, {"qrels": qrels, "run": "".join(f"q{n} Q0 a 1 1 x\n" for n in (1, 2, 3, 5))})
    assert (result["map"], result.examples) == (0.5, 4)
    notes = "\n".join(result.notes)
    for phrase in ("lacks 1 judged query, scored as 0: q4", "1 query without judgments", "score as 0: q2"):
        assert phrase in notes


@pytest.mark.parametrize(
    ("run", "phrases"),
    [
        ("q Q0 a 1 2 x\nr Q0 a 1 2 x\nq Q0 a 2 1 x\n", ["run, line 3", "'a' of query 'q'", "from line 1"]),
        ("07 Q0 a 1 2 x\n", ["none of the queries", "'07'"]),
        ("", ["it is empty"]),
        ("q Q0 a 1 nan x\n", ["run, line 1", "not a finite number"]),
    ],
)
def test_a_bad_run_is_named(run_spec, run, phrases):
    assert_error(run_spec(TREC, {"qrels": "q 0 a 1\n", "run": run}), *phrases)


@pytest.mark.parametrize(
    ("keys", "table", "phrase"),
    [
        ("", "qid,label,prediction\n1,1,1\n", "dataset.query"),
        ("", "query,label,prediction\n1,1,1\n,0,2\n", "line 3"),
        ("", "query,id,label,prediction\n1,a,1,1\n1,a,0,2\n", "repeated from line 2"),
        ("predictions: {scores: label}", "query,label\n1,1\n", "is the truth"),
        ("predictions: {label: rank}", "query,label,rank\n1,1,1\n", "`predictions.ranks`"),
        ("slices: [site]", "query,label,prediction,site\n1,1,1,x\n1,0,2,y\n", "one value per query"),
        ("predictions: run.csv", "query,label\n2,1\n1,0\n", "has another query"),
    ],
)
def test_a_bad_table_is_named(run_spec, keys, table, phrase):
    assert_error(run_spec(TABLE + keys, {"test.csv": table, "run.csv": "query,score\n1,1\n2,1\n"}), phrase)


def test_a_table_takes_a_trec_baseline_slices_and_aggregates(run_spec):
    spec = """
        task: ranking
        dataset: {splits: {test: test.csv}, query: topic, id: doc, label: grade}
        predictions: {path: new.csv, scores: bm25}
        baseline: {path: old.txt, format: trec, scores: score}
        metrics: [mean(words)]
        gates: [{metric: mrr, slice: language, max_regression: 0}]
    """
    files = {
        "test.csv": "topic,doc,grade,language\n1,a,1,de\n2,a,1,fr\n1,b,0,de\n",
        "new.csv": "topic,doc,bm25,words\n2,b,9,4\n2,a,1,4\n1,a,5,2\n",
        "old.txt": "1 Q0 b 1 2 x\n1 Q0 a 2 1 x\n2 Q0 a 1 1 x\n",
    }
    result = run_spec(spec, files)
    assert check(result, "mrr[language]").outcome == "failed"
    rows = [result.find("mrr", language=language) for language in ("de", "fr")]
    assert [(row.value, row.baseline) for row in rows] == [(1, 0.5), (0.5, 1)]
    assert result["mean(words)"] == 3
    assert [series.y for series in next(f for f in result.figures if "Recall" in f.title).series] == [[0.5, 1]] * 2


def test_a_runs_own_column_follows_the_judged_queries(run_spec):
    spec = TABLE + "predictions: {path: run.csv, scores: s}\nmetrics: [mean(ms)]\nslices: [query]"
    files = {"test.csv": "query,id,label\nx,a,1\ny,a,1\n", "run.csv": "query,id,s,ms\nz,a,1,1\ny,a,1,20\nx,a,1,30\n"}
    assert run_spec(spec, files).find("mean(ms)", query="x").value == 30


def test_a_snapshot_ignores_row_order_and_format_but_not_a_grade(run_spec):
    snapshot = "baseline: {snapshot: base.json}\ngates: [{metric: map, max_regression: 0}]"
    run_spec(TREC + snapshot, {"qrels": "1 0 a 1\n1 0 b 0\n", "run": "1 Q0 a 1 2 x\n"}, update_baseline=True)
    table = "query,id,label,prediction\n1,b,{},1\n1,a,1,2\n"
    assert run_spec(TABLE + snapshot, {"test.csv": table.format(0)}).outcome == "passed"
    assert run_spec(TABLE + snapshot, {"test.csv": table.format(1)}).outcome == "error"


@pytest.mark.parametrize(
    ("header", "train", "test", "leaks"),
    [
        ("query", ["q7", "q8"], ["q8", "q9"], {"id": 1, "duplicates": 1}),
        ("query,text", ["q7,red shoes", "q8,blue hat"], ["q1,Blue  Hat", "q2,socks"], {"duplicates": 1}),
        ("query", ["red shoes", "blue hat"], ["Blue Hat", "wool socks"], {"duplicates": 1}),
        ("query", ["1", "2"], ["1", "2"], {"duplicates": 2}),
    ],
)
def test_a_query_in_two_splits_is_found_and_shared_documents_are_not(run_spec, header, train, test, leaks):
    def table(queries, documents):
        return f"{header},id,label,prediction\n" + "".join(f"{q},{d},1,1\n" for q in queries for d in documents)

    spec = "task: ranking\ndataset: {splits: {train: train.csv, test: test.csv}}\nevaluation: {split: test}"
    result = run_spec(spec, {"train.csv": table(train, "ab"), "test.csv": table(test, "bc")})
    assert {check.name: check.count for check in result.checks if check.count} == leaks
    assert result.outcome == ("failed" if leaks else "passed")


@pytest.mark.parametrize("answered", [7, 999])
def test_a_run_may_lack_all_the_queries_of_a_batch_but_not_of_every_batch(tmp_path, answered):
    judgments = "".join(f"{row // 10},d{row % 10},{row % 3}\n" for row in range(600))
    (tmp_path / "judged.csv").write_text("query,id,label\n" + judgments)
    (tmp_path / "run.csv").write_text(f"query,id,score\n{answered},d1,2\n{answered},d2,1\n")
    spec = {"task": "ranking", "dataset": {"splits": {"test": str(tmp_path / "judged.csv")}}}
    spec["predictions"] = str(tmp_path / "run.csv")
    batched = evaluate(spec, batch_rows=150)
    if answered == 999:
        assert_error(batched, "none of the queries")
    else:
        assert batched["map"] == pytest.approx(evaluate(spec)["map"]) != 0
        assert batched.batches > 1
