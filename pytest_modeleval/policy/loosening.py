"""How a spec asks for less than it did. A change that is not known to be at least as strict counts as one."""

import os
from collections.abc import Collection, Iterator
from typing import Any, NamedTuple

from pytest_modeleval.core.errors import listed
from pytest_modeleval.engine.plan import Plan, PlannedGate, PlannedLeakage
from pytest_modeleval.engine.slices import View
from pytest_modeleval.policy import item_name
from pytest_modeleval.sources.paths import public_name
from pytest_modeleval.sources.values.text import canonical
from pytest_modeleval.spec.leakage import LeakageCheck, RowsCheck
from pytest_modeleval.spec.model import BASELINE_LIMITS, LIMITS, SLICE_LIMITS, Predictions
from pytest_modeleval.spec.section import AllBut
from pytest_modeleval.spec.source import Source

_STRICTNESS = {"fail_when": ("significant", "observed", "unproven"), "severity": ("warn", "fail")}
_LOWER_IS_STRICTER = ("min_support", "max_rate", "similarity", "overlap", "keep_case", "max_score")
_SEARCHED = "the searched columns"
_GATE_KEYS_COMPARED_APART = {"metric", "name", "classes", "slice", "where", *LIMITS}


class Loosening(NamedTuple):
    """`items` names the ref's gates and leakage checks that it may have made easier to pass."""

    name: str
    how: str
    line: int | None
    items: Collection[str]


def item_names(plan: Plan, *kinds: str) -> list[str]:
    return [item_name(item.kind, item.name) for item in plan.items if item.kind in kinds]


def baseline_gates(plan: Plan) -> list[str]:
    return [gate.name for gate in plan.gates if gate.uses_baseline]


def loosenings(old: Plan, new: Plan, skipped: Collection[str] = ()) -> Iterator[Loosening]:
    """`skipped` names the leakage checks that could not apply in this run."""
    for location, how, items in _settings(old, new):
        yield Loosening(".".join(location), how, new.document.line(location), items)
    for gate in old.gates:
        yield from _gate(gate, new)
    if old.training:
        for check in old.leakage:
            yield from _leakage(check, new, skipped)


def diluted_gates(old: Plan, new: Plan) -> list[str]:
    """`significant` gates share a budget of false alarms, so one more makes each of the others slower to fail."""
    before = _gates_that_fail_when(old, "significant")
    after = _gates_that_fail_when(new, "significant")
    known = [gate.spec for gate in before]
    return [gate.name for gate in before] if any(gate.spec not in known for gate in after) else []


def same_baseline(old: Plan, new: Plan) -> bool:
    return _baseline(old) == _baseline(new)


def same_candidate(old: Plan, new: Plan) -> bool:
    """A threshold is part of the model, and a retrained one may well have another."""
    before, after = (source_identity(plan.models[0], plan) | {"threshold": None} for plan in (old, new))
    return before == after


def same_dataset(old: Plan, new: Plan) -> bool:
    """Whether both read the same examples from one file."""
    return not any(location[0] in ("dataset", "evaluation", "task") for location, *_ in _settings(old, new))


def _changed(key: str, old: object, new: object) -> str:
    return f"{key} went from {_described(old)} to {_described(new)}"


def _described(value: object) -> str:
    if isinstance(value, AllBut):
        return _described({"not": value.values})
    if isinstance(value, dict):
        return "{" + listed([f"{key}: {_described(item)}" for key, item in value.items()]) + "}" if value else "none"
    if isinstance(value, list | tuple):
        return f"[{listed(list(map(_described, value)))}]"
    return "none" if value is None else f"{value:.10g}" if isinstance(value, float) else str(value)


def _weakened(old: dict[str, Any], new: dict[str, Any]) -> list[str]:
    return [
        _changed(key, value, new.get(key)) for key, value in old.items() if not _as_strict(key, value, new.get(key))
    ]


def _as_strict(key: str, old: Any, new: Any) -> bool:
    if key in _STRICTNESS:
        return _STRICTNESS[key].index(new) >= _STRICTNESS[key].index(old)
    if key in _LOWER_IS_STRICTER:
        return new <= old
    if key == "ignore" or (key == "columns" and old and new):
        # Rows that must agree in fewer columns are found more often.
        return set(new or ()) <= set(old or ())
    if key == _SEARCHED:
        return new is None or (old is not None and set(old) <= set(new))
    return new == old


