"""A gate that could not have failed is an error."""

import numpy as np
import pytest

from pytest_modeleval import InputError, evaluate, score
from pytest_modeleval.tasks import TASK_NAMES, task_named
from tests.gates.support import SIGNIFICANT, answers, gate, judged
from tests.support import assert_error

PRICES = {"label": [100.0, 250.0], "new": [110.0, 260.0], "old": [105.0, 255.0]}
SPEECH = {"label": ["turn the lights off"], "new": ["turn the light off"], "old": ["turn lights off"]}


def test_a_collapse_cannot_hide_in_four_groups():
    table = answers(lost=400) | {"hospital": np.arange(400) % 4}
    assert_error(judged(table, {"metric": "accuracy", **SIGNIFICANT}, group="hospital"), "`fail_when: significant`")
    table["hospital"] = np.arange(400) % 8
    assert judged(table, {"metric": "accuracy", **SIGNIFICANT}, group="hospital").outcome == "failed"


def test_slices_too_small_to_fail_are_counted():
    table = answers(203) | {"country": ["DE"] * 100 + ["FR"] * 100 + ["LU", "LU", "MT"]}
    check = gate(judged(table, {"metric": "accuracy", "slice": "country", **SIGNIFICANT}))
    assert (check.outcome, check.unjudged) == ("passed", 2)
    assert "Not judged, with too few examples ever to fail: (country=LU), (country=MT)." in check.message


def test_a_named_class_needs_its_support_and_any_other_is_counted():
    table = {"label": ["invoice"] * 30 + ["fraud"] * 2, "new": ["invoice"] * 32}
    limit = {"metric": "recall", "min": 0.5, "min_support": 10}
    assert_error(judged(table, limit | {"classes": ["invoice", "fraud"]}), "'fraud'", "min_support")
    check = gate(judged(table, limit | {"classes": "all"}, classes=["invoice", "fraud", "refund"]))
    assert (check.outcome, check.unjudged) == ("passed", 2)
    assert "with no examples: refund" in check.message


@pytest.mark.parametrize(
    ("task", "table", "limit", "phrase"),
    [
        ("regression", PRICES, {"metric": "mae", "max_relative_regression": 5}, "`500%`"),
        ("regression", PRICES, {"metric": "mape", "max": 15}, "`5%`"),
        ("regression", PRICES, {"metric": "mae", "max_regression": "5%"}, "max_relative_regression"),
        ("transcription", SPEECH, {"metric": "wer", "max": 12}, "is a rate"),
        ("transcription", SPEECH, {"metric": "cer", "max_regression": 2}, "is a rate"),
        ("multiclass", answers(9), {"metric": "accuracy", "max_regression": 1}, "0.05"),
        ("multiclass", answers(9), {"metric": "accuracy", "max_relative_regression": 1}, "never fail"),
        ("multiclass", answers(9), {"metric": "accuracy", "min": "150%"}, "between 0 and 1"),
        ("multiclass", answers(9), {"metric": "examples", "max_regression": 0}, "set a `min`"),
        ("multiclass", answers(9), {"metric": "examples", "min": 5, "fail_when": "significant"}, "exact count"),
    ],
)
def test_a_limit_on_the_wrong_scale_is_refused(task, table, limit, phrase):
    assert_error(judged(table, limit, task=task), phrase)


@pytest.mark.parametrize(("written", "bound"), [("7%", 0.07), ("0.5 %", 0.005), ("150%", 1.5)])
def test_a_limit_may_be_a_percentage(written, bound):
    (finding,) = gate(judged(SPEECH, {"metric": "wer", "max": written}, task="transcription")).findings
    assert (finding.bound, finding.outcome) == (bound, "failed" if bound < 0.25 else "passed")


@pytest.mark.parametrize("task", TASK_NAMES)
def test_every_task_counts_its_examples(task):
    assert task_named(task).metrics.request("examples").name == "examples"


