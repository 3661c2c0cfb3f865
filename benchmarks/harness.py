"""Timing one piece of work beside its peers, after checking that they agree."""

import ctypes
import json
import math
import os
import re
import subprocess
import sys
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from pathlib import Path

Values = Mapping[str, float]


@dataclass
class Case:
    """`prepare(folder, size)` writes or builds the input, untimed, and returns a callable per tool, ours first.

    Each callable returns values by name, and every name that a peer returns must agree with ours.
    `headline` holds the sizes at which `--headline` runs the case.
    """

    name: str
    prepare: Callable[[Path, int], Mapping[str, Callable[[], Values]]]
    sizes: tuple[int, ...] = (10_000, 1_000_000)
    tolerance: float = 1e-6
    headline: tuple[int, ...] = ()


# Runs the command, and reports its peak memory. A child forked from this large process would inherit its peak.
_WRAPPER = """
import json, os, subprocess, sys, time
start = time.perf_counter()
child = subprocess.Popen(sys.argv[1:], stdout=subprocess.PIPE, text=True)
output = child.stdout.read()
usage = os.wait4(child.pid, 0)[2]
peak = usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024)
print(json.dumps([output, time.perf_counter() - start, usage.ru_utime + usage.ru_stime, peak]))
"""


class Process:
    """A whole Python process in a folder, whose last line of output is its values as JSON."""

    def __init__(self, folder: Path, *arguments: str) -> None:
        self.folder, self.arguments, self.seconds, self.cpu, self.peak = folder, arguments, 0.0, 0.0, 0

    def __call__(self) -> Values:
        # Users have cached bytecode and their processor's own BLAS kernels, but not this project's test plugins.
        hidden = ("PYTHONDONTWRITEBYTECODE", "OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE")
        environment = {key: value for key, value in os.environ.items() if key not in hidden}
        environment["PYTEST_DISABLE_PLUGIN_AUTOLOAD"] = "1"
        command = [sys.executable, "-c", _WRAPPER, sys.executable, *self.arguments]
        done = subprocess.run(command, cwd=self.folder, env=environment, capture_output=True, text=True, check=True)
        output, self.seconds, self.cpu, self.peak = json.loads(done.stdout)
        if not output:
            raise RuntimeError(done.stderr.strip().rpartition("\n")[2])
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
    """`peak` is in bytes: all of a whole process, or what a call adds. None where the system cannot tell."""

    values: Values
    seconds: float
    cpu: float
    peak: int | None
    whole_process: bool = False


def _memory(field: str) -> int:
    return 1024 * int(re.findall(rf"{field}:\s*(\d+)", Path("/proc/self/status").read_text())[0])


def _restart_peak() -> int | None:
    """The memory in use, from which Linux now counts the peak. Tracing would miss what DuckDB and Rust allocate."""
    try:
        ctypes.CDLL(None).malloc_trim(0)
        Path("/proc/self/clear_refs").write_text("5")
    except (AttributeError, OSError):
        return None
    return _memory("VmRSS")


def _run(work: Callable[[], Values], with_peak: bool) -> Timing:
    if isinstance(work, Process):
        return Timing(work(), work.seconds, work.cpu, work.peak, whole_process=True)
    before = _restart_peak() if with_peak else None
    start, cpu_start = time.perf_counter(), time.process_time()
    values = work()
    seconds, cpu = time.perf_counter() - start, time.process_time() - cpu_start
    return Timing(values, seconds, cpu, None if before is None else max(_memory("VmHWM") - before, 0))


def timed(work: Callable[[], Values], repeats: int, patience: float = 4) -> Timing:
    """The best of a first run and `repeats` more. Work is not repeated once it has taken `patience` seconds."""
    runs: list[Timing] = []
    while len(runs) <= repeats and sum(run.seconds for run in runs) < patience:
        runs.append(_run(work, with_peak=len(runs) < 2))
    # The first run's memory includes imports, so the second one's counts if there is one.
    return replace(runs[:2][-1], seconds=min(run.seconds for run in runs), cpu=min(run.cpu for run in runs))


def check_agreement(case: Case, ours: Values, peer: str, theirs: Values) -> None:
    for name, value in theirs.items():
        if not math.isclose(ours[name], value, rel_tol=case.tolerance, abs_tol=case.tolerance):
            raise AssertionError(f"{case.name}: {name} is {ours[name]} here and {value} in {peer}")
