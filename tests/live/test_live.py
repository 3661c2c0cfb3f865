import sys

import numpy as np
import pandas as pd
import pytest

from pytest_modeleval import evaluate
from tests.support import assert_error

DATA = "id,x,label\n-a,1,cat\n007,2,dog\n7,3,cat\n=b,4,dog\nc,5,dog\n"
SPEC = "task: multiclass\ndataset: {splits: {test: t.csv}}\n"
RIGHT = "def predict(batch):\n    return ['dog' if x in (2, 4, 5) else 'cat' for x in batch['x']]\n"


def live(call, data=None, task="multiclass", gates=None, **keys):
    data = {"x": np.arange(6), "label": [0, 1, 0, 1, 1, 1]} if data is None else data
    predictions = {"call": call, **keys}
    return evaluate({"task": task, "dataset": {"splits": {"test": data}}, "predictions": predictions, "gates": gates})


def save(result, folder):
    (sheet,) = [sheet for sheet in result.sheets if sheet.file_name == "predictions.jsonl"]
    (folder / "old.jsonl").write_text("".join(f"{line}\n" for (line,) in sheet.rows()))
    return folder / "old.jsonl"


def batches_of(split, **dataset):
    seen = []

    def model(batch):
        seen.append(batch)
        return np.zeros(len(next(iter(batch.values()))))

    spec = {"dataset": {"splits": {"test": split}, **dataset}, "predictions": {"call": model, "batch_size": 2}}
    assert evaluate({"task": "regression", **spec}).outcome == "passed"
    return seen


def test_text_files_reach_the_model_typed_and_without_the_label(tmp_path):
    (tmp_path / "t.csv").write_text(
        'id,Y,count,size,zip,flag,note,vector\n1,0,3,1.5,01234,True,NA,"[1, 2]"\n2,1,4,,99999,false,,"[3, 4.5]"\n'
        '3,1,5,NA,10000,true,x,"[5, 6]"\n'
    )
    first, last = batches_of(tmp_path / "t.csv", label="y")
    assert list(first) == ["id", "count", "size", "zip", "flag", "note", "vector"]
    assert (first["count"].tolist(), first["count"].dtype) == ([3, 4], np.int64)
    np.testing.assert_array_equal([*first["size"], *last["size"]], [1.5, np.nan, np.nan])
    assert [first[name] for name in ("id", "zip", "note")] == [["1", "2"], ["01234", "99999"], ["NA", ""]]
    assert (first["flag"].tolist(), first["vector"].tolist()) == ([True, False], [[1, 2], [3, 4.5]])


def test_typed_sources_keep_their_types(tmp_path):
    columns = {"code": ["12", " 3"], "n": pd.array([1, None]), "v": [[1.0, 2], [3, 4]], "label": [0, 1]}
    pd.DataFrame(columns | {"day": pd.to_datetime(["2020-01-02", None])}).to_parquet(tmp_path / "t.parquet")
    (batch,) = batches_of(tmp_path / "t.parquet")
    assert (batch["code"], batch["v"].shape, batch["day"].dtype.kind) == (["12", " 3"], (2, 2), "M")
    np.testing.assert_array_equal(batch["n"], [1, np.nan])
    (batch,) = batches_of({"image": np.ones((2, 3, 3), np.uint8), "label": [0, 1]})
    assert (batch["image"].shape, batch["image"].dtype) == ((2, 3, 3), np.uint8)


class Tensor:
    """Like torch's, it converts only once it is detached."""

    def __init__(self, values, attached=True):
        self.values, self.attached = np.asarray(values), attached

    def detach(self):
        return Tensor(self.values, attached=False)

    def cpu(self):
        return self

    def is_floating_point(self):
        return False

    def __array__(self, dtype=None, copy=None):
        assert not self.attached
        return self.values


