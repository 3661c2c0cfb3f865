"""Forecasts against plain loops, and the tables and dates that they come in."""

import numpy as np
import pandas as pd
import pytest

from pytest_modeleval import evaluate
from tests.support import assert_error, check

QUANTILES = {0.1: "low", 0.5: "model", 0.9: "high"}
SPEC = """
task: forecasting
dataset: {splits: {train: train.csv, test: test.csv}, series: s, time: t}
evaluation: {split: test}
gates: [{metric: mase, max: 9}]
"""


def panel(series=12, steps=30, seed=0):
    """Series of very different sizes, which start at different times."""
    random = np.random.default_rng(seed)
    parts = [
        pd.DataFrame({"unique_id": f"store_{number:03}", "ds": np.arange(random.integers(8), steps)})
        for number in range(series)
    ]
    table = pd.concat([part.assign(y=random.gamma(4, 10.0 ** random.integers(-4, 9), len(part))) for part in parts])
    return table.reset_index(drop=True)


def with_forecasts(rows):
    model = rows.y * np.random.default_rng(1).lognormal(0, 0.3, len(rows))
    return rows.assign(model=model, low=model * 0.7, high=model * 1.4)


def forecast(train, test, dataset=(), batch_rows=None, **keys):
    dataset = {
        "splits": {"train": train, "test": test},
        "series": "unique_id",
        "time": "ds",
        "label": "y",
        **dict(dataset),
    }
    spec = {
        "task": "forecasting",
        "dataset": dataset,
        "evaluation": {"split": "test"},
        "predictions": {"label": "model"},
    }
    return evaluate(spec | keys, batch_rows=batch_rows)


def by_loops(history, test, season):
    scaled = []
    for (name, cutoff), rows in test.groupby(["unique_id", "cutoff"]):
        past = history[(history.unique_id == name) & (history.ds <= cutoff)].sort_values("ds").y.to_numpy()
        changes = past[season:] - past[:-season]
        errors = rows.model - rows.y
        outside = (rows.low - rows.y).clip(lower=0) + (rows.y - rows.high).clip(lower=0)
        scale = np.abs(changes).mean()
        interval = (rows.high - rows.low + 10 * outside).mean()
        scaled.append(
            [errors.abs().mean() / scale, ((errors**2).mean() / (changes**2).mean()) ** 0.5, interval / scale]
        )
    losses = {
        q: np.maximum(q * (test.y - test[name]), (q - 1) * (test.y - test[name])) for q, name in QUANTILES.items()
    }
    return dict(zip(["mase", "rmsse", "msis@0.8"], np.mean(scaled, 0), strict=True)) | {
        "wape": (test.model - test.y).abs().sum() / test.y.sum(),
        "smape": (2 * (test.model - test.y).abs() / (test.model + test.y)).mean(),
        "bias": (test.model - test.y).mean(),
        "pinball@0.9": losses[0.9].mean(),
        "wql": np.mean([2 * loss.sum() / test.y.sum() for loss in losses.values()]),
        "coverage@0.8": test.y.between(test.low, test.high).mean(),
    }


@pytest.mark.parametrize("batch_rows", [None, 40])
def test_a_shuffled_backtest_equals_plain_loops(batch_rows):
    history = panel()
    windows = [history[history.ds.between(cutoff + 1, cutoff + 4)].assign(cutoff=cutoff) for cutoff in (15, 17, 24)]
    test = with_forecasts(pd.concat(windows, ignore_index=True)).sample(frac=0.9, random_state=0)
    keys = ["unique_id", "cutoff", "ds"]
    result = forecast(
        history.sample(frac=1, random_state=0),
        test[[*keys, "y"]],
        {"cutoff": "cutoff"},
        batch_rows,
        predictions={"data": test.sort_values(keys[::-1]), "quantiles": QUANTILES},
        options={"season": 3},
        metrics=["msis@0.8", "pinball@0.9"],
    )
    assert result.outcome == "passed"
    for name, expected in by_loops(history, test, 3).items():
        assert result[name] == pytest.approx(expected), name
    second_steps = by_loops(history, test[test.ds - test.cutoff == 2], 3)
    assert result.find("mase", horizon="2").value == pytest.approx(second_steps["mase"])
    assert [figure.title for figure in result.figures] == ["Error by horizon", "Coverage against its level"]


