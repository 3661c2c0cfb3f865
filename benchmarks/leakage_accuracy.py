"""How many copies the `duplicates`, `images` and `text` checks find, and how much honest data they flag.

Run with `python -m benchmarks.leakage_accuracy`. The photographs ship with scikit-learn and scikit-image.
"""

import argparse
import itertools
import tempfile
from importlib.resources import files
from pathlib import Path

import numpy as np
from PIL import Image
from sklearn import datasets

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


def honest_tables(size, rng):
    """Synthetic tables in which no row is a copy. Their last fifth is evaluated."""
    rows = np.arange(size)

    def names(count, prefix="c"):
        return np.char.add(prefix, rng.integers(0, count, size).astype(str))

    def floats(count, places=17):
        return {f"x{index}": rng.standard_normal(size).round(places) for index in range(count)}

    def profiles(people):
        numbers = {f"p{index}": rng.random(size).round(5)[people] for index in range(3)}
        return {"user": np.char.mod("%016x", rng.integers(0, 1 << 60, size))[people], **numbers}

    price = rng.integers(1, 20 * size, size)
    remarks = np.char.mod("remark number %d of this customer", rows)
    entities = max(size // 5, 2)
    return {
        "Floats beside categories": floats(4) | {"a": names(3), "b": names(12), "c": names(40)},
        "20 columns of float32": {name: values.astype(np.float32) for name, values in floats(20).items()},
        "Floats of 3 decimals": floats(5, 3),
        "Floats beside a price and its logarithm": floats(4) | {"price": price, "log": np.log(price)},
        "Distinct texts by returning users": {"text": remarks} | profiles(rng.integers(0, size, size)),
        "Payments by returning users": floats(2) | profiles(rng.integers(0, size, size)),
        "A panel of dates and static features": {"day": np.datetime64("2024-01-01") + rows // entities}
        | profiles(rows % entities),
    }


def bundled_tables(rng):
    """Without the rows that they really repeat."""
    for name in ("iris", "wine", "breast_cancer", "diabetes", "digits", "linnerud"):
        rows = rng.permutation(np.unique(getattr(datasets, f"load_{name}")().data, axis=0))
        yield f"scikit-learn's {name}", {f"x{index}": column for index, column in enumerate(rows.T)}


def duplicates_among(table, copies, bookkeeping, rng):
    """The evaluated rows that `duplicates` reports, once the first of them are made copies of training rows."""
    size = len(next(iter(table.values())))
    cut = size - size // 5
    rows = np.arange(size)
    rows[cut : cut + copies] = rng.choice(cut, copies, replace=False)
    extra = {
        "idx": np.r_[:cut, : size - cut],
        "uid": np.char.mod("r%d", rng.permutation(size)),
        "split": np.where(np.arange(size) < cut, "train", "test"),
        "score": rng.random(size).round(6),
        "exported": np.datetime64("2025-01-01T08:00:00") + np.arange(size),
    }
    columns = {name: extra[name] for name in bookkeeping} | {name: values[rows] for name, values in table.items()}
    parts = {"train": slice(cut), "test": slice(cut, None)}
    splits = {split: {"data": {name: cells[part] for name, cells in columns.items()}} for split, part in parts.items()}
    result = evaluate({"dataset": {"splits": splits}, "evaluation": {"split": "test"}, "leakage": {"split": False}})
    assert result.outcome != "error", result.checks
    return {int(own) - 1 for sheet in result.sheets for _, own, _, _ in sheet.rows()}


def measure_duplicates(seed, sizes=(15, 150, 1500, 15_000)):
    """Each table is tried with no bookkeeping, with one such column and with five; then with 2% copies, at least 2."""
    rng = np.random.default_rng(seed)
    every = ["idx", "uid", "split", "score", "exported"]
    totals = {}
    for round_number, size in enumerate(sizes):
        for name, table in (*honest_tables(size, rng).items(), *bundled_tables(rng)):
            copies = max(2, len(next(iter(table.values()))) // 250)
            hiding = [[every[round_number]], every]
            alarms = [bool(duplicates_among(table, 0, bookkeeping, rng)) for bookkeeping in ([], *hiding)]
            caught = [duplicates_among(table, copies, bookkeeping, rng) >= set(range(copies)) for bookkeeping in hiding]
            totals[name] = totals.get(name, 0) + np.array([sum(alarms), len(alarms), sum(caught), len(caught)])
    for name, counts in totals.items():
        print("| {} | {} of {} | {} of {} |".format(name, *counts))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("check", nargs="?", choices=["duplicates", "images", "text"], help="default: all")
    parser.add_argument("--seed", type=int, default=2027)
    arguments = parser.parse_args()
    if arguments.check in (None, "duplicates"):
        print("| Table | Honest runs flagged | Runs with every hidden copy found |\n|---|--:|--:|")
        measure_duplicates(arguments.seed)
    if arguments.check in (None, "images"):
        print("| Crop | Training pictures | Copies found | Distinct pictures flagged |\n|---|--:|--:|--:|")
        for side, rounds in ((64, 4), (96, 12), (128, 20), (224, 40)):
            measure_images(side, rounds, arguments.seed)
    if arguments.check in (None, "text"):
        print("| Similarity | Grams per text | Pairs found |\n|---|--:|--:|")
        for shape in ((0.8, 8, 1), (0.8, 48, 6), (0.8, 400, 50), (0.9, 54, 3), (0.5, 40, 20)):
            measure_text(*shape)
