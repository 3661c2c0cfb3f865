"""Timing one piece of work beside its peers, after checking that they agree."""

import json
import math
import os
import subprocess
import sys
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path

Values = Mapping[str, float]


@dataclass
class Case:
    """`prepare(folder, size)` writes or builds the input, untimed, and returns a callable per tool, ours first.

    Each callable returns values by name, and every name that a peer returns must agree with ours.
    """

    name: str
    prepare: Callable[[Path, int], Mapping[str, Callable[[], Values]]]
    sizes: tuple[int, ...] = (10_000, 1_000_000)
    tolerance: float = 1e-6


# Runs the command, and reports its peak memory. A child forked from this large process would inherit its peak.
_WRAPPER = """
import json, os, subprocess, sys, time
start = time.perf_counter()
child = subprocess.Popen(sys.argv[1:], stdout=subprocess.PIPE, text=True)
output = child.stdout.read()
usage = os.wait4(child.pid, 0)[2]
print(json.dumps([output, time.perf_counter() - start, usage.ru_maxrss * 1024]))
"""


class Process:
    """A whole Python process in a folder, whose last line of output is its values as JSON."""

    def __init__(self, folder: Path, *arguments: str) -> None:
        self.folder, self.arguments, self.seconds, self.peak = folder, arguments, 0.0, 0

    def __call__(self) -> Values:
        # Users have cached bytecode and their processor's own BLAS kernels, but not this project's test plugins.
        hidden = ("PYTHONDONTWRITEBYTECODE", "OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE")
        environment = {key: value for key, value in os.environ.items() if key not in hidden}
        environment["PYTEST_DISABLE_PLUGIN_AUTOLOAD"] = "1"
        command = [sys.executable, "-c", _WRAPPER, sys.executable, *self.arguments]
        done = subprocess.run(command, cwd=self.folder, env=environment, stdout=subprocess.PIPE, check=True)
        output, self.seconds, self.peak = json.loads(done.stdout)
        return self.values(output)

    def values(self, output: str) -> Values:
        return json.loads(output.splitlines()[-1])


class Gate(Process):
    """`pytest --model-eval` on the folder's specs, with the first one's overall values and leak counts."""

    def __init__(self, folder: Path, *flags: str) -> None:
        (folder / "pytest.ini").write_text("[pytest]\n")
        super().__init__(folder, "-m", "pytest", "-q", "-p", "pytest_modeleval.plugin", "--model-eval", *flags)

    def values(self, output: str) -> Values:
        results = json.loads((self.folder / "model-eval-report" / "results.json").read_text())
        if results["outcome"] == "error":
            raise RuntimeError(output)
        spec = results["specs"][0]
        counts = {check["name"]: check["count"] for check in spec["checks"] if "count" in check}
        return counts | {m["metric"]: m["value"] for m in spec["metrics"] if m["class"] is None and not m["slice"]}


def overall(result) -> Values:
    """The values of a result of `score()` or `evaluate()`."""
    if result.outcome == "error":
        raise RuntimeError([check.message for check in result.checks])
    counts = {check.name: check.count for check in result.checks if check.count is not None}
    return counts | {row.metric: row.value for row in result.metrics if not row.scope}


@dataclass
class Timing:
    values: Values
    seconds: float
    peak: int | None


def timed(work: Callable[[], Values], repeats: int, patience: float = 4) -> Timing:
    """The best of a first run and `repeats` more. Work is not repeated once it has taken `patience` seconds."""
    times = []
    while len(times) <= repeats and sum(times) < patience:
        start = time.perf_counter()
        values = work()
        times.append(work.seconds if isinstance(work, Process) else time.perf_counter() - start)
    return Timing(values, min(times), work.peak if isinstance(work, Process) else None)


def check_agreement(case: Case, ours: Values, peer: str, theirs: Values) -> None:
    for name, value in theirs.items():
        if not math.isclose(ours[name], value, rel_tol=case.tolerance, abs_tol=case.tolerance):
            raise AssertionError(f"{case.name}: {name} is {ours[name]} here and {value} in {peer}")
