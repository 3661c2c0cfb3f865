"""However a run ends, it is not green unless it judged everything, and no earlier run's report is left."""

import errno
import json
import os
import shutil
import subprocess
import sys
import threading

import pytest

from pytest_modeleval.core.results import RunResult
from pytest_modeleval.plugin.publishing import publish
from pytest_modeleval.report.folder import MANIFEST, ReportFolder, spec_folders

SPEC = "task: multiclass\ndataset: {splits: {test: t.csv}}\ngates: [{metric: accuracy, min: 0.5}]\n"
FILES = {"m.eval.yaml": SPEC, "t.csv": "label,prediction\na,a\nb,b\nc,a\n"}
FAILING = FILES | {"m.eval.yaml": SPEC.replace("0.5", "0.9")}
SNAPSHOT = FILES | {"m.eval.yaml": SPEC + "baseline: {snapshot: base.json}\n"}
UPDATE = "--model-eval-update-baseline"


def at_the_gate(action):
    hook = f"def pytest_runtest_setup(item):\n    if item.name == 'accuracy': {action}"
    return {"conftest.py": f"import os, pytest\n{hook}"}


def marking(mark):
    hook = f"def pytest_collection_modifyitems(items):\n    for item in items: item.add_marker(pytest.mark.{mark})"
    return {"conftest.py": f"import pytest\n{hook}"}


@pytest.fixture(autouse=True)
def not_a_worker(monkeypatch):
    monkeypatch.delenv("PYTEST_XDIST_WORKER", raising=False)


@pytest.fixture
def report(pytester):
    return pytester.path / "model-eval-report"


@pytest.fixture
def green_before(run_plugin):
    assert run_plugin(FILES).results["outcome"] == "passed"


@pytest.mark.parametrize(
    ("files", "flags"),
    [
        (at_the_gate("pytest.exit('enough', returncode=0)"), ()),
        (at_the_gate("raise SystemExit(0)"), ()),
        (marking("skip"), ()),
        ({"conftest.py": "import no_such_module"}, ()),
        ({"test_broken.py": "import no_such_module"}, ()),
        ({"a_test.py": "def test_first(): assert False"}, ("-x",)),
        ({}, ("--no-such-flag",)),
        ({}, ("no/such/path",)),
        ({}, ("--setup-only",)),
        ({}, ("--setup-plan",)),
        ({}, ("--model-eval-base-ref=",)),
    ],
)
def test_a_run_cut_short_is_an_error(green_before, run_plugin, report, files, flags):
    run = run_plugin(files, *flags)
    assert (run.ret != 0, run.results["outcome"]) == (True, "error")
    assert "passed" not in (report / "summary.md").read_text().splitlines()[0]


@pytest.mark.parametrize(
    ("files", "flags"),
    [
        (at_the_gate("raise KeyboardInterrupt"), ()),
        (at_the_gate("os.kill(os.getpid(), 9)"), ()),
        ({"conftest.py": "import os; os.kill(os.getpid(), 9)"}, ()),
        (at_the_gate("os._exit(0)"), ("-n", "1")),
    ],
)
def test_a_process_that_dies_leaves_an_error_and_no_snapshot(green_before, run_plugin, pytester, files, flags):
    run = run_plugin(SNAPSHOT | files, UPDATE, *flags, subprocess=not flags)
    assert (run.ret != 0, run.results["outcome"]) == (True, "error")
    assert not (pytester.path / "base.json").exists()


def test_a_spec_is_listed_though_its_only_worker_died(run_plugin):
    conftest = {"conftest.py": "import os\ndef pytest_runtest_setup(): os._exit(1)"}
    run = run_plugin(FILES | conftest, "-n", "1", "--max-worker-restart=0")
    assert ("accuracy", "error") in [(check["name"], check["outcome"]) for check in run.results["specs"][0]["checks"]]


@pytest.mark.parametrize(
    "files", [marking("xfail"), {"conftest.py": "def pytest_sessionfinish(session): session.exitstatus = 0"}]
)
def test_a_conftest_cannot_excuse_a_failed_gate(run_plugin, files):
    run = run_plugin(FAILING | files)
    assert (run.ret, run.results["outcome"]) == (1, "failed")


@pytest.mark.parametrize("plugin", ["terminal", "cacheprovider", "xdist"])
def test_other_plugins_may_be_absent(run_plugin, plugin):
    run = run_plugin(FAILING, "-p", f"no:{plugin}")
    assert (run.ret, run.results["outcome"]) == (1, "failed")


@pytest.mark.parametrize("flag", ["--help", "--fixtures", "--markers", "--co"])
def test_asking_for_information_keeps_the_report(green_before, run_plugin, flag):
    run = run_plugin({}, flag)
    assert (run.ret, run.results["outcome"]) == (0, "passed")


