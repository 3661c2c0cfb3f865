"""Detection from each format: what is read, what is refused, and what leaks."""

import gzip
import json

import pytest

from pytest_modeleval import evaluate, metric
from pytest_modeleval.metrics import user_metrics
from pytest_modeleval.sources import text
from pytest_modeleval.sources.formats import coco
from tests.support import assert_error, check

BOX = {"image_id": 1, "category_id": 1, "bbox": [10, 10, 20, 20]}
FOUND = BOX | {"score": 0.9}
HEADER = "image_id,label,xmin,ymin,xmax,ymax"


def spec(truth, found, format=None, more="", dataset=""):
    source = f"{{path: {truth}, format: {format}}}" if format else truth
    predictions = f"{{path: {found}, format: coco}}" if found == "dt.json" else found
    return f"task: detection\ndataset: {{splits: {{test: {source}}}, {dataset}}}\npredictions: {predictions}\n{more}"


def instances(annotations=(BOX,), images=({"id": 1},), categories=({"id": 1, "name": "cat"},)):
    return json.dumps({"images": images, "annotations": annotations, "categories": categories})


def xml(*objects, top=""):
    corners = "<bndbox><xmin>{}</xmin><ymin>{}</ymin><xmax>{}</xmax><ymax>{}</ymax></bndbox>"
    part = f"<part><name>head</name>{corners.format(1, 1, 2, 2)}</part>"
    inner = "".join(f"<object>{part}<name>{name}</name>{corners.format(*box)}</object>" for name, *box in objects)
    return f"<annotation>{top}{inner}</annotation>"


def values(result, metric):
    assert result.outcome == "passed", [check.message for check in result.checks]
    return {(row.class_name, *row.slice.values()): row.value for row in result.metrics if row.metric == metric}


@pytest.fixture
def run_coco(run_spec):
    def run(truth=None, found=(FOUND,), **keys):
        files = {"gt.json": truth or instances(), "dt.json": found if isinstance(found, str) else json.dumps(found)}
        return run_spec(spec("gt.json", "dt.json", "coco", **keys), files)

    return run


def test_an_annotation_with_id_zero_matches_and_no_detections_score_zero(run_coco):
    assert run_coco(instances([BOX | {"id": 0}]))["map"] == 1
    nothing = run_coco(found=[])
    assert (nothing["map"], nothing["mar@100"], values(nothing, "map_large")[None,]) == (0, 0, None)


@pytest.mark.parametrize(
    ("second", "phrase"),
    [
        ({"bbox": [10, 10, -1, 20]}, "negative width"),
        ({"bbox": [10, 10, 20]}, "not the four numbers"),
        ({"bbox": [10, 10, 20, 20, 5]}, "not the four numbers"),
        ({"bbox": [10, 10, "wide", 20]}, "not the four numbers"),
        ({"bbox": [10, 10, 1e200, 1e200]}, "too large"),
        ({"bbox": [10, float("nan"), 20, 20]}, "not a finite number"),
        ({"score": float("inf")}, "not a finite number"),
        ({"score": None}, "'score' is empty"),
        ({"image_id": 2}, "'2', not an image of gt.json"),
        ({"image_id": 1.4}, "'1.4', not an image"),
        ({"image_id": "01"}, "'01', not an image"),
        ({"image_id": None}, "no `image_id`"),
        ({"category_id": 0}, "'0', not a category of gt.json"),
    ],
)
def test_a_malformed_detection_is_named(run_coco, second, phrase):
    assert_error(run_coco(found=[FOUND, FOUND | second]), "dt.json, record 2", phrase)


@pytest.mark.parametrize(
    ("truth", "phrase"),
    [
        (instances([BOX, BOX | {"image_id": 9}]), "annotation 2: column 'image_id' is '9'"),
        (instances([BOX | {"category_id": 9}]), "annotation 1: column 'category_id' is '9'"),
        (instances([BOX | {"area": -4}]), "annotation 1: column 'area'"),
        (instances([BOX | {"iscrowd": 0.5}]), "not 0 or 1"),
        (instances(images=[{"id": 1}, {"id": 1}]), "image 2: the id '1' is repeated"),
        (instances(images=[{"file_name": "a.jpg"}]), "entry 1 of `images` has no `id`"),
        (instances(categories=[]), "no list of `categories`"),
        (instances()[:-1], "not valid JSON"),
        (instances() * 2, "not valid JSON"),
        (json.dumps([FOUND]), "an object with images, annotations, categories"),
    ],
)
def test_malformed_coco_truth_is_named(run_coco, truth, phrase):
    assert_error(run_coco(truth), "gt.json", phrase)


