"""Cutting the inputs into partitions, so that an example meets its predictions and the rest of its group in one."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache, partial
from itertools import islice
from math import ceil
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from pytest_modeleval.core.errors import InputError
from pytest_modeleval.core.progress import progress
from pytest_modeleval.engine.plan import Plan
from pytest_modeleval.engine.runners import Call, Done, Runner
from pytest_modeleval.engine.sizing import used_columns
from pytest_modeleval.metrics.tally import Grouping
from pytest_modeleval.sources.formats import Format
from pytest_modeleval.sources.partitions import PackedPart, Part, Piece, Routing, shard_groups, write_pieces
from pytest_modeleval.sources.sql_column import SqlColumn
from pytest_modeleval.sources.table import Table
from pytest_modeleval.sources.workspace import Workspace
from pytest_modeleval.spec.model import Dataset, Predictions
from pytest_modeleval.tasks.base import Task
from pytest_modeleval.tasks.inputs import Inputs, Model

# How many times its share of the rows a partition may hold, when groups are large.
_MOST_SKEW = 4
# A worker reads the shards of about so many partitions' rows at a time.
_PARTITIONS_PER_READ = 4


@dataclass(frozen=True)
class InputsOutline:
    """The inputs without their tables, each of which is given by the index of its part. The split's is 0."""

    dataset: Dataset
    options: Any
    folder: Path
    format: Format
    models: Sequence[tuple[str, Predictions, int, Format, bool]]
    attached: Sequence[int]


class PackedPartition(NamedTuple):
    outline: InputsOutline
    parts: Sequence[PackedPart]

    def open(self, files: Sequence[Path], workspace: Workspace) -> Inputs:
        remaining = iter(files)
        tables = [part.open(list(islice(remaining, len(part.sizes))), workspace) for part in self.parts]
        outline = self.outline
        models = [Model(role, spec, tables[index], *rest) for role, spec, index, *rest in outline.models]  # type: ignore[arg-type]
        attached = [tables[index] for index in outline.attached]
        return Inputs(outline.dataset, outline.options, outline.folder, outline.format, tables[0], models, attached)


@dataclass(frozen=True)
class Partition:
    outline: InputsOutline
    parts: Sequence[Part]

    def __len__(self) -> int:
        """The split's rows."""
        return len(self.parts[0])

    def __add__(self, other: "Partition") -> "Partition":
        return Partition(self.outline, [ours + theirs for ours, theirs in zip(self.parts, other.parts, strict=True)])

    def call(self, runner: Runner, *arguments: Any, outputs: int = 0) -> Call:
        packed = PackedPartition(self.outline, [part.packed(runner.is_local) for part in self.parts])
        return Call((packed, *arguments), [piece.handle for part in self.parts for piece in part.pieces], outputs)


def partitioned(
    plan: Plan, task: Task[Any, Any], inputs: Inputs, count: int, runner: Runner, further: Sequence[str] = ()
) -> list[Partition]:
    """At most `count` partitions, the largest first. Each has some of the split's rows, with `further` columns."""
    split = inputs.split
    routing = Routing(count, task.unit_column(inputs))
    needs_whole_groups = plan.gates or any(request.metric.pools_groups for request in plan.metrics)
    if needs_whole_groups and inputs.dataset.group and (group := split.find(inputs.dataset.group)):
        routing = routing.keeping_together(split, group)
    by_position = cache(partial(routing.by_position, split))
    sources = [(split, routing)]

    def index_of(table: Table, column: str | None) -> int:
        source = table, routing._replace(column=column) if column else by_position()
        if source not in sources:
            sources.append(source)
        return sources.index(source)

    models = [
        (
            model.role,
            model.spec.model_copy(update={"data": None, "call": None, "join": None}),
            0 if model.in_split else index_of(model.table, task.link_column(inputs, model)),
            model.format,
            model.in_split,
        )
        for model in inputs.models
    ]
    attached = [index_of(table, routing.column) for table in inputs.attached]
    dataset = inputs.dataset.model_copy(update={"splits": {}})
    outline = InputsOutline(dataset, inputs.options, inputs.folder, inputs.format, models, attached)
    columns = [used_columns(plan, task, inputs, table) for table, _ in sources]
    columns[0] = list(dict.fromkeys([*columns[0], *further]))
    parts = [_parts(table, own, way, runner) for (table, way), own in zip(sources, columns, strict=True)]
    partitions = sorted((Partition(outline, own) for own in zip(*parts, strict=True)), key=len, reverse=True)
    if len(partitions[0]) > _MOST_SKEW * max(len(split) / count, 100_000):
        raise InputError(
            f"{split.name}: one id, query or group has so many rows that a batch would hold {len(partitions[0]):,}, "
            "more than memory allows. Check those columns for empty or constant values."
        )
    # Predictions for no example must still be counted and checked.
    filled = [partition for partition in partitions if len(partition)]
    for index, partition in enumerate(partitions[len(filled) :]):
        filled[index % len(filled)] += partition
    return filled


def _parts(whole: Table, columns: Sequence[str], routing: Routing, runner: Runner) -> list[Part]:
    for column in columns:
        # What is inferred of a column's spelling is inferred here, of all its cells.
        if whole.kind(column) == "text" and not whole.is_list(column):
            whole.number_format(column)
    table = whole.changed(cells={column: whole.cells[column] for column in columns})
    in_sql = [column for column in columns if isinstance(table.cells[column], SqlColumn)]
    pieces = _pieces(table, in_sql, routing, runner) if in_sql else [[]] * routing.partitions
    if table.selection is None and len(in_sql) == len(columns):
        return [Part(table, own) for own in pieces]
    rows, partition = table.workspace.arrays(routing.sql(table))
    index = np.empty(len(table), np.intp)
    index[rows] = partition
    members = Grouping(index, routing.partitions).members
    return [Part(table, own, np.asarray(own_rows)) for own, own_rows in zip(pieces, members, strict=True)]


def _pieces(table: Table, columns: Sequence[str], routing: Routing, runner: Runner) -> list[list[Piece]]:
    """Shards that any machine can read are cut by the runner. Anything else is cut here, and handed to it."""
    groups = (
        [] if routing.routes else shard_groups(table, _PARTITIONS_PER_READ * ceil(len(table) / routing.partitions) or 1)
    )
    calls = [Call((table.name, routing.sql(own, columns)), outputs=routing.partitions) for own in groups or [table]]
    pieces: list[list[Piece]] = [[] for _ in range(routing.partitions)]
    with progress(f"Reading {table.name}", len(calls), "part") as advance:
        if groups:
            written = runner.run(write_pieces, calls)
        else:
            files = [table.workspace.scratch_file() for _ in pieces]
            sizes = write_pieces(table.workspace, [], files, *calls[0].arguments)
            written = iter(
                [
                    Done(
                        sizes,
                        [runner.take_over(file) if size else None for file, size in zip(files, sizes, strict=True)],
                    )
                ]
            )
        for sizes, handles in written:
            for own, handle, size in zip(pieces, handles, sizes, strict=True):
                own += [Piece(handle, size)] if size else []
            advance(1)
    return pieces