def test_last_failed_may_leave_out_specs_but_not_lack_them(run_plugin, pytester):
    mended = {"test_a.py": "import os\ndef test_a(): assert os.path.exists('mended')"}
    run_plugin(mended)
    assert run_plugin({"mended": ""}, "--lf").ret == 5
    (pytester.path / "mended").unlink()
    run_plugin(FILES)
    assert run_plugin({"mended": ""}, "--lf").ret == 0


@pytest.mark.parametrize("mode", ["worksteal", "each"])
def test_a_spec_on_several_workers_gives_the_serial_results(run_plugin, report, mode):
    serial = run_plugin(FAILING | {"a@1.eval.yaml": SPEC.replace("accuracy", "fbeta_macro@2")})
    parallel = run_plugin({}, "-n", "2", f"--dist={mode}", "--strict-markers")
    assert (parallel.ret, parallel.results["specs"]) == (1, serial.results["specs"])
    assert sorted(file.parent.name for file in report.glob("*/confusion.csv")) == ["a@1", "m"]


@pytest.mark.parametrize(
    "target",
    [
        "pipeline.running.judge_gates",
        "pipeline.running.check_leakage",
        "engine.suite.describe",
        "plugin.items.make_plan",
        "plugin.sender.write_sheet",
        "plugin.collector.unpacked",
    ],
)
def test_a_bug_of_ours_is_an_error(run_plugin, monkeypatch, target):
    monkeypatch.setattr(f"pytest_modeleval.{target}", lambda *_: 1 / 0)
    run = run_plugin(FILES)
    assert (run.ret, run.results["outcome"]) == (1, "error")
    assert "bug in the plugin" in json.dumps(run.results)


def test_a_bug_in_the_reports_is_an_error(run_plugin, monkeypatch):
    monkeypatch.setattr("pytest_modeleval.report.html_page", lambda run, *_: 1 / 0 if run.specs else "")
    run = run_plugin(FILES)
    assert (run.ret, run.results["outcome"]) == (1, "error")


@pytest.mark.skipif(sys.platform == "win32", reason="it needs a limit on the size of files")
def test_a_full_disk_leaves_no_pass(green_before, run_plugin, report):
    limit = "import resource\ndef pytest_runtest_teardown(): resource.setrlimit(resource.RLIMIT_FSIZE, (3000, 3000))"
    command = [sys.executable, "-m", "pytest", "--model-eval", "-p", "no:cacheprovider", "-s"]
    (report.parent / "conftest.py").write_text(limit)
    done = subprocess.run(command, capture_output=True, text=True)
    assert (done.returncode, "Traceback" in done.stdout + done.stderr) == (1, False)
    assert "reports cannot be written" in done.stdout
    assert json.loads((report / "results.json").read_text())["outcome"] == "error"
    assert not list(report.glob(".*"))


def test_an_unusable_report_folder_is_a_usage_error(run_plugin):
    run = run_plugin(FILES, "--model-eval-report=t.csv/out")
    run.stderr.fnmatch_lines(["*reports cannot be written*--model-eval-report*"])
    assert run.ret == 4


@pytest.mark.parametrize("name", ["summary.md", "results.json", MANIFEST, "m/confusion.csv", "m"])
def test_a_file_of_the_user_in_the_way_stays(run_plugin, report, name):
    run = run_plugin(FILES | {f"model-eval-report/{name}": '{"outcome": "mine"}'})
    assert (run.ret != 0, (report / name).read_text()) == (True, '{"outcome": "mine"}')
    assert run_plugin({}).ret != 0


@pytest.mark.parametrize("name", ["summary.md", "m", MANIFEST])
def test_nothing_is_written_or_removed_through_a_link(green_before, run_plugin, report, tmp_path, name):
    (report / name).rename(tmp_path / name)
    (report / name).symlink_to(tmp_path / name)
    before = {file: file.read_bytes() for file in tmp_path.rglob("*") if file.is_file()}
    run = run_plugin(FAILING | {"t.csv": "label,prediction\nx,y\ny,y\n"})
    assert (run.ret != 0, (report / name).is_symlink()) == (True, True)
    assert run.results is None or run.results["outcome"] == "error"
    assert {file: file.read_bytes() for file in tmp_path.rglob("*") if file.is_file()} == before


def test_the_manifest_cannot_reach_outside(green_before, run_plugin, report):
    with (report / MANIFEST).open("a") as manifest:
        manifest.write(f'"../t.csv"\n{json.dumps(str(report.parent / "t.csv"))}\n"\\u0000"\n"cut')
    assert run_plugin({}).ret == 0


