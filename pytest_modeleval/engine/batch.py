"""One batch through the usual reading and measuring, which here only records the tallies."""

from collections.abc import Callable, Sequence
from contextlib import ExitStack, suppress
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from pytest_modeleval.core.arrays import Floats, Ints
from pytest_modeleval.core.errors import InputError, NoExamples, NotApplicable, deferred_lacks
from pytest_modeleval.core.figures import Figure
from pytest_modeleval.engine import suite
from pytest_modeleval.engine.dealing import Dealt, Feed, by_feed
from pytest_modeleval.engine.measurements import Kept, Key, Measurements
from pytest_modeleval.engine.plan import Plan, make_plan
from pytest_modeleval.engine.score_ranges import RangeReader, Reduced, Spilt, spill
from pytest_modeleval.engine.slices import Slices, View
from pytest_modeleval.gates.estimation import record_spreads
from pytest_modeleval.metrics.ranked import Ranked, Reductions
from pytest_modeleval.metrics.registry import Request
from pytest_modeleval.metrics.rows import Rows
from pytest_modeleval.metrics.sums import Sums
from pytest_modeleval.metrics.tally import Grouping, Tally
from pytest_modeleval.sources.opening import Sources
from pytest_modeleval.sources.table import Table
from pytest_modeleval.sources.workspace import Workspace
from pytest_modeleval.spec.document import Document
from pytest_modeleval.spec.model import Predictions, Source
from pytest_modeleval.tasks.classes import Classes
from pytest_modeleval.tasks.custom import request_for

# Metrics that need every value at once take up to 100 bytes a row.
MOST_ROWS_KEPT = 15_000_000
# The kinds of keys in `Measurements.once` whose values leave a batch.
_PORTABLE = (
    "tally",
    "examples",
    "classes",
    "shared",
    "fingerprint",
    "spread",
    "beyond",
    "summary",
    "worse",
    "defaults",
    "positive",
)

SliceKeys = dict[View, list[dict[str, str]]]


class TooManyToKeep(NotApplicable):
    pass


@dataclass(frozen=True)
class Job:
    """What a batch needs to know. `roles` gives the feed of the split and of each model that has a source of its own.

    All batches must number classes, slices and score ranges alike: the first one sets them, and the others follow.
    """

    document: Document
    models: list[Predictions]
    feeds: list[Feed]
    roles: dict[str, int]
    classes: list[str] | None = None
    slice_keys: SliceKeys = field(default_factory=dict)
    edges: dict[Key, Floats] = field(default_factory=dict)

    def plan(self) -> Plan:
        plan = replace(make_plan(self.document), models=self.models)
        dataset = plan.spec.dataset.model_copy(update={"classes": self.classes} if self.classes else {})
        return replace(plan, spec=plan.spec.model_copy(update={"dataset": dataset}))


@dataclass
class Tallied:
    """What a batch found. `recorded` holds values or errors; keys that share a tally point to the first of them.

    `wanted` holds, per filtered column, the values that were asked for and found, and a few others to suggest.
    """

    examples: int
    classes: Classes | None
    slice_keys: SliceKeys
    wanted: dict[str, set[str]]
    notes: list[str]
    lacks: dict[str, str]
    kept: Ints | None = None
    recorded: dict[Key, Any] = field(default_factory=dict)
    shared: dict[Key, Key] = field(default_factory=dict)
    figures: list[Figure] = field(default_factory=list)


class _DealtSources(Sources):
    def __init__(self, job: Job, plan: Plan, tables: Sequence[Table]) -> None:
        super().__init__(plan.spec.dataset, plan.document.folder, tables[0].workspace)
        named = {"split": plan.spec.dataset.splits[plan.evaluated]}
        named |= dict(zip(suite.ROLES, plan.models, strict=False))
        self._feeds = {id(named[role]): (job.feeds[index], tables[index]) for role, index in job.roles.items()}

    def format_of(self, source: Source, default: str | None = None) -> str | None:
        return self._feeds[id(source)][0].origin.source.format

    def _listing(self, source: Source) -> dict[str, int]:
        return {}

    def unfiltered(self, source: Source, default_format: str | None = None) -> Table:
        return self._feeds[id(source)][1]

    def split(self, name: str) -> Table:
        if not len(table := self.open(self.dataset.splits[name], name)):
            raise NoExamples(f"{table.name} has no rows that `where` keeps. Loosen it.")
        table.id_column = table.find(self.dataset.id or "id")
        return table

    def same_rows(self, first: Source, second: Source) -> bool:
        return id(second) not in self._feeds


