"""Masks and poses beside pycocotools, on generated shapes."""

import contextlib
import copy
import io
import json

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pycocotools import mask as reference
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval

from pytest_modeleval import InputError, evaluate, score
from pytest_modeleval.tasks.detection import mask_codes
from tests.support import assert_error, check

pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning:pycocotools")
NAMES = {
    "segm": "map map@0.5 map@0.75 map_small map_medium map_large mar@1 mar@10 mar@100 mar_small mar_medium mar_large",
    "keypoints": "map map@0.5 map@0.75 map_medium map_large mar@20 - - mar_medium mar_large",
}
seeds = given(seed=st.integers(0, 2**32))
coordinates = st.integers(-80, 400).map(lambda tenths: tenths / 10) | st.floats(-8, 40)
polygons = st.lists(st.tuples(coordinates, coordinates), min_size=3, max_size=7)


def painted(masks, row, height, width):
    flat = np.zeros(height * width, np.uint8)
    for start, end in masks.runs[masks.first[row] :][: masks.count[row]]:
        flat[start:end] += 1
    return flat.reshape(width, height).T


@settings(max_examples=10 * settings().max_examples)
@given(
    st.lists(st.lists(polygons, min_size=1, max_size=3), min_size=1, max_size=3), st.integers(1, 30), st.integers(1, 30)
)
def test_polygons_cover_the_pixels_that_pycocotools_gives(objects, height, width):
    parts = [part for own in objects for part in own]
    counts = (np.array(list(map(len, lists))) for lists in (parts, objects))
    masks = mask_codes.from_polygons(
        np.concatenate(parts, dtype=float), *counts, np.tile([height, width], (len(objects), 1))
    )
    shapes = masks.shape(np.full(len(objects), height))
    for row, own in enumerate(objects):
        expected = reference.merge(reference.frPyObjects([np.ravel(part).tolist() for part in own], height, width))
        assert np.array_equal(painted(masks, row, height, width), reference.decode(expected))
        left, top, across, down = reference.toBbox(expected)
        assert shapes[:, row].tolist() == [left, top, left + across, top + down, reference.area(expected)]


@seeds
def test_both_kinds_of_run_lengths(seed):
    random = np.random.default_rng(seed)
    height, width = random.integers(1, 300, 2)
    bitmaps = [random.random((height, width)) < share for share in random.choice([0, 1e-4, 0.01, 0.5, 0.999, 1], 5)]
    pixels = np.full(5, height * width)
    texts = [encoded(bitmap)["counts"] for bitmap in bitmaps]
    lists = list(map(mask_codes.lengths_of, bitmaps))
    for masks in (mask_codes.from_texts(texts, pixels), mask_codes.from_lists(lists, pixels)):
        assert all(np.array_equal(painted(masks, row, height, width), own) for row, own in enumerate(bitmaps))


def encoded(bitmap):
    mask = reference.encode(np.asfortranarray(bitmap, np.uint8))
    return {"size": list(map(int, mask["size"])), "counts": mask["counts"].decode()}


def with_mask(random, near, size, is_truth):
    """A star around a centre and a radius, in any of the three encodings."""
    angles = np.sort(random.uniform(0, 2 * np.pi, 14))
    points = near[:2] + near[2] * random.uniform(0.8, 1, (14, 1)) * np.c_[np.cos(angles), np.sin(angles)]
    parts = [points.round(2).ravel().tolist(), (points / 2 + 9).ravel().tolist()][: random.integers(1, 3)]
    bitmap = reference.decode(reference.merge(reference.frPyObjects(parts, *size)))
    plain = {"size": size, "counts": mask_codes.lengths_of(bitmap > 0).tolist()}
    if not is_truth:
        return {"segmentation": encoded(bitmap)}
    return {"segmentation": [parts, encoded(bitmap), plain][random.integers(3)], "area": int(bitmap.sum())}


