"""A shop's orders, on which a new model goes wrong in a chosen part."""

import numpy as np
import pandas as pd

from pytest_modeleval import evaluate


def orders(is_hurt, rows=6000, seed=0):
    random = np.random.default_rng(seed)
    table = pd.DataFrame(
        {
            "id": [f"ord-{number:06}" for number in range(rows)],
            "country": random.choice(["DE", "FR", "KE", "ZA"], rows),
            "channel": random.choice(["web", "app", "till"], rows),
            "area_code": random.choice([201, 212, 305, 415, 617, 808], rows),
            "age": random.uniform(18, 90, rows).round(1),
            "day": pd.Timestamp("2026-01-01") + pd.to_timedelta(random.integers(0, 360, rows), "D"),
            "income": np.where(random.random(rows) < 0.1, np.nan, random.lognormal(10, 1, rows)),
            "label": random.integers(2, size=rows),
        }
    )
    hardness = random.normal(size=rows)
    old, new = (table.label * 2 - 1 + 0.6 * hardness + 0.2 * random.normal(size=rows) for _ in range(2))
    is_broken = np.asarray(is_hurt(table)) & (random.random(rows) < 0.5)
    new = np.where(is_broken, -new, new)
    return table.assign(old=1 / (1 + np.exp(-2 * old)), new=1 / (1 + np.exp(-2 * new)))


def spec_of(table, *gates, **keys):
    return {
        "task": "binary",
        "dataset": {"splits": {"test": table}},
        "predictions": {"probabilities": "new"},
        "baseline": {"probabilities": "old"},
        "gates": list(gates) or [{"metric": "accuracy", "max_regression": 0}],
    } | keys


def judged(spec, **keywords):
    result = evaluate(spec, **keywords)
    assert not any(check.details for check in result.checks), [check.details for check in result.checks]
    return result


def found(result):
    return [explanation.where for explanation in result.explanations]


def examples_of(result):
    listing = next(figure for figure in result.figures if figure.title.startswith("Worst examples"))
    return [dict(zip(listing.header, row, strict=True)) for row in listing.rows]


def kenyan_tills(table):
    return (table.country == "KE") & (table.channel == "till")


KENYAN_TILLS = {"country": "KE", "channel": "till"}
