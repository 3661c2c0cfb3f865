from fractions import Fraction

import numpy as np
import pytest
from scipy import stats
from sklearn import metrics

from pytest_modeleval import evaluate, score
from pytest_modeleval.core.errors import InputError
from pytest_modeleval.metrics.moments import Paired, explained_share, pearson
from pytest_modeleval.metrics.rank_correlation import Ranks
from pytest_modeleval.metrics.sums import Addends
from pytest_modeleval.metrics.tally import Grouping
from pytest_modeleval.tasks.base import Differentiable
from pytest_modeleval.tasks.regression.data import RegressionData
from tests.support import assert_error, check

SPEC = "task: regression\ndataset: {splits: {test: test.csv}}\n"


def reference(truth, predicted):
    return {
        "mae": metrics.mean_absolute_error(truth, predicted),
        "mse": metrics.mean_squared_error(truth, predicted),
        "rmse": metrics.root_mean_squared_error(truth, predicted),
        "median_absolute_error": metrics.median_absolute_error(truth, predicted),
        "max_absolute_error": metrics.max_error(truth, predicted),
        "mape": metrics.mean_absolute_percentage_error(truth, predicted),
        "r2": metrics.r2_score(truth, predicted),
        "bias": np.mean(predicted - truth),
        "pearson": stats.pearsonr(truth, predicted).statistic,
        "spearman": stats.spearmanr(truth, predicted).statistic,
        "pinball@0.9": metrics.mean_pinball_loss(truth, predicted, alpha=0.9),
    }


def sample(size, decimals):
    random = np.random.default_rng(size)
    truth = random.normal(0, 5, size).round(decimals) + 0.25
    return truth, (truth + random.normal(1, 3, size)).round(decimals), random.integers(0, 4, size)


def values(result):
    return {row.metric: row.value for row in result.metrics}


@pytest.mark.parametrize("size", [8, 101, 5000])
@pytest.mark.parametrize("decimals", [0, 12])
def test_the_suite_equals_scikit_learn_and_scipy_on_repeated_rows(size, decimals):
    truth, predicted, weights = sample(size, decimals)
    assert values(score("regression", truth, label=predicted)) == pytest.approx(reference(truth, predicted))
    repeated = reference(np.repeat(truth, weights), np.repeat(predicted, weights))
    assert values(score("regression", truth, label=predicted, weight=weights)) == pytest.approx(repeated)


def test_fractional_weights_equal_scikit_learn():
    truth, predicted, weights = sample(200, 3)
    result = score("regression", truth, label=predicted, weight=weights / 7)
    assert result["r2"] == pytest.approx(metrics.r2_score(truth, predicted, sample_weight=weights / 7))
    assert result["spearman"] == pytest.approx(score("regression", truth, label=predicted, weight=weights)["spearman"])


def test_each_slice_keeps_its_digits_whatever_its_offset():
    small = np.random.default_rng(0).integers(0, 64, (2, 30)) / 8
    truth, predicted = (np.r_[side, side + 1e12] for side in small)
    table = {"label": truth, "prediction": predicted, "part": ["near"] * 30 + ["far"] * 30}
    spec = {"dataset": {"splits": {"test": {"data": table}}}, "slices": ["part"], "metrics": ["r2", "pearson"]}
    result = evaluate({"task": "regression", **spec})
    exact = list(map(Fraction, small[0]))
    r2 = 1 - Fraction(((small[0] - small[1]) ** 2).sum()) / sum((x - sum(exact) / 30) ** 2 for x in exact)
    for part in ("near", "far"):
        assert result.find("r2", part=part).value == pytest.approx(float(r2), rel=1e-12)
        assert result.find("pearson", part=part).value == pytest.approx(np.corrcoef(small)[0, 1], rel=1e-12)


def test_the_plain_sums_of_the_terms_equal_the_moments():
    truth, predicted, weights = sample(50, 3)
    evidence = Paired(truth + 1e8, predicted + 1e8, (predicted - truth) ** 2)
    grouping = Grouping(np.arange(50) % 3, 3, weights.astype(float))
    exact, plain = evidence.tally(grouping), Addends(evidence.examples, evidence.terms).tally(grouping)
    assert exact.keys() == plain.keys()
    for name in exact:
        np.testing.assert_allclose(plain[name], exact[name], rtol=1e-9)
    for formula in (pearson, explained_share):
        np.testing.assert_allclose(formula(plain), formula(exact), rtol=1e-9)