def test_results_cut_anywhere_are_refused(run_coco):
    whole = json.dumps([FOUND, FOUND])
    gap = whole.index("}, {")
    for end in (0, 1, whole.index("]") + 1, gap + 1, gap + 2, gap + 3, len(whole) - 1):
        assert_error(run_coco(found=whole[:end]), "dt.json")


@pytest.mark.parametrize("extra", [{}, {"note": "}, {" * 60}, {"parts": [{"a": 1}] * 30}])
def test_results_read_in_pieces_lose_nothing(run_coco, monkeypatch, extra):
    monkeypatch.setattr(coco, "text_chunks", lambda *source: in_small_chunks(text.read_text(*source)))
    truth = instances([BOX | {"image_id": i} for i in range(40)], [{"id": i} for i in range(40)])
    found = [FOUND | {"image_id": i} | extra for i in range(40)]
    assert run_coco(truth, found)["mar@1"] == 1
    assert_error(run_coco(truth, [*found, FOUND | {"image_id": 77}]), "record 41")


def in_small_chunks(whole):
    return iter([whole[start : start + 100] for start in range(0, len(whole), 100)])


@pytest.mark.parametrize("extra", [{}, {"note": "}]"}, {"parts": [{"a": 1}]}])
def test_large_files_are_taken_apart_without_harm(run_coco, monkeypatch, extra):
    monkeypatch.setattr(coco, "_LARGE", 0)
    outlines = [
        {"segmentation": [[1, 2], [3, 4]]} | BOX | extra,
        BOX | {"segmentation": {"counts": [1], "size": [2, 2]}},
    ]
    assert run_coco(instances(outlines))["mar@100"] == 0.5
    assert run_coco(instances(outlines, [{"id": 1, "annotations": [BOX]}]))["mar@100"] == 0.5
    assert_error(run_coco(instances([*outlines, BOX | {"bbox": [1]}])), "annotation 3")


def test_category_ids_are_not_mistaken_for_names(run_coco):
    digits = [{"id": 1, "name": "2"}, {"id": 2, "name": "1"}, {"id": 3, "name": "x"}, {"id": 4, "name": "x"}]
    by_class = values(run_coco(instances(categories=digits)), "map")
    assert by_class == {(None,): 1, ("2",): 1, ("1",): None, ("x (3)",): None, ("x (4)",): None}


def test_results_may_name_images_by_file_stem_and_need_no_format(run_spec):
    truth = instances(images=[{"id": 1, "file_name": "val/a.b.jpg"}])
    files = {"gt.json.gz": gzip.compress(truth.encode()), "out.json": json.dumps([FOUND | {"image_id": "a.b"}])}
    assert run_spec(spec("gt.json.gz", "out.json", "coco"), files)["map"] == 1


def test_images_have_weights_slices_and_where(run_coco, run_spec):
    images = [{"id": 2, "light": "night", "w": 3}, {"id": 1, "light": "day", "w": 1}]
    truth = instances([BOX, BOX | {"image_id": 2}], images)
    recall = values(run_coco(truth, more="slices: [light]", dataset="weight: w"), "mar@100")
    assert (recall[None,], recall[None, "day"], recall[None, "night"]) == (0.25, 1, 0)
    night = run_spec(spec("gt.json", "dt.json", "coco, where: {light: night}"))
    assert (night.examples, night["map"]) == (1, 0)


