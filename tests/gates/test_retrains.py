"""A baseline of several training runs."""

import json

import numpy as np
import pytest
from scipy import stats

from pytest_modeleval import evaluate
from pytest_modeleval.noise import student
from tests.gates.support import SIGNIFICANT, finding, gate
from tests.support import assert_error

ROWS = 20_000
TRUTH = np.arange(ROWS) % 5
RECALL = {"metric": "recall", "classes": "all"}


def run(seed, spread=0.02, lost=0.0):
    """A model whose skill in each class is the luck of its seed."""
    random = np.random.default_rng(seed)
    skill = random.normal(0.88, spread, 5) - [lost, 0, 0, 0, 0]
    return np.where(random.random(ROWS) < skill[TRUTH], TRUTH, (TRUTH + 1) % 5)


def judged(candidate, baseline, *gates, **keywords):
    spec = {"task": "multiclass", "dataset": {"splits": {"test": TRUTH}}, "predictions": candidate}
    return evaluate(spec | {"baseline": baseline, "gates": list(gates)}, **keywords)


def seeds(count, first=100, **luck):
    return {"runs": [run(first + number, **luck) for number in range(count)]}


@pytest.fixture(params=["predictions", "snapshot"])
def baseline(request, tmp_path):
    if request.param == "predictions":
        return seeds(5)
    stored = {"snapshot": tmp_path / "baseline.json"}
    assert judged(seeds(5), stored, RECALL | SIGNIFICANT, update_baseline=True).outcome == "passed"
    return stored


def test_retrains_pass_that_one_run_would_block(baseline):
    assert sum(judged(run(seed), run(100), RECALL | SIGNIFICANT).outcome == "failed" for seed in range(12)) >= 8
    assert sum(judged(run(seed), baseline, RECALL | SIGNIFICANT).outcome == "failed" for seed in range(12)) <= 1


def test_a_lost_class_fails(baseline):
    result = judged(run(0, lost=0.15), baseline, RECALL | SIGNIFICANT)
    assert [own.measured.class_name for own in gate(result).findings if own.outcome == "failed"] == ["0"]
    assert "beyond sampling noise and the spread between runs" in gate(result).message


def test_a_proof_allows_for_the_spread(baseline):
    proof = RECALL | {"classes": ["0"], "max_regression": 0.02, "fail_when": "unproven"}
    usual = run(0, spread=0)
    assert judged(usual, run(1, spread=0), proof).outcome == "passed"
    assert judged(usual, baseline, proof).outcome == "failed"
    assert judged(usual, baseline, proof | {"max_regression": 0.1}).outcome == "passed"


def test_runs_that_agree_leave_sampling_noise():
    same = run(1, spread=0)
    runs = {"runs": [same, same.copy(), same.copy()]}
    accuracy = {"metric": "accuracy"} | SIGNIFICANT
    single = finding(judged(run(2, spread=0, lost=0.01), same, accuracy)).p_value
    assert finding(judged(run(2, spread=0, lost=0.01), runs, accuracy)).p_value == pytest.approx(single)


def test_one_value_gets_students_test():
    scores = np.random.default_rng(0).normal(0, 0.01, ROWS)
    shifts = [10, 10.4, 9.7, 10.1]
    spec = {
        "task": "values",
        "dataset": {"splits": {"test": {"case": np.arange(ROWS)}}},
        "predictions": {"data": {"cost": scores + 11}},
        "baseline": {"runs": [{"cost": scores + shift} for shift in shifts]},
        "gates": [{"metric": "mean(cost)", "better": "lower"} | SIGNIFICANT],
    }
    t = stats.ttest_ind([11], shifts).statistic
    assert finding(evaluate(spec)).p_value == pytest.approx(stats.t.sf(t / 1.1, 3))


def test_an_erratic_candidate_cannot_excuse_itself():
    candidate = {"runs": [run(0), run(1), run(2, lost=0.6)]}
    assert judged(candidate, seeds(5), RECALL | SIGNIFICANT).outcome == "failed"


def test_a_floor_on_several_runs_allows_for_their_spread():
    proof = {"metric": "recall", "classes": ["0"], "min": 0.86, "fail_when": "unproven"}
    assert judged(seeds(3, spread=0), None, proof).outcome == "passed"
    apart = {"runs": [run(seed, spread=0, lost=lost) for seed, lost in enumerate([-0.04, 0, 0.04])]}
    result = judged(apart, None, proof)
    assert result.outcome == "failed" and result["recall", 0] == pytest.approx(0.88, abs=0.01)


def test_runs_too_far_apart_for_any_model_to_fail_are_an_error():
    runs = {"runs": [run(0), (TRUTH + (np.arange(ROWS) % 10 > 0)) % 5]}
    assert_error(judged(run(1), runs, {"metric": "accuracy"} | SIGNIFICANT), "could not fail", "too far apart")


