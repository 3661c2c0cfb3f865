import tempfile

import numpy as np
import pandas as pd
import pytest

from pytest_modeleval import evaluate
from pytest_modeleval.engine import measurements, sizing
from tests.engine.support import assert_same_results, clicks, shards
from tests.laws.support import assert_same
from tests.robustness.samples import SAMPLES
from tests.support import assert_error


def compare(spec, batch_rows=700):
    batched, whole = evaluate(spec, batch_rows=batch_rows), evaluate(spec)
    assert whole.outcome != "error", [check.message for check in whole.checks]
    assert_same_results(batched, whole)
    assert (whole.batches, batched.notes) == (1, whole.notes)
    assert batched.batches > 1 or whole.examples <= batch_rows
    return batched, whole


@pytest.mark.parametrize("dataset", [{}, {"weight": "w"}, {"group": "user"}])
def test_batches_equal_the_whole(tmp_path, dataset):
    batched, whole = compare(clicks(tmp_path, **dataset))
    for name in ("interval", "difference_interval"):
        ours, expected = (getattr(result.find("roc_auc"), name) for result in (batched, whole))
        assert ours == pytest.approx(expected, abs=0.002)


def one_table(folder, task, table, **rest):
    return {"task": task, "dataset": {"splits": {"test": shards(folder, "data", pd.DataFrame(table), 2)}}} | rest


def test_a_class_that_most_batches_lack(tmp_path):
    random = np.random.default_rng(0)
    table = {"label": ["rare", *random.choice(["a", "b"], 1998), "odd"], "prediction": random.choice(["a", "b"], 2000)}
    compare(one_table(tmp_path, "multiclass", table, gates=[{"metric": "recall", "classes": "all", "min": 0.1}]), 300)


def test_list_columns(tmp_path):
    random = np.random.default_rng(0)
    table = {"label": [[int(c) for c in np.flatnonzero(row)] for row in random.random((2000, 4)) < 0.3]}
    table["z"] = list(random.normal(size=(2000, 4)).astype(np.float32))
    compare(one_table(tmp_path, "multilabel", table, predictions={"logits": "z"}))


def regression(folder, **rest):
    random = np.random.default_rng(0)
    truth = random.normal(1e6, 1, 2000)
    outputs = pd.DataFrame({"prediction": truth + random.normal(size=2000)})
    spec = one_table(folder, "regression", {"id": np.arange(2000), "label": truth, "k": np.arange(2000) % 3})
    return (
        spec | {"predictions": {"path": shards(folder, "new", outputs, 3), "match": "position"}, "slices": ["k"]} | rest
    )


def test_regression_matched_by_position(tmp_path):
    compare(regression(tmp_path, gates=[{"metric": "r2", "min": -1, "fail_when": "unproven"}]))


def test_what_needs_every_value_is_refused_beyond_a_limit(tmp_path, monkeypatch):
    monkeypatch.setattr(measurements, "MOST_ROWS_GATHERED", 1000)
    spec = regression(tmp_path)
    result = evaluate(spec, batch_rows=700)
    assert (result.outcome, result["max_absolute_error"]) == ("passed", evaluate(spec)["max_absolute_error"])
    assert any("spearman" in note for note in result.notes)
    assert_error(
        evaluate(spec | {"gates": [{"metric": "spearman", "min": 0}]}, batch_rows=700), "every value in memory"
    )


def test_ranking(tmp_path):
    random = np.random.default_rng(0)
    judged = pd.DataFrame(
        {"query": np.arange(2000) // 10, "id": np.arange(2000) % 10, "label": random.integers(0, 3, 2000)}
    )
    run = judged[["query", "id"]].assign(score=random.random(2000)).iloc[300:].sample(frac=0.9)
    predictions = {"path": shards(tmp_path, "run", run, 3), "scores": "score"}
    batched, _ = compare(one_table(tmp_path, "ranking", judged, predictions=predictions))
    assert any("lacks 30 judged queries" in note for note in batched.notes)


@pytest.mark.parametrize(
    ("spoil", "phrases"),
    [
        (lambda table: table.iloc[1:], ["no prediction for 1 id"]),
        (lambda table: pd.concat([table, table.iloc[:1]]), ["is repeated", "part-0.parquet, row"]),
        (lambda table: table.assign(p=table.p.mask(table.index == 5)), ["new/part-0.parquet, row 6", "not a finite"]),
        (lambda table: table.drop(columns="cost"), ["'cost'", "same columns"]),
    ],
)
def test_faults_are_found_in_any_batch(tmp_path, spoil, phrases):
    spec, shard = clicks(tmp_path), tmp_path / "new" / "part-0.parquet"
    spoil(pd.read_parquet(shard)).to_parquet(shard, index=False)
    assert_error(evaluate(spec, batch_rows=700), *phrases)


def test_a_filter_that_no_batch_matches_is_an_error(tmp_path):
    spec = clicks(tmp_path) | {"gates": [{"metric": "accuracy", "where": {"country": "DK"}, "min": 0}]}
    assert_error(evaluate(spec, batch_rows=700), "'DK'")


def test_large_data_go_in_batches_unasked_and_leave_no_file(tmp_path, monkeypatch):
    spec = clicks(tmp_path)
    monkeypatch.setattr(sizing, "_BATCH_CELLS", 10_000)
    monkeypatch.setattr(tempfile, "tempdir", tempfile.mkdtemp(dir=tmp_path))
    assert evaluate(spec).batches > 1
    assert not list((tmp_path / tempfile.tempdir).iterdir())


def test_trec_files(tmp_path):
    random, pairs = np.random.default_rng(0), [(f"q{row // 10}", f"d{row % 10}") for row in range(1500)]
    (tmp_path / "qrels").write_text("".join(f"{q} 0 {d} {random.integers(3)}\n" for q, d in pairs[::2]))
    (tmp_path / "run").write_text("".join(f"{q} Q0 {d} 1 {random.integers(5)} x\n" for q, d in pairs[50:]))
    split = {"path": tmp_path / "qrels", "format": "trec"}
    compare({"task": "ranking", "dataset": {"splits": {"test": split}}, "predictions": tmp_path / "run"}, 400)


@pytest.mark.parametrize("name", SAMPLES)
def test_every_format_goes_in_batches(run_spec, name):
    sample = SAMPLES[name]
    batched = run_spec(sample.spec, sample.files, batch_rows=1)
    assert_same(batched, run_spec(sample.spec))
    assert batched[sample.metric] == pytest.approx(sample.value)


@pytest.mark.parametrize("row", range(3))
def test_an_id_that_a_spreadsheet_rewrote_is_named_from_any_batch(run_spec, row):
    ids = [str(120000000000000001 + number) for number in range(12)]
    predicted = [*ids[:row], "1.2E+17", *ids[row + 1 :]]
    files = {
        "t.csv": "id,label\n" + ",1\n".join([*ids, ""]),
        "p.csv": "id,prediction\n" + ",1\n".join([*predicted, ""]),
    }
    result = run_spec("task: regression\ndataset: {splits: {test: t.csv}}\npredictions: p.csv", files, batch_rows=3)
    assert_error(result, "no prediction for 1 id", "'1.2E+17' looks like an id that a spreadsheet")
