"""The noise of regression metrics and column aggregates."""

import numpy as np
import pytest
from scipy import stats

from pytest_modeleval import evaluate
from pytest_modeleval.engine import spreads
from pytest_modeleval.noise.tails import holm
from tests.gates.support import (
    SIGNIFICANT,
    assert_normal_interval,
    assert_normal_p_value,
    exact_chance,
    finding,
    gate,
    jackknife_error,
    judged,
)


def forecasts(rows, shift=0.0, old_shift=0.0):
    random = np.random.default_rng(0)
    truth, shared = random.uniform(10, 11.5, rows), random.uniform(-1, 1, rows)
    new, old = (shared + random.uniform(-width, width, rows) for width in (0.9, 0.7))
    return {"label": truth, "new": truth + new - new.mean() + shift, "old": truth + old - old.mean() + old_shift}


def regression(table, *gates, **dataset):
    return judged(table, *gates, task="regression", **dataset)


def aggregated(new, limit, old=None):
    return evaluate(
        {
            "task": "values",
            "dataset": {"splits": {"test": {"data": {"row": np.arange(len(new))}}}},
            "predictions": {"data": {"x": new}},
            "baseline": None if old is None else {"data": {"x": old}},
            "gates": [limit],
        }
    )


@pytest.mark.parametrize(
    ("limit", "bound", "excess"),
    [
        ("max", 0.62, lambda new, old: new - 0.62),
        ("min", 0.62, lambda new, old: 0.62 - new),
        ("max_regression", 0.02, lambda new, old: new - old - 0.02),
        ("max_relative_regression", 0.1, lambda new, old: new - 1.1 * old),
        ("min_improvement", 0.001, lambda new, old: new - old + 0.001),
    ],
)
@pytest.mark.parametrize(("mode", "side"), [("significant", "greater"), ("unproven", "less")])
def test_every_limit_on_a_mean_agrees_with_the_t_test(limit, bound, excess, mode, side):
    table = forecasts(1500)
    excesses = excess(*(np.abs(table[model] - table["label"]) for model in ("new", "old")))
    expected = stats.ttest_1samp(excesses, 0, alternative=side)
    found = finding(regression(table, {"metric": "mae", limit: bound, "fail_when": mode}))
    assert found.excess == pytest.approx(excesses.mean())
    # A proof allows for a long tail, which costs it a little more.
    assert (
        -(0.2 if mode == "significant" else 0.4)
        < stats.norm.isf(found.p_value) - stats.norm.isf(expected.pvalue)
        < 0.02
    )
    assert (found.outcome == "failed") == ((expected.pvalue < 0.05) == (mode == "significant"))


STATISTICS = {
    "mse": lambda y, p: np.mean((p - y) ** 2),
    "rmse": lambda y, p: np.sqrt(np.mean((p - y) ** 2)),
    "mape": lambda y, p: np.mean(np.abs(p - y) / y),
    "bias": lambda y, p: np.mean(p - y),
    "pinball@0.9": lambda y, p: np.mean(np.maximum(0.9 * (y - p), 0.1 * (p - y))),
    "pearson": lambda y, p: np.corrcoef(y, p)[0, 1],
    "spearman": lambda y, p: np.corrcoef(y.argsort().argsort(), p.argsort().argsort())[0, 1],
    "r2": lambda y, p: 1 - np.mean((p - y) ** 2) / y.var(),
}


@pytest.mark.parametrize("metric", STATISTICS)
def test_intervals_agree_with_a_plain_jackknife(metric):
    table = forecasts(500)
    row = finding(regression(table, {"metric": metric, **SIGNIFICANT})).measured

    def value(model, kept):
        return STATISTICS[metric](table["label"][kept], table[model][kept])

    error = jackknife_error(lambda kept: value("new", kept), 500)
    assert_normal_interval(row.interval, row.value, error, slack=0.25)
    error = jackknife_error(lambda kept: value("new", kept) - value("old", kept), 500)
    assert_normal_interval(row.difference_interval, row.difference, error, slack=0.25)


