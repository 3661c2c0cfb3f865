"""Per task: its options, its columns as arrays, and its metrics. Nothing here knows of pytest."""

from functools import cache
from importlib import import_module
from typing import Any

from pytest_modeleval.tasks.base import Task

_PACKAGES = {"binary": "classification", "multiclass": "classification"}


@cache
def task_named(name: str) -> Task[Any]:
    """Each task's package lists it in `TASKS`, and is imported only when a spec asks for it."""
    return import_module(f"{__name__}.{_PACKAGES.get(name, name)}").TASKS[name]
