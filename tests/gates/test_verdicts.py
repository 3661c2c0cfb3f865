"""How p-values become outcomes: budgets, proof, gaps, and which rows are judged at all."""

import numpy as np
import pytest
from scipy import stats

from tests.gates.support import SIGNIFICANT, answers, finding, gate, judged
from tests.support import assert_error


def sliced(**slices):
    """One table from each slice's `answers`, with the slice's name in `site`."""
    tables = [table | {"site": np.full(len(table["label"]), name)} for name, table in slices.items()]
    return {column: np.concatenate([table[column] for table in tables]) for column in tables[0]}


@pytest.mark.parametrize("severity", ["fail", "warn"])
@pytest.mark.parametrize("mode", ["significant", "observed"])
def test_slices_are_adjusted_by_holms_method(mode, severity):
    table = sliced(a=answers(30, 5), b=answers(30, 9), c=answers(30, 0, 2), d=answers(30, 6), e=answers(30, 5))
    limit = {"metric": "accuracy", "slice": "site", "max_regression": 0, "fail_when": mode, "severity": severity}
    found = gate(judged(table, limit)).findings
    # The second of two equal p-values keeps the first one's factor.
    assert [f.p_value for f in found] == pytest.approx([3 / 2**5, 5 / 2**9, 1, 4 / 2**6, 3 / 2**5], rel=0.08)
    assert [f.within_noise for f in found] == [True, False, None, True, True]
    broken = [f.measured.slice["site"] for f in found if f.outcome == {"fail": "failed", "warn": "warned"}[severity]]
    assert broken == (["b"] if mode == "significant" else ["a", "b", "d", "e"])


def test_observed_and_unproven_gates_spend_nothing_of_the_budget():
    limit = {"metric": "accuracy", "max_regression": 0}
    result = judged(answers(100, lost=5), limit | SIGNIFICANT, limit, limit, limit | {"fail_when": "unproven"})
    assert [gate(result, index).findings[0].p_value for index in range(3)] == pytest.approx([2**-5] * 3, rel=0.08)


@pytest.mark.parametrize(("confidence", "outcome"), [(0.96, "failed"), (0.98, "passed")])
def test_confidence_sets_the_level_and_the_intervals(confidence, outcome):
    result = judged(answers(100, lost=5), {"metric": "accuracy", **SIGNIFICANT}, confidence=confidence)
    exact = stats.binomtest(100, 105).proportion_ci(confidence)
    assert result.outcome == outcome
    assert result.find("accuracy").interval == pytest.approx(tuple(exact), abs=0.001)


def test_each_limit_of_a_gate_gets_its_own_test():
    result = judged(answers(92, lost=8), {"metric": "accuracy", "min": 0.98, **SIGNIFICANT})
    p_values = {found.limit: found.p_value for found in gate(result).findings}
    assert p_values == pytest.approx({"min": 2 * stats.binom.cdf(92, 100, 0.98), "max_regression": 2**-8}, rel=0.08)


@pytest.mark.parametrize(("lost", "won", "outcome"), [(0, 4, "failed"), (0, 6, "passed"), (5, 15, "passed")])
@pytest.mark.parametrize("limit", ["min_improvement", "max_regression"])
def test_proof_of_an_improvement_is_mcnemars_test(lost, won, outcome, limit):
    found = finding(judged(answers(50, lost, won), {"metric": "accuracy", limit: 0, "fail_when": "unproven"}))
    assert found.p_value == pytest.approx(stats.binom.cdf(lost, lost + won, 0.5), rel=0.08)
    assert found.outcome == outcome


@pytest.mark.parametrize(("rows", "outcome"), [(100, "passed"), (400, "failed")])
def test_equal_answers_refute_an_improvement_only_on_many_rows(rows, outcome):
    limit = {"metric": "accuracy", "min_improvement": 0.01, "fail_when": "significant"}
    found = finding(judged(answers(rows), limit))
    assert (found.outcome, found.p_value) == (outcome, pytest.approx(0.99**rows, rel=0.08))


@pytest.mark.parametrize("mode", ["observed", "significant", "unproven"])
def test_a_value_on_its_limit_is_neither_broken_nor_proven(mode):
    found = finding(judged(answers(70, neither=30), {"metric": "accuracy", "min": 0.7, "fail_when": mode}))
    assert (found.excess, found.within_noise) == (0, None)
    assert found.outcome == ("failed" if mode == "unproven" else "passed")


