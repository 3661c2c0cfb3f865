"""Specs over one table with the columns `label`, `new` and `old`, and plain references for their noise."""

import numpy as np
from scipy import stats

from pytest_modeleval import evaluate

SIGNIFICANT = {"max_regression": 0, "fail_when": "significant"}


def judged(table, *gates, task="multiclass", key="label", confidence=0.95, **dataset):
    return evaluate(
        {
            "task": task,
            "dataset": {"splits": {"test": {"data": table}}, **dataset},
            "predictions": {key: "new"},
            "baseline": {key: "old"} if "old" in table else None,
            "gates": list(gates),
            "confidence": confidence,
        }
    )


def answers(both=0, lost=0, won=0, neither=0):
    """Rows that both models get right, only the baseline, only the candidate, or neither."""
    sizes = [both, lost, won, neither]
    truth = np.arange(sum(sizes)) % 2
    new, old = (np.where(np.repeat(right, sizes), truth, 1 - truth) for right in ([1, 0, 1, 0], [1, 1, 0, 0]))
    return {"label": truth, "new": new, "old": old}


def gate(result, index=0):
    return [check for check in result.checks if check.kind == "gate"][index]


def finding(result):
    return gate(result).findings[0]


def scored(rows, handicap, seed=0):
    random = np.random.default_rng(seed)
    truth, shared = (random.random(rows) < 0.35).astype(int), random.normal(size=rows)
    new, old = (truth * skill + shared + random.normal(0, 0.5, rows) for skill in (1.5 - handicap, 1.5))
    return {"label": truth, "new": new.round(1), "old": old.round(1)}


def jackknife_error(statistic, units):
    """The standard error of `statistic(kept)`, by leaving out each unit in turn."""
    values = [statistic(np.arange(units) != unit) for unit in range(units)]
    return np.sqrt((units - 1) * np.var(values))


def assert_normal_interval(interval, centre, error, slack=0.15):
    """The 95% interval is the textbook one, give or take a share of its half-width."""
    np.testing.assert_allclose((np.array(interval) - centre) / error, [-1.96, 1.96], rtol=slack)


def assert_normal_p_value(p_value, margin, error, slack=0.2):
    np.testing.assert_allclose(stats.norm.isf(p_value), margin / error, atol=slack)


def exact_chance(x):
    """P(sum of x times exponentials <= 0) for distinct x, by partial fractions."""
    return sum(np.prod([own / (own - other) for other in x if other != own]) for own in x if own < 0)
