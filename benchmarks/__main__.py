"""Time every feature beside its peers, and print a Markdown table.

A whole process (`pytest:`) shows its peak memory, and a call shows what it adds (+) to that of its input.
"""

import argparse
import pkgutil
import sys
from collections.abc import Iterator

from benchmarks import cases
from benchmarks.harness import Case
from benchmarks.table import cases_of, failure, measure_apart


def sizes_of(case: Case, arguments: argparse.Namespace) -> tuple[int, ...]:
    sizes = case.headline if arguments.headline else case.sizes
    if not sizes or arguments.k not in case.name:
        return ()
    if arguments.size:
        return (arguments.size,)
    return (max(sizes),) if arguments.scaling else sizes


def rows(area: str, arguments: argparse.Namespace) -> Iterator[tuple[str, ...]]:
    try:
        found = cases_of(area)
    except ImportError as error:
        yield area, "", failure(error), ""
        return
    for index, case in enumerate(found):
        for size in sizes_of(case, arguments):
            yield case.name, f"{size:,}", *measure_apart(area, index, size, arguments)


def main() -> int:
    areas = [module.name for module in pkgutil.iter_modules(cases.__path__)]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("areas", nargs="*", help=f"default all: {', '.join(areas)}")
    parser.add_argument("-k", default="", help="only the cases whose name holds this text")
    parser.add_argument("--headline", action="store_true", help="only the main case of each kind of work")
    parser.add_argument("--scaling", action="store_true", help="compare with a tenth of the input, not with peers")
    parser.add_argument("--cpu", action="store_true", help="also show processor time, for a busy machine")
    parser.add_argument("--size", type=int, help="in place of each case's own sizes")
    parser.add_argument("--repeats", type=int, default=5)
    arguments = parser.parse_args()
    last = "A tenth of the size, and the growth from it" if arguments.scaling else "Peers, and their time over ours"
    print(f"| Work | Size | pytest-modeleval | {last} |\n|---|--:|---|---|", flush=True)
    failed = False
    for area in arguments.areas or areas:
        for cells in rows(area, arguments):
            print(f"| {' | '.join(cells)} |", flush=True)
            failed |= any("FAILED" in cell for cell in cells)
    return int(failed)


if __name__ == "__main__":
    sys.exit(main())
