"""What differs on Windows, as far as another system can show it."""

import ntpath
from types import SimpleNamespace

import fsspec

from pytest_modeleval.core import files
from pytest_modeleval.sources import remote

ROWS = "label,prediction\n猫,犬\n犬,犬\n猫,猫\n"
SPEC = "task: multiclass\ndataset: {splits: {test: t.csv}}\ngates: [{metric: recall, classes: all, min: 0.99}]"
WARNING_TEST = """
def test_model(model_eval):
    gate = {"metric": "recall", "classes": "all", "min": 0.99, "severity": "warn"}
    model_eval("multiclass", list("猫犬猫"), label=list("犬犬猫"), gates=[gate])
"""


def test_a_report_keeps_its_lines_in_a_code_page(run_plugin, monkeypatch):
    monkeypatch.setenv("PYTHONIOENCODING", "cp1252")
    outcome = run_plugin({"t.csv": ROWS, "case.eval.yaml": SPEC}, subprocess=True)
    outcome.stdout.re_match_lines([r" +\\u732b +1\.0000 +0\.5000"])


def test_a_warning_fails_no_test_in_a_code_page(pytester, monkeypatch):
    monkeypatch.setenv("PYTHONIOENCODING", "cp1252")
    pytester.makepyfile(WARNING_TEST)
    outcome = pytester.runpytest_subprocess("-s")
    outcome.assert_outcomes(passed=1)
    assert "\\u732b" in outcome.stdout.str()


def test_a_copy_of_a_url_has_a_name_that_windows_allows(tmp_path, monkeypatch):
    monkeypatch.setattr(remote, "sys", SimpleNamespace(platform="win32"))
    store = fsspec.filesystem("memory")
    store.pipe("/host:5000/10:30.csv", b"label")
    copy = remote.fetched("memory://host:5000/10:30.csv", tmp_path)
    store.rm("/host:5000", recursive=True)
    assert copy == tmp_path / "host_5000" / "10_30.csv"
    assert copy.read_bytes() == b"label"


def test_a_path_on_another_drive_stays_whole(tmp_path, monkeypatch):
    across_drives = SimpleNamespace(relpath=lambda *_: ntpath.relpath("D:/data", "C:/specs"))
    monkeypatch.setattr(files, "os", SimpleNamespace(path=across_drives))
    assert files.relative_name(tmp_path / "t.csv", tmp_path) == (tmp_path / "t.csv").as_posix()
