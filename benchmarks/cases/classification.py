import numpy as np
import pandas as pd
from scipy.special import expit, softmax
from sklearn import metrics as sk

from benchmarks.harness import Case, Gate, Process, overall
from pytest_modeleval import score

SCRIPT = """
import json, pandas as pd
from sklearn.metrics import accuracy_score, f1_score, roc_auc_score
table = pd.read_parquet("test.parquet")
probabilities = table.filter(like="p_").to_numpy()
decided = probabilities.argmax(1)
print(json.dumps({
    "accuracy": accuracy_score(table.label, decided),
    "f1_macro": f1_score(table.label, decided, average="macro"),
    "roc_auc_macro": roc_auc_score(table.label, probabilities, multi_class="ovr"),
}))
"""
SPEC = """
task: multiclass
dataset: {splits: {test: test.parquet}}
predictions: {probabilities: p_*}
gates: [{metric: accuracy, min: 0.5}, {metric: f1_macro, min: 0.5}, {metric: roc_auc_macro, min: 0.5}]
"""
JOIN_SCRIPT = """
import json, pandas as pd
from sklearn.metrics import accuracy_score, f1_score, log_loss, roc_auc_score
split = pd.read_csv("test.csv")
for name in ("old.csv", "new.csv"):
    table = split.merge(pd.read_csv(name), on="id", how="left", validate="one_to_one")
    decided = table.p >= 0.5
    values = {
        "accuracy": accuracy_score(table.label, decided),
        "f1": f1_score(table.label, decided),
        "log_loss": log_loss(table.label, table.p),
        "roc_auc": roc_auc_score(table.label, table.p),
    }
print(json.dumps(values))
"""
JOIN_SPEC = """
task: binary
dataset: {splits: {test: test.csv}}
predictions: {path: new.csv, probabilities: p}
baseline: old.csv
gates:
  - {metric: accuracy, min: 0.5}
  - {metric: f1, max_regression: 0.05}
  - {metric: log_loss, max_regression: 0.05}
  - {metric: roc_auc, max_regression: 0.05}
"""


def classified(rows, classes, seed=0):
    """The truth, and the logits of a fair model."""
    truth = np.random.default_rng(0).integers(0, classes, rows)
    logits = np.random.default_rng(seed + 1).standard_normal((rows, classes))
    logits[np.arange(rows), truth] += 2.5
    return truth, logits


def whole_process(dtype):
    def prepare(folder, size):
        truth, logits = classified(size, 10)
        table = pd.DataFrame(softmax(logits, axis=1).astype(dtype)).add_prefix("p_")
        table.assign(id=np.arange(size), label=truth).to_parquet(folder / "test.parquet")
        (folder / "case.eval.yaml").write_text(SPEC)
        return {"ours": Gate(folder), "pandas and scikit-learn": Process(folder, "-c", SCRIPT)}

    return prepare


def two_classes(rows, seed=0):
    """The truth, and a fair model's probabilities."""
    truth = (np.random.default_rng(0).random(rows) < 0.3).astype(np.uint8)
    return truth, expit(np.random.default_rng(seed + 1).standard_normal(rows) + 1.5 * truth - 1)


def joined_files(folder, size):
    ids = pd.Series(np.random.default_rng(9).permutation(size)).map("case-{:09x}".format)
    pd.DataFrame({"id": ids, "label": two_classes(size)[0]}).to_csv(folder / "test.csv", index=False)
    for seed, name in enumerate(("old.csv", "new.csv")):
        table = pd.DataFrame({"id": ids, "p": two_classes(size, seed)[1].round(6)})
        table.sample(frac=1, random_state=seed).to_csv(folder / name, index=False)
    (folder / "case.eval.yaml").write_text(JOIN_SPEC)
    return {"ours": Gate(folder), "pandas and scikit-learn": Process(folder, "-c", JOIN_SCRIPT)}