@pytest.mark.parametrize(
    "wrap",
    [
        np.asarray,
        list,
        pd.Series,
        Tensor,
        lambda values: [Tensor(value) for value in values],
        lambda values: {"prediction": values, "loss": None},
        lambda values: pd.DataFrame({"prediction": values}),
        lambda values: [{"prediction": value, "score": 0.5} for value in values],
    ],
)
def test_any_container_may_be_returned(wrap):
    assert live(lambda batch: wrap(batch["x"] % 2), batch_size=4)["accuracy"] == pytest.approx(5 / 6)


def test_a_model_may_reuse_its_buffer_and_change_its_input():
    buffer, data = np.zeros(3, int), {"x": np.array([0, 1, 0, 1, 1, 1]), "label": [0, 1, 0, 1, 1, 1]}

    def model(batch):
        buffer[:], batch["x"][:] = batch["x"], 9
        return buffer

    assert live(model, data, batch_size=3)["accuracy"] == 1
    assert data["x"].max() == 1


@pytest.mark.parametrize(
    ("model", "keys", "phrases"),
    [
        (lambda batch: None, {}, ["NoneType", "6 entries"]),
        (lambda batch: batch["x"][1:], {}, ["shape (5,)", "6 entries"]),
        (lambda batch: {"prediction": 1}, {}, ["'prediction'", "6 entries"]),
        (lambda batch: (x for x in batch["x"]), {}, ["generator"]),
        (lambda batch: {}, {}, ["no columns"]),
        (lambda batch: {f"c{batch['x'][0]}": batch["x"]}, {"batch_size": 3}, ["row 4", "same keys"]),
        (lambda batch: np.ones((6, 3)), {"probabilities": ["a", "b"]}, ["(6, 3)", "(6, 2)"]),
        (lambda batch: np.ones((6, 2)), {"probabilities": "p", "label": "l"}, ["Return a dict"]),
        (lambda batch: np.full((6, 2), np.nan), {"logits": "*"}, ["row 1", "finite"]),
        (lambda batch: sys.exit(0), {}, ["SystemExit"]),
        (lambda batch: pytest.skip("no GPU"), {}, ["Skipped"]),
    ],
)
def test_a_wrong_result_says_what_was_expected(model, keys, phrases):
    assert_error(live(model, **keys), *phrases)


def test_a_crash_shows_the_users_frames_and_keeps_data_out_of_the_message(run_spec):
    model = "def predict(batch):\n    raise ValueError(f'secret {batch}')\n"
    result = run_spec(SPEC + "predictions: {call: model:predict}", {"t.csv": DATA, "model.py": model})
    assert_error(result, "model:predict", "ValueError", "t.csv")
    assert "secret" not in result.checks[0].message
    assert "secret" in result.checks[0].details
    assert result.checks[0].details.count("File ") == 1


@pytest.mark.parametrize(
    ("call", "source", "phrases"),
    [
        ("modle:predict", RIGHT, ["line 3", "no module 'modle'", "'model'"]),
        ("model.inner:predict", RIGHT, ["no module 'model.inner'"]),
        ("model:predikt", RIGHT, ["line 3", "'predict'"]),
        ("model.py:predict", RIGHT, ["module:function"]),
        ("model", RIGHT, ["module:function"]),
        ("model:predict", "predict = 3", ["int", "not a function"]),
        ("model:predict", "import absent_dependency", ["Importing model", "ModuleNotFoundError"]),
        ("model:predict", "def (", ["SyntaxError"]),
    ],
)
def test_a_call_that_cannot_be_imported(run_spec, call, source, phrases):
    assert_error(run_spec(SPEC + f"predictions: {{call: '{call}'}}", {"t.csv": DATA, "model.py": source}), *phrases)


