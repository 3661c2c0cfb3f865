"""Detection's numbers against pycocotools, a plain loop and worked examples."""

import json

import numpy as np
import pytest
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval

from pytest_modeleval import evaluate, score
from pytest_modeleval.tasks.detection import boxes as pairing

TWELVE = ["map", "map@0.5", "map@0.75", "map_small", "map_medium", "map_large"]
TWELVE += ["mar@1", "mar@10", "mar@100", "mar_small", "mar_medium", "mar_large"]
VOC = ["map_voc07", "map_voc12", "map_integral"]


def generated(seed, images, boxes, classes, digits=1):
    """Boxes on a coarse grid and rounded scores, so that IoUs, areas and scores all tie."""
    random = np.random.default_rng(seed)
    ids = random.permutation(3 * images)[:images].tolist()
    truth, found = [], []
    for image in ids:
        for _ in range(random.integers(boxes + 1)):
            box = np.r_[random.integers(0, 4 + boxes, 2) * 8, random.choice([16, 32, 40, 96, 120], 2)]
            shared = {"image_id": image, "category_id": int(random.integers(classes)) * 2 + 1}
            area = float(box[2] * box[3] * random.choice([1, 0.6]))
            crowd = int(random.random() < 0.15)
            truth.append(shared | {"id": len(truth) + 1, "bbox": box.tolist(), "area": area, "iscrowd": crowd})
            for _ in range(random.integers(5)):
                moved = box + random.choice([-8, -4, 0, 0, 0, 4, 8], 4)
                found.append(shared | {"bbox": moved.tolist(), "score": round(random.random(), digits)})
    categories = [{"id": 2 * index + 1, "name": f"c{index}"} for index in range(classes + 1)]
    random.shuffle(found)
    return {"images": [{"id": image} for image in ids], "annotations": truth, "categories": categories}, found


def from_files(folder, truth, found, **more):
    (folder / "truth.json").write_text(json.dumps(truth))
    (folder / "found.json").write_text(json.dumps(found))
    split, predictions = ({"path": str(folder / name), "format": "coco"} for name in ("truth.json", "found.json"))
    result = evaluate({"task": "detection", "dataset": {"splits": {"test": split}}, "predictions": predictions} | more)
    assert result.outcome == "passed", [check.message for check in result.checks]
    return {(row.metric, row.class_name): row.value for row in result.metrics}


def reference(folder, **parameters):
    truth = COCO(folder / "truth.json")
    evaluation = COCOeval(truth, truth.loadRes(str(folder / "found.json")), "bbox")
    vars(evaluation.params).update(parameters)
    evaluation.evaluate()
    evaluation.accumulate()
    return evaluation


def mean(values):
    return pytest.approx(values[values > -1].mean(), abs=1e-12) if (values > -1).any() else None


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize(("images", "boxes", "classes"), [(3, 4, 2), (40, 6, 3), (3, 90, 1)])
def test_the_twelve_figures_equal_pycocotools(tmp_path, monkeypatch, seed, images, boxes, classes):
    monkeypatch.setattr(pairing, "_PAIRS_AT_ONCE", 200)
    ours = from_files(tmp_path, *generated(seed, images, boxes, classes))
    theirs = reference(tmp_path)
    theirs.summarize()
    assert [ours[name, None] for name in TWELVE] == [mean(np.array([value])) for value in theirs.stats]
    for index in range(classes + 1):
        assert ours["map", f"c{index}"] == mean(theirs.eval["precision"][:, :, index, 0, 2])
        assert ours["mar_medium", f"c{index}"] == mean(theirs.eval["recall"][:, index, 2, 2])


def test_other_thresholds_and_limits_equal_pycocotools(tmp_path):
    ours = from_files(tmp_path, *generated(5, 6, 20, 1), options={"max_detections": [1, 7]}, metrics=["map@0.3"])
    assert ours["map@0.3", None] == mean(reference(tmp_path, iouThrs=[0.3], maxDets=[7]).eval["precision"][..., 0, 0])
    recall = reference(tmp_path, maxDets=[7, 100]).eval["recall"]
    assert [ours["mar@7", None], ours["mar@100", None]] == [mean(recall[..., 0, 0]), mean(recall[..., 0, 1])]


def test_the_order_of_images_does_not_matter_even_with_ties(tmp_path):
    truth, found = generated(0, 30, 5, 2)
    expected = from_files(tmp_path, truth, found, metrics=VOC)
    truth["images"].reverse()
    for records in (truth["annotations"], found):
        records.sort(key=lambda record: -record["image_id"])
    assert from_files(tmp_path, truth, found, metrics=VOC) == expected


def test_scaling_and_moving_all_boxes_changes_no_iou(tmp_path):
    truth, found = generated(1, 10, 8, 2)
    expected = from_files(tmp_path, truth, found, metrics=VOC)
    for record in (*truth["annotations"], *found):
        record["bbox"] = (np.array(record["bbox"]) * 4 + [-300, 17, 0, 0]).tolist()
    scaled = from_files(tmp_path, truth, found, metrics=VOC)
    assert all(scaled[name, None] == expected[name, None] for name in ("map", "mar@10", *VOC))


