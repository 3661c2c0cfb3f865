"""From a plan to its examples: opening the sources, partitioning them if need be, and resolving how to read them."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from pytest_modeleval.core.errors import InputError, listed, shown
from pytest_modeleval.core.results import InputFile
from pytest_modeleval.engine.batch import Job
from pytest_modeleval.engine.columns import settled
from pytest_modeleval.engine.measurements import Measurements
from pytest_modeleval.engine.plan import Plan
from pytest_modeleval.engine.queries import InMemory, Partitions, Query, of_inputs, overview
from pytest_modeleval.engine.sizing import batch_count
from pytest_modeleval.engine.suite import prepare_suite
from pytest_modeleval.sources.matching import MissingPredictions
from pytest_modeleval.sources.opening import Sources, with_found_id
from pytest_modeleval.sources.table import CALL_SECONDS
from pytest_modeleval.sources.values.text import folded
from pytest_modeleval.spec.model import MODEL_ROLES, Predictions
from pytest_modeleval.spec.source import READING_KEYS
from pytest_modeleval.tasks.base import Schema, Task
from pytest_modeleval.tasks.inputs import Inputs, Model


@dataclass(frozen=True)
class _Survey:
    inputs: Inputs
    notes: list[str]
    partitions: Partitions
    job: Job

    def gather(self, look: Callable[..., Any], *arguments: Any, **_: Any) -> Any:
        (answer,) = self.partitions.measure(self.job, [Query(of_inputs, (look, *arguments))])
        return answer()


def load(plan: Plan, sources: Sources, notes: list[str]) -> Measurements:
    """Raises `InputError` if the examples cannot be read."""
    task = plan.task
    assert task is not None
    given = settled(plan, _open(plan, task, sources), sources)
    try:
        return _measurements(plan, task, given, sources, notes)
    except MissingPredictions as error:
        table = next(model.table for model in given.models if model.table.name in error.subject)
        raise error.with_hint(given.split, table) from None


def _measurements(plan: Plan, task: Task[Any, Any], given: Inputs, sources: Sources, notes: list[str]) -> Measurements:
    inputs = task.arrange(given, notes)
    partitions = _partitions(plan, task, inputs, sources)
    job = Job(task.name, plan.spec.bins)
    schema = task.resolve(_Survey(inputs, notes, partitions, job))
    constant = _best_constant(plan, task, inputs, sources, schema, notes) if plan.has_constant else None
    measurements = Measurements(task, given, inputs, partitions, replace(job, schema=schema, constant=constant))
    if len(partitions) > 1 or plan.batching.dask:
        prepare_suite(plan, measurements)
    found = measurements.get(Query(overview))
    if not found.has_weight:
        raise InputError(
            f"{inputs.split.name}: every weight in column {shown(inputs.dataset.weight)} is 0. Name another column."
        )
    for objection in found.objections:
        objection.check()
    notes += dict.fromkeys(str(note) for note in found.notes if note.count)
    return measurements


def _best_constant(
    plan: Plan, task: Task[Any, Any], inputs: Inputs, sources: Sources, schema: Schema, notes: list[str]
) -> Any:
    formats = {name: sources.format_of(plan.spec.dataset.splits[name]) for name in plan.training}
    splits = [replace(inputs, split=sources.split(name), format=own) for name, own in formats.items()] or [inputs]
    notes.append(f"The baseline is the best constant answer for {listed([own.split.name for own in splits])}.")
    return task.best_constant(splits, schema)


def _partitions(plan: Plan, task: Task[Any, Any], inputs: Inputs, sources: Sources) -> Partitions:
    count = batch_count(plan, task, inputs, list(sources.inputs.values()))
    if count == 1 and not plan.batching.dask:
        return InMemory(inputs)
    # Small runs do without these modules.
    from pytest_modeleval.engine.cluster import DaskRunner
    from pytest_modeleval.engine.measuring import Partitioned
    from pytest_modeleval.engine.partitioning import partitioned
    from pytest_modeleval.engine.runners import LocalRunner, Runner

    address = plan.batching.dask
    runner: Runner = DaskRunner(address, sources.workspace) if address else LocalRunner(sources.workspace)
    cut = partial(partitioned, plan, task, inputs, count, runner)
    return Partitioned(cut(), runner, cut)


def _open(plan: Plan, task: Task[Any, Any], sources: Sources) -> Inputs:
    dataset = plan.spec.dataset
    split = sources.split(plan.evaluated)
    split_format = sources.format_of(dataset.splits[plan.evaluated])
    # A baseline without an origin of its own reads other columns of the candidate's source, or of one call's result.
    is_shared = plan.spec.baseline is not None and len(plan.models) > 1 and not plan.spec.baseline.has_origin
    models: list[Model] = []
    listed_as: list[str] = []
    for role, name, spec in _runs_in_order(plan, sources):
        twins = (index for index, model in enumerate(models) if _same_table(sources, model.spec, spec, is_shared))
        if not spec.has_origin or sources.same_rows(dataset.splits[plan.evaluated], spec):
            models.append(Model(role, spec, split, split_format, in_split=True))
        elif (twin := next(twins, None)) is not None:
            models.append(replace(models[twin], role=role, spec=spec))
            if spec.call is None:
                file = sources.inputs.get(listed_as[twin], sources.inputs[plan.evaluated])
                sources.inputs[name] = replace(file, role=name)
        else:
            if spec.call is None:
                table = sources.open(spec, name, split_format)
            else:
                from pytest_modeleval.live import LiveModel

                live = LiveModel(role, spec, plan.document, is_shared, CALL_SECONDS in map(folded, plan.headers))
                table = live.run(task, dataset, split, split_format)
                sources.inputs[role] = InputFile(role, live.name, len(table), files=0)
            if spec.id:
                table = table.with_id(*(table.require(column, f"`{role}.id`") for column in spec.id))
            else:
                table = with_found_id(table, dataset.id_columns)
            models.append(Model(role, spec, table, sources.format_of(spec, split_format)))
        listed_as.append(name)
        if any(model.role == role and model.table is models[-1].table for model in models[:-1]):
            raise InputError(
                f"`{role}.runs` has {models[-1].table.name} twice, which would hide the spread. Remove one."
            )
    for model, name in zip(models, listed_as, strict=True):
        if holder := sources.inputs.get(plan.evaluated if model.in_split else name):
            holder.digest = sources.digest(dataset.splits[plan.evaluated] if model.in_split else model.spec)
    if plan.has_constant:
        # It is read as the candidate is, and then given its own answers.
        models.insert(1, replace(models[0], role="baseline", is_constant=True))
    outputs = [*plan.prediction_columns, *plan.aggregated_columns, CALL_SECONDS]
    inputs = Inputs(dataset, plan.options, sources.folder, split_format, split, models, output_columns=outputs)
    return replace(inputs, history=list(map(sources.split, plan.training))) if task.has_series else inputs


def _runs_in_order(plan: Plan, sources: Sources) -> list[tuple[str, str, Predictions]]:
    """The role, the name and the source of each, in the order of `Inputs.models`."""
    first = []
    further = []
    for role, model in zip(MODEL_ROLES, plan.models, strict=False):
        runs = [model.of_run(run) for given in model.runs or () for run in sources.each_match(given)] or [model]
        if model.runs and len(runs) == 1 and role == "baseline":
            raise InputError(
                "`baseline.runs` gives one run, which shows no spread between runs. Give a list or a pattern such as "
                "seeds/*.parquet, with a file or folder per run; for a single run, use `path`."
            )
        named = [(role, f"{role}, run {number}" if model.runs else role, run) for number, run in enumerate(runs, 1)]
        first += named[:1]
        further += named[1:]
    return first + further


def _same_table(sources: Sources, first: Predictions, second: Predictions, is_shared: bool) -> bool:
    if second.call is not None:
        return is_shared
    keys = ("where", "id", *READING_KEYS)
    return sources.same_rows(first, second) and all(getattr(first, key) == getattr(second, key) for key in keys)
