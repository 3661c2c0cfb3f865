import sys
from importlib.util import find_spec
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from PIL import Image

from tests.support import assert_error, check

SPEC = "dataset: {splits: {train: train.csv, test: test.csv}}\nevaluation: {split: test}\nleakage: {%s: {column: path}}"


@pytest.fixture(scope="module")
def crops():
    photo = Image.open(Path(find_spec("sklearn").origin).parent / "datasets" / "images" / "china.jpg")
    return [photo.crop((x, y, x + 128, y + 128)) for x in range(0, 513, 128) for y in (40, 168, 296)]


@pytest.fixture
def saved(tmp_path):
    def save(pictures, name, **options):
        paths = [str(tmp_path / f"{index}-{name}") for index in range(len(pictures))]
        for picture, path in zip(pictures, paths, strict=True):
            picture.save(path, **options)
        return paths

    return save


def test_paths_may_start_at_the_folder_of_their_split(run_spec):
    files = {"a/rows.csv": "path\n1.bin\n2.bin\n", "a/1.bin": b"abc", "a/2.bin": b"abcd"}
    files |= {"b/rows.csv": "path\n1.bin\n2.bin\n", "b/1.bin": b"abcd", "b/2.bin": b"abd"}
    result = run_spec(SPEC.replace("train.csv", "a/rows.csv").replace("test.csv", "b/rows.csv") % "files", files)
    assert [row for row in result.sheets[0].rows() if row[0] == "files"] == [("files", "1", "train", "2")]


def test_the_whole_digest_decides(run_spec, monkeypatch):
    def alike_at_first(stream, _):
        digest = stream.read().rjust(32, b"0")
        return SimpleNamespace(digest=lambda: digest, hexdigest=digest.hex)

    monkeypatch.setattr("hashlib.file_digest", alike_at_first)
    files = {"train.csv": "path\na.wav\n", "test.csv": "path\nb.wav\nc.wav\n", "a.wav": b"1", "b.wav": b"2"}
    assert check(run_spec(SPEC % "files", files | {"c.wav": b"1"}), "files").count == 1


def test_files_of_other_sizes_pass(run_spec):
    files = {"train.csv": "path\na\n", "test.csv": "path\nb\n", "a": b"1", "b": b"12"}
    assert check(run_spec(SPEC % "files", files), "files").outcome == "passed"


@pytest.mark.parametrize(
    ("name", "path"),
    [("files", "gone.png"), ("files", "."), ("images", "gone.png"), ("images", "cut.png"), ("images", "test.csv")],
)
def test_an_unreadable_file_is_named(run_spec, tmp_path, crops, name, path):
    crops[0].save(tmp_path / "good.png")
    files = {"train.csv": f"path\ngood.png\n{path}\n", "test.csv": "path\ngood.png\n"}
    files["cut.png"] = (tmp_path / "good.png").read_bytes()[:2000]
    assert_error(run_spec(SPEC % name, files), "train.csv, line 3", repr(path))


def test_images_need_their_extra(run_spec, monkeypatch):
    monkeypatch.setitem(sys.modules, "PIL", None)
    assert_error(run_spec(SPEC % "images", {"train.csv": "path\na\n", "test.csv": "path\nb\n"}), "[images]")


@pytest.mark.parametrize(("name", "size"), [("small.jpg", (64, 64)), ("wide.webp", (300, 200))])
def test_copies_are_found_and_other_crops_are_not(twins_of, saved, crops, name, size):
    train, test = saved(crops[:10], "train.bmp"), saved([crop.resize(size) for crop in crops], name, quality=75)
    assert twins_of("images", {"path": train}, {"path": test}, column="path") == {row: row for row in range(10)}


def test_flat_pictures_match_only_their_colour(twins_of, saved):
    train = saved([Image.new("RGB", (40, 40), colour) for colour in ("black", "gray", "red")], "train.png")
    colours = ("white", "black", (76, 76, 76), (134, 134, 134), "red")
    test = saved([Image.new("RGB", (9, 9), colour) for colour in colours], "test.jpg")
    assert twins_of("images", {"path": train}, {"path": test}, column="path") == {1: 0, 4: 2}


def test_pictures_are_compared_as_shown(twins_of, saved, crops):
    turned, grey = Image.Exif(), [crop.convert("L") for crop in crops[1:3]]
    turned[0x0112] = 6
    ink = [Image.merge("LA", [Image.new("L", (128, 128)), crop.convert("L")]) for crop in crops[4:6]]
    deep = [Image.fromarray(np.asarray(picture).astype(np.uint16) * 257) for picture in grey]
    train = saved([crops[0], grey[0], ink[0]], "train.png")
    test = saved([crops[0].rotate(90)], "turned.jpg", exif=turned) + saved(deep + ink, "test.png")
    assert twins_of("images", {"path": train}, {"path": test}, column="path") == {0: 0, 1: 1, 3: 2}