def per_image(truth, found):
    def arrays(records, image, third, key):
        own = [record for record in records if record["image_id"] == image["id"]]
        boxes = np.array([record["bbox"] for record in own], float).reshape(-1, 4)
        boxes[:, 2:] += boxes[:, :2]
        return {"boxes": boxes, "labels": np.array([r["category_id"] for r in own], int), third: [r[key] for r in own]}

    true = [arrays(truth["annotations"], image, "difficult", "iscrowd") for image in truth["images"]]
    return true, [arrays(found, image, "scores", "score") for image in truth["images"]]


def voc_by_loop(true, found, threshold):
    ranked = sorted((-s, i, j) for i, image in enumerate(found) for j, s in enumerate(image["scores"]))
    taken, hits = set(), []
    for _, image, index in ranked:
        box, others = found[image]["boxes"][index], true[image]["boxes"]
        shared = np.maximum(np.minimum(box[2:], others[:, 2:]) - np.maximum(box[:2], others[:, :2]), 0).prod(1)
        iou = shared / ((box[2:] - box[:2]).prod() + (others[:, 2:] - others[:, :2]).prod(1) - shared)
        if iou.max() < threshold:
            hits.append(False)
        elif not true[image]["difficult"][iou.argmax()]:
            hits.append((image, iou.argmax()) not in taken)
            taken.add((image, iou.argmax()))
    wanted, found_so_far = sum(image["difficult"].count(0) for image in true), np.cumsum(hits)
    precision = found_so_far / np.arange(1, len(hits) + 1)
    eleven = np.mean([precision[10 * found_so_far >= level * wanted].max(initial=0) for level in range(11)])
    envelope = np.maximum.accumulate(precision[::-1])[::-1]
    return [eleven, envelope[hits].sum() / wanted, precision[hits].sum() / wanted]


@pytest.mark.parametrize(("seed", "boxes", "threshold"), [(0, 5, 0.5), (1, 60, 0.5), (2, 60, 0.75), (3, 9, 0.25)])
def test_voc_metrics_equal_a_plain_loop(seed, boxes, threshold):
    true, found = per_image(*generated(seed, 8, boxes, 1, digits=12))
    names = [f"{name}@{threshold}" for name in VOC]
    result = score("detection", true, label=found, metrics=names)
    expected = [*voc_by_loop(true, found, threshold)[:2], voc_by_loop(true, found, threshold + 1e-12)[2]]
    assert [result[name] for name in names] == pytest.approx(expected)


@pytest.mark.parametrize("weight", [0.1, 1 / 3, 7e-9, 3e8])
def test_equal_weights_of_any_size_change_nothing(weight):
    true, found = per_image(*generated(2, 60, 6, 3))
    plain, weighted = (
        score("detection", true, label=found, metrics=TWELVE + VOC, weight=weights) for weights in (None, [weight] * 60)
    )
    assert [row.value for row in weighted.metrics] == pytest.approx([row.value for row in plain.metrics], abs=1e-12)


A, B, C, HALF = [0, 0, 10, 10], [20, 20, 30, 30], [40, 40, 50, 50], [0, 0, 10, 5]


@pytest.mark.parametrize(
    ("flag", "options", "metric", "first_class"),
    [
        ("difficult", {}, "map_voc07", 37 / 44),
        ("difficult", {}, "map_integral", 0.7),
        ("difficult", {"count_difficult": True}, "map_integral", 11 / 15),
        ("iscrowd", {}, "map@0.5", 0.834158),
    ],
)
def test_the_worked_example_where_an_undetected_class_scores_zero(flag, options, metric, first_class):
    truth = {"image": [0, 0, 0, 1, 1], "label": [1, 1, 1, 1, 2], "box": [A, B, C, A, B], flag: [0, 0, 1, 0, 0]}
    found = {"image": [0, 0, 0, 1, 0, 1], "label": [1] * 6, "box": [A, A, C, HALF, B, A]}
    options = options | {"box_format": "xyxy"}
    result = score(
        "detection", truth, label=found, scores=[0.9, 0.8, 0.7, 0.6, 0.5, 0.4], metrics=metric, options=options
    )
    assert result[metric] == pytest.approx(first_class / 2, abs=1e-6)


def test_a_recall_of_exactly_seven_tenths_reaches_that_level():
    found = [{"boxes": [A] * hit, "labels": [1] * hit, "scores": [0.5] * hit} for hit in [1] * 7 + [0] * 3]
    result = score("detection", [{"boxes": [A], "labels": [1]}] * 10, label=found, metrics="map_voc07")
    assert result["map_voc07"] == pytest.approx(8 / 11)


def test_an_image_without_detections_counts():
    found = [{"boxes": [A], "labels": [1], "scores": [0.5]}, {"boxes": [], "labels": [], "scores": []}]
    assert score("detection", [{"boxes": [A], "labels": [1]}] * 2, label=found)["map"] == pytest.approx(51 / 101)


def test_detections_of_a_class_without_truth_are_reported():
    found = [{"boxes": [A, A], "labels": [1, 2], "scores": [0.6, 0.9]}]
    result = score("detection", [{"boxes": [A], "labels": [1]}], label=found, options={"max_detections": 300})
    assert (result["map"], result["mar@300"]) == (1, 1)
    assert "1 detection of classes with no true box, unscored: 2" in result.notes[0]
