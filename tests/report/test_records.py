import csv
import json
import subprocess

from pytest_modeleval import __version__
from pytest_modeleval.core.results import MetricValue, RunResult, Sheet, SpecResult
from pytest_modeleval.report import write_reports
from pytest_modeleval.report.folder import ReportFolder, write_sheet
from pytest_modeleval.report.terminal import spec_lines
from tests.report.samples import PRIVATE, full_spec, numbered


def written(folder, spec):
    reports = ReportFolder(folder / "report")
    with reports.replaced():
        write_reports(RunResult([spec]), reports, folder)
    return json.loads((folder / "report" / "results.json").read_text())


def test_the_files_hold_every_value_and_fault(tmp_path):
    spec = full_spec(classes=numbered("c", 300))
    (record,) = written(tmp_path, spec)["specs"]
    with (tmp_path / "report" / "metrics.csv").open() as file:
        rows = list(csv.DictReader(file))
    assert [float(row["value"]) for row in rows] == [row["value"] for row in record["metrics"]]
    assert [float(row["difference_low"]) for row in rows] == [row.difference_interval[0] for row in spec.metrics]
    weak = [row.class_name for row in spec.metrics if row.metric == "recall" and row.value < 0.86]
    assert [fault["class"] for fault in record["checks"][2]["faults"]] == weak
    assert record["fingerprint"] == spec.fingerprint
    assert PRIVATE not in json.dumps(record)


def test_the_commit_is_recorded_only_inside_a_repository(tmp_path, monkeypatch):
    def git(*arguments):
        command = ["git", "-c", "user.name=t", "-c", "user.email=t@example.org", *arguments]
        return subprocess.run(command, cwd=tmp_path, check=True, capture_output=True, text=True).stdout.strip()

    monkeypatch.setenv("GIT_CEILING_DIRECTORIES", str(tmp_path.parent))
    results = written(tmp_path, full_spec())
    assert (results["commit"], results["versions"]["pytest-modeleval"]) == (None, __version__)
    git("init")
    git("commit", "--allow-empty", "--no-gpg-sign", "-m", "Start")
    assert written(tmp_path, full_spec())["commit"] == git("rev-parse", "HEAD")
    monkeypatch.setenv("PATH", "")
    assert written(tmp_path, full_spec())["commit"] is None


def test_the_terminal_keeps_the_weakest_classes_of_a_loss():
    rows = [MetricValue("loss", f"c{index}", {}, index, None, 1) for index in range(40)]
    spec = SpecResult("m", metrics=rows, class_headline=["loss"], directions={"loss": "lower"})
    lines = list(spec_lines(spec, 80))
    assert [line.split()[0] for line in lines if "000" in line][:2] == ["c39", "c38"]
    assert "the other 15" in lines[-1]


def test_a_carriage_return_stays_in_its_cell(tmp_path):
    rows = [["img-7\r=1+1", 0.5], ["two\r\nlines", 1]]
    write_sheet(Sheet("errors.csv", ["id", "loss"], lambda: rows), tmp_path / "errors.csv")
    assert (tmp_path / "errors.csv").read_bytes() == b'id,loss\n"img-7\r=1+1",0.5\n"two\r\nlines",1\n'
