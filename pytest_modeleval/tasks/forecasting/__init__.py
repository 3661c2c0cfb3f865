"""`forecasting`: each row is one series at one time, and the training splits are the series' history."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np

from pytest_modeleval.core.arrays import Floats, mix
from pytest_modeleval.core.errors import InputError, shown
from pytest_modeleval.core.figures import Figure
from pytest_modeleval.metrics.nested import mean_of_means
from pytest_modeleval.metrics.rank_correlation import Ranks
from pytest_modeleval.metrics.registry import Metric, Request
from pytest_modeleval.metrics.sums import mean
from pytest_modeleval.sources.digests import number_digests
from pytest_modeleval.sources.table import Table
from pytest_modeleval.spec.model import Dataset
from pytest_modeleval.tasks.base import Examples, Measured, Schema, Task
from pytest_modeleval.tasks.columns import Outputs, model_outputs, only, read_weights, select, truth_column
from pytest_modeleval.tasks.forecasting import arranging
from pytest_modeleval.tasks.forecasting.data import ForecastData, central_intervals, level_of
from pytest_modeleval.tasks.forecasting.figures import Errors, coverage_plot
from pytest_modeleval.tasks.forecasting.keys import with_keys_as_id
from pytest_modeleval.tasks.forecasting.metrics import METRICS
from pytest_modeleval.tasks.forecasting.options import ForecastOptions
from pytest_modeleval.tasks.forecasting.timeline import key_columns
from pytest_modeleval.tasks.inputs import Inputs, Model, Survey
from pytest_modeleval.tasks.regression.data import RegressionData
from pytest_modeleval.tasks.regression.reading import bounded_numbers, prediction_column

# Quantiles that are equal but for this share of their size do not cross.
_ROUNDING = 1e-6


@dataclass(frozen=True)
class ForecastSchema(Schema):
    """`levels` are those of the candidate's quantiles. `scale_faults` says which series have no scale, and why."""

    series: Sequence[str]
    levels: Sequence[float]
    has_history: bool
    scale_faults: str


class Forecasting(Task[ForecastData, ForecastSchema]):
    name = "forecasting"
    options = ForecastOptions
    incidental_options = frozenset({"time_format"})
    metrics = METRICS
    headline = ("mase", "wape", "mae", "bias", "wql")
    usual_gates = ("mase", "wape")
    has_series = True
    slice_columns = (arranging.HORIZON,)
    fingerprinted = "the series, their values, weights and history"
    model_keys = frozenset({"quantiles"})

    def arrange(self, inputs: Inputs, notes: list[str]) -> Inputs:
        return arranging.arranged(inputs, notes)

    def unit_column(self, inputs: Inputs) -> str:
        return arranging.FORECAST

    def link_column(self, inputs: Inputs, model: Model) -> None:
        return None

    def unnamed_columns(self, table: Table, inputs: Inputs) -> list[str]:
        return arranging.ADDED

    def resolve(self, survey: Survey) -> ForecastSchema:
        inputs = survey.inputs
        assert inputs.original is not None
        timeline = arranging.timeline_in(inputs.original)
        faults = " ".join(timeline.scale_faults()) if inputs.history else ""
        if faults:
            survey.notes.append(f"Scaled errors are undefined wherever a series without a scale counts. {faults}")
        levels = sorted(map(level_of, inputs.models[0].spec.quantiles or ()))
        return ForecastSchema(timeline.evaluated_series[0], levels, bool(inputs.history), faults)

    def read(self, inputs: Inputs, schema: ForecastSchema) -> Examples[ForecastData]:
        split = inputs.split
        truth = bounded_numbers(split, truth_column(inputs))
        forecasts = split.stored(arranging.FORECAST)
        scales = split.stored(arranging.ABSOLUTE_SCALE), split.stored(arranging.SQUARED_SCALE)
        models = []
        for outputs in model_outputs(inputs):
            column = _point_column(outputs)
            points = RegressionData(Ranks(truth), bounded_numbers(outputs.source, column), column) if column else None
            known = scales if schema.has_history else None
            models.append(ForecastData(truth, forecasts, known, schema.levels, points, _quantiles(outputs)))
        return Examples(
            split,
            models,
            lambda: mix(split.stored(arranging.DIGEST), number_digests(truth)),
            read_weights(split, inputs.dataset),
            sources=[model.table for model in inputs.models],
        )

    def default_metrics(self, schema: ForecastSchema) -> list[Request]:
        coverages = [f"coverage@{level}" for level in central_intervals(schema.levels)]
        return [*self.metrics.default_requests(), *map(self.metrics.request, coverages)]

    def undefined_cause(self, measured: Measured[ForecastSchema], metric: Metric) -> str:
        return measured.schema.scale_faults if metric.overall is mean_of_means else ""

    def summary(self, examples: Examples[ForecastData]) -> Errors:
        return Errors.of(examples)

    def figures(self, measured: Measured[ForecastSchema]) -> list[Figure]:
        schema = measured.schema
        errors = measured.summary()
        coverages = {
            level: [float(mean(sums)[0]) for sums in measured.tallies(f"coverage@{level}")]
            for level in central_intervals(schema.levels)
        }
        plots = [errors.horizon_plot(), coverage_plot(coverages) if coverages else None]
        return list(filter(None, [*plots, errors.worse_series(schema.series)]))

    def leakage_view(self, split: Table, dataset: Dataset) -> Table:
        """The history has no cutoffs."""
        return with_keys_as_id(split, split.named(dataset.forecast_keys.values()))

    def model_inputs(self, split: Table, dataset: Dataset) -> tuple[Table, list[str]]:
        return super().model_inputs(with_keys_as_id(split, list(key_columns(split, dataset).values())), dataset)

    def in_memory(self, truth: Any, outputs: dict[str, Any], columns: dict[str, Any]) -> dict[str, Any]:
        raise InputError("a forecast needs tables of its series and their history. Give those to `evaluate()`.")


def _point_column(outputs: Outputs) -> str | None:
    """Beside quantiles, a point forecast need not be named: it is the column `prediction`, or the median, or none."""
    spec = outputs.spec
    if spec.label or spec.output_key or not spec.quantiles or outputs.source.find("prediction"):
        return prediction_column(outputs)
    return _quantile_column(outputs, spec.quantiles[0.5]) if 0.5 in spec.quantiles else None


def _quantile_column(outputs: Outputs, name: str) -> str:
    key = f"{outputs.role}.quantiles"
    return only(select(outputs.source, name, key, outputs.reserved), key)


def _quantiles(outputs: Outputs) -> dict[float, Floats]:
    table = outputs.source
    named = sorted((outputs.spec.quantiles or {}).items())
    columns = {level_of(level): _quantile_column(outputs, name) for level, name in named}
    values = {level: bounded_numbers(table, column) for level, column in columns.items()}
    for lower, upper in pairwise(values):
        if len(crossed := np.flatnonzero(values[lower] - values[upper] > _ROUNDING * np.abs(values[upper]))):
            problem = (
                f"so the quantile {lower:g} crosses the quantile {upper:g} in {shown(columns[upper])}. Check the "
                f"levels under `{outputs.role}.quantiles`, or sort each row's quantiles."
            )
            raise table.error(crossed, columns[lower], problem)
    return values


TASKS = {"forecasting": Forecasting()}
