"""A spec as the base ref had it, or as much of it as today's rules accept."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Any

from pytest_modeleval.core.errors import InputError
from pytest_modeleval.core.memo import once
from pytest_modeleval.core.results import Check, matrix_label
from pytest_modeleval.engine.plan import Plan, make_plan
from pytest_modeleval.policy.git import BaseRef
from pytest_modeleval.spec.document import Document, parse_document, read_file
from pytest_modeleval.spec.fleet import specs_in
from pytest_modeleval.tasks import task_named
from pytest_modeleval.tasks.custom import request_for


@dataclass(frozen=True)
class RefSpec:
    """`refusal` says why `plan` is partial or missing. `lost_metrics` were gated, and their code is gone."""

    plan: Plan | None = None
    refusal: str | None = None
    lost_metrics: list[str] = field(default_factory=list)
    matrix: dict[str, str] = field(default_factory=dict)

    def warning_of_drop(self, base: BaseRef) -> Check:
        which = f"the combination {matrix_label(self.matrix)}" if self.matrix else "the spec without a matrix"
        return Check("policy", "matrix", "warned", f"Since {base.name}, {which} was removed.")


def read_ref_specs(base: BaseRef, name: str) -> list[RefSpec]:
    """One for each combination of the file's matrix. There are none if the ref lacks the file."""
    found = _documents(base, name)
    return [RefSpec(refusal=found)] if isinstance(found, str) else [_planned(document) for document in found]


def earlier_version(base: BaseRef, branch: Document) -> RefSpec:
    found = _earlier_documents(base, branch)
    if isinstance(found, str):
        return RefSpec(refusal=found)
    return next((_planned(document, branch) for document in found if _is_same(document, branch)), RefSpec())


def dropped_specs(base: BaseRef, branch: Sequence[Document]) -> list[RefSpec]:
    """The combinations that a file had in the ref, other than these."""
    found = _earlier_documents(base, branch[0]) if branch else []
    documents = [] if isinstance(found, str) else found
    return [_planned(document) for document in documents if not any(_is_same(document, own) for own in branch)]


def _is_same(first: Document, second: Document) -> bool:
    """A variable may be renamed or moved."""
    if first.matrix.keys() == second.matrix.keys():
        return first.matrix == second.matrix
    return matrix_label(first.matrix) == matrix_label(second.matrix)


def _earlier_documents(base: BaseRef, branch: Document) -> list[Document] | str:
    name = base.name_of(branch.file)
    return _documents(base, base.renamed_specs.get(name, name)) if name else []


@once
def _documents(base: BaseRef, name: str) -> list[Document] | str:
    """The file's specs, or why it cannot be read."""
    if (content := base.read(name)) is None:
        return []
    try:
        document = parse_document(content, f"{base.name}:{name}", (base.root / name).parent)
        return specs_in(document, partial(_extended_file, base))
    except InputError as error:
        return str(error)


def _extended_file(base: BaseRef, path: Path) -> bytes:
    """As the ref had it. One that git does not track can only be read as it is."""
    if (name := base.name_in_tree(path)) is None:
        return read_file(path)
    repository = base.submodule_of(name) or base
    content = repository.read(str(repository.name_in_tree(path)))
    return read_file(path) if content is None else content


def _planned(document: Document, branch: Document | None = None) -> RefSpec:
    try:
        return RefSpec(make_plan(document), matrix=document.matrix)
    except InputError as error:
        is_mapping = isinstance(document.tree, dict)
        accepted = _accepted_part(document, branch, str(error)) if is_mapping else RefSpec(refusal=str(error))
        return replace(accepted, matrix=document.matrix)


def _accepted_part(document: Document, branch: Document | None, refusal: str) -> RefSpec:
    """The gates that are still valid, in the ref's spec or, if the fault is elsewhere, in the branch's."""
    tree = document.tree
    gates = [gate for gate in tree.get("gates", ()) if isinstance(gate, dict)]
    metrics = [str(gate["metric"]) for gate in gates if "metric" in gate]
    lost = [metric for metric in metrics if not _is_known(metric, str(tree.get("task")))]
    frames = [document]
    if branch:
        frames += [replace(branch, tree=branch.tree | {"leakage": tree.get("leakage")}), branch]
    for frame in frames:
        if plan := _with_gates(frame, [gate for gate in gates if _with_gates(frame, [gate])]):
            return RefSpec(plan, refusal, lost)
    return RefSpec(None, refusal, lost)


def _with_gates(document: Document, gates: list[Any]) -> Plan | None:
    try:
        return make_plan(replace(document, tree=document.tree | {"gates": gates}))
    except InputError:
        return None


def _is_known(metric: str, task: str) -> bool:
    try:
        request_for(task_named(task), metric)
    except InputError:
        return False
    return True
