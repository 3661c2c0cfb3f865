import numpy as np
import pytest
from scipy import stats
from sklearn import metrics as sk

from pytest_modeleval.core.figures import Listing
from pytest_modeleval.metrics.ranked import Scores
from pytest_modeleval.noise import jackknife
from pytest_modeleval.tasks import task_named
from tests.gates.support import SIGNIFICANT, answers, finding, gate, judged, scored
from tests.support import assert_error


@pytest.mark.parametrize(("lost", "won"), [(3, 0), (5, 0), (12, 3), (40, 12), (30, 0), (900, 700)])
def test_paired_decisions_get_the_exact_mcnemar_test(lost, won):
    result = judged(answers(500, lost, won, 50), {"metric": "accuracy", **SIGNIFICANT})
    exact = stats.binomtest(lost, lost + won, alternative="greater").pvalue
    assert finding(result).p_value == pytest.approx(exact, rel=0.08)
    assert result.outcome == ("failed" if exact < 0.05 else "passed")


@pytest.mark.parametrize(("right", "rows", "floor"), [(5, 10, 0.9), (0, 10, 0.1), (88, 100, 0.93), (2, 3, 0.99)])
def test_a_floor_gets_the_exact_binomial_test(right, rows, floor):
    result = judged(
        answers(right, neither=rows - right), {"metric": "accuracy", "min": floor, "fail_when": "significant"}
    )
    assert finding(result).p_value == pytest.approx(stats.binom.cdf(right, rows, floor), rel=0.08)
    exact = stats.binomtest(right, rows).proportion_ci(finding(result).confidence)
    assert result.find("accuracy").interval == pytest.approx((exact.low, exact.high), abs=0.04)


@pytest.mark.parametrize(("rows", "outcome"), [(27, "failed"), (31, "passed")])
def test_proof_needs_enough_examples(rows, outcome):
    assert judged(answers(rows), {"metric": "accuracy", "min": 0.9, "fail_when": "unproven"}).outcome == outcome


@pytest.mark.parametrize(("rows", "outcome"), [(100, "failed"), (400, "passed")])
def test_equal_answers_prove_a_small_limit_only_on_many_rows(rows, outcome):
    limit = {"metric": "accuracy", "max_regression": 0.01, "fail_when": "unproven"}
    assert judged(answers(rows), limit).outcome == outcome


def test_a_rare_class_is_judged_by_its_own_examples():
    table = {"label": [1] * 3 + [0] * 997, "new": [1] * 3 + [0] * 997}
    assert judged(table, {"metric": "recall", "min": 0.9, "fail_when": "unproven"}, task="binary").outcome == "failed"


def test_never_predicting_a_class_is_significant():
    table = {"label": [1] * 50 + [0] * 50, "new": [0] * 100}
    limit = {"metric": "precision", "min": 0.5, "fail_when": "significant"}
    assert judged(table, limit, task="binary").outcome == "failed"


def test_blocking_gates_share_one_budget_and_warning_ones_do_not_spend_it():
    table, first = answers(100, lost=5), {"metric": "accuracy", **SIGNIFICANT}
    other = {"metric": "accuracy", "min": 0.5, "fail_when": "significant"}
    assert judged(table, first, other | {"severity": "warn"}).outcome == "failed"
    assert judged(table, first, other).outcome == "passed"


def test_a_group_is_one_unit():
    table, limit = answers(12, lost=12) | {"patient": [*range(1, 13), *[0] * 12]}, {"metric": "accuracy", **SIGNIFICANT}
    assert [judged(table, limit, group=group).outcome for group in (None, "patient")] == ["failed", "passed"]
    assert_error(judged(table, limit, group="patent"), "'patient'")


def test_messages_say_what_the_data_can_show():
    observed = gate(judged(answers(50, lost=2), {"metric": "accuracy", "max_regression": 0})).message
    assert "within sampling noise" in observed and "fail_when: significant" in observed
    assert (
        "beyond sampling noise"
        in gate(judged(answers(50, lost=9), {"metric": "accuracy", "max_regression": 0})).message
    )
    assert "too few examples" in gate(judged(answers(lost=3), {"metric": "accuracy", **SIGNIFICANT})).message
    assert "missed a drop of up to 0.1" in gate(judged(answers(20), {"metric": "accuracy", **SIGNIFICANT})).message


def test_newly_wrong_examples_are_listed():
    (listing,) = [
        f for f in judged(answers(2, lost=2, won=1) | {"id": list("abcde")}).figures if isinstance(f, Listing)
    ]
    assert (listing.total, listing.rows) == (2, [["c", "0", "1", "0"], ["d", "1", "0", "1"]])


def test_auc_agrees_with_delong():
    table = scored(5000, 0.05)
    positive, variance, difference = table["label"] == 1, 0, 0
    for side, other, sign in ((positive, ~positive, 1), (~positive, positive, -1)):
        placed = [
            stats.percentileofscore(sign * s[other], sign * s[side], "mean") / 100 for s in (table["old"], table["new"])
        ]
        variance, difference = variance + np.var(placed[0] - placed[1]) / side.sum(), np.mean(placed[0] - placed[1])
    p_value = finding(judged(table, {"metric": "roc_auc", **SIGNIFICANT}, task="binary", key="scores")).p_value
    assert stats.norm.isf(p_value) == pytest.approx(difference / np.sqrt(variance), abs=0.15)


