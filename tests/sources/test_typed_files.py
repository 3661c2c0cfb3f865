"""Parquet, JSON and numpy files."""

import io
import json
from decimal import Decimal

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from tests.support import assert_error


def spec(source, more="", task="multiclass"):
    return f"{{task: {task}, dataset: {{splits: {{test: {source}}}}}, {more}}}"


def parquet(**columns):
    saved = io.BytesIO()
    pq.write_table(pa.table(columns), saved)
    return saved.getvalue()


def npy(array):
    saved = io.BytesIO()
    np.save(saved, array)
    return saved.getvalue()


@pytest.mark.parametrize("name", ["row", "rowid", "file_row_number", "c0", "p1", "cell", "found", 'a"b', "{0}"])
def test_no_parquet_column_name_is_special(run_spec, name):
    content = parquet(**{name: [9, 7, 7]}, id=["x", "y", "z"], label=["a", "b", None], prediction=["a", "b", "b"])
    assert_error(run_spec(spec("t.parquet"), {"t.parquet": content}), "row 3 (id 'z')")
    content = parquet(**{name: [9, 7, 7]}, label=["a", "b", "a"], prediction=["a", "b", "b"])
    result = run_spec(spec("t.parquet", f"slices: ['{name}']"), {"t.parquet": content})
    assert {r.slice[name]: r.value for r in result.metrics if r.slice and r.metric == "accuracy"} == {"9": 1, "7": 0.5}


@pytest.mark.parametrize(
    "label",
    [
        [True, False, False],
        [1.0, 0.0, 0.0],
        [Decimal("1.00"), Decimal("0.00"), Decimal("0.00")],
        pa.array(["1", "0", "0"]).dictionary_encode(),
        pa.array([1, 0, 0], pa.uint8()),
        [b"1", b"0", b"0"],
    ],
)
@pytest.mark.parametrize(
    "outputs",
    [
        [Decimal("0.75"), Decimal("0.25"), Decimal("0.75")],
        pa.array([[0.25, 0.75], [0.75, 0.25], [0.25, 0.75]], pa.list_(pa.float32(), 2)),
    ],
)
def test_parquet_types(run_spec, label, outputs):
    files = {"t.parquet": parquet(label=label, p=outputs, extra=[{"x": 1}] * 3)}
    result = run_spec(spec("t.parquet", "predictions: {probabilities: p}", "binary"), files)
    assert (result["precision"], result["brier"]) == (0.5, pytest.approx(11 / 48))


def test_a_timestamp_at_midnight_is_its_date(run_spec):
    days = np.array(["2024-01-01", "2024-01-02"], "datetime64[ns]")
    files = {"t.parquet": parquet(day=days, label=["a", "b"], prediction=["a", "a"])}
    assert run_spec(spec("{path: t.parquet, where: {day: 2024-01-01}}"), files)["accuracy"] == 1


def test_text_stored_as_bytes_is_text(run_spec):
    content = parquet(label=["café".encode(), b"tea"], prediction=["café", "tea"])
    assert run_spec(spec("t.parquet"), {"t.parquet": content})["accuracy"] == 1


def test_parquet_columns_that_differ_in_case_are_ambiguous(run_spec):
    content = parquet(Label=["a"], label=["b"], prediction=["a"])
    assert_error(run_spec(spec("t.parquet"), {"t.parquet": content}), "t.parquet", "'label'", "Rename")


def test_partition_folders_give_the_columns_that_the_spec_uses(run_spec):
    files = {
        "d/fold=test/city=S%C3%A3o/0.parquet": parquet(label=["a", "b"], prediction=["a", "a"]),
        "d/fold=test/city=__HIVE_DEFAULT_PARTITION__/0.parquet": parquet(label=["a"], prediction=["a"]),
        "d/fold=train/city=Oslo/0.parquet": parquet(label=["a"], prediction=["b"]),
        "d/_SUCCESS": "",
    }
    result = run_spec(spec("{path: d, where: {fold: test}}", "slices: [city]"), files)
    found = {row.slice["city"]: row.value for row in result.metrics if row.slice and row.metric == "accuracy"}
    assert found == {"São": 0.5, "": 1}


def test_a_folder_name_never_replaces_a_column(run_spec):
    files = {"label=b/0.parquet": parquet(label=["a", "b"], prediction=["a", "b"])}
    assert run_spec(spec("label=b"), files)["accuracy"] == 1


def test_shards_must_share_their_columns(run_spec):
    files = {"d/0.parquet": parquet(label=["a"], prediction=["a"]), "d/1.parquet": parquet(label=["a"])}
    assert_error(run_spec(spec("d"), files), "d/1.parquet", "'prediction'")


def test_json_keys_match_in_any_case_across_records(run_spec):
    lines = '{"label": "a", "prediction": "a"}\n{"Label": "b", "PREDICTION ": "a"}\n'
    assert run_spec(spec("t.jsonl"), {"t.jsonl": lines})["accuracy"] == 0.5


@pytest.mark.parametrize(
    ("name", "content", "phrases"),
    [
        ("t.jsonl", '{"label": "a", "Label": "b", "prediction": "a"}\n', ["one name"]),
        ("t.jsonl", '{"label": "a", "label ": "b", "prediction": "a"}\n', ["line 1", "repeated"]),
        ("t.jsonl", '{"label": "a", "prediction": "a"}\n\n{"label": "a", "predi', ["line 3", "not valid JSON"]),
        ("t.jsonl", '{"label": "a", "prediction": "a"}\n{"label": "a"}\n', ["line 2", "empty"]),
        ("t.jsonl", '{"label": "a", "prediction": "a"}\n{"label": NaN, "prediction": "a"}\n', ["line 2", "missing"]),
        ("t.json", '[{"label": "a", "prediction": "a"},', ["not valid JSON"]),
        ("t.json", '{"run": 7, "rows": [{"label": "a"}]}', ["`records`", "'rows'"]),
        ("t.parquet", parquet(label=["a"])[:-9], ["cannot be read"]),
        ("t.npy", npy(np.array([{}], object)), ["pickle"]),
        ("t.npy", npy(np.arange(9))[:-3], ["not a whole numpy file"]),
        ("t.npy", npy(np.array([1j])), ["complex"]),
        ("t.pkl", b"\x80\x04.", ["a pickle, which could run code"]),
    ],
    ids=lambda value: value[-1] if isinstance(value, list) else "",
)
def test_damaged_files_are_errors(run_spec, name, content, phrases):
    assert_error(run_spec(spec(name), {name: content}), name, *phrases)


@pytest.mark.parametrize("batch_rows", [None, 100])
def test_a_rare_json_key_among_many_is_a_column(run_spec, batch_rows):
    records = [{"label": "cat", "prediction": "cat", f"seen_{row}": row} for row in range(300)]
    records[7] |= {"prediction": "dog", "It's/new": "yes"}
    records[8] |= {"it's/new": "yes"}
    records[9] |= {"It's/new": None}
    spec = """
        task: multiclass
        dataset: {splits: {test: {path: t.jsonl, where: {"It's/new": "yes"}}}}
    """
    result = run_spec(spec, {"t.jsonl": "\n".join(map(json.dumps, records))}, batch_rows=batch_rows)
    assert result["accuracy"] == 0.5
