"""Judging today's model by the base ref's spec, to learn whether it needed what the change eased."""

from collections.abc import Callable, Collection
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TypeVar

from pytest_modeleval.core.errors import InputError
from pytest_modeleval.core.guard import NOT_JUDGED, distinct_faults, error_check
from pytest_modeleval.core.results import Check, SpecResult
from pytest_modeleval.engine.plan import Plan
from pytest_modeleval.policy import item_name
from pytest_modeleval.policy.loosening import same_candidate, source_identity
from pytest_modeleval.policy.ref_files import RefFiles
from pytest_modeleval.sources.paths import files_of, resolved, url_in
from pytest_modeleval.spec.model import Explain, Predictions
from pytest_modeleval.spec.source import MainSource, Source

Run = Callable[[Plan], SpecResult]
AnySource = TypeVar("AnySource", bound=Source)
_ACCEPT = (
    "Restore it, or accept the change with --model-eval-accept-loosened (in the action, the label "
    "`model-eval: accepted`)."
)


def needed_easing(fault: Check, ref: str, is_accepted: bool) -> Check:
    """The policy check for one of the ref's that does not hold."""
    name = item_name(fault.kind, fault.name)
    how = "the model fails" if fault.outcome == "failed" else "can no longer be judged"
    advice = "That was accepted." if is_accepted else _ACCEPT
    reason = fault.message.removeprefix(NOT_JUDGED)
    message = f"This change eased or removed {name} of {ref}, which {how}. {advice}\n{reason}"
    return Check("policy", f"{ref}:{name}", "warned" if is_accepted else "failed", message, details=fault.details)


def with_origin(model: Predictions, split: Source) -> Predictions:
    """A model whose columns are in a split, with that split as its source."""
    if model.has_origin:
        return model
    return model.model_copy(update={key: getattr(split, key) for key in type(split).model_fields})


def candidate_paths(plan: Plan) -> list[str]:
    return with_origin(plan.models[0], plan.spec.dataset.splits[plan.evaluated]).paths


def baseline_paths(plan: Plan) -> list[str]:
    return [plan.snapshot] if plan.snapshot else [path for model in plan.models[1:] for path in model.paths]


