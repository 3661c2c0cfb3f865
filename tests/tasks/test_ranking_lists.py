"""Rankings with a row per query equal those with a row per document."""

import pytest

from pytest_modeleval import evaluate
from tests.support import assert_error, check

RELEVANT = {"q-1": ["faq", "shop"], "q-2": ["blog"], "q-3": [], "q-4": ["faq"]}
FOUND = {"q-1": ["blog", "shop", "faq"], "q-2": ["blog"], "q-3": ["faq"], "q-4": []}
QRELS = {query: dict.fromkeys(names, 1) or {"shop": 0} for query, names in RELEVANT.items()}
RUN = {query: {name: -rank for rank, name in enumerate(names)} or {"nothing": 0} for query, names in FOUND.items()}
LISTS = {"id": list(RELEVANT), "query": ["a b", "c d", "e f", "g h"], "label": list(RELEVANT.values())}
ANSWERS = {"id": list(FOUND)[::-1], "prediction": list(FOUND.values())[::-1]}


def judged(split, predictions, batch_rows=None, **keys):
    spec = {
        "task": "ranking",
        "dataset": {"splits": {"test": {"data": split}}},
        "predictions": predictions and {"data": predictions},
    }
    return evaluate(spec | keys, batch_rows=batch_rows)


@pytest.mark.parametrize(
    ("split", "predictions"),
    [
        (LISTS, ANSWERS),
        (LISTS, RUN),
        (QRELS, ANSWERS),
        (LISTS | {"prediction": list(FOUND.values())}, None),
        ({"label": LISTS["label"]}, list(FOUND.values())),
    ],
)
@pytest.mark.parametrize("batch_rows", [None, 3])
def test_either_side_may_have_a_row_per_query(split, predictions, batch_rows):
    expected = judged(QRELS, RUN)
    result = judged(split, predictions, batch_rows)
    assert result.examples == 4
    assert result["mrr"] == 0.375
    assert {row.metric: row.value for row in result.metrics} == pytest.approx(
        {row.metric: row.value for row in expected.metrics}
    )


def test_a_querys_columns_slice_weigh_and_aggregate():
    split = LISTS | {"kind": list("aabb"), "uses": [3, 1, 1, 0]}
    dataset = {"splits": {"test": {"data": split}}, "weight": "uses"}
    result = judged(split, ANSWERS | {"ms": [9, 9, 20, 40]}, dataset=dataset, slices=["kind"], metrics=["mean(ms)"])
    assert result.find("mrr", kind="a").value == (3 * 0.5 + 1) / 4
    assert result["mean(ms)"] == (3 * 40 + 20 + 9) / 5


def test_training_queries_are_found_by_their_text():
    splits = {"test": {"data": LISTS}, "train": {"data": {"id": ["t-1"], "query": ["C  d"], "label": [["faq"]]}}}
    result = judged(LISTS, ANSWERS, dataset={"splits": splits}, evaluation={"split": "test"})
    assert check(result, "duplicates").count == 1


@pytest.mark.parametrize(
    ("split", "predictions", "phrase"),
    [
        (LISTS | {"id": ["q-1"] * 4}, ANSWERS, "the id 'q-1' is repeated"),
        (LISTS, ANSWERS | {"prediction": [["faq", "faq"]] * 4}, "the document 'faq'"),
        (LISTS, ANSWERS | {"prediction": [[{"doc": "faq"}]] * 4}, "prediction[*].id"),
        (LISTS, [["faq"]], "has 1 row"),
        (LISTS | {"prediction": [0.1] * 4}, None, "a list of documents too"),
        ({"query": ["u"], "id": ["faq"], "rating": [0]}, RUN, "'rating' looks like a grade"),
    ],
)
def test_what_would_be_misread_is_refused(split, predictions, phrase):
    assert_error(judged(split, predictions), phrase)


def test_three_fields_that_are_scores_are_not_taken_for_ranks(run_spec):
    files = {"qrels.trec": "1 0 a 1\n", "run.trec": "1 a 17\n1 b 4\n"}
    assert_error(
        run_spec("{task: ranking, dataset: {splits: {test: qrels.trec}}, predictions: run.trec}", files), "not places"
    )
