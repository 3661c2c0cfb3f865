import numpy as np
import pytest

from pytest_modeleval import score
from tests.support import assert_error, check

SPEC = "task: values\ndataset: {splits: {test: test.csv}}\n"
FILES = {
    "test.csv": "id,topic,tokens\na,x,10\nb,x,20\nc,y,30\n",
    "new.csv": "id,cost,correct\nc,9,True\na,1,False\nb,2,True\n",
    "old.csv": "id,cost,correct\na,1,true\nb,1,true\nc,1,true\n",
}
MODELS = SPEC + "predictions: new.csv\nbaseline: old.csv\n"


@pytest.mark.parametrize("size", [1, 2, 7, 3000])
def test_aggregates_equal_numpy_on_repeated_rows(size):
    random = np.random.default_rng(size)
    x, weights = random.normal(size=size).round(1), np.r_[1, random.integers(0, 4, size - 1)]
    for weight, rows in ((None, x), (weights, np.repeat(x, weights))):
        expected = {"sum": rows.sum(), "mean": rows.mean(), "min": rows.min(), "max": rows.max()}
        expected |= {f"p{share}": np.percentile(rows, share) for share in (0, 50, 95, 99.9, 100)}
        result = score("values", x, weight=weight, metrics=[f"{name}(value)" for name in expected])
        assert {name: result[f"{name}(value)"] for name in expected} == pytest.approx(expected)


@pytest.mark.parametrize(("weight", "expected"), [(None, [7, 4]), ([1, 0, 3], [9, 5])])
def test_paddles_sum_and_column_sum(weight, expected):
    result = score("values", {"x": [[1, 2], [3, 4], [5, 6]]}, weight=weight, metrics=["mean(sum(x))", "mean(x[-1])"])
    assert [result["mean(sum(x))"], result["mean(x[-1])"]] == expected


def test_each_model_is_read_from_its_own_file(run_spec):
    gates = """gates:
      - {metric: mean(cost), better: lower, max_regression: 1, slice: topic}
      - {metric: mean(correct), min: 0.6}
      - {metric: max(tokens), max: 30}"""
    result = run_spec(MODELS + gates, FILES)
    assert [check.outcome for check in result.checks if check.kind == "gate"] == ["failed", "passed", "error"]
    assert_error(result, "has no column 'tokens'", "the model's own columns")
    assert (result.find("mean(cost)", topic="y").value, result.find("mean(cost)", topic="y").baseline) == (9, 1)
    plots = [figure for figure in result.figures if figure.kind == "plot"]
    curves = {plot.title: [series.y[::50] for series in plot.series] for plot in plots}
    assert curves["Distribution of cost"] == [[1, 2, 9], [1, 1, 1]]
    assert "Distribution of tokens" not in curves


@pytest.mark.parametrize(("limit", "outcome"), [(150, "failed"), (188, "passed")])
def test_a_percentile_must_break_its_limit_beyond_noise(run_spec, limit, outcome):
    gates = f"gates: [{{metric: p95(ms), max: {limit}, fail_when: significant}}]"
    assert run_spec(SPEC + gates, {"test.csv": "\n".join(["ms", *map(str, range(200))])}).outcome == outcome


def test_a_column_of_the_split_cannot_regress(run_spec):
    result = run_spec(MODELS + "gates: [{metric: mean(tokens), better: lower, max_regression: 0}]", FILES)
    assert check(result, "mean(tokens)").outcome == "error"


def test_a_spec_with_nothing_to_measure_is_an_error(run_spec):
    assert_error(run_spec(SPEC, FILES), "checks nothing")


@pytest.mark.parametrize(
    ("keys", "phrase"),
    [
        ("metrics: [accuracy]", "mean(x)"),
        ("metrics: [mean(token)]", "Did you mean 'tokens'?"),
        ("metrics: [mean(topic)]", "test.csv, line 2"),
        ("metrics: [mean(tokens)]\npredictions: {scores: absent}", "no column 'absent'"),
    ],
)
def test_faults_are_named(run_spec, keys, phrase):
    assert_error(run_spec(SPEC + keys, FILES), phrase)


def test_a_missing_list_is_not_a_zero(run_spec):
    spec = "task: values\ndataset: {splits: {test: test.jsonl}}\nmetrics: [mean(sum(x))]"
    assert run_spec(spec, {"test.jsonl": '{"x": [1, 3]}\n{"x": []}\n'})["mean(sum(x))"] == 2
    assert_error(run_spec(spec, {"test.jsonl": '{"x": [1, 3]}\n{"x": null, "y": 1}\n'}), "would count as 0")