@pytest.mark.parametrize("sign", [1, -1])
@pytest.mark.parametrize(
    ("new", "old", "outcomes"),
    [
        (0.5, 0.2, ["failed", "failed", "failed"]),
        (0.5, -0.2, ["failed", "failed", "failed"]),
        (0.2, 0.5, ["passed", "passed", "passed"]),
        (0.2, -0.5, ["passed", "passed", "passed"]),
        # The models' errors rise and fall together, so opposite biases are told apart less well than like ones.
        (0.58, 0.5, ["failed", "failed", "failed"]),
        (0.58, -0.5, ["failed", "passed", "failed"]),
        (0.5, 0.62, ["passed", "passed", "passed"]),
        (0.5, -0.62, ["passed", "passed", "failed"]),
        # The difference is sure, but noise could have put either bias nearer to 0.
        (0.08, 0.005, ["failed", "passed", "failed"]),
        (0.005, 0.08, ["passed", "passed", "failed"]),
    ],
)
def test_bias_is_judged_by_its_size(new, old, outcomes, sign):
    table, limit = forecasts(400, sign * new, sign * old), {"metric": "bias", "max_regression": 0}
    result = regression(table, *(limit | {"fail_when": mode} for mode in ("observed", "significant", "unproven")))
    assert [gate(result, index).outcome for index in range(3)] == outcomes
    assert finding(result).excess == pytest.approx(new - abs(old))


def test_a_bias_pays_for_both_signs_only_against_a_baseline():
    table = forecasts(1500, 0.53, 0.5)
    paired = stats.ttest_rel(table["new"], table["old"])
    p_value = finding(regression(table, {"metric": "bias", **SIGNIFICANT})).p_value
    assert p_value == pytest.approx(paired.pvalue, rel=0.2)
    alone = stats.ttest_1samp(table["new"] - table["label"], 0.5, alternative="greater")
    p_value = finding(regression(table, {"metric": "bias", "max": 0.5, "fail_when": "significant"})).p_value
    assert p_value == pytest.approx(alone.pvalue, rel=0.2)


@pytest.mark.parametrize(
    ("metric", "limit", "bound", "beyond", "allowed"),
    [
        ("p90(x)", "max", 84, 15, 0.1),
        ("p90(x)", "max", 96, 3, 0.1),
        ("p90(x)", "min", 95, 95, 0.9),
        ("p10(x)", "min", 17, 17, 0.1),
        ("p10(x)", "min", 4, 4, 0.1),
        ("p50(x)", "min", 45, 45, 0.5),
    ],
)
@pytest.mark.parametrize(("mode", "side"), [("significant", "greater"), ("unproven", "less")])
def test_a_limit_on_a_percentile_gets_the_sign_test(metric, limit, bound, beyond, allowed, mode, side):
    found = finding(aggregated(np.arange(100.0), {"metric": metric, limit: bound, "fail_when": mode}))
    exact = stats.binomtest(beyond, 100, allowed, alternative=side).pvalue
    assert found.p_value == pytest.approx(exact, rel=0.05)
    assert (found.outcome == "failed") == ((exact < 0.05) == (mode == "significant"))


def test_each_slice_of_a_median_gets_its_own_sign_test():
    errors = np.r_[np.arange(40.0), np.arange(60.0)]
    table = {"label": np.zeros(100), "new": errors, "site": ["a"] * 40 + ["b"] * 60}
    limit = {"metric": "median_absolute_error", "slice": "site", "max": 27, "fail_when": "unproven"}
    found = gate(regression(table, limit)).findings
    assert [f.p_value for f in found] == pytest.approx(stats.binom.cdf([12, 32], [40, 60], 0.5), rel=0.05)
    assert [f.outcome for f in found] == ["passed", "failed"]


@pytest.mark.parametrize(
    ("limit", "outcome"),
    [
        ({"metric": "max(x)", "max": 98, "fail_when": "significant"}, "failed"),
        ({"metric": "max(x)", "max": 99, "fail_when": "significant"}, "passed"),
        ({"metric": "min(x)", "min": 1, "fail_when": "significant"}, "failed"),
        ({"metric": "min(x)", "min": 0, "fail_when": "significant"}, "passed"),
        ({"metric": "max(x)", "max": 1000, "fail_when": "unproven"}, "error"),
    ],
)
def test_one_value_refutes_a_limit_on_an_extreme_and_no_sample_proves_it(limit, outcome):
    assert aggregated(np.arange(100.0), limit).outcome == outcome


def test_a_change_in_a_percentile_agrees_with_scipys_bootstrap():
    new, old = np.random.default_rng(0).normal([[50.0], [49.0]], 10, (2, 600))
    expected = stats.bootstrap(
        (new, old),
        lambda a, b, axis: np.percentile(a, 75, axis) - np.percentile(b, 75, axis),
        paired=True,
        n_resamples=500,
        method="basic",
        rng=1,
    )
    found = finding(aggregated(new, {"metric": "p75(x)", "better": "lower", **SIGNIFICANT}, old))
    assert_normal_interval(found.measured.difference_interval, found.excess, expected.standard_error, slack=0.25)
    assert_normal_p_value(found.p_value, found.excess, expected.standard_error, slack=0.3)


