"""Answering queries on all the data: in each partition, and then merged."""

import traceback
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, replace
from functools import partial
from math import ceil
from pathlib import Path
from typing import Any, NamedTuple

from pytest_modeleval.core.arrays import Floats
from pytest_modeleval.core.errors import InputError
from pytest_modeleval.core.merging import Accumulator
from pytest_modeleval.core.notes import RowsError
from pytest_modeleval.core.progress import progress
from pytest_modeleval.engine.batch import Batch, Job
from pytest_modeleval.engine.partitioning import PackedPartition, Partition
from pytest_modeleval.engine.queries import Query
from pytest_modeleval.engine.runners import Done, Runner
from pytest_modeleval.engine.score_ranges import SpilledScores, ranked_in_ranges, spill
from pytest_modeleval.metrics.ranked import Ranked
from pytest_modeleval.sources.workspace import Workspace

# The rows whose scores make one range, and the ranges that few rows are cut into anyway.
_ROWS_PER_RANGE = 1_500_000
_FEWEST_RANGES = 3


@dataclass(frozen=True)
class Partitioned:
    """`cut` makes the partitions, with further columns of the split."""

    partitions: Sequence[Partition]
    runner: Runner
    cut: Callable[[Sequence[str]], Sequence[Partition]]

    def with_columns(self, columns: Sequence[str]) -> "Partitioned":
        has_them = set(columns) <= self.partitions[0].parts[0].table.cells.keys()
        return self if has_them else replace(self, partitions=self.cut(columns))

    def __len__(self) -> int:
        return len(self.partitions)

    def measure(self, job: Job, queries: Sequence[Query[Any]], first: int | None = None) -> list[Callable[[], Any]]:
        return measure(self.partitions[:first], job, queries, self.runner)


class Fault(NamedTuple):
    """A query's error in one partition. Errors of one `kind` come from one check of one column."""

    kind: object
    error: InputError

    @classmethod
    def of(cls, error: InputError) -> "Fault":
        check = [(frame.f_code.co_filename, line) for frame, line in traceback.walk_tb(error.__traceback__)][-1]
        return cls((check, error.subject if isinstance(error, RowsError) else str(error)), error)


def measure(
    partitions: Sequence[Partition], job: Job, queries: Sequence[Query[Any]], runner: Runner
) -> list[Callable[[], Any]]:
    """One pass over the partitions, and one over the ranges of any ranked scores."""
    totals = [Accumulator[Any]() for _ in queries]
    faults: list[list[tuple[Partition, Fault]]] = [[] for _ in queries]
    range_files = []
    for partition, done in zip(partitions, _answers(partitions, job, queries, runner), strict=True):
        range_files.append(done.outputs)
        for answer, total, own_faults in zip(done.value, totals, faults, strict=True):
            if isinstance(answer, Fault):
                own_faults.append((partition, answer))
            else:
                total.add(answer)
    answers = {index: total.total() for index, total in enumerate(totals) if not faults[index]}
    spilled = {
        index: (answer, queries[index].formulas)
        for index, answer in answers.items()
        if isinstance(answer, SpilledScores)
    }
    answers |= ranked_in_ranges(spilled, range_files, runner)
    runner.discard([file for files in range_files for file in files])

    def outcome(index: int) -> Any:
        if index in answers:
            return answers[index]
        raise _first_error(faults[index], job, queries[index], runner)

    return [partial(outcome, index) for index in range(len(queries))]


def _answers(
    partitions: Sequence[Partition], job: Job, queries: Sequence[Query[Any]], runner: Runner
) -> Iterator[Done]:
    """Where there are ranked scores, those of the first partition set the edges of the ranges for the others."""
    ranges = 0
    edges: dict[int, Floats] = {}
    if any(query.formulas for query in queries):
        rows = sum(map(len, partitions))
        ranges = min(len(partitions), max(_FEWEST_RANGES, ceil(rows / _ROWS_PER_RANGE)))
    with progress("Measuring", len(partitions), "batch") as advance:
        for some in (partitions[:1], partitions[1:]) if ranges else [partitions]:
            calls = (partition.call(runner, job, queries, edges, outputs=ranges) for partition in some)
            for done in runner.run(_answer, calls):
                edges = {
                    i: answer.edges for i, answer in enumerate(done.value) if isinstance(answer, SpilledScores)
                } | edges
                advance(1)
                yield done


def _answer(
    workspace: Workspace,
    files: list[Path],
    range_files: list[Path],
    partition: PackedPartition,
    job: Job,
    queries: Sequence[Query[Any]],
    edges: Mapping[int, Floats],
) -> list[Any]:
    batch = Batch(partition.open(files, workspace), job)
    answers = []
    with ExitStack() as stack:
        streams = [stack.enter_context(file.open("wb")) for file in range_files]
        for index, query in enumerate(queries):
            try:
                answer = query(batch)
            except InputError as error:
                answer = Fault.of(error)
                # The traceback would keep the batch's arrays alive.
                traceback.clear_frames(error.__traceback__)
            if isinstance(answer, Ranked):
                answer = spill(answer, index, edges.get(index), streams) if streams else None
            answers.append(answer)
    return answers


def _first_error(faults: Sequence[tuple[Partition, Fault]], job: Job, query: Query[Any], runner: Runner) -> InputError:
    """The error that one pass would raise. Which of two checks comes first shows when both partitions are read
    together.
    """
    kinds: dict[object, tuple[Partition, InputError]] = {}
    for partition, (kind, error) in faults:
        _, known = kinds.setdefault(kind, (partition, error))
        if known is not error and isinstance(known, RowsError) and isinstance(error, RowsError):
            merged = type(known)(known.note.merge(error.note), known.subject)
            kinds[kind] = kinds[kind][0] if merged.note.values is known.note.values else partition, merged
    first, *others = kinds
    for other in others:
        (done,) = runner.run(_answer, [(kinds[first][0] + kinds[other][0]).call(runner, job, [query], {})])
        if isinstance(fault := done.value[0], Fault) and fault.kind == other:
            first = other
    return kinds[first][1]
