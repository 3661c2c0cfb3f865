"""Records of earlier runs, as a trend and as a baseline."""

import json
import re
from concurrent.futures import ThreadPoolExecutor

import pytest

from pytest_modeleval import evaluate
from tests.support import assert_error, check

SPEC = """
task: multiclass
dataset: {splits: {test: day.csv}}
baseline: {history: 3}
gates: [{metric: accuracy, max_regression: 0.05}]
"""
BY_COUNTRY = SPEC.replace("accuracy,", "accuracy, slice: country,")
FORMAT_1 = """{
  "format": 1,
  "spec": "m.eval.yaml",
  "time": "2027-01-04T02:00:07.118204+00:00",
  "commit": null,
  "dirty": null,
  "outcome": "passed",
  "task": "multiclass",
  "options": {},
  "examples": 1000,
  "fingerprint": "5d1c0a3e9b7f2a64",
  "metrics": [
    {"metric": "accuracy", "class": null, "slice": {}, "value": 0.93, "support": 1000}
  ]
}
"""


def day(number, right, countries=("DE", "FR"), rows=1000):
    classes = ("refund", "invoice")
    lines = (
        f"ticket-{number}-{row},{countries[row % len(countries)]},{classes[row // 6 % 2]},"
        f"{classes[(row // 6 + (row >= right * rows)) % 2]}\n"
        for row in range(rows)
    )
    return {"day.csv": "id,country,label,prediction\n" + "".join(lines)}


@pytest.fixture
def nightly(run_spec, tmp_path):
    def run(*accuracies, spec=SPEC, start=True, **data):
        for right in accuracies:
            files = day(len(list(tmp_path.glob("history/*"))), right, **data)
            result = run_spec(spec, files, history=tmp_path / "history", update_baseline=start)
            start = False
        return result

    return run


def test_the_baseline_is_the_last_passing_runs_on_whatever_data(nightly):
    result = nightly(0.99, 0.96, 0.5, 0.95, 0.94, 0.93)
    assert (result.outcome, result.find("accuracy").baseline_runs) == ("passed", [0.96, 0.95, 0.94])
    assert nightly(0.88, start=False).outcome == "failed"


def test_a_slow_decay_shows_against_the_first_record(nightly):
    result = nightly(0.96, 0.94, 0.92, 0.90, 0.88)
    assert result.outcome == "passed"
    assert "accuracy went from 0.9600 to 0.8800 (-0.08)" in result.notes[0]
    (trend,) = [figure for figure in result.figures if figure.title == "Trend of accuracy"]
    assert trend.series[0].y == [0.96, 0.94, 0.92, 0.90, 0.88]


def test_no_history_is_an_error_unless_one_is_started(nightly, run_spec):
    assert_error(nightly(0.9, start=False), "no passing run", "--model-eval-update-baseline")
    assert_error(run_spec(SPEC), "line 3", "--model-eval-history=DIR")
    assert check(nightly(0.9), "accuracy").outcome == "skipped"


def test_the_flag_that_starts_a_history_does_not_switch_it_off(nightly):
    nightly(0.95)
    assert nightly(0.5, start=True).outcome == "failed"


@pytest.mark.parametrize("earlier", [[0.9], [0.9, 0.9], [0.9, 0.91, 0.89]])
def test_noise_is_allowed_for(nightly, earlier):
    spec = SPEC.replace("0.05", "0, fail_when: significant")
    nightly(*earlier, spec=spec)
    assert nightly(0.7, spec=spec, start=False).outcome == "failed"
    assert nightly(0.885, spec=spec, start=False).outcome == "passed"


def test_a_new_slice_is_counted_as_not_judged_and_a_new_gate_is_an_error(nightly):
    nightly(0.9)
    assert_error(nightly(0.9, spec=BY_COUNTRY, start=False), "No passing run", "country=DE")
    nightly(0.9, spec=BY_COUNTRY)
    gate = check(nightly(0.9, spec=BY_COUNTRY, start=False, countries=("DE", "FR", "ZA")), "accuracy[country]")
    assert (gate.outcome, gate.unjudged, len(gate.findings)) == ("passed", 1, 2)


def test_runs_with_other_options_are_no_baseline(nightly):
    nightly(0.9)
    assert_error(nightly(0.9, spec=SPEC + "options: {ignore: [refund]}", start=False), "with this task and these")


