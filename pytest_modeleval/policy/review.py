"""One spec against the base ref: the baseline that it had there, and a `policy` check for each way it asks less."""

import os
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from pathlib import Path

import numpy as np

from pytest_modeleval.core.errors import InputError, counted
from pytest_modeleval.core.guard import error_check
from pytest_modeleval.core.results import Check, SpecResult
from pytest_modeleval.engine.loading import load
from pytest_modeleval.engine.measurements import Measurements
from pytest_modeleval.engine.plan import Plan, make_plan
from pytest_modeleval.engine.queries import Query, digests_in_order
from pytest_modeleval.gates.snapshot import Snapshot, read_snapshot, take_snapshot
from pytest_modeleval.policy.git import BaseRef
from pytest_modeleval.policy.loosening import loosenings, same_baseline
from pytest_modeleval.sources.opening import Sources
from pytest_modeleval.sources.paths import files_of, resolved
from pytest_modeleval.sources.text import read_text
from pytest_modeleval.sources.workspace import Workspace
from pytest_modeleval.spec.document import parse_document
from pytest_modeleval.spec.model import Predictions, Source


def deleted_specs(base: BaseRef, root: Path) -> Iterator[SpecResult]:
    """A result for each spec of the ref that is gone. Paths are from `root`."""
    for name in base.specs:
        if not (base.root / name).is_file():
            moved = next((new for new, old in base.renamed_specs.items() if old == name), None)
            how = f"renamed to {moved}. Check that it still runs" if moved else "deleted or renamed. Nothing runs it"
            check = Check("policy", "spec", "warned", f"Since {base.name}, the spec {name} was {how}.")
            yield SpecResult(Path(os.path.relpath(base.root / name, root.resolve())).as_posix(), checks=[check])


