"""The cores and the memory that this process may use. In a container, the machine's own figures are too high."""

import os
from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from math import ceil, inf
from pathlib import Path

_ROOT = Path("/")


@cache
def usable_cores() -> int:
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    quotas = [*_limits("", "cpu.max"), *_limits("cpu", "cpu.cfs_quota_us", "cpu.cfs_period_us")]
    return min([cores, *(ceil(quota / period) for quota, period in quotas)])


@cache
def usable_memory() -> float:
    """In bytes. Infinite where the system does not tell."""
    physical = os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES") if hasattr(os, "sysconf") else inf
    limits = [*_limits("", "memory.max"), *_limits("memory", "memory.limit_in_bytes")]
    return min([physical, *(limit for (limit,) in limits)])


def _limits(controller: str, *files: str) -> Iterator[list[int]]:
    """The numbers in these files, for each cgroup that sets them. Version 2 has no name for its controller."""
    for folder in _cgroups(controller):
        # No limit is `max` in version 2, and -1 in version 1.
        with suppress(OSError, ValueError):
            numbers = [int(word) for file in files for word in (folder / file).read_text().split()]
            if min(numbers) > 0:
                yield numbers


def _cgroups(controller: str) -> Iterator[Path]:
    """This process's and those above it, whose limits hold too. A container may see only the topmost."""
    with suppress(OSError):
        for line in (_ROOT / "proc/self/cgroup").read_text().splitlines():
            _, controllers, path = line.split(":", 2)
            if controller in controllers.split(","):
                own = Path(path.lstrip("/"))
                yield from (_ROOT / "sys/fs/cgroup" / controller / group for group in (own, *own.parents))
