"""The items and the specs that the base ref has and the branch lacks."""

import os
from collections.abc import Collection, Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import pytest

from pytest_modeleval.core.errors import InputError
from pytest_modeleval.core.files import SPEC_SUFFIXES, relative_name
from pytest_modeleval.core.results import Check, SpecResult, matrix_label, matrix_suffix
from pytest_modeleval.pipeline.running import run_deleted
from pytest_modeleval.plugin.items import POLICY, PolicyItem, SpecFile, SpecItem, SpecNode
from pytest_modeleval.plugin.sender import ResultSender, SpecEvaluation
from pytest_modeleval.policy.git import BaseRef
from pytest_modeleval.policy.ref_spec import RefSpec, dropped_specs, earlier_version, read_ref_specs
from pytest_modeleval.report.terminal import printable


class RemovedItem(SpecItem):
    """It is there for `-k` and `-m` to choose, which selects its spec's policy item."""

    def runtest(self) -> None:
        raise NotImplementedError("It leaves the session once the items are selected.")


class DeletedSpec(SpecNode):
    def __init__(self, *, ref_spec: RefSpec, warning: SpecResult, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.spec_path = warning.path
        self.planned = []
        self.policy_item = PolicyItem.from_parent(self, planned=POLICY)
        self._ref_spec = ref_spec
        self._warning = warning

    def setup(self) -> None:
        if self.evaluation is None and not self.config.getoption("setuponly", False):
            self._warning.checks += run_deleted(self._ref_spec, self.spec_path, self._sender.settings)
            self.evaluation = SpecEvaluation(self._warning)


def removed_items(session: pytest.Session, sender: ResultSender, specs: Collection[SpecNode]) -> list[pytest.Item]:
    """Of the collected `specs`, and of the deleted ones that this run's paths would have led to."""
    base = sender.settings.base
    assert base is not None
    root = session.config.rootpath
    arguments = [(session.config.invocation_params.dir / argument).resolve() for argument in session.config.args]
    files = {file.spec_path: file for spec in specs if (file := spec.getparent(SpecFile))}
    items: list[pytest.Item] = []
    gone: list[tuple[RefSpec, SpecResult]] = []
    try:
        for spec in specs:
            if spec.plan:
                items += _removed_from(spec, earlier_version(base, spec.plan.document))
        for path, file in files.items():
            for ref_spec in dropped_specs(base, [plan.document for plan in file.plans]):
                gone.append((ref_spec, SpecResult(path, checks=[ref_spec.warning_of_drop(base)])))
        for name in base.deleted_specs:
            is_asked_for = any(_leads_to(argument, base.root / name) for argument in arguments)
            if is_asked_for and not _runs_renamed(base, name, root, files):
                gone += [(ref_spec, _warning(base, name, root)) for ref_spec in read_ref_specs(base, name)]
    except InputError as error:
        raise pytest.UsageError(printable(str(error))) from None
    for ref_spec, warning in gone:
        node_id = "::".join(filter(None, [warning.path, matrix_label(ref_spec.matrix)]))
        deleted = DeletedSpec.from_parent(
            session,
            name=printable(matrix_label(ref_spec.matrix) or Path(warning.path).name),
            path=Path(os.path.normpath(root / warning.path)),
            nodeid=node_id,
            sender=sender,
            ref_spec=ref_spec,
            warning=replace(warning, path=warning.path + matrix_suffix(ref_spec.matrix), matrix=ref_spec.matrix),
        )
        items += filter(None, [*_removed_from(deleted, ref_spec), deleted.policy_item])
    return items


def _removed_from(spec: SpecNode, ref_spec: RefSpec) -> Iterator[RemovedItem]:
    kept = {(item.kind, item.name) for item in spec.planned}
    for item in ref_spec.plan.items if ref_spec.plan else ():
        if (item.kind, item.name) not in kept:
            yield RemovedItem.from_parent(spec, planned=item)


def unjudged_deletions(base: BaseRef, root: Path, reported: Collection[str]) -> Iterator[SpecResult]:
    """A warning for each of the others."""
    for name in base.deleted_specs:
        if _from(root, base, name) not in reported:
            is_judged = _runs_renamed(base, name, root, reported)
            yield _warning(base, name, root, "" if is_judged else " This run did not select it, so it was not judged.")


def _warning(base: BaseRef, name: str, root: Path, remark: str = "") -> SpecResult:
    moved = next((new for new, old in base.renamed_specs.items() if old == name), None)
    how = f"renamed to {moved}" if moved else "deleted or renamed"
    check = Check("policy", "spec", "warned", f"Since {base.name}, the spec {name} was {how}.{remark}")
    return SpecResult(_from(root, base, name), checks=[check])


def _leads_to(argument: Path, spec: Path) -> bool:
    # A shell expands *.eval.yaml to the specs that are left, so naming one asks for its deleted neighbours too.
    return spec.is_relative_to(argument) or (argument.name.endswith(SPEC_SUFFIXES) and argument.parent == spec.parent)


def _runs_renamed(base: BaseRef, name: str, root: Path, paths: Collection[str]) -> bool:
    return any(old == name and _from(root, base, new) in paths for new, old in base.renamed_specs.items())


def _from(root: Path, base: BaseRef, name: str) -> str:
    return relative_name(base.root / name, root.resolve())
