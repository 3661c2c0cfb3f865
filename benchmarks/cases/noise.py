"""What slices and noise-aware gates add to a run. Against the plain run, a ratio of 0.5x means twice its time."""

import numpy as np
import pandas as pd
from scipy.special import softmax

from benchmarks.cases.classification import classified
from benchmarks.harness import Case, Gate, overall
from pytest_modeleval import evaluate

START = "task: multiclass\ndataset: {splits: {test: ../test.parquet}}\n"
SIGNIFICANT = "max_regression: 0, fail_when: significant"
HUNDRED_COMPARISONS = f"""gates:
  - {{metric: accuracy, {SIGNIFICANT}}}
  - {{metric: f1_macro, {SIGNIFICANT}}}
  - {{metric: recall, classes: all, {SIGNIFICANT}}}
  - {{metric: accuracy, slice: region, {SIGNIFICANT}}}
  - {{metric: recall, classes: all, slice: region, {SIGNIFICANT}}}
"""


def beside_plain_run(models, extra):
    def prepare(folder, size):
        (truth, new), (_, old) = classified(size, 10), classified(size, 10, seed=1)
        random = np.random.default_rng(2)
        table = pd.DataFrame(softmax(new, axis=1).astype(np.float32)).add_prefix("p_")
        table = table.assign(label=truth, new=new.argmax(1), old=old.argmax(1), region=random.integers(0, 8, size))
        table.assign(shop=random.integers(0, 1000, size)).to_parquet(folder / "test.parquet")
        for name, spec in {"ours": START + models + extra, "plain": START + models}.items():
            (folder / name).mkdir()
            (folder / name / "case.eval.yaml").write_text(spec)
        return {"ours": Gate(folder / "ours"), "the plain run": Gate(folder / "plain")}

    return prepare


def auc_comparison(folder, size):
    import rapidstats

    random = np.random.default_rng(0)
    truth = random.integers(0, 2, size)
    table = {"label": truth, "new": truth + random.normal(size=size), "old": truth + random.normal(size=size)}
    spec = {
        "task": "binary",
        "dataset": {"splits": {"test": {"data": table}}},
        "predictions": {"scores": "new"},
        "baseline": {"scores": "old"},
        "gates": [{"metric": "roc_auc", "max_regression": 0, "fail_when": "significant"}],
    }
    bootstrap = rapidstats.Bootstrap(iterations=1000, seed=0)
    return {
        "ours": lambda: overall(evaluate(spec)),
        "rapidstats, 1,000 resamples of one model": lambda: {"roc_auc": bootstrap.roc_auc(truth, table["new"])[1]},
    }


MILLION = (1_000_000,)
CASES = [
    Case(
        "pytest: 1,000 gated slices",
        beside_plain_run("predictions: {probabilities: p_*}\n", "gates: [{metric: f1_macro, slice: shop, min: 0.5}]"),
        MILLION,
    ),
    Case(
        "pytest: 100 significant comparisons of labels",
        beside_plain_run("predictions: {label: new}\nbaseline: {label: old}\n", HUNDRED_COMPARISONS),
        MILLION,
    ),
    Case("evaluate(): a significant AUC comparison", auc_comparison, (100_000,), tolerance=1e-3),
]
