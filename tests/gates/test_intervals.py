"""An interval is of what the limit judges, lies in its range, and agrees with the verdict beside it."""

import numpy as np
import pytest
from scipy import stats

from tests.gates.support import SIGNIFICANT, answers, finding, gate, judged, scored


@pytest.mark.parametrize("copies", [1, 12])
def test_a_drop_is_beyond_noise_exactly_when_its_interval_is(copies):
    gates = [{"metric": "accuracy"} | SIGNIFICANT] * copies
    outcomes = set()
    for lost in range(21, 50):
        result = judged(answers(500, lost, 20, 50), *gates)
        own = finding(result)
        outcomes.add((own.outcome, own.confidence == pytest.approx(0.95)))
        assert (own.interval[1] < 0) == (own.outcome == "failed"), gate(result).message
        assert own.interval == result.find("accuracy").difference_interval
    assert outcomes > {("passed", True), ("failed", True)}


def test_a_floor_is_proven_exactly_when_its_interval_clears_it():
    for right in range(180, 196):
        own = finding(
            judged(answers(right, neither=200 - right), {"metric": "accuracy", "min": 0.9, "fail_when": "unproven"})
        )
        assert (own.interval[0] > 0.9) == (own.outcome == "passed")


def test_an_interval_at_another_level_says_so():
    result = judged(answers(500, 34, 20, 50), {"metric": "accuracy"} | SIGNIFICANT)
    assert "90% interval of the change" in gate(result).message
    (accuracy,) = [row for row in result.to_dict()["metrics"] if row["metric"] == "accuracy"]
    assert accuracy["difference_confidence"] == pytest.approx(0.9)


@pytest.mark.parametrize("rows", [200, 1000])
def test_a_change_of_auc_has_about_delongs_interval(rows):
    table = scored(rows, 0.2)
    positive = table["label"] == 1
    wins = [(np.sign(table[m][positive, None] - table[m][~positive]) + 1) / 2 for m in ("new", "old")]
    change = wins[0] - wins[1]
    error = np.sqrt(sum(change.mean(axis).var(ddof=1) / change.shape[1 - axis] for axis in (0, 1)))
    low, high = finding(
        judged(table, {"metric": "roc_auc", "max_regression": 0.5}, task="binary", key="scores")
    ).interval
    assert (high - low) / 2 == pytest.approx(stats.norm.isf(0.025) * error, rel=0.1)


def test_a_gap_has_its_own_interval():
    table = answers(both=680, neither=120) | {"site": np.r_[np.arange(680) < 380, np.arange(120) < 20] * 1}
    result = judged(table, {"metric": "accuracy", "slice": "site", "max_gap": 0.05})
    error = np.sqrt((0.95 * 0.05 + 0.75 * 0.25) / 400)
    assert finding(result).interval == pytest.approx((0.2 - 1.96 * error, 0.2 + 1.96 * error), abs=0.005)
    assert "interval of the gap 0.1" in gate(result).message


@pytest.mark.parametrize("passes", [19, 20, 1])
def test_the_interval_of_a_share_of_rows_stays_within_0_and_1(run_spec, passes):
    rows = "".join(f"task_{row},{str(row < passes).lower()}\n" for row in range(20))
    spec = "{task: values, dataset: {splits: {test: t.csv}}, gates: [{metric: mean(solved), min: 0.01}]}"
    low, high = finding(run_spec(spec, {"t.csv": "id,solved\n" + rows})).interval
    assert 0 <= low < high <= 1


def test_an_interval_without_ends_is_not_printed(run_spec):
    spec = "{task: values, dataset: {splits: {test: t.csv}}, gates: [{metric: mean(cost), max: 9}]}"
    assert gate(run_spec(spec, {"t.csv": "cost\n3\n5\n"})).message == "mean(cost) is 4.0000, within max 9 (support 2)."
