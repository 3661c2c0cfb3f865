"""Finding evaluated examples in the training splits: a module per kind of match, each with `find(splits, check)`."""

from contextlib import ExitStack
from functools import cached_property
from importlib import import_module

import numpy as np

from pytest_modeleval.core.arrays import Bools
from pytest_modeleval.core.errors import InputError, NotApplicable, counted, listed
from pytest_modeleval.core.figures import Figure
from pytest_modeleval.core.guard import error_check
from pytest_modeleval.core.progress import progress
from pytest_modeleval.core.results import Check, Outcome, SpecResult
from pytest_modeleval.engine.measurements import Measurements
from pytest_modeleval.engine.plan import Plan, PlannedLeakage
from pytest_modeleval.leakage.cells import Cells
from pytest_modeleval.leakage.evidence import LeakList, metrics_without, sample_pairs
from pytest_modeleval.leakage.splits import Splits
from pytest_modeleval.leakage.twins import Twins
from pytest_modeleval.sources.opening import Sources
from pytest_modeleval.sources.sql_table import reading

_FINDERS = {
    "split": ("same_split", "find"),
    "id": ("shared_names", "find_ids"),
    "group": ("shared_names", "find_groups"),
    "time": ("times", "find"),
}
_ADVICE = {
    "split": "Evaluate on data that the model was not trained on",
    "group": "Split the data by group",
    "time": "Cut the splits at one moment",
}
_SHOWN_IDS = 8


def check_leakage(plan: Plan, sources: Sources, measurements: Measurements | None, result: SpecResult) -> list[Check]:
    """A check for each planned one. What they found joins the result's sheets and figures."""
    with ExitStack() as cleanup:
        search = _Search(plan, sources, measurements, Cells(sources.workspace, cleanup))
        checks = [search.check(planned) for planned in plan.leakage]
    if measurements and search.leaked is not None:
        kept = measurements.examples.kept
        leaked = np.flatnonzero(search.leaked if kept is None else search.leaked[kept])
        try:
            result.figures += filter(None, [metrics_without(leaked, plan, measurements, result)])
        except Exception as error:
            result.notes.append(
                f"The metrics without leaks are missing. {error_check('leakage', '', None, error).message}"
            )
    result.figures += search.figures
    result.sheets += search.leaks.sheets()
    return checks


class _Search:
    """Runs one spec's checks, and gathers what they find. `leaked` marks the rows that are leaked beyond doubt."""

    def __init__(self, plan: Plan, sources: Sources, measurements: Measurements | None, cells: Cells) -> None:
        self._plan, self._sources, self._cells = plan, sources, cells
        self._kept = measurements.examples.kept if measurements else None
        self.leaks, self.figures = LeakList(), list[Figure]()
        self.leaked: Bools | None = None

    @cached_property
    def _splits(self) -> Splits:
        return Splits.of(self._plan, self._sources, self._cells)

    def check(self, planned: PlannedLeakage) -> Check:
        try:
            if not self._plan.training:
                raise NotApplicable("there is no training split. Add one under `dataset.splits`.")
            names = listed([table.name for table in self._splits.tables])
            with progress(f"Checking for leakage: {planned.name}"), reading(f"One of {names}"):
                return self._judged(planned)
        except NotApplicable as reason:
            if planned.named:
                return error_check("leakage", planned.name, planned.line, InputError(f"It cannot run: {reason}"))
            return Check("leakage", planned.name, "skipped", f"Not checked: {reason}", planned.line)
        except Exception as error:
            return error_check("leakage", planned.name, planned.line, error)

    def _judged(self, planned: PlannedLeakage) -> Check:
        splits, (module, function) = self._splits, _FINDERS.get(planned.name, (planned.name, "find"))
        twins: Twins = getattr(import_module(f"{__name__}.{module}"), function)(splits, planned.check)
        if self._kept is not None:
            twins = twins.take(np.isin(twins.rows, self._kept))
        total = len(splits.evaluated if self._kept is None else self._kept)
        allowed = planned.check.max_rate * total * (1 + 1e-12)
        outcome: Outcome = "passed" if len(twins.rows) <= allowed else "warned"
        if twins.certain.sum() > allowed:
            twins, outcome = twins.take(twins.certain), "warned" if planned.check.severity == "warn" else "failed"
        if planned.named and twins.unsearched and outcome != "failed":
            raise NotApplicable(" ".join(twins.unsearched))
        if len(twins.rows):
            self._record(planned.name, twins)
        message = _message(planned, twins, splits, total, outcome)
        return Check("leakage", planned.name, outcome, message, planned.line, len(twins.rows))

    def _record(self, name: str, twins: Twins) -> None:
        self.leaks.add(name, twins, self._splits)
        self.figures.append(sample_pairs(name, twins, self._splits))
        if twins.certain.any():
            if self.leaked is None:
                self.leaked = np.zeros(len(self._splits.evaluated), bool)
            self.leaked[twins.rows[twins.certain]] = True


def _message(planned: PlannedLeakage, twins: Twins, splits: Splits, total: int, outcome: Outcome) -> str:
    count, max_rate = len(twins.rows), planned.check.max_rate
    sentences = [f"{count:,} of {counted(total, 'evaluated example')} {twins.how}."]
    if count:
        names = listed(splits.evaluated.ids(twins.rows[:_SHOWN_IDS]), _SHOWN_IDS, count)
        sentences.append(f"{'Id' if splits.evaluated.id_column else 'Row'}{'s' * (count > 1)}: {names}.")
    if count and max_rate:
        side = "within" if outcome == "passed" else "over"
        sentences.append(f"That is {100 * count / total:.4g}%, {side} the max_rate of {100 * max_rate:.4g}%.")
    if not twins.certain.all():
        sentences += dict.fromkeys(twins.doubts)
    elif outcome != "passed":
        advice = _ADVICE.get(planned.name, "Remove them from one of the splits")
        sentences.append(f"{advice}; leaks.csv lists each with its training twin.")
    return " ".join(sentences + [f"Not checked: {reason}" for reason in twins.unsearched])