def test_a_record_holds_no_row_content(nightly, tmp_path):
    nightly(0.9)
    (record,) = (tmp_path / "history").iterdir()
    assert not re.search("ticket|DE|refund", record.read_text())
    assert list(json.loads(record.read_text())) == list(json.loads(FORMAT_1))


def test_format_1_opens(nightly, tmp_path):
    nightly(0.9)
    next((tmp_path / "history").iterdir()).write_text(FORMAT_1)
    assert nightly(0.9, start=False).find("accuracy").baseline == 0.93


@pytest.mark.parametrize(
    ("text", "phrase"),
    [
        ("", "not a whole history record"),
        (FORMAT_1[:-30], "not a whole history record"),
        (FORMAT_1.replace("0.93", "NaN"), "not a whole history record"),
        (FORMAT_1.replace("passed", "fine"), "not a whole history record"),
        (FORMAT_1.replace('"format": 1', '"format": 2'), "Upgrade"),
    ],
)
@pytest.mark.parametrize("spec", [SPEC, "{task: multiclass, dataset: {splits: {test: day.csv}}}"])
def test_a_damaged_record_is_named(nightly, tmp_path, spec, text, phrase):
    nightly(0.9)
    (record,) = (tmp_path / "history").iterdir()
    record.write_text(text)
    assert_error(nightly(0.9, spec=spec), record.name, phrase)
    assert record.read_text() == text


def test_runs_at_once_each_leave_a_whole_record(nightly, tmp_path):
    nightly(0.9)
    with ThreadPoolExecutor(4) as pool:
        runs = [pool.submit(evaluate, tmp_path / "case.eval.yaml", history=tmp_path / "history") for _ in range(8)]
    assert {run.result().outcome for run in runs} == {"passed"}
    assert [json.loads(file.read_text())["outcome"] for file in (tmp_path / "history").iterdir()] == ["passed"] * 9


def test_a_folder_that_cannot_be_written_is_an_error(nightly, tmp_path):
    (tmp_path / "history").write_text("a file")
    assert_error(nightly(0.9), "The history", "Name a folder")


@pytest.mark.parametrize("flags", [(), ("-n", "2")])
def test_pytest_records_each_spec_once_and_a_deselected_failure_as_a_failure(run_plugin, pytester, flags):
    flags = ("--model-eval-history=history", *flags)
    first = run_plugin({"m.eval.yaml": SPEC} | day(1, 0.9), *flags, "--model-eval-update-baseline")
    second = run_plugin(day(2, 0.5), *flags, "-k", "suite")
    records = [json.loads(file.read_text()) for file in sorted((pytester.path / "history").iterdir())]
    assert (first.ret, second.ret, [record["outcome"] for record in records]) == (0, 0, ["passed", "failed"])
    assert "Trend of accuracy" in (pytester.path / "model-eval-report" / "report.html").read_text("utf-8")


def test_drops_that_passed_do_not_excuse_a_steady_slide(nightly):
    spec = SPEC.replace("0.05", "0, fail_when: significant").replace("history: 3", "history: 14") + "confidence: 0.995"
    assert nightly(0.85, 0.83, 0.81, spec=spec).outcome == "passed"
    assert nightly(0.79, 0.77, 0.75, 0.73, spec=spec, start=False).outcome == "failed"


@pytest.mark.parametrize("earlier", [[0.83, 0.87], [0.83, 0.87, 0.85]])
def test_a_short_history_judges_many_comparisons(nightly, earlier):
    gates = "[{metric: accuracy, X}, {metric: recall, classes: all, slice: country, X}]"
    spec = SPEC.partition("gates")[0] + "gates: " + gates.replace("X", "max_regression: 0.01, fail_when: significant")
    assert nightly(*earlier, 0.85, spec=spec).outcome == "passed"
    assert nightly(0.6, spec=spec, start=False).outcome == "failed"


def test_projects_of_one_checkout_keep_their_own_records(run_plugin, pytester):
    (pytester.path / ".git").mkdir()
    for project, right in (("weak", 0.7), ("strong", 0.95)):
        files = {"pytest.ini": "[pytest]", "m.eval.yaml": SPEC} | day(1, right)
        flags = (project, "--model-eval-history=history", "--model-eval-update-baseline")
        run_plugin({f"{project}/{name}": text for name, text in files.items()}, *flags)
    names = {json.loads(file.read_text())["spec"] for file in (pytester.path / "history").iterdir()}
    assert names == {"weak/m.eval.yaml", "strong/m.eval.yaml"}
