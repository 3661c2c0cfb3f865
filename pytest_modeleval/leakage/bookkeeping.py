"""Copies that differ only in columns that could never match: row numbers, a second id, a marker, another's scores."""

import re
from collections import Counter
from collections.abc import Collection

import numpy as np

from pytest_modeleval.leakage.cells import Cells
from pytest_modeleval.leakage.chance import coincidence, is_chance, repeats, resolution
from pytest_modeleval.leakage.equal_rows import Candidates, Probes, equal_rows
from pytest_modeleval.leakage.pairs import Matches
from pytest_modeleval.leakage.samples import SampledColumn
from pytest_modeleval.sources.table import Table

# Each probe reads a column or two of the whole training split.
_LARGE_TABLE = 100_000
_PROBES_IF_LARGE = 3
_PROBES_IF_SMALL = 16
_SAMPLED_PAIRS = 1000
_WEIGHED_SETS = 200
_TRIED_SETS = 4
_FINE_DECIMALS = 1e-3
_CODE = re.compile(r"(?=.*\d)(?=.*\D)\S+")


class Bookkeeping:
    """Of the evaluated split and one training split. Pairs of rows that nearly agree propose what to leave out."""

    def __init__(self, cells: Cells, own: Table, training: Table, columns: list[str]) -> None:
        self._cells = cells
        self._own = own
        self._training = training
        self._columns = dict(zip(columns, cells.paired(own, training, columns), strict=True))
        self._chances = {name: coincidence(*pair) for name, pair in self._columns.items()}
        self._suspects = [name for name, pair in self._columns.items() if _is_suspect(*pair)]

    def candidates(self) -> Candidates:
        """Every copy agrees in the columns above suspicion, so those are probe enough if few rows pass them."""
        tables = (self._own, self._training)
        probes = Probes(self._cells, *tables, list(self._columns))
        trusted = [name for name in self._columns if name not in self._suspects]
        others = self._probes_of_suspects(probes, trusted)
        if not others or (trusted and probes.passing(trusted) < len(self._own)):
            first = probes.among(trusted or self._suspects)
            if not others or probes.passing(first) <= probes.few:
                candidates = Candidates(self._cells, *tables, [first])
                if not others or candidates.count <= len(self._own) / 5:
                    return candidates
                candidates.drop()
            others.append(first)
        return Candidates(self._cells, *tables, others)

    def _probes_of_suspects(self, probes: Probes, trusted: list[str]) -> list[list[str]]:
        """From all over the table, so that one is free of bookkeeping whichever columns that is."""
        suspects = [self._columns[name][1] for name in self._suspects]
        leads = [column.name for column in suspects if column.variety > 1 and not column.counts_rows]
        most = _PROBES_IF_SMALL
        if len(self._training) >= _LARGE_TABLE:
            most = _PROBES_IF_LARGE
            numeric = [name for name in leads if self._columns[name][1].digits]
            leads = numeric if len(numeric) >= 2 * most else leads
        # Beyond this many pairs by chance, a row's first partner would seldom be its twin.
        crowd = min(_SAMPLED_PAIRS, len(self._own) / 5)
        found = []
        for start in sorted({index * len(leads) // most for index in range(most)} if leads else ()):
            neighbours = leads[start + 1 :] + leads[:start]
            probe = probes.among(trusted, [leads[start]])
            probe = probes.grown(probe, neighbours[: len(leads) // 6])
            found.append(probes.grown(probe, neighbours, crowd))
        return found

    def hidden(self, candidates: Candidates, exact: Matches) -> tuple[Matches, list[str]]:
        """The most copies that leaving out some columns shows, the `exact` ones among them, and those columns."""
        best: tuple[Matches, list[str]] = (exact, [])
        # Two rows may have one number by their places alone.
        counters = {name for name in self._suspects if self._columns[name][1].counts_rows}
        differences = candidates.differences(list(self._columns), exact.rows) if self._suspects else []
        possible = Counter(names | counters for names in differences if names and names <= set(self._suspects))
        # Pairs that met by chance agree in little else.
        likeliest = sorted(possible, key=lambda names: (len(names), -possible[names]))[:_WEIGHED_SETS]
        expected = {names: self._expected(names) for names in likeliest}
        likeliest.sort(key=lambda names: -possible[names] / (1 + expected[names]))
        for names in likeliest[:_TRIED_SETS]:
            if names <= set(best[1]) or is_chance(len(self._own), expected[names]):
                continue
            rest = [name for name in self._columns if name not in names]
            left_out = [name for name in self._columns if name in names]
            found = candidates.equal(self._cells, rest)
            count = len(found.rows)
            if count <= len(best[0].rows) or is_chance(count, expected[names], tries=1 + len(names)):
                continue
            if not self._is_usual(count, rest, left_out) and all(self._never_matches(name, exact) for name in left_out):
                best = (found, left_out)
        return best

    def _measurements(self, names: Collection[str]) -> list[str]:
        """Those that may say something of an example, unlike an id or a split's marker."""
        return [name for name in names if not _only_labels_rows(*self._columns[name])]

    def _expected(self, left_out: frozenset[str]) -> float:
        """How many rows would agree in the other columns by chance, were those independent."""
        measurements = self._measurements(left_out)
        rest = {name: theirs for name, (_, theirs) in self._columns.items() if name not in left_out}
        size = len(self._training)
        chance = 1.0
        for name, column in rest.items():
            # Beside other measurements, a shared name is a customer who came back.
            may_return = measurements and column.holds_names and not column.digits
            chance *= max(self._chances[name], 1 / size if may_return else 0)
        if len(measurements) > len(rest):
            # So few of the columns may well hang together, as a price and its logarithm do.
            alone = [self._chances[name] for name, column in rest.items() if column.is_mostly_distinct]
            chance = max(chance, min(1 / size**2, max(alone, default=1)))
        return len(self._own) * size * chance

    def _is_usual(self, count: int, rest: list[str], left_out: list[str]) -> bool:
        """Whether the rows within a split agree in the `rest` as readily, as those of a panel do."""
        cells = self._cells
        within = repeats(cells, self._training, rest)
        if not (measurements := self._measurements(left_out)):
            return within > 0.5 and count > len(self._own) / 2
        # Rows that also agree in the measurements are copies themselves.
        within -= within and repeats(cells, self._training, rest + measurements)
        if max(within, repeats(cells, self._own, rest) - repeats(cells, self._own, rest + measurements)) > 0.5:
            return True
        return not any(self._columns[name][1].is_prose for name in rest) and is_chance(count, within * len(self._own))

    def _never_matches(self, name: str, exact: Matches) -> bool:
        """Whether a column numbers the rows, or shares no value outside the exact copies."""
        ours, theirs = self._columns[name]
        if theirs.counts_rows or (theirs.may_number_rows and not repeats(self._cells, self._training, [name])):
            return True
        rows = np.setdiff1d(equal_rows(self._cells, self._own, self._training, [name]).rows, exact.rows)
        if not (shared := int((self._own.texts(name, rows) != "").sum())):
            return True
        step = resolution(ours, theirs)
        if not theirs.digits or theirs.digits.is_whole or step > _FINE_DECIMALS:
            return False
        # Among a million scores of six digits, some are bound to be equal.
        by_chance = max(step * len(self._training), repeats(self._cells, self._training, [name]))
        return is_chance(shared, by_chance * len(self._own))


def _is_suspect(own: SampledColumn, theirs: SampledColumn) -> bool:
    """Whether the samples leave it possible that a column never matches."""
    shared = sum(own.counts[cell] for cell in own.counts.keys() & theirs.counts.keys() if cell)
    is_seldom_shared = shared <= (len(own.sample) - own.counts[""]) / 2
    return (is_seldom_shared or theirs.is_mostly_distinct) and not (own.is_prose and theirs.is_prose)


def _only_labels_rows(own: SampledColumn, theirs: SampledColumn) -> bool:
    """Whether a column is plainly a split's marker, a row number, or a code such as `u17`."""
    # Training may have several folds.
    is_marker = own.variety == 1 and (theirs.variety == 1 or theirs.holds_names)
    if is_marker or theirs.may_number_rows:
        return True
    return theirs.holds_names and theirs.is_mostly_distinct and all(map(_CODE.fullmatch, theirs.examined))
