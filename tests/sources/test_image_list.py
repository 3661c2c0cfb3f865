import gzip

import pytest

from tests.support import assert_error, check

SPEC = """
    task: %s
    dataset: {splits: {test: {path: test.csv, format: image-list}}, classes: label_map.csv}
    predictions: new.csv
"""
MAP = "0, daisy\n1, rose\n2, tulip\n"
DECISIONS = "id,prediction\nimg/a b.jpg,rose\nimg/2.jpg,daisy|tulip\nimg/3.jpg,\n"
CLEAN = "img/a b.jpg, 1, 0\nimg/2.jpg, 2\nimg/3.jpg\n"
SAVINGS = {
    "clean": CLEAN,
    "windows": ("\ufeff" + CLEAN.replace("\n", "\r\n\r\n")).encode(),
    "utf-16": CLEAN.encode("utf-16"),
    "padded": "img/a b.jpg,1,0\n,,\nimg/2.jpg,2.0,\nimg/3.jpg,,",
    "semicolons": "sep=;\nimg/a b.jpg;1;0\nimg/2.jpg;2;\nimg/3.jpg;;\n",
    "tabs": CLEAN.replace(", ", "\t"),
    "spaces": CLEAN.replace(",", ""),
    "quotes": '"img/a b.jpg","1","0"\n"img/2.jpg","2",""\n"img/3.jpg"\n',
}


@pytest.mark.parametrize("saving", SAVINGS)
def test_many_labels_or_none(run_spec, saving):
    result = run_spec(SPEC % "multilabel", {"test.csv": SAVINGS[saving], "label_map.csv": MAP, "new.csv": DECISIONS})
    assert [result["recall", name] for name in ("daisy", "rose", "tulip")] == [0, 1, 1]
    assert (result.examples, result["hamming_loss"]) == (3, pytest.approx(2 / 9))


def test_gzip_and_predictions_in_the_same_format(run_spec):
    spec = SPEC.replace("test.csv", "test.gz").replace("new.csv", "{path: new.txt, format: image-list}")
    files = {"test.gz": gzip.compress(b"a.jpg,0,1\n"), "label_map.csv": "0,x\n1,y\n", "new.txt": "a.jpg,1,0\n"}
    assert run_spec(spec % "multilabel", files)["recall", "x"] == 1


def test_index_1_is_the_positive_class(run_spec):
    spec = SPEC.replace("new.csv", "{path: new.csv, logits: out}") % "binary"
    files = {"test.csv": "a.jpg, 1\nb.jpg, 0\nc.jpg, 0", "new.csv": "id,out\na.jpg,2\nb.jpg,1\nc.jpg,-1\n"}
    result = run_spec(spec, files | {"label_map.csv": "0, dog\n1, cat\n"})
    assert [result["precision"], result["precision", "cat"], result["roc_auc"]] == [0.5, 0.5, 1]


def test_labels_are_indexes_even_where_classes_have_numbers_for_names(run_spec):
    files = {"test.csv": "a.jpg, 2\n", "label_map.csv": "0, 1\n1, 2\n2, 10\n", "new.csv": "id,prediction\na.jpg,10\n"}
    assert run_spec(SPEC % "multiclass", files)["recall", "10"] == 1


def test_unlabelled_images_are_dropped_only_on_request(run_spec):
    files = {"test.csv": "a.jpg, 1\n\nb.jpg\n", "label_map.csv": MAP, "new.csv": "id,y\na.jpg,rose\n"}
    assert_error(run_spec(SPEC % "multiclass", files), "test.csv, line 3", "b.jpg", "ignore")
    result = run_spec(SPEC % "multiclass" + '    options: {ignore: ""}')
    assert (result.examples, result["accuracy"]) == (1, 1)


def test_an_image_in_two_splits_is_found(run_spec):
    spec = """
        task: multiclass
        dataset:
          splits: {train: {path: train/a.csv, format: image-list}, test: {path: a.csv, format: image-list}}
        evaluation: {split: test}
        predictions: new.csv
    """
    files = {"train/a.csv": "1.jpg\n2.jpg, 0\n", "a.csv": "train/1.jpg, 1\n", "new.csv": "id,y\ntrain/1.jpg,1\n"}
    assert check(run_spec(spec, files), "duplicates").count == 1


@pytest.mark.parametrize(
    ("task", "text", "phrases"),
    [
        ("multilabel", "path,label\na.jpg,1\n", ["line 1", "no header"]),
        ("multilabel", "b.jpg,1\na.jpg, rose\n", ["line 2", "class indexes"]),
        ("multilabel", "b.jpg,1\na.jpg;1\n", ["line 2", "class indexes"]),
        ("multilabel", "a.jpg, -1\n", ["line 1", "class indexes"]),
        ("multilabel", "a.jpg, 0, 3\n", ["line 1", "'3'", "label map"]),
        ("multiclass", "a.jpg, 1, 0\n", ["line 1", "task: multilabel"]),
        ("multiclass", "a.jpg, 1\na.jpg, 0\n", ["line 2", "repeated"]),
        ("multiclass", "\n", ["no rows"]),
    ],
)
def test_a_malformed_list_names_its_line(run_spec, task, text, phrases):
    files = {"test.csv": text, "label_map.csv": MAP, "new.csv": "id,prediction\na.jpg,rose\n"}
    assert_error(run_spec(SPEC % task, files), *phrases)
