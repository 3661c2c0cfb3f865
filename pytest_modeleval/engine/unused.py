"""Keys that would have no effect where they stand. Ignoring one could hide a mistake, so each is an error."""

from collections.abc import Iterator, Sequence
from typing import Any

from pytest_modeleval.core.errors import listed, shown, suggestion
from pytest_modeleval.sources.formats import FORMATS, format_by_extension
from pytest_modeleval.spec.document import Document, Location
from pytest_modeleval.spec.model import LOWEST_FIRST, MODEL_ROLES, Predictions, Spec
from pytest_modeleval.spec.source import FILE_KEYS, READING_KEYS, Source
from pytest_modeleval.tasks import TASK_NAMES, task_named
from pytest_modeleval.tasks.base import Task

Unused = tuple[Location, str]

_NEED_A_TASK = ("gates", "metrics", "predictions", "baseline", "options", "slices", "bins", "explain", "inspect")
_OF_SOME_TASKS = (*LOWEST_FIRST, "label_probability", "threshold", "quantiles")
_INSPECTION_KEYS = {
    "k": ("top_k", "top_frames"),
    "dictionary": ("text",),
    "delimited": ("text",),
    "probability": ("text",),
}


def refuse_unused_keys(
    spec: Spec, task: Task[Any, Any] | None, models: Sequence[Predictions], document: Document
) -> None:
    """`models` are the candidate and the baseline, with what that inherits."""
    for location, reason in _unused(spec, task, models):
        raise document.error(location, reason)


def _unused(spec: Spec, task: Task[Any, Any] | None, models: Sequence[Predictions]) -> Iterator[Unused]:
    for name, split in spec.dataset.splits.items():
        yield from _in_source(split, ("dataset", "splits", name))
    yield from _of_series(spec, bool(task and task.has_series))
    if task is None:
        for key in _NEED_A_TASK:
            if getattr(spec, key):
                yield (key,), f"`{key}` needs a `task`, such as `task: multiclass`. Add one."
        return
    for role, model in zip(MODEL_ROLES, models, strict=False):
        yield from _in_model(model, role, getattr(spec, role))
        for key in _OF_SOME_TASKS:
            if getattr(model, key) is not None and key not in task.model_keys:
                served = [name for name in TASK_NAMES if key in task_named(name).model_keys]
                yield (role, key), f"`{key}` is for the tasks {listed(served)}, not for {task.name}. Remove it."
    if spec.baseline and spec.baseline.constant and not task.has_constant:
        served = [name for name in TASK_NAMES if task_named(name).has_constant]
        yield (
            ("baseline", "constant"),
            f"`constant` is for the tasks {listed(served)}. For {task.name}, gate a `min` or a `max`.",
        )
    if spec.dataset.query and not task.has_queries:
        yield ("dataset", "query"), "`query` is for `task: ranking`. For rows that belong together, use `group`."
    if spec.dataset.classes is not None and not task.has_classes:
        yield ("dataset", "classes"), f"`task: {spec.task}` has no classes. Remove `classes`, or change the task."
    sliced = [name for names in spec.slices for name in names] + list(task.slice_columns)
    sliced += [name for gate in spec.gates for name in (*(gate.slice or ()), *gate.where)]
    for column in spec.bins:
        if column not in sliced:
            hint = suggestion(column, sliced, "sliced columns")
            yield ("bins", column), f"{shown(column)} has `bins`, but nothing slices by it. Add it to `slices`. {hint}"
    for index, entry in enumerate(spec.inspect):
        for key, shows in _INSPECTION_KEYS.items():
            if key in entry.model_fields_set and entry.show not in shows:
                yield ("inspect", index, key), f"`{key}` is for {' and '.join(shows)}, not {entry.show}. Remove it."


def _of_series(spec: Spec, has_series: bool) -> Iterator[Unused]:
    if not has_series:
        for key in spec.dataset.forecast_keys:
            yield ("dataset", key), f"`{key}` is for `task: forecasting`. Otherwise, see `group` and `leakage.time`."
    elif not spec.dataset.time:
        yield ("dataset",), "a forecast needs `dataset.time`, the column of its dates or steps. Add it, and `series`."
    elif spec.dataset.id:
        yield ("dataset", "id"), "a forecast's id is its `series`, its `time` and any `cutoff`. Remove `id`."
    elif getattr(getattr(spec.leakage, "time", None), "format", None):
        yield ("leakage", "time"), "a forecast's dates are read by `options.time_format`. Move `format` there."


def _in_model(model: Predictions, role: str, written: Predictions | None) -> Iterator[Unused]:
    given = written.model_fields_set if written else set()
    if "batch_size" in given and model.call is None:
        yield (role, "batch_size"), "`batch_size` is for a model that is run with `call`. Remove it."
    if {"id", "match"} <= given and model.match == "position":
        yield (role, "id"), "`id` has no effect with `match: position`. Remove one of them."
    if model.call is not None:
        for key in (*READING_KEYS, "where"):
            if key in given:
                yield (
                    (role, _as_written(key)),
                    f"`{_as_written(key)}` is for a file, and `call` runs on the evaluated split. Move it there.",
                )
    elif model.has_origin:
        for run in map(model.of_run, model.runs) if model.runs else [model]:
            yield from _in_source(run, (role,))
    else:
        for key in map(_as_written, (key for key in (*READING_KEYS, "where", "id", "match") if key in given)):
            yield (role, key), f"`{role}.{key}` says how to read a file, but there is no `path`. Add it."


def _as_written(key: str) -> str:
    return Predictions.model_fields[key].alias or key


def _in_source(source: Source, location: Location) -> Iterator[Unused]:
    for index, joined in enumerate(source.joined):
        if joined.path is None and joined.data is None:
            yield (*location, "join"), "an entry of `join` lacks the key `path`. Add it."
        yield from _in_source(joined, (*location, "join", index))
    if source.path is None:
        for key in FILE_KEYS:
            if source.data is not None and getattr(source, key) is not None:
                yield (*location, key), f"`{key}` is for a file, not for `data` in memory. Remove it."
        return
    if source.data is not None:
        yield (*location, "data"), "`data` and `path` are both given. Keep one of them."
    if source.format and source.format not in FORMATS:
        key = ".".join(map(str, (*location, "format")))
        yield (*location, "format"), f"{key} cannot be {shown(source.format)}. {suggestion(source.format, FORMATS)}"
    kind = FORMATS.get(source.format) if source.format else format_by_extension(source.path)
    if kind and source.sheet and not kind.has_sheets:
        yield (*location, "sheet"), f"a {kind.name} file has no sheets. Remove `sheet`; `where` picks rows."
    if kind and source.records and not kind.has_records:
        yield (*location, "records"), f"`records` is for JSON, not for a {kind.name} file. Remove it."
    if kind and source.header is not None and not kind.has_header:
        yield (*location, "header"), f"a {kind.name} file has no header row. Remove `header`."
    if kind and source.encoding and not kind.is_text:
        yield (*location, "encoding"), f"a {kind.name} file is not text, so it has no `encoding`. Remove it."