def _gate(old: PlannedGate, plan: Plan) -> Iterator[Loosening]:
    """Each limit on each class must be kept by some gate, so gates may be reordered, renamed, split and merged."""
    rivals = [gate for gate in plan.gates if gate.request.name == old.request.name]
    binary = bool(plan.task and plan.task.has_positive_class)
    lost: list[str] = []
    line = plan.document.line(("gates",))
    for limit in old.spec.limits:
        for label in _classes(old):
            gaps = [(_shortfalls(old, limit, label, new, binary), new) for new in rivals]
            if gaps and all(hows for hows, _ in gaps):
                hows, nearest = min(gaps, key=lambda gap: (gap[1].view != old.view, len(gap[0])))
                lost = lost + hows
                line = nearest.line
    if not rivals:
        limits = ", ".join(f"{limit} {_described(bound)}" for limit, bound in old.spec.limits.items())
        yield Loosening(old.name, f"The gate {old.name} ({limits}) was removed", line, [old.name])
    elif lost:
        how = f"The gate {old.name} was loosened or removed: {'; '.join(dict.fromkeys(lost))}"
        yield Loosening(old.name, how, line, [old.name])


def _classes(gate: PlannedGate) -> list[str | bool]:
    """True stands for every class, and False for the overall value."""
    named = gate.spec.classes
    if named is None or named == "all":
        return [named == "all"]
    return [canonical(name) for name in ([named] if isinstance(named, str) else named)]


def _shortfalls(old: PlannedGate, limit: str, label: str | bool, new: PlannedGate, binary: bool) -> list[str]:
    """Why `new` does not keep one limit of `old` on one class."""
    before, after = (gate.spec.model_dump(exclude=_GATE_KEYS_COMPARED_APART) for gate in (old, new))
    if limit not in BASELINE_LIMITS:
        del before["better"]
    hows = _weakened(before, after)
    bound = old.spec.limits[limit]
    limits = new.spec.limits
    if not _keeps(limit, bound, limits):
        hows.insert(0, _changed(limit, bound, limits.get(limit)))
    if label not in _classes(new) and not (new.spec.classes == "all" and (label is not False or binary)):
        hows.append(_changed("classes", old.spec.classes, new.spec.classes))
    if old.spec.searches_slices and not new.spec.searches_slices:
        hows.append(_changed("slice", old.spec.slice, new.spec.slice))
    if old.view != new.view and (limit in SLICE_LIMITS or not _has_slices_of(new.view, old.view)):
        if old.view.by != new.view.by:
            hows.append(_changed("slice", old.spec.slice, new.spec.slice))
        if old.view.where != new.view.where:
            hows.append(_changed("where", old.spec.where, new.spec.where))
    return hows


def _keeps(limit: str, bound: float, limits: dict[str, float]) -> bool:
    if limit in limits and (limits[limit] >= bound if limit.startswith("min") else limits[limit] <= bound):
        return True
    never_worse = "min_improvement" in limits or 0 in (limits.get(key) for key in BASELINE_LIMITS)
    return never_worse and limit in BASELINE_LIMITS and (limit != "min_improvement" or bound == 0)


def _has_slices_of(new: View, old: View) -> bool:
    """As `slice: country` has the one of `where: {country: DE}`."""
    sliced = {own.column for own in old.where if len(own.values) == 1 and not own.is_negated} & set(new.by)
    rest = tuple(condition for condition in old.where if condition.column not in sliced)
    return set(new.by) == set(old.by) | sliced and new.where == rest


def _leakage(old: PlannedLeakage, plan: Plan, skipped: Collection[str]) -> Iterator[Loosening]:
    name = item_name("leakage", old.name)
    subject = f"The leakage check {old.name}"
    new = next((check for check in plan.leakage if check.name == old.name), None)
    if new is None:
        line = plan.document.line(("leakage", old.name))
        yield Loosening(name, f"{subject} was removed or turned off", line, [name])
    elif hows := _weakened(_settings_of(old.check), _settings_of(new.check)):
        yield Loosening(name, f"{subject} was loosened: {'; '.join(hows)}", new.line, [name])
    elif old.named and old.name in skipped:
        yield Loosening(name, f"{subject} is no longer named, and is now skipped", new.line, [name])


def _settings_of(check: LeakageCheck) -> dict[str, Any]:
    """A check that finds no rows looks at each of its `columns` alone, so more of them find more."""
    settings = check.model_dump()
    if not isinstance(check, RowsCheck):
        settings[_SEARCHED] = settings.pop("columns", None)
    return settings


