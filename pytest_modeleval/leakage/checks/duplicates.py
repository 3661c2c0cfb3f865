"""Rows whose features are equal after folding, whatever their labels."""

from dataclasses import dataclass, field, replace

import numpy as np

from pytest_modeleval.core.errors import InputError, NotApplicable, listed
from pytest_modeleval.leakage.bookkeeping import Bookkeeping
from pytest_modeleval.leakage.cells import Cells
from pytest_modeleval.leakage.chance import expected_matches, is_chance, repeats
from pytest_modeleval.leakage.equal_rows import Candidates, equal_rows
from pytest_modeleval.leakage.pairs import LeakedPairs, Matches
from pytest_modeleval.leakage.precision import TIES, Rounding
from pytest_modeleval.leakage.shared_names import are_row_numbers, id_columns, require_names, shared_names
from pytest_modeleval.leakage.splits import Finder, Splits
from pytest_modeleval.sources.table import Table
from pytest_modeleval.spec.leakage import DuplicatesCheck

_FEW_VALUES = 50
_COLUMNS = "`leakage.duplicates.columns`"
_ADVICE = f"Name the columns that identify an example under {_COLUMNS}, or set `duplicates: false`."


@dataclass(frozen=True)
class _Copies:
    """What comparing `columns` found, once the columns `left_out` were."""

    matches: Matches
    columns: list[str]
    left_out: list[str] = field(default_factory=list)


def find(splits: Splits, check: DuplicatesCheck) -> LeakedPairs:
    cells = splits.cells.changed(keep_case=check.keep_case)
    compared: dict[str, list[_Copies]] = {}

    def search(name: str, _: Table) -> Matches:
        if check.columns:
            copies = _Pair(splits.by_part, name, cells).in_named_columns(check.columns)
            compared[name] = [replace(copies, matches=splits.of_examples(name, copies.matches))]
        else:
            compared[name] = _Pair(splits, name, cells).by_default()
        return Matches.joined([copies.matches for copies in compared[name]])

    pairs = splits.search(search, "", [])
    ways = {name: ", or in ".join(listed(copies.columns, 30) for copies in found) for name, found in compared.items()}
    where = "; ".join(f"{way} (split {name})" for name, way in ways.items())
    if len(set(ways.values())) == 1:
        where = next(iter(ways.values()))
    every = [copies for found in compared.values() for copies in found]
    remark = ""
    if left_out := list(dict.fromkeys(column for copies in every for column in copies.left_out)):
        remark = (
            f"That leaves out {listed(left_out, 30)}, which could never match, as row numbers or a second id could "
            f"not. To compare such a column, name all the features under {_COLUMNS}."
        )
    columns = list(dict.fromkeys(column for copies in every for column in copies.columns))
    return replace(pairs, how=f"equal a training row in {where}", columns=columns, remark=remark)


