"""How often the slice search names a planted slice first, and how often it names one where there is none."""

import argparse
from collections.abc import Callable

import numpy as np

from pytest_modeleval import evaluate

ROWS = 20_000
COLUMNS = 20


def features(random, rows):
    return {f"f{index}": random.integers(random.integers(3, 13), size=rows) for index in range(COLUMNS)}


def answers(random, hurt, unevenness=0):
    """Two models that share most of their mistakes. A quarter of the `hurt` answers go wrong in the new one."""
    rows = len(hurt)
    truth = random.integers(2, size=rows)
    hardness = random.normal(size=rows) + unevenness
    old, new = (hardness + 0.4 * random.normal(size=rows) > 1.2 for _ in range(2))
    return {"label": truth, "old": truth ^ old, "new": truth ^ (new | (hurt & (random.random(rows) < 0.25)))}


def planted_pair(random, rows=ROWS):
    table = features(random, rows)
    where = {name: int(random.choice(table[name])) for name in map(str, random.choice(list(table), 2, replace=False))}
    hurt = np.logical_and(*(table[name] == value for name, value in where.items()))
    return table | answers(random, hurt), {name: str(value) for name, value in where.items()}


def even_harm(random):
    return features(random, ROWS) | answers(random, random.random(ROWS) < 0.1), None


def uneven_noise(random):
    """Both models find some values harder, and disagree more there. Neither is worse."""
    table = features(random, ROWS)
    return table | answers(random, np.zeros(ROWS, bool), 1.0 * (table["f0"] == 1) - (table["f1"] == 2)), None


def grouped_harm(random):
    """Whole users go wrong, and half of the columns describe the user."""
    user = random.integers(1000, size=ROWS)
    table = {name: own[user] if index % 2 else own for index, (name, own) in enumerate(features(random, ROWS).items())}
    return table | answers(random, (random.random(1000) < 0.1)[user]) | {"user": user}, None


def spec_of(table, gate, has_baseline=True):
    dataset = {"splits": {"test": table}, "group": "user" if "user" in table else None}
    baseline = {"label": "old"} if has_baseline else None
    if not has_baseline:
        del table["old"]
    return {
        "task": "binary",
        "dataset": dataset,
        "predictions": {"label": "new"},
        "baseline": baseline,
        "gates": [gate],
    }


def first_explanation(table, has_baseline=True):
    limit = {"min_improvement": 0.05} if has_baseline else {"min": 0.99}
    result = evaluate(spec_of(table, {"metric": "accuracy", **limit}, has_baseline))
    assert result.outcome == "failed"
    return next((explanation.where for explanation in result.explanations), None)


def is_blocked(table):
    gate = {"metric": "accuracy", "slice": "*", "max_regression": 0, "fail_when": "significant"}
    return evaluate(spec_of(table, gate)).outcome != "passed"


MEASURES: dict[str, tuple[Callable, Callable]] = {
    "A planted pair comes first": (planted_pair, lambda table, where: first_explanation(table) == where),
    "The same without a baseline": (planted_pair, lambda table, where: first_explanation(table, False) == where),
    "A slice is named for even harm": (even_harm, lambda table, _: first_explanation(table) is not None),
    "The same without a baseline ": (even_harm, lambda table, _: first_explanation(table, False) is not None),
    "A slice is named for uneven noise": (uneven_noise, lambda table, _: first_explanation(table) is not None),
    "A slice is named for harm by group": (grouped_harm, lambda table, _: first_explanation(table) is not None),
    '`slice: "*"` blocks a planted pair': (planted_pair, lambda table, _: is_blocked(table)),
    '`slice: "*"` blocks an equal model': (uneven_noise, lambda table, _: is_blocked(table)),
}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trials", type=int, default=200)
    trials = parser.parse_args().trials
    for name, (world, measure) in MEASURES.items():
        count = sum(measure(*world(np.random.default_rng(seed))) for seed in range(trials))
        print(f"| {name} | {count / trials:.1%} |", flush=True)


if __name__ == "__main__":
    main()
