"""The worst examples of each failure: from its class, and from the slices that failed or that account for it."""

import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from pytest_modeleval.core.arrays import Ints
from pytest_modeleval.core.errors import NotApplicable
from pytest_modeleval.core.figures import ListedCell, Listing
from pytest_modeleval.core.merging import Top
from pytest_modeleval.engine.batch import Batch, EvidenceKey
from pytest_modeleval.engine.measurements import Measurements
from pytest_modeleval.engine.queries import Query
from pytest_modeleval.engine.regressions import ShownExample, listing_of, shown_examples
from pytest_modeleval.engine.slices import Slices, View
from pytest_modeleval.explain.failures import Failure
from pytest_modeleval.explain.harm import Harm
from pytest_modeleval.metrics.tally import Grouping
from pytest_modeleval.sources.values.text import folded
from pytest_modeleval.tasks.base import Scored

_MOST_LISTED = 15
_MOST_FEATURES = 3


class _Wanted(NamedTuple):
    """The examples of some `groups` of these slices. `columns` are the split's to show."""

    failure: Failure
    harm: Harm
    slices: Slices
    groups: list[int]
    columns: list[str]
    cutoffs: tuple[float, ...]


def failing_examples(
    measurements: Measurements, harms: Mapping[Failure, Harm], leads: Mapping[Failure, View], features: Sequence[str]
) -> list[Listing]:
    """`leads` holds the best slice that the search has found for a failure."""
    cutoffs = measurements.task.cutoffs(measurements)
    queries = {}
    for failure, harm in harms.items():
        view = failure.gate.view
        slices = measurements.slices(view if view.by else leads.get(failure, view))
        failed = {tuple(fault.measured.slice.get(column) for column in view.by) for fault in failure.faults}
        groups = [group for group, key in enumerate(slices.keys) if key in failed]
        telling = [*view.columns, *(term.feature.column for term in leads.get(failure, view).found)]
        taken = set(map(folded, telling))
        others = [column for column in features if folded(column) not in taken]
        columns = list(dict.fromkeys(telling)) + others[:_MOST_FEATURES]
        queries[failure] = Query(_worst, (harm,), (_Wanted(failure, harm, slices, groups, columns, cutoffs),))
    measurements.ask(queries.values())
    listings = []
    for failure, query in queries.items():
        total, worst = measurements.get(query)
        if total:
            listings.append(listing_of(_title(query.context[0]), worst.items, total, _note(failure)))
            listings[-1].checks = failure.checks
    return listings


def _title(wanted: _Wanted) -> str:
    row = wanted.failure.faults[0].measured
    if len(wanted.groups) > 1:
        by = " and ".join(wanted.slices.view.by)
        return f"Worst examples: {replace(row, slice={}).subject} in the {len(wanted.groups):,} failing slices by {by}"
    return f"Worst examples: {replace(row, slice=wanted.slices.names[wanted.groups[0]], withheld=()).subject}"


def _note(failure: Failure) -> str:
    cause = "the regression" if failure.is_of_regression else "the errors"
    return f"Those that add most to {cause} come first."


def _worst(batch: Batch, harm: Harm, wanted: _Wanted) -> tuple[int, Top[ShownExample]]:
    failure = wanted.failure
    harms, shares, is_candidate = harm(batch)
    if (index := batch.grouping(wanted.slices).index) is not None:
        is_candidate = is_candidate & np.isin(index, wanted.groups)
    if failure.is_of_regression or failure.best_value is not None or not harm.is_linear:
        is_candidate = is_candidate & (harms > 1e-9 * shares.max())
    models = batch.task.deciding(batch.shown, wanted.cutoffs)
    severity = np.zeros(len(harms))
    with suppress(NotApplicable):
        severity = batch.task.severity(models[0])
        if failure.is_of_regression:
            severity = severity - batch.task.severity(models[1])
        if failure.gate.request.metric.judges_decisions:
            errors = models[0].errors()
            is_candidate = is_candidate & (errors > 0) & (not failure.is_of_regression or errors != models[1].errors())
    rows = np.flatnonzero(is_candidate)
    # Rounding error must not order the examples whose harm is the same.
    sizes = -harms[rows].astype(np.float32)
    near = rows if len(rows) <= _MOST_LISTED else rows[sizes <= np.partition(sizes, _MOST_LISTED)[_MOST_LISTED]]
    keys = [-harms[near].astype(np.float32), -severity[near].astype(np.float32), batch.table.numbers_of(near)]
    chosen = np.lexsort(keys[::-1])[:_MOST_LISTED]
    order = list(zip(*(key[chosen].tolist() for key in keys), strict=True))
    return len(rows), Top(_MOST_LISTED, order, _shown(batch, wanted, models, near[chosen]))


def _shown(batch: Batch, wanted: _Wanted, models: Sequence[Scored], rows: Ints) -> list[ShownExample]:
    if not len(rows):
        return []
    failure = wanted.failure
    column = failure.column if failure.gate.per_class else None
    further = _own_values(batch, failure, len(models), rows)
    for name in wanted.columns:
        table = batch.slice_source(name)
        further[name] = list(map(_short, table.texts(table.require(name, "slicing"), rows)))
    return shown_examples(batch, models, rows, column, further)


def _own_values(batch: Batch, failure: Failure, models: int, rows: Ints) -> dict[str, Sequence[ListedCell]]:
    """Each example's own value of the metric, or of the column that it aggregates, where that tells more."""
    request, _, per_class = failure.wanted
    metric = request.metric
    index = np.full(len(batch.table), len(rows))
    index[rows] = np.arange(len(rows))
    values: dict[str, Sequence[ListedCell]] = {}
    for model, prefix in enumerate(["", "baseline's "][:models]):
        with suppress(NotApplicable):
            if metric.column:
                values[prefix + metric.column] = batch.aggregated(metric.column, model)[rows].tolist()
            elif metric.merging == "tallies" and not metric.judges_decisions:
                tally = batch.evidence(EvidenceKey.of(request, per_class), model).tally(Grouping(index, len(rows) + 1))
                own = request.compute(tally, per_class).reshape(len(rows) + 1, -1)[:-1, failure.column]
                values[prefix + request.name] = [None if value != value else value for value in own.tolist()]
    return values


def _short(text: str) -> str:
    """A float's last digits say nothing of an example."""
    return f"{float(text):.6g}" if re.fullmatch(r"-?\d{1,6}\.\d{6,}", text) else text