def with_pose(random, near, _, is_truth):
    skeleton = np.random.default_rng(0).uniform(-1, 1, (17, 2))
    points = near[:2] + near[2] * (skeleton + random.normal(0, random.choice([0.01, 0.1]), (17, 2)))
    if not is_truth:
        return {"keypoints": np.c_[points, random.random(17)].ravel().tolist()}
    visibility = random.integers(0, 3, 17) * (random.random() < 0.8)
    rows = np.c_[points, visibility] * (visibility > 0)[:, None]
    box = {"bbox": [*(near[:2] - near[2]), 2 * near[2], 2 * near[2]], "area": 3 * near[2] ** 2}
    return {"keypoints": rows.ravel().tolist(), "num_keypoints": int(np.count_nonzero(visibility)), **box}


def scenes(seed, iou_type, count=4):
    random = np.random.default_rng(seed)
    draw = with_mask if iou_type == "segm" else with_pose
    images, annotations, found = [], [], []
    for image in range(1, count + 1):
        size = random.integers(100, 180, 2).tolist()
        images.append({"id": image, "height": size[0], "width": size[1]})
        for _ in range(random.integers(image == 1, 7)):
            near = np.append(random.uniform(20, 100, 2), random.choice([12, 30, 70]))
            own = {"image_id": image, "category_id": int(random.integers(1, 3))}
            marks = {"id": len(annotations) + 1, "iscrowd": int(len(annotations) > 0 and random.random() < 0.15)}
            annotations.append(own | marks | draw(random, near, size, True))
            for _ in range(random.choice([0, 1, 2, 24], p=[0.2, 0.4, 0.3, 0.1]) or not found):
                moved = near + random.normal(0, near[2] / 20, 3)
                found.append(own | {"score": round(random.random(), 1)} | draw(random, moved, size, False))
    categories = [{"id": 1, "name": "adult"}, {"id": 2, "name": "child"}]
    return {"images": images, "annotations": annotations, "categories": categories}, found


def by_pycocotools(truth, found, iou_type, sigmas=None):
    with contextlib.redirect_stdout(io.StringIO()):
        known = COCO()
        known.dataset = copy.deepcopy(truth)
        known.createIndex()
        evaluation = COCOeval(known, known.loadRes(copy.deepcopy(found)), iou_type)
        if sigmas:
            evaluation.params.kpt_oks_sigmas = np.array(sigmas)
        evaluation.evaluate()
        evaluation.accumulate()
        evaluation.summarize()
    named = zip(NAMES[iou_type].split(), evaluation.stats, strict=True)
    return pytest.approx({name: value for name, value in named if name != "-" and value >= 0}, abs=1e-9)


def overall(result):
    assert result.outcome != "error", result
    return {row.metric: row.value for row in result.metrics if not row.scope and row.value is not None}


def spec_of(folder, truth, found, **options):
    (folder / "truth.json").write_text(json.dumps(truth))
    (folder / "found.json").write_text(json.dumps(found))
    dataset = {"splits": {"test": {"path": str(folder / "truth.json"), "format": "coco"}}}
    return {"task": "detection", "dataset": dataset, "predictions": str(folder / "found.json"), "options": options}


@pytest.mark.parametrize("iou_type", NAMES)
@seeds
def test_the_figures_are_those_of_pycocotools(tmp_path, iou_type, seed):
    truth, found = scenes(seed, iou_type)
    options = {}
    if iou_type == "keypoints" and seed % 2:
        options["sigmas"] = np.linspace(0.02, 0.2, 17).tolist()
        found = [record | {"bbox": [0, 0, 20 + index % 100, 70]} for index, record in enumerate(found)]
    result = evaluate(spec_of(tmp_path, truth, found, iou_type=iou_type, **options))
    assert overall(result) == by_pycocotools(truth, found, iou_type, **options)
    assert f"`iou_type: {iou_type}`" in result.notes[0]


