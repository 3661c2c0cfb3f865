from functools import partial

import numpy as np
import pandas as pd

from benchmarks.harness import Case, Gate, Process, overall
from pytest_modeleval import evaluate

STEPS = 200
HORIZON = 14
SEASON = 7
SPEC = """
task: forecasting
dataset: {splits: {train: train.parquet, test: test.parquet}, series: unique_id, time: ds, label: y}
evaluation: {split: test}
options: {season: 7}
predictions: {label: model}
gates: [{metric: mase, max: 2}]
"""
SCRIPT = """
import json, pandas as pd
from utilsforecast import losses
train, test = pd.read_parquet("train.parquet"), pd.read_parquet("test.parquet")
for loss in (losses.mae, losses.rmse, losses.smape, losses.bias):
    loss(test, ["model"])
scaled = (losses.mase, losses.rmsse)
print(json.dumps({loss.__name__: loss(test, ["model"], 7, train).model.mean() for loss in scaled}))
"""


def demand(series):
    """Synthetic daily series: the history, and the next two weeks with a forecast."""
    random = np.random.default_rng(0)
    days = pd.date_range("2024-01-01", periods=STEPS + HORIZON)
    week = 1 + 0.3 * np.sin(2 * np.pi * np.arange(len(days)) / SEASON)
    expected = random.lognormal(3, 1, (series, 1)) * week
    table = pd.DataFrame(
        {
            "unique_id": np.repeat([f"store{number % 50:02}_item{number:06}" for number in range(series)], len(days)),
            "ds": np.tile(days, series),
            "y": (expected * random.lognormal(0, 0.2, expected.shape)).ravel(),
        }
    )
    is_past = table.ds < days[STEPS]
    test = table[~is_past].assign(model=expected[:, STEPS:].ravel())
    return table[is_past].reset_index(drop=True), test.reset_index(drop=True)


def six_losses(train, test):
    """Ours of the other four are pooled, or twice as large, so only `mae` and the scaled ones are compared."""
    from utilsforecast import losses

    found = {loss.__name__: loss(test, ["model"]) for loss in (losses.mae, losses.rmse, losses.smape, losses.bias)}
    found |= {loss.__name__: loss(test, ["model"], SEASON, train) for loss in (losses.mase, losses.rmsse)}
    return {name: found[name]["model"].mean() for name in ("mae", "mase", "rmsse")}


def in_memory(library):
    def prepare(folder, size):
        train, test = demand(size)
        if library == "polars":
            import polars as pl

            train, test = pl.from_pandas(train), pl.from_pandas(test)
        spec = {
            "task": "forecasting",
            "dataset": {"splits": {"train": train, "test": test}, "series": "unique_id", "time": "ds", "label": "y"},
            "evaluation": {"split": "test"},
            "options": {"season": SEASON},
            "predictions": {"label": "model"},
        }
        return {"ours": lambda: overall(evaluate(spec)), "utilsforecast": partial(six_losses, train, test)}

    return prepare


def whole_process(folder, size):
    for name, table in zip(("train", "test"), demand(size), strict=True):
        table.to_parquet(folder / f"{name}.parquet", index=False)
    (folder / "case.eval.yaml").write_text(SPEC)
    return {"ours": Gate(folder), "a utilsforecast script": Process(folder, "-c", SCRIPT)}


SIZES = (15_000, 150_000)
CASES = [
    Case("forecasting: series of 200 steps, pandas", in_memory("pandas"), SIZES, headline=SIZES[:1]),
    Case("forecasting: series of 200 steps, polars", in_memory("polars"), SIZES),
    Case("pytest: forecasting, Parquet", whole_process, SIZES),
]
