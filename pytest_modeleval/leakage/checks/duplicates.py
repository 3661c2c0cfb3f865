"""Rows whose features are equal after folding, whatever their labels."""

import re
from dataclasses import dataclass, replace
from math import prod, sqrt

from pytest_modeleval.core.errors import NotApplicable, listed
from pytest_modeleval.leakage.cells import SampledColumn
from pytest_modeleval.leakage.equal_rows import equal_rows
from pytest_modeleval.leakage.pairs import LeakedPairs, Matches
from pytest_modeleval.leakage.splits import Finder, Splits
from pytest_modeleval.sources.table import Table
from pytest_modeleval.spec.leakage import DuplicatesCheck

_FEW_VALUES = 50
_NUMERIC = re.compile(r"[-+]?[\d.,]+([eE][-+]?\d+)?")
_ADVICE = "Name the columns that identify an example under `leakage.duplicates.columns`"


def find(splits: Splits, check: DuplicatesCheck) -> LeakedPairs:
    compared: dict[str, list[str]] = {}

    def search(name: str, training: Table) -> Matches:
        pair = _Pair(splits, name, training)
        if check.columns:
            compared[name] = pair.named_columns(check.columns)
            return pair.equal(compared[name])
        compared[name] = columns = pair.default_columns()
        found = pair.equal(columns)
        return pair.doubted(found, columns) if len(found.rows) else pair.behind_keys(columns)

    pairs = splits.search(search, "", [])
    first = next(iter(compared.values()))
    if all(columns == first for columns in compared.values()):
        where = listed(first, 30)
    else:
        where = "; ".join(f"{listed(columns, 30)} (split {name})" for name, columns in compared.items())
    every = list(dict.fromkeys(column for columns in compared.values() for column in columns))
    return replace(pairs, how=f"equal a training row in {where}", columns=every)


@dataclass(frozen=True)
class _Pair:
    """The evaluated split, and one training split."""

    splits: Splits
    name: str
    training: Table

    def equal(self, columns: list[str]) -> Matches:
        return equal_rows(self.splits.cells, self.splits.evaluated, self.training, columns)

    def named_columns(self, names: list[str]) -> list[str]:
        own = self.splits.evaluated
        purpose = "`leakage.duplicates.columns`"
        columns = []
        for name in names:
            matched = own.matching(name, own.id_parts) if "*" in name and not own.find(name) else {}
            columns += list(matched) or [own.require(name, purpose)]
        for column in columns:
            self.training.require(column, purpose)
        return columns

    def default_columns(self) -> list[str]:
        features = self.splits.features(self.training)
        markers = self._split_markers(features) if features else set()
        if columns := [column for column in features if column not in markers]:
            return columns
        raise NotApplicable(f"the splits {self.splits.plan.evaluated} and {self.name} share no feature column.")

    def _split_markers(self, columns: list[str]) -> set[str]:
        """The columns that `where` cuts the splits by, and those with one value here and another there."""
        splits = self.splits
        own = self.splits.evaluated
        own_cut, cut = (splits.dataset.splits[name].where for name in (splits.plan.evaluated, self.name))
        markers = {own.find(name) for name in own_cut} & {own.find(name) for name in cut}
        # Between two single rows, every difference would look like a marker.
        if len(own) > 1 or len(self.training) > 1:
            described = zip(*(splits.cells.describe(table, columns) for table in (own, self.training)), strict=True)
            suspects = [a.name for a, b in described if a.variety == b.variety == 1 and a.sample[0] != b.sample[0]]
            if suspects:
                ours = self._constants(own, self.training, suspects)
                theirs = self._constants(self.training, own, suspects)
                markers |= {c for c, a, b in zip(suspects, ours, theirs, strict=True) if a and b and a != b}
        return {column for column in markers if column}

    def _constants(self, table: Table, other: Table, columns: list[str]) -> tuple[str | None, ...]:
        """Each column's value, if all its cells have the same."""
        only = "if(min(COLUMNS(*)) = max(COLUMNS(*)), min(COLUMNS(*))::VARCHAR, NULL)"
        return table.workspace.rows(f"SELECT {only} FROM ({self.splits.cells.column_values(table, other, columns)})")[0]

    def _repeats(self, table: Table, columns: list[str]) -> float:
        """The share of rows that equal another: by Good and Turing, also how often a new row would equal one."""
        keys = self.splits.cells.row_keys(table, table, columns)
        singles = table.workspace.rows(
            f"SELECT count(*) FROM (SELECT key FROM ({keys}) GROUP BY key HAVING count(*) = 1)"
        )
        return 1 - singles[0][0] / len(table)

    def _has_few_values(self, columns: list[str]) -> bool:
        cells = self.splits.cells
        training = self.training
        # Spellings of one value may differ, so the sample only rules out what is far from few.
        if any(column.variety > 10 * _FEW_VALUES for column in cells.describe(training, columns)):
            return False
        for column in sorted(cells.describe(training, columns), key=lambda column: -column.variety):
            keys = cells.row_keys(training, training, [column.name])
            if training.workspace.rows(f"SELECT count(DISTINCT key) FROM ({keys})")[0][0] > _FEW_VALUES:
                return False
        return True

    def doubted(self, found: Matches, columns: list[str]) -> Matches:
        if not (self._has_few_values(columns) and self._repeats(self.training, columns) > 0.5):
            return found
        doubt = (
            f"That may be chance: most rows of {self.name} are repeats, and no column has over {_FEW_VALUES} values. "
            f"{_ADVICE}, or set `duplicates: false`."
        )
        return replace(found, doubt=doubt)

    def behind_keys(self, columns: list[str]) -> Matches:
        """The rows that would be equal but for columns that look like a second id."""
        own = self.splits.evaluated
        cells = self.splits.cells
        described = zip(cells.describe(own, columns), cells.describe(self.training, columns), strict=True)
        keys = [ours.name for ours, theirs in described if _looks_like_key(ours) and _looks_like_key(theirs)]
        if len(columns) == 1:
            return Matches.none()
        keys = [key for key in keys if not len(self.equal([key]).rows)]
        while keys and (rest := [column for column in columns if column not in keys]):
            if not len((found := self.equal(rest)).rows):
                break
            unique = [key for key in keys if not any(self._repeats(table, [key]) for table in (own, self.training))]
            if unique != keys:
                keys = unique
            elif self._is_chance(len(found.rows), rest):
                break
            else:
                doubt = (
                    f"That leaves out {listed(keys)}, which is unique and shares no value with {self.name}, as an id "
                    f"would. If it is one, these are copies. {_ADVICE}."
                )
                return replace(found, doubt=doubt)
        return Matches.none()

    def _is_chance(self, count: int, columns: list[str]) -> bool:
        """Whether unrelated rows would agree in these columns about as often."""
        repeats = self._repeats(self.training, columns)
        if repeats > 0.5:
            return True
        described = self.splits.cells.describe(self.training, columns)
        roomy = prod(column.variety for column in described) >= 1000 * len(self.training)
        expected = repeats * len(self.splits.evaluated)
        return not (roomy or any(map(_is_free_text, described)) or count > expected + 3 * sqrt(expected))


def _looks_like_key(column: SampledColumn) -> bool:
    is_text = column.family == "text" and not column.is_list and not all(map(_NUMERIC.fullmatch, column.sample))
    return is_text and column.variety == len(column.sample)


def _is_free_text(column: SampledColumn) -> bool:
    size = len(column.sample)
    return column.family == "text" and column.variety > size / 2 and sum(map(len, column.sample)) >= 25 * size


CHECK = Finder(find)
