import json

import numpy as np
import pytest
from scipy.special import expit, softmax

from pytest_modeleval import evaluate
from tests.support import assert_error

CLASSIFIED = "task: multiclass\ndataset: {splits: {test: t.csv}}\npredictions: {probabilities: p_*}\n"
TABLE = {"t.csv": "id,label,p_a,p_b,p_c,old,note,g\nx,a,.7,.2,.1,b,007,-0.50\ny,c,.4,.4,.2,c,=1+1,2\n"}


def written(result, name):
    assert result.outcome == "passed", [(check.message, check.details) for check in result.checks]
    (sheet,) = [sheet for sheet in result.sheets if sheet.file_name == name]
    if sheet.header is None:
        return "".join(f"{line}\n" for (line,) in sheet.rows())
    return [list(sheet.header), *map(list, sheet.rows())]


def records(task, entry, *rows, predictions=""):
    spec = f"task: {task}\ndataset: {{splits: {{test: t.jsonl}}}}\ninspect: [{entry}]\n{predictions}"
    spec += "\nmetrics: [mean(cost)]"
    lines = (json.dumps({"id": number, "cost": 1} | row) for number, row in enumerate(rows, 7))
    return spec, {"t.jsonl": "\n".join(lines), "words.txt": "a\nb\nc\n"}


def test_files_in_the_report_folder(run_plugin, pytester):
    spec = CLASSIFIED + "baseline: {label: old}\n"
    spec += "inspect: [{show: errors}, {show: top_k, k: 2}, {show: values, columns: [note, g]}, "
    spec += "{show: gradients, columns: g}]"
    assert run_plugin(TABLE | {"case.eval.yaml": spec}).ret == 0
    found = {file.stem: file.read_text() for file in (pytester.path / "model-eval-report" / "case").iterdir()}
    assert (
        found["errors"]
        == "id,error,truth,decision,baseline_decision,baseline_error\nx,0.0,a,a,b,1.0\ny,1.0,c,a,c,0.0\n"
    )
    assert found["top_k"] == "id,class_1,output_1,class_2,output_2\nx,a,0.7,b,0.2\ny,a,0.4,b,0.4\n"
    assert found["values"] == "id,note,g\nx,007,-0.50\ny,'=1+1,2\n"
    assert found["gradients"] == f"id,a,b,c,g\nx,{-1 / 0.7},0.0,0.0,-0.5\ny,0.0,0.0,-5.0,2.0\n"


def inspected(task, truth, key, outputs, entry):
    table = {"label": truth, "out": outputs}
    spec = {"task": task, "dataset": {"splits": {"test": {"data": table}}}, "predictions": {key: "out"}}
    return evaluate(spec | {"inspect": [entry]})


@pytest.mark.parametrize("k", [1, 3, 20, 99])
def test_top_k_is_a_stable_sort(k):
    outputs = np.random.default_rng(0).integers(0, 9, (5, 40)) / 10
    result = inspected("multiclass", np.arange(5), "scores", outputs.astype("f"), {"show": "top_k", "k": k})
    for row, scores in zip(written(result, "top_k.csv")[1:], outputs, strict=True):
        best = sorted(range(40), key=lambda column: -scores[column])[:k]
        assert (row[1::2], row[2::2]) == (list(map(str, best)), scores[best].tolist())


RANDOM = np.random.default_rng(0)
LOGITS, CLASSES, MARKS = RANDOM.normal(0, 2, (3, 3)), np.array([0, 2, 1]), np.array([[1, 0, 1], [0, 0, 0], [0, 1, 1]])


@pytest.mark.parametrize(
    ("task", "truth", "key", "outputs", "loss"),
    [
        ("multiclass", CLASSES, "logits", LOGITS, "log_loss"),
        ("multiclass", CLASSES, "probabilities", softmax(LOGITS, axis=1), "log_loss"),
        ("binary", CLASSES % 2, "logits", LOGITS[:, :2], "log_loss"),
        ("binary", CLASSES % 2, "logits", LOGITS[:, :1], "log_loss"),
        ("binary", CLASSES % 2, "probabilities", expit(LOGITS[:, :1]), "log_loss"),
        ("multilabel", MARKS, "logits", LOGITS, "log_loss"),
        ("multilabel", MARKS, "probabilities", expit(LOGITS), "log_loss"),
        ("regression", LOGITS[:, 1], "label", LOGITS[:, :1], "mse"),
    ],
)
def test_gradients_equal_finite_differences_of_the_reported_loss(task, truth, key, outputs, loss):
    found = written(inspected(task, truth, key, outputs, {"show": "gradients"}), "gradients.csv")[1:]
    for row, column in np.ndindex(outputs.shape):
        step = np.zeros(outputs.shape)
        step[row, column] = 1e-7
        up, down = (inspected(task, truth, key, outputs + by, {"show": "values"})[loss] for by in (step, -step))
        assert found[row][1 + column] == pytest.approx((up - down) / 2e-7 * len(truth), rel=1e-5, abs=1e-6)


def test_errors_of_many_labels_and_of_transcripts(run_spec):
    rows = {"label": ["b", "a"], "prediction": ["b"]}, {"label": [], "prediction": []}
    result = run_spec(*records("multilabel", "{show: errors}", *rows))
    assert written(result, "errors.csv")[1:] == [["7", 0.5, "a; b", "b"], ["8", 0, "", ""]]
    result = run_spec(*records("transcription", "{show: errors}, {show: values}", {"label": "a b", "prediction": "a"}))
    assert written(result, "errors.csv")[1:] == [["7", 1, "a b", "a"]]
    assert written(result, "values.csv") == [["id", "prediction"], ["7", "a"]]


