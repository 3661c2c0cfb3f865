import io
import re
import struct
import zlib
from base64 import b64decode

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from sklearn import metrics as reference

from pytest_modeleval import InputError, evaluate, score
from tests.support import assert_error, check

SPEC = "task: segmentation\ndataset: {splits: {test: {path: truth, format: label-maps}}%s}\npredictions: found\n"
PLAIN = SPEC % ""
TRUTH = np.array([[0, 0, 1, 1], [0, 2, 2, 255]])
FOUND = np.array([[0, 1, 1, 1], [0, 2, 0, 2]])
FORMULAS = {
    "iou": reference.jaccard_score,
    "dice": reference.f1_score,
    "precision": reference.precision_score,
    "recall": reference.recall_score,
}


def png(pixels, dtype=np.uint8, mode=None, kind="PNG"):
    picture = Image.fromarray(np.asarray(pixels).astype(dtype))
    if mode == "P":
        picture.putpalette(np.random.default_rng(0).bytes(768))
    picture.convert(mode).save(stream := io.BytesIO(), kind)
    return stream.getvalue()


def npy(pixels):
    np.save(stream := io.BytesIO(), pixels)
    return stream.getvalue()


def blocks(random, values, shape, side):
    coarse = random.choice(values, [-(-length // side) for length in shape])
    return np.kron(coarse, np.ones([side] * len(shape), int))[tuple(map(slice, shape))]


@given(
    st.integers(0, 2**32),
    st.sampled_from([1, 9]),
    st.sampled_from([255, -100]),
    st.sampled_from([np.int64, np.int16, float]),
)
def test_the_values_are_those_of_scikit_learn(seed, side, void, dtype):
    random = np.random.default_rng(seed)
    shapes = [random.integers(4, 30, random.integers(2, 4)) for _ in range(random.integers(1, 4))]
    truth = [blocks(random, [0, 1, 2, 3000, void], shape, side).astype(dtype) for shape in shapes]
    truth[0].flat[:3] = 0, 1, 2
    found = [blocks(random, [0, 1, 4, 3000], shape, side + side // 2).astype(dtype) for shape in shapes]
    weights = random.integers(1, 4, len(shapes))
    result = score("segmentation", truth, label=found, weight=weights, options={"ignore": void})
    kept = [(true[true != void], own[true != void]) for true, own in zip(truth, found, strict=True)]
    pixels = [np.concatenate(side).astype(int) for side in zip(*kept, strict=True)]
    weighted = {"sample_weight": np.repeat(weights, [len(true) for true, _ in kept])}
    assert result["pixel_accuracy"] == pytest.approx(reference.accuracy_score(*pixels, **weighted))
    for name, formula in FORMULAS.items():
        for average in ("macro", "micro", "weighted"):
            expected = formula(*pixels, average=average, zero_division=0, **weighted)
            assert result[f"{name}_{average}"] == pytest.approx(expected), (name, average)
        assert result[name, "1"] == pytest.approx(
            formula(*pixels, labels=[1], average=None, zero_division=0, **weighted)[0]
        )
    having = [index for index, both in enumerate(kept) if 1 in np.concatenate(both)]
    dice = [reference.f1_score(kept[index][0] == 1, kept[index][1] == 1) for index in having]
    assert result["image_dice", "1"] == pytest.approx(np.average(dice, weights=weights[having]))


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.png", png(FOUND)),
        ("a.PNG", png(FOUND, mode="P")),
        ("deep/a.png", png(FOUND, np.uint16)),
        ("a.npy", npy(FOUND[None] * 1.0)),
    ],
    ids=["grey", "palette", "16 bits", "floats"],
)
def test_each_kind_of_file(run_spec, name, content):
    files = {
        "truth/a.png": png(TRUTH, mode="P"),
        "truth/a.jpg": b"its picture",
        "truth/notes.txt": "",
        f"found/{name}": content,
    }
    result = run_spec(SPEC % ", classes: [road, car, sign, tram]", files)
    assert [result["iou", name] for name in ("road", "car", "sign")] == pytest.approx([2 / 4, 2 / 3, 1 / 2])
    assert result["iou_macro"] == pytest.approx(5 / 9)
    assert "12.5% of the pixels of truth do not count" in result.notes[0]


def oversized():
    header = b"IHDR" + struct.pack(">II", 60_000, 60_000) + png(FOUND)[24:29]
    return png(FOUND)[:12] + header + struct.pack(">I", zlib.crc32(header)) + png(FOUND)[33:]


BAD_FILES = {
    "missing": ({"found/b.png": png(FOUND)}, "no prediction for 1 id of truth: a"),
    "another size": ({"found/a.png": png(FOUND.T)}, "found/a.png has 4 x 2 pixels, but its truth has 2 x 4"),
    "colours": ({"found/a.png": png(FOUND, mode="RGB")}, "found/a.png is a colour picture"),
    "colour array": ({"found/a.npy": npy(np.zeros((8, 8, 3)))}, "found/a.npy has the shape (8, 8, 3) of a colour"),
    "undeclared": ({"found/a.png": png(FOUND * 2)}, "found/a.png holds the value 4, which is not one of the 3"),
    "oversized": ({"found/a.png": oversized()}, "found/a.png is too large"),
    "cut short": ({"found/a.png": png(FOUND)[:45]}, "found/a.png cannot be read"),
    "npy cut short": ({"found/a.npy": npy(FOUND)[:-9]}, "found/a.npy cannot be read"),
    "pickle": ({"found/a.npy": npy(FOUND.astype(object))}, "found/a.npy cannot be read"),
    "misnamed": ({"found/a.png": png(FOUND, kind="JPEG")}, "found/a.png cannot be read"),
    "probabilities": ({"found/a.npy": npy(FOUND / 4)}, "found/a.npy holds '0.25', which is not a class index"),
    "not a number": ({"found/a.npy": npy(FOUND * np.nan)}, "found/a.npy holds 'nan'"),
    "twice": ({"found/a.png": png(FOUND), "found/a.npy": npy(FOUND)}, "both about the image 'a'"),
    "another format": ({"found/a.png": png(FOUND), "truth/b.tif": b""}, "truth/b.tif is not a PNG or npy"),
    "all void": ({"found/a.png": png(FOUND), "truth/a.png": png(TRUTH * 0 + 255)}, "every pixel of truth is 255"),
}


@pytest.mark.parametrize(("files", "phrase"), BAD_FILES.values(), ids=BAD_FILES)
def test_a_bad_file_is_named(run_spec, files, phrase):
    assert_error(run_spec(SPEC % ", classes: [road, car, sign]", {"truth/a.png": png(TRUTH)} | files), phrase)


@pytest.mark.parametrize(("true_scale", "scale", "dtype"), [(255, 255, np.uint8), (255, 1, bool), (1, 255, np.uint8)])
def test_masks_in_black_and_white(run_spec, true_scale, scale, dtype):
    files = {"truth/a.png": png((TRUTH == 1) * true_scale), "found/a.png": png((FOUND == 1) * scale, dtype)}
    result = run_spec(PLAIN, files)
    assert result["iou", "1"] == pytest.approx(2 / 3) and "255 is read as class 1" in result.notes[0]
    assert run_spec(SPEC % ", classes: [skin, mole]")["iou", "mole"] == pytest.approx(2 / 3)


def test_white_is_never_ignored_in_silence(run_spec):
    files = {"truth/a.png": png((TRUTH == 1) * 255), "found/a.png": png(FOUND == 1, bool)}
    assert_error(run_spec(PLAIN + "options: {ignore: 255}", files), "truth/a.png", "remove `options.ignore`")
    assert_error(run_spec(PLAIN, {"found/a.png": png(FOUND * 90)}), "black and white")
    assert_error(run_spec(PLAIN, {"truth/a.png": png(255 - FOUND)}), "smoothed mask")
    assert run_spec(PLAIN + "options: {ignore: []}")["recall", "255"] == 0


def test_an_ignored_class_is_a_miss_where_it_is_predicted():
    result = score(
        "segmentation", [TRUTH], label=[FOUND], classes=["road", "car", "sign"], options={"ignore": ["road", 255]}
    )
    assert (result["iou_macro"], result["pixel_accuracy"]) == (0.75, 0.75)


def test_classes_named_by_their_values():
    result = score("segmentation", [TRUTH], label=[FOUND], classes=[1, 2], options={"ignore": [0, 255]})
    assert (result["iou", "1"], result["iou", "2"]) == (1, 0.5)


def test_255_is_a_class_where_it_is_declared():
    assert score("segmentation", [TRUTH], label=[FOUND], classes=[f"c{n}" for n in range(300)])["iou", "c255"] == 0


@pytest.mark.parametrize(
    ("truth", "outputs", "phrase"),
    [(TRUTH, {"label": FOUND}, "even for one image"), ([TRUTH], {"logits": np.zeros((1, 3, 2, 4))}, "argmax")],
)
def test_what_score_refuses(truth, outputs, phrase):
    with pytest.raises(InputError, match=phrase):
        score("segmentation", truth, **outputs)


def test_a_table_of_paths_gives_slices(run_spec):
    files = {f"data/maps/{name}.png": png(TRUTH) for name in "ab"} | {
        "found/a.png": png(TRUTH),
        "found/b.png": png(FOUND),
    }
    files["data/test.csv"] = "id,label,site\na,maps/a.png,north\nb,data/maps/b.png,south\n"
    spec = "task: segmentation\ndataset: {splits: {test: data/test.csv}, id: id}\nslices: [site]\n"
    spec += "predictions: {path: found, format: label-maps}"
    result = run_spec(spec, files)
    assert [result.find("pixel_accuracy", site=site).value for site in ("north", "south")] == [1, 5 / 7]
    assert_error(
        run_spec(spec, {"data/test.csv": "id,label,site\na,gone.png,north\n"}), "line 2", "'gone.png' cannot be read"
    )


@pytest.mark.parametrize("batch_rows", [None, 1])
def test_a_joined_table_gives_slices(run_spec, batch_rows):
    files = {"truth/a.png": png(TRUTH), "truth/b.png": png(TRUTH), "found/a.png": png(TRUTH), "found/b.png": png(FOUND)}
    spec = PLAIN.replace("label-maps", "label-maps, join: sites.csv") + "slices: [site]"
    result = run_spec(spec, files | {"sites.csv": "id,site\nb,south\na,north\n"}, batch_rows=batch_rows)
    assert [result.find("pixel_accuracy", site=site).value for site in ("north", "south")] == [1, 5 / 7]


def test_the_fingerprint_is_of_the_pixels(run_spec, tmp_path):
    first = run_spec(PLAIN, {"truth/a.png": png(TRUTH), "found/a.png": png(FOUND)}).fingerprint
    assert run_spec(PLAIN, {"truth/a.png": png(TRUTH[::-1])}).fingerprint != first
    (tmp_path / "truth/a.png").unlink()
    assert run_spec(PLAIN, {"truth/a.npy": npy(TRUTH), "found/a.png": png(FOUND[::-1])}).fingerprint == first


def test_leakage_finds_the_pictures(run_spec, tmp_path):
    photos = np.kron(np.random.default_rng(0).integers(0, 255, (3, 6, 6)), np.ones((9, 9)))
    files = {f"masks/{name}.png": png(TRUTH) for name in ("train/dawn", "train/noon", "val/dusk", "val/night")}
    files |= {"images/train/dawn.png": png(photos[0]), "images/train/noon.png": png(photos[1])}
    files |= {"images/val/dusk.png": png(photos[0]), "images/val/night.jpg": png(photos[1], kind="JPEG")}
    spec = """
    dataset:
      splits: {train: {path: masks/train, format: label-maps}, test: {path: masks/val, format: label-maps}}
    evaluation: {split: test}
    leakage: {files: {column: file_name}, images: {column: file_name}}
    """
    counts = {check.name.rpartition(".")[2]: check.count for check in run_spec(spec, files).checks if check.count}
    assert counts == {"files": 1, "images": 2}
    (tmp_path / "images").rename(tmp_path / "elsewhere")
    assert_error(run_spec(spec), "No pictures were found for masks/val")


def test_a_folder_of_volumes_needs_its_format(run_spec):
    files = {f"{role}/{name}.npy": npy(np.stack([FOUND] * 2)) for role in ("truth", "found") for name in "ab"}
    assert_error(run_spec(PLAIN.replace(", format: label-maps", ""), files), "`format: label-maps`")


def test_a_live_model_and_its_saved_outputs(run_spec, tmp_path):
    def model(batch):
        return np.stack([np.asarray(Image.open(tmp_path / name)) // 100 for name in batch["file_name"]])

    run_spec(PLAIN, {"truth/a.png": png(TRUTH), "images/a.png": png(FOUND * 100)})
    spec = {
        "task": "segmentation",
        "dataset": {"splits": {"test": {"path": str(tmp_path / "truth"), "format": "label-maps"}}},
    }
    result = evaluate(spec | {"predictions": {"call": model}})
    assert result["pixel_accuracy"] == 5 / 7
    (saved,) = [sheet for sheet in result.sheets if sheet.file_name == "predictions.jsonl"]
    (tmp_path / "saved.jsonl").write_text("\n".join(line for (line,) in saved.rows()))
    assert "2x4 runs" in (tmp_path / "saved.jsonl").read_text()
    assert evaluate(spec | {"predictions": str(tmp_path / "saved.jsonl")})["pixel_accuracy"] == 5 / 7


def test_the_report_shows_the_maps_that_got_worse(run_plugin, pytester):
    """Noise in many classes is what compresses worst."""
    random = np.random.default_rng(0)
    files = {"case.eval.yaml": PLAIN + "baseline: former\ngates: [{metric: iou_macro, max_regression: 0}]"}
    for number in range(12):
        truth = random.integers(0, 12, (256, 256))
        files |= {f"{role}/scan&{number}.png": png(truth) for role in ("truth", "former")}
        files[f"found/scan&{number}.png"] = png(np.where(random.random(truth.shape) < number / 20, 0, truth))
    run_plugin(files)
    page = (pytester.path / "model-eval-report/report.html").read_text()
    assert re.findall("<h4>(.*?)</h4>", page) == [f"scan&amp;{number}" for number in range(11, 5, -1)]
    truth, candidate, baseline = (
        np.asarray(Image.open(io.BytesIO(b64decode(text)))) for text in re.findall('png;base64,(.*?)"', page)[:3]
    )
    assert truth.shape == (128, 128) and np.array_equal(truth, baseline) and not np.array_equal(truth, candidate)
    assert len(page) < 400_000


def test_a_volume_is_shown_by_its_worst_slice(run_spec):
    truth = np.zeros((20, 20, 6), np.uint8)
    found = truth.copy()
    found[:5, :5, 4] = 1
    result = run_spec(
        PLAIN + "gates: [{metric: pixel_accuracy, min: 0.999}]",
        {"truth/ct.npy": npy(truth), "found/ct.npy": npy(found)},
    )
    (figure,) = [figure for figure in result.figures if figure.kind == "label_maps"]
    assert figure.images[0].id == "ct, slice 5 of 6" and check(result, "pixel_accuracy").outcome == "failed"


@pytest.mark.parametrize("batch_rows", [None, 150])
def test_a_failed_gate_names_the_folder_that_got_worse(run_spec, batch_rows):
    random = np.random.default_rng(0)
    files = {}
    for number in range(400):
        city = ["aachen", "bremen", "ulm"][number % 3]
        truth = random.integers(0, 3, (6, 6))
        files[f"truth/{city}/{number}.npy"] = npy(truth)
        for role, share in (("former", 0.1), ("found", 0.4 if city == "ulm" else 0.1)):
            files[f"{role}/{number}.npy"] = npy(np.where(random.random((6, 6)) < share, 0, truth))
    spec = PLAIN + "baseline: former\ngates: [{metric: iou_macro, max_regression: 0.01}]\nexplain: {columns: [folder]}"
    assert "ulm" in check(run_spec(spec, files, batch_rows=batch_rows), "iou_macro").message


def test_masks_that_are_saved_in_two_ways_are_not_half_ignored():
    lesion = np.tri(6, dtype=np.uint8)
    truth = [lesion, lesion * 255, lesion * 255]
    found = [lesion, 0 * lesion, 0 * lesion]
    with pytest.raises(InputError, match="holds only 0 and 255, while other maps"):
        score("segmentation", truth, label=found)
    assert score("segmentation", truth, label=found, options={"ignore": 255})["dice", "1"] == 1
