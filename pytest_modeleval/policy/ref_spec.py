"""A spec as the base ref had it, or as much of it as today's rules accept."""

from dataclasses import dataclass, field, replace
from typing import Any

from pytest_modeleval.core.errors import InputError
from pytest_modeleval.engine.plan import Plan, make_plan
from pytest_modeleval.policy.git import BaseRef
from pytest_modeleval.spec.document import Document, parse_document
from pytest_modeleval.tasks import task_named
from pytest_modeleval.tasks.custom import request_for


@dataclass(frozen=True)
class RefSpec:
    """`refusal` says why `plan` is partial or missing. `lost_metrics` were gated, and their code is gone."""

    plan: Plan | None = None
    refusal: str | None = None
    lost_metrics: list[str] = field(default_factory=list)


def read_ref_spec(base: BaseRef, name: str, branch: Document | None = None) -> RefSpec:
    if (content := base.read(name)) is None:
        return RefSpec()
    document = None
    try:
        document = parse_document(content, f"{base.name}:{name}", (base.root / name).parent)
        return RefSpec(make_plan(document))
    except InputError as error:
        if document is None or not isinstance(document.tree, dict):
            return RefSpec(refusal=str(error))
        return _accepted_part(document, branch, str(error))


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
