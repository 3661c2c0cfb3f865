import io
import json

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.sparse import csr_matrix
from scipy.special import expit
from sklearn import metrics as sk

from pytest_modeleval import InputError, score
from tests.support import assert_error, check

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


def near(value):
    return pytest.approx(value, abs=1e-9)


def values(result):
    assert result.outcome == "passed", [check.message for check in result.checks]
    return {(row.metric, row.class_name): row.value for row in result.metrics}


@st.composite
def problems(draw):
    random, width = np.random.default_rng(draw(st.integers(0, 9999))), draw(st.integers(2, 6))
    truth = np.r_[np.eye(width, dtype=int), random.integers(0, 2, (draw(st.integers(1, 40)), width))]
    probabilities = (random.integers(0, 9, truth.shape) / 8).astype(draw(st.sampled_from("fd")))
    return truth, probabilities, draw(st.sampled_from([None, random.uniform(0.1, 3, len(truth))]))


def eleven_points(truth, scores, weights):
    precision, recall, _ = sk.precision_recall_curve(truth, scores, sample_weight=weights)
    return np.mean([precision[:-1][recall[:-1] >= level / 10 - 1e-9].max() for level in range(11)])


@settings(max_examples=12)
@given(problems())
def test_agrees_with_scikit_learn(problem):
    truth, probabilities, weights = problem
    ours = score("multilabel", truth, probabilities=probabilities, weight=weights)
    wide, decided, given = probabilities.astype(float), probabilities >= 0.5, {"sample_weight": weights}
    columns = list(zip(truth.T, wide.T, strict=True))
    assert ours["subset_accuracy"] == near(sk.accuracy_score(truth, decided, **given))
    assert ours["hamming_loss"] == near(sk.hamming_loss(truth, decided, **given))
    assert ours["hamming_accuracy"] == near(1 - ours["hamming_loss"])
    assert ours["log_loss"] == near(np.mean([sk.log_loss(*column, **given) for column in columns]))
    assert ours["map_voc07"] == near(np.mean([eleven_points(*column, weights) for column in columns]))
    for average in ("macro", "micro", "weighted"):
        expected = sk.precision_recall_fscore_support(truth, decided, average=average, zero_division=0, **given)
        assert [ours[f"{name}_{average}"] for name in ("precision", "recall", "f1")] == near(list(expected[:3]))
        for name, reference in {"roc_auc": sk.roc_auc_score, "average_precision": sk.average_precision_score}.items():
            assert ours[f"{name}_{average}"] == near(reference(truth, wide, average=average, **given))


def test_worked_examples():
    truth = np.array([[1, 0, 0, 1, 1, 0], [0, 0, 0, 1, 0, 1]]).T
    result = score("multilabel", truth, probabilities=np.array([[9, 8, 7, 6, 4, 2], [8, 7, 6, 4, 3, 1]]).T / 10)
    assert [result["map_voc07", 0], result["map_voc07"]] == near([41 / 55, 89 / 165])
    assert [result["precision_macro@recall=0.5"], result["recall_macro@precision=0.5"]] == near([7 / 15, 1 / 2])
    assert [result["hamming_accuracy"], result["subset_accuracy"]] == near([1 / 3, 0])
    assert result["log_loss"] == pytest.approx(0.989524, abs=1e-6)
    result = score("multilabel", [[0], [1, 2]], probabilities=[[0.5, 0.2, 0.9], [0.6, 0.7, 0.1]])
    assert [result["hamming_loss"], result["f1_micro"], result["f1_macro"]] == near([1 / 2, 4 / 7, 5 / 9])


def test_logits_equal_their_sigmoid_and_large_ones_still_rank():
    random = np.random.default_rng(0)
    truth, logits = random.integers(0, 2, (300, 4)), random.normal(0, 3, (300, 4))
    options = {"threshold": [0.2, 0.4, 0.6, 0.9]}
    direct = score("multilabel", truth, logits=logits, options=options)
    assert values(direct) == near(values(score("multilabel", truth, probabilities=expit(logits), options=options)))
    assert score("multilabel", truth, logits=logits + 80)["roc_auc_micro"] == near(direct["roc_auc_micro"])


def test_thresholds_per_class():
    def decided(**given):
        result = score("multilabel", [["a", "b"], ["a", "b"]], classes=["a", "b"], **given)
        return [result["recall", "a"], result["recall", "b"]]

    outputs = np.float32([[0.7, 0.7], [0.3, 0.3]])
    assert decided(probabilities=outputs, options={"threshold": 0.7}) == [0.5, 0.5]
    assert decided(probabilities=outputs, options={"threshold": {"b": 0.3}}) == [0.5, 1]
    assert decided(scores=outputs * 10, options={"threshold": [8, -1]}) == [0, 1]


