"""Time every feature beside its peers, and print a Markdown table."""

import argparse
import pkgutil
import tempfile
from importlib import import_module
from pathlib import Path

from benchmarks import cases
from benchmarks.harness import Case, Timing, check_agreement, timed


def cost(timing: Timing) -> str:
    return f"{timing.seconds:.3g} s" + (f", {timing.peak / 1e6:.0f} MB" if timing.peak else "")


def measure(case: Case, size: int, repeats: int) -> None:
    with tempfile.TemporaryDirectory() as folder:
        (_, work), *peers = case.prepare(Path(folder), size).items()
        ours, cells = timed(work, repeats), []
        for peer, peer_work in peers:
            theirs = timed(peer_work, repeats)
            check_agreement(case, ours.values, peer, theirs.values)
            cells.append(f"{peer} {cost(theirs)}: **{theirs.seconds / ours.seconds:.2f}x**")
        print(f"| {case.name} | {size:,} | {cost(ours)} | {'; '.join(cells)} |", flush=True)


def main() -> None:
    areas = [module.name for module in pkgutil.iter_modules(cases.__path__)]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("areas", nargs="*", help=f"default all: {', '.join(areas)}")
    parser.add_argument("-k", default="", help="only the cases whose name holds this text")
    parser.add_argument("--size", type=int, help="in place of each case's own sizes")
    parser.add_argument("--repeats", type=int, default=3)
    arguments = parser.parse_args()
    print("| Work | Size | pytest-modeleval | Peers, and their time over ours |\n|---|--:|---|---|")
    for area in arguments.areas or areas:
        for case in import_module(f"{cases.__name__}.{area}").CASES:
            if arguments.k in case.name:
                for size in [arguments.size] if arguments.size else case.sizes:
                    measure(case, size, arguments.repeats)


main()
