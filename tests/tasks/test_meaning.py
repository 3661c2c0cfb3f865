"""Columns are read for what they mean, or refused."""

import numpy as np
import pytest

from pytest_modeleval import InputError, evaluate, score
from tests.support import assert_error

REVIEWS = {"label": [0, 0, 1, 1, 0, 1], "sentiment": [0, 0, 1, 1, 0, 0], "score": [0.95, 0.9, 0.8, 0.7, 0.85, 0.6]}


def evaluated(task, table, predictions, batch_rows=None, **rest):
    spec = {"task": task, "dataset": {"splits": {"test": {"data": table}}}, "predictions": predictions}
    return evaluate(spec | rest, batch_rows=batch_rows)


@pytest.mark.parametrize("key", ["ranks", "distances"])
def test_the_lowest_comes_first(key):
    assert score("ranking", [[1, 0, 0]], **{key: [[1, 2, 3]]})["mrr"] == 1
    assert score("multiclass", [0, 2], **{key: [[1, 2, 3], [3, 2, 1]]})["accuracy"] == 1
    assert (
        score("multilabel", [[1, 0, 0], [0, 1, 1]], **{key: [[1, 3, 3], [3, 2, 1]]}, options={"threshold": 2})[
            "f1_micro"
        ]
        == 1
    )
    faces = score("binary", [1, 1, 0], **{key: [0.2, 0.6, 0.9]}, options={"threshold": 0.6})
    assert (faces["roc_auc"], faces["accuracy"]) == (1, 1)


@pytest.mark.parametrize("task", ["ranking", "binary"])
@pytest.mark.parametrize(
    ("column", "key"),
    [
        ("Rank", "ranks"),
        ("bm25_rank", "ranks"),
        ("_distance", "distances"),
        ("cosineDistance", "distances"),
        *((name, None) for name in ("rerank_score", "neg_distance", "pagerank", "p_pos", "distilbert")),
    ],
)
def test_scores_that_are_named_otherwise(task, column, key):
    result = evaluated(task, {"query": ["q1", "q1"], "label": [1, 0], column: [1, 2]}, {"scores": column})
    if key:
        assert_error(result, column, f"`predictions.{key}`")
    else:
        assert result.outcome == "passed"


def test_a_regressor_may_predict_a_distance_and_takes_no_ranks():
    trips = {"label": [3.0, 5.0], "distance": [4.0, 5.0]}
    assert evaluated("regression", trips, {"scores": "distance"})["mae"] == 0.5
    assert_error(evaluated("regression", trips, {"distances": "distance"}), "not for regression")


@pytest.mark.parametrize("batch_rows", [None, 2])
def test_the_probability_of_the_predicted_class(batch_rows):
    wrong = evaluated("binary", REVIEWS, {"label": "sentiment", "probabilities": "score"}, batch_rows)
    assert_error(wrong, "`predictions.label_probability`")
    result = evaluated("binary", REVIEWS, {"label": "sentiment", "label_probability": "score"}, batch_rows)
    assert result["roc_auc"] == 1
    assert result["log_loss"] == pytest.approx(-np.log([0.95, 0.9, 0.8, 0.7, 0.85, 0.4]).mean())


def test_with_many_classes_it_gives_the_calibration_error():
    result = score("multiclass", ["joy", "fear", "anger"], label=["joy", "fear", "joy"], label_probability=[0.85] * 3)
    assert result["ece"] == pytest.approx(0.85 - 2 / 3)


def test_a_high_threshold_is_no_contradiction_but_the_other_class_is():
    p = np.linspace(0.5, 1, 20)
    assert score("binary", p > 0.7, label=p > 0.8, probabilities=p)["roc_auc"] == 1
    with pytest.raises(InputError, match="negative class's probability"):
        score("binary", p > 0.7, label=p > 0.8, probabilities=1 - p)


@pytest.mark.parametrize("batch_rows", [None, 2])
@pytest.mark.parametrize("task", ["binary", "multiclass", "multilabel", "regression", "ranking", "transcription"])
def test_withheld_labels(task, batch_rows):
    table = {"query": ["a", "b", "c", "d"], "label": [-1] * 4, "prediction": [-1, 1, 1, -1]}
    assert_error(evaluated(task, table, None, batch_rows), "-1 in every row")
    assert evaluated(task, table | {"label": [-1, -1, -1, 1]}, None, batch_rows).outcome == "passed"


def test_each_model_has_its_threshold_per_class():
    table = {"label": [["cat"], ["dog"]], "p_cat": [0.4, 0.1], "p_dog": [0.1, 0.7]}
    candidate = {"probabilities": "p_*", "threshold": {"cat": 0.3}}
    row = evaluated("multilabel", table, candidate, baseline={"threshold": [0.5, 0.8]}).find("recall_micro")
    assert (row.value, row.baseline) == (1, 0)


@pytest.mark.parametrize(
    ("predictions", "options", "phrase"),
    [
        ({"label": "sentiment", "threshold": 0.3}, {}, "`predictions.threshold` has no effect"),
        ({"probabilities": "score", "threshold": 30}, {}, "`predictions.threshold` is 30"),
        ({"probabilities": "score", "threshold": [0.3, 0.4]}, {}, "a binary model has one"),
        ({"probabilities": "score", "threshold": 0.3}, {"threshold": 0.4}, "`options.threshold` has no effect"),
    ],
)
def test_a_threshold_that_cannot_apply(predictions, options, phrase):
    assert_error(evaluated("binary", REVIEWS, predictions, options=options), phrase)


def test_a_list_is_reduced_as_the_metric_says():
    table = {"judges": [[2, 1, 3], [5]], "passed": [[True, False], [True, True]], "sum(cost)": [1, 2]}
    expected = {"mean(mean(judges))": 3.5, "mean(sum(judges))": 5.5, "p50(min(judges))": 3, "min(max(judges))": 3}
    expected |= {"sum(judges)": 11, "mean(mean(passed))": 0.75, "mean(sum(cost))": 1.5}
    result = score("values", table, metrics=list(expected))
    assert {name: result[name] for name in expected} == expected
    with pytest.raises(InputError, match=r"p95\(mean\(judges\)\)"):
        score("values", table, metrics=["p95(judges)"])
    with pytest.raises(InputError, match="so it has no mean"):
        score("values", {"judges": [[2], []]}, metrics=["mean(mean(judges))"])


@pytest.mark.parametrize(("task", "key"), [("multiclass", "label"), ("regression", "label"), ("binary", "scores")])
@pytest.mark.parametrize(("rows", "wrong", "is_noted"), [(100, 0, True), (99, 0, False), (200, 1, False)])
def test_a_copy_of_the_truth_is_noted(task, key, rows, wrong, is_noted):
    truth = np.arange(rows) % 2
    table = {"label": truth, "y": np.r_[1 - truth[:wrong], truth[wrong:]]}
    notes = evaluated(task, table, {key: "y"}, batch_rows=60).notes
    assert any("equal the truth in every one" in note for note in notes) == is_noted
