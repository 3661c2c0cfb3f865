"""One spec against the base ref: the baseline that it had there, and a `policy` check for each way it asks less."""

from collections.abc import Collection, Iterator
from contextlib import suppress
from dataclasses import replace
from functools import cached_property

import numpy as np

from pytest_modeleval.core.errors import InputError, counted, listed, shown
from pytest_modeleval.core.guard import error_check
from pytest_modeleval.core.results import Check, SpecResult
from pytest_modeleval.engine.loading import load
from pytest_modeleval.engine.measurements import Measurements
from pytest_modeleval.engine.plan import Plan
from pytest_modeleval.engine.queries import Query, digests_in_order
from pytest_modeleval.explain.columns import Searchable
from pytest_modeleval.gates.snapshot import Snapshot, fingerprints_of, read_snapshot, take_snapshot
from pytest_modeleval.policy.git import BaseRef
from pytest_modeleval.policy.loosening import (
    baseline_gates,
    diluted_gates,
    item_names,
    loosenings,
    same_baseline,
    same_dataset,
)
from pytest_modeleval.policy.ref_checks import (
    RefChecks,
    Run,
    baseline_paths,
    candidate_paths,
    needed_easing,
    with_origin,
)
from pytest_modeleval.policy.ref_files import RefFiles
from pytest_modeleval.policy.ref_spec import RefSpec, earlier_version
from pytest_modeleval.sources.opening import Sources
from pytest_modeleval.sources.text import read_text
from pytest_modeleval.sources.workspace import Workspace
from pytest_modeleval.spec.model import Predictions
from pytest_modeleval.spec.section import names_in
from pytest_modeleval.spec.source import Source
from pytest_modeleval.tasks.inputs import Inputs


def judge_deleted(files: RefFiles, ref_spec: RefSpec, run: Run, is_accepted: bool) -> list[Check]:
    """Today's model by a spec that only the ref has."""
    checks = _lost_metrics(ref_spec, files.base, is_accepted)
    if old := ref_spec.plan:
        checks += RefChecks(old, old, files, run).checks(item_names(old, "gate", "leakage"), is_accepted)
    return [replace(check, message=files.relabelled(check.message)) for check in checks]


def _lost_metrics(ref_spec: RefSpec, base: BaseRef, is_accepted: bool) -> list[Check]:
    faults = [Check("gate", name, "error", "There is no such metric now.") for name in ref_spec.lost_metrics]
    return [needed_easing(fault, base.name, is_accepted) for fault in faults]