def areas(dtype, weighted=False, decimals=None):
    def prepare(folder, size):
        import scors

        truth, scores = two_classes(size)
        scores = (scores if decimals is None else scores.round(decimals)).astype(dtype)
        weights = np.random.default_rng(5).uniform(0.5, 2, size).astype(dtype) if weighted else None
        names = ["roc_auc", "average_precision"]
        return {
            "ours": lambda: overall(score("binary", truth, scores=scores, weight=weights, metrics=names)),
            "scors": lambda: {name: getattr(scors, name)(truth, scores, weights=weights) for name in names},
        }

    return prepare


def scikit_learn_suite(truth, probabilities):
    """Less than our default suite, which also has every average, calibration and the points on the curves."""
    decided, every = probabilities.argmax(1), np.arange(probabilities.shape[1])
    one_hot = truth[:, None] == every
    found = sk.precision_recall_fscore_support(truth, decided, average="macro")
    return dict(zip(("precision_macro", "recall_macro", "f1_macro"), found, strict=False)) | {
        "accuracy": sk.accuracy_score(truth, decided),
        "accuracy@5": sk.top_k_accuracy_score(truth, probabilities, k=5),
        "mcc": sk.matthews_corrcoef(truth, decided),
        "kappa": sk.cohen_kappa_score(truth, decided),
        "log_loss": sk.log_loss(truth, probabilities),
        "roc_auc_macro": sk.roc_auc_score(truth, probabilities, multi_class="ovr"),
        "average_precision_macro": sk.average_precision_score(one_hot, probabilities),
    }


def suite(classes, dtype=np.float32, key="probabilities", same_metrics=False):
    """Our whole default suite, or with `same_metrics` just what the peer computes."""

    def prepare(folder, size):
        truth, logits = classified(size, classes)
        outputs = (logits if key == "logits" else softmax(logits, axis=1)).astype(dtype)
        names = list(scikit_learn_suite(np.arange(6), np.eye(6))) if same_metrics else None
        return {
            "ours": lambda: overall(score("multiclass", truth, metrics=names, **{key: outputs})),
            "scikit-learn": lambda: scikit_learn_suite(truth, softmax(outputs, 1) if key == "logits" else outputs),
        }

    return prepare


def one_metric(folder, size):
    truth, scores = two_classes(size)
    return {
        "ours": lambda: overall(score("binary", truth, probabilities=scores, metrics=["roc_auc"])),
        "scikit-learn": lambda: {"roc_auc": sk.roc_auc_score(truth, scores)},
    }


MANY = (10_000, 5_000_000)
# The peers add float32 numbers in float32.
NARROW = 1e-4
CASES = [
    Case("pytest: 10 classes, float32 Parquet", whole_process(np.float32), headline=(10_000, 1_000_000)),
    Case("pytest: 10 classes, float64 Parquet", whole_process(np.float64), headline=(1_000_000,)),
    Case("pytest: CSV files joined on a text id, with a baseline", joined_files, headline=(1_000_000,)),
    Case("score: ROC AUC and AP, float32", areas(np.float32), MANY, NARROW, headline=MANY[1:]),
    Case("score: ROC AUC and AP, float64", areas(np.float64), MANY[1:], headline=MANY[1:]),
    Case("score: ROC AUC and AP, weights", areas(np.float64, weighted=True), MANY[1:], headline=MANY[1:]),
    Case("score: ROC AUC and AP, heavy ties", areas(np.float32, decimals=2), MANY[1:], NARROW),
    Case(
        "score: multiclass, 10 classes, the same 10 metrics",
        suite(10, same_metrics=True),
        tolerance=NARROW,
        headline=(10_000, 1_000_000),
    ),
    Case("score: multiclass, 10 classes, whole suite", suite(10), (1_000, 1_000_000), NARROW),
    Case("score: multiclass, 10 classes, float64 logits", suite(10, np.float64, "logits", True), (500_000,)),
    Case(
        "score: multiclass, 1,000 classes, the same 10 metrics",
        suite(1000, same_metrics=True),
        (50_000,),
        NARROW,
        headline=(50_000,),
    ),
    Case("score: multiclass, 1,000 classes, whole suite", suite(1000), (20_000,), NARROW),
    Case("score: ROC AUC of a small array", one_metric, (1_000,), headline=(1_000,)),
]
