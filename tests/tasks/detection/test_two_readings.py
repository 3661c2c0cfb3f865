"""Where a number could name two images or two classes, the records decide or the spec is an error."""

import json

import pytest

from tests.support import assert_error

BOXES = [[10, 10, 20, 20], [50, 50, 30, 30], [5, 60, 25, 25]]
AS_SHARES = ["0.2 0.2 0.2 0.2", "0.65 0.65 0.3 0.3", "0.175 0.725 0.25 0.25"]
NAMES = ["cone", "sign", "bin"]
YOLO = "task: detection\ndataset: {splits: {test: {path: labels, format: yolo}}%s}\n"
START = "task: detection\ndataset: {splits: {test: {path: val.json, format: coco}}%s}\n"


def instances(file_names, ids=(0, 1, 2)):
    """Image i has one box, of category i + 1."""
    images = [
        {"id": key, "file_name": name, "width": 100, "height": 100} for key, name in zip(ids, file_names, strict=True)
    ]
    annotations = [{"image_id": key, "category_id": i + 1, "bbox": BOXES[i]} for i, key in enumerate(ids)]
    categories = [{"id": i + 1, "name": name} for i, name in enumerate(NAMES)]
    return json.dumps({"images": images, "annotations": annotations, "categories": categories})


def results(image_ids, file_names=None, first_category=1):
    records = [
        {"image_id": key, "category_id": i + first_category, "bbox": BOXES[i], "score": 0.9}
        for i, key in enumerate(image_ids)
    ]
    for record, name in zip(records, file_names or (), strict=False):
        record["file_name"] = name
    return json.dumps(records)


def test_a_number_that_is_an_id_and_a_stem(run_spec):
    pictures = ["0002.jpg", "0000.jpg", "0001.jpg"]
    spec = START % "" + "predictions: {path: found.json%s}"
    files = {"val.json": instances(pictures), "found.json": results([2, 0, 1])}
    assert_error(run_spec(spec % "", files), "found.json, record 1", "'0001.jpg'", "`match: id`")
    assert run_spec(spec % "", {"found.json": results([2, 0, 1], pictures)})["map"] == 1
    assert run_spec(spec % ", match: id", {"found.json": results([0, 1, 2])})["map"] == 1


def test_numbers_that_fit_only_one_way(run_spec):
    spec = START % "" + "predictions: found.json"
    files = {"val.json": instances(["000139.jpg", "000285.jpg", "000632.jpg"])}
    assert run_spec(spec, files | {"found.json": results([139, 285, 632])})["map"] == 1
    assert run_spec(spec, files | {"found.json": results([0, 1, 2])})["map"] == 1


def test_yolo_files_name_pictures_and_count_classes_from_zero(run_spec):
    files = {"val.json": instances(["2.jpg", "0.jpg", "1.jpg"])}
    files |= {"found/0.txt": f"1 {AS_SHARES[1]} 0.9\n", "found/1.txt": f"2 {AS_SHARES[2]} 0.9\n"}
    predictions = "predictions: {path: found, format: yolo}"
    assert_error(run_spec(START % "" + predictions, files), "'cone' as a category's id", "`dataset.classes`")
    result = run_spec(START % ", classes: [cone, sign, bin]" + predictions)
    assert [result["map", name] for name in NAMES] == [0, 1, 1]


def test_category_ids_from_one_beside_yolo_labels(run_spec):
    spec = YOLO % "" + "predictions: {path: found.json, format: coco}"
    box = {"image_id": "frame_0007", "bbox": [0.1, 0.1, 0.2, 0.2], "score": 0.9}
    files = {"labels/frame_0007.txt": f"0 {AS_SHARES[0]}\n"}
    assert_error(run_spec(spec, files | {"found.json": json.dumps([box | {"category_id": 1}])}), "count from 1")
    assert run_spec(spec, {"found.json": json.dumps([box | {"category_id": 0}])})["map"] == 1


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("data.yaml", "train: train/images\nnc: 2\nnames: ['cone', 'sign']\n"),
        ("data.yml", "path: ../roads  # the root\nnames:\n  1: sign\n  0: cone\ndownload: |\n  import os\n"),
        ("config.json", '{"hidden_size": 256, "id2label": {"0": "cone", "1": "sign"}}'),
    ],
)
def test_classes_from_a_configuration(run_spec, name, text):
    spec = YOLO % f", classes: {name}" + "predictions: found"
    files = {
        "labels/a.txt": f"0 {AS_SHARES[0]}\n1 {AS_SHARES[1]}\n",
        "found/a.txt": f"0 {AS_SHARES[0]} 0.9\n",
        name: text,
    }
    result = run_spec(spec, files)
    assert (result["map", "cone"], result["map", "sign"]) == (1, 0)
    assert_error(run_spec(spec, {name: '{"nc": 2, "val": "images"}'}), "no list of class names")


@pytest.mark.parametrize("ids", [("val_b", "val_a"), ("val_a", "val_b")])
def test_ties_go_by_text_ids_in_any_order(run_spec, ids):
    box = {"category_id": 1, "bbox": BOXES[0]}
    truth = {"images": [{"id": key} for key in ids], "annotations": [box | {"image_id": "val_b"}]}
    truth["categories"] = [{"id": 1, "name": "cone"}]
    files = {
        "val.json": json.dumps(truth),
        "found.json": json.dumps([box | {"image_id": key, "score": 0.5} for key in ids]),
    }
    assert run_spec(START % "" + "predictions: found.json", files)["map"] == pytest.approx(0.5)
