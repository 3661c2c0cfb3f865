"""Ctrl-C and SIGTERM in the middle of a DuckDB query. Each process signals only itself or the one that started it."""

import json
import signal
import sys

import pytest

from tests.conftest import write_files

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="it needs POSIX signals")

SPEC = "task: multiclass\ndataset: {splits: {test: t.csv}}\ngates: [{metric: accuracy, min: 0.5}]\n"
FILES = {
    "a.eval.yaml": SPEC + "baseline: {snapshot: a.json}",
    "b.eval.yaml": SPEC + "baseline: {snapshot: b.json}",
    "t.csv": "id,label,prediction\nimg_001,cat,cat\nimg_002,dog,dog\n",
}
ENDLESS_QUERY = """
import os, signal, threading
from pytest_modeleval import api
from pytest_modeleval.pipeline import running

def endless(plan, sources, *rest, measure=running.load):
    if plan.document.name == "a.eval.yaml":
        sources.workspace.scratch_file().write_text("a copy of the input")
        sources.workspace.rows("SELECT 1")
        threading.Timer(0.2, os.kill, (TARGET, signal.NAME)).start()
        sources.workspace.rows("SELECT sum(hash(i)) FROM range(100000000000) t(i)")
    return measure(plan, sources, *rest)

running.load = endless
signal.signal(signal.SIGINT, signal.default_int_handler)
"""


@pytest.fixture
def interrupting(pytester, monkeypatch, tmp_path):
    """Afterwards there must be no snapshot, and nothing in the temporary folder."""
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    monkeypatch.delenv("PYTEST_XDIST_WORKER", raising=False)

    def prepare(name, target="os.getpid()"):
        write_files(
            pytester.path, FILES | {"conftest.py": ENDLESS_QUERY.replace("NAME", name).replace("TARGET", target)}
        )

    yield prepare
    assert (list(pytester.path.glob("*.json")), list(tmp_path.glob("modeleval*"))) == ([], [])


@pytest.mark.parametrize(
    ("name", "target", "flags"),
    [
        ("SIGINT", "os.getpid()", ()),
        ("SIGTERM", "os.getpid()", ()),
        ("SIGTERM", "os.getpid()", ("-n", "2")),
        ("SIGTERM", "os.getppid()", ("-n", "2")),
    ],
)
def test_a_signal_ends_pytest_as_an_interrupt(interrupting, pytester, name, target, flags):
    interrupting(name, target)
    run = pytester.runpytest_subprocess("--model-eval", "--model-eval-update-baseline", *flags, timeout=30)
    results = (pytester.path / "model-eval-report/results.json").read_text()
    assert (run.ret, json.loads(results)["outcome"]) == (pytest.ExitCode.INTERRUPTED, "error")
    assert ("did not finish" in results, "bug in the plugin" in results) == (True, False)


@pytest.mark.parametrize(("name", "status"), [("SIGINT", -signal.SIGINT), ("SIGTERM", 128 + signal.SIGTERM)])
def test_a_signal_ends_a_script_that_evaluates(interrupting, pytester, name, status):
    interrupting(name)
    script = "from conftest import api\nfor name in 'ab': api.evaluate(f'{name}.eval.yaml', update_baseline=True)"
    assert pytester.run(sys.executable, "-c", script, timeout=30).ret == status


@pytest.mark.parametrize("call", ["api.evaluate('a.eval.yaml')", "pytest.main(['--model-eval', 'a.eval.yaml'])"])
def test_an_earlier_handler_is_called_and_restored(interrupting, pytester, call):
    interrupting("SIGTERM")
    script = f"""
import contextlib, signal, pytest
from conftest import api
calls = []
signal.signal(signal.SIGTERM, handler := lambda *_: calls.append(1))
with contextlib.suppress(KeyboardInterrupt):
    {call}
assert (calls, signal.getsignal(signal.SIGTERM)) == ([1], handler)
assert signal.getsignal(signal.SIGINT) is signal.default_int_handler
assert api.evaluate("b.eval.yaml").examples == 2
"""
    assert pytester.run(sys.executable, "-c", script, timeout=30).ret == 0


def test_a_process_that_a_test_forks_still_dies_of_sigterm(run_plugin):
    test = """
    import multiprocessing, signal
    def test_child():
        child = multiprocessing.get_context("fork").Process(target=signal.raise_signal, args=[signal.SIGTERM])
        child.start()
        child.join()
        assert child.exitcode == -signal.SIGTERM
    """
    assert run_plugin({"m.eval.yaml": SPEC, "t.csv": FILES["t.csv"], "a_test.py": test}, subprocess=True).ret == 0
