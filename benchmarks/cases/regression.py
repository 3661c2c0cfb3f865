import numpy as np
import pandas as pd

from benchmarks.harness import Case, Gate, Process, overall
from pytest_modeleval import score

SPEC = """
task: regression
dataset: {splits: {test: test.EXTENSION}}
gates: [{metric: r2, min: 0.5}]
"""
SCRIPT = """
import json, pandas as pd
from scipy import stats
from sklearn import metrics
table = pd.read_EXTENSION("test.EXTENSION")
truth, predicted = table.label, table.prediction
print(json.dumps({
    "mae": metrics.mean_absolute_error(truth, predicted),
    "rmse": metrics.root_mean_squared_error(truth, predicted),
    "r2": metrics.r2_score(truth, predicted),
    "spearman": stats.spearmanr(truth, predicted).statistic,
}))
"""
VALUES_SPEC = """
task: values
dataset: {splits: {test: test.parquet}}
gates: [{metric: mean(label), min: 0}, {metric: p95(label), min: 0}]
"""
VALUES_SCRIPT = """
import json, pandas as pd
column = pd.read_parquet("test.parquet").label
print(json.dumps({"mean(label)": column.mean(), "p95(label)": column.quantile(0.95)}))
"""


def regressed(size, dtype=np.float64, decimals=None):
    random = np.random.default_rng(0)
    truth = 1 + random.lognormal(3, 0.5, size)
    columns = (truth, truth + random.normal(0, 4, size))
    return [(column if decimals is None else column.round(decimals)).astype(dtype) for column in columns]


def reference_suite(truth, predicted, weights):
    """scikit-learn has no correlations, so scipy gives them, though not with weights."""
    from scipy import stats
    from sklearn import metrics

    weighted = {"sample_weight": weights}
    values = {
        "mae": metrics.mean_absolute_error(truth, predicted, **weighted),
        "mse": metrics.mean_squared_error(truth, predicted, **weighted),
        "rmse": metrics.root_mean_squared_error(truth, predicted, **weighted),
        "median_absolute_error": metrics.median_absolute_error(truth, predicted, **weighted),
        "max_absolute_error": metrics.max_error(truth, predicted),
        "mape": metrics.mean_absolute_percentage_error(truth, predicted, **weighted),
        "r2": metrics.r2_score(truth, predicted, **weighted),
        "bias": np.average(predicted - truth, weights=weights),
        "pinball@0.9": metrics.mean_pinball_loss(truth, predicted, alpha=0.9, **weighted),
    }
    if weights is None:
        values["pearson"] = stats.pearsonr(truth, predicted).statistic
        values["spearman"] = stats.spearmanr(truth, predicted).statistic
    return values


def in_memory(weighted=False, **shape):
    def prepare(folder, size):
        truth, predicted = regressed(size, **shape)
        weights = np.random.default_rng(1).integers(1, 5, size).astype(float) if weighted else None
        names = list(reference_suite(truth[:9], predicted[:9], weights[:9])) if weighted else None
        return {
            "ours": lambda: overall(score("regression", truth, label=predicted, weight=weights, metrics=names)),
            "scikit-learn and scipy": lambda: reference_suite(truth, predicted, weights),
        }

    return prepare


def whole_process(extension, spec=SPEC, script=SCRIPT):
    def prepare(folder, size):
        truth, predicted = regressed(size, decimals=4)
        table = pd.DataFrame({"id": np.arange(size), "label": truth, "prediction": predicted})
        getattr(table, f"to_{extension}")(folder / f"test.{extension}", index=False)
        (folder / "case.eval.yaml").write_text(spec.replace("EXTENSION", extension))
        return {"ours": Gate(folder), "a pandas script": Process(folder, "-c", script.replace("EXTENSION", extension))}

    return prepare


CASES = [
    Case("regression: default suite, float64", in_memory(), headline=(10_000, 1_000_000)),
    Case("regression: default suite, float32", in_memory(dtype=np.float32), tolerance=1e-4),
    Case("regression: default suite, heavy ties", in_memory(decimals=0)),
    Case("regression: weights, no correlations", in_memory(weighted=True), headline=(1_000_000,)),
    Case("pytest: regression, Parquet", whole_process("parquet")),
    Case("pytest: regression, CSV", whole_process("csv")),
    Case("pytest: values, Parquet", whole_process("parquet", VALUES_SPEC, VALUES_SCRIPT), headline=(1_000_000,)),
]
