import json

import numpy as np
import pytest

from benchmarks import explanations as worlds
from tests.explain.support import KENYAN_TILLS, examples_of, found, judged, kenyan_tills, orders, spec_of
from tests.support import assert_error, check

PARTS = {
    "a pair": (kenyan_tills, KENYAN_TILLS),
    "a code": (lambda t: t.area_code == 415, {"area_code": "415"}),
    "an open range": (lambda t: t.age >= 70, {"age": {"from": 70}}),
    "a closed range": (lambda t: (t.age >= 30) & (t.age < 40), {"age": {"from": 30, "below": 40}}),
    "a range and a value": (lambda t: (t.age < 40) & (t.country == "ZA"), {"age": {"below": 40}, "country": "ZA"}),
    "dates": (lambda t: t.day >= "2026-11-01", {"day": {"from": "2026-11-01"}}),
    "empty cells": (lambda t: t.income.isna(), {"income": ""}),
}


@pytest.mark.parametrize("part", PARTS)
def test_the_broken_part_is_named_and_nothing_else(part):
    is_hurt, where = PARTS[part]
    table = orders(is_hurt)
    result = judged(spec_of(table))
    assert found(result) == [where]
    (explanation,) = result.explanations
    inside = table[is_hurt(table)]
    lost = ((table.old >= 0.5) == table.label).astype(int) - ((table.new >= 0.5) == table.label)
    assert explanation.measured.support == len(inside)
    assert explanation.measured.value == pytest.approx(((inside.new >= 0.5) == inside.label).mean())
    assert explanation.measured.baseline == pytest.approx(((inside.old >= 0.5) == inside.label).mean())
    assert explanation.share == pytest.approx(min(1, lost[inside.index].sum() / lost.sum()))


@pytest.mark.parametrize(
    "saved", [{}, {"sep": ";", "decimal": ",", "date_format": "%d.%m.%Y"}, {"date_format": "%d %b %Y", "na_rep": "NA"}]
)
def test_files_and_batches_give_the_same_slices(tmp_path, saved):
    table = orders(lambda t: (t.day >= "2026-11-01") | (t.age < 25))
    table.to_csv(tmp_path / "orders.csv", index=False, **saved)
    expected = judged(spec_of(table))
    result = judged(spec_of(tmp_path / "orders.csv"), batch_rows=2500)
    assert found(result) == found(expected) == [{"day": {"from": "2026-11-01"}}, {"age": {"below": 25}}]
    assert [own.p_value for own in result.explanations] == pytest.approx([own.p_value for own in expected.explanations])
    assert [row["id"] for row in examples_of(result)] == [row["id"] for row in examples_of(expected)]


@pytest.mark.parametrize(
    "metric", ["roc_auc", "average_precision", "log_loss", "f1_macro", "mcc", "recall", "precision@recall=0.9"]
)
@pytest.mark.parametrize("batch_rows", [None, 2500])
def test_any_metric_is_explained(metric, batch_rows):
    result = judged(spec_of(orders(kenyan_tills), {"metric": metric, "max_regression": 0}), batch_rows=batch_rows)
    assert found(result)[0] == KENYAN_TILLS
    assert result.explanations[0].share > 0.8


def test_a_large_split_is_sampled_and_its_slice_measured_in_full(monkeypatch, tmp_path):
    monkeypatch.setattr("pytest_modeleval.explain.explaining._SAMPLED_ROWS", 1000)
    table = orders(kenyan_tills, rows=20_000)
    table.to_parquet(tmp_path / "orders.parquet")
    for batch_rows in (None, 7000):
        result = judged(spec_of(tmp_path / "orders.parquet"), batch_rows=batch_rows)
        assert found(result) == [KENYAN_TILLS]
        assert result.explanations[0].measured.support == kenyan_tills(table).sum()


def test_without_a_baseline_the_errors_are_explained():
    table = orders(kenyan_tills).drop(columns="old")
    result = judged(spec_of(table, {"metric": "accuracy", "min": 0.99}, baseline=None))
    is_wrong = (table.new >= 0.5) != table.label
    assert found(result) == [KENYAN_TILLS]
    assert result.explanations[0].share == pytest.approx(is_wrong[kenyan_tills(table)].sum() / is_wrong.sum())
    assert "of the errors" in check(result, "accuracy").message


def test_a_floor_that_both_models_miss_is_explained_by_the_errors():
    table = orders(kenyan_tills)
    table["old"] = table.new.where(table.index > 5, table.label)
    (explanation,) = judged(spec_of(table, {"metric": "accuracy", "min": 0.99})).explanations
    assert (explanation.where, explanation.is_of_regression) == (KENYAN_TILLS, False)