class Review:
    def __init__(self, base: BaseRef, plan: Plan, workspace: Workspace, notes: list[str]) -> None:
        self._base = base
        self._plan = plan
        self._workspace = workspace
        self._notes = notes
        self._checks: list[Check] = []
        self._copies: list[Path] = []

    def _warn(self, name: str, message: str, *location: str) -> None:
        self._checks.append(Check("policy", name, "warned", message, self._plan.document.line(location)))

    @cached_property
    def _old(self) -> Plan | None:
        """The spec at the ref, if there was one."""
        document = self._plan.document
        base = self._base
        if not document.lines:
            return None  # It was built in Python.
        if (name := base.name_of(document.folder / Path(document.name).name)) is None:
            self._warn("spec", f"This spec is outside the repository, so it was not compared with {base.name}.")
            return None
        name = base.renamed_specs.get(name, name)
        if (content := base.read(name)) is None:
            return None
        try:
            return make_plan(parse_document(content, f"{base.name}:{name}", (base.root / name).parent))
        except InputError as error:
            self._warn("spec", f"This spec could not be compared with its earlier version. {error}")
            return None

    @property
    def _baseline_replaced(self) -> bool:
        """Then the ref's files are another baseline's, and `loosenings` tells of it."""
        return bool(self._old and self._old.spec.baseline and not same_baseline(self._old, self._plan))

    def _name(self, path: str | None) -> str | None:
        return self._base.name_of(resolved(path, self._plan.document.folder)) if path else None

    def _copy(self, name: str) -> Path:
        self._copies.append(self._workspace.scratch_file())
        return self._base.extract(name, self._copies[-1])

    def _earlier(self, source: Source) -> str | None:
        """The path of a copy of the source as it was at the ref, if it was there and has changed."""
        if not (name := self._name(source.path)) or not (tracked := self._base.files(name)):
            return None
        with suppress(InputError):
            present = files_of(str(source.path), self._plan.document.folder)
            untracked = {self._base.name_of(file.resolve()) for file in present} - set(tracked.values())
            if not untracked and not self._base.differs(name):
                return None
        return str(self._copy(name))

    def load(self, sources: Sources) -> Measurements:
        """The examples, with the ref's baseline predictions if the evaluated data are still the ref's."""
        plan = self._plan
        old_baseline = self._earlier_baseline()
        # A snapshot's own fingerprint tells whether the data changed.
        old_split = None if plan.snapshot else self._earlier(plan.spec.dataset.splits[plan.evaluated])
        if old_baseline is None:
            measurements = load(plan, sources, self._notes)
            if old_split:
                self._check_data(old_split, None, measurements)
            return measurements
        if not old_split or self._check_data(old_split, old_baseline, self._examples(plan, plan.models[0])):
            plan = replace(plan, models=[plan.models[0], old_baseline])
            self._notes.append(f"The baseline's file has changed, so it was read as it is in {self._base.name}.")
        return load(plan, sources, self._notes)

    def _check_data(self, old_split: str, old_baseline: Predictions | None, now: Measurements) -> bool:
        """Whether the examples are the ref's. If not, that is a warning."""
        if change := self._data_change(old_split, old_baseline, now):
            used = " The branch's own baseline was used." if len(self._plan.models) > 1 else ""
            self._warn("data", f"The evaluated data changed since {self._base.name}: {change}.{used}", "dataset")
        return not change

    def _earlier_baseline(self) -> Predictions | None:
        plan = self._plan
        if len(plan.models) < 2 or self._baseline_replaced:
            return None
        baseline = plan.models[1]
        source = baseline if baseline.has_origin else plan.spec.dataset.splits[plan.evaluated]
        if not baseline.has_origin and not (self._old and self._old.spec.baseline):
            return None  # The ref's split need not have had these columns.
        if path := self._earlier(source):
            return baseline.model_copy(
                update={key: getattr(source, key) for key in Source.model_fields} | {"path": path}
            )
        if (name := self._name(source.path)) and self._base.differs(name):
            self._warn_of_new(name)
        return None

    def _warn_of_new(self, name: str) -> None:
        self._warn(
            "baseline", f"The baseline {name} is not in {self._base.name}, so the branch's was used.", "baseline"
        )

    def _data_change(self, old_split: str, old_baseline: Predictions | None, now: Measurements) -> str | None:
        """A split's file may change while its examples do not, above all when it holds the predictions too."""
        plan = self._plan
        dataset = self._plan.spec.dataset
        split = dataset.splits[plan.evaluated].model_copy(update={"path": old_split})
        old_dataset = dataset.model_copy(update={"splits": dataset.splits | {plan.evaluated: split}})
        old_plan = replace(plan, spec=plan.spec.model_copy(update={"dataset": old_dataset}))
        try:
            then = self._examples(old_plan, old_baseline or plan.models[0])
        except InputError:
            return "the earlier examples do not fit this spec and its predictions"
        if then.count != now.count:
            return f"{counted(then.count, 'example')} then, {now.count:,} now"
        if change := take_snapshot(plan, then).difference_from(take_snapshot(plan, now)):
            return change
        in_order = Query(digests_in_order)
        by_position = old_baseline and not then.task.link_column(then.inputs, then.inputs.models[0])
        if by_position and not np.array_equal(then.get(in_order).whole, now.get(in_order).whole):
            return "the rows are in another order, and the baseline matches by position"
        return None

    def _examples(self, plan: Plan, model: Predictions) -> Measurements:
        sources = Sources(plan.spec.dataset, plan.document.folder, self._workspace, plan.headers)
        return load(replace(plan, models=[model]), sources, [])

    def snapshot(self, path: str, current: Snapshot) -> Snapshot:
        """The ref's snapshot, or with a warning the branch's."""
        base = self._base
        folder = self._plan.document.folder
        name = self._name(path)
        if name is None or self._baseline_replaced:
            return read_snapshot(path, folder, current)
        if name not in (tracked := base.files(name)) and len(tracked) != 1:
            snapshot = read_snapshot(path, folder, current)
            self._warn_of_new(name)
            return snapshot
        try:
            then = Snapshot.parse(read_text(self._copy(name), f"{base.name}:{name}"), f"{base.name}:{name}")
            change = then.difference_from(current)
            reason = change and f"The evaluated data changed since {base.name}: {change}"
        except InputError:
            reason = f"The snapshot {name} cannot be read in {base.name}"
        if reason:
            snapshot = read_snapshot(path, folder, current)
            self._warn("data", f"{reason}. The branch's own snapshot was used.", "baseline")
            return snapshot
        self._notes.append(f"The baseline is the snapshot {path} as it is in {base.name}.")
        with suppress(InputError):
            # A gate that the branch adds may need values that the ref never measured.
            return replace(then, values=read_snapshot(path, folder, current).values | then.values)
        return then

    def conclude(self, result: SpecResult, updating: bool) -> None:
        """Add the policy checks, and name the ref in place of the folders that its files were copied to."""
        try:
            if self._old:
                skipped = [check.name for check in result.checks if check.outcome == "skipped"]
                for name, how, line in loosenings(self._old, self._plan, skipped):
                    result.checks.append(Check("policy", name, "warned", f"{how} (since {self._base.name}).", line))
            if updating and self._plan.snapshot:
                message = f"The snapshot is being updated, so nothing was held against that of {self._base.name}."
                self._warn("baseline", message, "baseline")
        except Exception as error:
            self._checks.append(error_check("policy", "spec", None, error))
        result.checks += self._checks
        for copy in self._copies:
            scratch = f"{(copy / 'tree').as_posix()}/"
            label = f"{self._base.name}:"
            result.notes[:] = [note.replace(scratch, label) for note in result.notes]
            for check in result.checks:
                check.message = check.message.replace(scratch, label)
            for file in result.inputs:
                file.path = file.path.replace(scratch, label)