@pytest.mark.parametrize(("better", "sign"), [("lower", 1), ("higher", -1)])
@pytest.mark.parametrize("unit", [1e-9, 1, 1e9])
def test_an_aggregate_follows_its_direction_in_any_unit(better, sign, unit):
    new, old = np.random.default_rng(0).uniform(-1, 1, (2, 1000)) + np.array([[-4.94], [-5]])
    found = finding(aggregated(new * unit, {"metric": "mean(x)", "better": better, **SIGNIFICANT}, old * unit))
    assert_normal_p_value(found.p_value, sign * np.mean(new - old), stats.sem(new - old))
    assert_normal_interval(found.measured.interval, new.mean() * unit, stats.sem(new) * unit)


@pytest.mark.parametrize("metric", ["mae", "spearman"])
@pytest.mark.parametrize(("grouped", "weighted"), [(True, False), (False, True), (True, True)])
def test_groups_are_left_out_whole_and_weights_count(metric, grouped, weighted):
    random = np.random.default_rng(1)
    patient = np.repeat(np.arange(300), random.integers(1, 5, 300)) if grouped else np.arange(300)
    table = {name: column[patient] for name, column in forecasts(300).items()}
    weights = random.choice([1, 1, 4], 300)[patient] if weighted else np.ones(len(patient), int)
    dataset = {"group": "patient" if grouped else None, "weight": "w" if weighted else None}
    result = regression(table | {"patient": patient, "w": weights / 7}, {"metric": metric, **SIGNIFICANT}, **dataset)

    def change(kept):
        truth, *models = (np.repeat(table[name], weights * kept[patient]) for name in ("label", "new", "old"))
        if metric == "mae":
            return np.subtract(*(np.abs(model - truth).mean() for model in models))
        return np.subtract(*np.corrcoef(stats.rankdata([truth, *models], axis=1))[0, 1:])

    interval = finding(result).measured.difference_interval
    assert_normal_interval(interval, change(np.ones(300, bool)), jackknife_error(change, 300), slack=0.25)


