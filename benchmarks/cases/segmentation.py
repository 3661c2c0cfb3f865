"""Sizes count images of 512 x 512 pixels in 21 classes."""

import numpy as np
from PIL import Image
from sklearn.metrics import confusion_matrix

from benchmarks.harness import Case, overall
from pytest_modeleval import evaluate, score

SIDE, CLASSES, VOID = 512, 21, 255
SPEC = """
task: segmentation
dataset: {splits: {test: {path: truth, format: label-maps}}}
predictions: found
gates: [{metric: iou_macro, min: 0.01}]
"""


def maps(size):
    """Discs with void rims on a background. The prediction moves each a little, and gives one in ten another class."""
    random = np.random.default_rng(0)
    y, x = np.ogrid[:SIDE, :SIDE]
    truth, found = np.zeros((2, size, SIDE, SIDE), np.uint8)
    for image in np.repeat(np.arange(size), 6):
        left, top, radius, label = *random.integers(0, SIDE, 2), random.integers(15, 130), random.integers(1, CLASSES)
        squares = (x - left) ** 2 + (y - top) ** 2
        truth[image][squares < (radius + 2) ** 2] = VOID
        truth[image][squares < radius**2] = label
        moved = np.roll(squares, random.integers(-6, 7, 2), (0, 1))
        found[image][moved < radius**2] = label if random.random() < 0.9 else random.integers(CLASSES)
    return truth, found


def of_confusion(counts):
    hits = np.diag(counts)
    either = counts.sum(0) + counts.sum(1) - hits
    return {"iou_macro": np.mean(hits[either > 0] / either[either > 0]), "pixel_accuracy": hits.sum() / counts.sum()}


def from_files(folder, size):
    for name, stack in zip(("truth", "found"), maps(size), strict=True):
        (folder / name).mkdir()
        for number, pixels in enumerate(stack):
            Image.fromarray(pixels).save(folder / name / f"frame_{number:05}.png")
    (folder / "case.eval.yaml").write_text(SPEC)

    def loop():
        counts = np.zeros(CLASSES**2, np.int64)
        for file in sorted((folder / "truth").iterdir()):
            truth, found = (np.asarray(Image.open(path)) for path in (file, folder / "found" / file.name))
            kept = truth != VOID
            counts += np.bincount(truth[kept].astype(np.int64) * CLASSES + found[kept], minlength=CLASSES**2)
        return of_confusion(counts.reshape(CLASSES, CLASSES))

    return {"ours": lambda: overall(evaluate(folder / "case.eval.yaml")), "Pillow and bincount": loop}


def from_arrays(dtype, speckled=0):
    def prepare(_, size):
        truth, found = (stack.astype(dtype) for stack in maps(size))
        found[np.random.default_rng(0).random(found.shape, np.float32) < speckled] = 1

        def theirs():
            kept = truth != VOID
            return of_confusion(confusion_matrix(truth[kept], found[kept], labels=np.arange(CLASSES)))

        return {"ours": lambda: overall(score("segmentation", truth, label=found)), "scikit-learn": theirs}

    return prepare


CASES = [
    Case("evaluate: label maps in PNG", from_files, (100, 1000), headline=(1000,)),
    Case("score: label maps of uint8", from_arrays(np.uint8), (150,), headline=(150,)),
    Case("score: label maps of int64", from_arrays(np.int64), (150,)),
    Case("score: label maps, a tenth of the pixels speckled", from_arrays(np.uint8, 0.1), (150,)),
]
