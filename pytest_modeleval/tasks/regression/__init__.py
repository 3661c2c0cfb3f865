"""`regression`: each row has one number."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from pytest_modeleval.core.arrays import Array, lowest_rows, mix
from pytest_modeleval.core.figures import ROLES, Figure, Plot, Series
from pytest_modeleval.core.merging import Top
from pytest_modeleval.core.notes import Note
from pytest_modeleval.metrics.rank_correlation import Ranks
from pytest_modeleval.sources.digests import number_digests
from pytest_modeleval.tasks.base import Examples, Measured, Schema, Task, row_examples
from pytest_modeleval.tasks.columns import model_outputs, training_weights, truth_column
from pytest_modeleval.tasks.inputs import Inputs, Survey
from pytest_modeleval.tasks.objections import HiddenTruth
from pytest_modeleval.tasks.regression.data import Constants, RegressionData
from pytest_modeleval.tasks.regression.metrics import METRICS
from pytest_modeleval.tasks.regression.reading import bounded_numbers, prediction_column

_SAMPLED_POINTS = 400
_WORST_POINTS = 10

# A row's number, its truth, and each model's prediction.
Point = tuple[float, ...]


class Regression(Task[RegressionData, Schema]):
    name = "regression"
    metrics = METRICS
    headline = ("mae", "rmse", "r2", "bias")
    usual_gates = ("mae", "rmse", "r2")
    has_constant = True
    target = "number"

    def resolve(self, survey: Survey) -> Schema:
        return Schema()

    def read(self, inputs: Inputs, schema: Schema) -> Examples[RegressionData]:
        split = inputs.split
        outputs = model_outputs(inputs)
        truth = bounded_numbers(split, truth_column(inputs))
        ranks = Ranks(truth)
        models = [
            RegressionData(ranks, bounded_numbers(model.table, column), column)
            for model, column in zip(outputs, map(prediction_column, outputs), strict=True)
        ]
        examples = row_examples(inputs, outputs, models, lambda: number_digests(truth))
        zeros = np.flatnonzero(truth == 0 if examples.weights is None else (truth == 0) & (examples.weights > 0))
        kind = "id" if split.id_column else "row"
        text = "mape is undefined, since the target is 0 in {count} of {split}: {kind} {examples}."
        note = Note(text, len(zeros), "row", split.first_ids(zeros), {"split": split.name, "kind": kind})
        return replace(examples, notes=[*examples.notes, note], objections=[HiddenTruth.of(split, truth)])

    def best_constant(self, splits: Sequence[Inputs], schema: Schema) -> Constants:
        truth = np.concatenate([bounded_numbers(inputs.split, truth_column(inputs)) for inputs in splits])
        return Constants.of(truth, np.concatenate(list(map(training_weights, splits))))

    def answering(self, model: RegressionData, constant: Constants) -> RegressionData:
        return RegressionData(model.truth_ranks, np.full(len(model), constant.mean), "constant", constant)

    def summary(self, examples: Examples[RegressionData]) -> tuple[int, list[Top[Point]]]:
        """The number of rows; a seeded sample of them, and each model's largest errors, which a sample would miss."""
        models = examples.models
        rows = np.arange(len(examples)) if examples.weights is None else np.flatnonzero(examples.weights)
        numbers = examples.table.numbers_of(rows)

        def lowest(keys: Array, limit: int) -> Top[Point]:
            chosen = lowest_rows(keys, limit)
            columns = [
                numbers[chosen],
                models[0].truth[rows[chosen]],
                *(model.predicted[rows[chosen]] for model in models),
            ]
            points = list(zip(*(column.tolist() for column in columns), strict=True))
            return Top(limit, list(zip(keys[chosen].tolist(), columns[0].tolist(), strict=True)), points)

        worst = [lowest(-model.absolute[rows], _WORST_POINTS) for model in models]
        return len(examples), [lowest(mix(numbers), _SAMPLED_POINTS), *worst]

    def figures(self, measured: Measured[Schema]) -> list[Figure]:
        count, picks = measured.summary()
        _, truth, *predictions = np.array(sorted({point for pick in picks for point in pick.items})).T
        sampled = "" if len(truth) == count else f" ({len(truth):,} rows, the worst among them)"
        residuals = []
        fits = []
        for role, predicted in zip(ROLES, predictions, strict=False):
            residuals.append(Series(role, predicted.tolist(), (predicted - truth).tolist()))
            fits.append(Series(role, truth.tolist(), predicted.tolist()))
        return [
            Plot(f"Residuals{sampled}", "Prediction", "Prediction minus truth", residuals, "points", guide="zero"),
            Plot(f"Prediction against truth{sampled}", "Truth", "Prediction", fits, "points", guide="diagonal"),
        ]


TASKS = {"regression": Regression()}
