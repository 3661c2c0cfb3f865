import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import softmax
from sklearn import metrics as sk

from pytest_modeleval import InputError, score
from tests.support import assert_error

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


def near(value):
    return pytest.approx(value, abs=1e-9)


@st.composite
def problems(draw, classes):
    """Few distinct probabilities make ties, and few rows leave classes out."""
    random, width, rows = np.random.default_rng(draw(st.integers(0, 9999))), draw(classes), draw(st.integers(4, 60))
    truth = np.r_[0, 1, random.integers(0, width, rows - 2)].astype(draw(st.sampled_from(["u1", "i2", "i8"])))
    probabilities = (random.multinomial(16, np.ones(width) / width, rows) / 16).astype(draw(st.sampled_from("efd")))
    return truth, probabilities, draw(st.sampled_from([None, random.uniform(0.1, 3, rows)]))


@given(problems(st.integers(3, 20)))
def test_multiclass_agrees_with_scikit_learn(problem):
    truth, probabilities, weights = problem
    ours = score("multiclass", truth, probabilities=probabilities, weight=weights)
    wide, decided, given = probabilities.astype(float), probabilities.argmax(1), {"sample_weight": weights}
    every, present = np.arange(wide.shape[1]), np.unique(truth)
    assert ours["accuracy"] == near(sk.accuracy_score(truth, decided, **given))
    assert ours["balanced_accuracy"] == near(sk.balanced_accuracy_score(truth, decided, **given))
    assert ours["mcc"] == near(sk.matthews_corrcoef(truth, decided, **given))
    assert ours["kappa"] == near(sk.cohen_kappa_score(truth, decided, **given))
    assert ours["log_loss"] == near(sk.log_loss(truth, wide, labels=every, **given))
    assert ours["brier"] == near(sk.brier_score_loss(truth, wide, labels=every, **given))
    for average in ("macro", "micro", "weighted"):
        expected = sk.precision_recall_fscore_support(truth, decided, average=average, zero_division=0, **given)
        assert [ours[f"{name}_{average}"] for name in ("precision", "recall", "f1")] == near(list(expected[:3]))
        assert ours[f"fbeta_{average}@2"] == near(sk.fbeta_score(truth, decided, beta=2, average=average, **given))
        columns = every if average == "micro" else present
        one_hot = truth[:, None] == columns
        for name, reference in {"roc_auc": sk.roc_auc_score, "average_precision": sk.average_precision_score}.items():
            assert ours[f"{name}_{average}"] == near(reference(one_hot, wide[:, columns], average=average, **given))


@given(problems(st.just(2)))
def test_binary_agrees_with_scikit_learn(problem):
    truth, probabilities, weights = problem
    ours = score("binary", truth, probabilities=probabilities[:, 1], weight=weights)
    wide, given = probabilities[:, 1].astype(float), {"sample_weight": weights}
    assert ours["roc_auc"] == near(sk.roc_auc_score(truth, wide, **given))
    assert ours["average_precision"] == near(sk.average_precision_score(truth, wide, **given))
    assert ours["log_loss"] == near(sk.log_loss(truth, wide, **given))
    assert ours["brier"] == near(sk.brier_score_loss(truth, wide, **given))
    assert ours["f1"] == near(sk.f1_score(truth, wide >= 0.5, **given))
    assert ours["specificity"] == near(sk.recall_score(truth, wide >= 0.5, pos_label=0, **given))
    precision, recall, _ = sk.precision_recall_curve(truth, wide, **given)
    assert ours["precision@recall=0.5"] == near(precision[recall >= 0.5].max())
    assert ours["recall@precision=0.5"] == near(recall[precision >= 0.5].max())


def test_logits_equal_their_softmax():
    random = np.random.default_rng(1)
    truth, logits = random.integers(0, 7, 500), random.normal(0, 3, (500, 7))
    linked = score("multiclass", truth, probabilities=softmax(logits, axis=1))
    direct = score("multiclass", truth, logits=logits)
    assert [row.value for row in direct.metrics] == near([row.value for row in linked.metrics])
    assert direct["accuracy@5"] == near(sk.top_k_accuracy_score(truth, logits, k=5))