class _Pair:
    """The evaluated split, and one training split."""

    def __init__(self, splits: Splits, name: str, cells: Cells) -> None:
        self._splits = splits
        self._name = name
        self._cells = cells
        self._own = splits.evaluated
        self._training = splits.training[name]

    def in_named_columns(self, names: list[str]) -> _Copies:
        own = self._own
        columns = []
        for name in names:
            matched = own.matching(name, own.id_parts) if "*" in name and not own.find(name) else {}
            columns += list(matched) or [own.require(name, _COLUMNS)]
        for column in columns:
            self._training.require(column, _COLUMNS)
        return self._copies(list(dict.fromkeys(columns)), may_leave_out=False)

    def by_default(self) -> list[_Copies]:
        found = list(filter(None, [self.in_features(self._splits.features(self._name))]))
        if self._splits.by_part is not self._splits:
            found = [*map(self._without_returning, found), *filter(None, [self._in_parts()])]
        if found:
            return found
        reason = f"{self._training.name} shares no feature column with {self._own.name}"
        if self._splits.checks("contained"):
            raise NotApplicable(f"{reason}.")
        try:
            if not self._splits.checks("id"):
                raise NotApplicable("`id` is turned off.")
            id_columns(self._splits, self._name)
        except InputError as obstacle:
            raise InputError(
                f"Nothing can be compared: {reason}, and {obstacle} Give both splits their features under the same "
                f"names, take {self._name} out of the training splits, or set `leakage: {{duplicates: false}}`."
            ) from None
        raise NotApplicable(f"{reason}.")

    def in_features(self, columns: list[str]) -> _Copies | None:
        """None if the columns say nothing of an example."""
        described = self._cells.paired(self._own, self._training, columns)
        counters = [ours.name for ours, theirs in described if ours.counts_rows and theirs.counts_rows]
        if len(counters) == len(columns):
            return None
        copies = self._copies(columns, may_leave_out=True)
        if len(copies.matches.rows):
            doubt = "" if copies.left_out else self._doubt(len(copies.matches.rows), columns, counters)
            return replace(copies, matches=replace(copies.matches, doubt=doubt))
        is_mute = [a.name in counters or (a.variety == b.variety == 1 < len(a.sample)) for a, b in described]
        return None if all(is_mute) else copies

    def _in_parts(self) -> _Copies | None:
        """The examples that share a part with the training example of their id, as a query may a document."""
        splits = self._splits
        parts = splits.by_part
        tables = (parts.evaluated, parts.training[self._name])
        if splits.dataset.id:
            for table in tables:
                require_names(table, splits.dataset.id, "dataset.id", _ADVICE)
        are_numbered = are_row_numbers(self._own) and are_row_numbers(self._training)
        if not all(table.id_column for table in tables):
            return self._in_features_of_parts(are_numbered)
        columns = [*self._own.id_parts, *parts.evaluated.id_parts]
        if are_numbered:
            # Such a number names one query in both splits only if it comes with the same text.
            described = self._cells.describe(self._training, splits.features(self._name))
            columns += [text.name for text in described if text.is_mostly_distinct and not text.digits]
        return _Copies(splits.of_examples(self._name, shared_names(*tables, columns, columns)), columns)

    def _in_features_of_parts(self, are_numbered: bool) -> _Copies | None:
        """Parts without ids are known by their features. A row number does not tell whose they are."""
        splits = self._splits
        columns = splits.by_part.features(self._name)
        if not set(columns) - {*splits.features(self._name), *self._own.id_parts}:
            return None
        columns = [column for column in columns if not (are_numbered and column in self._own.id_parts)]
        copies = _Pair(splits.by_part, self._name, self._cells).in_features(columns)
        return copies and replace(copies, matches=splits.of_examples(self._name, copies.matches))

    def _without_returning(self, copies: _Copies) -> _Copies:
        """With `id` off, an example may be in both splits, as a recommender's user is. It is no copy of itself."""
        if self._splits.checks("id") or not len(copies.matches.rows):
            return copies
        returning = equal_rows(self._cells, self._own, self._training, [*self._own.id_parts, *copies.columns])
        return replace(copies, matches=copies.matches.without(returning.rows))

    def _copies(self, columns: list[str], may_leave_out: bool) -> _Copies:
        """At the precision of the shorter numbers, unless rows would then agree by chance."""
        cells = self._cells
        described = cells.paired(self._own, self._training, columns)
        if roundings := list(filter(None, (Rounding.between(a.digits, b.digits) for a, b in described))):
            manners = TIES if any(rounding.has_ties for rounding in roundings) else TIES[:1]
            tried = [self._search(cells.changed(ties=ties), columns, may_leave_out) for ties in manners]
            best = max(tried, key=lambda copies: len(copies.matches.rows))
            count = len(best.matches.rows)
            if not (count and is_chance(count, expected_matches(cells, self._own, self._training, best.columns))):
                return best
        return self._search(cells, columns, may_leave_out)

    def _search(self, cells: Cells, columns: list[str], may_leave_out: bool) -> _Copies:
        tables = (self._own, self._training)
        bookkeeping = Bookkeeping(cells, *tables, columns) if may_leave_out else None
        candidates = bookkeeping.candidates() if bookkeeping else Candidates.of(cells, *tables, columns)
        exact = candidates.equal(cells, columns)
        found, left_out = bookkeeping.hidden(candidates, exact) if bookkeeping else (exact, [])
        columns = [column for column in columns if column not in left_out]
        has_words = any(own.family == "text" and not own.digits for own in cells.describe(self._own, columns))
        if len(found.rows) and has_words and not cells.keep_case:
            with_case = candidates.equal(cells.changed(keep_case=True), columns)
            found = replace(found, case_only=np.setdiff1d(found.rows, with_case.rows))
        candidates.drop()
        return _Copies(found, columns, left_out)

    def _doubt(self, count: int, columns: list[str], counters: list[str]) -> str:
        """Why rows that are equal in every column may yet be unrelated."""
        cells = self._cells
        may_be_chance = is_chance(count, expected_matches(cells, self._own, self._training, columns))
        if counters and may_be_chance:
            return f"That may be chance: {listed(counters)} just numbers the rows, and little else varies. {_ADVICE}"
        # Repeats in varied columns come from oversampling, unless the evaluated rows repeat them as readily.
        is_common = may_be_chance or count > len(self._own) / 2
        if is_common and self._has_few_values(columns) and repeats(cells, self._training, columns) > 0.5:
            return (
                f"That may be chance: most rows of {self._name} are repeats, and no column has over {_FEW_VALUES} "
                f"values. {_ADVICE}"
            )
        return ""

    def _has_few_values(self, columns: list[str]) -> bool:
        cells = self._cells
        training = self._training
        # Spellings of one value may differ, so the sample only rules out what is far from few.
        if any(column.variety > 10 * _FEW_VALUES for column in cells.describe(training, columns)):
            return False
        for column in sorted(cells.describe(training, columns), key=lambda column: -column.variety):
            keys = cells.row_keys(training, training, [column.name])
            if training.workspace.rows(f"SELECT count(DISTINCT key) FROM ({keys})")[0][0] > _FEW_VALUES:
                return False
        return True


CHECK = Finder(find)
