"""`regression`: each row has one number."""

from collections.abc import Sequence

import numpy as np

from pytest_modeleval.core.arrays import Floats, Ints
from pytest_modeleval.core.errors import InputError, counted, listed
from pytest_modeleval.core.figures import ROLES, Figure, Plot, Series
from pytest_modeleval.metrics.rank_correlation import Ranks
from pytest_modeleval.sources.table import Table
from pytest_modeleval.tasks.base import Examples, Inputs, Tallies, Task
from pytest_modeleval.tasks.columns import Outputs, matched_outputs, number_digests, only, read_weights, truth_columns
from pytest_modeleval.tasks.regression.data import Regressed
from pytest_modeleval.tasks.regression.metrics import METRICS

# Sums of the squares of such numbers still fit in float64.
_LARGEST = 1e140
_SAMPLED_POINTS, _WORST_POINTS = 400, 10


class Regression(Task[Regressed]):
    name = "regression"
    metrics = METRICS
    headline = ("mae", "rmse", "r2", "bias")

    def read(self, inputs: Inputs) -> Examples[Regressed]:
        split = inputs.split
        selected = truth_columns(split, inputs.dataset)
        outputs = matched_outputs(inputs, selected)
        truth, weights = _numbers(split, only(selected, "dataset.label")), read_weights(split, inputs.dataset)
        ranks = Ranks(truth)
        models = [
            Regressed(ranks, _numbers(model.table, column), column)
            for model, column in zip(outputs, map(_prediction_column, outputs), strict=True)
        ]
        if len(zeros := np.flatnonzero(truth == 0 if weights is None else (truth == 0) & (weights > 0))):
            rows = split.ids(zeros[:5]) if split.id_column else [split.position(row) for row in zeros[:5].tolist()]
            inputs.notes.append(
                f"mape is undefined, since the target is 0 in {counted(len(zeros), 'row')}: "
                f"{listed(rows, total=len(zeros))}."
            )
        sources = [model.table for model in outputs]
        return Examples(split, models, lambda: number_digests(truth), weights, sources=sources)

    def figures(self, examples: Examples[Regressed], tallies: Tallies) -> list[Figure]:
        rows = _plotted_rows(examples.models, examples.weights)
        sampled = "" if len(rows) == len(examples) else f" ({len(rows):,} rows, the worst among them)"
        residuals, fits = [], []
        for role, model in zip(ROLES, examples.models, strict=False):
            predicted = model.predicted[rows].tolist()
            residuals.append(Series(role, predicted, model.residuals[rows].tolist()))
            fits.append(Series(role, model.truth[rows].tolist(), predicted))
        return [
            Plot(f"Residuals{sampled}", "Prediction", "Prediction minus truth", residuals, "points", guide="zero"),
            Plot(f"Prediction against truth{sampled}", "Truth", "Prediction", fits, "points", guide="diagonal"),
        ]


def _prediction_column(outputs: Outputs) -> str:
    if outputs.decisions:
        return only(outputs.decisions, f"{outputs.role}.label")
    if outputs.key != "scores" or outputs.numeric is None:
        raise InputError(
            f"`{outputs.role}.{outputs.key}` is for classifiers. Name the predicted number with `{outputs.role}.label`."
        )
    return only(outputs.numeric, f"{outputs.role}.scores")


def _numbers(table: Table, column: str) -> Floats:
    values = np.ascontiguousarray(table.numbers(column), np.float64)
    if max(values.max(), -values.min()) > _LARGEST:
        rows = np.flatnonzero(np.abs(values) > _LARGEST)
        raise table.error(rows, column, "which is too large to square. Correct it, or rescale the column.")
    return values


def _plotted_rows(models: Sequence[Regressed], weights: Floats | None) -> Ints:
    """A seeded sample, and each model's largest errors, which a sample would miss."""
    rows = np.arange(len(models[0].truth)) if weights is None else np.flatnonzero(weights)
    if len(rows) <= _SAMPLED_POINTS:
        return rows
    worst = [np.argpartition(model.absolute[rows], -_WORST_POINTS)[-_WORST_POINTS:] for model in models]
    sample = np.random.default_rng(0).choice(len(rows), _SAMPLED_POINTS, replace=False)
    return rows[np.unique(np.concatenate([sample, *worst]))]


TASKS = {"regression": Regression()}
