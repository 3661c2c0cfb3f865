"""Ids of several columns, one reading per source, and noise that goes by traits: each once gave a wrong verdict."""

import numpy as np
import pandas as pd
import pytest

from pytest_modeleval import evaluate, metric
from pytest_modeleval.metrics import user_metrics
from tests.laws.support import assert_same, evaluated
from tests.support import assert_error, check

in_any_batches = pytest.mark.parametrize("batch_rows", [None, 2])

# Joined without care, the first two ids would be one, and so would the last two.
VISITS = 'site,visit,label\n1,12,a\n11,2,b\n"x, y",z,a\nx,"y, z",b\n'
VISIT_SPEC = "task: multiclass\ndataset: {splits: {test: t.csv}, id: [site, visit]}\npredictions: p.csv"


@in_any_batches
def test_an_id_of_several_columns_matches(run_spec, batch_rows):
    predictions = 'visit,site,prediction\n"y, z",x,b\n2,11,b\nz,"x, y",b\n12,1,a\n'
    assert run_spec(VISIT_SPEC, {"t.csv": VISITS, "p.csv": predictions}, batch_rows=batch_rows)["accuracy"] == 0.75


@in_any_batches
@pytest.mark.parametrize(
    ("last", "phrases"),
    [("", ["no prediction for 1 id", "1, 12"]), ("11,2,a\n1,12,a\n", ["'11, 2' is repeated"])],
)
def test_an_id_of_several_columns_is_named_in_errors(run_spec, batch_rows, last, phrases):
    predictions = f'site,visit,prediction\nx,"y, z",b\n11,2,b\n"x, y",z,b\n{last}'
    assert_error(run_spec(VISIT_SPEC, {"t.csv": VISITS, "p.csv": predictions}, batch_rows=batch_rows), *phrases)


def test_an_id_of_several_columns_leaks_only_as_a_whole(run_spec):
    spec = "dataset: {splits: {train: a.csv, test: t.csv}, id: [site, visit]}\nevaluation: {split: test}"
    result = run_spec(spec, {"t.csv": VISITS, "a.csv": "site,visit,label\n1,2,a\n11,12,b\n11,2,b\n"})
    assert check(result, "id").count == 1


@in_any_batches
@pytest.mark.parametrize("index", [["frame"], ["clip", "frame"]])
def test_a_frames_named_index_counts_as_columns(index, batch_rows):
    keys = pd.DataFrame({"clip": ["intro", "intro", "outro", "outro"], "frame": [4, 3, 2, 1]})
    truth = keys.assign(label=[1.0, 2, 3, 4]).set_index(index)
    predictions = keys.assign(prediction=[1.0, 2, 3, 6]).set_index(index).iloc[::-1]
    spec = {"task": "regression", "dataset": {"splits": {"test": truth}, "id": index}, "predictions": predictions}
    result = evaluated(spec | {"slices": ["clip"]}, batch_rows=batch_rows)
    assert (result["mae"], result.find("mae", clip="outro").value) == (0.5, 1)


@in_any_batches
def test_declared_classes_that_are_one_number_stay_two(run_spec, batch_rows):
    spec = "task: multiclass\ndataset: {splits: {test: t.csv}, classes: [250.0, 250.00, 401.9]}"
    rows = "label,prediction\n250.0,250.0\n250.00,250.0\n250.00,250.00\n401.9,401.9\n"
    result = run_spec(spec, {"t.csv": rows}, batch_rows=batch_rows)
    assert (result["accuracy"], result["recall", "250.0"], result["recall", "250.00"]) == (0.75, 1, 0.5)


@pytest.mark.parametrize("name", ["ece", "map_error", "recall_macro"])
def test_a_custom_metrics_name_does_not_change_its_verdict(monkeypatch, name):
    monkeypatch.setattr(user_metrics, "_registered", {})
    truth = np.random.default_rng(0).normal(size=400)
    table = {"label": truth, "prediction": truth + np.random.default_rng(1).normal(size=400)}
    findings = []
    for own in ("gap", name):
        metric(own, better="lower")(lambda truth, predicted: np.abs(truth - predicted).mean())
        gate = {"metric": own, "max": 0.65, "fail_when": "significant"}
        result = evaluated({"task": "regression", "dataset": {"splits": {"test": table}}, "gates": [gate]})
        findings += [(found.outcome, found.p_value, found.measured.interval) for found in result.checks[1].findings]
    assert findings[0] == findings[1]
    assert findings[0][0] == "failed"


def price_files(first, second):
    header = "id;label;prediction\n"
    return {"one.csv": header + first + second, "two/part-0.csv": header + first, "two/part-1.csv": header + second}


@in_any_batches
@pytest.mark.parametrize(
    ("first", "second", "mae"),
    [
        ("a;1.200;1.100\nb;2.500;2.400\n", "c;1.000,5;1.100,5\nd;7;107\n", 100),
        ("a;1,200;1,100\nb;2,500;2,400\n", "c;0,5;0,6\nd;7;7,1\n", 0.1),
        ("a;1,200;1,100\nb;2,500;2,400\n", "c;0.5;100.5\nd;7;107\n", 100),
    ],
)
def test_one_shard_settles_the_decimal_mark_of_another(run_spec, batch_rows, first, second, mae):
    for path in ("one.csv", "two"):
        spec = f"task: regression\ndataset: {{splits: {{test: {path}}}}}"
        assert run_spec(spec, price_files(first, second), batch_rows=batch_rows)["mae"] == pytest.approx(mae)


@in_any_batches
def test_shards_that_disagree_on_the_decimal_mark_are_refused_like_one_file(run_spec, batch_rows):
    for path in ("one.csv", "two"):
        spec = f"task: regression\ndataset: {{splits: {{test: {path}}}}}"
        result = run_spec(spec, price_files("a;1,5;1\nb;2,5;2\n", "c;0.5;1\nd;7;7\n"), batch_rows=batch_rows)
        assert_error(result, "'0.5'", "other rows have a decimal comma")


@pytest.mark.parametrize("seed", range(3))
def test_equal_models_with_rare_classes_get_one_p_value_in_any_batches(seed):
    random = np.random.default_rng(seed)
    shares = 1 / np.arange(1, 81) ** 1.5
    truth = random.choice(80, 2000, p=shares / shares.sum())
    new, old = (np.where(random.random(2000) < 0.8, truth, random.permutation(truth)) for _ in range(2))
    spec = {
        "task": "multiclass",
        "dataset": {"splits": {"test": {"label": truth, "prediction": new, "old": old}}},
        "baseline": {"label": "old"},
        "gates": [{"metric": "f1_macro", "max_regression": 0, "fail_when": "significant"}],
    }
    whole = evaluated(spec)
    assert_same(evaluate(spec, batch_rows=200), whole)
    assert whole.outcome == "passed" and whole.checks[1].findings[0].p_value is not None


@pytest.mark.parametrize(("cells", "batches"), [(10**9, 1), (60_000, 4)])
def test_the_results_file_counts_the_batches(run_plugin, monkeypatch, cells, batches):
    monkeypatch.setattr("pytest_modeleval.engine.sizing._BATCH_CELLS", cells)
    rows = "label,prediction\n" + "cat,cat\ndog,cat\n" * 12_000
    run = run_plugin({"t.csv": rows, "a.eval.yaml": "task: multiclass\ndataset: {splits: {test: t.csv}}"})
    assert [spec["batches"] for spec in run.results["specs"]] == [batches]
