"""Error by horizon, coverage against its level, and the series that got worse."""

from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from heapq import nsmallest
from math import ceil
from typing import NamedTuple

import numpy as np

from pytest_modeleval.core.arrays import Floats, Ints, factorize
from pytest_modeleval.core.errors import NotApplicable
from pytest_modeleval.core.figures import ROLES, ListedCell, Listing, Plot, Series
from pytest_modeleval.tasks.base import Examples
from pytest_modeleval.tasks.forecasting.arranging import SERIES, STEPS_AHEAD
from pytest_modeleval.tasks.forecasting.data import ForecastData

_MOST_HORIZONS = 200
_MOST_SERIES = 20
_UNIT = (0.0, 1.0)


@dataclass(frozen=True)
class KeyedTotals:
    """For each rising key, a column of the weight and then each model's weighted errors."""

    keys: Ints
    totals: Floats

    @classmethod
    def of(cls, keys: Ints, amounts: Iterable[Floats]) -> "KeyedTotals":
        distinct, index = factorize(keys)
        return cls(distinct, np.array([np.bincount(index, part) for part in amounts]))

    def merge(self, other: "KeyedTotals") -> "KeyedTotals":
        return self.of(np.r_[self.keys, other.keys], np.c_[self.totals, other.totals])

    def means(self) -> tuple[Ints, Floats]:
        has_weight = self.totals[0] > 0
        return self.keys[has_weight], self.totals[1:, has_weight] / self.totals[0, has_weight]


class Errors(NamedTuple):
    """Of the models that have a point forecast if the candidate has one, and else `of_quantiles`."""

    by_horizon: KeyedTotals
    by_series: KeyedTotals
    of_quantiles: bool

    @classmethod
    def of(cls, examples: Examples[ForecastData]) -> "Errors":
        of_quantiles = examples.models[0].points is None
        weights = np.ones(len(examples)) if examples.weights is None else examples.weights
        amounts = [weights]
        with suppress(NotApplicable):
            for model in examples.models:
                amounts.append(weights * (model.quantile_losses if of_quantiles else model.point.absolute))
        by_horizon, by_series = (KeyedTotals.of(examples.table.stored(key), amounts) for key in (STEPS_AHEAD, SERIES))
        return cls(by_horizon, by_series, of_quantiles)

    @property
    def _name(self) -> str:
        return "Mean quantile loss" if self.of_quantiles else "Mean absolute error"

    def horizon_plot(self) -> Plot:
        """Of a long horizon, neighbouring steps are pooled under the last of them."""
        width = ceil(self.by_horizon.keys[-1] / _MOST_HORIZONS)
        steps, errors = KeyedTotals.of(-(-self.by_horizon.keys // width) * width, self.by_horizon.totals).means()
        lines = [Series(role, steps.tolist(), own.tolist()) for role, own in zip(ROLES, errors, strict=False)]
        return Plot("Error by horizon", "Steps ahead", self._name, lines, "lines" if len(steps) > 1 else "points")

    def worse_series(self, names: Sequence[str]) -> Listing | None:
        series, errors = self.by_series.means()
        if len(errors) < 2 or len(names) < 2:
            return None
        new, old = errors
        names = [names[number] for number in series.tolist()]
        # Rounding error must not tell the models or the series apart.
        with np.errstate(all="ignore"):
            growth = (new / old).astype(np.float32)
        worse: list[int] = np.flatnonzero(growth > 1).tolist()
        first = nsmallest(_MOST_SERIES, worse, key=lambda index: (-growth[index], names[index]))
        rows: list[list[ListedCell]] = [[names[index], float(old[index]), float(new[index])] for index in first]
        better = np.count_nonzero(growth < 1)
        note = f"{self._name}, first where it grew by the largest factor. The candidate does better on {better:,}."
        header = ["series", "baseline", "candidate"]
        return Listing("Series that got worse", header, rows, len(worse), note) if worse else None


def coverage_plot(found: dict[float, list[float]]) -> Plot:
    """`found` holds each model's coverage by the interval's level, up to the first model that lacks it."""
    series = []
    for model, role in enumerate(ROLES):
        if levels := [level for level, values in found.items() if model < len(values)]:
            series.append(Series(role, levels, [found[level][model] for level in levels]))
    return Plot("Coverage against its level", "Level", "Coverage", series, "points", _UNIT, _UNIT, "diagonal")