@dataclass(frozen=True)
class RefChecks:
    """The bar is the ref's: its gates, settings, examples and baseline. The model and what it learned from are today's.

    With `same_examples`, the branch's evaluated split serves, since a live model may need its new columns.
    `no_baseline` says why the ref's baseline cannot be used.
    """

    old: Plan
    new: Plan
    files: RefFiles
    run: Run
    same_examples: bool = False
    no_baseline: str | None = None

    def checks(self, eased: Collection[str], is_accepted: bool) -> list[Check]:
        """A policy check for each of the `eased` items that does not hold."""
        ref = self.files.base.name
        old = self.old
        faults = self._faults(eased, self.new if self.new.task else old)
        refused = self._refused([check for check in faults if check.outcome == "error"])
        if self._has_other_candidate():
            failed = {check.name for check in faults if check.outcome == "failed"}
            for check in self._faults({gate.name for gate in old.gates} - failed, old):
                if check.outcome == "failed":
                    faults.append(replace(check, message=f"With the `predictions` of {ref}, {check.message}"))
        checks = []
        for check in distinct_faults(faults):
            name = item_name(check.kind, check.name)
            if check.outcome == "error" and name in refused:
                message = f"{name} cannot be judged on {ref}'s own files, so the model was not held to it."
                checks.append(Check("policy", f"{ref}:{name}", "warned", f"{message}\n{check.message}"))
            else:
                checks.append(needed_easing(check, ref, is_accepted))
        return checks

    def _has_other_candidate(self) -> bool:
        """Whether `predictions` was repointed, and what it used to name may be the real model."""
        if not self.old.gates or not self.new.task or self.old is self.new or same_candidate(self.old, self.new):
            return False
        paths = candidate_paths(self.old)
        folder = self.old.document.folder
        return not paths or any(
            not self.files.tracks(path, folder) or self.files.copy_if_changed(path, folder) for path in paths
        )

    def _faults(self, names: Collection[str], candidate_of: Plan) -> list[Check]:
        plan = _narrowed(self.old, names)
        if plan.has_series and plan.gates and plan.leakage:
            # The gates are held to the ref's history, and leakage is sought in today's.
            gated = {gate.name for gate in plan.gates} & set(names)
            return self._faults(gated, candidate_of) + self._faults(set(names) - gated, candidate_of)
        blocking = {gate.name for gate in plan.gates if gate.spec.severity == "fail"}
        blocking |= {item_name("leakage", entry.name) for entry in plan.leakage if entry.check.severity == "fail"}
        if not (blocking := blocking & set(names)):
            return []
        try:
            checks = self.run(self._on_todays_model(plan, candidate_of)).checks
        except InputError as error:
            checks = [error_check(*item, error) for item in plan.items]
        return [c for c in checks if c.outcome in ("failed", "error") and item_name(c.kind, c.name) in blocking]

    def _on_todays_model(self, plan: Plan, candidate_of: Plan) -> Plan:
        if self.no_baseline and plan.spec.baseline:
            raise InputError(self.no_baseline)
        written = plan.spec.dataset.splits[plan.evaluated]
        split = self._found(written) if self.same_examples else self._earlier(written)
        candidate = candidate_of.models[0]
        if not self.same_examples:
            holder = candidate_of.spec.dataset.splits[candidate_of.evaluated]
            candidate = with_origin(candidate, holder.model_copy(update={"where": written.where}))
        if candidate_of is self.old:
            candidate = self._found(candidate)
        training = self._training() if plan.leakage else {}
        if plan.has_constant and not plan.leakage:
            training = {name: self._present(plan.spec.dataset.splits[name]) for name in plan.training}
        if plan.has_series and not plan.leakage:
            training = {name: self._earlier(plan.spec.dataset.splits[name]) for name in plan.training}
        return self._with_sources(plan, training, split, candidate)

    def _training(self) -> dict[str, MainSource]:
        """The ref's training splits and those that the branch adds, which stand in for any that are gone."""
        old = self.old
        new = self.new
        if old is new:  # Its sources may be arrays, which have no identity.
            return {name: self._present(old.spec.dataset.splits[name]) for name in old.training}
        before = {name: source_identity(old.spec.dataset.splits[name], old) for name in old.training}
        after = {name: source_identity(new.spec.dataset.splits[name], new) for name in new.training}
        added = [name for name, identity in after.items() if identity not in before.values()]
        splits = {f"{name} (new)": new.spec.dataset.splits[name] for name in added}
        for name in old.training:
            source = old.spec.dataset.splits[name]
            if not added or _exists(source.path, old.document.folder):
                splits[name] = self._present(source)
        return splits

    def _present(self, source: AnySource) -> AnySource:
        return self._found(source) if _exists(source.path, self.old.document.folder) else self._earlier(source)

    def _with_sources(self, plan: Plan, training: dict[str, MainSource], split: Source, candidate: Predictions) -> Plan:
        spec = plan.spec
        dataset = spec.dataset.model_copy(update={"splits": training | {plan.evaluated: split}})
        spec = spec.model_copy(update={"dataset": dataset})
        models = [candidate]
        if spec.baseline and plan.snapshot:
            baseline = spec.baseline.model_copy(update={"snapshot": self._earlier_path(plan.snapshot)})
            spec = spec.model_copy(update={"baseline": baseline})
        elif spec.baseline and spec.baseline.has_outputs:
            models.append(self._earlier(with_origin(plan.models[1], plan.spec.dataset.splits[plan.evaluated])))
        document = replace(plan.document, folder=self.new.document.folder)
        return replace(plan, document=document, spec=spec, training=list(training), models=models)

    def _refused(self, errors: list[Check]) -> set[str]:
        """The items that are errors on the ref's own files too, as when an upgrade has brought a stricter rule."""
        old = self.old
        splits = old.spec.dataset.splits
        sources = {"leakage": [splits[name] for name in (old.evaluated, *old.training)]}
        sources["gate"] = [splits[old.evaluated], *(with_origin(model, splits[old.evaluated]) for model in old.models)]
        if old.snapshot:
            sources["gate"].append(MainSource.model_construct(path=old.snapshot))
        # Of an untracked file or a history, nobody can say that it was the same in the ref.
        if old.history:
            del sources["gate"]
        kinds = [kind for kind in sources if all(map(self._is_tracked, sources[kind]))]
        if not (names := {item_name(check.kind, check.name) for check in errors if check.kind in kinds}):
            return set()
        plan = _narrowed(old, names)
        needs_training = plan.leakage or plan.has_constant or plan.has_series
        training = {name: self._earlier(splits[name]) for name in old.training if needs_training}
        result = self.run(
            self._with_sources(plan, training, self._earlier(splits[old.evaluated]), self._earlier(old.models[0]))
        )
        return names & {item_name(check.kind, check.name) for check in result.checks if check.outcome == "error"}

    def _is_tracked(self, source: Source) -> bool:
        return bool(source.paths) and all(self.files.tracks(path, self.old.document.folder) for path in source.paths)

    def _earlier(self, source: AnySource) -> AnySource:
        return source.relocated(self._earlier_path)

    def _earlier_path(self, path: str) -> str:
        folder = self.old.document.folder
        if path not in candidate_paths(self.old) and (pointer := self.files.changed_pointer(path, folder)):
            return self.files.copy_from_behind(pointer, path, folder)
        return self.files.copy_if_changed(path, folder) or self._found_path(path)

    def _found(self, source: AnySource) -> AnySource:
        return source.relocated(self._found_path)

    def _found_path(self, path: str) -> str:
        """A path of the ref's, from the branch's folder. A file that is not where it was has moved with the spec."""
        folder = self.old.document.folder
        has_moved = folder.resolve() != self.new.document.folder.resolve()
        return str(resolved(path, folder)) if has_moved and _exists(path, folder) and not url_in(path) else path


def _exists(path: str | None, folder: Path) -> bool:
    with suppress(InputError):
        return bool(path is None or url_in(path) or files_of(path, folder))
    return False


def _narrowed(plan: Plan, names: Collection[str]) -> Plan:
    """With only what those items need. `significant` gates stay together, since they share a budget of false alarms."""
    significant = {gate.name for gate in plan.gates if gate.spec.fail_when == "significant"}
    gated = {*names, *significant} if significant & set(names) else names
    gates = [gate for gate in plan.gates if gate.name in gated]
    leakage = [check for check in plan.leakage if item_name("leakage", check.name) in names]
    baseline = plan.spec.baseline if any(gate.uses_baseline for gate in gates) else None
    explain = Explain.model_construct(enabled=False, columns=plan.searched_columns)
    spec = plan.spec.model_copy(update={"baseline": baseline, "slices": [], "inspect": [], "explain": explain})
    return replace(plan, spec=spec, metrics=[], gates=gates, leakage=leakage)
