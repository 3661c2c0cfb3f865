"""The evaluated rows beside their series' history. A forecast is the rows of one series from one cutoff."""

from collections.abc import Iterator, Sequence
from functools import cached_property

import numpy as np

from pytest_modeleval.core.arrays import Bools, Floats, Hashes, Ints, factorize, mix, offsets_of, owners_of
from pytest_modeleval.core.errors import listed, shown
from pytest_modeleval.core.memo import once
from pytest_modeleval.sources.digests import digests_of, number_digests
from pytest_modeleval.sources.table import Table
from pytest_modeleval.spec.model import Dataset
from pytest_modeleval.tasks.columns import only, truth_columns
from pytest_modeleval.tasks.forecasting.history import ONE_SERIES_HINT, History
from pytest_modeleval.tasks.forecasting.keys import Keys, series_codes, with_keys_as_id
from pytest_modeleval.tasks.forecasting.options import ForecastOptions
from pytest_modeleval.tasks.forecasting.steps import Step
from pytest_modeleval.tasks.forecasting.times import read_times
from pytest_modeleval.tasks.further_columns import numbers_or_missing

KEEP_ONE = f"Keep one row. {ONE_SERIES_HINT} In a backtest, name `dataset.cutoff`."


def key_columns(table: Table, dataset: Dataset) -> dict[str, str]:
    return {key: table.require(name, f"`dataset.{key}`") for key, name in dataset.forecast_keys.items()}


@once
def _timelines(_split: Table) -> dict[object, "Timeline"]:
    return {}


def timeline_of(split: Table, history: Sequence[Table], dataset: Dataset, options: ForecastOptions) -> "Timeline":
    """The metrics and the leakage check share it."""
    known = _timelines(split)
    if (key := (*history, *dataset.forecast_keys.items(), options)) not in known:
        known[key] = Timeline(split, history, dataset, options)
    return known[key]


