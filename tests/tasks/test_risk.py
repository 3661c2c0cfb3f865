"""Operating points, money, and change between the models, against scikit-learn and plain loops."""

import numpy as np
import pandas as pd
import pytest
from scipy.stats import ks_2samp
from sklearn import metrics

from pytest_modeleval import InputError, evaluate, score
from tests.support import assert_error


def loans(size=2000, seed=0):
    """Scores of two decimals, so that many tie."""
    random = np.random.default_rng(seed)
    label = (random.random(size) < 0.2).astype(int)
    band = random.choice(["low", "high"], size)
    signal = random.normal(size=size) + 2 * label + 0.5 * (band == "low") - 1.5
    scores = {name: 1 / (1 + np.exp(random.normal(0, 0.5, size) - signal)) for name in ("new", "old", "older")}
    return pd.DataFrame({"label": label, "band": band, "amount": random.integers(10, 900, size), **scores}).round(2)


def judged(table, batch_rows=None, **keys):
    spec = {"task": "binary", "dataset": {"splits": {"test": table}}, "predictions": {"probabilities": "new"}}
    return evaluate(spec | keys, batch_rows=batch_rows)


def found_in_top(table, weights, share):
    room = share * weights.sum()
    found = 0
    for _, tied in sorted(table.assign(w=weights).groupby("new"), key=lambda entry: -entry[0]):
        taken = min(room, tied.w.sum())
        found += taken * np.average(tied.label, weights=tied.w)
        room -= taken
    return found


@pytest.mark.parametrize("weight", [None, "amount"])
@pytest.mark.parametrize("batch_rows", [None, 700])
def test_operating_points_and_cost(weight, batch_rows):
    table = loans()
    weights = table.amount if weight else pd.Series(1, table.index)
    fpr, tpr, _ = metrics.roc_curve(table.label, table.new, sample_weight=weights, drop_intermediate=False)
    is_flagged = table.new >= 0.5
    found = found_in_top(table, weights, 0.137)
    costs = np.where(is_flagged, np.where(table.label, 2, 50), table.label * table.amount)
    expected = {
        "recall@fpr=0.05": tpr[fpr <= 0.05].max(),
        "precision@top=0.137": found / (0.137 * weights.sum()),
        "recall@top=0.137": found / (weights @ table.label),
        "lift@top=0.137": found / (weights @ table.label) / 0.137,
        "ks": (tpr - fpr).max(),
        "gini": 2 * metrics.roc_auc_score(table.label, table.new, sample_weight=weights) - 1,
        "selection_rate": np.average(is_flagged, weights=weights),
        "false_positive_rate": 1 - metrics.recall_score(table.label, is_flagged, pos_label=0, sample_weight=weights),
        "cost": np.average(costs, weights=weights),
    }
    result = judged(
        table.assign(**dict.fromkeys("abcdef", 0)),
        batch_rows,
        options={"costs": {"false_negative": "amount", "false_positive": 50, "true_positive": 2}},
        gates=[{"metric": name, "weight": weight, "min": 0} for name in expected],
    )
    suffix = " weighted by amount" if weight else ""
    assert {name: result[name + suffix] for name in expected} == pytest.approx(expected)
    assert result["ks"] == pytest.approx(ks_2samp(table.new[table.label == 1], table.new[table.label == 0]).statistic)


def test_a_model_that_ranks_the_wrong_way_round_gets_no_credit():
    result = score("binary", [0, 0, 1, 1], scores=[4, 3, 2, 1], metrics=["ks", "gini", "recall@fpr=0.5"])
    assert (result["ks"], result["gini"], result["recall@fpr=0.5"]) == (0, -1, 0)


def test_the_default_suite_stays_short():
    names = {row.metric for row in judged(loans(), baseline={"probabilities": "old"}).metrics}
    assert names.isdisjoint({"ks", "gini", "selection_rate", "flip_rate", "psi"})


def between(table, baseline):
    edges = np.quantile(table[baseline], np.arange(1, 10) / 10)
    new, old = (pd.cut(table[name], [-1, *edges, 2]).value_counts(normalize=True) for name in ("new", baseline))
    decided, before = (table[name] >= 0.5 for name in ("new", baseline))
    negative_flips = (before == table.label) & (decided != table.label)
    return np.array([(decided != before).mean(), negative_flips.mean(), ((new - old) * np.log(new / old)).sum()])


