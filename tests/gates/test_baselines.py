"""A baseline that no model could lose to is an error."""

import json

import pytest

from pytest_modeleval import evaluate
from tests.gates.support import gate, judged
from tests.support import assert_error

FILES = {
    "test.csv": "id,label\nclaim-001,1\nclaim-002,0\nclaim-003,1\n",
    "new.csv": "id,prediction,p\nclaim-001,1,0.9\nclaim-002,0,0.4\nclaim-003,0,0.3\n",
}
START = "task: binary\ndataset: {splits: {test: test.csv}}\n"
FRAUD = {"label": [1] * 5 + [0] * 5, "old": [0.3] * 5 + [0.02] * 5, "new": [0.8] + [0.4] * 9}


def regressing(metric):
    return {"metric": metric, "max_regression": 0}


@pytest.mark.parametrize(
    ("models", "metric"),
    [
        ("predictions: new.csv\nbaseline: ./new.csv", "accuracy"),
        ("predictions: new.csv\nbaseline: {label: Prediction}", "accuracy"),
        ("predictions: {path: new.csv, probabilities: p}\nbaseline: {probabilities: p}", "log_loss"),
        ("predictions: {path: new.csv, probabilities: p}\nbaseline: {threshold: 0.2}", "roc_auc"),
    ],
)
def test_the_baseline_is_the_candidate(run_spec, models, metric):
    assert_error(run_spec(f"{START}{models}\ngates: [{regressing(metric)}]", FILES), "the candidate itself")
    assert run_spec(f"{START}{models}\ngates: [{{metric: {metric}, min: 0.1}}]").outcome == "passed"


def test_one_function_is_not_two_models():
    def model(batch):
        return batch["amount"] > 100

    spec = {"task": "binary", "dataset": {"splits": {"test": {"amount": [20, 900], "label": [0, 1]}}}}
    assert_error(evaluate(spec | {"predictions": model, "baseline": model, "gates": [regressing("f1")]}), "itself")


def test_an_unchanged_model_and_another_threshold_are_honest(run_spec):
    gates = f"\ngates: [{regressing('recall')}]"
    copied = FILES | {"old.csv": FILES["new.csv"]}
    assert run_spec(f"{START}predictions: new.csv\nbaseline: old.csv{gates}", copied).outcome == "passed"
    result = run_spec(f"{START}predictions: {{path: new.csv, probabilities: p}}\nbaseline: {{threshold: 0.2}}{gates}")
    assert (result.outcome, result["recall"], result.find("recall").baseline) == ("failed", 0.5, 1)


@pytest.mark.parametrize(("metric", "outcome"), [("recall", "error"), ("accuracy", "error"), ("roc_auc", "failed")])
def test_a_silent_baseline_cannot_judge_decisions(metric, outcome):
    check = gate(judged(FRAUD, regressing(metric), task="binary", key="probabilities"))
    assert (check.outcome, "`threshold`" in check.message) == (outcome, outcome == "error")


def test_a_set_of_negatives_needs_no_positive_prediction():
    table = {"label": [0, 0, 0], "old": [0, 0, 0], "new": [0, 1, 0]}
    assert judged(table, regressing("specificity"), task="binary").outcome == "failed"


@pytest.mark.parametrize(
    ("task", "truth", "old", "metric"),
    [
        ("tagging", [["B-PER", "O"], ["B-LOC"]], [["B-PERSON", "O"], ["B-GPE"]], "f1_micro"),
        ("tagging", [["B-PER", "O"], ["B-LOC"]], [["O", "O"], ["O"]], "token_accuracy"),
        ("multilabel", [["sport", "news"], ["tech"]], [[], []], "subset_accuracy"),
    ],
)
def test_a_baseline_that_shares_no_class(task, truth, old, metric):
    assert_error(judged({"label": truth, "new": truth, "old": old}, regressing(metric), task=task), "the truth has")


@pytest.mark.parametrize("batch_rows", [None, 1])
@pytest.mark.parametrize(
    ("run", "phrase"),
    [
        ("301 Q0 doc1 1 9 bm25\n302 Q0 doc2 1 9 bm25\n", "no document that is judged"),
        ("301 Q0 FT911-3 1 9 bm25\n", "lacks 1 judged query: 302"),
    ],
)
def test_a_run_that_misses_the_judgments(run_spec, run, phrase, batch_rows):
    spec = "task: ranking\ndataset: {splits: {test: {path: qrels, format: trec}}}\npredictions: new\nbaseline: old\n"
    files = {"qrels": "301 0 FT911-3 1\n302 0 LA0101-7 1\n", "old": run}
    files["new"] = "301 Q0 FT911-3 1 9 dense\n302 Q0 LA0101-7 1 9 dense\n"
    assert_error(run_spec(spec + f"gates: [{regressing('mrr')}]", files, batch_rows=batch_rows), "old", phrase)


@pytest.mark.parametrize("old", [[], [{"image_id": 7, "category_id": 2, "bbox": [1, 1, 9, 9], "score": 0.5}]])
def test_a_detector_that_finds_nothing(run_spec, old):
    box = {"image_id": 7, "category_id": 1, "bbox": [1, 1, 9, 9]}
    categories = [{"id": 1, "name": "cone"}, {"id": 2, "name": "sign"}]
    truth = {"images": [{"id": 7}], "annotations": [box], "categories": categories}
    contents = {"val.json": truth, "new.json": [box | {"score": 0.9}], "old.json": old}
    spec = "task: detection\ndataset: {splits: {test: {path: val.json, format: coco}}}\npredictions: new.json\n"
    spec += f"baseline: old.json\ngates: [{regressing('map')}]"
    result = run_spec(spec, {name: json.dumps(content) for name, content in contents.items()})
    assert_error(result, "old.json has no detections")


def test_a_silent_model_does_not_become_a_snapshot(run_spec, tmp_path):
    spec = f"{START}predictions: {{path: new.csv, probabilities: p, threshold: 0.95}}\n"
    spec += f"baseline: {{snapshot: base.json}}\ngates: [{regressing('recall')}]"
    assert_error(run_spec(spec, FILES, update_baseline=True), "never predicts the positive class")
    assert not (tmp_path / "base.json").exists()