CLASSES = ["bird", "cat", "dog"]
TRUTH = [["cat", "dog"], [], ["bird"], ["dog"], ["bird", "cat"]]
DECIDED = [["cat"], ["dog"], ["bird"], [], ["bird", "cat", "dog"]]


def indicators(rows):
    return [[int(name in row) for name in CLASSES] for row in rows]


def columns(spell):
    return lambda rows: {f"y_{name}": [spell(name in row) for row in rows] for name in reversed(CLASSES)}


FORMS = {
    **{f"text with {mark!r}": lambda rows, mark=mark: {"y": list(map(mark.join, rows))} for mark in (*",;| ", ", ")},
    "json lists": lambda rows: {"y": list(map(json.dumps, rows))},
    "python lists": lambda rows: {"y": list(map(repr, rows))},
    "repeats": lambda rows: {"y": ["|".join(row * 2) for row in rows]},
    "indexes": lambda rows: {"y": [",".join(str(CLASSES.index(name)) for name in row[::-1]) for row in rows]},
    "indicator lists": lambda rows: {"y": [str(np.array(row, float)) for row in indicators(rows)]},
    "indicator text": lambda rows: {"y": [" ".join(map(str, row)) for row in indicators(rows)]},
    "columns": columns(int),
    "truth values": columns(bool),
    "yes and no": columns(lambda has: "Yes" if has else "no"),
}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_of_labels_gives_one_result(run_spec, form):
    truth, decided = (pd.DataFrame(FORMS[form](rows)).rename_axis("id") for rows in (TRUTH, DECIDED))
    key = "y" if "y" in truth else "y_*"
    classes = f", classes: {CLASSES}" if form.startswith("ind") else ""
    spec = f"""
        task: multilabel
        dataset: {{splits: {{test: t.csv}}, label: {key}{classes}}}
        predictions: {{path: p.csv, label: {key}}}
    """
    result = run_spec(spec, {"t.csv": truth.to_csv(), "p.csv": decided[::-1].to_csv()})
    assert values(result) == values(score("multilabel", indicators(TRUTH), label=indicators(DECIDED), classes=CLASSES))
    assert [result["hamming_loss"], result["recall", "cat"], result["subset_accuracy"]] == near([4 / 15, 1, 1 / 5])


def test_typed_lists_and_a_snapshot_that_outlives_the_form(run_spec):
    spec = "task: multilabel\ndataset: {splits: {test: %s}}\nbaseline: {snapshot: s.json}"
    spec += "\ngates: [{metric: f1_micro, max_regression: 0}]"
    table = pd.DataFrame({"label": TRUTH, "prediction": DECIDED})
    assert run_spec(spec % "t.parquet", {"t.parquet": table.to_parquet()}, update_baseline=True).outcome == "passed"
    text = table[::-1].map(lambda row: ";".join(row[::-1])).assign(note="-").to_csv(index=False)
    assert run_spec(spec % "t.csv", {"t.csv": text}).outcome == "passed"
    assert run_spec(spec % "t.csv", {"t.csv": text.replace("\nbird,", "\ncat,")}).outcome == "error"


def test_names_with_spaces_stay_whole():
    result = score("multilabel", ["No Finding", "Mass|Pleural Effusion"], label=["No Finding", "Pleural Effusion"])
    assert [result["recall", "Pleural Effusion"], result["recall", "Mass"]] == [1, 0]
    result = score("multilabel", ["a, b/c", "c"], label=["a, b", "c"], options={"separator": "/"})
    assert result["recall", "a, b"] == 1


def test_data_frames_and_sparse_matrices():
    truth = pd.DataFrame(indicators(TRUTH), columns=CLASSES)
    decided = pd.DataFrame(indicators(DECIDED), columns=CLASSES)
    expected = values(score("multilabel", TRUTH, label=DECIDED))
    assert values(score("multilabel", truth, label=decided[CLASSES[::-1]])) == expected
    assert values(score("multilabel", truth[CLASSES[::-1]], label=decided[CLASSES[::-1]].to_numpy())) == expected
    assert values(score("multilabel", csr_matrix(truth), label=decided)) == expected
    assert values(score("multilabel", truth, label=decided, scores=truth)).items() >= expected.items()


def test_pairs_of_indexes_are_not_indicators():
    assert score("multilabel", [[0, 1], [1, 2]], label=[[0, 1], [0, 1]])["recall_micro"] == 0.75


def test_many_classes_with_few_labels_each():
    result = score("multilabel", [[i, i + 1] for i in range(5000)], label=[[i] for i in range(5000)])
    assert [result["recall_micro"], result["precision_micro"]] == [0.5, 1]


