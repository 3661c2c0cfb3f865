"""A matrix over shared files, and a baseline of several runs."""

import numpy as np
import pandas as pd

from benchmarks.cases.classification import two_classes
from benchmarks.harness import Case, Gate, Process

MARKETS = [f"market-{number:02}" for number in range(30)]
RUNS = 5
GATES = "gates: [{metric: accuracy, min: 0.5}, {metric: roc_auc, min: 0.5}]\n"
MATRIX = f"""
task: binary
matrix: {{market: [{", ".join(MARKETS)}]}}
dataset:
  splits:
    test: {{path: all.csv, where: {{market: "${{market}}"}}}}
predictions: {{path: new.csv, probabilities: p}}
"""
MATRIX_SCRIPT = """
import json, pandas as pd
from sklearn.metrics import accuracy_score, roc_auc_score
table = pd.read_csv("all.csv").merge(pd.read_csv("new.csv"), on="id", validate="1:1")
values = [
    {"accuracy": accuracy_score(own.label, own.p >= 0.5), "roc_auc": roc_auc_score(own.label, own.p)}
    for _, own in table.groupby("market")
]
print(json.dumps(values[0]))
"""
RETRAIN = """
task: binary
dataset: {splits: {test: ../test.parquet}}
predictions: {path: ../run-5.parquet, probabilities: p}
gates: [{metric: roc_auc, max_regression: 0.01, fail_when: significant}]
"""


def markets(folder, size):
    random = np.random.default_rng(3)
    truth, scores = two_classes(size)
    ids = pd.Series(random.permutation(size)).map("order-{:08x}".format)
    truths = pd.DataFrame({"id": ids, "market": random.choice(MARKETS, size), "label": truth})
    truths.to_csv(folder / "all.csv", index=False)
    outputs = pd.DataFrame({"id": ids, "p": scores.round(6)})
    outputs.sample(frac=1, random_state=0).to_csv(folder / "new.csv", index=False)
    (folder / "fleet.eval.yaml").write_text(MATRIX + GATES)
    return {"ours": Gate(folder), "pandas and scikit-learn": Process(folder, "-c", MATRIX_SCRIPT)}


def retrains(folder, size):
    pd.DataFrame({"label": two_classes(size)[0]}).to_parquet(folder / "test.parquet")
    for seed in range(RUNS + 1):
        pd.DataFrame({"p": two_classes(size, seed)[1]}).to_parquet(folder / f"run-{seed}.parquet")
    for name, baseline in {"several": '{runs: "../run-[0-4].parquet"}', "one": "../run-0.parquet"}.items():
        (folder / name).mkdir()
        (folder / name / "case.eval.yaml").write_text(f"{RETRAIN}baseline: {baseline}\n")
    return {"ours": Gate(folder / "several"), "one baseline run": Gate(folder / "one")}


SIZES = (30_000, 1_000_000)
CASES = [
    Case("pytest: 30 markets in two CSV files", markets, SIZES),
    Case("pytest: five baseline runs", retrains, SIZES),
]