def _settings(old: Plan, new: Plan) -> Iterator[tuple[tuple[str, ...], str, list[str]]]:
    """Changes to what the gates and the leakage checks are held against, each with the items that it bears on."""
    before = _meanings(old, old)
    after = _meanings(new, old)
    everything = item_names(old, "gate", "leakage")
    for location, value in before.items():
        if value != after.get(location):
            how = _changed(".".join(location), value, after.get(location))
            yield location, f"What is judged has changed: {how}", everything
    evaluated = [plan.spec.dataset.splits[plan.evaluated] for plan in (old, new)]
    if source_identity(evaluated[0], old) != source_identity(evaluated[1], new):
        how = _changed("the evaluated split", *map(_written, evaluated))
        yield ("evaluation",), f"What is judged has changed: {how}", everything
    trained = [source_identity(new.spec.dataset.splits[name], new) for name in new.training]
    lost = [name for name in old.training if source_identity(old.spec.dataset.splits[name], old) not in trained]
    if old.leakage and lost:
        how = f"Leakage is no longer sought in the same training data: {listed(lost)} changed or left"
        yield ("training",), how, item_names(old, "leakage")
    is_trained_otherwise = lost or len(trained) != len(old.training)
    if old.has_constant and baseline_gates(old) and is_trained_otherwise:
        yield ("training",), "The constant baseline is learned from other data", baseline_gates(old)
    if old.has_series and old.gates and is_trained_otherwise:
        yield ("training",), "The errors are scaled by another history", item_names(old, "gate")
    searching = [gate.name for gate in old.gates if gate.spec.searches_slices]
    for how in _weakened({_SEARCHED: old.searched_columns}, {_SEARCHED: new.searched_columns}) if searching else ():
        yield ("explain",), f"Fewer slices are judged: {how}", searching
    if baseline_gates(old) and not same_baseline(old, new):
        how = _changed("it", *map(_written_baseline, (old, new)))
        yield ("baseline",), f"The gates have another baseline: {how}", baseline_gates(old)
    if old.gates and not same_candidate(old, new):
        # No gate is easier for the new predictions. It is the earlier ones that would go unjudged.
        how = _changed("predictions", _written(old.models[0]), _written(new.models[0]))
        yield ("predictions",), f"What is judged has changed: {how}", []
    # More confidence makes a fault harder to show, and less makes a limit easier to prove.
    eased = "significant" if new.spec.confidence > old.spec.confidence else "unproven"
    if new.spec.confidence != old.spec.confidence and all(_gates_that_fail_when(plan, eased) for plan in (old, new)):
        how = _changed("confidence", old.spec.confidence, new.spec.confidence)
        names = [gate.name for gate in _gates_that_fail_when(old, eased)]
        yield ("confidence",), f"The gates with `fail_when: {eased}` were loosened: {how}", names


def _gates_that_fail_when(plan: Plan, fail_when: str) -> list[PlannedGate]:
    return [gate for gate in plan.gates if gate.spec.fail_when == fail_when]


def _meanings(plan: Plan, old: Plan) -> dict[tuple[str, ...], object]:
    """The settings of `plan` on which the checks of `old` depend."""
    dataset = plan.spec.dataset
    meanings: dict[tuple[str, ...], object] = {
        ("dataset", "id"): ", ".join(dataset.id_columns),
        ("dataset", "label"): dataset.label or "label",
        ("dataset", "query"): dataset.query,
        ("dataset", "series"): dataset.series,
        ("dataset", "time"): dataset.time,
        ("dataset", "cutoff"): dataset.cutoff,
    }
    if old.spec.dataset.group or any(gate.spec.fail_when != "observed" for gate in old.gates):
        meanings["dataset", "group"] = dataset.group
    # A weight is no feature, so naming one also changes what the leakage checks compare.
    if old.gates or old.training:
        meanings["dataset", "weight"] = dataset.weight
    if not old.gates:
        return meanings
    meanings["task",] = plan.spec.task
    if old.spec.dataset.classes:
        classes = dataset.classes
        meanings["dataset", "classes"] = sorted(classes) if isinstance(classes, list) else classes
    if plan.spec.task == old.spec.task:
        for key, value in plan.options.model_dump().items():
            meanings["options", key] = sorted(value) if key == "ignore" and isinstance(value, list) else value
    gated = sorted({column for gate in old.gates for column in gate.view.columns})
    return meanings | {("bins", column): plan.spec.bins.get(column) for column in gated}


def _location(path: str, plan: Plan) -> str:
    return path if path.startswith("${") else os.path.normpath(plan.document.folder.resolve() / path)


def source_identity(source: Source, plan: Plan) -> dict[str, Any]:
    """The rows and columns that a source stands for, however it is spelt."""
    settings = source.model_dump(exclude={"format", "encoding", "batch_size", "snapshot", "constant"})
    if isinstance(source, Predictions) and source.runs:
        settings["runs"] = [source_identity(run, plan) for run in source.runs]
    if source.joined:
        settings["join"] = [source_identity(joined, plan) for joined in source.joined]
    return settings | {"path": source.path and _location(source.path, plan), "where": View.of(None, source.where)}


def _baseline(plan: Plan) -> object:
    if plan.snapshot:
        return _location(plan.snapshot, plan)
    if plan.has_constant:
        return "constant"
    return source_identity(plan.models[1], plan) if len(plan.models) > 1 else plan.history


def _written_baseline(plan: Plan) -> object:
    baseline = plan.models[1] if len(plan.models) > 1 else plan.spec.baseline
    return baseline and _written(baseline)


def _written(source: Source) -> dict[str, Any]:
    """An address may hold a secret, and messages reach public pull requests."""
    public = source.relocated(lambda path: public_name(path) if "://" in path else path)
    return public.model_dump(exclude_defaults=True, by_alias=True)
