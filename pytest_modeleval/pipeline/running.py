"""Taking one spec through every step: measuring, gates, leakage, the base ref, and what is to be stored."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from pytest_modeleval.core.errors import InputError, counted
from pytest_modeleval.core.guard import NOT_JUDGED, error_check
from pytest_modeleval.core.interrupts import interruptible, raise_if_interrupted
from pytest_modeleval.core.progress import progress
from pytest_modeleval.core.results import Check, SpecResult
from pytest_modeleval.engine import suite
from pytest_modeleval.engine.loading import load
from pytest_modeleval.engine.measurements import Measurements
from pytest_modeleval.engine.plan import SUITE, Batching, Plan
from pytest_modeleval.explain.columns import Searchable, searched_columns
from pytest_modeleval.gates.comparisons import GateResult, StoredBaseline, give_baselines
from pytest_modeleval.gates.history import History, HistoryFolder, Window
from pytest_modeleval.gates.judging import judge_gates
from pytest_modeleval.gates.searched import Suspects
from pytest_modeleval.gates.snapshot import Draft, Snapshot, read_snapshot, take_snapshot
from pytest_modeleval.gates.trends import add_trends
from pytest_modeleval.gates.without_leaks import metrics_without
from pytest_modeleval.leakage import check_leakage
from pytest_modeleval.sources.opening import Sources
from pytest_modeleval.sources.sharing import SharedWorkspace
from pytest_modeleval.sources.workspace import Workspace
from pytest_modeleval.spec.document import Document
from pytest_modeleval.spec.fleet import specs_in

if TYPE_CHECKING:
    from pytest_modeleval.policy.git import BaseRef
    from pytest_modeleval.policy.ref_spec import RefSpec
    from pytest_modeleval.policy.review import Review


@dataclass(frozen=True)
class Settings:
    """What the command line adds to a spec. A snapshot is put in `drafts`, and the caller writes it and the history."""

    update_baseline: bool = False
    base: "BaseRef | None" = None
    drafts: list[Draft] = field(default_factory=list)
    batching: Batching = field(default_factory=Batching)
    accept_loosened: bool = False
    history: HistoryFolder | None = None
    recorded_as: str | None = None

    def for_ref_spec(self, recorded_as: str) -> "Settings":
        """The base ref's version of a spec writes nothing, and has the history of the spec with that name."""
        return Settings(batching=self.batching, history=self.history, recorded_as=recorded_as)


def without_matrix(document: Document) -> list[Document]:
    specs = specs_in(document)
    if specs[0].matrix:
        raise document.error(
            ("matrix",),
            "a matrix makes several specs, but one result is expected here. Call `evaluate_matrix`, or run it as a "
            "spec file.",
        )
    return specs


def shared_workspace(plans: Sequence[Plan]) -> SharedWorkspace | None:
    return SharedWorkspace([plan.paths for plan in plans]) if len(plans) > 1 else None


def resolve_base(ref: str, folder: Path) -> "BaseRef":
    from pytest_modeleval.policy.git import BaseRef

    return BaseRef.resolve(ref, folder)


def broken_spec(name: str, error: Exception) -> SpecResult:
    return SpecResult(name, checks=[error_check("suite", SUITE, None, error)])


@contextmanager
def _interruptible_workspace(shared: SharedWorkspace | None = None) -> Iterator[Workspace]:
    workspace = shared or Workspace()
    with interruptible(workspace.interrupt), shared.turn() if shared else workspace:
        yield workspace


def run(plan: Plan, settings: Settings, shared: SharedWorkspace | None = None) -> SpecResult:
    """The result has a check for each of the plan's items, whatever goes wrong, and then any policy checks."""
    try:
        with progress(f"Evaluating {plan.document.name}"), _interruptible_workspace(shared) as workspace:
            return _run(replace(plan, batching=settings.batching), settings, workspace)
    except Exception as error:
        checks = [error_check(*item, error) for item in plan.items]
        return SpecResult(plan.document.name, checks=checks, matrix=plan.document.matrix)


def run_deleted(ref_spec: "RefSpec", name: str, settings: Settings) -> list[Check]:
    """The policy checks of a spec that only the base ref has."""
    from pytest_modeleval.policy.ref_files import RefFiles
    from pytest_modeleval.policy.review import judge_deleted

    assert settings.base is not None
    try:
        with _interruptible_workspace() as workspace:
            run_as_it_is = partial(run, settings=settings.for_ref_spec(name))
            return judge_deleted(RefFiles(settings.base, workspace), ref_spec, run_as_it_is, settings.accept_loosened)
    except Exception as error:
        return [error_check("policy", "spec", None, error)]


