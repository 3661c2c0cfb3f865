"""The registry of tasks. Each has its traits, options, reading, metrics and figures; none knows of pytest."""

from functools import cache
from importlib import import_module
from typing import Any

from pytest_modeleval.core.errors import InputError, shown, suggestion
from pytest_modeleval.tasks.base import Task

# A task's module lists it in `TASKS`, and is imported only when a spec asks for it.
TASK_MODULES = {
    "binary": "classification",
    "multiclass": "classification",
    "multilabel": "multilabel",
    "regression": "regression",
    "forecasting": "forecasting",
    "ranking": "ranking",
    "tagging": "tagging",
    "transcription": "transcription",
    "generation": "generation",
    "detection": "detection",
    "segmentation": "segmentation",
    "values": "values",
}
TASK_NAMES = TASK_MODULES.keys()


@cache
def task_named(name: str) -> Task[Any, Any]:
    if name not in TASK_MODULES:
        raise InputError(f"unknown task {shown(name)}. {suggestion(name, TASK_NAMES, 'tasks')}")
    return import_module(f"{__name__}.{TASK_MODULES[name]}").TASKS[name]