def test_a_background_class_is_dropped_on_both_sides(run_coco):
    assert run_coco(found=[FOUND, FOUND | {"category_id": 0}], more="options: {ignore: [0]}")["map"] == 1
    truth = instances([BOX, BOX | {"category_id": 5}], categories=[{"id": 1, "name": "cat"}, {"id": 5, "name": "rest"}])
    for name in ("rest", 5):
        assert values(run_coco(truth, more=f"options: {{ignore: [{name}]}}"), "map") == {(None,): 1, ("cat",): 1}
    assert_error(run_coco(truth, more="options: {ignore: [rests]}"), "Did you mean 'rest'?")


def test_only_voc_data_counts_both_edges(run_spec):
    """The IoU is 36/81 on a plane and 50/100 in whole pixels."""
    files = {"gt/a.xml": xml(("cat", 1, 1, 10, 10)), "gt/b.xml": xml(), "dt/a.txt": "cat .9 1 1 10 5"}
    result = run_spec(spec("gt", "dt", "voc", "metrics: [map@0.5]"), files)
    assert (result.examples, result["map_voc12"], result["map@0.5"]) == (2, 1, 0)
    files = {"gt.csv": f"{HEADER}\na,cat,1,1,10,10\n"}
    assert run_spec(spec("gt.csv", "{path: dt, format: voc}", more="metrics: [map_voc12]"), files)["map_voc12"] == 0


def test_voc_text_has_names_with_spaces_and_difficult_boxes(run_spec):
    lines = (
        b"\xef\xbb\xbfstop sign 1 1 9 9 0\r\n\r\nstop  sign\t20 20 30 30 difficult\r\ncat 1 1 9 9 1\r\ncat 40 1 50 9"
    )
    result = run_spec(spec("gt", "dt", "voc"), {"gt/a.txt": lines, "dt/a.txt": "stop sign 0.5 1 1 9 9\n"})
    assert values(result, "map_voc07") == {(None,): 0.5, ("cat",): 0, ("stop sign",): 1}


@pytest.mark.parametrize(
    ("files", "phrases"),
    [
        ({"gt/b.xml": '\n\n<!DOCTYPE a [<!ENTITY b "c">]><annotation>&b;</annotation>'}, ["gt/b.xml, line 1", "DTD"]),
        ({"gt/b.xml": '<!DOCTYPE a SYSTEM "a.dtd"><annotation/>'.encode("utf-16")}, ["gt/b.xml", "DTD"]),
        ({"gt/b.xml": xml(("cat", 1, 1, 9, 9))[:-20]}, ["gt/b.xml, line 1", "not whole XML"]),
        ({"gt/b.xml": "<annotations><image/></annotations>"}, ["gt/b.xml is not a VOC annotation"]),
        ({"gt/b.xml": xml(("cat", 1, 1, 9, 9), ("cat", 1, 9, 9, 1))}, ["gt/b.xml, object 2", "negative height"]),
        ({"gt/b.xml": xml(("", 1, 1, 9, 9))}, ["gt/b.xml, object 1", "'label' is empty"]),
        ({"gt/b.xml": xml(("cat", 1, "", 9, 9))}, ["gt/b.xml, object 1", "'ymin' is empty"]),
        ({"dt/a.txt": "cat .9 1 1 9 9\n\ncat .9 1 1 9"}, ["dt/a.txt, line 3", "class score xmin"]),
        ({"dt/a.txt": "cat nan 1 1 9 9"}, ["dt/a.txt, line 1", "not a finite number"]),
        ({"dt/z.txt": "cat .9 1 1 9 9"}, ["dt/z.txt, line 1", "not an image of gt"]),
        ({"dt/a.txt": "0 .9 1 1 9 9"}, ["dt/a.txt, line 1", "dataset.classes"]),
        ({"dt/a.txt": "cat .9 .1 .1 .9 .9"}, ["shares of the image", "pixels"]),
    ],
)
def test_malformed_voc_is_named(run_spec, files, phrases):
    clean = {"gt/a.xml": xml(("cat", 1, 1, 90, 90)), "dt/a.txt": ""}
    assert_error(run_spec(spec("gt", "dt", "voc"), clean | files), *phrases)


YOLO = {"labels/val/a.txt": "0 .5 .5 .2 .2", "dt/a.txt": "0 .5 .5 .2 .2 .6", "dt/b.txt": "0 .5 .5 .2 .2 .9"}


