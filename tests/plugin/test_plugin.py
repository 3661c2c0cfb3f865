import subprocess
import sys

import pytest

from tests.conftest import write_files

SPEC = """
task: multiclass
dataset: {splits: {test: t.csv}}
gates:
  - {metric: accuracy, min: 0.5}
  - {metric: recall, classes: all, min: 0.9}
  - {metric: mcc, min: 0.99, severity: warn}
"""
FILES = {"m.eval.yaml": SPEC, "t.csv": "label,prediction\na,a\nb,b\nc,a\n"}
COUNTING = """
import pytest_modeleval.plugin.sender as sender

def counting(plan, *arguments, run=sender.run):
    with open("runs.txt", "a") as file:
        file.write(plan.document.name + "\\n")
    return run(plan, *arguments)

sender.run = counting
"""


def outcomes(run):
    return {check["name"]: check["outcome"] for check in run.results["specs"][0]["checks"]}


def test_items_reports_and_summary(run_plugin, pytester):
    run = run_plugin(FILES, "--junitxml=junit.xml", "-W", "error")
    assert run.ret == 1
    assert run.parseoutcomes() == {"failed": 1, "passed": 2, "skipped": 3, "warned": 1}
    assert outcomes(run).items() >= {"accuracy": "passed", "recall": "failed", "mcc": "warned"}.items()
    run.stdout.fnmatch_lines(["*m.eval.yaml: failed, 3 rows", "*accuracy*0.6667", "  c *1 *0 *0", "*WARNED mcc*"])
    report = pytester.path / "model-eval-report"
    assert (report / "m" / "confusion.csv").read_text().splitlines()[1:] == ["a,1,0,0", "b,0,1,0", "c,1,0,0"]
    assert {"report.html", "summary.md", "metrics.csv", "checks.csv"} < {file.name for file in report.iterdir()}
    assert "recall for class c is 0.0000" in (pytester.path / "junit.xml").read_text()


@pytest.mark.parametrize("selection", [("-k", "accuracy"), ("-m", "model_suite")])
def test_deselected_gates_are_skipped(run_plugin, selection):
    run = run_plugin(FILES, *selection)
    assert (run.ret, run.results["outcome"], outcomes(run)["recall"]) == (0, "passed", "skipped")


def test_last_failed_reruns_only_that_gate(run_plugin):
    run_plugin(FILES)
    assert run_plugin({}, "--lf").parseoutcomes()["failed"] == 1


def test_stopping_early_leaves_the_rest_unjudged(run_plugin):
    assert outcomes(run_plugin(FILES, "-x"))["mcc"] == "error"


def test_collection_reads_no_data_and_writes_nothing(run_plugin):
    run = run_plugin({"m.eval.yaml": SPEC}, "--co", "-q")
    run.stdout.fnmatch_lines(["m.eval.yaml::suite", "m.eval.yaml::accuracy", "m.eval.yaml::leakage[[]id]"])
    assert (run.ret, run.results) == (0, None)


def test_a_broken_spec_is_one_item_and_the_others_run(run_plugin):
    run = run_plugin(FILES | {"broken.eval.yml": "task: ["})
    assert [(spec["outcome"], len(spec["checks"])) for spec in run.results["specs"]] == [("error", 1), ("failed", 7)]


def test_finding_no_spec_fails(run_plugin):
    run = run_plugin({"test_other.py": "def test_other(): pass"})
    assert (run.ret, run.results["outcome"]) == (5, "error")


def test_a_spec_without_the_flag_is_a_usage_error(pytester):
    pytester.makefile(".eval.yaml", m=SPEC)
    pytester.runpytest("m.eval.yaml").stderr.fnmatch_lines(["*Add --model-eval*"])


def test_only_its_own_old_files_are_removed(run_plugin, pytester):
    run_plugin(FILES | {"model-eval-report/notes.txt": "mine"})
    (pytester.path / "m.eval.yaml").rename(pytester.path / "n.eval.yaml")
    run_plugin({})
    report = pytester.path / "model-eval-report"
    assert [(report / name).exists() for name in ("m", "n/confusion.csv", "notes.txt")] == [False, True, True]


