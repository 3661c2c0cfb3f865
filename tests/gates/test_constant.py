import numpy as np
import pytest
from sklearn import metrics
from sklearn.dummy import DummyClassifier, DummyRegressor

from pytest_modeleval import evaluate
from tests.support import assert_error

RANDOM = np.random.default_rng(0)


def against_constant(task, test, train=None, batch_rows=None, **keys):
    splits = {"test": {"data": test}} | ({"train": {"data": train}} if train else {})
    spec = {
        "task": task,
        "dataset": {"splits": splits},
        "evaluation": {"split": "test"},
        "baseline": {"constant": True},
    }
    return evaluate(spec | {"leakage": {"duplicates": False, "split": False}} | keys, batch_rows=batch_rows)


@pytest.mark.parametrize("batch_rows", [None, 70])
def test_classes_get_the_training_splits_commonest_and_their_shares(batch_rows):
    train = RANDOM.choice(["oak", "elm", "ash"], 500, p=[0.2, 0.5, 0.3])
    truth = RANDOM.choice(["oak", "elm", "ash"], 200, p=[0.6, 0.1, 0.3])
    test = {"label": truth} | {f"p_{name}": np.where(truth == name, 0.8, 0.1) for name in ("ash", "elm", "oak")}
    result = against_constant("multiclass", test, {"label": train}, batch_rows, predictions={"probabilities": "p_*"})
    dummy = DummyClassifier().fit(train, train)
    assert result.find("accuracy").baseline == pytest.approx(dummy.score(truth, truth))
    assert result.find("log_loss").baseline == pytest.approx(metrics.log_loss(truth, dummy.predict_proba(truth)))
    assert result.find("roc_auc_macro").baseline == 0.5


@pytest.mark.parametrize(("answer", "metric"), [(0, "accuracy"), (1, "f1"), (1, "precision")])
def test_no_constant_model_beats_it(answer, metric):
    test = {"label": [0] * 90 + [1] * 10, "prediction": [answer] * 100}
    assert against_constant("binary", test, gates=[{"metric": metric, "min_improvement": 0.01}]).outcome == "failed"
    test["prediction"] = [0] * 89 + [1] * 11
    assert against_constant("binary", test, gates=[{"metric": metric, "min_improvement": 0.01}]).outcome == "passed"


@pytest.mark.parametrize(
    ("metric", "dummy", "loss"),
    [
        ("rmse", DummyRegressor(), metrics.root_mean_squared_error),
        ("mae", DummyRegressor(strategy="median"), metrics.mean_absolute_error),
        (
            "pinball@0.9",
            DummyRegressor(strategy="quantile", quantile=0.9),
            lambda *both: metrics.mean_pinball_loss(*both, alpha=0.9),
        ),
    ],
)
def test_each_loss_of_a_regression_gets_its_own_best_number(metric, dummy, loss):
    train, truth = RANDOM.lognormal(5, 1, (2, 300))
    result = against_constant("regression", {"label": truth, "prediction": truth * 1.1}, {"label": train})
    assert result.find(metric).baseline == pytest.approx(loss(truth, dummy.fit(train, train).predict(truth)))


def test_labels_are_chosen_if_most_training_rows_have_them():
    train = {"label": [["live", "jazz"], ["live"], ["live", "opera"], ["folk"]]}
    test = {"label": [["live"], ["jazz"], ["folk", "live"]], "prediction": [["live"], ["jazz"], ["folk"]]}
    assert against_constant("multilabel", test, train).find("subset_accuracy").baseline == pytest.approx(1 / 3)


def test_several_runs_of_the_candidate_meet_one_constant():
    truth = [0] * 60 + [1] * 40
    runs = [{"data": {"prediction": truth[:-wrong] + [0] * wrong}} for wrong in (2, 4, 9)]
    row = against_constant("binary", {"label": truth}, predictions={"runs": runs}).find("accuracy")
    assert (row.runs, row.baseline, row.baseline_runs) == ([0.98, 0.96, 0.91], 0.6, None)


def test_what_has_no_constant_is_refused():
    test = {"label": ["yes", "no"], "prediction": ["yes", "no"]}
    assert_error(against_constant("transcription", test), "`constant` is for the tasks binary")
    assert_error(against_constant("multiclass", test, {"label": ["ja", "nein"]}), "has none of the classes")
    assert_error(against_constant("multiclass", test, {"x": [1], "y": [2]}), "no column 'label'")
    assert_error(
        against_constant("multiclass", test, baseline={"constant": True, "label": "old"}), "Remove the other keys"
    )
    assert_error(against_constant("multiclass", test, baseline={"constant": False}), "would be the candidate itself")
