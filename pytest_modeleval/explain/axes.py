"""A feature's cells as small codes, and the conditions that can be put on it as intervals of those codes."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from math import ceil, floor, inf, log10
from typing import NamedTuple

import numpy as np

from pytest_modeleval.core.arrays import Bools, Floats, Ints, run_starts
from pytest_modeleval.sources.features import Feature, Term
from pytest_modeleval.sources.labels import coded
from pytest_modeleval.sources.values.text import canonical

FEWEST_EXAMPLES = 30
_MOST_VALUES = 1000
# Numbers with decimals are taken value by value only if they have this few.
_MOST_FRACTIONS = 32
_MOST_CUTS = 100
_TAILS = np.array([0.001, 0.002, 0.005])
_ROWS_BETWEEN_CUTS = 15
# Two features are first crossed on a coarse grid: all of a few codes, the commonest values, or these quantiles.
_FEW_CODES = 16
_COMMONEST = 32
_COARSE_LEVELS = (0.03, 0.1, 0.2, 0.35, 0.5, 0.65, 0.8, 0.9, 0.97)


class Intervals(NamedTuple):
    """Conditions that hold for the codes from `start` to below `stop`. `cuts` counts a range's ends; a value has 0."""

    start: Ints
    stop: Ints
    cuts: Ints

    def totals(self, per_code: Floats, axis: int = -1) -> Floats:
        running = np.insert(per_code.cumsum(axis), 0, 0, axis)
        return running.take(self.stop, axis) - running.take(self.start, axis)


class Coarse(NamedTuple):
    """Fewer codes, with the `intervals` that they can form and the index of each among the axis's own."""

    codes: Ints
    size: int
    intervals: Intervals
    origins: Ints


@dataclass(frozen=True, eq=False)
class Axis:
    """`values` has what each code stands for, or None where no condition names it alone.

    `cuts` maps the codes at which a range may end to the number there. The first `ordered` codes rise with the numbers.
    """

    feature: Feature
    codes: Ints
    values: Sequence[str | float | None]
    cuts: dict[int, float]
    ordered: int = 0

    @cached_property
    def intervals(self) -> Intervals:
        single = np.flatnonzero([value is not None for value in self.values])
        edges = np.array([0, *self.cuts, self.ordered])
        first, last = np.triu_indices(len(edges), 1)
        cuts = (first > 0).astype(np.intp) + (last < len(edges) - 1)
        is_value = (edges[last] - edges[first] == 1) & np.isin(edges[first], single)
        kept = (cuts > 0) & ~is_value
        return Intervals(
            np.r_[single, edges[first[kept]]],
            np.r_[single + 1, edges[last[kept]]],
            np.r_[np.zeros(len(single), np.intp), cuts[kept]],
        )

    @cached_property
    def coarse(self) -> Coarse:
        size = len(self.values)
        if size <= _FEW_CODES or not self.cuts:
            edges = np.unique(np.r_[: min(size, _COMMONEST + 1), size])
        else:
            cuts = np.array(list(self.cuts))
            below = np.bincount(self.codes, minlength=size).cumsum()[cuts - 1] / len(self.codes)
            nearest = np.abs(below[:, None] - _COARSE_LEVELS).argmin(0)
            edges = np.unique(np.r_[0, cuts[nearest], self.ordered, size])
        start, stop, ends = self.intervals
        origins = np.flatnonzero(np.isin(start, edges) & np.isin(stop, edges))
        codes = np.searchsorted(edges, np.arange(size), "right") - 1
        intervals = Intervals(
            np.searchsorted(edges, start[origins]), np.searchsorted(edges, stop[origins]), ends[origins]
        )
        return Coarse(codes.astype(np.uint8)[self.codes], len(edges) - 1, intervals, origins)

    def parts_off_enough(self, counts: Floats) -> bool:
        sizes = self.intervals.totals(np.bincount(self.codes, counts, len(self.values)))
        return bool(((sizes > FEWEST_EXAMPLES - 0.5) & (sizes < counts.sum() - 0.5)).any())

    def holds(self, interval: int) -> Bools:
        return (self.codes >= self.intervals.start[interval]) & (self.codes < self.intervals.stop[interval])

    def term(self, interval: int) -> Term:
        start, stop, cuts = (int(part[interval]) for part in self.intervals)
        if not cuts:
            return Term(self.feature, self.values[start])
        return Term(self.feature, None, self.cuts.get(start, -inf), self.cuts.get(stop, inf))