MCC_CELLS = [90000, 10000, 20000, 80000]
PITFALLS = {
    "large logits": ("binary", [0, 1, 0, 1], {"logits": [40, 41, 42, 43]}, "roc_auc", 0.75),
    "labels of one class": ("binary", [1, 1], {"probabilities": [0.1, 0.2]}, "log_loss", 1.956012),
    "one clip": ("binary", [0, 1], {"probabilities": np.float16([1, 0.5])}, "log_loss", 18.368400),
    "mcc overflow": (
        "binary",
        np.repeat([1, 1, 0, 0], MCC_CELLS),
        {"label": np.repeat([1, 0, 1, 0], MCC_CELLS)},
        "mcc",
        0.703526,
    ),
    "narrow labels": ("multiclass", np.uint8([19]), {"label": np.uint8([19]), "classes": range(20)}, "accuracy", 1),
    "absent class": ("multiclass", [0, 0, 1, 1], {"label": [0, 1, 1, 1], "classes": [0, 1, 2]}, "recall_macro", 0.75),
    "ignored class": (
        "multiclass",
        [0, 1, 1, 2, 2],
        {"label": [1, 1, 0, 2, 2], "options": {"ignore": [0]}},
        "recall_macro",
        0.75,
    ),
    "unpredicted class": ("multiclass", list("aabc"), {"label": list("aabb")}, "f1_macro", 0.555556),
    "one-class kappa": ("binary", [0, 0, 0], {"label": [0, 0, 0]}, "kappa", None),
    "one-class precision": ("binary", [0, 0, 0], {"label": [0, 0, 0]}, "precision", None),
    "ties in top k": ("multiclass", [2, 2, 2, 0], {"probabilities": np.full((4, 3), 1 / 3)}, "accuracy@1", 0.25),
    "tiny scores": ("binary", [0, 0, 1, 1], {"scores": [1e-4, 2e-4, 3e-4, 4e-4]}, "roc_auc", 1),
    "calibration at the ends": ("binary", [1, 1, 0], {"probabilities": [0, 0.92, 1]}, "ece", 0.64),
}


@pytest.mark.parametrize(("task", "truth", "given", "metric", "expected"), PITFALLS.values(), ids=PITFALLS)
def test_known_pitfalls(task, truth, given, metric, expected):
    assert score(task, truth, metrics=[metric], **given)[metric] == pytest.approx(expected, abs=1e-6)


def test_columns_name_their_classes(run_spec):
    spec = "task: multiclass\ndataset: {splits: {test: t.csv}}\npredictions: {probabilities: p_*}"
    result = run_spec(spec, {"t.csv": "label,p_spam,P_Ham\nspam,.8,.2\nham,.3,.7\n"})
    assert result["log_loss"] == pytest.approx(0.289909, abs=1e-6)
    assert result["recall", "ham"] == 1


def test_labels_in_another_case_are_the_same_class():
    result = score("multiclass", ["cat", "dog", "fox"], label=["Cat ", "DOG", "dog"])
    assert result["accuracy"] == near(2 / 3)
    assert "Cat" in result.notes[0]


@pytest.mark.parametrize(
    ("task", "truth", "given", "phrase"),
    [
        ("binary", ["a", "b"], {"label": ["a", "b"]}, "positive"),
        ("binary", [0, 1, 2], {"label": [0, 1, 2]}, "3 classes"),
        ("binary", [0, 1], {"probabilities": [0.2, 1.5]}, "logits"),
        ("binary", [0, 1], {"scores": [0.2, 1.5], "metrics": ["accuracy"]}, "threshold"),
        ("binary", [0, 1], {"label": [0, 1], "weight": [1, -1]}, "negative"),
        ("binary", ["spam"], {"probabilities": [0.1], "options": {"positive": "spma"}}, "every row"),
        ("binary", [0, 1], {"label": [0, 1], "options": {"ignore": 1}}, "positive class"),
        ("multiclass", ["a", "b"], {"label": [0, 1]}, "dataset.classes"),
        ("multiclass", ["a", "b"], {"probabilities": np.eye(2)}, "dataset.classes"),
        ("multiclass", [0, 1], {"probabilities": np.ones((2, 2))}, "sum to 2"),
        ("multiclass", [0, 1, 2], {"label": [0, 1, 2], "classes": [1, 2, 3]}, "one kind"),
        ("multiclass", [0, 1], {"label": [0]}, "equally long"),
    ],
)
def test_bad_arrays_are_refused(task, truth, given, phrase):
    with pytest.raises(InputError, match=phrase):
        score(task, truth, **given)


