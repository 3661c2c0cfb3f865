import numpy as np
import pandas as pd
from scipy.special import softmax

from benchmarks.harness import Case, Gate, Process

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


CASES = [
    Case("pytest: 10 classes, float32 Parquet", whole_process(np.float32)),
    Case("pytest: 10 classes, float64 Parquet", whole_process(np.float64)),
]
