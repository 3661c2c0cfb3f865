"""Many small specs in one run, where the fixed cost of each is all that counts. Sizes count specs."""

import pandas as pd

from benchmarks.cases.classification import two_classes
from benchmarks.harness import Case, Gate, Process

ROWS = 1000
SPEC = """
task: binary
dataset: {splits: {test: NAME.csv}}
predictions: {probabilities: p}
gates: [{metric: accuracy, min: 0.5}, {metric: f1, min: 0.3}, {metric: roc_auc, min: 0.5}]
"""
SCRIPT = """
import glob, json, pandas as pd
from sklearn.metrics import accuracy_score, f1_score, roc_auc_score
for path in sorted(glob.glob("*.csv"), reverse=True):
    table = pd.read_csv(path)
    values = {
        "accuracy": accuracy_score(table.label, table.p >= 0.5),
        "f1": f1_score(table.label, table.p >= 0.5),
        "roc_auc": roc_auc_score(table.label, table.p),
    }
print(json.dumps(values))
"""


def small_specs(folder, size):
    for index in range(size):
        name, (truth, scores) = f"model{index:05}", two_classes(ROWS, index)
        pd.DataFrame({"label": truth, "p": scores.round(6)}).to_csv(folder / f"{name}.csv", index_label="id")
        (folder / f"{name}.eval.yaml").write_text(SPEC.replace("NAME", name))
    return {"ours": Gate(folder), "pandas and scikit-learn, 3 metrics": Process(folder, "-c", SCRIPT)}


CASES = [Case("pytest: small specs of 1,000 rows each", small_specs, (200,), headline=(200,))]
