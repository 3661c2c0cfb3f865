from html import unescape

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

from pytest_modeleval import evaluate, score
from pytest_modeleval.engine.scoring import arrays_spec
from pytest_modeleval.sources.array_column import as_array
from pytest_modeleval.sources.values.text import text_of

TRUTH, NEW, OLD = ["a", "b", "b", "a"], ["a", "b", "b", "b"], ["b", "b", "a", "a"]
NUMBERS = np.array([[0.9, 0.1], [0.2, 0.8], [0.3, 0.7], [0.4, 0.6]])


def spec(split=None, **keys):
    split = {"label": TRUTH} if split is None else split
    return {"task": "multiclass", "dataset": {"splits": {"data": split}, "classes": np.array(["a", "b"])}, **keys}


@pytest.mark.parametrize(
    "table",
    [
        lambda name, values: values,
        lambda name, values: np.array(values),
        lambda name, values: pd.Series(values, dtype="category"),
        lambda name, values: {name: values},
        lambda name, values: {"label": values},
        lambda name, values: {"data": values},
        lambda name, values: {"data": {name: values}},
        lambda name, values: pd.DataFrame({name: values}),
        lambda name, values: pa.table({name: values}),
        lambda name, values: [{name: value} for value in values],
    ],
)
def test_a_table_stands_wherever_a_path_does(table):
    result = evaluate(spec(table("label", TRUTH), predictions=table("prediction", NEW), baseline=table("old", OLD)))
    assert (result["accuracy"], result.find("accuracy").baseline) == (0.75, 0.5)


def test_columns_may_be_named_like_keys():
    split = {"path": list("wxyz"), "data": [1, 2, 3, 4], "label": TRUTH, "prediction": NEW}
    assert evaluate(spec(split))["accuracy"] == 0.75


@pytest.mark.parametrize("numbers", [NUMBERS, NUMBERS.tolist()])
def test_an_array_under_a_key_means_what_the_key_says(numbers):
    split = {"id": [1, 2, 3, 4], "label": TRUTH}
    result = evaluate(spec(split, predictions={"probabilities": numbers}, baseline={"label": OLD}))
    assert (result["accuracy"], result.find("accuracy").baseline) == (0.75, 0.5)
    assert result["log_loss"] == pytest.approx(-np.log([0.9, 0.8, 0.7, 0.4]).mean())


def test_tables_with_ids_match_by_id():
    predictions = {"id": [4, 3, 2, 1], "probabilities": NUMBERS[::-1]}
    assert evaluate(spec({"id": [1, 2, 3, 4], "label": TRUTH}, predictions=predictions))["accuracy"] == 0.75


def test_numpy_scalars_are_plain_values():
    gates = [{"metric": "accuracy", "min": np.float32(0.75), "min_support": np.int64(1)}]
    assert evaluate(spec(predictions=NEW, gates=gates)).outcome == "passed"


def test_arrays_with_a_baseline_and_slices():
    built = arrays_spec("multiclass", TRUTH, {"label": NEW}, baseline=[{"label": OLD}], columns={"s": [1, 1, 2, 2]})
    row = evaluate(built | {"slices": ["s"]}).find("accuracy", s="2")
    assert (row.value, row.baseline) == (0.5, 0.5)


def test_calls_that_share_a_plan_keep_their_own_data_and_settings(tmp_path):
    (tmp_path / "classes.txt").write_text("b\na\n")
    orders = [["a", "b"], ["b", "a"], np.array(["a", "b"]), str(tmp_path / "classes.txt")]
    values = [score("multiclass", TRUTH, probabilities=NUMBERS, classes=order)["accuracy"] for order in orders]
    assert values == [0.75, 0.25, 0.75, 0.25]
    assert [score("multiclass", TRUTH, label=label)["accuracy"] for label in (NEW, OLD)] == [0.75, 0.5]


def test_a_result_prints_its_faults_first():
    lines = str(evaluate(spec(predictions=NEW, gates=[{"metric": "accuracy", "min": 0.8}]))).splitlines()
    assert lines[0] == "<spec>: failed, 4 rows"
    assert lines[1].startswith("  accuracy (failed)")
    assert any(line.split() == ["accuracy", "0.7500"] for line in lines)


def test_a_score_prints_what_was_asked_and_no_verdict():
    text = repr(score("multiclass", TRUTH, label=NEW, metrics=["mcc", "recall"]))
    assert text.split() == "score(): 4 rows metric value mcc 0.5774 class recall support a 0.5000 2 b 1.0000 2".split()  # noqa: SIM905


def test_a_notebook_gets_the_report_with_text_kept_as_text():
    names = ["<script>x", '"><b>']
    html = evaluate({"task": "multiclass", "dataset": {"splits": {"t": names}}, "predictions": [*names]})._repr_html_()
    assert html.count("<") == 2
    assert "&lt;script&gt;x" in unescape(html)


@pytest.mark.parametrize("dtype", ["str", "string", "category"])
@pytest.mark.parametrize("missing", [[], [7000]])
def test_a_long_frame_of_repeated_names_keeps_each_cell(dtype, missing):
    names = pd.Series(np.repeat([f"store_{number}" for number in range(300)], 50), dtype=dtype)
    names[missing] = None
    assert list(map(text_of, as_array(names[::-1]))) == list(map(text_of, names[::-1]))
