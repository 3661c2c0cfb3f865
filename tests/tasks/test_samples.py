"""`pass@k(x)` and `share(x=value)`."""

from itertools import combinations

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from pytest_modeleval import evaluate, score
from tests.support import assert_error, check


def by_task(table, **more):
    batch_rows = more.pop("batch_rows", None)
    spec = {"task": "values", "dataset": {"splits": {"test": {"data": table}}, "group": "task"}}
    return evaluate(spec | more, batch_rows=batch_rows)


def rows_of(tasks):
    return {
        "task": [f"Task/{number}" for number, samples in enumerate(tasks) for _ in samples],
        "passed": [sample for samples in tasks for sample in samples],
    }


@given(st.lists(st.lists(st.booleans(), min_size=3, max_size=6), min_size=1, max_size=5), st.integers(1, 3))
def test_pass_at_k_is_the_share_of_all_draws_that_solve(tasks, k):
    expected = np.mean([np.mean(list(map(any, combinations(samples, k)))) for samples in tasks])
    name = f"pass@{k}(passed)"
    assert by_task(rows_of(tasks), metrics=[name])[name] == pytest.approx(expected)
    assert score("values", {"passed": tasks}, metrics=[name])[name] == pytest.approx(expected)


def test_batches_keep_a_tasks_samples_together():
    table = rows_of(np.random.default_rng(0).random((12, 4)) < 0.3)
    whole, batched = (by_task(table, metrics=["pass@4(passed)"], batch_rows=rows) for rows in (None, 16))
    assert batched.batches > 1
    assert batched["pass@4(passed)"] == pytest.approx(whole["pass@4(passed)"])


def test_a_slice_has_only_its_own_samples():
    table = rows_of([[1, 0, 0, 0], [1, 1, 0, 0]]) | {"heat": ["low", "low", "high", "high"] * 2}
    result = by_task(table, metrics=["pass@2(passed)"], slices=["heat"])
    assert {row.slice.get("heat"): row.value for row in result.metrics} == pytest.approx(
        {None: (1 / 2 + 5 / 6) / 2, "low": 1, "high": 0}
    )
    assert_error(by_task(table, metrics=["pass@3(passed)"], slices=["heat"]), "2 samples in its slice")


def test_the_task_is_the_unit_of_noise():
    solved = np.arange(50) % 2 == 0
    gates = [{"metric": "pass@2(passed)", "min": 0.1}]
    few, many = (by_task(rows_of(np.repeat(solved[:, None], n, 1)), gates=gates).metrics[0].interval for n in (2, 40))
    assert many == pytest.approx(few)
    assert many[1] - many[0] == pytest.approx(4 * 0.5 / 50**0.5, rel=0.2)


def test_a_regression_is_explained():
    random = np.random.default_rng(0)
    old = random.random((120, 4)) < 0.5
    language = np.repeat(["go", "rust", "c"], 160)
    table = {"task": rows_of(old)["task"], "language": language, "seed": np.tile(list("abcd"), 120)}
    result = by_task(
        table,
        predictions={"data": {"passed": old.ravel() & (language != "rust")}},
        baseline={"data": {"passed": old.ravel()}},
        gates=[{"metric": "pass@3(passed)", "max_regression": 0, "fail_when": "significant"}],
    )
    assert result.outcome == "failed"
    assert "language=rust" in check(result, "pass@3(passed)").message + "".join(f.title for f in result.figures)


def test_an_explanation_may_cut_through_tasks():
    is_lost = np.repeat(np.arange(120) % 3 == 0, 4)
    table = {
        "task": np.repeat(np.arange(120), 4),
        "ending": np.where(is_lost & (np.arange(480) % 4 > 0), "cut", "whole"),
    }
    models = {"predictions": {"data": {"passed": ~is_lost}}, "baseline": {"data": {"passed": np.ones(480, bool)}}}
    result = by_task(table, **models, gates=[{"metric": "pass@4(passed)", "max_regression": 0}])
    assert result.outcome == "failed"
    assert "120 examples with ending=" in check(result, "pass@4(passed)").message


@pytest.mark.parametrize(
    ("metric", "table", "phrases"),
    [
        ("pass@3(passed)", rows_of([[1, 0, 0], [0, 0]]), ["'Task/1' has 2 samples", "at least 3"]),
        ("pass@1(passed)", rows_of([[1, 0.5]]), ["row 2", "passes or fails"]),
        ("pass@0(passed)", rows_of([[1]]), ["unknown aggregate"]),
        ("share(passed)", rows_of([[1]]), ["which value"]),
        ("share(passed=A)", rows_of([["A", "a"]]), ["row 2", "only in case"]),
        ("share(passed=A)", rows_of([["A", ""]]), ["row 2", "needs a value"]),
        ("share(pased=A)", rows_of([["A"]]), ["Did you mean 'passed'"]),
    ],
)
def test_bad_input(metric, table, phrases):
    assert_error(by_task(table, metrics=[metric]), *phrases)


def test_samples_need_their_task(run_spec):
    spec = "task: values\ndataset: {splits: {test: t.csv}}\nmetrics: [pass@2(passed)]"
    assert_error(run_spec(spec, {"t.csv": "task,passed\na,true\na,false\n"}), "dataset.group")


def test_a_share_compares_values_as_labels():
    table = {"winner": ["A", "model B", "tie", "A"], "stars": [5.0, 5.0, 5.0, 1.0], "ok": [True, False, False, False]}
    expected = {"winner=A": 0.5, "winner='model B'": 0.25, "winner=C": 0, "stars=5": 0.75, "ok=TRUE": 0.25}
    result = score("values", table, metrics=[*(f"share({name})" for name in expected), "pass@1(winner=A)"])
    assert {name: result[f"share({name})"] for name in expected} == expected
    assert result["pass@1(winner=A)"] == 0.5


def test_a_value_that_no_row_has_is_pointed_out():
    split = {"verdict": ["safe", "harmful", "safe"]}
    gates = [{"metric": f"share(verdict={value})", "max": 0.5} for value in ("unsafe", "harmful")]
    result = evaluate({"task": "values", "dataset": {"splits": {"test": split}}, "gates": gates})
    assert [note.partition(" is 0")[0] for note in result.notes if "no row has" in note] == ["share(verdict=unsafe)"]