def test_the_losses_of_utilsforecast():
    losses = pytest.importorskip("utilsforecast.losses")
    table = panel()
    train, test = table[table.ds < 24], with_forecasts(table[table.ds >= 24])
    result = forecast(train, test, options={"season": 7})
    for loss in (losses.mase, losses.rmsse):
        assert result[loss.__name__] == pytest.approx(loss(test, ["model"], 7, train).model.mean())
    assert result["smape"] == pytest.approx(2 * losses.smape(test, ["model"]).model.mean())


DAYS = pd.date_range("2024-01-01", periods=70)
CLOCKS = {
    "days": DAYS,
    "working days": pd.bdate_range("2024-01-03", periods=70),
    "ends of months": pd.date_range("2019-01-31", periods=70, freq="ME"),
    "local midnights": pd.date_range("2024-03-01", periods=70, tz="Europe/Berlin"),
    "hours": pd.date_range("2024-03-01", periods=70, freq="h"),
    "day first": DAYS.strftime("%d/%m/%Y"),
    "month first": DAYS.strftime("%m/%d/%Y"),
    "named months": DAYS.strftime("%d %b %Y"),
    "compact days": DAYS.strftime("%Y%m%d").astype(int),
    "compact months": pd.date_range("2019-01-01", periods=70, freq="MS").strftime("%Y%m").astype(int),
    "quarters": pd.period_range("2000Q1", periods=70, freq="Q").astype(str),
    "tenths": np.arange(70) / 10,
}


@pytest.mark.parametrize("clock", CLOCKS)
@pytest.mark.parametrize("extension", [None, "csv", "parquet"])
def test_any_clock_gives_the_result_of_numbered_steps(clock, extension, tmp_path):
    table = with_forecasts(panel(2, 70))
    parts = {"train": table[table.ds < 30], "test": table[table.ds.isin([30, 31, 69])]}
    expected = forecast(*parts.values())
    for name, rows in parts.items():
        parts[name] = rows.assign(ds=pd.Index(CLOCKS[clock])[rows.ds])
        if extension:
            getattr(parts[name], f"to_{extension}")(path := tmp_path / f"{name}.{extension}", index=False)
            parts[name] = path
    result = forecast(*parts.values())
    assert result["mase"] == pytest.approx(expected["mase"])
    assert {row.slice.get("horizon") for row in result.metrics} == {None, "1", "2", "40"}


GOOD_HISTORY = "good,1,1\ngood,2,3\ngood,3,1\ngood,4,3\n"
TEST = "s,t,label,prediction\ngood,5,1,2\nodd,5,1,2\n"


@pytest.mark.parametrize(
    ("history", "phrase"),
    [
        ("", "'odd' has no history"),
        ("odd,4,7\n", "'odd' has a history no longer than the season of 1"),
        ("odd,3,7\nodd,4,7\n", "'odd' has a history that never changes"),
        (
            "odd,1,7\nodd,2,8\nodd,4,9\n",
            "'odd' has a gap or an uneven step in the history, first before train.csv, line 8",
        ),
        ("odd,2,7\nodd,3,NA\nodd,4,9\n", "'odd' has a gap"),
    ],
)
def test_a_series_without_a_scale_is_named_and_never_dropped(run_spec, history, phrase):
    files = {"train.csv": "s,t,label\n" + GOOD_HISTORY + history, "test.csv": TEST}
    result = run_spec(SPEC, files)
    assert_error(result, phrase)
    assert phrase in result.notes[-1]
    assert (result["mase"], result["mae"]) == (None, 1)
    without = run_spec(SPEC.replace("max: 9", "max: 9, where: {s: {not: odd}}"))
    assert without.outcome == "passed"
    assert check(without, without.checks[1].name).findings[0].measured.value == 0.5


