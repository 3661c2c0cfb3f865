"""How many copies the `images` and `text` checks find, and how many distinct pictures they flag.

Run with `python -m benchmarks.leakage_accuracy`. The photographs ship with scikit-learn and scikit-image.
"""

import argparse
import itertools
import tempfile
from importlib.resources import files
from pathlib import Path

import numpy as np
from PIL import Image

from pytest_modeleval import evaluate

SKLEARN = ["china.jpg", "flower.jpg"]
SKIMAGE = ["astronaut.png", "brick.png", "camera.png", "chelsea.png", "coffee.png", "coins.png", "grass.png"]
SKIMAGE += ["gravel.png", "hubble_deep_field.jpg", "ihc.png", "moon.png", "motorcycle_left.png", "rocket.jpg"]
FILTERS = [Image.Resampling.BILINEAR, Image.Resampling.BICUBIC, Image.Resampling.LANCZOS, Image.Resampling.BOX]


def crops(side, rng):
    """Squares that do not overlap, on a grid at a random offset."""
    paths = [files("sklearn.datasets") / "images" / name for name in SKLEARN]
    for path in paths + [files("skimage") / "data" / name for name in SKIMAGE]:
        photo = Image.open(str(path)).convert("RGB")
        starts = [range(rng.integers(extent % side + 1), extent - side + 1, side) for extent in photo.size]
        yield from (photo.crop((x, y, x + side, y + side)) for x, y in itertools.product(*starts))


def save_copy(picture, stem, rng):
    """At half to twice the size, as JPEG or WebP of quality 60 to 95, or as PNG."""
    side = round(picture.width * 2 ** rng.uniform(-1, 1))
    path = stem.with_suffix(rng.choice([".jpg", ".jpg", ".webp", ".png"]))
    picture.resize((side, side), FILTERS[rng.integers(len(FILTERS))]).save(path, quality=int(rng.integers(60, 96)))
    return path.name


def leaks(training, evaluated, check, settings):
    """The evaluated rows that the check reports, each with its twin's row."""
    splits = {"train": {"data": {"x": training}}, "test": {"data": {"x": evaluated}}}
    leakage = {"split": False, "id": False, "duplicates": False, check: {"column": "x", **settings}}
    result = evaluate({"dataset": {"splits": splits}, "evaluation": {"split": "test"}, "leakage": leakage})
    assert result.outcome != "error", result.checks
    return {int(own) - 1: int(twin) - 1 for sheet in result.sheets for _, own, _, twin in sheet.rows()}


def measure_images(side, rounds, seed):
    """Each round trains on half the crops. It evaluates a copy of each of those, and the other half as they are."""
    rng, found, copies, flagged, distinct = np.random.default_rng(seed), 0, 0, 0, 0
    for _ in range(rounds):
        pictures = list(crops(side, rng))
        order, half = rng.permutation(len(pictures)), len(pictures) // 2
        with tempfile.TemporaryDirectory() as name:
            originals = [f"{name}/{index}.bmp" for index in order]
            for index, path in zip(order, originals, strict=True):
                pictures[index].save(path)
            copied = [f"{name}/{save_copy(pictures[i], Path(name, f'copy{i}'), rng)}" for i in order[:half]]
            rows = np.array(list(leaks(originals[:half], copied + originals[half:], "images", {})))
        found, copies = found + int((rows < half).sum()), copies + half
        flagged, distinct = flagged + int((rows >= half).sum()), distinct + len(pictures) - half
    print(
        f"| {side} px | {half:,} | {found:,} of {copies:,} ({found / copies:.2%}) "
        f"| {flagged:,} of {distinct:,} ({flagged / distinct:.2%}) |"
    )


def measure_text(similarity, shared, each_alone, pairs=50_000):
    """Every pair has `shared` grams in common and `each_alone` of its own, which puts it right on the threshold."""
    assert shared / (shared + 2 * each_alone) == similarity
    rng = np.random.default_rng(0)
    letters = rng.integers(0x4E00, 0x9FA0, (pairs, shared + 4 + 2 * each_alone), dtype=np.uint32)
    width = shared + 4 + each_alone
    training, evaluated = (
        np.ascontiguousarray(part).view(f"U{width}")[:, 0] for part in (letters[:, :width], letters[:, -width:])
    )
    found = len(leaks(training, evaluated, "text", {"similarity": similarity}))
    print(f"| {similarity} | {shared + each_alone} | {found:,} of {pairs:,} ({found / pairs:.2%}) |")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("check", nargs="?", choices=["images", "text"], help="default: both")
    parser.add_argument("--seed", type=int, default=2027)
    arguments = parser.parse_args()
    if arguments.check != "text":
        print("| Crop | Training pictures | Copies found | Distinct pictures flagged |\n|---|--:|--:|--:|")
        for side, rounds in ((64, 4), (96, 12), (128, 20), (224, 40)):
            measure_images(side, rounds, arguments.seed)
    if arguments.check != "images":
        print("| Similarity | Grams per text | Pairs found |\n|---|--:|--:|")
        for shape in ((0.8, 8, 1), (0.8, 48, 6), (0.8, 400, 50), (0.9, 54, 3), (0.5, 40, 20)):
            measure_text(*shape)
