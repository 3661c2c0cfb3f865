"""A model's forecasts beside the truth."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from pytest_modeleval.core.arrays import Array, Floats, Ints
from pytest_modeleval.core.errors import NotApplicable
from pytest_modeleval.metrics.quantiles import pinball_loss
from pytest_modeleval.metrics.user_metrics import OutputKind
from pytest_modeleval.tasks.regression.data import RegressionData


def level_of(share: float) -> float:
    """Without the rounding error that would part (1 - 0.8) / 2 from 0.1."""
    return round(share, 9)


def central_intervals(levels: Sequence[float]) -> list[float]:
    """The nominal coverage of each pair of quantiles that lie evenly about the median."""
    return sorted(level_of(1 - 2 * low) for low in levels if low < 0.5 and level_of(1 - low) in levels)


@dataclass(frozen=True, eq=False)
class ForecastData:
    """`forecasts` numbers each row's series and cutoff. `scales` are its absolute and squared ones, with a history.

    `levels` are those of the candidate's quantiles, over which both models' losses are averaged.
    """

    truth: Floats
    forecasts: Ints
    scales: tuple[Floats, Floats] | None
    levels: Sequence[float]
    points: RegressionData | None
    quantiles: Mapping[float, Floats]

    def __len__(self) -> int:
        return len(self.truth)

    @property
    def point(self) -> RegressionData:
        if self.points is None:
            raise NotApplicable("it needs a point forecast. Name its column with `label`, or give the quantile 0.5.")
        return self.points

    def scale(self, squared: bool = False) -> Floats:
        if self.scales is None:
            raise NotApplicable("it needs each series' history. Add that as a training split under `dataset.splits`.")
        return self.scales[squared]

    def quantile(self, level: float) -> Floats:
        if level_of(level) not in self.quantiles:
            raise NotApplicable(f"it needs the quantile {level_of(level):g}. Name its column under `quantiles`.")
        return self.quantiles[level_of(level)]

    def interval(self, coverage: float) -> tuple[Floats, Floats]:
        return self.quantile((1 - coverage) / 2), self.quantile((1 + coverage) / 2)

    def pinball(self, level: float) -> Floats:
        return pinball_loss(self.quantile(level) - self.truth, level)

    @cached_property
    def quantile_losses(self) -> Floats:
        """Twice the mean pinball loss, which for the median alone is the absolute error."""
        if not self.levels:
            raise NotApplicable("it needs quantiles. Name their columns, as in `quantiles: {0.1: low, 0.9: high}`.")
        return 2 * np.mean([self.pinball(level) for level in self.levels], 0)

    def errors(self) -> Floats:
        return self.quantile_losses if self.points is None else self.points.absolute

    def describe(self, rows: Ints) -> tuple[Sequence[float], Sequence[str | float]]:
        if self.points is not None:
            return self.points.describe(rows)
        ends = (self.quantiles[end(self.quantiles)][rows].tolist() for end in (min, max))
        return self.truth[rows].tolist(), [f"{low:g} to {high:g}" for low, high in zip(*ends, strict=True)]

    def arrays(self, outputs: OutputKind) -> tuple[Array, Array]:
        """The `scores` are the quantiles, in rising order."""
        if outputs == "scores" and self.quantiles:
            return self.truth, np.column_stack([self.quantiles[level] for level in sorted(self.quantiles)])
        return self.point.arrays(outputs)