@pytest.mark.parametrize("package", ["", "models/"])
def test_equally_named_modules_of_two_folders_stay_apart(tmp_path, monkeypatch, package):
    dotted = package.replace("/", ".")
    model = f"def predict(batch):\n    from {dotted}helper import ANSWER\n    return [ANSWER] * 5\n"
    for answer in ("cat", "dog", "none"):
        (tmp_path / answer / package).mkdir(parents=True)
        (tmp_path / answer / "t.csv").write_text(DATA)
        (tmp_path / answer / "a.eval.yaml").write_text(SPEC + f"predictions: {{call: '{dotted}twin:predict'}}")
        if answer != "none":
            (tmp_path / answer / package / "twin.py").write_text(model)
            (tmp_path / answer / package / "helper.py").write_text(f"ANSWER = {answer!r}")
    path = list(sys.path)
    assert [evaluate(tmp_path / name / "a.eval.yaml")["accuracy"] for name in ("cat", "dog", "cat")] == [0.4, 0.6, 0.4]
    assert_error(evaluate(tmp_path / "none" / "a.eval.yaml"), "no module")
    assert sys.path == path

    # The user's own tests may have imported one of them already.
    monkeypatch.syspath_prepend(tmp_path / "cat")
    before = set(sys.modules)
    theirs = __import__(f"{dotted}helper")
    try:
        assert evaluate(tmp_path / "dog" / "a.eval.yaml")["accuracy"] == 0.6
        assert sys.modules[theirs.__name__] is theirs
    finally:
        for name in {f"{dotted}helper", "models"} - before:
            sys.modules.pop(name, None)


def test_a_model_loads_once_per_evaluation(run_spec):
    model = """
        from pathlib import Path
        answer = Path(__file__).with_name("weights").read_text()
        Path(__file__).with_name("weights").write_text("dog")
        new = old = lambda batch: [answer] * 5
        """
    spec = SPEC + "predictions: {call: model:new}\nbaseline: {call: model:old}"
    first = run_spec(spec, {"t.csv": DATA, "model.py": model, "weights": "cat"}).find("accuracy")
    assert (first.value, first.baseline, run_spec(spec)["accuracy"]) == (0.4, 0.4, 0.6)


RANDOM = np.random.default_rng(0).dirichlet([1, 1], 6).astype(np.float32)
BOXES = [{"boxes": np.array([[0, 0, 9.5, 9]]), "labels": np.array([1]), "scores": np.array([0.7])}] * 2


@pytest.mark.parametrize(
    ("task", "truth", "outputs", "keys"),
    [
        ("binary", [0, 1, 0, 1, 1, 1], RANDOM[:, 1], {"probabilities": "*"}),
        ("multiclass", [0, 1, 0, 1, 1, 1], RANDOM, {"probabilities": "*"}),
        ("multiclass", [0, 1, 0, 1, 1, 1], RANDOM, {"logits": "z_*"}),
        ("multiclass", list("ababba"), RANDOM.tolist(), {"probabilities": ["a", "b"]}),
        ("multiclass", ["-1", "+", "=x", "é", "+", "+"], ["-1", "+", "=x", "é", "-1", "é"], {}),
        ("regression", [1, 2, 3, 4, 5, 6], RANDOM[:, 0] - 1, {}),
        ("regression", [1, 2, 3, 4, 5, 6], RANDOM[:, :1], {}),
        ("multilabel", [["a"], ["a", "b"], []] * 2, [["a"], [], ["b"]] * 2, {}),
        ("tagging", [["B-X", "O"], ["B-Y"]] * 3, [["B-X", "B-Y"], ["B-Y"]] * 3, {}),
        ("transcription", ["a b", "c"] * 3, ["a", ""] * 3, {}),
    ],
)
def test_saved_predictions_are_the_next_baseline(tmp_path, task, truth, outputs, keys):
    data = {"id": ["-1", "=2", "007", "7", "é", "@"], "x": np.arange(6), "label": truth}
    spec = {
        "task": task,
        "dataset": {"splits": {"test": data}},
        "predictions": {"call": lambda batch: [outputs[x] for x in batch["x"]], "batch_size": 4, **keys},
    }
    first = evaluate(spec)
    assert first.outcome == "passed", first
    spec["dataset"]["splits"]["test"] = {name: column[::-1] for name, column in data.items()}
    second = evaluate(spec | {"baseline": save(first, tmp_path)})
    assert second.outcome == "passed", second
    assert [row.baseline for row in second.metrics] == pytest.approx([row.value for row in second.metrics], rel=1e-13)


