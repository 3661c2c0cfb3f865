"""Finding evaluated examples in the training splits: a module per kind of match, each with `find(splits, check)`."""

from collections.abc import Iterator
from functools import cache
from importlib import import_module

from pytest_modeleval.errors import InputError, NotApplicable, counted, listed
from pytest_modeleval.guard import error_check
from pytest_modeleval.leakage.splits import Splits, Twins
from pytest_modeleval.measurements import Measurements
from pytest_modeleval.plan import Plan, PlannedLeakage
from pytest_modeleval.results import Check, Sheet, SpecResult
from pytest_modeleval.sources.opening import Sources

_MODULES = {"split": "same_split", "id": "shared_ids"}


def check_leakage(plan: Plan, sources: Sources, measurements: Measurements | None, result: SpecResult) -> list[Check]:
    """A check for each planned one. What they found joins the result's sheets."""
    checks, leaks = [], list[tuple[str, str, str, str]]()
    splits = cache(lambda: Splits.of(plan, sources))
    for planned in plan.leakage:
        try:
            if not plan.training:
                raise NotApplicable("there is no training split. Add one under `dataset.splits`.")
            twins = import_module(f"{__name__}.{_MODULES.get(planned.name, planned.name)}").find(
                splits(), planned.check
            )
            checks.append(_verdict(planned, twins, splits()))
            leaks += _leak_rows(planned.name, twins, splits())
        except NotApplicable as reason:
            if planned.named:
                checks.append(
                    error_check("leakage", planned.name, planned.line, InputError(f"It cannot run: {reason}"))
                )
            else:
                checks.append(Check("leakage", planned.name, "skipped", f"Not checked: {reason}", planned.line))
        except Exception as error:
            checks.append(error_check("leakage", planned.name, planned.line, error))
    if leaks:
        result.sheets.append(Sheet("leaks.csv", ["check", "id", "training_split", "training_id"], lambda: leaks))
    return checks


def _verdict(planned: PlannedLeakage, twins: Twins, splits: Splits) -> Check:
    count, total = len(twins.rows), len(splits.evaluated)
    message = f"{count:,} of {counted(total, 'evaluated example')} {twins.how}"
    if count:
        message += f": {listed(splits.evaluated.ids(twins.rows[:8]), total=count)}"
    if count <= planned.check.max_rate * total * (1 + 1e-12):
        return Check("leakage", planned.name, "passed", f"{message}.", planned.line, count)
    message += ". Remove them from one of the splits; leaks.csv lists each with its training twin."
    outcome = "warned" if planned.check.severity == "warn" else "failed"
    return Check("leakage", planned.name, outcome, message, planned.line, count)  # type: ignore[arg-type]


def _leak_rows(check: str, twins: Twins, splits: Splits) -> Iterator[tuple[str, str, str, str]]:
    for index, (name, table) in enumerate(splits.training.items()):
        here = twins.split == index
        for own, twin in zip(splits.evaluated.ids(twins.rows[here]), table.ids(twins.twin_rows[here]), strict=True):
            yield check, own, name, twin