def test_ids_and_outputs_are_never_searched():
    table = orders(lambda t: t.index >= 5000).assign(row=np.arange(6000), customer_id=np.arange(6000) * 977)
    table["predicted_risk"] = abs(table.new - table.old)
    assert found(judged(spec_of(table))) == []
    assert_error(judged(spec_of(table, explain={"columns": ["new"]})), "'new' is an id or a model's output")


def test_explain_narrows_the_search_or_turns_it_off():
    table = orders(kenyan_tills)
    assert found(judged(spec_of(table, explain={"columns": ["country", "age"]}))) == [{"country": "KE"}]
    result = judged(spec_of(table, explain=False))
    assert found(result) == []
    assert "country" not in examples_of(result)[0]
    passing = {"metric": "accuracy", "min": 0.5}
    assert_error(judged(spec_of(table, passing, explain={"columns": ["contry"]})), "Did you mean 'country'?")


def test_a_passing_run_does_not_search(monkeypatch):
    monkeypatch.setattr("pytest_modeleval.sources.features.Feature.of", None)
    result = judged(spec_of(orders(kenyan_tills), {"metric": "accuracy", "min": 0.5}))
    assert (result.outcome, result.explanations, result.notes) == ("passed", [], [])


def test_a_fault_in_the_search_leaves_the_verdict(monkeypatch):
    monkeypatch.setattr("pytest_modeleval.sources.features.Feature.of", None)
    result = worlds.evaluate(spec_of(orders(kenyan_tills)))
    assert result.outcome == "failed"
    assert "has no explanation" in result.notes[-1]


@pytest.mark.parametrize("world", [worlds.even_harm, worlds.uneven_noise, worlds.grouped_harm])
def test_harm_that_no_slice_holds_is_not_pinned_on_one(world):
    assert not any(worlds.first_explanation(world(np.random.default_rng(seed))[0]) for seed in range(3))


def test_examples_come_from_the_slice_that_failed_though_others_hold_more():
    table = orders(lambda t: (t.country == "ZA") & (t.age < 30))
    is_german = table.country == "DE"
    table.loc[is_german, "old"] = np.random.default_rng(1).random(is_german.sum())
    result = judged(spec_of(table, {"metric": "accuracy", "slice": "country", "max_regression": 0.03}))
    examples = examples_of(result)
    assert {row["country"] for row in examples} == {"ZA"}
    assert all(row["truth"] == row["baseline"] != row["candidate"] for row in examples)
    changes = [
        abs(row["probability of the positive class"] - row["baseline's probability of the positive class"])
        for row in examples
    ]
    assert changes == sorted(changes, reverse=True)
    assert not any(figure.title.startswith("Newly wrong") for figure in result.figures)


def test_examples_come_from_the_class_that_failed():
    result = judged(spec_of(orders(kenyan_tills), {"metric": "recall", "classes": ["0"], "min": 0.99}, baseline=None))
    assert {(row["truth"], row["candidate"]) for row in examples_of(result)} == {("0", "1")}


@pytest.mark.parametrize("gate", ["max_regression: 0", "slice: '*', max_regression: 0.1, fail_when: significant"])
def test_values_of_unnamed_columns_stay_in_the_html_report(run_plugin, pytester, monkeypatch, capfd, gate):
    monkeypatch.setenv("GITHUB_ACTIONS", "true")
    spec = f"""
        task: binary
        dataset: {{splits: {{test: orders.csv}}}}
        predictions: {{probabilities: new}}
        baseline: {{probabilities: old}}
        slices: [country]
        gates: [{{metric: accuracy, {gate}}}]
    """
    run = run_plugin({"orders.csv": orders(kenyan_tills).to_csv(index=False), "orders.eval.yaml": spec})
    folder = pytester.path / "model-eval-report"
    assert "::error" in run.stdout.str()
    for public in (run.stdout.str(), (folder / "summary.md").read_text(), (folder / "checks.csv").read_text()):
        assert "channel=…, country=KE" in public
        assert "till" not in public
    assert "channel=till, country=KE" in (folder / "report.html").read_text()
    (record,) = json.loads((folder / "results.json").read_text())["specs"][0]["explanations"]
    assert (record["metric"], record["where"], record["share_of"]) == ("accuracy", KENYAN_TILLS, "regression")
    assert record["p_value"] < 1e-6 < record["value"] < record["baseline"]


def test_scores_that_a_broken_slice_has_displaced_are_not_blamed():
    random = np.random.default_rng(0)
    calls = random.poisson(2, 6000)
    area = random.choice(["212", "305", "415", "617"], 6000)
    risk = 1.6 * calls - 4.5 + random.normal(size=6000)
    table = {"label": risk + random.logistic(size=6000) > 0, "area": area, "calls": calls}
    table |= {"old": 1 / (1 + np.exp(-risk)), "new": np.where(area == "415", 0.01, 1 / (1 + np.exp(-risk)))}
    result = judged(spec_of(table, {"metric": "roc_auc", "max_regression": 0}))
    assert {where.get("area") for where in found(result)} == {"415"}
