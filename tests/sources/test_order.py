"""Rows that match by position must agree in the columns that both sources have."""

import pandas as pd
import pytest

from pytest_modeleval import evaluate
from tests.support import assert_error

SPEC = "task: regression\ndataset: {splits: {test: actuals.csv}, label: y}\npredictions: {path: new.csv, label: yhat%s}"
ACTUALS = "store,day,y\nOslo,2024-01-01,11\nOslo,2024-01-02,12\nBergen,2024-01-01,101\nBergen,2024-01-02,102\n"
BY_DAY = "store,day,yhat\nOslo,2024-01-01,11\nBergen,2024-01-01,101\nOslo,2024-01-02,12\nBergen,2024-01-02,102\n"


def test_another_order_is_refused_with_the_key_that_mends_it(run_spec):
    files = {"actuals.csv": ACTUALS, "new.csv": BY_DAY}
    assert_error(run_spec(SPEC % "", files), "new.csv, line 3", "'Bergen'", "'Oslo'", "`dataset.id: [store, day]`")
    assert run_spec((SPEC % "").replace("label: y}", "label: y, id: [store, day]}"))["mae"] == 0
    assert run_spec(SPEC % ", match: position")["mae"] == 44.5


@pytest.mark.parametrize(
    ("ours", "theirs", "agree"),
    [
        ("0.123456789", "0.1235", True),
        ("16777.217", "16777.216796875", True),
        ("3.00001", "3", True),
        ("7", "7.0", True),
        ("1.5", '"1,5"', True),
        ("TRUE", "1", True),
        ("NA", "", True),
        ("2024-01-31", "31/01/2024", True),
        ("2024-01-31", "2024-01-31 00:00:00", True),
        ("\"['a b', 'cd']\"", '"[""a b"",""cd""]"', True),
        ("0.1234", "0.1236", False),
        ("1.5", "2", False),
        ("100000001", "100000002", False),
        ("12345678901234567891", "12345678901234567892", False),
        ("2024-01-31", "2024-01-30", False),
        ("Oslo", "", False),
        ("\"['good', 'film']\"", "\"['bad', 'film']\"", False),
    ],
)
def test_a_respelt_copy_agrees_and_another_value_does_not(run_spec, ours, theirs, agree):
    files = {"actuals.csv": f"feature,y\n{ours},1\n", "new.csv": f"feature,yhat\n{theirs},1\n"}
    result = run_spec(SPEC % "", files)
    if agree:
        assert result.outcome == "passed", result.checks[0].message
    else:
        assert_error(result, "'feature'", "match by position")


def test_outputs_and_filters_may_differ(run_spec):
    spec = """
        task: values
        dataset: {splits: {test: {path: runs.csv, where: {model: v2}}}}
        baseline: {path: runs.csv, where: {model: v1}}
        gates: [{metric: mean(judge), better: higher, max_regression: 0}]
    """
    result = run_spec(spec, {"runs.csv": "model,prompt,judge\nv1,Hello,5\nv1,Bye,5\nv2,Hello,4\nv2,Bye,3\n"})
    assert (result.outcome, result.find("mean(judge)").difference) == ("failed", -1.5)


def test_data_frames_are_held_to_it_too():
    truth = pd.DataFrame({"store": ["Oslo", "Oslo", "Bergen"], "label": [1, 2, 3]})
    forecast = truth.rename(columns={"label": "prediction"})
    spec = {"task": "regression", "dataset": {"splits": {"test": truth}}}
    assert evaluate(spec | {"predictions": forecast})["mae"] == 0
    assert_error(evaluate(spec | {"predictions": forecast.sort_values("store")}), "'store'")
