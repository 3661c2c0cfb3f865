"""The `model_eval` fixture: a spec's gates on arrays and data frames, from an ordinary test."""

import os
import traceback
from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Any

import pytest

from pytest_modeleval.core.errors import InputError, shown, suggestion
from pytest_modeleval.core.files import escape_what_stdout_lacks, relative_name
from pytest_modeleval.core.guard import distinct_faults
from pytest_modeleval.core.results import Check, SpecResult
from pytest_modeleval.engine.plan import Plan, make_plan
from pytest_modeleval.engine.python_spec import from_mapping
from pytest_modeleval.engine.scoring import arrays_spec
from pytest_modeleval.pipeline.running import Settings, broken_spec, run, without_matrix
from pytest_modeleval.plugin.sender import ResultSender, SpecEvaluation
from pytest_modeleval.report.terminal import printable
from pytest_modeleval.spec.model import OUTPUT_KEYS, Spec

_OUTPUTS = ("label", *OUTPUT_KEYS)
_ROLES = ("weight", "group", "query", "id")
_ARRAY_KEYS = (*_OUTPUTS, *_ROLES, "classes", "columns")


class ModelEval:
    """Without --model-eval there is no sender, and no report."""

    def __init__(self, node: pytest.Item, sender: ResultSender | None) -> None:
        self._node = node
        self._sender = sender
        self._names: list[str] = []

    def __call__(
        self, task: str | Mapping[str, Any] | None = None, truth: Any = None, *, name: str | None = None, **keys: Any
    ) -> SpecResult:
        """Evaluate, and fail the test if a check fails or cannot be judged.

        With `truth`, the keywords are those of `score()`, `group`, `columns` to slice by, and a spec's top-level keys.
        Without it they are a spec's keys alone, or `task` is a whole spec. Paths are relative to the test's file.
        """
        __tracebackhide__ = True
        path = self._unused(name)
        try:
            (document,) = without_matrix(from_mapping(_spec(task, truth, keys), path, self._node.path.parent))
            plan = make_plan(document)
        except Exception as error:
            evaluation = SpecEvaluation(broken_spec(path, error))
        else:
            evaluation = self._evaluate(plan)
        result = evaluation.result
        line = self._calling_line()
        for check in result.checks:
            check.line = line
        if self._sender:
            self._sender.send(evaluation=self._sender.packed(evaluation), warned=result.outcome == "warned")
        elif warned := [check for check in result.checks if check.outcome == "warned"]:
            escape_what_stdout_lacks()
            print(_told(warned))
        if faults := [check for check in result.checks if check.outcome in ("failed", "error")]:
            pytest.fail(_told(faults), pytrace=False)
        return result

    def _evaluate(self, plan: Plan) -> SpecEvaluation:
        return self._sender.evaluate(plan) if self._sender else SpecEvaluation(run(plan, Settings()))

    def _unused(self, name: str | None) -> str:
        node = self._node
        file = relative_name(node.path, node.config.rootpath)
        inner = [link.name for link in node.listchain() if isinstance(link, pytest.Class | pytest.Item)]
        wanted = "::".join([file, *inner, *([str(name)] if name else [])])
        self._names.append(wanted)
        return wanted if (uses := self._names.count(wanted)) == 1 else f"{wanted}-{uses}"

    def _calling_line(self) -> int | None:
        frames = traceback.walk_stack(None)
        return next((line for frame, line in frames if Path(frame.f_code.co_filename) == self._node.path), None)


def _spec(task: str | Mapping[str, Any] | None, truth: Any, keys: dict[str, Any]) -> dict[str, Any]:
    if isinstance(task, Mapping) and truth is None:
        return {**task, **keys}
    if not isinstance(task, str) and (task is not None or truth is not None):
        raise InputError('model_eval takes the task first, as in model_eval("binary", truth, probabilities=p).')
    if truth is None:
        if key := next((key for key in _ARRAY_KEYS if key in keys), None):
            raise InputError(f"`{key}` needs the truth beside it, as in model_eval({task!r}, truth, {key}=...).")
        return {"task": task, **keys}
    valid = [*_ARRAY_KEYS, *(key for key in Spec.model_fields if key not in ("dataset", "predictions"))]
    if key := next((key for key in keys if key not in valid), None):
        raise InputError(f"model_eval takes no {shown(key)} beside the truth. {suggestion(key, valid, 'keywords')}")
    outputs = {key: keys.pop(key) for key in _OUTPUTS if key in keys}
    roles = {key: keys.pop(key) for key in _ROLES if key in keys}
    spec = arrays_spec(
        str(task),
        truth,
        outputs,
        baseline=_baseline_outputs(keys, outputs),
        classes=keys.pop("classes", None),
        roles=roles,
        columns=_by_name(keys.pop("columns", None)),
    )
    return spec | keys


def _baseline_outputs(keys: dict[str, Any], outputs: dict[str, Any]) -> list[Mapping[str, Any]]:
    """Take a baseline of arrays out of the keys, as a list of runs. Stored values and files stay there."""
    baseline = keys.get("baseline")
    has_runs = isinstance(baseline, Mapping) and "runs" in baseline
    runs: Any = keys["baseline"]["runs"] if has_runs else [baseline]
    if baseline is None or _is_source(runs) or not isinstance(runs, Collection) or any(map(_is_source, runs)):
        return []
    if has_runs and len(runs) < 2:
        raise InputError("`runs` needs at least two, to show their spread. For a single run, give it as `baseline`.")
    del keys["baseline"]
    return [_by_kind(run, outputs) for run in runs]


def _is_source(given: Any) -> bool:
    is_described = isinstance(given, Mapping) and bool({"snapshot", "history", "path"} & {*given})
    return is_described or isinstance(given, str | os.PathLike)


def _by_kind(run: Any, outputs: dict[str, Any]) -> Mapping[str, Any]:
    if isinstance(run, Mapping) and run and set(run) <= set(_OUTPUTS):
        return run
    if len(outputs) != 1:
        raise InputError("Say what the baseline's values are, as in baseline={'probabilities': p}.")
    return dict.fromkeys(outputs, run)


def _by_name(table: Any) -> Mapping[str, Any] | None:
    if table is None or isinstance(table, Mapping):
        return table
    names = getattr(table, "column_names", getattr(table, "columns", None))
    if names is None:
        raise InputError("`columns` must be a data frame, or a dict of arrays by name, as in {'country': countries}.")
    return {str(name): table[name] for name in names}


def _told(checks: list[Check]) -> str:
    lines = (
        f"{check.name} {check.outcome}: {check.message}\n{check.details}".strip() for check in distinct_faults(checks)
    )
    return printable("\n".join(lines))
