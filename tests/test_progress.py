import io
import os
import subprocess
import sys
import threading

import pytest

from pytest_modeleval.core import progress as display
from pytest_modeleval.core.progress import progress
from tests.conftest import write_files


class Terminal(io.StringIO):
    def __init__(self, awaited=""):
        super().__init__()
        self.awaited, self.seen = awaited, threading.Event()

    def isatty(self):
        return True

    def write(self, text):
        if self.awaited in text:
            self.seen.set()
        return super().write(text)


@pytest.fixture(autouse=True)
def at_a_desk(monkeypatch):
    for name in ("CI", "PYTEST_XDIST_WORKER", "TERM"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setattr(display, "_display", display._Display())


def test_long_work_shows_its_innermost_part(monkeypatch):
    monkeypatch.setattr(display, "QUIET_SECONDS", 0)
    monkeypatch.setattr(sys, "stderr", terminal := Terminal("3/4"))
    with progress("Outer"), progress("Hashing\x1b", 4) as advance:
        advance(3)
        assert terminal.seen.wait(30)
    assert "Hashing:" in terminal.getvalue()


def test_short_work_shows_nothing(monkeypatch):
    monkeypatch.setattr(display, "QUIET_SECONDS", 600)
    monkeypatch.setattr(sys, "stderr", terminal := Terminal())
    with progress("Hashing", 4) as advance:
        advance(4)
    assert terminal.getvalue() == ""


@pytest.mark.parametrize(("stream", "variables"), [(io.StringIO, {}), (Terminal, {"CI": "true"})])
def test_logs_get_nothing(monkeypatch, stream, variables):
    monkeypatch.setattr(sys, "stderr", stream())
    for name, value in variables.items():
        monkeypatch.setenv(name, value)
    threads = set(threading.enumerate())
    with progress("Hashing", 4):
        assert set(threading.enumerate()) <= threads


def test_it_reaches_the_terminal_through_pytests_capture(tmp_path):
    pty, termios = pytest.importorskip("pty"), pytest.importorskip("termios")
    write_files(
        tmp_path,
        {
            "conftest.py": "from pytest_modeleval.core import progress\nprogress.QUIET_SECONDS = 0",
            "a.eval.yaml": "task: binary\ndataset: {splits: {t: t.csv}}\npredictions: {call: model:predict}",
            "t.csv": "x,label\n0,0\n1,1\n",
            "model.py": """
                import os, time
                def predict(batch):
                    for _ in range(600):
                        if os.path.exists("seen"):
                            return batch["x"]
                        time.sleep(0.05)
                """,
        },
    )
    ours, theirs = pty.openpty()
    termios.tcsetwinsize(theirs, (24, 80))
    command = [sys.executable, "-m", "pytest", "--model-eval"]
    with subprocess.Popen(command, cwd=tmp_path, stdout=subprocess.DEVNULL, stderr=theirs) as run:
        os.close(theirs)
        shown = b""
        while b"Running model:predict" not in shown:
            shown += os.read(ours, 4096) or pytest.fail("nothing was shown")
        (tmp_path / "seen").touch()
    os.close(ours)
    assert run.returncode == 0
