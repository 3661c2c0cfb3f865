"""Whether a spec is evaluated at once or in batches, and refusing what can do neither."""

import os
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

import numpy as np

from pytest_modeleval.core.errors import InputError
from pytest_modeleval.engine.plan import Plan, Scale
from pytest_modeleval.sources.opening import Sources
from pytest_modeleval.sources.table import Table
from pytest_modeleval.spec.model import Source

_BATCHED_TASKS = ("binary", "multiclass", "multilabel", "regression", "values", "ranking")
_BATCHED_FORMATS = ("parquet", "csv", "tsv", "jsonl", "json", "trec")
# A batch's arrays take about 25 bytes per cell, and a row's bookkeeping as much as 8 cells.
_BATCH_CELLS = 20_000_000
_CELLS_PER_ROW = 8
_BYTES_PER_CELL = 25
# Up to this many batches' worth is quicker at once, and still takes under 2 GB.
AT_ONCE = 3
# Files below this size are taken at once without counting their cells; text above it is counted shard by shard.
_SMALL_BYTES, _LARGE_TEXT_BYTES = 100_000, 1_000_000_000


def rows_per_batch(plan: Plan, width: int) -> int:
    return plan.scale.batch_rows or max(_BATCH_CELLS // (width + _CELLS_PER_ROW), 1)


def separate_sources(plan: Plan, sources: Sources) -> dict[str, Source]:
    """By role: the evaluated split, and the models' sources other than it."""
    split = plan.spec.dataset.splits[plan.evaluated]
    models = zip(("predictions", "baseline"), plan.models, strict=False)
    return {"split": split} | {r: m for r, m in models if m.has_origin and not sources.same_rows(split, m)}


def obstacle(plan: Plan, sources: Sources) -> str | None:
    """Why the spec cannot be evaluated in batches, if so."""
    task, used = plan.task, separate_sources(plan, sources).values()
    assert task is not None
    if task.name not in _BATCHED_TASKS:
        return f"the task is {task.name}"
    if any(source.path is None for source in used):
        return "it has a live model, or data that are already in memory"
    split_format = sources.format_of(plan.spec.dataset.splits[plan.evaluated])
    if other := {str(sources.format_of(source, split_format)) for source in used} - {*_BATCHED_FORMATS}:
        return f"it reads the format {min(other)}"
    if plan.spec.inspect:
        return "it has `inspect`"
    metrics = [request.metric for request in (*plan.metrics, *(gate.request for gate in plan.gates))]
    if custom := [metric.name for metric in metrics if metric.column is None and metric not in task.metrics]:
        return f"it uses the custom metric {custom[0]}"
    return None


def width_of(table: Table, headers: Iterable[str]) -> int:
    """How many numbers of each row may be read."""
    columns = used_columns(table, headers)
    first = table.take(np.zeros(min(len(table), 1), np.intp))
    # A wide table spreads its numbers over columns, and a query for each would take longer than reading it.
    probed = columns if len(columns) <= 50 else [column for column in columns if table.kind(column) == "list"]
    lists = [column for column in probed if table.kind(column) in ("list", "text") and first.is_list(column)]
    return len(columns) + sum(first.texts(column)[0].count(",") for column in lists if len(first))


def used_columns(table: Table, headers: Iterable[str]) -> list[str]:
    """Those that the spec names, or all of a narrow table, in which a column may be taken for being the only one."""
    if len(table.columns) <= 3:
        return table.columns
    used: set[str | None] = set()
    for header in (*headers, "query", "score", "call_seconds"):
        used.update(table.matching(header) if "*" in header else (), [table.find(header.removesuffix("[-1]"))])
    return [column for column in table.columns if column in used]


def needs_batches(plan: Plan, sources: Sources, notes: list[str]) -> bool:
    scale, used = plan.scale, [source for source in separate_sources(plan, sources).values() if source.path]
    if sum(map(sources.size_of, used)) < _SMALL_BYTES and scale == Scale():
        return False
    if reason := obstacle(plan, sources):
        fall_back(plan, sources, reason, notes)
        return False
    split_format = sources.format_of(plan.spec.dataset.splits[plan.evaluated])
    text_size = sum(sources.size_of(s) for s in used if sources.format_of(s, split_format) != "parquet")
    if scale.dask or text_size > _LARGE_TEXT_BYTES:
        return True
    tables = [sources.unfiltered(source, split_format) for source in used]
    width = sum(width_of(table, plan.headers) for table in tables)
    return max(map(len, tables)) > rows_per_batch(plan, width) * (1 if scale.batch_rows else AT_ONCE)


def fall_back(plan: Plan, sources: Sources, reason: str, notes: list[str]) -> None:
    """Before evaluating at once what cannot be evaluated in batches, refuse it if memory would run out.

    Parquet tells its size in cells. Other formats take up to about six times their bytes.
    """
    if plan.scale.dask:
        notes.append(f"This spec was evaluated here and not on the Dask cluster, since {reason}.")
    needed, split_format = 0, sources.format_of(plan.spec.dataset.splits[plan.evaluated])
    for source in separate_sources(plan, sources).values():
        if source.path and sources.format_of(source, split_format) == "parquet":
            table = sources.unfiltered(source)
            needed += len(table) * (width_of(table, plan.headers) + _CELLS_PER_ROW) * _BYTES_PER_CELL
        elif source.path:
            needed += 6 * sources.size_of(source)
    if needed > (memory := machine_memory()):
        raise InputError(
            f"This spec would need about {needed / 1e9:.1f} GB of memory, and the machine has {memory / 1e9:.1f} GB. "
            f"It cannot be evaluated in batches, since {reason}. Change that, or use less data or a larger machine."
        )


def machine_memory() -> float:
    """In bytes; a container's limit counts."""
    limits = [float("inf")]
    with suppress(AttributeError, ValueError, OSError):
        limits.append(os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES"))
    for limit in ("/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes"):
        with suppress(ValueError, OSError):
            limits.append(int(Path(limit).read_text()))
    return min(limits)