BETWEEN = ["flip_rate", "negative_flip_rate", "psi"]


@pytest.mark.parametrize("batch_rows", [None, 700])
def test_change_is_averaged_over_the_runs_of_the_baseline(batch_rows):
    table = loans()
    runs = [{"p": table[name].to_numpy()} for name in ("old", "older")]
    result = judged(table, batch_rows, baseline={"runs": runs, "probabilities": "p"}, metrics=BETWEEN)
    assert [result[name] for name in BETWEEN] == pytest.approx((between(table, "old") + between(table, "older")) / 2)
    assert result.find("flip_rate").baseline is None


def test_two_thresholds_on_one_column_are_two_models():
    table = loans()
    result = judged(table, baseline={"threshold": 0.6}, gates=[{"metric": "flip_rate", "max": 0.5}])
    assert result["flip_rate"] == pytest.approx(table.new.between(0.5, 0.6, "left").mean())


@pytest.mark.parametrize(
    ("keys", "phrase"),
    [
        ({}, "compares two models"),
        ({"baseline": {"constant": True}}, "compares two models"),
        ({"baseline": {"snapshot": "b.json"}}, "compares two models"),
        ({"baseline": {"constant": True}, "gates": [], "metrics": ["psi"]}, "compares two models"),
        ({"baseline": {"probabilities": "new"}}, "The baseline is the candidate itself"),
        ({"baseline": {"scores": "old"}, "gates": [{"metric": "psi", "max": 1}]}, "one scale"),
        ({"baseline": {"probabilities": "old"}, "gates": [{"metric": "psi", "max_regression": 0}]}, "Use `max`"),
        ({"gates": [{"metric": "cost", "max": 1}]}, "needs `options.costs`"),
        ({"gates": [], "options": {"costs": {"false_negative": "amout"}}}, "Did you mean 'amount'?"),
        ({"gates": [], "options": {"costs": {"false_negative": -1}}}, "a cost cannot be -1"),
        ({"gates": [], "options": {"costs": {"false_negative": 0}}}, "every cost is 0"),
    ],
)
def test_what_could_not_be_judged_is_an_error(keys, phrase):
    assert_error(judged(loans(50), **{"gates": [{"metric": "flip_rate", "max": 0.1}]} | keys), phrase)


def test_the_constant_baseline_makes_the_cheaper_decision():
    table = loans()
    options = {"costs": {"false_negative": "amount", "false_positive": 5}}
    result = judged(table, baseline={"constant": True}, options=options, metrics=["cost"])
    assert result.find("cost").baseline == pytest.approx(5 * (table.label == 0).mean())


def test_a_rise_in_flips_is_traced_to_its_slice():
    table = loans().assign(new=lambda rows: np.where(rows.band == "low", rows.new, rows.old)).drop(columns="older")
    gates = [{"metric": name, "max": 0.001} for name in ("flip_rate", "psi")]
    result = judged(table, baseline={"probabilities": "old"}, gates=gates)
    assert {own.measured.metric for own in result.explanations if own.where == {"band": "low"}} == {"flip_rate", "psi"}


def test_relative_errors_of_regression():
    random = np.random.default_rng(0)
    truth, predicted, weights = random.poisson(2, (3, 200))
    result = score("regression", truth, label=predicted, weight=weights, metrics=["wape", "smape", "rmsle"])
    ratios = [2 * abs(y - p) / (y + p) if y + p else 0 for y, p in zip(truth, predicted, strict=True)]
    assert result["wape"] == pytest.approx(weights @ abs(truth - predicted) / (weights @ truth))
    assert result["smape"] == pytest.approx(np.average(ratios, weights=weights))
    assert result["rmsle"] == pytest.approx(
        metrics.root_mean_squared_log_error(truth, predicted, sample_weight=weights)
    )
    assert score("regression", [0, 0], label=[-1, 2], metrics=["wape", "rmsle"]).metrics[1].value is None
    with pytest.raises(InputError, match="compares two models"):
        score("regression", truth, label=predicted, metrics=["psi"])
