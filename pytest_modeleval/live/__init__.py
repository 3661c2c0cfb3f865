"""Running a model on a split, to get the table that a predictions file would hold."""

import json
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from time import perf_counter
from typing import Any

import numpy as np

from pytest_modeleval.core.arrays import Array
from pytest_modeleval.core.errors import InputError, counted
from pytest_modeleval.core.progress import progress
from pytest_modeleval.core.results import InputFile, Sheet
from pytest_modeleval.core.user_code import blaming
from pytest_modeleval.engine.plan import Plan
from pytest_modeleval.live.features import examples_to_show, features_of
from pytest_modeleval.live.importing import imported
from pytest_modeleval.live.outputs import columns_of, joined
from pytest_modeleval.sources.array_table import ArrayTable
from pytest_modeleval.sources.opening import Sources
from pytest_modeleval.sources.table import CALL_SECONDS, Table, folded
from pytest_modeleval.spec.model import Predictions

BATCH_SIZE = 256
_ROWS_PER_WRITE = 4096


@dataclass(frozen=True)
class _Call:
    role: str
    spec: Predictions
    name: str
    split: Table
    # Both models read their own columns from one result.
    shared: bool


def run_model(role: str, spec: Predictions, plan: Plan, sources: Sources) -> Table:
    """The model's outputs beside the split's ids, so that it is matched and checked as its saved copy will be."""
    format_name = sources.format_of(plan.spec.dataset.splits[plan.evaluated])
    split, shown_columns = examples_to_show(sources.split(plan.evaluated), plan, format_name)
    name = spec.call if isinstance(spec.call, str) else getattr(spec.call, "__qualname__", type(spec.call).__name__)
    shared = plan.spec.baseline is not None and len(plan.models) > 1 and not plan.spec.baseline.has_origin
    features = features_of(split, shown_columns, format_name)
    with imported(spec.call, plan.document, role, sources.workspace) as function:
        columns, seconds = _in_batches(function, features, _Call(role, spec, name, split, shared))
    added: dict[str, Array] = {}
    for key in (plan.spec.dataset.query and split.find(plan.spec.dataset.query), split.id_column):
        if key:
            added[key] = split.stored(key) if split.kind(key) == "integer" else split.texts(key)
    if CALL_SECONDS in map(folded, plan.headers):
        added[CALL_SECONDS] = seconds
    returned = set(map(folded, columns))
    columns = {key: values for key, values in added.items() if folded(key) not in returned} | columns
    sources.inputs[role] = InputFile(role, name, len(split), files=0)
    return ArrayTable(f"the output of {name}", sources.workspace, columns)


def _in_batches(
    function: Callable[..., Any], features: Mapping[str, Array], call: _Call
) -> tuple[dict[str, Array], Array]:
    """The outputs, and each example's share of its batch's time."""
    total, size = len(call.split), call.spec.batch_size or BATCH_SIZE
    batches: list[dict[str, Array]] = []
    seconds = np.empty(total)
    with progress(f"Running {call.name}", total) as advance:
        for start in range(0, total, size):
            count = min(size, total - start)
            # Copies, since a model may write to its input.
            batch = {name: values[start : start + count].copy() for name, values in features.items()}
            where = f"on {counted(count, 'row')} from row {start + 1:,} of {call.split.name}"
            began = perf_counter()
            with blaming(f"The model {call.name}", where):
                returned = function(batch)
            try:
                batches.append(columns_of(returned, count, call.spec, call.shared, call.split.workspace))
            except InputError as error:
                raise InputError(f"The model {call.name}, {where}, {error}") from error.__cause__
            # Fetching the outputs counts, since a GPU finishes its work only then.
            seconds[start : start + count] = (perf_counter() - began) / count
            if batches[-1].keys() != batches[0].keys():
                raise InputError(
                    f"The model {call.name}, {where}, returned other keys than for its first batch. "
                    "Return the same keys every time."
                )
            advance(count)
    return {name: joined([batch[name] for batch in batches]) for name in batches[0]}, seconds


def saved_outputs(role: str, table: Table) -> Sheet:
    """As JSON Lines, which keep every digit and every id: a report's CSV would quote text that starts with `-`."""
    columns, total = {name: table.stored(name) for name in table.columns}, len(table)
    encode = json.JSONEncoder(default=_as_json, separators=(",", ":")).encode

    def lines() -> Iterator[tuple[str]]:
        for start in range(0, total, _ROWS_PER_WRITE):
            cells = [values[start : start + _ROWS_PER_WRITE].tolist() for values in columns.values()]
            yield from ((encode(dict(zip(columns, row, strict=True))),) for row in zip(*cells, strict=True))

    return Sheet(f"{role}.jsonl", None, lines)


def _as_json(cell: Any) -> Any:
    if isinstance(cell, set | frozenset):
        return sorted(cell, key=str)
    if isinstance(cell, bytes):
        return cell.decode(errors="replace")
    return cell.tolist() if hasattr(cell, "tolist") else str(cell)
