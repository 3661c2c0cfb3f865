"""Sizes count detections."""

import contextlib
import io
import json
from importlib import import_module

import numpy as np

from benchmarks.harness import Case, Gate, Process, overall
from pytest_modeleval import evaluate, score

TWELVE = ["map", "map@0.5", "map@0.75", "map_small", "map_medium", "map_large"]
TWELVE += ["mar@1", "mar@10", "mar@100", "mar_small", "mar_medium", "mar_large"]
SPEC = """
task: detection
dataset: {splits: {test: {path: truth.json, format: coco}}}
predictions: {path: found.json, format: coco}
gates: [{metric: map, min: 0.01}]
"""
SCRIPT = """
import json
from {0} import COCO, COCOeval
truth = COCO("truth.json")
evaluation = COCOeval(truth, truth.loadRes("found.json"), "bbox")
evaluation.evaluate(); evaluation.accumulate(); evaluation.summarize()
print(json.dumps({{name: value for name, value in zip({1}, map(float, evaluation.stats)) if value >= 0}}))
"""
FAST, USUAL = "ultrafast-pycocotools", "pycocotools"
# Classes, and true boxes and detections per image.
LIKE_COCO, CROWDED, MANY_CLASSES = (80, 7, 100), (3, 200, 300), (1000, 12, 300)


def scenes(size, classes, true_each, found_each):
    """True boxes, and rows of image, x, y, width, height, score and class; three in ten are near a true box."""
    random, images = np.random.default_rng(0), max(size // found_each, 1)

    def boxes(count):
        sides = np.exp(random.uniform(2.3, 5.3, (count, 1))) * random.uniform(0.7, 1.3, (count, 2))
        return np.c_[random.uniform(0, 100 * np.sqrt(true_each) + 300, (count, 2)), sides]

    true, true_class = boxes(images * true_each).round(2), random.integers(1, classes + 1, images * true_each)
    image = np.repeat(np.arange(images), found_each)
    source, near = image * true_each + random.integers(0, true_each, len(image)), random.random(len(image)) < 0.3
    moved = true[source] + random.normal(0, 0.08, (len(image), 4)) * np.tile(true[source, 2:], 2)
    found = np.where(near[:, None], moved, boxes(len(image))).round(2)
    label = np.where(
        near | (random.random(len(image)) < 0.3), true_class[source], random.integers(1, classes + 1, len(image))
    )
    scores = (random.random(len(image)) ** np.where(near, 1, 4)).round(5)
    crowd = random.random(len(true)) < 0.01
    outline = random.uniform(0, 600, 48).round(2).tolist()
    annotations = [
        {"id": row + 1, "image_id": row // true_each + 1, "category_id": category, "bbox": box}
        | {"area": box[2] * box[3] * 0.75, "iscrowd": int(crowd[row]), "segmentation": [outline]}
        for row, (box, category) in enumerate(zip(true.tolist(), true_class.tolist(), strict=True))
    ]
    truth = {
        "images": [{"id": i, "file_name": f"a{i}.jpg", "width": 640, "height": 480} for i in range(1, images + 1)],
        "annotations": annotations,
        "categories": [{"id": index, "name": f"c{index}"} for index in range(1, classes + 1)],
    }
    return truth, np.c_[image + 1, found, scores, label]


def peer(name, truth, found):
    """The peer's twelve figures from paths, or from the truth as a dict and an array of detections."""
    modules = ["ultrafast_pycocotools"] * 2 if name == FAST else ["pycocotools.coco", "pycocotools.cocoeval"]

    def work():
        with contextlib.redirect_stdout(io.StringIO()):
            known = import_module(modules[0]).COCO(truth)
            evaluation = import_module(modules[1]).COCOeval(known, known.loadRes(found), "bbox")
            evaluation.evaluate()
            evaluation.accumulate()
            evaluation.summarize()
        return {name: value for name, value in zip(TWELVE, evaluation.stats, strict=False) if value >= 0}

    return work


def write(folder, size, shape):
    truth, rows = scenes(size, *shape)
    found = [{"image_id": int(r[0]), "category_id": int(r[6]), "bbox": r[1:5], "score": r[5]} for r in rows.tolist()]
    (folder / "truth.json").write_text(json.dumps(truth))
    (folder / "found.json").write_text(json.dumps(found))
    (folder / "case.eval.yaml").write_text(SPEC)


def from_files(shape, name):
    def prepare(folder, size):
        write(folder, size, shape)
        theirs = peer(name, str(folder / "truth.json"), str(folder / "found.json"))
        return {"ours": lambda: overall(evaluate(folder / "case.eval.yaml")), name: theirs}

    return prepare


def whole_process(folder, size):
    write(folder, size, LIKE_COCO)
    return {"ours": Gate(folder), FAST: Process(folder, "-c", SCRIPT.format("ultrafast_pycocotools", TWELVE))}


def from_arrays(shape):
    def prepare(_, size):
        truth, rows = scenes(size, *shape)
        keys = ("image_id", "category_id", "bbox", "area", "iscrowd")
        true = {key: np.array([box[key] for box in truth["annotations"]]) for key in keys}
        found = {"image_id": rows[:, 0].astype(int), "category_id": rows[:, 6].astype(int)}
        found |= {"bbox": rows[:, 1:5].copy(), "score": rows[:, 5].copy()}
        return {"ours": lambda: overall(score("detection", true, label=found)), FAST: peer(FAST, truth, rows)}

    return prepare


def from_folders(format_name):
    """No peer reads these folders, so the time stands alone."""

    def prepare(folder, size):
        truth, rows = scenes(size, *LIKE_COCO)
        true = np.array([[box["image_id"], *box["bbox"], 0, box["category_id"]] for box in truth["annotations"]])
        for name, boxes in (("truth", true), ("found", rows)):
            (folder / name).mkdir()
            corner, sides, scores = boxes[:, 1:3], boxes[:, 3:5], boxes[:, 5 : 5 + (name == "found")]
            voc, yolo = (scores, corner, corner + sides), ((corner + sides / 2) / 1000, sides / 1000, scores)
            lines = np.hstack([boxes[:, 6:], *(voc if format_name == "voc" else yolo)])
            for image, part in enumerate(np.split(lines, len(truth["images"]))):
                np.savetxt(folder / name / f"a{image}.txt", part, "%.6g")
        spec = SPEC.replace(".json", "").replace("coco", format_name)
        (folder / "case.eval.yaml").write_text(spec)
        return {"ours": lambda: overall(evaluate(folder / "case.eval.yaml"))}

    return prepare


CASES = [
    Case(
        "evaluate: COCO files, 80 classes", from_files(LIKE_COCO, FAST), (10_000, 500_000), headline=(10_000, 500_000)
    ),
    Case(
        "evaluate: COCO files, beside pycocotools", from_files(LIKE_COCO, USUAL), (10_000, 150_000), headline=(500_000,)
    ),
    Case("evaluate: COCO files, crowded images", from_files(CROWDED, FAST), (500_000,)),
    Case("evaluate: VOC text folders", from_folders("voc"), (500_000,)),
    Case("evaluate: YOLO folders", from_folders("yolo"), (500_000,)),
    Case("pytest: COCO files, 80 classes", whole_process, (10_000, 500_000)),
    Case("score: boxes, 80 classes", from_arrays(LIKE_COCO), (10_000, 1_000_000), headline=(500_000,)),
    Case("score: boxes, crowded images", from_arrays(CROWDED), (500_000,)),
    Case("score: boxes, 1,000 classes", from_arrays(MANY_CLASSES), (500_000,)),
]
