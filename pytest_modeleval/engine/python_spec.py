"""A spec built in Python, where tables and arrays may stand in place of paths."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from pytest_modeleval.sources.hosting import is_lazy
from pytest_modeleval.spec.document import Document
from pytest_modeleval.spec.model import MODEL_ROLES, OUTPUT_KEYS
from pytest_modeleval.tasks import TASK_NAMES, task_named

_ORIGINS = ("path", "data", "call", "snapshot")


class _Data:
    """Marks a table, whose cells must not be turned into text."""

    def __init__(self, table: Any) -> None:
        self.table = table


def from_mapping(spec: Mapping[str, Any], name: str, folder: Path) -> Document:
    """A spec built in Python has no lines."""
    return Document(name, folder, _tree_of(spec))


def _tree_of(spec: Mapping[str, Any]) -> Any:
    """With each table under its source's `data`, and every other scalar as the text that YAML would hold."""
    marked = dict(spec)
    if isinstance(dataset := spec.get("dataset"), Mapping) and isinstance(dataset.get("splits"), Mapping):
        marked["dataset"] = {**dataset, "splits": {name: _split(given) for name, given in dataset["splits"].items()}}
    task = spec.get("task")
    lists_name_labels = isinstance(task, str) and task in TASK_NAMES and task_named(task).label_may_be_columns
    for role in MODEL_ROLES:
        marked[role] = _model(spec.get(role), lists_name_labels)
    return _as_text(marked)


def _is_path(value: Any) -> bool:
    return isinstance(value, str | os.PathLike)


def _is_array(value: Any) -> bool:
    return (hasattr(value, "__len__") or is_lazy(value)) and not isinstance(value, str | bytes | Mapping)


def _is_table(value: Mapping[str, Any]) -> bool:
    """A table may well have a column named `path` or `data`."""
    return bool(value) and all(map(_is_array, value.values())) and list(value) != ["data"]


def _source(value: Any) -> Any:
    if value is None or _is_path(value):
        return value
    if callable(value) and not _is_array(value):
        return {"call": value}
    if not isinstance(value, Mapping):
        return {"data": _Data(value)}
    if (join := value.get("join")) is not None:
        value = {**value, "join": list(map(_split, join if isinstance(join, list) else [join]))}
    return {**value, "data": _Data(value["data"])} if value.get("data") is not None else value


def _split(value: Any) -> Any:
    is_table = isinstance(value, Mapping) and _is_table(value)
    return {"data": _Data(value)} if is_table else _source(value)


def _model(value: Any, lists_name_labels: bool) -> Any:
    """Arrays among the keys are columns, and one under a key such as `probabilities` means what the key says."""
    if isinstance(value, Mapping) and _is_array(value.get("runs")):
        return {**value, "runs": list(map(_split, value["runs"]))}
    if not isinstance(value, Mapping) or any(value.get(key) is not None for key in _ORIGINS):
        return _source(value)
    naming = (*OUTPUT_KEYS, "label") if lists_name_labels else OUTPUT_KEYS
    arrays = {
        key: part
        for key, part in value.items()
        if _is_array(part) and key not in ("threshold", "join") and not (key in naming and _is_names(part))
    }
    if not arrays:
        return value
    settings = {key: part for key, part in value.items() if key not in arrays}
    meanings = [key for key in arrays if key in ("label", *OUTPUT_KEYS)]
    if len(arrays) == 1 and meanings:
        return settings | {"data": _Data(arrays[meanings[0]]), meanings[0]: "*"}
    return settings | {"data": _Data(arrays)} | {key: key for key in meanings}


def _is_names(value: Any) -> bool:
    return isinstance(value, list | tuple) and all(isinstance(entry, str) for entry in value)


def _as_text(value: Any) -> Any:
    if isinstance(value, str):
        return str(value)
    if isinstance(value, _Data):
        return value.table
    if isinstance(value, Mapping):
        return {_as_text(key): _as_text(item) for key, item in value.items() if item is not None}
    if isinstance(value, list | tuple | range):
        return [_as_text(item) for item in value]
    if hasattr(value, "tolist"):
        # A float32 keeps its short spelling.
        return _as_text(value.tolist()) if getattr(value, "ndim", 1) else str(value).lower()
    if isinstance(value, int | float):
        return str(value).lower()
    return os.fspath(value) if isinstance(value, os.PathLike) else value
