"""Train one small network on the digits of ../digits with six seeds: five for the baseline, and the candidate."""

import warnings
from pathlib import Path

import pandas as pd
from sklearn.neural_network import MLPClassifier

HERE = Path(__file__).parent

train, test = (pd.read_parquet(HERE.parent / "digits" / f"{name}.parquet") for name in ("train", "test"))
pixels = [column for column in train if column.startswith("pixel")]
for seed, name in enumerate([*(f"seeds/seed-{number}" for number in range(5)), "candidate"]):
    with warnings.catch_warnings(action="ignore"):
        model = MLPClassifier([32], max_iter=40, random_state=seed).fit(train[pixels] / 16, train.label)
    pd.DataFrame({"prediction": model.predict(test[pixels] / 16)}, test.index).to_csv(HERE / f"{name}.csv")