@pytest.mark.parametrize("batch_rows", [None, 2])
def test_a_shrunken_slice_fails(batch_rows):
    table = {"cost": [1, 2, 3, 4, 5], "country": ["DE", "DE", "DE", "FR", "FR"], "w": [9, 0.5, 1, 7, 0]}
    spec = {"task": "values", "dataset": {"splits": {"test": table}, "weight": "w"}}
    result = evaluate(spec | {"gates": [{"metric": "examples", "slice": "country", "min": 2}]}, batch_rows=batch_rows)
    assert (result.outcome, result["examples"], result.find("examples", country="FR").value) == ("failed", 4, 1)


@pytest.mark.parametrize(
    ("task", "name", "hint"),
    [
        ("binary", "pr_auc", "'average_precision'"),
        ("binary", "AUC", "'roc_auc'"),
        ("binary", "f2", "'fbeta@2'"),
        ("binary", "sensitivity", "'recall'"),
        ("multiclass", "macro-F1", "'f1_macro'"),
        ("multiclass", "auprc_macro", "'average_precision_macro'"),
        ("multiclass", "acuracy", "'accuracy'"),
        ("regression", "r2_score", "'r2'"),
        ("regression", "rsme", "'rmse'"),
        ("ranking", "P@10", "'precision@10'"),
        ("detection", "mAP50", "'map@0.5'"),
        *(("regression", name, None) for name in ("wmae", "mase", "rmspe", "nrmse", "adjusted_r2")),
        ("transcription", "mer", None),
    ],
)
def test_a_hint_never_names_another_metric(task, name, hint):
    with pytest.raises(InputError) as raised:
        task_named(task).metrics.request(name)
    assert f"Did you mean {hint}?" in str(raised.value) if hint else "Did you mean" not in str(raised.value)


def test_relevant_documents_alone_cannot_be_ranked_badly():
    table = {"query": ["q17", "q17", "q23"], "id": ["D-1", "D-2", "D-3"], "label": [1, 1, 1], "new": [0.2, 0.9, 0.1]}
    assert_error(judged(table, {"metric": "mrr", "min": 0.9}, task="ranking", key="scores"), "is relevant")
    graded = table | {"label": [2, 1, 1]}
    assert judged(graded, {"metric": "ndcg", "min": 0.99}, task="ranking", key="scores").outcome == "failed"
    live = {"task": "ranking", "dataset": {"splits": {"test": graded}}, "predictions": lambda batch: batch["new"]}
    assert_error(evaluate(live), "is relevant", "grade 0")
    assert evaluate(live | {"options": {"min_grade": 2}})["mrr"] == 0.25


def test_the_count_is_no_default():
    assert "examples" not in {row.metric for row in score("regression", [1, 2], label=[1, 3]).metrics}


def test_a_cutoff_that_takes_in_everything():
    table = {"label": [0, 2], "new": [[0.2, 0.5, 0.3], [0.6, 0.3, 0.1]]}
    assert_error(judged(table, {"metric": "accuracy@5", "min": 0.9}, key="probabilities"), "every class")
    assert judged(table, {"metric": "accuracy@2", "min": 0.9}, key="probabilities").outcome == "failed"
    table = {"query": ["q17"] * 3, "label": [1, 0, 0], "new": [1, 2, 3]}
    assert_error(judged(table, {"metric": "hit_rate@3", "min": 0.9}, task="ranking", key="scores"), "any order")
    assert judged(table, {"metric": "hit_rate@2", "min": 0.9}, task="ranking", key="scores").outcome == "failed"


def test_an_empty_column_has_no_slices_to_judge():
    limit = {"metric": "accuracy", "slice": "country", "min": 0.5}
    assert_error(judged(answers(3) | {"country": ["", None, ""]}, limit), "'country' is empty in every row")
    assert judged(answers(3) | {"country": ["", "DE", ""]}, limit).outcome == "passed"
