"""What needs the whole sources: matching the predictions, and giving each row what its history says."""

from dataclasses import replace
from functools import cache

import numpy as np

from pytest_modeleval.core.arrays import Array, Ints, factorize, first_occurrences
from pytest_modeleval.core.errors import InputError, counted, listed, shown
from pytest_modeleval.sources.array_column import ArrayColumn
from pytest_modeleval.sources.matching import refuse_other_length
from pytest_modeleval.sources.table import HIDDEN, Table
from pytest_modeleval.tasks.forecasting.keys import Keys, with_keys_as_id
from pytest_modeleval.tasks.forecasting.timeline import KEEP_ONE, Timeline, timeline_of
from pytest_modeleval.tasks.inputs import Inputs, Model

HORIZON = "horizon"
# The columns that the split gains.
SERIES, FORECAST, STEPS_AHEAD, ABSOLUTE_SCALE, SQUARED_SCALE, DIGEST = ADDED = [
    HIDDEN + name for name in ("series", "forecast", "steps ahead", "absolute scale", "squared scale", "digest")
]
_IDS_LISTED = 5


def timeline_in(inputs: Inputs) -> Timeline:
    return timeline_of(inputs.split, inputs.history, inputs.dataset, inputs.options)


def arranged(inputs: Inputs, notes: list[str]) -> Inputs:
    """The models then match the split by position, and the series is the unit of noise unless the spec has one."""
    timeline = timeline_in(inputs)
    split = _with_added_columns(timeline)
    dataset = inputs.dataset
    if timeline.missing_values:
        notes.append(f"The history is read without {counted(timeline.missing_values, 'row')} whose value is missing.")

    @cache
    def matched(table: Table, *names: str) -> Table:
        purpose = "matching the forecasts. Name its keys with `id`, or add `match: position`"
        columns = [table.require(name, purpose) for name in names]
        table = with_keys_as_id(table, columns)
        keys = timeline.keys_of(table, dict(zip(dataset.forecast_keys, columns, strict=True)))
        if all(map(np.array_equal, keys.arrays, timeline.keys.arrays)):
            return table
        rows = _matching_rows(split, timeline.keys, table, keys)
        if unused := len(table) - len(rows):
            notes.append(f"{table.name} has {counted(unused, 'forecast')} outside the split, which were ignored.")
        return table.take(rows).changed(row_numbers=None)

    def table_of(model: Model) -> Table:
        if model.in_split:
            return split
        if model.spec.match == "position" or model.table.is_array:
            refuse_other_length(split, model.table)
            return model.table.with_id()
        names = model.spec.id or dataset.forecast_keys.values()
        if len(names) != len(dataset.forecast_keys):
            raise InputError(f"`{model.role}.id` must name the columns of: {listed([*dataset.forecast_keys])}.")
        return matched(model.table, *names)

    models = [replace(model, table=table_of(model)) for model in inputs.models]
    grouped = dataset.model_copy(update={"group": dataset.group or dataset.series or dataset.cutoff})
    return replace(inputs, dataset=grouped, split=split, models=models, original=inputs)


def _with_added_columns(timeline: Timeline) -> Table:
    horizons = timeline.horizons()
    added: dict[str, Array] = {
        SERIES: timeline.evaluated_series[1],
        FORECAST: timeline.forecast_of,
        STEPS_AHEAD: horizons,
        ABSOLUTE_SCALE: timeline.scales[0][timeline.forecast_of],
        SQUARED_SCALE: timeline.scales[1][timeline.forecast_of],
        DIGEST: timeline.digests(),
    }
    split = timeline.split
    if not split.find(HORIZON):
        added[HORIZON] = horizons
    for name, values in added.items():
        whole = values
        if split.selection is not None:
            whole = np.zeros(len(split.whole), values.dtype)
            whole[split.selection] = values
        split = split.with_column(name, ArrayColumn(whole))
    return split


def _matching_rows(split: Table, wanted: Keys, table: Table, offered: Keys) -> Ints:
    codes = np.zeros(len(table) + len(split), np.int64)
    for own, theirs in zip(offered.arrays, wanted.arrays, strict=True):
        distinct, part = factorize(np.concatenate([own, theirs]))
        codes = first_occurrences(codes * len(distinct) + part)
    if len(repeats := np.flatnonzero(codes[: len(table)] != np.arange(len(table)))):
        first = table.position(int(codes[repeats[0]])).short
        raise InputError(f"{table.place(int(repeats[0]))} repeats the series and the time of {first}. {KEEP_ONE}")
    rows = codes[len(table) :]
    if len(missing := np.flatnonzero(rows >= len(table))):
        ids = listed([*map(shown, split.ids(missing[:_IDS_LISTED]))], _IDS_LISTED, len(missing))
        spare = table.ids(np.setdiff1d(np.arange(len(table)), rows)[:1])
        hint = f" Its other rows look like {shown(spare[0])}." if spare else ""
        raise InputError(
            f"{table.name} has no forecast for {counted(len(missing), 'row')} of {split.name}: {ids}.{hint} "
            "Forecast every row of the split."
        )
    return rows
