"""A regressor's outputs beside the truth."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from pytest_modeleval.core.arrays import Array, Floats, Ints
from pytest_modeleval.metrics.quantiles import quantiles
from pytest_modeleval.metrics.rank_correlation import Ranks
from pytest_modeleval.metrics.user_metrics import OutputKind
from pytest_modeleval.tasks.base import refuse_numbers

_LEVELS = np.linspace(0, 1, 1001)


class Constants(NamedTuple):
    """The mean is the best constant for squared errors, and a quantile for absolute ones."""

    mean: float
    quantiles: Floats
    mean_log: float

    @classmethod
    def of(cls, truth: Floats, weights: Floats) -> "Constants":
        truth = truth[weights > 0]
        weights = weights[weights > 0]
        with np.errstate(all="ignore"):
            mean_log = float(np.average(np.log1p(truth), weights=weights))
        return cls(float(np.average(truth, weights=weights)), quantiles(truth, weights, _LEVELS), mean_log)


@dataclass(frozen=True, eq=False)
class RegressionData:
    """Float64 arrays. The models share `truth_ranks`, and `column` is where this one's predictions came from."""

    truth_ranks: Ranks
    predicted: Floats
    column: str
    constants: Constants | None = None

    def __len__(self) -> int:
        return len(self.predicted)

    @property
    def truth(self) -> Floats:
        return self.truth_ranks.values

    @cached_property
    def residuals(self) -> Floats:
        return self.predicted - self.truth

    def prediction_of_quantile(self, level: float) -> Floats | float:
        return self.predicted if self.constants is None else float(np.interp(level, _LEVELS, self.constants.quantiles))

    def residuals_of_quantile(self, level: float) -> Floats:
        return self.residuals if self.constants is None else self.prediction_of_quantile(level) - self.truth

    @cached_property
    def absolute(self) -> Floats:
        return np.abs(self.residuals_of_quantile(0.5))

    @cached_property
    def squared(self) -> Floats:
        return np.square(self.residuals)

    def errors(self) -> Floats:
        return self.absolute

    def describe(self, rows: Ints) -> tuple[Sequence[float], Sequence[float]]:
        return self.truth[rows].tolist(), self.predicted[rows].tolist()

    def arrays(self, outputs: OutputKind) -> tuple[Array, Array]:
        refuse_numbers(outputs, "scores")
        return self.truth, self.named_outputs()[1] if outputs == "scores" else self.predicted

    def named_outputs(self) -> tuple[list[str], Floats]:
        return [self.column], self.predicted[:, None]

    def gradients(self) -> Floats:
        """Of the squared error."""
        return 2 * self.residuals[:, None]
