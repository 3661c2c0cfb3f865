"""A data set and a validation run as Ultralytics lays them out."""

import io
import json

import pytest
from PIL import Image

from tests.support import assert_error

SPEC = """
task: detection
dataset:
  splits:
    test: {path: labels/val, format: yolo}
  classes: data.yaml
predictions: {path: runs/detect/val/predictions.json, format: coco}
"""
RESULTS = "runs/detect/val/predictions.json"


def picture(width, height, orientation=1):
    tags = Image.Exif()
    tags[274] = orientation
    Image.new("RGB", (width, height)).save(stream := io.BytesIO(), "JPEG", exif=tags)
    return stream.getvalue()


# The second picture is stored on its side, and is 100 wide as it is shown.
FILES = {
    "data.yaml": "path: .\nval: images/val\nnames:\n  0: cone\n  1: sign\n  2: bin\n",
    "labels/val/000042.txt": "0 0.25 0.5 0.1 0.2\n",
    "labels/val/road_7.txt": "1 0.5 0.25 0.2 0.1\n2 0.5 0.75 0.2 0.1\n",
    "images/val/000042.jpg": picture(200, 100),
    "images/val/road_7.jpg": picture(400, 100, orientation=6),
    "images/val/empty.jpg": picture(50, 50),
}
FOUND = [
    (42, "000042.jpg", [40, 40, 20, 20]),
    ("road_7", "road_7.jpg", [40, 80, 20, 40]),
    ("road_7", "road_7.jpg", [40, 280, 20, 40]),
]


def results(first, with_names, classes=(0, 1, 2)):
    records = [
        {"image_id": image, "category_id": index + first, "bbox": box, "score": 0.9}
        | ({"file_name": name} if with_names else {})
        for index, (image, name, box) in enumerate(FOUND)
        if index in classes
    ]
    return {RESULTS: json.dumps(records)}


@pytest.mark.parametrize(("first", "with_names"), [(0, False), (1, False), (1, True)], ids=["oldest", "older", "today"])
@pytest.mark.parametrize("batch_rows", [None, 1])
def test_predictions_json_of_each_release(run_spec, first, with_names, batch_rows):
    result = run_spec(SPEC, FILES | results(first, with_names), batch_rows=batch_rows)
    assert [result["map", name] for name in ("cone", "sign", "bin")] == [1, 1, 1]
    assert any("counting from 1" in note for note in result.notes) == first


def test_ids_that_fit_both_ways(run_spec):
    assert_error(run_spec(SPEC, FILES | results(1, False, (0, 1))), "count from 1", "`options.first_category`")
    assert run_spec(SPEC + "options: {first_category: 1}")["map"] == pytest.approx(2 / 3)
    assert run_spec(SPEC + "options: {first_category: 0}")["map"] == 0
    assert run_spec(SPEC, results(1, True, (0, 1)))["map"] == pytest.approx(2 / 3)
    assert_error(run_spec(SPEC + "options: {first_category: 1}", results(0, False)), "record 1", "Remove that option")


def test_a_picture_that_cannot_be_read(run_spec, tmp_path):
    files = FILES | results(1, True) | {"images/val/road_7.jpg": b"not a picture"}
    assert_error(run_spec(SPEC, files), "labels/val/road_7.txt", "not a picture")


def test_a_list_of_classes_beside_the_detections(run_spec):
    spec = "task: detection\ndataset: {splits: {test: {path: labels, format: yolo}}}\npredictions: found"
    files = {
        "labels/a.txt": "0 0.2 0.2 0.2 0.2\n",
        "found/a.txt": "0 0.2 0.2 0.2 0.2 0.9\n",
        "found/classes.txt": "sign\ncone\n",
    }
    assert run_spec(spec, files)["map", "0"] == 1
    assert run_spec(spec, {"labels/classes.txt": "cone\nsign\n"})["map", "cone"] == 0
    assert run_spec(spec, {"found/a.txt": "1 0.2 0.2 0.2 0.2 0.9\n"})["map", "cone"] == 1


def test_a_configuration_may_repeat_a_name(run_spec):
    files = FILES | results(1, True) | {"config.json": '{"id2label": {"0": "N/A", "1": "sign", "2": "N/A"}}'}
    assert run_spec(SPEC.replace("data.yaml", "config.json"), files)["map", "N/A (2)"] == 1