def test_an_array_is_refused_where_the_class_order_is_in_doubt(run_spec):
    np.save(array := io.BytesIO(), [[0.9, 0.1], [0.2, 0.8]])
    spec = (
        "task: multilabel\ndataset: {splits: {test: t.csv}, label: %s}\npredictions: {path: p.npy, probabilities: '*'}"
    )
    files = {"t.csv": "dog,cat\n1,0\n0,1\n", "p.npy": array.getvalue()}
    assert_error(run_spec(spec % "'*'", files), "p.npy", "dataset.classes")
    assert run_spec(spec % "[dog, cat]")["recall", "dog"] == 1
    assert run_spec(spec % "'*', classes: [dog, cat]")["subset_accuracy"] == 1


def test_gates_baselines_figures_and_leakage(run_spec):
    spec = """
        task: multilabel
        dataset: {splits: {train: train.csv, test: t.csv}, label: y_*}
        evaluation: {split: test}
        predictions: {probabilities: new_*}
        baseline: {probabilities: [old_b, old_a]}
        gates: [{metric: map_voc07, classes: all, max_regression: 0}]
    """
    files = {
        "t.csv": "text,y_a,y_b,new_a,new_b,old_a,old_b\nup,1,0,.9,.8,.9,.1\ndown,0,1,.1,.7,.1,.9\n",
        "train.csv": "text,y_a,y_b\nUP,0,0\nleft,0,1\n",
    }
    result = run_spec(spec, files)
    assert [f.measured.class_name for f in check(result, "map_voc07").findings if f.outcome == "failed"] == ["b"]
    assert check(result, "duplicates").count == 1
    (bars,) = [figure for figure in result.figures if figure.title == "Average precision by class"]
    assert (bars.names, bars.values, bars.baseline) == (["b", "a"], [0.5, 1], [1, 1])


EYE = np.eye(3)


@pytest.mark.parametrize(
    ("truth", "given", "phrase"),
    [
        (EYE, {"label": EYE, "metrics": ["accuracy"]}, "hamming_accuracy.*subset_accuracy"),
        (EYE, {"label": EYE * 0.9}, "row 1, entry 1.*probabilities"),
        (EYE * 2 - 1, {"label": EYE}, "0 or 1"),
        (EYE * 2, {"label": EYE}, "0 or 1"),
        ([[1, 0, 0], [0, 1], [0, 0, 1]], {"label": EYE}, "row 2.*one entry per class"),
        (EYE, {"probabilities": EYE[:, :2]}, "2 numbers per row for 3 classes"),
        (EYE, {"probabilities": EYE * 2}, "logits"),
        (EYE, {"scores": EYE, "metrics": ["f1_macro"]}, "options.threshold"),
        (EYE, {"scores": EYE, "metrics": ["log_loss"]}, "probabilities"),
        (EYE, {"scores": EYE, "options": {"threshold": {0: 1}}}, "no default"),
        (EYE, {"label": EYE, "options": {"threshold": 0.5}}, "no effect"),
        (EYE, {"logits": EYE, "options": {"threshold": 2}}, "0 to 1"),
        (EYE, {"logits": EYE, "options": {"threshold": [0.1, 0.2]}}, "one per class"),
        (EYE, {"logits": EYE, "options": {"threshold": {"cat": 0.1}}}, "names no class"),
        (EYE, {"logits": EYE, "options": {"threshold": "high"}}, "'high'"),
        (["a", "b"], {"label": ["a", "x"], "classes": ["a", "b"]}, "row 2.*not one of the classes"),
        (["a", "b"], {"label": [[0], [1]]}, "dataset.classes"),
        (["a", "b"], {"probabilities": np.eye(2)}, "dataset.classes"),
        (["a;b", "a|c"], {"label": ["a", "a"]}, "separator"),
        (["science fiction", "drama"], {"label": ["drama", "drama"]}, "one class or two"),
        (["(a, b)", "(a,)"], {"label": ["a", "a"]}, "square brackets"),
        (["", ""], {"label": ["", ""]}, "dataset.label"),
    ],
)
def test_bad_input_is_refused(truth, given, phrase):
    with pytest.raises(InputError, match=phrase):
        score("multilabel", truth, **given)


@pytest.mark.parametrize("cell", ["", "2", "-1", "maybe"])
def test_a_bad_indicator_is_named(run_spec, cell):
    spec = "task: multilabel\ndataset: {splits: {test: t.csv}, label: y_*}\npredictions: {probabilities: p_*}"
    result = run_spec(spec, {"t.csv": f"y_a,y_b,p_a,p_b\n1,0,.5,.5\n0,{cell},.5,.5\n"})
    assert_error(result, "t.csv, line 3", "'y_b'", "0 or 1")