@pytest.mark.parametrize("average", ["macro", "micro", "weighted"])
@pytest.mark.parametrize(
    ("name", "reference"), [("roc_auc", sk.roc_auc_score), ("average_precision", sk.average_precision_score)]
)
def test_closed_form_influences_are_the_derivatives(name, reference, average):
    random = np.random.default_rng(0)
    truth, scores, weights = np.arange(12) % 3, random.integers(0, 5, (12, 3)) / 1.0, random.uniform(1, 2, 12)
    metric = task_named("multiclass").metrics.request(f"{name}_{average}").metric
    change, share = metric.noise.influence(Scores(scores, truth), slice(None), weights, None, lambda _: None)
    nudged = [weights * (1 + 1e-6 * step) for step in (np.zeros(12), *np.eye(12))]
    values = np.array([reference(np.eye(3)[truth], scores, average=average, sample_weight=each) for each in nudged])
    assert change == pytest.approx((values[1:] - values[0]) / 1e-6, abs=1e-6)
    assert share.sum() == pytest.approx(1)


# With two classes, any model has the best top-5 accuracy and a pooled precision of 0.5.
BINARY_METRICS = [
    request.name
    for request in task_named("binary").metrics.default_requests()
    if not request.name.endswith(("@5", "micro@precision=0.5"))
]


@pytest.mark.parametrize("metric", BINARY_METRICS)
def test_every_metric_tells_a_real_drop_from_a_retrain_in_any_row_order(metric):
    limit, given = {"metric": metric, **SIGNIFICANT}, {"task": "binary", "key": "logits"}
    retrain = scored(400, 0)
    retrain |= {name: 2 * retrain[name] - 1.5 for name in ("new", "old")}
    spoilt = retrain | {"new": -retrain["new"] - 2}
    first, second = (judged({k: v[::step] for k, v in retrain.items()}, limit, **given) for step in (1, -1))
    assert finding(first).p_value == pytest.approx(finding(second).p_value, rel=1e-6)
    assert first.outcome == "passed"
    assert judged(spoilt, limit, **given).outcome == "failed"


def test_blocks_and_pieces_stand_in_for_many_units(monkeypatch):
    table = scored(20_000, 0.05) | {"w": np.tile([1, 2], 10_000), "part": np.repeat([0, 1], 10_000)}
    limit, given = (
        {"metric": "log_loss", "slice": "part", **SIGNIFICANT},
        {"task": "binary", "key": "logits", "weight": "w"},
    )
    exact = finding(judged(table, limit, **given)).measured
    monkeypatch.setattr(jackknife, "_MOST_CELLS", 300)
    blocked = finding(judged(table, limit, **given)).measured
    assert np.ptp(blocked.difference_interval) == pytest.approx(np.ptp(exact.difference_interval), rel=0.25)
    assert blocked.difference_interval != exact.difference_interval


@pytest.mark.parametrize(
    ("rows", "mode", "outcome"),
    [(10, "observed", "failed"), (10, "significant", "passed"), (1000, "significant", "failed")],
)
def test_a_gap_between_slices(rows, mode, outcome):
    new = np.r_[np.arange(rows) % 10 < 9, np.arange(rows) % 10 < 6].astype(int)
    table = {"label": np.ones(2 * rows, int), "new": new, "sex": np.repeat(["f", "m"], rows)}
    result = judged(table, {"metric": "accuracy", "slice": "sex", "max_gap": 0.1, "fail_when": mode})
    assert result.outcome == outcome
    assert "sex=m is 0.6000, against 0.9000 for sex=f: a gap of 0.3000" in gate(result).message
    proof = judged(table, {"metric": "accuracy", "slice": "sex", "max_gap": 0.4, "fail_when": "unproven"})
    assert proof.outcome == ("passed" if rows == 1000 else "failed")


def test_blocks_prove_as_much_as_the_units_in_them(monkeypatch):
    monkeypatch.setattr(jackknife, "_MOST_CELLS", 300)
    result = judged(answers(5000) | {"w": np.full(5000, 2)}, {"metric": "accuracy", "min": 0.9}, weight="w")
    assert 1 - result.find("accuracy").interval[0] == pytest.approx(1 - 0.025 ** (1 / 5000), rel=0.25)


def test_blocks_of_groups_prove_no_more_than_the_groups(monkeypatch):
    monkeypatch.setattr(jackknife, "_MOST_CELLS", 300)
    table = answers(10_000) | {"user": np.arange(10_000) // 10}
    result = judged(table, {"metric": "accuracy", "min": 0.9}, group="user")
    assert 1 - result.find("accuracy").interval[0] == pytest.approx(1 - 0.025 ** (1 / 1000), rel=0.25)


def test_macro_recall_of_even_classes_has_the_paired_noise_of_accuracy():
    table = answers(20, lost=8, won=2, neither=4)
    macro, plain = (finding(judged(table, {"metric": name, **SIGNIFICANT})) for name in ("recall_macro", "accuracy"))
    assert macro.p_value == pytest.approx(plain.p_value)
    assert macro.measured.difference_interval == pytest.approx(plain.measured.difference_interval)