def test_a_ranker_is_called_on_its_documents(tmp_path):
    data = {"q": [1, 1, 2, 2], "id": ["a", "b", "a", "b"], "x": [0.1, 0.9, 0.8, 0.2], "label": [1, 0, 1, 0]}
    spec = {
        "task": "ranking",
        "dataset": {"splits": {"test": data}, "query": "q"},
        "predictions": {"call": lambda batch: batch["x"], "scores": "*"},
    }
    assert evaluate(spec | {"baseline": save(evaluate(spec), tmp_path)}).find("mrr").baseline == 0.75


def test_a_detector_is_called_on_images(tmp_path):
    corners = {"xmin": [0, 20, 0], "ymin": [0, 20, 0], "xmax": [10, 30, 10], "ymax": [10, 30, 10]}
    seen = []
    spec = {
        "task": "detection",
        "dataset": {"splits": {"test": {"image_id": ["a", "a", "b"], "label": [1, 1, 1], **corners}}},
        "predictions": {"call": lambda batch: seen.append(batch) or BOXES},
    }
    row = evaluate(spec | {"baseline": save(evaluate(spec), tmp_path)}).find("mar@100")
    assert row.value == row.baseline == pytest.approx(2 / 3 * 0.8)
    assert seen[0] == {"image_id": ["a", "b"]}


def test_a_tagger_gets_the_tokens_of_a_conll_file(run_spec):
    model = "def tag(batch):\n    assert list(batch) == ['tokens']\n"
    model += "    return [['B-PER' if w.istitle() else 'O' for w in words] for words in batch['tokens']]\n"
    spec = "task: tagging\ndataset: {splits: {test: {path: t.txt, format: conll}}}\npredictions: {call: tagger:tag}"
    assert run_spec(spec, {"t.txt": "Ann B-PER\nran O\n\nThe O\n", "tagger.py": model})["precision_micro"] == 0.5


@pytest.mark.parametrize(
    ("task", "format_name", "content", "columns"),
    [
        ("transcription", "kaldi", "u1 open up\n", ["id"]),
        ("transcription", "trn", "open up (u1)\n", ["id"]),
        ("ranking", "trec", "q 0 d 1\n", ["query", "id"]),
        ("multilabel", "image-list", "a.jpg, 0, 1\n", ["id", "path"]),
    ],
)
def test_no_format_shows_the_truth(tmp_path, task, format_name, content, columns):
    (tmp_path / "t").write_text(content)
    seen, split = [], {"path": tmp_path / "t", "format": format_name}
    evaluate({"task": task, "dataset": {"splits": {"test": split}}, "predictions": seen.extend})
    assert seen == columns


def test_the_time_of_the_call_can_be_gated(monkeypatch):
    clock = iter([0, 4, 10, 16])
    monkeypatch.setattr("pytest_modeleval.live.perf_counter", lambda: next(clock))
    gates = [{"metric": "sum(call_seconds)", "max": 10}, {"metric": "max(call_seconds)", "max": 2}]
    result = live(lambda batch: RANDOM[batch["x"]], gates=gates, probabilities="*", batch_size=4)
    assert [check.outcome for check in result.checks[:3]] == ["passed", "passed", "failed"]
    assert (result["sum(call_seconds)"], result["max(call_seconds)"]) == (10, 3)


def test_a_baseline_may_be_live_but_never_the_candidate_by_accident():
    spec = {"task": "binary", "dataset": {"splits": {"test": {"x": np.arange(4), "label": [0, 1, 0, 1]}}}}
    new, old = (lambda batch: batch["x"] % 2), (lambda batch: batch["x"] * 0)
    assert evaluate(spec | {"predictions": new, "baseline": old}).find("accuracy").difference == 0.5
    both = {"call": lambda batch: {"new": new(batch), "old": old(batch)}, "label": "new"}
    assert evaluate(spec | {"predictions": both, "baseline": {"label": "old"}}).find("accuracy").difference == 0.5
    assert_error(evaluate(spec | {"predictions": new, "baseline": {"label": "old"}}), "reads the same result")