class Timeline:
    """`keys` and `forecast_of` have an entry per row of the split, and the spans one per forecast."""

    def __init__(self, split: Table, tables: Sequence[Table], dataset: Dataset, options: ForecastOptions) -> None:
        self._options = options
        self._numbers: dict[str, int] = {}
        self._columns = key_columns(split, dataset)
        self.split = with_keys_as_id(split, list(self._columns.values()))
        past = [(table, key_columns(table, dataset.model_copy(update={"cutoff": None}))) for table in tables]
        self._sources = [*past, (self.split, self._columns)]
        (*past_keys, self.keys), are_dates = self._read(self._sources)
        label = only(truth_columns(self.split, dataset), "dataset.label")
        values = [numbers_or_missing(table, table.require(label, "the history's values")) for table in tables]
        self.missing_values = sum(int(np.isnan(own).sum()) for own in values)
        self.history = History.of(tables, past_keys, values)
        self._order = self.keys.order()
        self._sorted = self.keys.take(self._order)
        continues = self._sorted.continues()
        self._refuse_repeats(continues & (np.diff(self._sorted.times) == 0))
        self._firsts = np.flatnonzero(np.r_[True, ~continues])
        self._lengths = np.diff(self._firsts, append=len(split))
        self._forecasts = self._sorted.take(self._firsts)
        self.forecast_of = self._by_row(owners_of(self._lengths))
        self._spans = self.history.spans(self._forecasts)
        self._step = Step.of([self.history.keys, self._sorted], are_dates)

    def _read(self, sources: Sequence[tuple[Table, dict[str, str]]], skipped: int = 0) -> tuple[list[Keys], bool]:
        """The keys of the sources after the `skipped` ones, which only say how times are written."""
        cells = [(table, own[key]) for table, own in sources for key in ("time", "cutoff") if key in own]
        times = dict(zip(cells, read_times(cells, self._options.time_format), strict=True))
        keys = []
        for table, own in sources[skipped:]:
            cutoffs = times[table, own["cutoff"]].values if "cutoff" in own else None
            series = series_codes(table, own.get("series"), self._numbers)
            keys.append(Keys(series, times[table, own["time"]].values, cutoffs))
        return keys, times[cells[0]].are_dates

    def keys_of(self, table: Table, columns: dict[str, str]) -> Keys:
        """Of a model's table."""
        return self._read([*self._sources, (table, columns)], len(self._sources))[0][0]

    def _refuse_repeats(self, is_repeat: Bools) -> None:
        if is_repeat.any():
            rows = np.arange(len(self.split))[self._order]
            first = self.split.position(int(rows[is_repeat.argmax()])).short
            problem = f"which its series also has in {first}. {KEEP_ONE}"
            raise self.split.error(rows[1:][is_repeat], self._columns["time"], problem)

    def _by_row(self, in_order: Ints) -> Ints:
        values = np.empty_like(in_order)
        values[self._order] = in_order
        return values

    @cached_property
    def evaluated_series(self) -> tuple[list[str], Ints]:
        """The names of the split's series, and each row's place among them."""
        numbers, codes = factorize(self.keys.series)
        names = list(self._numbers)
        return [names[number] for number in numbers.tolist()], codes

    @cached_property
    def _last_seen(self) -> Floats:
        cutoffs = self._forecasts.cutoffs
        return self.history.last_times(*self._spans) if cutoffs is None else cutoffs

    def horizons(self) -> Ints:
        """How many steps ahead each row is. Without a history, a forecast's first row is one step ahead."""
        times = self._sorted.times
        before = np.roll(times, 1)
        before[self._firsts] = np.where(np.isfinite(self._last_seen), self._last_seen, times[self._firsts])
        steps = np.ones(len(times)) if self._options.allow_gaps else self._step.count(before, times)
        totals = offsets_of(steps.astype(np.int64))
        return self._by_row(totals[1:] - np.repeat(totals[self._firsts], self._lengths))

    def leaks(self) -> tuple[Ints, Ints, Ints]:
        """The rows that are no later than their history, each with the table and the row that end it."""
        starts, ends = self._spans
        last_seen = np.where(ends > starts, self._last_seen, -np.inf)
        rows = np.flatnonzero(self.keys.times <= last_seen[self.forecast_of])
        tables, twins = self.history.origins(ends[self.forecast_of[rows]] - 1) if len(rows) else (rows, rows)
        return rows, tables, twins

    @property
    def has_any_history(self) -> bool:
        starts, ends = self._spans
        return bool((ends > starts).any())

    @cached_property
    def _gaps(self) -> Ints:
        if self._options.allow_gaps:
            return np.full(len(self._firsts), -1)
        return self.history.first_gaps(*self._spans, self._step)

    @cached_property
    def scales(self) -> Floats:
        """Each forecast's absolute and squared scale, or NaN where it has none."""
        scales = self.history.scales(*self._spans, self._options.season)
        return np.where((self._gaps < 0) & (scales[1] > 0) & (scales[1] < np.inf), scales, np.nan)

    def scale_faults(self) -> Iterator[str]:
        """A sentence for each reason why some series have no scale."""
        starts, ends = self._spans
        season = self._options.season
        unexplained = np.isnan(self.scales[0])
        gaps = self._gaps[self._gaps >= 0][:1]
        gap = "".join(self.history.places(gaps)) if len(gaps) else ""
        for holds, fault, advice in (
            (ends == starts, "no history", "Add it to a training split, under the same name"),
            (
                self._gaps >= 0,
                f"a gap or an uneven step in the history, first before {gap}",
                "Fill in the missing times, or set `options.allow_gaps` if the rows are consecutive steps",
            ),
            (ends - starts <= season, f"a history no longer than the season of {season}", "Check `options.season`"),
            (unexplained, "a history that never changes from one season to the next", "Gate wape or mae there"),
        ):
            if len(numbers := np.unique(self._forecasts.series[holds & unexplained])):
                every = list(self._numbers)
                names = listed(sorted(shown(every[number]) for number in numbers.tolist()), 5)
                subject = "The series" + f" {names}" * ("series" in self._columns)
                yield f"{subject} {'has' if len(numbers) == 1 else 'have'} {fault}. {advice}."
            unexplained = unexplained & ~holds

    def digests(self) -> Hashes:
        """Of each row's keys and scale."""
        names, codes = self.evaluated_series
        times = [(own + 0.0).view(np.uint64) for own in self.keys.arrays[1:]]
        scales = number_digests(np.nan_to_num(self.scales[0]))
        return mix(digests_of(names)[codes], *times, scales[self.forecast_of])
