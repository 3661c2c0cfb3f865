import numpy as np
import pytest

from pytest_modeleval.gates.limits import Excess
from tests.gates.support import gate, judged
from tests.support import assert_error, check

# The candidate is right on 7 of 10, and the baseline on 8.
FILES = {"t.csv": "label,new,old\n" + "a,a,a\n" * 7 + "b,a,b\nb,a,a\nc,a,a\n"}
START = "task: multiclass\ndataset: {splits: {test: t.csv}}\npredictions: {label: new}\nbaseline: {label: old}\n"


@pytest.mark.parametrize(
    ("gate", "outcome"),
    [
        ("metric: accuracy, min: 0.7", "passed"),
        ("metric: accuracy, min: 0.7001", "failed"),
        ("metric: error_rate, max: 0.3", "passed"),
        ("metric: error_rate, max: 0.29", "failed"),
        ("metric: accuracy, max_regression: 0.1", "passed"),
        ("metric: accuracy, max_regression: 0.09", "failed"),
        ("metric: error_rate, max_regression: 0.09", "failed"),
        ("metric: accuracy, max_relative_regression: 0.125", "passed"),
        ("metric: accuracy, max_relative_regression: 0.12", "failed"),
        ("metric: error_rate, max_relative_regression: 0.5", "passed"),
        ("metric: error_rate, max_relative_regression: 0.49", "failed"),
        ("metric: accuracy, min_improvement: 0", "failed"),
        ("metric: recall, classes: [a], min_improvement: 0", "passed"),
        ("metric: recall, classes: [a], min_improvement: 0.01", "failed"),
        ("metric: accuracy, min: 0.5, max_regression: 0", "failed"),
        ("metric: accuracy, min: 0.9, severity: warn", "warned"),
        ("metric: recall, classes: all, min: 0.5", "failed"),
        ("metric: recall, classes: all, min: 0.5, min_support: 3", "passed"),
        ("metric: recall, classes: [d], min: 0.5", "error"),
        ("metric: log_loss, max: 1, severity: warn", "error"),
    ],
)
def test_limits(run_spec, gate, outcome):
    assert run_spec(START + f"gates: [{{{gate}}}]", FILES).outcome == outcome


def test_a_failure_names_each_class_with_its_numbers(run_spec):
    result = run_spec(START + "gates: [{metric: recall, classes: all, max_regression: 0.1}]", FILES)
    assert check(result, "recall").message.startswith(
        "recall for class b is 0.0000, against the baseline's 0.5000: a change of -0.5000, beyond max_regression 0.1"
    )


def test_any_rise_from_a_zero_baseline_is_a_relative_regression(run_spec):
    gates = "gates: [{metric: error_rate, max_relative_regression: 1000%}]"
    assert run_spec(START + gates, {"t.csv": "label,new,old\na,a,a\nb,a,b\n"}).outcome == "failed"


def test_an_undefined_value_never_passes(run_spec):
    result = run_spec(START + "gates: [{metric: kappa, max: 1}]", {"t.csv": "label,new,old\na,a,a\n"})
    assert_error(result, "undefined", "one class")


@pytest.mark.parametrize(
    ("direction", "value", "other", "worse_by"),
    [
        ("higher", -3, -2, 1),
        ("higher", 1, -2, -3),
        ("lower", -3, -2, -1),
        ("lower", 5, 2, 3),
        ("zero", -3, 2, 1),
        ("zero", 3, -2, 1),
        ("zero", -0.5, -2, -1.5),
    ],
)
def test_excess_on_either_side_of_0(direction, value, other, worse_by):
    expected = {
        "min": 0.25 - value,
        "max": value - 0.25,
        "max_regression": worse_by - 0.25,
        "max_relative_regression": worse_by - 0.5,
        "min_improvement": worse_by + 0.25,
        "max_gap": abs(value - other) - 0.25,
    }
    assert {limit: Excess.of(limit, 0.25, direction, value, other).at(value, other) for limit in expected} == expected


@pytest.mark.parametrize("unit", [1e-15, 1, 1e15])
@pytest.mark.parametrize(("share", "outcome"), [(1e-13, "passed"), (1e-9, "failed")])
@pytest.mark.parametrize("sign", [1, -1])
def test_dust_is_a_share_of_the_value_in_any_unit(unit, share, outcome, sign):
    table = {"label": [0.0], "new": [sign * unit * (1 + share)], "old": [sign * unit]}
    limits = [{"max" if sign > 0 else "min": sign * unit}, {"max_regression": 0}]
    result = judged(table, *({"metric": "bias"} | limit for limit in limits), task="regression")
    assert [gate(result, index).outcome for index in range(2)] == [outcome] * 2


def test_dust_beside_0_is_a_share_of_a_bounded_metrics_range():
    """Truth and decisions are independent, so kappa is 0 but for rounding."""
    kappas = []
    for rows, columns in np.random.default_rng(0).random((8, 2, 2)):
        table = {"label": [0, 0, 1, 1], "new": [0, 1, 0, 1], "w": np.outer(rows, columns).ravel()}
        result = judged(table, {"metric": "kappa", "min": 0, "max": 0}, weight="w")
        assert result.outcome == "passed"
        kappas.append(result["kappa"])
    assert any(kappas)
