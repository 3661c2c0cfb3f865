import re
from pathlib import Path

import pytest

HEAD = """
import numpy as np, pandas as pd, pytest
y, p, old = [0, 1, 1, 0], np.array([0.1, 0.9, 0.4, 0.2]), [0.1, 0.9, 0.8, 0.2]
frame = pd.DataFrame({"y": y, "p": p, "country": list("aabb")})
"""
TESTS = (
    HEAD
    + """
def test_passes(model_eval):
    assert model_eval("binary", y, probabilities=p, gates=[{"metric": "accuracy", "min": 0.7}])["accuracy"] == 0.75
    model_eval("binary", y, probabilities=p, gates=[{"metric": "accuracy", "min": 0.9, "severity": "warn"}])

def test_regresses(model_eval):
    gate = {"metric": "accuracy", "slice": "country", "max_regression": 0}
    model_eval("binary", frame.y, probabilities=frame.p, baseline=old, columns=frame[["country"]], gates=[gate])
"""
)


def test_it_works_without_the_flag(pytester):
    pytester.makepyfile(test_m=TESTS)
    run = pytester.runpytest()
    run.assert_outcomes(passed=1, failed=1)
    run.stdout.fnmatch_lines(["accuracy[[]country] failed: accuracy for country=b is 0.5000*"])
    run.stdout.no_fnmatch_line("*fixture.py*")
    assert not (pytester.path / "model-eval-report").exists()


@pytest.mark.parametrize("flags", [(), ("-n", "2")])
def test_results_join_the_reports(run_plugin, pytester, flags):
    run = run_plugin({"test_m.py": TESTS}, *flags)
    assert (run.ret, run.results["problems"]) == (1, [])
    assert [(spec["path"], spec["outcome"]) for spec in run.results["specs"]] == [
        ("test_m.py::test_passes", "passed"),
        ("test_m.py::test_passes-2", "warned"),
        ("test_m.py::test_regresses", "failed"),
    ]
    assert run.results["specs"][2]["checks"][1]["line"] == 11
    assert (pytester.path / "model-eval-report/test_m.py/test_regresses/confusion.csv").exists()


def test_the_fixture_alone_is_enough_and_has_the_marker(run_plugin):
    assert run_plugin({"test_m.py": TESTS}, "-m", "model_eval", "-k", "passes").ret == 0
    assert run_plugin({}, "--co").ret == 0


def test_a_caught_failure_still_fails_the_run(run_plugin):
    run = run_plugin({"test_m.py": TESTS.replace("def test_regresses", "@pytest.mark.xfail\ndef test_regresses")})
    assert (run.ret, run.results["outcome"]) == (1, "failed")


def test_a_snapshot_lies_beside_the_test(run_plugin, pytester):
    test = """
def test_m(model_eval):
    gates = [{"metric": "accuracy", "max_regression": 0}]
    model_eval("binary", y, probabilities=OUTPUT, baseline={"snapshot": "base.json"}, gates=gates)
"""
    assert run_plugin({"sub/test_m.py": HEAD + test.replace("OUTPUT", "old")}, "--model-eval-update-baseline").ret == 0
    assert (pytester.path / "sub/base.json").exists()
    worse = {"sub/test_worse.py": HEAD + test.replace("OUTPUT", "p")}
    assert run_plugin(worse, "sub/test_worse.py").results["outcome"] == "failed"


def test_data_frames_as_splits_are_checked_for_leakage(model_eval):
    import pandas as pd

    train = pd.DataFrame({"id": ["a", "b"], "x": [1.5, 2.5], "label": [0, 1]})
    test = pd.DataFrame({"id": ["b", "c"], "x": [3.5, 4.5], "label": [0, 1], "prediction": [0, 1]})
    with pytest.raises(pytest.fail.Exception, match="id failed: 1 of 2"):
        model_eval("binary", dataset={"splits": {"train": train, "test": test}}, evaluation={"split": "test"})


@pytest.mark.parametrize(
    ("arguments", "keys", "phrase"),
    [
        (("binary", [0, 1]), {"label": [0, 1], "gate": []}, "Did you mean 'gates'"),
        (("binary", [0, 1]), {"label": [0, 1], "gates": [{"metric": "acuracy", "min": 1}]}, "unknown metric"),
        (("binary", [0, 1]), {"label": [0], "gates": [{"metric": "accuracy", "min": 1}]}, "one entry per row"),
        (("binary", [0, 1]), {"probabilities": [0.5, float("nan")]}, "row 2"),
        (("binary", [0, 1]), {"label": [0, 1], "columns": ["a"]}, "must be a data frame"),
        (("binary",), {"label": [0, 1]}, "needs the truth"),
        (([0, 1], [0, 1]), {}, "takes the task first"),
    ],
    ids=range(7),
)
def test_bad_input_fails_the_test_with_one_clean_message(model_eval, arguments, keys, phrase):
    with pytest.raises(pytest.fail.Exception) as failure:
        model_eval(*arguments, **keys)
    assert (str(failure.value).count(phrase), failure.value.pytrace) == (1, False), failure.value


def test_the_manuals_tests_pass(run_plugin):
    page = (Path(__file__).parents[2] / "docs/fixture.md").read_text()
    run = run_plugin({"test_manual.py": "\n".join(re.findall(r"```python\n(.*?)```", page, re.DOTALL))})
    assert (run.ret, len(run.results["specs"])) == (0, 2)
