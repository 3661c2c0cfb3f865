"""Data on which a careless test of noise, or a careless snapshot, gives the wrong verdict."""

import numpy as np
import pytest

from pytest_modeleval import evaluate
from tests.gates.test_noise import SIGNIFICANT, gate, judged
from tests.support import assert_error

RANDOM = np.random.default_rng(0)
TRUTH = np.arange(3000) % 3


def wrong_on(share, seed):
    return (TRUTH + (np.random.default_rng(seed).random(len(TRUTH)) < share)) % 3


def values(column, *gates):
    return evaluate({"task": "values", "dataset": {"splits": {"test": {"data": {"x": column}}}}, "gates": list(gates)})


@pytest.mark.parametrize("metric", ["f1_macro", "recall_macro", "precision_macro"])
@pytest.mark.parametrize("strays", [1, 2, 3])
def test_a_few_stray_predictions_neither_hide_a_drop_nor_make_one(metric, strays):
    old = wrong_on(0.06, 1)
    for new, outcome in ((old.copy(), "passed"), (wrong_on(0.2, 2), "failed")):
        new[:strays] = 9
        assert judged({"label": TRUTH, "new": new, "old": old}, {"metric": metric, **SIGNIFICANT}).outcome == outcome


@pytest.mark.parametrize(("metric", "key"), [("balanced_accuracy", "label"), ("roc_auc_macro", "scores")])
def test_a_class_of_two_examples_proves_nothing(metric, key):
    truth = np.r_[3, 3, TRUTH]
    old, new = (np.eye(4)[truth] for _ in range(2))
    new[:2] = [1, 0, 0, -1]
    table = {"label": truth} | {
        name: s if key == "scores" else s.argmax(1) for name, s in {"new": new, "old": old}.items()
    }
    assert judged(table, {"metric": metric, **SIGNIFICANT}, key=key).outcome == "passed"


@pytest.mark.parametrize("outliers", [1, 2, 3])
@pytest.mark.parametrize(
    "limit",
    [{"metric": "rmse", "max_regression": 0}, {"metric": "mae", "max_regression": 0}, {"metric": "rmse", "max": 1.2}],
)
def test_huge_errors_neither_hide_a_drop_nor_make_one(limit, outliers):
    truth, old, new = np.random.default_rng(1).normal(size=(3, 2000))
    for scale, outcome in ((1, "passed"), (2, "failed")):
        errors = np.r_[[1e4] * outliers, scale * new[outliers:]]
        table = {"label": truth, "new": truth + errors, "old": truth + old}
        result = judged(table, limit | {"fail_when": "significant"}, task="regression")
        assert result.outcome == outcome


def test_a_constant_column_is_judged_in_its_own_unit():
    assert values([0.002] * 40, {"metric": "mean(x)", "max": 0.001, "fail_when": "significant"}).outcome == "failed"
    assert values([0.002] * 40, {"metric": "mean(x)", "max": 0.01, "fail_when": "unproven"}).outcome == "passed"


def test_extremes():
    errors = RANDOM.random((2, 300))
    for scale, outcome in ((1, "passed"), (5, "failed")):
        table = {"label": np.zeros(300), "new": scale * errors[0], "old": errors[1]}
        assert judged(table, {"metric": "max_absolute_error", **SIGNIFICANT}, task="regression").outcome == outcome
    assert_error(values([1, 2], {"metric": "max(x)", "max": 9, "fail_when": "unproven"}), "percentile")


def test_a_calibrated_model_is_not_blamed_for_the_noise_in_its_bins():
    p = RANDOM.random((20, 300))
    limit = {"metric": "ece", "max": 0.02, "fail_when": "significant"}
    tables = [{"label": RANDOM.random(300) < row, "new": row} for row in p]
    assert sum(judged(t, limit, task="binary", key="probabilities").outcome == "failed" for t in tables) <= 1
    assert judged(tables[0] | {"new": 1 - p[0]}, limit, task="binary", key="probabilities").outcome == "failed"


def test_dust_in_float32_and_in_sums_that_cancel():
    assert values(np.float32([0.1, 0.1]), {"metric": "max(x)", "max": 0.1}).outcome == "passed"
    assert values([0.1, 0.2, -0.3], {"metric": "sum(x)", "max": 0}).outcome == "passed"
    assert "is 0.1000001, above" in gate(values([0.1000001], {"metric": "max(x)", "max": 0.1})).message


def test_min_support_counts_what_the_value_rests_on():
    table = {"label": [1, 1, 0, 0, 0, 1], "new": [1, 1, 0, 1, 0, 1], "s": list("xxxyyz"), "w": [1, 1, 1, 1, 1, 0]}
    result = judged(table, {"metric": "recall", "slice": "s", "min": 0.5, "min_support": 1}, task="binary", weight="w")
    assert (result.outcome, result.find("recall", s="x").support) == ("passed", 2)
    assert "(s=y), (s=z)" in gate(result).message


def test_a_gap_does_not_pass_over_a_named_class():
    table = {"label": list("aaaabb"), "new": list("aaaabb"), "t": list("xyxyxx")}
    limit = {"metric": "recall", "slice": "t", "max_gap": 0.1}
    assert_error(judged(table, limit | {"classes": ["a", "b"]}), "one slice only: b")
    assert "one slice only: b" in gate(judged(table, limit | {"classes": "all"})).message


def test_a_snapshot_is_not_used_for_other_slices_or_another_positive_class(run_spec):
    spec = "task: binary\ndataset: {splits: {test: t.csv}}\nbaseline: {snapshot: b.json}\nslices: [c]\n"
    rows, positive = "label,prediction,c\na,a,x\nb,a,x\nb,b,y\n", "options: {positive: a}\n"
    run_spec(spec + positive, {"t.csv": rows}, update_baseline=True)
    assert_error(run_spec(spec + "options: {positive: b}"), "other `options`")
    moved = {"t.csv": rows.replace("b,a,x", "b,a,y")}
    assert run_spec(spec + positive, moved).outcome == "passed"
    assert_error(run_spec(spec + positive + "gates: [{metric: accuracy, slice: c, max_regression: 0}]"), "column 'c'")