class Review:
    def __init__(self, base: BaseRef, plan: Plan, workspace: Workspace, notes: list[str]) -> None:
        self._base = base
        self._plan = plan
        self._folder = plan.document.folder
        self._workspace = workspace
        self._notes = notes
        self._files = RefFiles(base, workspace)
        self._checks: list[Check] = []
        self._eased: set[str] = set()
        self._has_new_examples = False
        self._no_baseline: str | None = None
        self._loaded: Inputs | None = None

    def _warn(self, name: str, message: str, *location: str, eases: Collection[str] = ()) -> None:
        self._checks.append(Check("policy", name, "warned", message, self._plan.document.line(location)))
        self._eased.update(eases)

    def _warn_of_data(self, change: str, used: str = "") -> None:
        """The first cause is the one to hear of."""
        if not self._has_new_examples:
            self._has_new_examples = True
            eases = item_names(self._old, "gate", "leakage") if self._old else ()
            message = f"The evaluated data changed since {self._base.name}: {change}.{used}"
            self._warn("data", message, "dataset", eases=eases)

    def _warn_of_baseline(self, message: str) -> None:
        self._warn("baseline", message, "baseline", eases=baseline_gates(self._old) if self._old else ())

    def _warn_of_new(self, name: str) -> None:
        message = f"The baseline {name} is not in {self._base.name}, so the branch's was used."
        self._warn("baseline", message, "baseline")

    @cached_property
    def _ref_spec(self) -> RefSpec:
        document = self._plan.document
        base = self._base
        if not document.lines:
            return RefSpec(self._plan)  # It was built in Python, so only its files can be compared.
        if base.name_of(document.file) is None:
            self._warn("spec", f"This spec is outside the repository, so it was not compared with {base.name}.")
            return RefSpec()
        ref_spec = earlier_version(base, document)
        if ref_spec.refusal:
            extent = "all of " if ref_spec.plan else ""
            self._warn("spec", f"This spec could not be compared with {extent}its earlier version. {ref_spec.refusal}")
        return ref_spec

    @property
    def _old(self) -> Plan | None:
        """The spec at the ref, if there was one."""
        return self._ref_spec.plan

    @property
    def _rewritten(self) -> Plan | None:
        """The same, if it is a file that may differ from the branch's."""
        return None if self._old is self._plan else self._old

    @property
    def _baseline_replaced(self) -> bool:
        """Then the ref's files are another baseline's, and `loosenings` tells of it."""
        old = self._rewritten
        return bool(old and old.spec.baseline and not same_baseline(old, self._plan))

    @property
    def _old_split(self) -> Source | None:
        """The evaluated split as the ref has it, if any of its files has changed."""
        split = self._plan.spec.dataset.splits[self._plan.evaluated]
        copies = {path: self._files.copy_if_changed(path, self._folder) for path in split.paths}
        return split.relocated(lambda path: copies[path] or path) if any(copies.values()) else None

    def load(self, sources: Sources) -> Measurements:
        """The examples, with the ref's baseline predictions if the evaluated data are still the ref's."""
        measurements = self._load(sources)
        self._loaded = measurements.inputs
        return measurements

    def _load(self, sources: Sources) -> Measurements:
        plan = self._plan
        old_baseline = self._earlier_baseline()
        if old_baseline is None:
            measurements = load(plan, sources, self._notes)
            if self._old_split:
                self._check_data(None, measurements)
            return measurements
        if not self._old_split or self._check_data(old_baseline, self._examples(plan, plan.models[0])):
            plan = replace(plan, models=[plan.models[0], old_baseline])
            self._notes.append(f"The baseline's file has changed, so it was read as it is in {self._base.name}.")
        return load(plan, sources, self._notes)

    def _earlier_baseline(self) -> Predictions | None:
        plan = self._plan
        if len(plan.models) < 2 or self._baseline_replaced:
            return None
        if not plan.models[1].has_origin and not (self._rewritten and self._rewritten.spec.baseline):
            return None  # The ref's split need not have had these columns.
        baseline = with_origin(plan.models[1], plan.spec.dataset.splits[plan.evaluated])
        copies = {path: self._files.copy_if_changed(path, self._folder) for path in baseline.paths}
        for path in (path for path, copy in copies.items() if not copy):
            if (name := self._files.name(path, self._folder)) and self._base.differs(name):
                self._warn_of_new(name)
        return baseline.relocated(lambda path: copies[path] or path) if any(copies.values()) else None

    def _check_data(self, old_baseline: Predictions | None, now: Measurements) -> bool:
        """Whether the examples are the ref's, as they may be in a changed file that holds the predictions too."""
        plan = self._plan
        dataset = plan.spec.dataset
        used = " The branch's own baseline was used." if plan.spec.baseline else ""
        split = self._old_split
        old_dataset = dataset.model_copy(update={"splits": dataset.splits | {plan.evaluated: split}})
        old_plan = replace(plan, spec=plan.spec.model_copy(update={"dataset": old_dataset}))
        try:
            then = self._examples(old_plan, old_baseline or plan.models[0])
        except InputError:
            self._warn_of_data("the earlier examples do not fit this spec and its predictions", used)
            return False
        if change := self._data_change(then, now):
            self._warn_of_data(change, used)
            return False
        in_order = Query(digests_in_order)
        model = then.inputs.models[0]
        # A forecast is matched by its id before the data are cut into partitions.
        link = model.table.id_column if plan.has_series else then.task.link_column(then.inputs, model)
        by_position = old_baseline and not link
        if by_position and not np.array_equal(then.get(in_order).whole, now.get(in_order).whole):
            self._no_baseline = "The rows are in another order, and the baseline matches by position."
            self._warn_of_baseline(self._no_baseline + used)
            return False
        return True

    def _data_change(self, then: Measurements, now: Measurements) -> str | None:
        plan = self._plan
        if then.count != now.count:
            return f"{counted(then.count, 'example')} then, {now.count:,} now"
        if change := take_snapshot(plan, then).difference_from(take_snapshot(plan, now)):
            return change
        old = self._old or plan
        columns = [column for gate in old.gates for column in gate.view.columns]
        compared = [
            (names_in(old.spec.dataset.group, columns), then.fingerprint, now.fingerprint),
            (old.value_columns, then.values_fingerprint, now.values_fingerprint),
        ]
        if any(gate.spec.searches_slices for gate in old.gates):
            with suppress(InputError):
                searched = Searchable(old, then)
                columns = [feature.column for feature in searched.features]
                today = now.aside(now.inputs.split.named(columns))
                compared.append((columns, searched.measurements.fingerprint, today.fingerprint))
        for names, before, after in compared:
            current = fingerprints_of(names, after)
            for column, fingerprint in fingerprints_of(names, before).items():
                if current.get(column) != fingerprint:
                    return f"the column {shown(column)} has other values, or is gone"
        return None

    def _examples(self, plan: Plan, model: Predictions) -> Measurements:
        sources = plan.sources(self._workspace)
        return load(replace(plan, models=[model]), sources, [])

    def snapshot(self, path: str, current: Snapshot) -> Snapshot:
        """The ref's snapshot, or with a warning the branch's."""
        base = self._base
        folder = self._folder
        name = self._files.name(path, folder)
        if name is None or self._baseline_replaced:
            return read_snapshot(path, folder, current)
        if name not in (tracked := base.files(name)) and len(tracked) != 1:
            snapshot = read_snapshot(path, folder, current)
            self._warn_of_new(name)
            return snapshot
        try:
            then = Snapshot.parse(read_text(self._files.copy(name), f"{base.name}:{name}"), f"{base.name}:{name}")
        except InputError:
            snapshot = read_snapshot(path, folder, current)
            self._warn_of_baseline(f"The snapshot {name} cannot be read in {base.name}, so the branch's was used.")
            return snapshot
        if change := then.difference_from(current):
            snapshot = read_snapshot(path, folder, current)
            self._warn_of_data(change, " The branch's own snapshot was used.")
            return snapshot
        self._notes.append(f"The baseline is the snapshot {path} as it is in {base.name}.")
        with suppress(InputError):
            # A gate that the branch adds may need values that the ref never measured.
            return replace(then, values=read_snapshot(path, folder, current).values | then.values)
        return then

    def conclude(self, result: SpecResult, updating: bool, run: Run, is_accepted: bool) -> None:
        """Add the policy checks. `run` evaluates the ref's spec, which it need do only if something was eased."""
        try:
            if updating:
                self._warn_of_update()
            if old := self._old:
                self._find_easing(old, result)
                same_examples = not self._has_new_examples and (old is self._plan or same_dataset(old, self._plan))
                ref_checks = RefChecks(old, self._plan, self._files, run, same_examples, self._no_baseline)
                self._checks += ref_checks.checks(self._eased, is_accepted)
                self._checks += (needed_easing(own, self._base.name, is_accepted) for own in self._listed_changes(old))
            self._checks += _lost_metrics(self._ref_spec, self._base, is_accepted)
        except Exception as error:
            self._checks.append(error_check("policy", "spec", None, error))
        result.checks += self._checks
        result.notes[:] = map(self._files.relabelled, result.notes)
        for check in result.checks:
            check.message = self._files.relabelled(check.message)
        for file in result.inputs:
            file.path = self._files.relabelled(file.path)

    def _listed_changes(self, old: Plan) -> Iterator[Check]:
        """The ref's gates that rest on a changed file which a table lists. Those are read only as they are now."""
        inputs = self._loaded
        if not (inputs and self._plan.task and (files := self._plan.task.listed_files(inputs))):
            return
        of_baseline = [file for runs in inputs.runs[1:] for run in runs for file in files[1 + run]]
        of_truth, of_both = (self._base.changed_among(own) for own in (files[0], files[0] + of_baseline))
        for gate in old.gates:
            if gate.spec.severity == "fail" and (changed := of_both if gate.uses_baseline else of_truth):
                yield Check("gate", gate.name, "error", f"It rests on files that have changed: {listed(changed)}.")

    def _warn_of_update(self) -> None:
        if self._old and self._files.tracks(self._old.snapshot, self._old.document.folder):
            self._warn_of_baseline(f"The snapshot is being updated, in place of that of {self._base.name}.")
        else:
            self._warn_of_new(str(self._plan.snapshot))

    def _find_easing(self, old: Plan, result: SpecResult) -> None:
        plan = self._plan
        ref = self._base.name
        if self._rewritten:
            skipped = [check.name for check in result.checks if check.outcome == "skipped"]
            for name, how, line, items in loosenings(old, plan, skipped):
                self._checks.append(Check("policy", name, "warned", f"{how} (since {ref}).", line))
                self._eased.update(items)
            self._eased.update(diluted_gates(old, plan))
        if plan.task is None and self._old_split:
            self._warn_of_data("its file differs")
        split = old.spec.dataset.splits[old.evaluated]
        for path in split.paths:
            if pointer := self._changed_pointer(path, old):
                self._warn_of_data(f"it is behind {pointer}, which has changed")
        history = [old.spec.dataset.splits[name] for name in old.training if old.has_series and old.gates]
        for path in (path for source in history for path in source.paths):
            if self._changed_pointer(path, old) or self._files.copy_if_changed(path, old.document.folder):
                message = f"The history {path}, which scales the errors, has changed since {ref}."
                self._warn("history", message, "dataset", eases=item_names(old, "gate"))
        for path in baseline_paths(old) if baseline_gates(old) else ():
            if pointer := self._changed_pointer(path, old):
                self._warn_of_baseline(f"The baseline is behind {pointer}, which has changed since {ref}.")

    def _changed_pointer(self, path: str | None, old: Plan) -> str | None:
        """A file that also holds the candidate's outputs changes with every model."""
        return None if path in candidate_paths(old) else self._files.changed_pointer(path, old.document.folder)