class _Recording(Measurements):
    """It keeps the errors too, and computes no value, since those of one batch mean nothing."""

    def __init__(self, loaded: Measurements, bins: dict[str, list[float]], keys: SliceKeys) -> None:
        super().__init__(loaded.inputs, loaded.examples, bins)
        self.slice_keys, self.wanted = dict(keys), dict[str, set[str]]()
        self.recorded: dict[Key, Any] = {}

    def once(self, key: Key, make: Callable[[], Kept]) -> Kept:
        try:
            value = super().once(key, make)
        except InputError as error:
            self.recorded[key] = type(error)(str(error))
            raise
        if key[0] in _PORTABLE:
            self.recorded[key] = value
        return value

    def _slices(self, view: View) -> Slices:
        """Numbered as in the other batches. A filter's value may be absent here, as long as some batch has it."""
        for column, values in view.where:
            names = self.slicer.labels(column).names
            self.wanted.setdefault(column, set()).update(set(names) & set(values), names[:50])
        found = self.slicer.slices(view, strict=False)
        known = self.slice_keys.get(view, [])
        numbers = {tuple(key.items()): number for number, key in enumerate(known)}
        keys = self.slice_keys[view] = known + [key for key in found.keys if tuple(key.items()) not in numbers]
        if found.index is None:
            return found
        numbers = {tuple(key.items()): number for number, key in enumerate(keys)}
        renumbered = np.array([*(numbers[tuple(key.items())] for key in found.keys), len(keys)])
        return Slices(keys, renumbered[found.index], len(keys) + bool(view.where))

    def values(self, request: Request, model: int, view: View, per_class: bool) -> Floats:
        self.tally(request, model, view, per_class)
        return np.full((self.slices(view).count, len(self.examples.classes or ()) if per_class else 1), np.nan)


def tally_batch(
    workspace: Workspace, pieces: list[Path], range_files: list[Path], job: Job, counts: list[int], leads: bool
) -> Tallied:
    plan, notes = job.plan(), list[str]()
    assert plan.task is not None
    tables = [Dealt(feed, files, workspace) for feed, files in zip(job.feeds, by_feed(pieces, counts), strict=True)]
    lacks: dict[str, str] = {}
    deferring = deferred_lacks.set(lacks)
    try:
        loaded = suite.load_batch(plan, plan.task, _DealtSources(job, plan, tables), notes)
    except NoExamples as nothing:
        return Tallied(0, None, {}, {}, [], lacks | {str(nothing): ""})
    finally:
        deferred_lacks.reset(deferring)
    recording = _Recording(loaded, plan.spec.bins, job.slice_keys)
    requests = _record(plan, recording)
    examples, alone = loaded.examples, len(range_files) == 1
    tallied = Tallied(len(examples), examples.classes, recording.slice_keys, recording.wanted, notes, lacks)
    tallied.kept = examples.kept if alone else None
    with ExitStack() as stack:
        files = [stack.enter_context(file.open("wb")) for file in range_files]
        first_keys: dict[int, Key] = {}
        for key, value in recording.recorded.items():
            if key[0] == "tally" and not isinstance(value, Exception):
                value = _streamable(request_for(plan.task, key[1]), value, job.feeds[0].rows)
                if (first := first_keys.setdefault(id(value), key)) != key:
                    tallied.shared[key] = first
                    continue
                recording.recorded[key] = value
                value = spill(value, job.edges.get(key), files) if isinstance(value, Ranked) else value
            tallied.recorded[key] = value
    if leads:
        tallied.figures = suite.figures(plan.task, loaded, requests)
    return tallied


def _record(plan: Plan, recording: _Recording) -> list[Request]:
    """Ask for everything that the merged measurements will be asked for. They raise the errors again in their turn."""
    assert plan.task is not None
    requests = []
    with suppress(InputError):
        requests = suite.measure_suite(plan, plan.task, recording)
    steps: list[Callable[[], object]] = [partial(recording.summary, plan.task), recording.worse, recording.fingerprint]
    steps += [partial(record_spreads, gate, recording) for gate in plan.gates]
    if plan.snapshot:
        steps += [partial(recording.fingerprint, column) for column in plan.slice_columns]
    for step in steps:
        with suppress(InputError):
            step()
    return requests


def _streamable(request: Request, tally: Tally, rows: int) -> Tally | NotApplicable:
    if isinstance(tally, Sums | Ranked):
        return tally
    if isinstance(tally, Rows) and request.metric.quantile in (0, 1):
        extremes = request.compute(tally)
        groups = np.flatnonzero(~np.isnan(extremes))
        return Rows((extremes[groups],), Grouping(groups, len(extremes)))
    if rows <= MOST_ROWS_KEPT:
        return tally
    return TooManyToKeep(f"it needs every value in memory, which is allowed up to {MOST_ROWS_KEPT:,} rows.")


def reduce_range(
    _: Workspace, files: list[Path], __: list[Path], job: Job, wanted: list[tuple[list[Any], Spilt]]
) -> list[Reductions]:
    """Per spilt tally, what its formulas need of one range. Its two totals are those above the range, and of all."""
    task, reader, found = job.plan().task, RangeReader(files), []
    assert task is not None
    for keys, spilt in wanted:
        tally = Reduced(reader.next_curves(spilt.shape, *spilt.totals))
        for _kind, name, per_class, *_rest in keys:
            request_for(task, name).compute(tally, per_class)
        found.append(tally.curves.reductions)
    return found