def test_gaps_may_be_allowed(run_spec):
    files = {"train.csv": "s,t,label\na,1,0\na,2,1\na,9,4\n", "test.csv": "s,t,label,prediction\na,20,1,2\n"}
    assert run_spec(SPEC + "options: {allow_gaps: true}", files).find("mase", horizon="1").value == 0.5


FILES = {
    "train.csv": "s,t,label\n" + GOOD_HISTORY,
    "test.csv": "s,t,label,prediction,lo,hi\ngood,5,1,2,0,3\ngood,6,1,2,4,3\n",
}


@pytest.mark.parametrize(
    ("more", "files", "phrases"),
    [
        ("predictions: {quantiles: {0.1: lo, 0.9: hi}}", {}, ["test.csv, line 3", "0.1 crosses the quantile 0.9"]),
        ("predictions: {quantiles: {90: hi}}", {}, ["write 90% as 0.9"]),
        ("predictions: {quantiles: {0.9: hi}}\nmetrics: [coverage@0.8]", {}, ["needs the quantile 0.1"]),
        ("predictions: p.csv", {"p.csv": "s,t,p\ngood,5,1\nGood,6,1\n"}, ["no forecast for 1 row", "'Good, 6'"]),
        ("predictions: p.csv", {"p.csv": "s,t,p\ngood,5,1\ngood,6,1\ngood,5,2\n"}, ["line 4", "repeats", "line 2"]),
        ("predictions: p.csv", {"p.csv": "p\n1\n2\n"}, ["no column 's'", "match: position"]),
        ("", {"test.csv": "s,t,label,prediction\ngood,5,1,1\ngood,5,2,2\n"}, ["line 3", "`dataset.cutoff`"]),
        ("", {"test.csv": "s,t,label,prediction\ngood,2024-01-05,1,1\n"}, ["'2024-01-05'", "holds numbers"]),
        ("", {"test.csv": "s,t,label,prediction\ngood,5,1,1\n,6,1,1\n"}, ["line 3", "needs a series"]),
        ("", {"train.csv": "s,t,label\ngood,1,1\ngood,2,2\ngood,1,3\n"}, ["line 4", "another value"]),
        ("", {"train.csv": "s,t,label\ngood,1,1\ngood,2,many\n"}, ["line 3", "'many'"]),
        ("", {"train.csv": "s,t,label\ngood,1,1\ngood,2,2\ngood,soon,3\n"}, ["line 4", "'soon'"]),
        ("baseline: {constant: true}", {}, ["`constant` is for the tasks"]),
    ],
)
def test_bad_input_is_named(run_spec, more, files, phrases):
    assert_error(run_spec(SPEC + more, FILES | files), *phrases)


def test_ambiguous_dates_need_a_format(run_spec):
    files = {
        "train.csv": "s,t,label\na,01/01/2024,1\na,01/02/2024,3\n",
        "test.csv": "s,t,label,prediction\na,01/03/2024,1,2\n",
    }
    assert_error(run_spec(SPEC, files), "ambiguous", "options.time_format")
    assert run_spec(SPEC + "options: {time_format: '%d/%m/%Y'}")["mase"] == 0.5


def test_a_row_within_its_own_history_is_leaked(run_spec):
    files = {"train.csv": "s,t,label\nlate,8,1\nlate,9,2\n" + GOOD_HISTORY}
    files["test.csv"] = "s,t,label,prediction\ngood,5,1,2\nlate,9,2,2\nlate,10,2,3\n"
    leaked = check(run_spec(SPEC, files), "time")
    assert (leaked.outcome, leaked.count) == ("failed", 1)
    assert "late, 9" in leaked.message
    assert run_spec(SPEC + "leakage: {time: {max_rate: 0.4}}").outcome == "passed"
    assert len(run_spec(SPEC + "leakage: {time: false}").checks) == 2


