"""`init` is right, or asks."""

import io
import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from PIL import Image

from pytest_modeleval import evaluate
from tests.cli.conftest import written
from tests.recipes.files import saved

RANDOM = np.random.default_rng(5)
CHURNED = (RANDOM.random(400) < 0.3).astype(int)
RISK = np.round(1 / (1 + np.exp(-(3 * CHURNED - 1.8 + RANDOM.normal(size=400)))), 4)
IDS = [f"C-{number:05}" for number in range(400)]


def table(**columns):
    return pd.DataFrame(columns).to_csv(index=False)


def assert_refused(init, files, arguments, *phrases):
    code, output = init(files, *arguments)
    assert code == 2
    assert all(phrase in output for phrase in phrases), output
    assert not list(Path().glob("*.eval.yaml"))


def test_a_pipelines_confidence_is_not_the_positive_classes(init):
    names = np.array(["NEGATIVE", "POSITIVE"])

    def answers(flipped):
        labels = names[((RISK > 0.5) ^ flipped).astype(int)].tolist()
        return json.dumps([{"label": own, "score": max(p, 1 - p)} for own, p in zip(labels, RISK, strict=True)])

    code, output = init(
        {"t.csv": table(label=names[CHURNED]), "out.json": answers(False)}, "t.csv", "--predictions=out.json"
    )
    assert code == 0, output
    assert written()["predictions"]["label_probability"] == "score"
    Path("out.json").write_text(answers(True))
    assert evaluate("t.eval.yaml").outcome == "failed"


def test_a_confidence_without_its_label_is_asked_about(init):
    files = {"t.csv": table(label=CHURNED, score=np.maximum(RISK, 1 - RISK))}
    assert_refused(init, files, ["t.csv"], "--numbers label_probability")


def test_a_rank_comes_lowest_first(init):
    files = {"t.csv": table(qid=np.repeat(range(20), 3), doc=IDS[:60], rel=[1, 0, 0] * 20, rank=[1, 2, 3] * 20)}
    assert init(files, "t.csv")[0] == 0
    assert written()["predictions"] == {"ranks": "rank"}


def test_two_truths_are_asked_about(init):
    files = {"t.csv": table(label=(RISK > 0.5).astype(int), groundtruth=CHURNED, prob=RISK)}
    assert_refused(init, files, ["t.csv"], "'label'", "'groundtruth'", "--label")


@pytest.mark.parametrize(
    ("outputs", "phrase"),
    [
        ({"probability": 1 - RISK}, "wrong way round"),
        ({"prediction": 0}, "constant"),
        ({"probability": 0.3}, "constant"),
        ({"probability": RANDOM.permutation(RISK)}, "Nothing was written"),
    ],
    ids=["inverted", "always no", "one probability", "shuffled"],
)
def test_a_useless_model_is_refused(init, outputs, phrase):
    assert_refused(init, {"t.csv": table(id=IDS, label=CHURNED, **outputs)}, ["t.csv"], phrase)


@pytest.mark.parametrize("runs", [1, 3])
def test_a_baseline_brings_gates_that_allow_for_noise(init, runs):
    noisy = [np.clip(RISK + np.random.default_rng(run).normal(0, 0.02, 400), 0, 1) for run in range(runs)]
    old = {f"seed{run}.csv": table(id=IDS, probability=own) for run, own in enumerate(noisy)}
    files = {"t.csv": table(id=IDS, label=CHURNED), "new.csv": table(id=IDS, probability=RISK)} | old
    code, output = init(files, "t.csv", "--predictions=new.csv", "--baseline", *old)
    assert code == 0, output
    assert written()["baseline"] == ({"runs": list(old)} if runs > 1 else "seed0.csv")
    Path("new.csv").write_text(table(id=IDS, probability=np.r_[RISK[:250], 1 - RISK[250:]]))
    assert "roc_auc-no-drop" in [check.name for check in evaluate("t.eval.yaml").checks if check.outcome == "failed"]


def test_answers_to_questions_are_generation(init):
    cities = ["Oslo", "La Paz", "Addis Ababa", "Hanoi"]
    records = [{"question": f"Where is gate {n}?", "answers": [c], "prediction": c[:8]} for n, c in enumerate(cities)]
    assert init({"t.jsonl": "\n".join(map(json.dumps, records))}, "t.jsonl")[0] == 0
    assert (written()["task"], written()["dataset"]["label"]) == ("generation", "answers")


def test_spans_are_tagging(init):
    spans = [[{"start": 0, "end": 4, "label": "LOC"}], [{"start": 3, "end": 6, "label": "PER"}]]
    records = [{"text": "Oslo is far", "entities": own, "prediction": own} for own in spans]
    assert init({"t.jsonl": "\n".join(map(json.dumps, records))}, "t.jsonl")[0] == 0
    assert written()["task"] == "tagging"