@pytest.mark.parametrize(("truth", "predicted"), [([2, 2, 2], [2, 2, 3]), ([0.1, 0.1, 0.1], [0.1, 0.1, 0.2])])
def test_a_constant_target_has_no_r2_or_correlation(truth, predicted):
    for result in (
        score("regression", truth, label=predicted),
        score("regression", [9, *truth], label=[1, *predicted], weight=[0, 0.1, 0.7, 0.3]),
    ):
        assert [result[name] for name in ("r2", "pearson", "spearman")] == [None] * 3
        assert result["mae"] > 0


def test_mape_at_a_zero_target_is_undefined_and_the_row_is_named(run_spec):
    files = {"test.csv": "label,prediction\n10,11\n0,1\n"}
    result = run_spec(SPEC + "gates: [{metric: mape, max: 0.5}]", files)
    assert_error(result, "mape is undefined", "a target is 0")
    assert "test.csv: row 2" in result.notes[0]
    assert score("regression", [10, 0], label=[11, 1], weight=[1, 0])["mape"] == pytest.approx(0.1)


def test_bias_regresses_away_from_zero_and_both_models_are_plotted(run_spec):
    spec = SPEC + "predictions: {label: new}\nbaseline: {label: old}\ngates: [{metric: bias, max_regression: 1}]"
    result = run_spec(spec, {"test.csv": "label,new,old\n10,2,11\n20,12,19\n"})
    assert check(result, "bias").outcome == "failed"
    (plot,) = [figure for figure in result.figures if figure.title == "Residuals"]
    assert [(series.x, series.y) for series in plot.series] == [([2, 12], [-8, -8]), ([11, 19], [1, -1])]


def test_a_sampled_plot_shows_the_worst_row():
    truth = np.arange(20_000.0)
    table = {"label": truth, "prediction": truth + 99 * (truth == 777)}
    figures = evaluate({"task": "regression", "dataset": {"splits": {"test": {"data": table}}}}).figures
    (series,) = next(figure for figure in figures if figure.title.startswith("Residuals")).series
    assert len(series.y) < 500 and max(series.y) == 99


def test_gradients_equal_finite_differences():
    truth, predicted, _ = sample(10, 3)
    data, above, below = (RegressionData(Ranks(truth), predicted + step, "y") for step in (0, 1e-4, -1e-4))
    assert isinstance(data, Differentiable)
    np.testing.assert_allclose(data.gradients()[:, 0], (above.squared - below.squared) / 2e-4, atol=1e-8)


@pytest.mark.parametrize(
    ("row", "phrase"),
    [("1,nan", "not a finite number"), ("cat,1", "'cat'"), (",1", "empty"), ("1,1e200", "too large to square")],
)
def test_a_bad_number_is_named(run_spec, row, phrase):
    assert_error(run_spec(SPEC, {"test.csv": f"label,prediction\n1,2\n{row}\n"}), "test.csv, line 3", phrase)


@pytest.mark.parametrize("metric", ["mae", "r2", "pearson", "spearman", "median_absolute_error", "pinball@0.9"])
def test_a_clear_regression_is_significant_and_a_rerun_is_not(metric):
    truth, noise, other_noise = np.random.default_rng(0).normal(size=(3, 300))
    table = {"label": 1e9 + truth, "old": 1e9 + truth + noise / 2}
    for spread, outcome in ((2, "failed"), (0.5, "passed")):
        spec = {
            "task": "regression",
            "dataset": {"splits": {"test": {"data": table | {"prediction": 1e9 + truth + spread * other_noise}}}},
            "baseline": {"label": "old"},
            "gates": [{"metric": metric, "max_regression": 0, "fail_when": "significant"}],
        }
        assert evaluate(spec).outcome == outcome


def test_logits_are_not_predictions():
    with pytest.raises(InputError, match="is for classifiers"):
        score("regression", [1, 2], logits=[1, 2])
