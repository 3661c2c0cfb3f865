import numpy as np
import pandas as pd
from scipy.special import expit
from sklearn import metrics as sk
from sklearn.preprocessing import MultiLabelBinarizer

from benchmarks.harness import Case, Gate, Process, overall
from pytest_modeleval import score

SCRIPT = """
import json, pandas as pd
from sklearn.metrics import average_precision_score, f1_score, hamming_loss
table = pd.read_parquet("test.parquet")
truth, probabilities = table.filter(like="y_").to_numpy(), table.filter(like="p_").to_numpy()
print(json.dumps({
    "hamming_loss": hamming_loss(truth, probabilities >= 0.5),
    "f1_macro": f1_score(truth, probabilities >= 0.5, average="macro"),
    "average_precision_macro": average_precision_score(truth, probabilities),
}))
"""
SPEC = """
task: multilabel
dataset: {splits: {test: test.parquet}, label: y_*}
predictions: {probabilities: p_*}
gates: [{metric: hamming_loss, max: 0.5}, {metric: f1_macro, min: 0.2}, {metric: average_precision_macro, min: 0.2}]
"""


def labelled(rows, classes):
    """About two labels a row, and the logits of a fair model."""
    random = np.random.default_rng(0)
    truth = random.random((rows, classes)) < 2 / classes
    return truth.astype(np.int8), random.standard_normal((rows, classes)) + 2.5 * truth - 1.5


def scikit_learn_suite(truth, probabilities, weights):
    """Less than our default suite, which also has the per-class values, the weighted averages and specificity."""
    decided, given = probabilities >= 0.5, {"sample_weight": weights}
    cell_weights = None if weights is None else np.repeat(weights, truth.shape[1])
    values = {
        "subset_accuracy": sk.accuracy_score(truth, decided, **given),
        "hamming_loss": sk.hamming_loss(truth, decided, **given),
        "log_loss": sk.log_loss(truth.ravel(), probabilities.ravel().astype(float), sample_weight=cell_weights),
    }
    for average in ("macro", "micro"):
        found = sk.precision_recall_fscore_support(truth, decided, average=average, **given)
        values |= zip((f"{name}_{average}" for name in ("precision", "recall", "f1")), found, strict=False)
        values[f"roc_auc_{average}"] = sk.roc_auc_score(truth, probabilities, average=average, **given)
        values[f"average_precision_{average}"] = sk.average_precision_score(
            truth, probabilities, average=average, **given
        )
    points = []
    for column in zip(truth.T, probabilities.T, strict=True):
        precision, recall = (axis[:-1] for axis in sk.precision_recall_curve(*column, **given)[:2])
        best = [precision[recall >= level / 10 - 1e-12].max() for level in range(11)]
        points.append([np.mean(best), best[5], recall[precision >= 0.5].max(initial=0)])
    names = ("map_voc07", "precision_macro@recall=0.5", "recall_macro@precision=0.5")
    return values | dict(zip(names, np.mean(points, axis=0), strict=True))


def suite(classes, dtype=np.float32, key="probabilities", weighted=False):
    def prepare(folder, size):
        truth, logits = labelled(size, classes)
        outputs = (logits if key == "logits" else expit(logits)).astype(dtype)
        weights = np.random.default_rng(1).uniform(0.5, 2, size) if weighted else None
        return {
            "ours": lambda: overall(score("multilabel", truth, weight=weights, **{key: outputs})),
            "scikit-learn": lambda: scikit_learn_suite(truth, expit(outputs) if key == "logits" else outputs, weights),
        }

    return prepare


def separated_text(folder, size):
    truth, logits = labelled(size, 20)
    names = np.array([f"topic{index}" for index in range(20)])
    actual, decided = (["|".join(names[row]) for row in mask] for mask in (truth > 0, logits > 0))

    def scikit_learn():
        binarizer = MultiLabelBinarizer(classes=names, sparse_output=True)
        sides = [binarizer.fit_transform(cell.split("|") if cell else [] for cell in s) for s in (actual, decided)]
        values = {f"f1_{average}": sk.f1_score(*sides, average=average) for average in ("macro", "micro")}
        return values | {"subset_accuracy": sk.accuracy_score(*sides), "hamming_loss": sk.hamming_loss(*sides)}

    return {"ours": lambda: overall(score("multilabel", actual, label=decided)), "scikit-learn": scikit_learn}


def whole_process(folder, size):
    truth, logits = labelled(size, 10)
    sides = [pd.DataFrame(truth).add_prefix("y_"), pd.DataFrame(expit(logits).astype(np.float32)).add_prefix("p_")]
    pd.concat(sides, axis=1).to_parquet(folder / "test.parquet")
    (folder / "case.eval.yaml").write_text(SPEC)
    return {"ours": Gate(folder), "pandas and scikit-learn": Process(folder, "-c", SCRIPT)}


CASES = [
    Case("score: multilabel suite, 10 classes, float32", suite(10), (10_000, 500_000), headline=(10_000, 500_000)),
    Case("score: multilabel suite, 10 classes, float64 logits", suite(10, np.float64, "logits"), (200_000,)),
    Case("score: multilabel suite, 10 classes, weights", suite(10, weighted=True), (200_000,)),
    Case("score: multilabel suite, 200 classes", suite(200), (20_000,)),
    Case("score: multilabel decisions as separated text", separated_text, (10_000, 500_000)),
    Case("pytest: multilabel, 10 classes, Parquet", whole_process),
]
