"""Many small specs in one run, where the fixed cost of each is all that counts. Sizes count specs."""

import pandas as pd

from benchmarks.cases.classification import two_classes
from benchmarks.harness import Case, Gate, Process

ROWS = 1500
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


def write_specs(folder, count, rows):
    for index in range(count):
        name, (truth, scores) = f"model{index:05}", two_classes(rows, index)
        pd.DataFrame({"label": truth, "p": scores.round(6)}).to_csv(folder / f"{name}.csv", index_label="id")
        (folder / f"{name}.eval.yaml").write_text(SPEC.replace("NAME", name))


def small_specs(folder, size):
    write_specs(folder, size, ROWS)
    return {"ours": Gate(folder), "pandas and scikit-learn, 3 metrics": Process(folder, "-c", SCRIPT)}


class BarePytest(Process):
    def values(self, output):
        assert "1 passed" in output, output
        return {}


def one_spec(folder, size):
    """The size counts rows. The peer is the least that any test of a model costs."""
    for name in ("spec", "bare"):
        (folder / name).mkdir()
    write_specs(folder / "spec", 1, size)
    (folder / "bare" / "pytest.ini").write_text("[pytest]\n")
    (folder / "bare" / "test_bare.py").write_text("import numpy\n\ndef test_nothing():\n    pass\n")
    return {"ours": Gate(folder / "spec"), "pytest importing numpy": BarePytest(folder / "bare", "-m", "pytest", "-q")}


CASES = [Case("pytest: small specs of 1,500 rows each", small_specs, (150,), headline=(150,))]
