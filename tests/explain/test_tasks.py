"""What the examples of each task show, and that each task's failures are explained."""

import numpy as np
import pytest

from pytest_modeleval.core.figures import Difference
from tests.explain.support import examples_of, found, judged

COUNT = 400
SITES = np.resize(["Oslo", "Lagos", "Lima", "Pune"], COUNT)
IN_LIMA = SITES == "Lima"


def explained(task, metric, test, new, old, batch_rows=None, **keys):
    spec = {
        "task": task,
        "dataset": {"splits": {"test": {"data": test}}},
        "predictions": {"data": new},
        "baseline": {"data": old},
        "gates": [{"metric": metric, "max_regression": 0, **keys}],
    }
    result = judged(spec, batch_rows=batch_rows)
    assert found(result) == [{"site": "Lima"}]
    assert {row["site"] for row in examples_of(result)} == {"Lima"}
    return examples_of(result)[0]


def in_lima(there, elsewhere):
    return [there if is_there else elsewhere for is_there in IN_LIMA]


@pytest.mark.parametrize("metric", ["rmse", "r2", "bias", "median_absolute_error", "spearman"])
def test_regression_lists_the_largest_errors(metric):
    random = np.random.default_rng(0)
    price = random.normal(300, 40, COUNT)
    old = price + random.normal(1, 5, COUNT)
    new = old + IN_LIMA * random.uniform(40, 80, COUNT)
    worst = explained("regression", metric, {"label": price, "site": SITES}, {"prediction": new}, {"prediction": old})
    assert worst["candidate"] - worst["truth"] > 40


@pytest.mark.parametrize("metric", ["mean(latency)", "p95(latency)"])
def test_an_aggregate_lists_its_column(metric):
    old = np.random.default_rng(0).uniform(100, 200, COUNT)
    new = old + IN_LIMA * 150
    worst = explained("values", metric, {"site": SITES}, {"latency": new}, {"latency": old}, better="lower")
    assert worst["latency"] == pytest.approx(worst["baseline's latency"] + 150)


def test_multilabel_lists_the_labels():
    truth = [["jazz", "live"], ["folk"], ["jazz"], ["live"], ["folk", "live"]] * (COUNT // 5)
    new = [[] if is_there else labels for labels, is_there in zip(truth, IN_LIMA, strict=True)]
    worst = explained(
        "multilabel", "f1_micro", {"label": truth, "site": SITES}, {"prediction": new}, {"prediction": truth}
    )
    assert (worst["candidate"], worst["baseline"]) == ("", worst["truth"])


@pytest.mark.parametrize("batch_rows", [None, 150])
def test_tagging_marks_the_tags_among_the_words(batch_rows):
    tags = ["B-PER", "O", "B-LOC"]
    test = {
        "tokens": [["Ada", "left", "Paris"]] * COUNT,
        "label": [tags] * COUNT,
        "site": SITES,
        "a": SITES == "",
        "b": SITES == "",
        "c": SITES == "",
    }
    new = {"prediction": in_lima(["B-PER", "O", "B-PER"], tags)}
    worst = explained("tagging", "f1_micro", test, new, {"prediction": [tags] * COUNT}, batch_rows)
    assert worst["candidate"] == Difference([("Ada", "Ada"), ("left", "left"), ("Paris", "Paris"), ("B-LOC", "B-PER")])


def test_transcription_marks_the_words():
    said = ["turn it off"] * COUNT
    new = {"prediction": in_lima("turn it on", "turn it off")}
    worst = explained("transcription", "wer", {"label": said, "site": SITES}, new, {"prediction": said})
    assert worst["candidate"].pairs[-1] == ("off", "on")
    assert (worst["wer"], worst["baseline's wer"]) == (pytest.approx(1 / 3), 0)


@pytest.mark.parametrize("batch_rows", [None, 500])
def test_ranking_lists_the_documents_that_moved(batch_rows):
    pairs = {
        "query": np.repeat([f"q{n}" for n in range(COUNT)], 3),
        "id": np.resize(["faq", "blog", "shop"], 3 * COUNT),
    }
    test = pairs | {
        "label": np.resize([1, 0, 0], 3 * COUNT),
        "site": SITES.repeat(3),
        "length": np.arange(3 * COUNT) % 7,
    }
    new = pairs | {"prediction": np.ravel(in_lima([1, 2, 2], [3, 2, 1]))}
    worst = explained("ranking", "mrr", test, new, pairs | {"prediction": np.resize([3, 2, 1], 3 * COUNT)}, batch_rows)
    assert worst["relevant documents that moved"] == "faq: 1 → 3"
    assert (worst["mrr"], worst["baseline's mrr"]) == (pytest.approx(1 / 3), 1)


@pytest.mark.parametrize("batch_rows", [None, 150])
def test_detection_lists_the_file_and_its_missed_and_false_boxes(batch_rows):
    boxes = [[10, 10, 50, 50], [100, 100, 140, 160]]
    images = {"image_id": np.arange(COUNT), "labels": [["car", "car"]] * COUNT}
    test = images | {"boxes": [boxes] * COUNT, "site": SITES, "file_name": [f"cam/{n:04}.jpg" for n in range(COUNT)]}
    old = images | {"boxes": [boxes] * COUNT, "scores": [[0.8, 0.9]] * COUNT}
    new = old | {"boxes": in_lima([boxes[0], [200, 5, 230, 45]], boxes)}
    worst = explained("detection", "map", test, new, old, batch_rows)
    assert worst["file_name"] == "cam/0002.jpg"
    assert (worst["missed"], worst["false"]) == ("car [100 100 140 160]", "car 0.9 [200 5 230 45]")
    assert worst["baseline"] == "0 missed, 0 false"