def test_one_file_may_hold_a_single_series_and_its_intervals(run_spec):
    spec = """
    task: forecasting
    dataset:
      splits: {train: {path: all.csv, where: {part: past}}, test: {path: all.csv, where: {part: next}}}
      time: year
    evaluation: {split: test}
    predictions: {quantiles: {0.1: lo, 0.9: hi}}
    metrics: [msis@0.8]
    """
    rows = "part,year,label,lo,hi\npast,2020,1,,\npast,2021,3,,\nnext,2022,4,3,4\nnext,2023,6,3,5\n"
    result = run_spec(spec, {"all.csv": rows})
    assert (result["coverage@0.8"], result["msis@0.8"]) == (0.5, pytest.approx((1 + 12) / 2 / 2))


def test_a_live_model_is_matched_by_its_keys():
    table = panel().assign(ds=lambda rows: DAYS[rows.ds])
    train, test = table[table.ds < DAYS[24]], table[table.ds >= DAYS[24]]
    last = train.groupby("unique_id").y.last()
    live = forecast(train, test, predictions=lambda batch: last[batch["unique_id"]].to_numpy())
    assert live["mase"] == forecast(train, test.assign(model=test.unique_id.map(last)))["mase"]


def test_the_series_is_the_unit_of_noise_and_those_that_got_worse_are_listed():
    table = panel(20, 130)
    test = with_forecasts(table[table.ds >= 30]).assign(old=lambda rows: rows.model)
    test.loc[test.unique_id == "store_007", "model"] *= 3
    gates = [{"metric": "mase", "max_regression": 0, "fail_when": "significant"}]
    keys = {"baseline": {"label": "old"}, "gates": gates, "leakage": {"group": False}}
    result = forecast(table[table.ds < 30], test, **keys)
    assert result.outcome == "passed"
    (worse,) = [figure for figure in result.figures if figure.title == "Series that got worse"]
    assert [row[0] for row in worse.rows] == ["store_007"]
    assert forecast(table[table.ds < 30], test, {"group": "ds"}, **keys).outcome == "failed"


def test_a_failure_is_traced_to_its_store_and_horizon():
    table = panel(120, 36).assign(region=lambda rows: np.where(rows.unique_id < "store_030", "north", "south"))
    test = with_forecasts(table[table.ds >= 30]).assign(old=lambda rows: rows.model)
    test.loc[(test.region == "north") & (test.ds >= 33), "model"] *= 3
    gates = [{"metric": "rmsse", "max_regression": 0}]
    result = forecast(table[table.ds < 30], test, baseline={"label": "old"}, gates=gates)
    assert result.explanations[0].where == {"region": "north", "horizon": {"from": 4}}


def test_a_snapshot_is_of_one_history(run_spec):
    spec = SPEC.replace("max: 9", "max_regression: 0") + "baseline: {snapshot: b.json}"
    assert run_spec(spec, FILES, update_baseline=True).outcome == "passed"
    assert run_spec(spec).outcome == "passed"
    assert_error(run_spec(spec, {"train.csv": FILES["train.csv"].replace("4,3", "4,30")}), "and history differs")


def test_a_table_of_the_series_joins_by_their_name():
    test = {
        "sku": ["tea", "tea", "jam", "jam"],
        "week": [1, 2, 1, 2],
        "label": [4, 6, 1, 3],
        "prediction": [5, 5, 1, 3],
    }
    split = {"data": test, "join": {"data": {"sku": ["jam", "tea"], "aisle": ["spreads", "drinks"]}}}
    dataset = {"splits": {"test": split}, "series": "sku", "time": "week"}
    result = evaluate({"task": "forecasting", "dataset": dataset, "slices": ["aisle"]})
    assert [result.find("mae", aisle=aisle).value for aisle in ("drinks", "spreads")] == [1, 0]
