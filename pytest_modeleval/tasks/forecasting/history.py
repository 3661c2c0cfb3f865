"""The training splits as each series' past, and the scale that it gives the errors."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from pytest_modeleval.core.arrays import Bools, Floats, Ints, offsets_of
from pytest_modeleval.core.errors import InputError
from pytest_modeleval.sources.table import Table
from pytest_modeleval.tasks.forecasting.keys import Keys
from pytest_modeleval.tasks.forecasting.steps import Step

ONE_SERIES_HINT = "If these are different series, name their column with `dataset.series`."


@dataclass(frozen=True, eq=False)
class History:
    """Rows with a value, by series and time. `kept` picks them in turn from the `tables` laid end to end.

    A `conflict` of two values for one time leaves the times usable, but not the scales.
    """

    tables: Sequence[Table]
    keys: Keys
    values: Floats
    kept: Sequence[Ints | Bools | slice] = ()
    conflict: str = ""

    @classmethod
    def of(cls, tables: Sequence[Table], keys: Sequence[Keys], values: Sequence[Floats]) -> "History":
        series = _joined([own.series for own in keys])
        history = cls(tables, Keys(series, _joined([own.times for own in keys])), _joined(values))
        if (is_missing := np.isnan(history.values)).any():
            history = history._take(~is_missing)
        history = history._take(history.keys.order())
        times = history.keys.times
        is_repeat = (times[1:] == times[:-1]) & history.keys.continues()
        if not is_repeat.any():
            return history
        # Training splits may overlap.
        distinct = history._take(np.r_[True, ~is_repeat])
        if not len(conflicts := np.flatnonzero(is_repeat & (history.values[1:] != history.values[:-1]))):
            return distinct
        first, second = history.places(conflicts[0] + np.arange(2))
        return replace(distinct, conflict=f"{second} has the series and the time of {first}, but another value.")

    def _take(self, rows: Ints | Bools | slice) -> "History":
        return History(self.tables, self.keys.take(rows), self.values[rows], [*self.kept, rows])

    def origins(self, positions: Ints) -> tuple[Ints, Ints]:
        """The table that each came from, and its row there."""
        starts = offsets_of(np.array([len(table) for table in self.tables], np.intp))
        rows = np.arange(starts[-1])
        for chosen in self.kept:
            rows = rows[chosen]
        tables = np.searchsorted(starts, rows[positions], "right") - 1
        return tables, rows[positions] - starts[tables]

    def places(self, positions: Ints) -> list[str]:
        return [str(self.tables[table].position(row)) for table, row in zip(*self.origins(positions), strict=True)]

    def spans(self, forecasts: Keys) -> tuple[Ints, Ints]:
        """Where each forecast's own history starts and ends. It is cut after any cutoff."""
        starts = np.searchsorted(self.keys.series, forecasts.series)
        ends = np.searchsorted(self.keys.series, forecasts.series, "right")
        low = starts
        # A binary search in every series at once.
        while forecasts.cutoffs is not None and (is_open := low < ends).any():
            middle = (low + ends) // 2
            is_seen = self.keys.times.take(middle, mode="clip") <= forecasts.cutoffs
            low = np.where(is_open & is_seen, middle + 1, low)
            ends = np.where(is_open & ~is_seen, middle, ends)
        return starts, ends

    def last_times(self, starts: Ints, ends: Ints) -> Floats:
        """Minus infinity for an empty span."""
        times = np.full(len(starts), -np.inf)
        times[ends > starts] = self.keys.times[ends[ends > starts] - 1]
        return times

    def first_gaps(self, starts: Ints, ends: Ints, step: Step) -> Ints:
        """In each span, the first position that is not one step after the one before; else -1."""
        is_gap = step.is_irregular(np.diff(step.ticks(self.keys.times))) & self.keys.continues()
        gaps = np.r_[np.flatnonzero(is_gap) + 1, len(self.values)]
        first = gaps[np.searchsorted(gaps, starts)]
        return np.where(first < ends, first, -1)

    def scales(self, starts: Ints, ends: Ints, season: int) -> Floats:
        """The mean absolute and the mean squared change over a season in each span, or NaN without any.

        The spans are in order, and those of one series have one start.
        """
        if self.conflict:
            raise InputError(f"{self.conflict} Keep one. {ONE_SERIES_HINT}")
        scales = np.full((2, len(starts)), np.nan)
        if not len(spans := np.flatnonzero(ends - starts > season)):
            return scales
        starts = starts[spans]
        ends = ends[spans] - season
        # Each span adds a piece to the one before it, so that many cutoffs cost no more than one.
        is_first = np.r_[True, starts[1:] != starts[:-1]]
        pieces = np.c_[np.where(is_first, starts, np.roll(ends, 1)), ends]
        changes = np.zeros(len(self.values) - season + 1)
        np.subtract(self.values[season:], self.values[:-season], out=changes[:-1])
        for scale, size in zip(scales, (np.abs, np.square), strict=True):
            totals = np.add.reduceat(size(changes, out=changes), pieces.ravel())[::2]
            scale[spans] = running_totals(np.where(pieces[:, 0] < ends, totals, 0), starts) / (ends - starts)
        return scales


def _joined(parts: Sequence[Floats]) -> Floats:
    return parts[0] if len(parts) == 1 else np.concatenate([np.zeros(0, np.intp), *parts])


def running_totals(values: Floats, runs: Ints) -> Floats:
    """Within each run of equal codes. One sum through all would lose a small series beside a large one."""
    totals = values.copy()
    reach = 1
    while (is_in_run := runs[reach:] == runs[:-reach]).any():
        totals[reach:] += np.where(is_in_run, totals[:-reach], 0)
        reach *= 2
    return totals