def test_a_folder_restored_without_hidden_files_is_reused(green_before, run_plugin, report):
    shutil.copytree(report, "restored", ignore=shutil.ignore_patterns(".*"))
    shutil.rmtree(report)
    shutil.move("restored", report)
    assert run_plugin(FAILING).results["outcome"] == "failed"


def test_without_its_manifest_a_folder_still_loses_its_verdict(green_before, run_plugin, report):
    (report / MANIFEST).unlink()
    run = run_plugin({})
    assert (run.ret, run.results["outcome"]) == (4, "error")


def test_each_spec_gets_a_folder_of_its_own_inside():
    paths = ["a.eval.yaml", "a.eval.yml", "A.eval.yaml", "a-2.eval.yaml", "../a.eval.yaml", "...eval.yaml"]
    paths += [".eval.yaml", "/a.eval.yaml", "results.json.eval.yaml", "t.py::test[../../x:y]", "é" * 300]
    folders = spec_folders(paths).values()
    assert len({folder.casefold() for folder in folders}) == len(paths)
    parts = [part for folder in folders for part in folder.split("/")]
    assert not {"", ".", "..", "results.json"} & set(parts)
    assert max(len(part.encode()) for part in parts) < 200
    assert spec_folders(["b/a.eval.yml"]) == {"b/a.eval.yml": "b/a"}


def test_a_run_in_the_middle_of_another_does_not_mix_with_it(run_plugin, report):
    other = "import subprocess, sys\ndef test_other_run():\n    assert subprocess.run(COMMAND).returncode == 1"
    command = "[sys.executable, '-m', 'pytest', '--model-eval', 'n.eval.yaml']"
    files = FILES | {"n.eval.yaml": FAILING["m.eval.yaml"], "test_z.py": other.replace("COMMAND", command)}
    run = run_plugin(files, "m.eval.yaml", "test_z.py")
    assert (run.ret, [spec["path"] for spec in run.results["specs"]]) == (0, ["m.eval.yaml"])
    assert [file.parent.name for file in report.glob("*/confusion.csv")] == ["m"]


@pytest.mark.skipif(sys.platform == "win32", reason="there is no lock")
def test_a_run_waits_while_another_writes(tmp_path):
    folder = ReportFolder(tmp_path)
    second = threading.Thread(target=publish, args=(RunResult([], ["second"]), tmp_path, tmp_path))
    with folder.replaced():
        second.start()
        second.join(0.3)
        folder.write_text("summary.md", "first")
        assert (folder.faults, second.is_alive()) == ([], True)
    second.join()
    assert "second" in (tmp_path / "summary.md").read_text()


def test_a_snapshot_that_cannot_be_finished_leaves_the_old_one(run_plugin, pytester, monkeypatch):
    def full(_):
        raise OSError(errno.ENOSPC, "No space left on device")

    run_plugin(SNAPSHOT, UPDATE)
    before = (pytester.path / "base.json").read_text()
    monkeypatch.setattr(os, "fsync", full)
    run = run_plugin({"t.csv": "label,prediction\na,a\nb,b\n"}, UPDATE)
    assert (run.ret, (pytester.path / "base.json").read_text()) == (1, before)
    assert "No space left" in run.results["problems"][0]
    assert not list(pytester.path.glob(".base*"))


def test_specs_that_share_a_snapshot_must_agree_on_it(run_plugin, pytester):
    other = {"n.eval.yaml": SNAPSHOT["m.eval.yaml"].replace("t.csv", "u.csv").replace("base.json", "./base.json")}
    run = run_plugin(SNAPSHOT | other | {"u.csv": "label,prediction\na,a\nb,b\nc,c\n"}, UPDATE)
    assert (run.ret, (pytester.path / "base.json").exists()) == (1, False)
    assert "m.eval.yaml, n.eval.yaml would write different values" in run.results["problems"][0]
    assert run_plugin({"u.csv": FILES["t.csv"]}, UPDATE, "-n", "2").ret == 0
    assert run_plugin({}).ret == 0


def test_deselecting_a_broken_floor_writes_no_snapshot(run_plugin, pytester):
    run = run_plugin(SNAPSHOT | {"t.csv": "label,prediction\na,b\nb,a\n"}, UPDATE, "-k", "suite")
    assert (run.ret, (pytester.path / "base.json").exists()) == (1, False)


def test_an_interrupt_between_two_reports_leaves_no_pass(tmp_path, monkeypatch):
    def interrupted(run, *_):
        if not run.problems:
            raise KeyboardInterrupt
        return "{}"

    monkeypatch.setattr("pytest_modeleval.report.results_json", interrupted)
    with pytest.raises(KeyboardInterrupt):
        publish(RunResult([]), tmp_path, tmp_path)
    assert "did not finish" in (tmp_path / "summary.md").read_text()
