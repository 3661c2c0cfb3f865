"""The cells of one row of the table."""

import argparse
import multiprocessing
import tempfile
from concurrent.futures import ProcessPoolExecutor
from importlib import import_module
from pathlib import Path

from benchmarks import cases
from benchmarks.harness import Case, Timing, check_agreement, timed


def cases_of(area: str) -> list[Case]:
    return import_module(f"{cases.__name__}.{area}").CASES


def cost(timing: Timing, with_cpu: bool) -> str:
    cpu = f" ({timing.cpu:.3g} s of CPU)" if with_cpu else ""
    memory = "" if timing.peak is None else f", {'' if timing.whole_process else '+'}{timing.peak / 1e6:.0f} MB"
    return f"{timing.seconds:.3g} s{cpu}{memory}"


def failure(error: Exception) -> str:
    if isinstance(error, ModuleNotFoundError):
        return f"FAILED: {error.name} is not installed"
    return f"FAILED: {type(error).__name__}: {' '.join(str(error).replace('|', '/').split())[-200:]}"


def beside_peers(case: Case, size: int, arguments: argparse.Namespace) -> tuple[str, str]:
    with tempfile.TemporaryDirectory() as folder:
        (_, work), *peers = case.prepare(Path(folder), size).items()
        ours, cells = timed(work, arguments.repeats), []
        for peer, peer_work in peers:
            try:
                theirs = timed(peer_work, arguments.repeats)
                check_agreement(case, ours.values, peer, theirs.values)
                cells.append(f"{peer} {cost(theirs, arguments.cpu)}: **{theirs.seconds / ours.seconds:.2f}x**")
            except Exception as error:
                cells.append(f"{peer} {failure(error)}")
    return cost(ours, arguments.cpu), "; ".join(cells)


def beside_a_tenth(case: Case, size: int, arguments: argparse.Namespace) -> tuple[str, str]:
    def ours(rows: int) -> Timing:
        with tempfile.TemporaryDirectory() as folder:
            return timed(next(iter(case.prepare(Path(folder), rows).values())), arguments.repeats)

    small, large = ours(size // 10), ours(size)
    return cost(large, arguments.cpu), f"{cost(small, arguments.cpu)}: **{large.seconds / small.seconds:.1f}x**"


def measure(area: str, index: int, size: int, arguments: argparse.Namespace) -> tuple[str, str]:
    return (beside_a_tenth if arguments.scaling else beside_peers)(cases_of(area)[index], size, arguments)


def measure_apart(area: str, index: int, size: int, arguments: argparse.Namespace) -> tuple[str, str]:
    """In a process of its own, so that a case neither inherits a heap nor ends the run by crashing."""
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload(["pandas", "sklearn.metrics"])
    try:
        with ProcessPoolExecutor(1, context) as pool:
            return pool.submit(measure, area, index, size, arguments).result()
    except Exception as error:
        return failure(error), ""