def test_the_truth_cannot_be_its_own_prediction(run_spec):
    files = {"t.csv": "id,label\n1,a\n2,b\n"}
    for predictions in ("{label: label}", "t.csv"):
        spec = f"task: multiclass\ndataset: {{splits: {{test: t.csv}}}}\npredictions: {predictions}"
        assert_error(run_spec(spec, files), "t.csv")


@pytest.mark.parametrize(
    ("ignore", "phrase"), [("unsuer", "Did you mean 'unsure'"), (["unsure", "7"], "'7', which is no class")]
)
def test_a_misspelt_ignore_is_refused(ignore, phrase):
    with pytest.raises(InputError, match=phrase):
        score("multiclass", ["a", "b", "unsure"], label=["a", "b", "a"], options={"ignore": ignore})


def test_padding_need_not_occur():
    assert score("multiclass", [0, 1], label=[0, 1], options={"ignore": -100})["accuracy"] == 1


TWO_MODELS = 'label,p_spam,p_ham,q_ham,q_spam,listed\nspam,.8,.2,.1,.9,"[0.9, 0.1]"\nham,.3,.7,.6,.4,"[0.4, 0.6]"\n'


@pytest.mark.parametrize(
    ("classes", "candidate", "baseline", "accuracy"),
    [
        ("", "p_*", "listed", None),
        ("", "p_*", "[q_spam, q_ham]", 1),
        ("", "[p_spam, p_ham]", "listed", 1),
        ("", "[p_spam, p_ham]", "[q_ham, q_spam]", 1),
        ("", "[p_spam, p_ham]", "q_*", 1),
        (", classes: [spam, ham]", "p_*", "listed", 1),
        (", classes: [spam, ham]", "p_*", "[q_ham, q_spam]", 1),
    ],
)
def test_a_baseline_never_takes_another_class_order(run_spec, classes, candidate, baseline, accuracy):
    spec = f"""
        task: multiclass
        dataset: {{splits: {{test: t.csv}}{classes}}}
        predictions: {{probabilities: {candidate}}}
        baseline: {{probabilities: {baseline}}}
    """
    result = run_spec(spec, {"t.csv": TWO_MODELS})
    if accuracy is None:
        assert_error(result, "baseline.probabilities", "dataset.classes")
    else:
        assert (result["accuracy"], result.find("accuracy").baseline) == (1, accuracy)


@pytest.mark.parametrize("candidate", ["[1, 0]", "[p1, p0]"])
def test_numbered_columns_in_any_order(run_spec, candidate):
    spec = f"task: binary\ndataset: {{splits: {{test: t.csv}}}}\npredictions: {{scores: {candidate}}}"
    result = run_spec(spec + "\nbaseline: {scores: listed}", {"t.csv": "label,1,0,p1,p0,listed\n1,9,1,9,1,[1 9]\n"})
    assert (result["accuracy"], result.find("accuracy").baseline) == (1, 1)


@pytest.mark.parametrize("names", [[0, 1], ["cat", "dog"]])
def test_a_data_frame_names_its_classes(names):
    outputs = pd.DataFrame({names[1]: [0.1, 0.9], names[0]: [0.9, 0.1]})
    assert score("multiclass", names, probabilities=outputs, id=["x", "y"])["accuracy"] == 1
    assert score("multiclass", names, probabilities=outputs, label=names[::-1])["accuracy"] == 0


def test_equal_rows_of_logits_tie_wherever_they_are():
    logits = np.tile(np.random.default_rng(0).normal(size=512), (257, 1))
    assert score("multiclass", np.arange(257) % 2, logits=logits, metrics=["roc_auc_macro"])["roc_auc_macro"] == 0.5