@pytest.mark.parametrize(
    ("limit", "rows", "slices", "powerless"),
    [
        ({"max_regression": 0}, 4, "a", True),
        ({"max_regression": 0}, 5, "a", False),
        ({"max_regression": 0}, 5, "ab", True),
        ({"max_regression": 0}, 6, "ab", False),
        # No right answer in n rows has the chance 0.8 ** n, which is below 0.05 from 14 on.
        ({"min": 0.2}, 13, "a", True),
        ({"min": 0.2}, 14, "a", False),
    ],
)
def test_a_gate_that_no_data_of_its_size_could_fail_is_an_error(limit, rows, slices, powerless):
    table = sliced(**dict.fromkeys(slices, answers(rows)))
    check = gate(judged(table, {"metric": "accuracy", "slice": "site", "fail_when": "significant"} | limit))
    assert check.outcome == ("error" if powerless else "passed")
    assert ("could not fail however bad" in check.message) == powerless


def test_intervals_keep_to_the_metrics_range():
    perfect, hopeless = (judged(table, {"metric": "accuracy", "min": 0}) for table in (answers(20), answers(lost=20)))
    reach = 1 - 0.025 ** (1 / 20)
    assert perfect.find("accuracy").interval == pytest.approx((1 - reach, 1), abs=0.003)
    assert hopeless.find("accuracy").interval == pytest.approx((0, reach), abs=0.003)
    assert perfect.find("accuracy").difference_interval == pytest.approx((-reach, reach), abs=0.003)
    errors = {"label": [0.0] * 4, "new": [0, 0, 0, 9.0]}
    assert judged(errors, {"metric": "mae", "max": 9}, task="regression").find("mae").interval[0] == 0


SITES = sliced(a=answers(160, neither=40), b=answers(120, neither=80), c=answers(190, neither=10))
GAP = {"metric": "accuracy", "slice": "site"}


@pytest.mark.parametrize("metric", ["accuracy", "error_rate"])
@pytest.mark.parametrize(("bound", "outcome"), [(0.35, "passed"), (0.34, "failed")])
def test_a_gap_is_between_the_worst_and_the_best_slice(metric, bound, outcome):
    found = finding(judged(SITES, GAP | {"metric": metric, "max_gap": bound}))
    assert (found.measured.slice, found.rival.slice, found.outcome) == ({"site": "b"}, {"site": "c"}, outcome)
    assert found.excess == pytest.approx(0.35 - bound)


@pytest.mark.parametrize("bound", [0.15, 0.2, 0.3])
def test_a_gap_is_significant_when_simultaneous_intervals_are_further_apart(bound):
    cuts = np.linspace(0.6, 0.95 - bound, 500)
    exact = min(1, 2 * 3 * np.maximum(stats.binom.cdf(120, 200, cuts), stats.binom.sf(189, 200, cuts + bound)).min())
    found = finding(judged(SITES, GAP | {"max_gap": bound, "fail_when": "significant"}))
    # Fewer cuts are tried there, which can only raise the p-value.
    assert 0.95 * exact <= found.p_value <= min(1, 1.8 * exact)
    assert found.outcome == ("failed" if exact < 0.05 else "passed")


@pytest.mark.parametrize(("slack", "outcome"), [(0.003, "passed"), (-0.003, "failed")])
@pytest.mark.parametrize(("right", "rows"), [(120, 200), (19, 20)])
def test_a_gap_is_proven_when_the_far_ends_of_two_intervals_keep_it(right, rows, slack, outcome):
    ours, theirs = stats.binomtest(right, rows).proportion_ci(), stats.binomtest(360, 400).proportion_ci()
    widest = max(ours.high - theirs.low, theirs.high - ours.low)
    table = sliced(a=answers(right, neither=rows - right), b=answers(360, neither=40))
    assert judged(table, GAP | {"max_gap": float(widest + slack), "fail_when": "unproven"}).outcome == outcome


def test_gaps_are_taken_within_each_class():
    right = np.arange(100) < np.array([[90], [50], [60], [52]])
    truth = np.repeat([0, 1, 0, 1], 100)
    table = {"label": truth, "new": np.where(right.ravel(), truth, 1 - truth), "site": np.repeat(["a", "b"], 200)}
    limit = {"metric": "recall", "classes": "all", "slice": "site", "max_gap": 0.05, "fail_when": "significant"}
    found = gate(judged(table, limit)).findings
    assert [(f.measured.scope, f.outcome) for f in found] == [
        ("class 0, site=b", "failed"),
        ("class 1, site=a", "passed"),
    ]
    assert [f.excess for f in found] == pytest.approx([0.25, -0.03])