def test_rows_of_weight_0_prove_nothing():
    table, limit = forecasts(60), {"metric": "mae", "max": 0.75, "fail_when": "unproven"}
    padded = finding(regression(table | {"w": np.arange(60) // 48 * 3.0}, limit, weight="w"))
    alone = finding(regression({name: column[48:] for name, column in table.items()}, limit))
    assert padded.p_value == pytest.approx(alone.p_value)
    assert padded.measured.interval == pytest.approx(alone.measured.interval)


@pytest.mark.parametrize(("mode", "new", "old"), [("significant", 0.09, 0.005), ("unproven", 0.005, 0.04)])
def test_a_bias_near_0_is_also_tested_with_the_other_sign(mode, new, old):
    table = forecasts(1500, new, old)
    ours, theirs = (table[model] - table["label"] for model in ("new", "old"))
    plain, turned = (
        ours - sign * theirs - 0.02 if mode == "significant" else theirs + 0.02 - sign * ours for sign in (1, -1)
    )
    found = finding(regression(table, {"metric": "bias", "max_regression": 0.02, "fail_when": mode}))
    z = min(margin.mean() / stats.sem(margin) for margin in (plain, turned))
    assert z - (0.08 if mode == "significant" else 0.3) < stats.norm.isf(found.p_value / 2) < z


@pytest.mark.parametrize(
    ("mode", "bound", "tested"),
    [("observed", 1e6, False), ("observed", 1, True), ("significant", 1e6, True), ("unproven", 1e6, True)],
)
def test_costly_resampling_is_skipped_only_where_it_decides_nothing(mode, bound, tested, monkeypatch):
    for budget in ("_DECIDING", "_INFORMING"):
        monkeypatch.setattr(spreads, budget, (1000, 20, 20))
    found = finding(aggregated(np.arange(100.0), {"metric": "p50(x)", "max": bound, "fail_when": mode}))
    assert (found.p_value is not None, found.measured.interval is not None) == (tested, tested)


@pytest.mark.parametrize(("metric", "outcome"), [("p1(x)", "error"), ("p50(x)", "failed"), ("p99(x)", "error")])
def test_only_the_values_beyond_a_percentile_tell_where_it_lies(metric, outcome):
    old = np.arange(100.0)
    check = gate(aggregated(old + 500, {"metric": metric, "better": "lower", **SIGNIFICANT}, old))
    assert (check.outcome, "too few examples" in check.message) == (outcome, outcome == "error")


@pytest.mark.parametrize("rows", [8, 20])
def test_equal_values_allow_for_an_unseen_one_as_far_past_the_limit_as_they_are_large(rows):
    """A mean of 2000 needs a quarter of the values at 3500, and none was seen."""
    found = finding(aggregated(np.full(rows, 1500.0), {"metric": "mean(x)", "max": 2000, "fail_when": "unproven"}))
    assert found.p_value == pytest.approx(0.75**rows, rel=0.08)


def test_a_sum_of_nothing_has_no_interval():
    table = {"label": [0, 0, 0], "new": [1, 2, 3], "site": list("aab"), "w": [1, 1, 0]}
    found = gate(
        regression(table, {"metric": "sum(new)", "slice": "site", "max": 9, "fail_when": "unproven"}, weight="w")
    )
    assert (found.findings[1].measured.interval, found.findings[1].outcome) == (None, "failed")


@pytest.mark.parametrize(
    ("metric", "better", "shift", "mode", "beyond"),
    [
        ("max(x)", "lower", 7.5, "significant", 6),
        ("max(x)", "higher", -5.5, "significant", 4),
        ("min(x)", "higher", -7.5, "significant", 6),
        ("max(x)", "lower", -3.5, "unproven", 6),
        ("min(x)", "higher", 1.5, "unproven", 4),
    ],
)
def test_a_change_in_an_extreme_counts_the_values_beyond_the_other_models(metric, better, shift, mode, beyond):
    old = np.arange(50.0)
    limit = {"metric": metric, "better": better, "max_regression": 2, "fail_when": mode}
    found = finding(aggregated(old + shift, limit, old))
    assert (found.p_value, found.measured.interval) == (0.5**beyond, None)


@pytest.mark.parametrize(("rows", "powerless"), [(5, True), (6, False)])
def test_a_bias_needs_one_more_row_ever_to_fail(rows, powerless):
    table = {"label": [0] * rows, "new": [1] * rows, "old": [1] * rows}
    assert ("too few examples" in gate(regression(table, {"metric": "bias", **SIGNIFICANT})).message) == powerless


@pytest.mark.parametrize(
    ("limit", "bound", "squared"), [("max", 0.73, 0.73**2), ("max_relative_regression", 0.06, 1.06**2 - 1)]
)
def test_a_limit_on_rmse_is_the_squared_limit_on_mse(limit, bound, squared):
    root, plain = (
        finding(regression(forecasts(200), each | {"fail_when": "significant"}))
        for each in ({"metric": "rmse", limit: bound}, {"metric": "mse", limit: squared})
    )
    assert root.p_value == pytest.approx(plain.p_value)
    assert 0.001 < root.p_value < 0.9


def test_the_unseen_unit_is_as_large_as_the_largest_change_either_way():
    changes = np.array([1, 1.5, 2, 2.5, 3, 3.5, 4, -6])
    found = finding(aggregated(changes, {"metric": "mean(x)", "better": "lower", **SIGNIFICANT}, np.zeros(8)))
    assert found.p_value == pytest.approx(exact_chance([*changes, -6.001]), rel=0.03)


def test_a_doubled_p_value_stays_a_probability():
    limit = {"metric": "bias", "max_regression": 0, "fail_when": "unproven"}
    assert finding(regression(forecasts(50, 0.9, 0.1), limit)).p_value == 1


@pytest.mark.parametrize("metric", ["mse", "rmse", "max_absolute_error"])
def test_outliers_and_extremes_are_those_of_each_slice(metric):
    table, site = forecasts(120), np.arange(120) // 60
    table["new"] = table["label"] + (table["old"] - table["label"]) * np.where(site, 1.5, 1.1)
    table["new"][-2:] += 500
    limit = {"metric": metric, **SIGNIFICANT}
    first, second = (
        finding(regression({name: column[site == each] for name, column in table.items()}, limit)).p_value
        for each in (0, 1)
    )
    found = gate(regression(table | {"site": site}, limit | {"slice": "site"})).findings
    assert [f.p_value for f in found] == pytest.approx(holm(np.array([first, second])), rel=1e-6, abs=0)


@pytest.mark.parametrize(("rows", "powerless"), [(4, True), (5, False)])
def test_an_extreme_needs_five_rows_ever_to_fail(rows, powerless):
    check = gate(aggregated(np.ones(rows), {"metric": "max(x)", "better": "lower", **SIGNIFICANT}, np.ones(rows)))
    assert ("too few examples" in check.message) == powerless