@pytest.mark.parametrize("mode", ["load", "loadfile", "loadgroup"])
def test_xdist_evaluates_each_spec_once_with_the_same_results(run_plugin, pytester, mode):
    files = FILES | {f"{name}.eval.yaml": SPEC.replace("accuracy", "fbeta_macro@2") for name in "abc"}
    serial = run_plugin(files)
    parallel = run_plugin({"conftest.py": COUNTING}, "-n", "2", f"--dist={mode}", "--strict-markers", subprocess=True)
    assert (parallel.ret, parallel.results["specs"]) == (1, serial.results["specs"])
    assert sorted((pytester.path / "runs.txt").read_text().split()) == [f"{name}.eval.yaml" for name in "abcm"]


def test_arrays_are_freed_after_a_failing_spec(run_plugin):
    probe = """
    import gc
    def test_nothing_is_held():
        gc.collect()
        assert not [kept for kept in gc.get_objects() if type(kept).__name__ in ("ClassificationData", "Measurements")]
    """
    run = run_plugin(FILES | {"test_z.py": probe}, subprocess=True)
    assert run.parseoutcomes()["failed"] == 1


def test_nothing_heavy_is_imported_without_the_flag(tmp_path):
    heavy = ("numpy", "duckdb", "pydantic", "jinja2", "yaml")
    (tmp_path / "test_light.py").write_text(f"import sys\ndef test(): assert not set({heavy}) & set(sys.modules)")
    command = [sys.executable, "-m", "pytest", "--noconftest", "-p", "pytest_modeleval.plugin"]
    done = subprocess.run(command, cwd=tmp_path, env={"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}, capture_output=True)
    assert done.returncode == 0, done.stdout


def test_the_terminal_says_why_no_leakage_check_ran(run_plugin):
    files = {"m.eval.yaml": "task: binary\ndataset: {splits: {test: t.csv}}", "t.csv": "label,prediction\n0,0\n1,1\n"}
    run_plugin(files).stdout.fnmatch_lines(["  Leakage: Not checked: there is no training split.*"])


def test_the_garbage_collector_is_left_as_it_was(pytester):
    write_files(
        pytester.path, FILES | {"test_z.py": "import gc, sys\ndef test(): assert gc.get_freeze_count() == sys.n"}
    )
    script = """
import gc, sys, pytest
sys.n = gc.get_freeze_count()
for selection in ("test_z", "suite"):
    assert pytest.main(["--model-eval", "-k", f"suite or {selection}"]) == 0
    assert (gc.get_freeze_count(), gc.isenabled()) == (sys.n, True)
"""
    assert pytester.run(sys.executable, "-c", script).ret == 0


def test_selecting_gates_does_not_hide_a_broken_spec(run_plugin):
    run = run_plugin(FILES | {"broken.eval.yml": SPEC.replace("min:", "mni:")}, "-m", "model_gate", "-k", "accuracy")
    assert (run.ret, run.parseoutcomes()["failed"], run.results["outcome"]) == (1, 1, "error")


@pytest.mark.parametrize("flags", [(), ("-n", "2")])
def test_what_was_not_judged_is_counted_in_the_last_lines(run_plugin, pytester, flags):
    gates = "[{metric: recall, classes: all, min: 0.5, min_support: 3}]"
    spec = f"{{task: multiclass, dataset: {{splits: {{test: t.csv}}}}, gates: {gates}}}"
    rows = "label,prediction\n" + "invoice,invoice\n" * 3 + "fraud,invoice\nrefund,invoice\n"
    run = run_plugin({"m.eval.yaml": spec, "t.csv": rows}, *flags)
    verdict = "Model evaluation passed, with 3 checks skipped and 2 classes or slices not judged"
    assert [line for line in run.outlines if line][-2].startswith(verdict)
    assert (pytester.path / "model-eval-report" / "summary.md").read_text("utf-8").splitlines()[0].endswith(verdict)
