import numpy as np
import pandas as pd
import pytest


def shards(folder, name, table, count, extension="parquet"):
    (folder / name).mkdir()
    for index, rows in enumerate(np.array_split(np.arange(len(table)), count)):
        part, path = table.iloc[rows], folder / name / f"part-{index}.{extension}"
        part.to_parquet(path, index=False) if extension == "parquet" else part.to_csv(path, index=False)
    return str(folder / name)


def clicks(folder, rows=3000, **dataset):
    """A binary spec whose split, predictions and baseline are cut and ordered differently."""
    random = np.random.default_rng(0)
    truth = pd.DataFrame({"id": np.arange(rows), "label": (random.random(rows) < 0.3).astype(int)})
    truth = truth.assign(country=random.choice(["DE", "FR", "NO"], rows), w=random.uniform(0, 2, rows))
    truth = truth.assign(user=random.integers(0, rows // 4, rows))
    truth.loc[7, "country"] = "PE"

    def model(skill):
        p = 1 / (1 + np.exp(-random.normal(skill * (2 * truth.label - 1))))
        return pd.DataFrame({"id": truth.id, "p": np.where(p < 0.3, 0.1, p), "cost": random.exponential(size=rows)})

    return {
        "task": "binary",
        "dataset": {"splits": {"test": shards(folder, "truth", truth, 3)}, **dataset},
        "predictions": {"path": shards(folder, "new", model(0.6).sample(frac=1), 5), "probabilities": "p"},
        "baseline": shards(folder, "old", model(1).iloc[::-1], 2, "csv"),
        "slices": ["country"],
        "metrics": ["max(cost)"],
        "gates": [
            {"metric": "roc_auc", "max_regression": 0, "fail_when": "significant"},
            {"metric": "recall", "classes": "all", "slice": "country", "min": 0.3, "min_support": 5},
            {"metric": "accuracy", "where": {"country": "PE"}, "min": 0},
            {"metric": "p95(cost)", "max": 4, "fail_when": "unproven"},
        ],
    }


def assert_same_results(batched, whole):
    assert [(c.name, c.outcome, c.details) for c in batched.checks] == [(c.name, c.outcome, "") for c in whole.checks]
    assert (batched.examples, batched.fingerprint) == (whole.examples, whole.fingerprint)
    ours, expected = (
        {(row.metric, row.scope): np.array([row.value, row.baseline, row.support], float) for row in result.metrics}
        for result in (batched, whole)
    )
    assert ours.keys() == expected.keys() and expected
    for key, values in expected.items():
        assert ours[key] == pytest.approx(values, rel=1e-9, abs=1e-12, nan_ok=True), key
    assert [[list(row) for row in sheet.rows()] for sheet in batched.sheets] == [
        [pytest.approx(list(row)) for row in sheet.rows()] for sheet in whole.sheets
    ]
