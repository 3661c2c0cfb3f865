"""Labels, class files, ids and row order."""

import pytest

from pytest_modeleval.sources.building import table_of
from pytest_modeleval.sources.digests import digest, id_digests
from pytest_modeleval.sources.workspace import Workspace
from tests.support import assert_error


def spec(dataset="", more=""):
    return f"{{task: multiclass, dataset: {{splits: {{test: t.csv}}, {dataset}}}, {more}}}"


def pairs(truth, predicted):
    rows = zip(truth.split(","), predicted.split(","), strict=True)
    return {"t.csv": "label,prediction\n" + "".join(f"{a},{b}\n" for a, b in rows)}


@pytest.mark.parametrize(
    ("truth", "predicted", "accuracy"),
    [
        ("cat,dog", " CAT,Dog ", 1),
        ("café,tea", "cafe\u0301,tea", 1),
        ("1,0", "TRUE,0.0", 1),
        ("a,A", "A,A", 0.5),
        ("NA,EU,None", "NA,NA,None", 2 / 3),
    ],
)
def test_spellings(run_spec, truth, predicted, accuracy):
    assert run_spec(spec(), pairs(truth, predicted))["accuracy"] == accuracy


@pytest.mark.parametrize(
    ("truth", "predicted", "phrase"),
    [
        ("cat,dog,nan", "cat,dog,nan", "missing value"),
        ("cat,dog,dog", "cat,dog,<NA>", "missing value"),
        ("1,2,NA", "1,2,NA", "missing value"),
        ("cat,cat,Cat", "cat,cat,cat", "Spell them alike"),
        ("cat,cat,cat", "cat,cat,cat.", "Spell them alike"),
    ],
)
def test_doubtful_labels_are_classes_only_when_declared(run_spec, truth, predicted, phrase):
    assert_error(run_spec(spec(), pairs(truth, predicted)), "line 4", phrase, "dataset.classes")
    classes = sorted({*truth.split(","), *predicted.split(",")})
    assert run_spec(spec(f"classes: {classes}"), pairs(truth, predicted)).examples == 3


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("c.txt", "dog\r\n\r\ncat\r\n"),
        ("c.txt", "1, cat\n0, dog\n"),
        ("c.csv", 'Index;Name\n0;"dog"\n1;"cat"\n'),
        ("c.csv", 'class_name\n"dog"\n"cat"\n'),
        ("c.csv", "sep=;\n0;dog\n1;cat\n"),
        ("c.csv", "Our classes\n\nname,note,id\ncat,x,1\ndog,,0\n"),
        ("c.txt", "1e0,cat\n0E+00,dog\n"),
        ("c.json", '["dog", "cat"]'),
        ("c.json", '{"1": "cat", "0": "dog"}'),
        ("c.json", '{"cat": 1, "dog": 0}'),
    ],
)
def test_class_files(run_spec, name, content):
    assert run_spec(spec(f"classes: {name}"), pairs("dog,cat", "0,1") | {name: content})["accuracy"] == 1


@pytest.mark.parametrize(
    ("truth", "predicted", "phrase"),
    [
        ("label\na\nb\nc\n", ",prediction\n2,c\n0,a\n1,b\n", "unnamed index"),
        (",label\n7,a\n3,b\n5,c\n", ",prediction\n3,b\n5,c\n7,a\n", None),
        ("label\na\nb\nc\n", "id,prediction\n3,c\n1,a\n2,b\n", "column 'id'"),
        ("file,label\nx,a\ny,b\nz,c\n", "file,prediction\nz,c\nx,a\ny,b\n", "`dataset.id: file`"),
    ],
)
def test_rows_that_are_visibly_shuffled_do_not_match_by_position(run_spec, truth, predicted, phrase):
    files = {"t.csv": truth, "p.csv": predicted}
    assert_error(run_spec(spec(more="predictions: p.csv"), files), phrase or "shuffled", "match: position")
    assert run_spec(spec(more="predictions: {path: p.csv, match: position}"), files)["accuracy"] == 0


@pytest.mark.parametrize(
    ("truth", "predicted"),
    [
        (",label\n2,a\n0,b\n1,c\n", ",prediction\n0,a\n1,c\n2,b\n"),
        (",label\n2,a\n0,b\n1,c\n", ",prediction\n2,a\n0,c\n1,b\n"),
        ("label\na\nb\nc\n", "label\na\nc\nb\n"),
    ],
)
def test_a_split_that_was_sampled_before_predicting_matches_by_position(run_spec, truth, predicted):
    assert run_spec(spec(more="predictions: p.csv"), {"t.csv": truth, "p.csv": predicted})["accuracy"] == 1 / 3


@pytest.mark.parametrize("ids", [("1.0", "2.0"), ("1.2E+17", "1.2E+17")])
def test_ids_that_became_numbers_are_named_as_such(run_spec, ids):
    files = {"t.csv": "id,label\n1,a\n2,b\n", "p.csv": "id,prediction\n{},a\n{},b\n".format(*ids)}
    assert_error(run_spec(spec(more="predictions: p.csv"), files), ids[0], "save ids as text")


def test_digests_are_the_same_in_every_release():
    ids = ["a", " é ", "12", "012", "1" * 19]
    with Workspace() as workspace:
        found = id_digests(table_of({"id": ids}, "t", workspace), "id").tolist()
    assert found == [0x0CC175B9C0F1B6A8, digest("é"), 12, digest("012"), digest("1" * 19)]
    assert digest("a") == found[0]