def test_top_frames(run_spec):
    rows = {"s": [0.2, 0.9, 0.5, 0.9]}, {"s": []}, {"s": [-1]}
    assert written(run_spec(*records("values", "{show: top_frames, k: 2, columns: s}", *rows)), "top_frames.csv") == [
        ["id", "frames", "position_1", "score_1", "position_2", "score_2"],
        ["7", 4, 1, 0.9, 3, 0.9],
        ["8", 0, None, None, None, None],
        ["9", 1, 0, -1, None, None],
    ]


def test_a_frame_with_many_scores_counts_by_its_highest(run_spec):
    row = {"label": [0], "s": [[0.6, 0.4], [0.1, 0.9]]}
    result = run_spec(*records("transcription", "{show: top_frames}", row, predictions="predictions: {scores: s}"))
    assert written(result, "top_frames.csv")[1:] == [["7", 2, 1, 0.9]]


@pytest.mark.parametrize(
    ("keys", "row", "expected"),
    [
        ("dictionary: words.txt", {"prediction": [0, 1]}, "7\t a b\n"),
        ("dictionary: words.txt", {"prediction": "0 1"}, "7\t a b\n"),
        ("dictionary: words.txt, delimited: false", {"prediction": [0, 1]}, "7\tab\n"),
        ("columns: s", {"s": [5, 1]}, "7\t 5 1\n"),
        ("columns: s", {"s": []}, "7\t\n"),
        ("dictionary: words.txt", {"prediction": [[0, 1], [2]]}, "7\t a b\n\t c\n\n"),
        ("dictionary: words.txt", {"prediction": "[[0, 1], [2]]"}, "7\t a b\n\t c\n\n"),
        ("probability: p", {"prediction": [2], "p": 0.25}, "7\n0\t0.25\t 2\n\n"),
        (
            "dictionary: words.txt, probability: p",
            {"prediction": [[0, 1], [2]], "p": [-0.5, -1.25]},
            "7\n0\t-0.5\t a b\n1\t-1.25\t c\n\n",
        ),
    ],
)
def test_text(run_spec, keys, row, expected):
    assert written(run_spec(*records("values", f"{{show: text, {keys}}}", row)), "text.txt") == expected


def test_text_of_a_transcription_follows_the_split(run_spec):
    spec = "task: transcription\ndataset: {splits: {test: t.csv}}\npredictions: p.csv\n"
    spec += "inspect: [{show: text, dictionary: words.txt}]"
    files = {"t.csv": "id,label\nx,0 1\ny,1\n", "p.csv": "id,out\ny,1\nz,9\nx,0 0\n", "words.txt": "up\ndown\n"}
    assert written(run_spec(spec, files), "text.txt") == "x\t up up\ny\t down\n"


@pytest.mark.parametrize(
    ("entry", "row", "phrases"),
    [
        ("{show: errors}", {}, ["line 3", "truth"]),
        ("{show: values, columns: cots}", {}, ["Did you mean 'cost'"]),
        ("{show: gradients}", {}, ["`show: gradients`"]),
        ("{show: top_k}", {}, ["probabilities"]),
        ("{show: top_frames, columns: cost}", {}, ["column of lists"]),
        ("{show: top_frames, columns: s}", {"s": ["x"]}, ["id '7'", "not a finite number"]),
        ("{show: text}", {"s": [1]}, ["columns: 's'"]),
        ("{show: text, dictionary: words.txt}", {"prediction": [0, 3]}, ["id '7'", "entry 2", "3 words"]),
        ("{show: text, dictionary: none.txt}", {"prediction": [0]}, ["none.txt does not exist"]),
        ("{show: text, probability: p}", {"prediction": [[0], [1]], "p": 1}, ["2 sequences"]),
        ("{show: errors, k: 2}", {}, ["`k`"]),
        ("{show: errors, columns: cost}", {}, ["no `columns`"]),
        ("{show: values, columns: cost}, {show: values, columns: id}", {}, ["repeated"]),
    ],
)
def test_an_entry_that_cannot_apply_is_an_error(run_spec, entry, row, phrases):
    assert_error(run_spec(*records("values", entry, row)), *phrases)


def test_gradients_need_a_loss(run_spec):
    spec = CLASSIFIED.replace("probabilities", "scores") + "inspect: [{show: gradients%s}]"
    assert_error(run_spec(spec % "", TABLE), "`probabilities` or `logits`")
    assert written(run_spec(spec % ", columns: g"), "gradients.csv") == [["id", "g"], ["x", -0.5], ["y", 2]]


def test_row_numbers_count_the_ignored_rows(run_spec):
    spec = "task: multiclass\ndataset: {splits: {test: t.csv}}\noptions: {ignore: [c]}\ninspect: [{show: errors}]"
    result = run_spec(spec, {"t.csv": "label,prediction\nc,a\na,a\nb,a\n"})
    assert [row[:2] for row in written(result, "errors.csv")[1:]] == [["2", 0], ["3", 1]]


def test_text_of_frames_is_what_they_decode_to(run_spec):
    rows = [{"label": [0], "f": np.eye(4)[frames].tolist()} for frames in ([0, 0, 3, 2], [3])]
    case = records(
        "transcription", "{show: text, dictionary: words.txt}", *rows, predictions="predictions: {scores: f}"
    )
    assert written(run_spec(*case), "text.txt") == "7\t a c\n8\t\n"


def test_values_of_a_model_without_named_outputs_are_its_columns(run_spec):
    result = run_spec(*records("values", "{show: values}", {"judge": 4}))
    assert written(result, "values.csv") == [["id", "cost", "judge"], ["7", "1", "4"]]
