"""Beyond a limit, input is refused quickly and in little memory. Well within it, input works."""

import gzip
import io
import json
import subprocess
import sys
import zipfile

import numpy as np
import pytest
from openpyxl import Workbook

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="the memory cap needs Linux")

# A dense confusion matrix of 20,000 classes would take 3.2 GB.
CAPPED = """
import os, resource, sys
os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[:2])
resource.setrlimit(resource.RLIMIT_DATA, (1 << 30, 1 << 30))
import pytest
sys.exit(pytest.main(["--model-eval", "-q", "-p", "no:cacheprovider"]))
"""
MEGABYTE = 1 << 20


def spec(source, dataset="", more=""):
    return f"{{task: multiclass, dataset: {{splits: {{test: {source}}}, {dataset}}}, {more}}}"


def npy_header(shape, dtype="<f8"):
    stream = io.BytesIO()
    np.lib.format.write_array_header_1_0(stream, {"descr": dtype, "fortran_order": False, "shape": shape})
    return stream.getvalue()


def claiming_zip(member, size):
    """Its directory claims the size, which is all that a reader should need to look at."""
    stream = io.BytesIO()
    with zipfile.ZipFile(stream, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr(member, npy_header((size // 8,)))
        archive.getinfo(member).file_size = size
    return stream.getvalue()


def far_cell():
    book, stream = Workbook(), io.BytesIO()
    book.active["A1"] = book.active["XFD1048576"] = "label"
    book.save(stream)
    return stream.getvalue()


def numbered(rows, classes):
    return "id,label,prediction\n" + "".join(
        f"r{i},c{i % classes},c{(i + (i % 4 == 0)) % classes}\n" for i in range(rows)
    )


ALIASES = "a0: &a0 [x, x]\n" + "".join(f"a{i}: &a{i} [*a{i - 1}, *a{i - 1}, *a{i - 1}]\n" for i in range(1, 25))
REFUSED = {
    "gzip": (spec("bomb.csv.gz"), "unpacks from"),
    "npz": (spec("bomb.npz"), "unpacks from"),
    "xlsx": (spec("bomb.xlsx"), "unpacks from"),
    "far_cell": (spec("far.xlsx"), "column XFD and row 1,048,576"),
    "npy_shape": (spec("huge.npy"), "larger than memory"),
    "npy_without_content": (spec("hollow.npy"), "shape (1000000000000, 0)"),
    "long_line": (spec("line.csv"), "line 2: this row is longer than the limit"),
    "late_long_line": (spec("late.csv"), "line 102: this row is longer than the limit"),
    "columns": (spec("wide.csv"), "limit of 5,000 columns"),
    "nested_json": (spec("deep.jsonl"), "deep.jsonl"),
    "id_as_label": (spec("files.csv", "label: file"), "Check `dataset.label`"),
    "ids_as_classes": (spec("many.csv"), "not an id column"),
    "slices": (spec("rows.csv", more="slices: [id]"), "the limit is 100,000"),
    "class_slices": (
        spec("fewer.csv", more="gates: [{metric: recall, classes: all, slice: id, min: 0}]"),
        "20,000,000",
    ),
    "aliases": (ALIASES, "200,000 values"),
    "nesting": ("a: " + "[" * 50 + "]" * 50, "32 levels"),
    "spec_size": ("#" * 2 * MEGABYTE, "spec_size.eval.yaml"),
    "entities": ("{task: detection, dataset: {splits: {test: {path: voc, format: voc}}}, predictions: voc}", "DTD"),
}


@pytest.fixture(scope="module")
def results(tmp_path_factory):
    folder = tmp_path_factory.mktemp("limits")
    rows = gzip.compress((b"a" * 1023 + b"\n") * 1024) * 300
    files = {
        "bomb.csv.gz": rows,
        "bomb.npz": claiming_zip("label.npy", 1 << 40),
        "bomb.xlsx": claiming_zip("xl/workbook.xml", 1 << 40),
        "far.xlsx": far_cell(),
        "huge.npy": npy_header((10**12, 10)),
        "hollow.npy": npy_header((10**12, 0)),
        "line.csv": "label,prediction\na," + "b" * 10 * MEGABYTE,
        "late.csv": "label,prediction\n" + "a,a\n" * 100 + "a," + "b" * 10 * MEGABYTE + "\n",
        "wide.csv": "label" + ",x" * 200_000,
        "deep.jsonl": '{"label": ' + "[" * 200_000 + "]" * 200_000 + "}\n",
        "many.csv": numbered(100_001, 100_001),
        "rows.csv": numbered(100_001, 2),
        "files.csv": numbered(90_000, 2).replace("id", "file", 1),
        "fewer.csv": numbered(4600, 4600),
        "classes.csv": numbered(40_000, 20_000),
        "voc/a.xml": '<!DOCTYPE a [<!ENTITY b "c">]><annotation>&b;</annotation>',
        "pytest.ini": "[pytest]",
        "classes.eval.yaml": spec("classes.csv", more="gates: [{metric: f1_macro, min: 0.5}]"),
    } | {f"{name}.eval.yaml": text for name, (text, _) in REFUSED.items()}
    (folder / "voc").mkdir()
    for name, content in files.items():
        (folder / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    done = subprocess.run([sys.executable, "-c", CAPPED], cwd=folder, capture_output=True, text=True, check=False)
    assert done.returncode == 1, done.stdout + done.stderr
    specs = json.loads((folder / "model-eval-report" / "results.json").read_text())["specs"]
    return {found["path"].removesuffix(".eval.yaml"): found for found in specs}


@pytest.mark.parametrize("name", REFUSED)
def test_beyond_a_limit(results, name):
    messages = [check["message"] for check in results[name]["checks"] if check["outcome"] == "error"]
    assert REFUSED[name][1] in messages[0]


def test_twenty_thousand_classes_work(results):
    found = results["classes"]
    assert found["outcome"] == "passed"
    assert [row["value"] for row in found["metrics"] if row["metric"] == "accuracy"] == [0.75]
    assert len({row["class"] for row in found["metrics"]} - {None}) == 20_000