def test_a_slice_with_just_min_support_is_judged():
    table = sliced(a=answers(5), b=answers(2, lost=2), c=answers(lost=3))
    check = gate(judged(table, {"metric": "accuracy", "slice": "site", "min": 0.9, "min_support": 4}))
    assert [(f.measured.scope, f.outcome) for f in check.findings] == [("site=a", "passed"), ("site=b", "failed")]
    assert check.message.endswith("Not judged, with fewer than 4 examples: (site=c).")
    assert_error(judged(table, {"metric": "accuracy", "slice": "site", "min": 0, "min_support": 6}), "support is 5.")


def test_a_named_class_without_examples_is_an_error():
    table = {"label": list("aabc"), "new": list("aabc"), "site": list("xxyy")}
    limit = {"metric": "recall", "classes": ["a", "b", "c"], "where": {"site": "x"}, "min": 0}
    assert_error(judged(table, limit), "The class 'b' has no examples here")


def test_all_classes_leaves_out_one_that_is_only_predicted():
    check = gate(judged({"label": list("aab"), "new": list("acb")}, {"metric": "recall", "classes": "all", "min": 0.5}))
    assert (check.outcome, [f.measured.class_name for f in check.findings]) == ("passed", ["a", "b"])


@pytest.mark.parametrize("mode", ["observed", "significant", "unproven"])
def test_an_undefined_baseline_is_an_error_and_other_slices_are_still_judged(mode):
    truth = np.arange(40.0)
    table = {"label": truth, "new": -truth, "old": np.maximum(truth, 20), "site": np.repeat(["a", "b"], 20)}
    result = judged(
        table, {"metric": "pearson", "slice": "site", "max_regression": 0, "fail_when": mode}, task="regression"
    )
    assert_error(result, "The baseline's pearson is undefined for (site=a)", "`min_support`")
    assert [(f.measured.scope, f.outcome) for f in gate(result).findings] == [("site=b", "failed")]
    assert finding(result).within_noise is (None if mode == "unproven" else False)


def test_a_gap_from_a_slice_at_0():
    table = sliced(a=answers(5, neither=5), b=answers(neither=10), c=answers(9, neither=1))
    found = finding(judged(table, GAP | {"max_gap": 0.2, "fail_when": "significant"}))
    cuts = np.linspace(0, 0.7, 500)
    exact = 2 * 3 * np.maximum((1 - cuts) ** 10, stats.binom.sf(8, 10, cuts + 0.2)).min()
    assert (found.measured.scope, found.rival.scope) == ("site=b", "site=c")
    assert 0.95 * exact <= found.p_value <= 1.3 * exact


def test_one_class_may_be_named_without_a_list():
    table = {"label": ["cat", "dog"], "new": ["cat", "cat"]}
    assert finding(judged(table, {"metric": "recall", "classes": "dog", "min": 1})).measured.class_name == "dog"


def test_a_baseline_that_lacks_what_the_metric_needs_is_an_error(run_spec):
    spec = """
    task: binary
    dataset: {splits: {test: t.csv}}
    predictions: {probabilities: p}
    baseline: {label: old}
    gates: [{metric: log_loss, max_regression: 0}]
    """
    result = run_spec(spec, {"t.csv": "label,p,old\n0,0.2,0\n1,0.7,1\n"})
    assert_error(result, "log_loss cannot be compared with the baseline", "probabilities")


def test_an_undefined_overall_value_does_not_suggest_min_support():
    assert_error(judged({"label": [1, 1], "new": [1, 1]}, {"metric": "kappa", "min": 0}), "Check the data, or gate")


@pytest.mark.parametrize(("rows", "powerless"), [(7, True), (8, False)])
def test_a_gap_says_when_no_data_of_its_size_could_fail(rows, powerless):
    """At best the p-value is 4 * 0.55 ** rows."""
    limit = GAP | {"max_gap": 0.1, "fail_when": "significant"}
    assert ("too few examples" in gate(judged(sliced(a=answers(rows), b=answers(rows)), limit)).message) == powerless
    assert judged(sliced(a=answers(rows), b=answers(lost=rows)), limit).outcome == ("error" if powerless else "failed")
