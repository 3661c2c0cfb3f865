"""Ratios, a gate's weights, costs, flips and a forecast's history under the base ref."""

import pytest

from tests.policy.support import policy

SPEC = """
task: binary
dataset: {splits: {test: test.csv}}
options: {costs: {false_negative: loss}}
predictions: new.csv
baseline: old.csv
gates:
  - GATE
"""


def table(header, *columns):
    rows = (",".join(map(str, row)) for row in zip(range(8), *columns, strict=True))
    return "\n".join([f"id,{header}", *rows, ""])


def examples(amounts="11111119", losses="11111119"):
    return table("label,band,amount,loss", "01010101", "aaaabbbb", amounts, losses)


RIGHT = table("prediction", "01010101")
MISSING_ONE = table("prediction", "01010100")
RATIO = "{metric: selection_rate, slice: band, min_ratio: 0.8}"
WEIGHTED = "{metric: recall, weight: amount, min: 0.7}"
COST = "{metric: cost, max: 0.5}"
FLIPS = "{metric: flip_rate, max: 0.1}"


@pytest.mark.parametrize(
    ("gate", "edit", "files", "phrase"),
    [
        (RATIO, ("0.8", "0.4"), {}, "min_ratio went from 0.8 to 0.4"),
        (WEIGHTED, ("weight: amount, ", ""), {}, "weight went from amount to none"),
        (WEIGHTED, None, {"test.csv": examples(amounts="11111111")}, "the column 'amount'"),
        (COST, ("loss", "1"), {}, "options.costs went from"),
        (COST, None, {"test.csv": examples(losses="11111111")}, "The evaluated data changed"),
        (FLIPS, ("0.1", "0.2"), {}, "flip_rate is 0.1250"),
        (FLIPS, ("old.csv", "copy.csv"), {"copy.csv": MISSING_ONE}, "another baseline"),
    ],
)
def test_a_model_cannot_pass_by_easing_them(repository, gate, edit, files, phrase):
    spec = SPEC.replace("GATE", gate)
    repository.commit({"m.eval.yaml": spec, "test.csv": examples(), "new.csv": RIGHT, "old.csv": RIGHT})
    result = repository.review(files | {"m.eval.yaml": spec.replace(*edit) if edit else spec, "new.csv": MISSING_ONE})
    assert (result.checks[1].outcome, result.outcome) == ("passed", "failed")
    assert phrase in policy(result)
    assert "which the model fails" in policy(result)


def test_a_higher_ratio_eases_nothing(repository):
    spec = SPEC.replace("GATE", RATIO)
    repository.commit({"m.eval.yaml": spec, "test.csv": examples(), "new.csv": RIGHT, "old.csv": RIGHT})
    assert not policy(repository.review({"m.eval.yaml": spec.replace("0.8", "0.9")}))


FORECAST = """
task: forecasting
dataset: {splits: {train: train.csv, test: test.csv}, series: s, time: t}
evaluation: {split: test}
predictions: new.csv
baseline: old.csv
gates: [{metric: mase, max: 1}]
"""
FORECAST_FILES = {
    "m.eval.yaml": FORECAST,
    "train.csv": "s,t,label\na,1,0\na,2,1\na,3,8\n",
    "test.csv": "s,t,label,all\na,4,5,x\na,5,6,x\n",
    "new.csv": "s,t,prediction\na,4,5\na,5,7\n",
    "old.csv": "s,t,prediction\na,4,5\na,5,8\n",
}
WILD = "s,t,label\na,1,0\na,2,50\na,3,8\n"


@pytest.mark.parametrize(
    ("files", "phrase"),
    [
        ({"train.csv": WILD}, "The history train.csv, which scales the errors, has changed"),
        ({"m.eval.yaml": FORECAST.replace("train.csv", "wild.csv"), "wild.csv": WILD}, "scaled by another history"),
        ({"m.eval.yaml": FORECAST + "options: {season: 2}"}, "options.season went from 1 to 2"),
    ],
)
def test_a_forecast_cannot_pass_by_a_larger_scale(repository, files, phrase):
    repository.commit(FORECAST_FILES)
    assert repository.review(files).outcome == "warned"
    result = repository.review({"new.csv": "s,t,prediction\na,4,10\na,5,11\n"})
    assert (result.checks[1].outcome, result.outcome) == ("passed", "failed")
    assert phrase in policy(result)


def test_a_forecasts_rows_may_be_reordered(repository):
    repository.commit(FORECAST_FILES)
    files = {"test.csv": "s,t,label,all\na,5,6,x\na,4,5,x\n", "old.csv": "s,t,prediction\na,4,50\na,5,80\n"}
    result = repository.review(files)
    assert (result.outcome, result.find("mae").baseline) == ("passed", 1)