def test_yolo_knows_unlabelled_images_from_the_pictures(run_spec):
    assert_error(run_spec(spec("labels/val", "dt", "yolo"), YOLO), "dt/b.txt, line 1", "needs an empty one")
    result = run_spec(spec("labels/val", "dt", "yolo"), {"images/val/a.jpg": b"a", "images/val/b.PNG": b"b"})
    assert (result.examples, result["map"]) == (2, 0.5)
    assert not values(result, "map_small")
    assert_error(run_spec(spec("labels/val", "dt", "yolo", "gates: [{metric: map_small, min: 0}]")), "in pixels")


@pytest.mark.parametrize(("line", "phrase"), [("0 50 50 20 20", "from 0 to 1"), ("0 .1 .1 .2 .1 .2 .2", "x_center")])
def test_yolo_refuses_pixels_and_polygons(run_spec, line, phrase):
    result = run_spec(spec("labels/val", "dt", "yolo"), YOLO | {"labels/val/b.txt": line})
    assert_error(result, "labels/val/b.txt, line 1", phrase)


def test_yolo_detections_are_scaled_to_pixel_truth(run_spec):
    truth = instances(images=[{"id": 1, "file_name": "a.jpg", "width": 100, "height": 200}])
    files = {"gt.json": truth, "dt/a.txt": "0 .2 .1 .2 .1 .9"}
    assert run_spec(spec("gt.json", "{path: dt, format: yolo}", "coco", dataset="classes: [cat]"), files)["map"] == 1


TABLES = {
    "gt.csv": f"{HEADER},light,pose\na,cat,1,1,9,9,day,up\na,dog,1,1,9,9,day,down\nb,,,,,,night,\n",
    "dt.csv": f"{HEADER},score\nb,cat,1,1,9,9,0.9\na,cat,1,1,9,9,0.8\na,,,,,,\n",
}


def test_a_table_has_empty_images_and_slices_by_image(run_spec):
    by_light = values(run_spec(spec("gt.csv", "dt.csv", more="slices: [light]"), TABLES), "map")
    assert (by_light[None,], by_light[None, "day"], by_light[None, "night"]) == (0.25, 0.5, None)
    assert_error(run_spec(spec("gt.csv", "dt.csv", more="slices: [pose]")), "one value for each image")


def test_ambiguous_coordinates_need_a_format(run_spec):
    files = TABLES | {"dt.csv": "image_id,label,x,y,w,h,score\na,cat,5,5,8,8,0.9\n"}
    assert_error(run_spec(spec("gt.csv", "dt.csv"), files), "options.box_format")
    assert run_spec(spec("gt.csv", "dt.csv", more="options: {box_format: cxcywh}"))["map"] == 0.5
    assert_error(run_spec(spec("gt.csv", "dt.csv", more="options: {box: [x, y, w, hh]}")), "`options.box`")


def test_a_snapshot_holds_across_formats_but_not_across_truths(run_spec):
    more = "baseline: {snapshot: old.json}\ngates: [{metric: map, max_regression: 0}]"
    files = {"gt.json": instances(), "dt.json": json.dumps([FOUND]), "gt.csv": f"{HEADER}\n1,cat,10,10,30,30\n"}
    files["dt.csv"] = f"{HEADER},score\n1,cat,10,10,30,30,0.9\n"
    run_spec(spec("gt.json", "dt.json", "coco", more), files, update_baseline=True)
    assert run_spec(spec("gt.csv", "dt.csv", more=more)).outcome == "passed"
    assert_error(run_spec(spec("gt.csv", "dt.csv", more=more), {"gt.csv": f"{HEADER}\n1,cat,10,10,30,31\n"}))


def split_of(names, offset=0):
    images = [{"id": i, "width": 64, "height": 64, "file_name": name} for i, name in enumerate(names, 1)]
    boxes = [BOX | {"image_id": i, "bbox": [offset + i, 10, 20, 20]} for i in range(1, len(names) + 1)]
    return instances(boxes, images[::-1])


SPLITS = """
dataset: {splits: {train: {path: train.json, format: coco}, test: {path: test.json, format: coco}}}
evaluation: {split: test}
"""
TASKS = ["", "task: detection\npredictions: {path: dt.json, format: coco}\n"]