def text_axis(feature: Feature, codes: Ints, spellings: Sequence[str], counts: Floats) -> Axis:
    """`counts` says how many examples each row stands for. The commonest value has the first code."""
    spelling_codes, distinct = coded(spellings)
    codes = spelling_codes[codes]
    # A column of ids has as many spellings as rows, and none of them needs a name.
    repeated = np.flatnonzero(np.bincount(codes, minlength=len(distinct)) > 1)
    name_codes, names = coded([canonical(distinct[code]) for code in repeated.tolist()])
    of_spelling = np.full(len(distinct), len(names))
    of_spelling[repeated] = name_codes
    sizes = np.bincount(of_spelling[codes], counts, len(names) + 1).tolist()
    common = [code for code in range(len(names)) if sizes[code] >= FEWEST_EXAMPLES]
    common = sorted(common, key=lambda code: (-sizes[code], names[code]))[:_MOST_VALUES]
    of_name = np.full(len(names) + 1, len(common), np.uint16)
    of_name[common] = np.arange(len(common))
    return Axis(feature, of_name[of_spelling][codes], [*(names[code] for code in common), None], {})


def number_axis(feature: Feature, numbers: Floats, counts: Floats) -> Axis | None:
    """None for a column that is empty, or only numbers the rows."""
    is_missing = np.isnan(numbers)
    rising = np.sort(numbers[~is_missing])
    distinct = rising[run_starts(rising)]
    is_whole = bool((distinct == np.round(distinct)).all())
    if not len(rising) or (is_whole and len(distinct) == len(numbers) and np.ptp(distinct) < 2 * counts.sum()):
        return None
    cuts = _cut_points(rising, _roundest_date if feature.kind == "date" else _roundest_number)
    values: list[str | float | None]
    if len(distinct) <= (_MOST_VALUES if is_whole else _MOST_FRACTIONS):
        codes = _positions(distinct, numbers, is_missing, is_whole)
        values = distinct.tolist()
        positions = np.searchsorted(distinct, cuts).tolist()
    else:
        codes = np.searchsorted(cuts, numbers, "right") + is_missing
        values = [None] * (len(cuts) + 1)
        positions = list(range(1, len(values)))
    sizes = np.bincount(codes, counts, len(values) + 1)
    named = [value if size >= FEWEST_EXAMPLES else None for value, size in zip([*values, ""], sizes, strict=True)]
    return Axis(feature, codes.astype(np.uint16), named, dict(zip(positions, cuts, strict=True)), len(values))


def _positions(distinct: Floats, numbers: Floats, is_missing: Bools, is_whole: bool) -> Ints:
    """A missing number comes after all others. Looking whole numbers up is ten times quicker than searching."""
    if not is_whole or np.ptp(distinct) > len(numbers):
        return np.searchsorted(distinct, numbers)
    table = np.searchsorted(distinct, np.arange(distinct[0], distinct[-1] + 2))
    return table[np.where(is_missing, len(table) - 1, numbers - distinct[0]).astype(np.intp)]


def _cut_points(rising: Floats, roundest: Callable[[float, float], float]) -> list[float]:
    """The roundest number between each percentile and the next, with finer steps in the tails."""
    steps = max(2, min(_MOST_CUTS, len(rising) // _ROWS_BETWEEN_CUTS))
    tails = _TAILS[len(rising) * _TAILS >= _ROWS_BETWEEN_CUTS]
    levels = np.r_[np.linspace(0, 1, steps + 1), tails, 1 - tails]
    quantiles = np.unique(rising[np.round(levels * (len(rising) - 1)).astype(np.intp)])
    return [roundest(low, high) for low, high in pairwise(quantiles.tolist())]


def _roundest_number(above: float, up_to: float) -> float:
    decimals = -ceil(log10(max(abs(above), abs(up_to))))
    for places in range(decimals, min(decimals + 15, 300)):
        for multiple in (5, 1):
            step = multiple * 10.0**-places
            if above < (number := round(floor(up_to / step + 1e-9) * step, places) + 0.0) <= up_to:
                return number
    return up_to


def _roundest_date(above: float, up_to: float) -> float:
    moment = np.datetime64(floor(up_to), "s")
    starts = (moment.astype(f"datetime64[{unit}]").astype("datetime64[s]").astype(np.int64) for unit in "YMDhms")
    return next((float(start) for start in starts if start > above), up_to)
