"""Finding evaluated examples in the training splits. A check gives pairs of rows, or judges the features."""

from contextlib import ExitStack
from functools import cached_property
from importlib import import_module
from typing import NamedTuple

import numpy as np

from pytest_modeleval.core.arrays import Ints
from pytest_modeleval.core.errors import InputError, NotApplicable, counted, listed
from pytest_modeleval.core.figures import Figure
from pytest_modeleval.core.guard import error_check
from pytest_modeleval.core.progress import progress
from pytest_modeleval.core.results import Check, Outcome, Sheet
from pytest_modeleval.engine.plan import Plan, PlannedLeakage
from pytest_modeleval.leakage.cells import Cells
from pytest_modeleval.leakage.evidence import LeakList, sample_pairs
from pytest_modeleval.leakage.pairs import LeakedPairs
from pytest_modeleval.leakage.splits import Finder, Judge, Splits
from pytest_modeleval.sources.opening import Sources
from pytest_modeleval.sources.table import Table
from pytest_modeleval.sources.workspace import blaming_file
from pytest_modeleval.spec.leakage import RowsCheck

_SHOWN_IDS = 8


class Leaks(NamedTuple):
    """A check for each planned one, what the reports show, and the numbers of the examples leaked beyond doubt."""

    checks: list[Check]
    figures: list[Figure]
    sheets: list[Sheet]
    numbers: Ints


def check_leakage(plan: Plan, sources: Sources, judged: Table | None) -> Leaks:
    """`judged` holds the evaluated split's rows that count, where they are known."""
    with ExitStack() as cleanup:
        search = _Search(plan, sources, judged, Cells(sources.workspace, cleanup))
        checks = [search.check(planned) for planned in plan.leakage]
    return Leaks(checks, search.figures, search.leaks.sheets(), search.leaked)


class _Search:
    """Runs one spec's checks, and gathers what they find."""

    def __init__(self, plan: Plan, sources: Sources, judged: Table | None, cells: Cells) -> None:
        self._plan = plan
        self._sources = sources
        self._cells = cells
        self._kept = None if judged is None else judged.row_numbers
        self.leaks = LeakList()
        self.figures: list[Figure] = []
        self.leaked: Ints = np.zeros(0, np.intp)

    @cached_property
    def _splits(self) -> Splits:
        return Splits.of(self._plan, self._sources, self._cells)

    def check(self, planned: PlannedLeakage) -> Check:
        try:
            if not self._plan.training:
                raise NotApplicable("there is no training split. Add one under `dataset.splits`.")
            names = listed([table.name for table in self._splits.tables])
            with progress(f"Checking for leakage: {planned.name}"), blaming_file(f"One of {names}"):
                return self._judged(planned)
        except NotApplicable as reason:
            if planned.named:
                return error_check("leakage", planned.name, planned.line, InputError(f"It cannot run: {reason}"))
            return Check("leakage", planned.name, "skipped", f"Not checked: {reason}", planned.line)
        except Exception as error:
            return error_check("leakage", planned.name, planned.line, error)

    def _judged(self, planned: PlannedLeakage) -> Check:
        splits = self._splits
        finder: Finder | Judge = import_module(f"{__name__}.checks.{planned.name}").CHECK
        if isinstance(finder, Judge):
            count, message = finder.judge(splits, planned.check)
            return Check(
                "leakage", planned.name, _failure(planned) if count else "passed", message, planned.line, count
            )
        assert isinstance(planned.check, RowsCheck)
        pairs = finder.find(splits, planned.check)
        if self._kept is not None:
            pairs = pairs.take(np.isin(pairs.rows, self._kept))
        total = len(splits.evaluated if self._kept is None else self._kept)
        allowed = planned.check.max_rate * total * (1 + 1e-12)
        outcome: Outcome = "passed" if len(pairs.rows) <= allowed else "warned"
        if pairs.certain.sum() > allowed:
            pairs = pairs.take(pairs.certain)
            outcome = _failure(planned)
        if planned.named and pairs.unsearched and outcome != "failed":
            raise NotApplicable(" ".join(pairs.unsearched))
        if len(pairs.rows):
            self._record(planned.name, pairs, finder)
        message = _message(planned.check.max_rate, pairs, splits, total, outcome, finder.advice)
        return Check("leakage", planned.name, outcome, message, planned.line, len(pairs.rows))

    def _record(self, name: str, pairs: LeakedPairs, finder: Finder) -> None:
        self.leaks.add(name, pairs, self._splits)
        self.figures.append(sample_pairs(name, pairs, self._splits, finder.copies, self.leaked))
        numbers = self._splits.evaluated.numbers_of(pairs.rows[pairs.certain])
        self.leaked = np.union1d(self.leaked, numbers) if len(self.leaked) else numbers


def _failure(planned: PlannedLeakage) -> Outcome:
    return "warned" if planned.check.severity == "warn" else "failed"


def _message(max_rate: float, pairs: LeakedPairs, splits: Splits, total: int, outcome: Outcome, advice: str) -> str:
    count = len(pairs.rows)
    sentences = [f"{count:,} of {counted(total, 'evaluated example')} {pairs.how}."]
    if count:
        names = listed(splits.evaluated.ids(pairs.rows[:_SHOWN_IDS]), _SHOWN_IDS, count)
        sentences.append(f"{'Id' if splits.evaluated.id_column else 'Row'}{'s' * (count > 1)}: {names}.")
    if count and max_rate:
        side = "within" if outcome == "passed" else "over"
        sentences.append(f"That is {100 * count / total:.4g}%, {side} the max_rate of {100 * max_rate:.4g}%.")
    if not pairs.certain.all():
        sentences += dict.fromkeys(pairs.doubts)
    elif outcome != "passed":
        sentences.append(f"{advice}; leaks.csv lists each with its training twin.")
        if by_case := np.isin(pairs.rows, pairs.case_only).sum():
            sentences.append(f"Case alone accounts for {by_case:,} of them; if it matters, set `keep_case: true`.")
        sentences += filter(None, [pairs.remark])
    return " ".join(sentences + [f"Not checked: {reason}" for reason in pairs.unsearched])
