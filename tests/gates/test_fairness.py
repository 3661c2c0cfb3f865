"""`min_ratio`, and a gate's own `weight`."""

import numpy as np
import pandas as pd
import pytest

from pytest_modeleval import evaluate
from tests.support import assert_error
from tests.tasks.test_risk import judged, loans

FOUR_FIFTHS = {"metric": "selection_rate", "slice": "band", "min_ratio": "80%"}


def selected(**counts):
    """Each band's selected rows, and all its rows."""
    rows = [(band, row % 2, float(row < some)) for band, (some, size) in counts.items() for row in range(size)]
    return pd.DataFrame(rows, columns=["band", "label", "new"])


def test_the_lowest_slice_is_held_against_the_highest():
    assert judged(selected(a=(50, 100), b=(40, 100)), gates=[FOUR_FIFTHS]).outcome == "passed"
    gate = judged(selected(a=(50, 100), b=(30, 100), c=(45, 100)), gates=[FOUR_FIFTHS]).checks[1]
    assert "band=b is 0.3000, against 0.5000 for band=a: a ratio of 0.6000, short of min_ratio 0.8" in gate.message
    (finding,) = gate.findings
    assert finding.excess == pytest.approx(0.2)
    # Katz's interval for a ratio of two shares.
    assert finding.interval == pytest.approx(0.6 * np.exp([-0.357, 0.357]), abs=0.03)


def test_the_figures_of_fairlearn():
    fairlearn = pytest.importorskip("fairlearn.metrics")
    table = loans()
    odds = {"metric": "recall", "classes": "all", "slice": "band", "max_gap": 0}
    _, parity, equalised, *_ = judged(table, gates=[FOUR_FIFTHS, odds]).checks
    for gate, reference in (
        (parity, fairlearn.demographic_parity_ratio),
        (equalised, fairlearn.equalized_odds_difference),
    ):
        expected = reference(table.label, table.new >= 0.5, sensitive_features=table.band)
        assert max(finding.disparity[1] for finding in gate.findings) == pytest.approx(expected)


@pytest.mark.parametrize(
    ("fail_when", "lowest", "size", "outcome"),
    [
        ("significant", 0.35, 100, "passed"),
        ("significant", 0.35, 5000, "failed"),
        ("significant", 0, 100, "failed"),
        ("unproven", 0.45, 100, "failed"),
        ("unproven", 0.45, 5000, "passed"),
    ],
)
def test_noise_has_its_say_on_a_ratio(fail_when, lowest, size, outcome):
    table = selected(a=(size / 2, size), b=(lowest * size, size))
    assert judged(table, gates=[FOUR_FIFTHS | {"fail_when": fail_when}]).outcome == outcome


@pytest.mark.parametrize(("lowest", "outcome"), [((1500, 1510, 1490), "failed"), ((600, 2400, 1500), "passed")])
def test_so_has_the_spread_between_runs(lowest, outcome):
    tables = [selected(a=(2500, 5000), b=(some, 5000)) for some in lowest]
    predictions = {"runs": [table[["new"]] for table in tables], "probabilities": "new"}
    result = judged(tables[0], predictions=predictions, gates=[FOUR_FIFTHS | {"fail_when": "significant"}])
    assert result.outcome == outcome


@pytest.mark.parametrize(
    ("gate", "phrase"),
    [
        ({"slice": None}, "min_ratio compares slices"),
        ({"min_ratio": 80}, "min_ratio"),
        ({"min_ratio": 0}, "min_ratio"),
        ({"slice": "*", "fail_when": "significant"}, "`min_ratio` cannot be judged"),
        ({"where": {"band": "a"}}, "needs two slices"),
        ({"metric": "false_positive_rate"}, "is 0 in every slice"),
        ({"metric": "mcc"}, "a negative value has no ratio"),
        ({"weight": "size"}, "no column 'size' for a gate's `weight`"),
        ({"weight": "debt"}, "cannot be negative"),
    ],
)
def test_what_cannot_be_judged_is_an_error(gate, phrase):
    table = pd.DataFrame({"band": list("aabb"), "label": [0, 1, 0, 1], "new": [0, 1, 0, 0], "debt": [1, 2, -3, 4]})
    table = table.assign(new=[0, 1, 1, 0]) if gate.get("metric") == "mcc" else table
    assert_error(judged(table, gates=[FOUR_FIFTHS | gate]), phrase)


def by_amount(table, **keys):
    dataset = {"splits": {"test": table}}
    gates = [{"metric": "recall", "weight": weight, "max_regression": 0.02} for weight in (None, "amount")]
    return {"task": "binary", "dataset": dataset, "predictions": {"probabilities": "new"}, "gates": gates} | keys


def missing_large_loans(table):
    return table.assign(new=table.new.where((table.amount < 880) | (table.label == 0), 0))


def test_a_snapshot_keeps_weighted_values_apart_and_knows_the_weights(tmp_path):
    table = loans()
    baseline = {"snapshot": tmp_path / "b.json"}
    assert evaluate(by_amount(table, baseline=baseline), update_baseline=True).outcome == "passed"
    result = evaluate(by_amount(missing_large_loans(table), baseline=baseline))
    outcomes = {check.name: check.outcome for check in result.checks if check.kind == "gate"}
    assert outcomes == {"recall": "passed", "recall[weight=amount]": "failed"}
    assert result.directions["recall weighted by amount"] == "higher"
    assert_error(evaluate(by_amount(table.assign(amount=1), baseline=baseline)), "the column 'amount' differs")


def test_so_does_the_history(tmp_path):
    table = loans()
    evaluate(by_amount(table, baseline={"history": 3}), history=tmp_path, update_baseline=True)
    result = evaluate(by_amount(missing_large_loans(table), baseline={"history": 3}), history=tmp_path)
    assert [check.outcome for check in result.checks[1:3]] == ["passed", "failed"]


def test_the_search_for_slices_uses_the_gates_weights():
    """In the low band, the candidate gets the few large loans wrong and more small ones right."""
    table = loans(6000).drop(columns="older").assign(amount=lambda rows: np.where(rows.index % 20, 1, 500))
    is_low = table.band == "low"
    table["new"] = np.where(is_low, np.where(table.amount > 1, 1 - table.label, table.label), table.old)
    gate = {"metric": "accuracy", "slice": "*", "max_regression": 0.4, "fail_when": "significant"}
    keys = {"baseline": {"probabilities": "old"}, "explain": {"columns": ["band"]}}
    assert judged(table, gates=[gate], **keys).outcome == "passed"
    result = judged(table, gates=[gate | {"weight": "amount"}], **keys)
    assert "accuracy weighted by amount for band=low" in result.checks[1].message
    assert result.explanations[0].where == {"band": "low"}