@pytest.mark.parametrize(("lost", "is_named"), [([0.05, -0.05], True), ([0.05, 0], False)])
def test_a_trade_between_classes_names_runs(lost, is_named):
    skill = 0.88 - np.array([*lost, 0, 0, 0])
    traded = np.where(np.random.default_rng(5).random(ROWS) < skill[TRUTH], TRUTH, (TRUTH + 1) % 5)
    message = gate(judged(traded, run(1, spread=0), RECALL | SIGNIFICANT)).message
    assert "beyond sampling noise" in message
    assert ("looks like a retrain's variation" in message and "`baseline.runs`" in message) == is_named


def test_a_snapshot_of_runs_is_format_2_and_one_of_a_single_run_cannot_judge_noise(tmp_path):
    stored = {"snapshot": tmp_path / "baseline.json"}
    assert_error(judged(run(0), stored, RECALL | SIGNIFICANT, update_baseline=True), "`predictions.runs`")
    assert not stored["snapshot"].exists()
    for candidate, version in ((seeds(3), 2), (run(0), 1)):
        judged(candidate, stored, RECALL | {"max_regression": 0.1}, update_baseline=True)
        assert json.loads(stored["snapshot"].read_text())["format"] == version
    assert_error(judged(run(1), stored, RECALL | SIGNIFICANT), "a snapshot of one run")


SPEC = """
task: multiclass
dataset: {splits: {test: test.csv}}
predictions: out/new.csv
gates: [{metric: accuracy, max_regression: 0.3}]
baseline: """
FILES = {
    "test.csv": "id,label\nmail-1,spam\nmail-2,ham\n",
    "out/new.csv": "id,prediction\nmail-1,spam\nmail-2,ham\n",
    "out/seed-1/part-0.csv": "id,guess\nmail-2,ham\n",
    "out/seed-1/part-1.csv": "id,guess\nmail-1,spam\n",
    "out/seed-2/part-0.csv": "id,guess\nmail-1,ham\nmail-2,ham\n",
    "long.csv": "id,seed,guess\nmail-1,1,spam\nmail-2,1,ham\nmail-1,2,ham\nmail-2,2,ham\n",
}


@pytest.mark.parametrize(
    "runs",
    [
        "out/seed-*",
        "[out/seed-1, out/seed-2/part-0.csv]",
        "[{path: long.csv, where: {seed: 1}}, {path: long.csv, where: {seed: 2}}]",
    ],
)
def test_a_run_is_a_file_a_folder_or_some_rows(run_spec, runs):
    result = run_spec(SPEC + f"{{runs: {runs}, label: guess}}", FILES)
    assert (result.outcome, result.find("accuracy").baseline_runs) == ("passed", [1, 0.5])
    assert [file.role for file in result.inputs][-2:] == ["baseline, run 1", "baseline, run 2"]


@pytest.mark.parametrize(
    ("baseline", "phrase"),
    [
        ("{runs: out/seed-1*}", "gives one run"),
        ("{runs: out/run-*}", "no file matches out/run-*"),
        ("{runs: [out/seed-1, out/seed-*]}", "out/seed-1 twice"),
        ("{runs: out/*}", "the candidate itself"),
        ("{runs: out/seed-*, path: long.csv}", "both given"),
        ("{runs: []}", "at least one entry"),
        ("{runs: [out/seed-2, out/seed-1/part-0.csv]}", "out/seed-1/part-0.csv has no prediction for 1 id"),
    ],
)
def test_runs_that_would_mislead_are_errors(run_spec, baseline, phrase):
    assert_error(run_spec(SPEC + baseline, FILES), phrase)


def test_the_fixture_takes_runs(model_eval):
    result = model_eval("multiclass", TRUTH, label=run(0), baseline=seeds(3), gates=[RECALL | SIGNIFICANT])
    assert len(result.find("accuracy").baseline_runs) == 3


def test_students_distribution_is_scipys():
    freedom = np.array([1, 2, 2.5, 7, 30, 400])
    for t in (-1.0, 0.1, 2.0, 9.0):
        assert student.upper_tail(np.full(6, t), freedom) == pytest.approx(stats.t.sf(t, freedom), rel=1e-6)
    assert student.critical_values(0.001, freedom) == pytest.approx(stats.t.isf(0.001, freedom), rel=1e-6)


def test_opposite_biases_do_not_cancel():
    prices = np.random.default_rng(0).normal(100, 10, 500)
    spec = {
        "task": "regression",
        "dataset": {"splits": {"test": prices}},
        "predictions": {"runs": [prices + 2, prices - 2]},
        "baseline": {"runs": [prices + 0.01, prices - 0.01]},
        "gates": [{"metric": "bias", "max_regression": 0.05}],
    }
    assert evaluate(spec).outcome == "failed"
