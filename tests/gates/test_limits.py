import pytest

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
    gates = "gates: [{metric: error_rate, max_relative_regression: 10}]"
    assert run_spec(START + gates, {"t.csv": "label,new,old\na,a,a\nb,a,b\n"}).outcome == "failed"


def test_an_undefined_value_never_passes(run_spec):
    result = run_spec(START + "gates: [{metric: kappa, max: 1}]", {"t.csv": "label,new,old\na,a,a\n"})
    assert_error(result, "undefined", "one class")