@pytest.mark.parametrize("iou_type", NAMES)
def test_batches_shards_filters_and_tables(tmp_path, iou_type):
    truth, found = scenes(5, iou_type, count=12)
    spec = spec_of(tmp_path, truth, found, iou_type=iou_type) | {"inspect": [{"show": "errors"}]}
    expected = by_pycocotools(truth, found, iou_type)
    whole = evaluate(spec)
    batched = evaluate(spec, batch_rows=20)
    assert overall(batched) == expected and batched.batches > 1 and batched.fingerprint == whole.fingerprint
    for index, part in enumerate([found[:9], [], found[9:]]):
        (tmp_path / f"part-{index}.json").write_text(json.dumps(part))
    assert overall(evaluate(spec | {"predictions": str(tmp_path / "part-*.json")})) == expected
    table = pd.DataFrame(found)
    table.to_parquet(tmp_path / "found.parquet")
    table.to_json(tmp_path / "found.jsonl", orient="records", lines=True)
    for name in ("found.parquet", "found.jsonl"):
        assert overall(evaluate(spec | {"predictions": str(tmp_path / name)}, batch_rows=50)) == expected
    spec["dataset"]["splits"]["test"]["where"] = {"id": {"not": [2, 3]}}
    kept = [
        [record for record in records if record["image_id"] not in (2, 3)] for records in (truth["annotations"], found)
    ]
    assert overall(evaluate(spec)) == by_pycocotools(truth | {"annotations": kept[0]}, kept[1], iou_type)


@pytest.mark.parametrize("iou_type", NAMES)
def test_a_failed_gate_names_the_slice_that_got_worse(tmp_path, iou_type):
    truth, found = scenes(1, iou_type, count=120)
    for image in truth["images"]:
        image["light"] = "day" if image["id"] % 3 else "night"
    (tmp_path / "former.json").write_text(json.dumps(found))
    found = [
        record if record["image_id"] % 3 else record | {"category_id": 3 - record["category_id"]} for record in found
    ]
    spec = spec_of(tmp_path, truth, found, iou_type=iou_type) | {"baseline": str(tmp_path / "former.json")}
    gate = {"metric": "mar_medium", "max_regression": 0.01, "fail_when": "significant"}
    result = evaluate(spec | {"gates": [gate], "explain": {"columns": ["light"]}})
    assert result.outcome == "failed" and "night" in check(result, "mar_medium").message
    assert any("missed" in figure.header for figure in result.figures if figure.kind == "listing")


def square(height=20, width=30, left=5):
    bitmap = np.zeros((height, width), bool)
    bitmap[5:15, left : left + 10] = True
    return bitmap


OBJECT = {"image_id": 1, "category_id": 1, "bbox": [5, 5, 10, 10]}
POSE = {"keypoints": [8, 8, 2] * 17, "area": 100}


def one_object(tmp_path, true=None, found=None, **options):
    annotation = OBJECT | POSE | {"id": 0, "segmentation": [[5, 5, 15, 5, 15, 15, 5, 15]]} | (true or {})
    truth = {"images": [{"id": 1, "height": 20, "width": 30}], "annotations": [annotation], "categories": [{"id": 1}]}
    record = OBJECT | POSE | {"score": 0.9, "segmentation": encoded(square())} | (found or {})
    return spec_of(tmp_path, truth, [{key: value for key, value in record.items() if value is not None}], **options)


def test_good_boxes_with_empty_masks(tmp_path):
    empty = {"segmentation": encoded(square() & False)}
    boxes = evaluate(one_object(tmp_path, found=empty))
    assert boxes["map"] == 1 and "boxes only, not the masks and keypoints" in boxes.notes[0]
    assert evaluate(one_object(tmp_path, found=empty, iou_type="segm"))["map"] == 0
    assert evaluate(one_object(tmp_path, iou_type="segm"))["map"] == 1


