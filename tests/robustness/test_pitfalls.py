"""Faults reported against other evaluation tools that span several parts. Each task's tests hold the rest."""

import io

import numpy as np
import pandas as pd
import pytest

from tests.support import assert_error, check


def spec(task, more="", dataset=""):
    return f"{{task: {task}, dataset: {{splits: {{test: t.csv}}, {dataset}}}, {more}}}"


def test_logits_are_not_taken_for_probabilities_in_a_shard_that_looks_like_them(run_spec):
    files = {"t.csv": "id,label\na,0\nb,1\n", "p/1.csv": "id,z\na,0.8\n", "p/2.csv": "id,z\nb,1.2\n"}
    assert run_spec(spec("binary", "predictions: {path: p, logits: z}"), files)["roc_auc"] == 1
    assert_error(run_spec(spec("binary", "predictions: {path: p, probabilities: z}")), "p/2.csv, line 2", "logits")


def test_narrow_labels_reach_the_last_cell_of_the_confusion_matrix(run_plugin, pytester):
    arrays = io.BytesIO()
    np.savez(arrays, label=np.uint8([19]), prediction=np.uint8([19]))
    text = spec("multiclass", dataset=f"classes: {list(range(20))}").replace("t.csv", "t.npz")
    run_plugin({"t.npz": arrays.getvalue(), "a.eval.yaml": text})
    matrix = pd.read_csv(pytester.path / "model-eval-report/a/confusion.csv", index_col=0)
    assert np.argwhere(matrix.to_numpy()).tolist() == [[19, 19]]


def test_a_class_absent_from_both_sides_is_left_out_of_averages(run_spec):
    result = run_spec(
        spec("multiclass", dataset="classes: [0, 1, 2]"), {"t.csv": "label,prediction\n0,0\n0,1\n1,1\n1,1\n"}
    )
    assert result["f1_macro"] == pytest.approx((2 / 3 + 4 / 5) / 2)


@pytest.mark.parametrize("metric", ["kappa", "roc_auc", "precision"])
def test_a_gate_on_one_class_never_passes(run_spec, metric):
    more = f"predictions: {{probabilities: p}}, gates: [{{metric: {metric}, min: 0}}]"
    result = run_spec(spec("binary", more), {"t.csv": "label,p\n0,0.1\n0,0.2\n0,0.3\n"})
    assert (result["accuracy"], check(result, metric).outcome) == (1, "error")


def test_real_words_are_not_missing_values(run_spec):
    assert run_spec(spec("transcription"), {"t.csv": "label,prediction\nnull,null\neins,zwei\n"})["wer"] == 0.5


def test_predictions_in_another_order_match_by_id_and_repeats_are_refused(run_spec):
    files = {"t.csv": "id,label\na,1\nb,0\n", "p.csv": "id,prediction\nb,0\na,1\n"}
    assert run_spec(spec("binary", "predictions: p.csv"), files)["accuracy"] == 1
    assert_error(run_spec(spec("binary", "predictions: p.csv"), {"p.csv": files["p.csv"] + "a,1\n"}), "'a' is repeated")


def test_a_fall_from_a_negative_baseline_is_a_relative_regression(run_spec):
    more = "baseline: {label: old}, gates: [{metric: r2, max_relative_regression: 0.5}]"
    result = run_spec(
        spec("regression", more), {"t.csv": f"label,prediction,old\n-1,-1,-1\n1,{1 + 2.8**0.5},{1 + 2.4**0.5}\n"}
    )
    assert (result["r2"], result.find("r2").baseline) == pytest.approx((-0.4, -0.2))
    assert result.outcome == "failed"


@pytest.mark.parametrize("where", ["{country: FR, device: web}", "{device: web, country: FR}"])
def test_a_gate_on_two_columns_in_either_order(run_spec, where):
    files = {"t.csv": "country,device,label,prediction\nFR,web,a,a\nFR,web,b,a\nFR,app,b,b\nDE,tv,a,a\n"}
    text = spec("multiclass", f"gates: [{{name: g, metric: accuracy, where: {where}, min: 0.6}}]")
    (finding,) = check(run_spec(text, files), "g").findings
    assert (finding.measured.value, finding.measured.support) == (0.5, 2)
    assert_error(run_spec(text.replace("web", "tv")), "country=FR", "device=tv")


def test_empty_categories_match_in_the_leakage_check(run_spec):
    def table(kinds, sizes):
        return pd.DataFrame({"kind": pd.Categorical(kinds), "size": sizes}).to_parquet()

    files = {"a.parquet": table(["x", None], [1, 2]), "b.parquet": table([None, "y"], [2, 2])}
    text = "{dataset: {splits: {train: a.parquet, test: b.parquet}}, evaluation: {split: test}}"
    assert check(run_spec(text, files), "duplicates").count == 1
