"""Instance masks and poses from COCO files. Sizes count detections."""

import contextlib
import io
import json
from importlib import import_module

import numpy as np
from pycocotools import mask

from benchmarks.cases.detection import SPEC, TWELVE, scenes
from benchmarks.harness import Case, overall
from pytest_modeleval import evaluate

OF_POSES = ["map", "map@0.5", "map@0.75", "map_medium", "map_large", "mar@20", None, None, "mar_medium", "mar_large"]
MODULES = {
    "hotcoco": ("hotcoco", "hotcoco"),
    "ultrafast-pycocotools": ("ultrafast_pycocotools", "ultrafast_pycocotools"),
    "pycocotools": ("pycocotools.coco", "pycocotools.cocoeval"),
}
ANGLES = np.linspace(0, 2 * np.pi, 24, endpoint=False)
STAR = 0.5 + np.c_[np.cos(ANGLES), np.sin(ANGLES)] * (0.42 + 0.08 * np.cos(5 * ANGLES))[:, None]
SKELETON = np.random.default_rng(0).random((17, 2))


def within(box, points):
    return (box[:2] + points * box[2:]).round(2)


def masks(size):
    """As in COCO: 80 classes, and 7 polygons an image. The model gives 40 masks an image, in compressed runs."""
    truth, rows = scenes(size, 80, 7, 40)
    for annotation in truth["annotations"]:
        annotation["segmentation"] = [within(np.array(annotation["bbox"]), STAR).ravel().tolist()]
    for image in truth["images"]:
        image |= {"width": 640, "height": 600}
    coded = mask.frPyObjects([within(row[1:5], STAR).ravel().tolist() for row in rows], 600, 640)
    return truth, rows, [{"segmentation": {"size": [600, 640], "counts": own["counts"].decode()}} for own in coded]


def poses(size):
    truth, rows = scenes(size, 1, 3, 10)
    random = np.random.default_rng(0)
    for annotation in truth["annotations"]:
        visible = random.random((17, 1)) < random.choice([0, 0.8], p=[0.3, 0.7])
        points = np.c_[within(np.array(annotation["bbox"]), SKELETON), np.full(17, 2)] * visible
        annotation |= {"keypoints": points.astype(int).ravel().tolist(), "num_keypoints": int(visible.sum())}
    points = (np.c_[within(row[1:5], SKELETON), random.random(17).round(3)] for row in rows)
    return truth, rows, [{"keypoints": own.ravel().tolist()} for own in points]


def peer(name, folder, iou_type):
    def work():
        with contextlib.redirect_stdout(io.StringIO()):
            known = import_module(MODULES[name][0]).COCO(str(folder / "truth.json"))
            found = known.loadRes(str(folder / "found.json"))
            evaluation = import_module(MODULES[name][1]).COCOeval(known, found, iou_type)
            evaluation.evaluate()
            evaluation.accumulate()
            evaluation.summarize()
        named = zip(TWELVE if iou_type == "segm" else OF_POSES, evaluation.stats, strict=False)
        return {metric: value for metric, value in named if metric and value >= 0}

    return work


def from_files(draw, iou_type, names=MODULES):
    def prepare(folder, size):
        truth, rows, outlines = draw(size)
        found = [
            {"image_id": int(row[0]), "category_id": int(row[6]), "score": row[5]} | outline
            for row, outline in zip(rows.tolist(), outlines, strict=True)
        ]
        (folder / "truth.json").write_text(json.dumps(truth))
        (folder / "found.json").write_text(json.dumps(found))
        (folder / "case.eval.yaml").write_text(f"{SPEC}options: {{iou_type: {iou_type}}}")
        peers = {name: peer(name, folder, iou_type) for name in names}
        return {"ours": lambda: overall(evaluate(folder / "case.eval.yaml")), **peers}

    return prepare


CASES = [
    Case("evaluate: COCO masks", from_files(masks, "segm"), (10_000, 200_000), headline=(200_000,)),
    Case("evaluate: COCO keypoints", from_files(poses, "keypoints"), (25_600, 100_000), headline=(25_600,)),
]
