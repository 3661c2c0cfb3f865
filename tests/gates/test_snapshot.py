import pandas as pd
import pytest

from tests.support import assert_error, check

SPEC = """
task: multiclass
dataset: {splits: {test: t.csv}}
baseline: {snapshot: base.json}
gates: [{metric: accuracy, min: 0.5, max_regression: 0}]
"""
GOOD = "id,label,prediction\n1,a,a\n2,b,b\n3,c,a\n4,c,c\n"
# Written by format 1. Every later release must open it.
FORMAT_1 = """{
  "format": 1,
  "task": "multiclass",
  "examples": 4,
  "fingerprint": "5269e6f840cc5c46",
  "slices": {},
  "metrics": [
    {"metric": "accuracy", "class": null, "slice": {}, "value": 0.75}
  ]
}
"""


@pytest.fixture
def snapshot(run_spec, tmp_path):
    assert run_spec(SPEC, {"t.csv": GOOD}, update_baseline=True).outcome == "passed"
    return tmp_path / "base.json"


def test_only_the_flag_writes_one(run_spec, tmp_path):
    assert_error(run_spec(SPEC, {"t.csv": GOOD}), "--model-eval-update-baseline")
    assert not (tmp_path / "base.json").exists()


def test_a_regression_against_it_fails(run_spec, snapshot):
    assert run_spec(SPEC).outcome == "passed"
    assert run_spec(SPEC, {"t.csv": GOOD.replace("2,b,b", "2,b,a")}).outcome == "failed"


def test_a_model_below_its_floor_is_not_recorded(run_spec, snapshot):
    before = snapshot.read_text()
    assert run_spec(SPEC, {"t.csv": "id,label,prediction\n1,a,b\n2,b,a\n"}, update_baseline=True).outcome == "failed"
    assert snapshot.read_text() == before


def test_row_order_and_file_format_do_not_change_it(run_spec, snapshot, tmp_path):
    before = snapshot.read_text()
    pd.read_csv(tmp_path / "t.csv").iloc[::-1].to_parquet(tmp_path / "t.parquet")
    run_spec(SPEC.replace("t.csv", "t.parquet"), update_baseline=True)
    assert snapshot.read_text() == before


def test_other_data_is_an_error(run_spec, snapshot):
    assert_error(run_spec(SPEC, {"t.csv": GOOD.replace("3,c,a", "3,a,a")}), "fingerprint")


def test_a_metric_that_it_lacks_is_an_error(run_spec, snapshot):
    assert_error(run_spec(SPEC.replace("accuracy", "fbeta_macro@3")), "no value of fbeta_macro@3")


def test_a_file_of_the_user_is_not_overwritten(run_spec, tmp_path):
    assert_error(run_spec(SPEC, {"t.csv": GOOD, "base.json": "[1, 2]"}, update_baseline=True), "not a whole snapshot")
    assert (tmp_path / "base.json").read_text() == "[1, 2]"


def test_format_1_opens(run_spec):
    result = run_spec(SPEC, {"t.csv": GOOD, "base.json": FORMAT_1})
    assert (result.outcome, result.find("accuracy").baseline) == ("passed", 0.75)


def test_a_leaking_split_is_not_recorded(run_spec, tmp_path):
    spec = SPEC.replace("{test: t.csv}}", "{train: u.csv, test: t.csv}}\nevaluation: {split: test}")
    result = run_spec(spec, {"t.csv": GOOD, "u.csv": "id,label\n3,c\n9,a\n"}, update_baseline=True)
    assert (result.outcome, (tmp_path / "base.json").exists()) == ("failed", False)


def test_a_regression_can_be_recorded_on_purpose(run_spec, snapshot):
    assert run_spec(SPEC, {"t.csv": GOOD.replace("2,b,b", "2,b,a")}, update_baseline=True).outcome == "passed"
    assert run_spec(SPEC).find("accuracy").baseline == 0.5


def test_an_update_keeps_a_link_and_the_files_mode(run_spec, snapshot, tmp_path):
    target = snapshot.rename(tmp_path / "v1.json")
    target.chmod(0o640)
    snapshot.symlink_to(target)
    run_spec(SPEC, {"t.csv": GOOD.replace("3,c,a", "3,c,c")}, update_baseline=True)
    assert (snapshot.is_symlink(), target.stat().st_mode & 0o777) == (True, 0o640)
    assert run_spec(SPEC).find("accuracy").baseline == 1


@pytest.mark.parametrize(
    ("text", "phrase"),
    [
        (FORMAT_1[:-20], "not a whole snapshot"),
        (FORMAT_1.replace("0.75", "NaN"), "not a whole snapshot"),
        (FORMAT_1.replace("0.75", "9" * 400), "not a whole snapshot"),
        (FORMAT_1.replace(": 4", ': "4"'), "not a whole snapshot"),
        (FORMAT_1.replace("0.75}", '0.75}, {"metric": "accuracy", "class": null, "slice": {}, "value": 0}'), "whole"),
        (FORMAT_1.replace('"format": 1', '"format": 3'), "Upgrade"),
        ("version https://git-lfs.github.com/spec/v1\n", "LFS"),
    ],
)
def test_a_damaged_one_is_an_error(run_spec, text, phrase):
    assert_error(run_spec(SPEC, {"t.csv": GOOD, "base.json": text}), phrase)


def test_other_values_in_a_gated_slice_column_are_other_data(run_spec):
    spec, data = SPEC.replace("min: 0.5", "slice: site"), "label,prediction,site\na,a,x\nb,b,x\na,b,y\n"
    run_spec(spec, {"t.csv": data}, update_baseline=True)
    assert_error(run_spec(spec, {"t.csv": data.replace("b,b,x", "b,b,y")}), "slice column 'site'")


def test_a_snapshot_of_another_task_is_an_error(run_spec):
    assert_error(
        run_spec(SPEC, {"t.csv": GOOD, "base.json": FORMAT_1.replace("multiclass", "tagging")}), "task tagging"
    )


def test_a_value_that_it_lacks_is_named_with_its_class(run_spec):
    files = {"t.csv": GOOD, "base.json": FORMAT_1}
    assert_error(run_spec(SPEC.replace("accuracy", "recall, classes: [b]"), files), "no value of recall for class b.")
    assert_error(run_spec(SPEC.replace("accuracy", "mcc"), files), "no value of mcc.")


def test_an_update_skips_only_the_limits_against_the_baseline(run_spec):
    spec = SPEC.replace("0.5, max", "0.5}, {metric: mcc, max")
    result = run_spec(spec, {"t.csv": GOOD}, update_baseline=True)
    found = [check(result, name) for name in ("accuracy", "mcc")]
    assert [(c.outcome, "being updated" in c.message) for c in found] == [("passed", False), ("skipped", True)]


def test_a_regression_against_it_gets_no_p_value(run_spec, snapshot):
    result = run_spec(SPEC.replace("min: 0.5", "min: 0.99"), {"t.csv": GOOD.replace("2,b,b", "2,b,a")})
    found = check(result, "accuracy")
    assert {f.limit: f.within_noise for f in found.findings} == {"min": False, "max_regression": None}
    assert "A snapshot cannot tell whether that is sampling noise" in found.message