def _run(plan: Plan, settings: Settings, workspace: Workspace) -> SpecResult:
    spec = plan.spec
    result = SpecResult(
        plan.document.name, spec.task, has_baseline=spec.baseline is not None, confidence=spec.confidence
    )
    result.matrix = plan.document.matrix
    result.options = plan.meaningful_options
    history = History(settings.history, result, settings.recorded_as) if settings.history else None
    result.checks = [Check("suite", SUITE, "passed", "", plan.items[0].line)]
    sources = plan.sources(workspace)
    review = None
    if settings.base:
        from pytest_modeleval.policy.review import Review

        review = Review(settings.base, plan, workspace, result.notes)
    measurements = _measure(plan, sources, review, result)
    updating = bool(plan.snapshot and settings.update_baseline)
    if measurements is None:
        reason = NOT_JUDGED + result.checks[0].message
        result.checks += [Check("gate", gate.name, "error", reason, gate.line) for gate in plan.gates]
    else:
        stored = None if updating else _stored_baseline(plan, settings, review, history, measurements, result)
        is_starting = isinstance(stored, Window) and not stored.runs
        searchable = Searchable(plan, measurements)
        result.checks += judge_gates(plan, measurements, stored, updating or is_starting, partial(_search, searchable))
        if any(check.outcome == "failed" for check in result.checks):
            _explain(searchable, result)
    _add_leakage(plan, sources, measurements, result)
    if plan.task is None and all(check.outcome == "skipped" for check in result.checks[1:]):
        message = (
            "This spec checks nothing: it has no `task`, and no leakage check applies. Add a task or a training split."
        )
        fail_suite(result, plan.document.error((), message))
    result.inputs = list(sources.inputs.values())
    if review:
        run_as_it_is = partial(run, settings=settings.for_ref_spec(result.path))
        review.conclude(result, updating, run_as_it_is, settings.accept_loosened)
    if measurements:
        result.metrics = list(measurements.rows.values())
        if history:
            try:
                add_trends(result, history)
            except InputError as error:
                fail_suite(result, error)
        if updating:
            _update_snapshot(plan, settings, measurements, result)
    return result


def _search(searchable: Searchable, gate: GateResult) -> Suspects:
    # A run that passes does without these modules.
    from pytest_modeleval.explain.any_slice import suspect_slices

    return suspect_slices(searchable, gate)


def _explain(searchable: Searchable, result: SpecResult) -> None:
    """The verdict stands, whatever goes wrong here."""
    from pytest_modeleval.explain.explaining import explain

    try:
        explain(searchable, result)
    except Exception as error:
        result.notes.append(f"The failure has no explanation. {error_check('gate', '', None, error).message}")
        result.checks[0].details += error_check("gate", "", None, error).details


def _add_leakage(plan: Plan, sources: Sources, measurements: Measurements | None, result: SpecResult) -> None:
    leaks = check_leakage(plan, sources, measurements.inputs.split if measurements else None)
    if measurements and len(leaks.numbers):
        try:
            result.figures += filter(None, [metrics_without(leaks.numbers, plan, measurements, result)])
        except Exception as error:
            result.notes.append(
                f"The metrics without leaks are missing. {error_check('leakage', '', None, error).message}"
            )
    result.checks += leaks.checks
    result.figures += leaks.figures
    result.sheets += leaks.sheets


def fail_suite(result: SpecResult, error: Exception, line: int | None = None) -> None:
    """The first fault is the one to hear of."""
    if result.checks[0].outcome == "passed":
        result.checks[0] = error_check("suite", SUITE, line or result.checks[0].line, error)


def _measure(plan: Plan, sources: Sources, review: "Review | None", result: SpecResult) -> Measurements | None:
    """None without a task, or if the examples cannot be loaded."""
    measurements = None
    try:
        if plan.task is None:
            result.examples = len(sources.split(plan.evaluated))
        else:
            result.unit = plan.task.unit
            measurements = review.load(sources) if review else load(plan, sources, result.notes)
            result.examples = measurements.count
            if plan.searched_columns:
                searched_columns(plan, measurements.inputs)
            result.batches = measurements.batches
            suite.describe(result, plan, measurements, suite.measure_suite(plan, measurements))
            if plan.spec.inspect:
                from pytest_modeleval.inspection import sheets

                result.sheets += sheets(plan, measurements)
        result.checks[0].message = f"Evaluated {counted(result.examples, result.unit)}."
    except Exception as error:
        fail_suite(result, error)
    return measurements


def _stored_baseline(
    plan: Plan,
    settings: Settings,
    review: "Review | None",
    history: History | None,
    measurements: Measurements,
    result: SpecResult,
) -> StoredBaseline:
    """It also gives every value measured so far its baseline."""
    stored: Snapshot | Window
    try:
        if name := plan.snapshot:
            current = take_snapshot(plan, measurements)
            stored = review.snapshot(name, current) if review else read_snapshot(name, plan.document.folder, current)
        elif not plan.history:
            return None
        elif history:
            stored = history.window(plan.history, may_start=settings.update_baseline)
            result.notes.append(
                f"The baseline is the history's last {counted(stored.runs, 'passing run')}."
                if stored.runs
                else "This run starts the history."
            )
        else:
            raise plan.document.error(
                ("baseline", "history"), "`history` needs a folder. Add --model-eval-history=DIR."
            )
    except Exception as error:
        fail_suite(result, error, plan.document.line(("baseline",)))
        return error
    give_baselines(measurements.rows.values(), stored.values)
    return stored


def _update_snapshot(plan: Plan, settings: Settings, measurements: Measurements, result: SpecResult) -> None:
    if result.outcome in ("failed", "error"):
        result.notes.append(f"{plan.snapshot} was not written, since a check does not hold.")
        return
    try:
        current = take_snapshot(plan, measurements, whole=True)
        draft = Draft.of(current, str(plan.snapshot), plan.document.folder)
        raise_if_interrupted()
        settings.drafts.append(draft)
    except Exception as error:
        fail_suite(result, error, plan.document.line(("baseline",)))