@pytest.mark.parametrize("task", TASKS)
@pytest.mark.parametrize(
    ("train", "test", "offset", "leaks"),
    [
        (["a.jpg", "b.jpg", "c.jpg"], ["d.jpg", "a.jpg"], 9, 1),
        (["a.jpg", "b.jpg", "c.jpg"], ["d.jpg", "e.jpg"], 0, 0),
        (["01.jpg", "02.jpg", "03.jpg"], ["01.jpg", "02.jpg"], 9, 0),
        (["01.jpg", "02.jpg", "03.jpg"], ["01.jpg", "02.jpg"], 0, 2),
        ([None] * 3, [None] * 2, 9, 0),
    ],
)
def test_images_leak_by_name_and_not_by_number_or_size(run_spec, task, train, test, offset, leaks):
    result = run_spec(
        SPLITS + task, {"train.json": split_of(train), "test.json": split_of(test, offset), "dt.json": "[]"}
    )
    assert (check(result, "id").outcome, check(result, "duplicates").count) == ("skipped", leaks)
    assert result.outcome == ("failed" if leaks else "passed")


def test_an_image_in_two_tables_of_boxes_is_one_leak(run_spec):
    splits = "dataset: {splits: {train: train.csv, test: gt.csv}}\nevaluation: {split: test}\n"
    files = TABLES | {"train.csv": f"{HEADER}\nz,cat,3,3,9,9\na,cat,2,2,9,9\n"}
    assert check(run_spec(f"task: detection\n{splits}predictions: dt.csv", files), "id").count == 1


@pytest.mark.parametrize("task", ["", "task: detection\npredictions: dt\n"])
def test_the_same_picture_under_two_names_is_found_in_the_customary_folder(run_spec, task):
    splits = SPLITS.replace("train.json", "labels/train").replace("test.json", "labels/val").replace("coco", "yolo")
    files = YOLO | {"labels/train/c.txt": "0 .4 .4 .2 .2", "images/train/c.jpg": b"same"}
    files |= {"images/val/a.jpg": b"else", "images/val/b.jpg": b"same"}
    result = run_spec(f"{splits}{task}leakage: {{files: {{column: file_name}}}}", files)
    assert [check(result, name).count for name in ("id", "duplicates", "files")] == [0, 0, 1]


@pytest.mark.parametrize(("missed", "outcome"), [(1, "passed"), (25, "failed")])
def test_a_regression_is_told_from_noise(run_spec, missed, outcome):
    rows = [f"{image},cat,1,1,9,9" for image in range(50)]
    scored = [f"{HEADER},score", *(f"{row},{0.5 + index / 100}" for index, row in enumerate(rows))]
    files = {"gt.csv": "\n".join([HEADER, *rows]), "old.csv": "\n".join(scored), "dt.csv": "\n".join(scored[:-missed])}
    gates = "baseline: old.csv\ngates: [{metric: map, max_regression: 0, fail_when: significant}]"
    assert run_spec(spec("gt.csv", "dt.csv", more=gates), files).outcome == outcome


def test_an_images_errors_are_its_misses_and_its_confident_false_detections(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(user_metrics, "_registered", {})
    (tmp_path / "gt.csv").write_text(TABLES["gt.csv"])
    (tmp_path / "dt.csv").write_text(f"{TABLES['dt.csv']}b,cat,2,2,9,9,0.1\n")
    tree = {"task": "detection", "dataset": {"splits": {"test": "gt.csv"}}, "predictions": "dt.csv"}
    tree |= {"inspect": [{"show": "errors"}], "metrics": ["boxes_seen"]}
    seen = []
    metric("boxes_seen", better="higher")(lambda truth, found: seen.append((truth, found)) or 0)
    result = evaluate(tree)
    (errors,) = result.sheets
    assert list(errors.rows()) == [("a", 1, "1 cat, 1 dog", "1 cat"), ("b", 1, "nothing", "1 cat")]
    ((truth, found),) = seen
    assert (truth[1].shape, found[0].tolist()) == ((0, 5), [[1, 1, 9, 9, 0, 0.8]])
