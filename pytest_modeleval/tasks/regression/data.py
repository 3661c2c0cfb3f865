"""A regressor's outputs beside the truth."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from pytest_modeleval.core.arrays import Array, Floats, Ints
from pytest_modeleval.metrics.rank_correlation import Ranks
from pytest_modeleval.metrics.user_metrics import OutputKind
from pytest_modeleval.tasks.base import refuse_numbers


@dataclass(frozen=True, eq=False)
class RegressionData:
    """Float64 arrays. The models share `truth_ranks`, and `column` is where this one's predictions came from."""

    truth_ranks: Ranks
    predicted: Floats
    column: str

    def __len__(self) -> int:
        return len(self.predicted)

    @property
    def truth(self) -> Floats:
        return self.truth_ranks.values

    @cached_property
    def residuals(self) -> Floats:
        return self.predicted - self.truth

    @cached_property
    def absolute(self) -> Floats:
        return np.abs(self.residuals)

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
