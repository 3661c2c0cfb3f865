"""How often unrelated rows would be equal."""

from collections.abc import Sequence
from math import comb, lgamma, log, prod
from statistics import median_high, median_low

from pytest_modeleval.leakage.cells import Cells
from pytest_modeleval.leakage.samples import SampledColumn
from pytest_modeleval.sources.table import Table

# Chance is ruled out where it explains under a tenth of the matches, and gives as many in under one run in 1,000.
_LEAST_EXCESS = 10
_SIGNIFICANCE = 1e-3
_BITS_PER_CHARACTER = 2
_TENSOR_BITS = 200
_NEVER_BY_CHANCE = 1e-9


def coincidence(own: SampledColumn, theirs: SampledColumn) -> float:
    """The chance that two unrelated cells are equal: as often as in the samples, and as their spelling allows."""
    least = resolution(own, theirs)
    if least < _NEVER_BY_CHANCE and theirs.is_mostly_distinct:
        # What repeats among such cells was copied.
        return least
    equal = sum(comb(count, 2) for column in (own, theirs) for count in column.counts.values() if count > 1)
    return max(least, equal / max(comb(len(own.sample), 2) + comb(len(theirs.sample), 2), 1))


def resolution(own: SampledColumn, theirs: SampledColumn) -> float:
    """One over the number of values that such cells could have. A few rows cannot show that by their repeats."""
    if theirs.tensor is not None:
        return 2.0**-_TENSOR_BITS
    if own.digits and theirs.digits and not theirs.is_list:
        step = 10.0 ** -min(median_high(own.digits.places), median_high(theirs.digits.places), 300)
        values = sorted(own.digits.values + theirs.digits.values)
        outliers = len(values) // 10
        return step / (step + min(values[-1 - outliers] - values[outliers], 1e18))
    if theirs.is_time:
        # A year's days, or a day's seconds.
        return 1 / (86_400 if any(":" in cell and "00:00:00" not in cell for cell in theirs.examined) else 365)
    return 2.0 ** (-_BITS_PER_CHARACTER * median_low(map(len, theirs.examined or [""])))


def expected_matches(cells: Cells, own: Table, training: Table, columns: Sequence[str]) -> float:
    """Were the columns independent."""
    return len(own) * len(training) * prod(coincidence(*pair) for pair in cells.paired(own, training, columns))


def repeats(cells: Cells, table: Table, columns: Sequence[str]) -> float:
    """The share of rows that equal another: by Good and Turing, also how often a new row would equal one."""
    singles = f"SELECT key FROM ({cells.row_keys(table, table, columns)}) GROUP BY key HAVING count(*) = 1"
    return 1 - table.workspace.rows(f"SELECT count(*) FROM ({singles})")[0][0] / len(table)


def is_chance(count: int, expected: float, tries: int = 1) -> bool:
    """A Poisson count reaches k with a probability of at most its mean to the power of k, over k factorial."""
    if count <= _LEAST_EXCESS * expected:
        return True
    return expected > 0 and count * log(expected) - lgamma(count + 1) > log(_SIGNIFICANCE / tries)
