"""What the slice search adds to a failing run, and its time beside sliceline's."""

import numpy as np
import pandas as pd

from benchmarks.explanations import planted_pair, spec_of
from benchmarks.harness import Case, Gate, overall
from pytest_modeleval import evaluate

SPEC = """
task: binary
dataset: {splits: {test: ../test.%s}}
predictions: {label: new}
baseline: {label: old}
gates: [{metric: accuracy, min_improvement: 0.01}]
"""


def failing_run(suffix):
    def prepare(folder, size):
        table = pd.DataFrame(planted_pair(np.random.default_rng(0), size)[0])
        for name in table.columns[:20:2]:
            table[name] = table[name].map(f"{name}-value-{{}}".format)
        getattr(table, f"to_{suffix}")(folder / f"test.{suffix}", index=False)
        for name, extra in {"ours": "", "plain": "explain: false"}.items():
            (folder / name).mkdir()
            (folder / name / "case.eval.yaml").write_text(SPEC % suffix + extra)
        return {"ours": Gate(folder / "ours"), "with `explain: false`": Gate(folder / "plain")}

    return prepare


def beside_sliceline(folder, size):
    from sliceline.slicefinder import Slicefinder

    table, where = planted_pair(np.random.default_rng(0), size)
    features = pd.DataFrame(table).iloc[:, :20]
    errors = (table["new"] != table["label"]).astype(float)
    spec = spec_of(table, {"metric": "accuracy", "min": 0.99}, has_baseline=False)

    def ours():
        result = evaluate(spec)
        return overall(result) | {"found": result.explanations[0].where == where}

    def theirs():
        (best,) = Slicefinder(alpha=0.995, k=1, max_l=2, min_sup=30, verbose=False).fit(features, errors).top_slices_
        return {
            "found": {name: str(value) for name, value in zip(features, best, strict=True) if value is not None}
            == where
        }

    return {"ours": ours, "sliceline": theirs}


CASES = [
    Case("pytest: a failed gate, 20 columns of Parquet", failing_run("parquet"), (20_000, 1_000_000)),
    Case("pytest: a failed gate, 20 columns of CSV", failing_run("csv"), (1_000_000,)),
    Case("evaluate(): the worst slice of 20 columns", beside_sliceline, (200_000,)),
]