def test_statsforecasts_tables_are_a_forecast(init):
    days = pd.date_range("2025-01-01", periods=40)
    sales = pd.DataFrame({"unique_id": np.repeat(["tea", "jam"], 40), "ds": [*days, *days], "y": RISK[:80] * 50})
    test = sales[sales.ds > days[32]]
    forecasts = test.drop(columns="y").assign(**{"ETS": test.y + 1, "ETS-lo-80": test.y - 2, "ETS-hi-80": test.y + 4})
    frames = {"t.csv": test, "past.csv": sales.drop(test.index), "f.csv": forecasts}
    files = {name: frame.to_csv(index=False) for name, frame in frames.items()}
    code, output = init(files, "t.csv", "--train=past.csv", "--predictions=f.csv")
    assert code == 0, output
    spec = written()
    assert spec["predictions"] == {
        "path": "f.csv",
        "label": "ETS",
        "quantiles": {"0.1": "ETS-lo-80", "0.9": "ETS-hi-80"},
    }
    assert [gate["metric"] for gate in spec["gates"]] == ["mase", "wape", "examples"]


def test_folders_of_masks_are_segmentation(init):
    def png(columns):
        Image.fromarray((np.arange(64).reshape(8, 8) % 8 < columns).astype(np.uint8)).save(file := io.BytesIO(), "PNG")
        return file.getvalue()

    files = {f"{folder}/scan_{n}.png": png(n + more) for n in (2, 3) for folder, more in (("t", 0), ("out", 1))}
    code, output = init(files, "t", "--predictions=out")
    assert code == 0, output
    assert written()["task"] == "segmentation"


@pytest.mark.parametrize("box", [{}, {"bbox": [1, 1, 6, 6]}], ids=["masks alone", "masks and boxes"])
def test_masks_are_judged_or_asked_about(init, box):
    shape = {"image_id": 1, "category_id": 1, "segmentation": [[1, 1, 7, 1, 7, 7, 1, 7]]}
    truth = {
        "images": [{"id": 1, "width": 9, "height": 9}],
        "categories": [{"id": 1, "name": "cell"}],
        "annotations": [shape | {"bbox": [1, 1, 6, 6], "area": 36}],
    }
    files = {"t.json": json.dumps(truth), "found.json": json.dumps([shape | box | {"score": 0.9}])}
    arguments = ["t.json", "--format=coco", "--predictions=found.json"]
    if box:
        assert_refused(init, files, arguments, "--iou-type")
    assert init(files, *arguments, *["--iou-type=segm"] * bool(box))[0] == 0
    assert written()["options"] == {"iou_type": "segm"}


@pytest.mark.parametrize(
    ("names", "expected"),
    [
        (["predict", "p0", "p1"], {"label": "predict", "probabilities": "p*"}),
        ([".pred_class", ".pred_0", ".pred_1"], {"label": ".pred_class", "probabilities": ".pred_*"}),
    ],
    ids=["H2O", "tidymodels"],
)
def test_a_tools_own_headers(init, names, expected):
    columns = dict(zip(names, [(RISK > 0.5).astype(int), 1 - RISK, RISK], strict=True))
    assert init({"t.csv": table(label=CHURNED, **columns)}, "t.csv")[0] == 0
    assert written()["predictions"] == expected


def test_a_score_that_is_no_output_is_asked_about(init):
    files = {"t.csv": table(label=CHURNED, score=np.arange(400) % 7 * 99, prediction=(RISK > 0.5).astype(int))}
    assert_refused(init, files, ["t.csv"], "--prediction", "chance")


def test_lists_of_retrieved_documents_are_a_ranking(init):
    records = [{"id": key, "relevant": [f"doc-{key}"], "retrieved": ["doc-0", f"doc-{key}"]} for key in IDS[:9]]
    assert init({"t.jsonl": "\n".join(map(json.dumps, records))}, "t.jsonl")[0] == 0
    assert written()["task"] == "ranking"


def test_one_answer_to_every_question_is_refused(init):
    files = {"t.csv": table(answer=[f"at gate {n}" for n in range(30)], prediction="I do not know")}
    assert_refused(init, files, ["t.csv"], "constant")


def test_blank_masks_are_refused(init):
    maps = {"t/a.npy": np.eye(6, dtype=int), "out/a.npy": np.zeros((6, 6), int)}
    files = {name: saved(np.save, pixels) for name, pixels in maps.items()}
    assert_refused(init, files, ["t", "--format=label-maps", "--predictions=out"], "constant")