@pytest.mark.parametrize(
    ("true", "found", "iou_type", "phrases"),
    [
        ({"segmentation": [[1, 1, 3, 3]]}, {}, "segm", ["annotation 1", "fewer than three points"]),
        ({"segmentation": [1, 1, 3, 3, 1, 3]}, {}, "segm", ["annotation 1", "not a mask"]),
        ({"segmentation": [[1, 1, 3, 3, 1, "x"]]}, {}, "segm", ["annotation 1", "not a mask"]),
        ({"segmentation": [[1, 1, 3, 3, 1, 1e300]]}, {}, "segm", ["annotation 1", "finite numbers"]),
        ({"segmentation": []}, {}, "segm", ["truth.json has no `segmentation`"]),
        ({}, {"segmentation": None}, "segm", ["found.json has no `segmentation`"]),
        ({}, {"segmentation": encoded(square(30, 20))}, "segm", ["record 1", "30 high and 20 wide", "20 high"]),
        *(
            ({}, {"segmentation": {"size": [20, 30], "counts": counts}}, "segm", ["record 1", "do not add up"])
            for counts in ("", "5", "é", "hh", "hhhhhhhhhhhhhhhh0", [300, 200], [700, -100])
        ),
        ({}, {"segmentation": {"counts": "5"}}, "segm", ["record 1", "not a mask"]),
        ({}, {"bbox": None}, "bbox", ["has no boxes", "segm or keypoints"]),
        ({}, {"keypoints": [8, 8, 1] * 5}, "keypoints", ["record 1", "5 points", "`options.sigmas`"]),
        ({}, {"keypoints": [8, 8] * 17}, "keypoints", ["record 1", "not keypoints"]),
        ({}, {"keypoints": [8, None, 1] * 17}, "keypoints", ["record 1", "finite"]),
        ({"area": None}, {}, "keypoints", ["annotation 1", "no `area`"]),
    ],
)
def test_bad_outlines_name_their_record(tmp_path, true, found, iou_type, phrases):
    assert_error(evaluate(one_object(tmp_path, true, found, iou_type=iou_type)), *phrases)


@pytest.mark.parametrize(
    ("iou_type", "change"),
    [("segm", {"segmentation": [[5, 5, 15, 5, 15, 15, 5, 15, 9, 9]]}), ("keypoints", {"keypoints": [8, 9, 2] * 17})],
)
def test_the_fingerprint_covers_the_outlines(tmp_path, iou_type, change):
    first, second = (evaluate(one_object(tmp_path, true, iou_type=iou_type)).fingerprint for true in ({}, change))
    assert first != second


def test_score_takes_what_torchvision_returns():
    truth = [{"masks": np.stack([square(), square(left=18)]), "labels": [1, 2]}, {"masks": [square(40)], "labels": [1]}]
    found = [
        {"masks": np.stack([square(), square(left=19)])[:, None] * 0.8, "labels": [1, 2], "scores": [0.9, 0.8]},
        {"masks": np.zeros((0, 1, 40, 30)), "labels": [], "scores": []},
    ]
    result = score("detection", truth, label=found, options={"iou_type": "segm"})
    assert (result["map", "1"], result["map", "2"]) == pytest.approx((51 / 101, 0.7))
    found[0]["masks"] = found[0]["masks"] * 9 - 4
    with pytest.raises(InputError, match="logits"):
        score("detection", truth, label=found, options={"iou_type": "segm"})


def test_score_takes_any_skeleton():
    truth = [{"keypoints": np.array([[[10, 10, 2], [20, 20, 2], [0, 0, 0]]]), "labels": ["fly"], "area": [100]}]
    found = [{"keypoints": np.array([[[10, 10], [20, 22], [90, 90]]]), "labels": ["fly"], "scores": [0.5]}]
    # The OKS is (1 + exp(-4 / 8)) / 2 = 0.803.
    result = score("detection", truth, label=found, options={"iou_type": "keypoints", "sigmas": [0.1] * 3})
    assert result["map"] == pytest.approx(0.7)


@pytest.mark.parametrize("iou_type", NAMES)
def test_a_live_model_and_its_saved_outputs(tmp_path, iou_type):
    def model(batch):
        outlines = {"masks": square()[None, None] * 0.9, "keypoints": np.tile([8.0, 8, 1], (1, 17, 1))}
        return [{"labels": np.array([1]), "scores": np.array([0.9]), **outlines} for _ in batch["id"]]

    spec = one_object(tmp_path, iou_type=iou_type)
    result = evaluate(spec | {"predictions": {"call": model}})
    assert overall(result)["map"] == 1
    (saved,) = [sheet for sheet in result.sheets if sheet.file_name == "predictions.jsonl"]
    (tmp_path / "saved.jsonl").write_text("\n".join(line for (line,) in saved.rows()))
    assert '"counts"' in (tmp_path / "saved.jsonl").read_text()
    assert overall(evaluate(spec | {"predictions": str(tmp_path / "saved.jsonl")}))["map"] == 1
