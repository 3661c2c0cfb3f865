"""`modeleval init`: a commented spec whose limits are a little short of what the present model reaches."""

import json
import os
import re
from argparse import Namespace
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from decimal import ROUND_CEILING, ROUND_FLOOR, Decimal
from math import ceil
from pathlib import Path
from typing import Any

from pytest_modeleval.cli.checking import refuse_useless
from pytest_modeleval.cli.guessing import guessed
from pytest_modeleval.cli.signs import DECISION_NAMES, NUMBER_NAMES, TRUTH_NAMES, Guess
from pytest_modeleval.cli.vision import are_label_maps, guess_iou_type
from pytest_modeleval.core.errors import InputError, counted, shown
from pytest_modeleval.core.files import SPEC_SUFFIXES, relative_name
from pytest_modeleval.core.results import SpecResult, digits
from pytest_modeleval.engine.plan import Plan, make_plan
from pytest_modeleval.metrics.registry import EXAMPLES
from pytest_modeleval.pipeline.running import Settings, run
from pytest_modeleval.report.tables import overall_rows
from pytest_modeleval.report.terminal import printable
from pytest_modeleval.sources.formats import FORMATS, IN_MEMORY, format_by_extension
from pytest_modeleval.sources.opening import Sources
from pytest_modeleval.sources.paths import files_of, matches_of
from pytest_modeleval.sources.workspace import Workspace
from pytest_modeleval.spec.document import parse_document
from pytest_modeleval.spec.model import Dataset, Predictions
from pytest_modeleval.tasks import task_named
from pytest_modeleval.tasks.custom import request_for

# A limit leaves this share of the value as slack; on a scale that ends at 1, at most this much.
_RELATIVE_SLACK = 0.05
_MOST_SLACK = 0.02
_CLASS_SUPPORT = 30
_TARGET = "leakage: {target: true}  # also look for a feature that gives the truth away"
_PLAIN = re.compile(r"[^\W\d][\w./*@()-]*|\.\.?/[\w./*-]*")


def write_spec(given: Namespace) -> Iterator[str]:
    """Yields what to tell the user."""
    path: Path = given.output or Path(f"{re.sub(r'[*?]', '', given.file.name.partition('.')[0]) or 'model'}.eval.yaml")
    if not path.name.endswith(SPEC_SUFFIXES):
        raise InputError(f"pytest would not collect {path}. Choose a name that ends in .eval.yaml.")
    if os.path.lexists(path):
        raise InputError(f"{path} exists, and is left as it is. Choose another name with --output.")
    if not (folder := path.absolute().parent).is_dir():
        raise InputError(f"there is no folder {path.parent}. Create it, or choose another place with --output.")
    files = {"train": given.train, "test": given.file, "predictions": given.predictions}
    if not given.format and are_label_maps(given.file, given.predictions):
        given.format = "label-maps"
    sources = {role: _source(file, folder, given, role != "predictions") for role, file in files.items() if file}
    if given.classes and len(given.classes) == 1:
        given.classes = [_source(Path(given.classes[0]), folder, given, is_split=False)["path"]]
    for file in filter(None, [*files.values(), *(given.baseline or ())]):
        files_of(str(file), Path.cwd())
    guess, head, plan, result = _measured(sources, path, given)
    if guess.may_copy_truth and getattr(overall_rows(result).get("accuracy"), "value", 0) == 1:
        guess, head, plan, result = _measured(sources, path, given, is_copy=True)
    usual = task_named(guess.task).usual_gates or [request.name for request in plan.metrics] or result.headline
    with _telling_assumptions(guess):
        refuse_useless(plan, result, usual, is_read_as_told=given.numbers is not None)
    # A model that never finds the positive class has nothing but its accuracy to lose.
    if not (gates := list(_gates(usual, plan, result)) or list(_gates(["accuracy"], plan, result))):
        raise InputError("no metric has a value that a limit could protect, so nothing was written. Check the data.")
    fewest = ceil(result.examples * (1 - _RELATIVE_SLACK))
    gates.append(f"  - {{metric: {EXAMPLES.name}, min: {fewest}}}  # now {result.examples}")
    lines = [head]
    if given.baseline:
        lines.append(f"baseline: {_yaml(_baseline(given.baseline, folder, given))}")
        gates += _regression_gates(usual, plan, result)
    ending = ["", "gates:", *gates, "", *_tail(guess, gates, bool(given.baseline)), ""]
    target = [_TARGET] * bool(given.train and task_named(guess.task).target)
    text = "\n".join([*lines, *target, *ending])
    if given.baseline or given.train:
        result = _result_of(text, path)[1]
    if target and result.checks[-1].outcome == "error":
        # A check that is named must be able to run, and this one needs features and a truth in both splits.
        text = "\n".join([*lines, *ending])
        result.checks.pop()
    for check in (check for check in result.checks if check.outcome == "error" and check.kind != "leakage"):
        raise InputError(f"{check.message}\nNothing was written.")
    _create(path, text)
    yield from map(printable, _account(path, guess, gates, result, len(given.baseline or ())))


def _result_of(text: str, path: Path) -> tuple[Plan, SpecResult]:
    plan = make_plan(parse_document(text.encode(errors="replace"), str(path), path.absolute().parent))
    return plan, run(plan, Settings())


def _measured(
    sources: Mapping[str, dict[str, str]], path: Path, given: Namespace, is_copy: bool = False
) -> tuple[Guess, str, Plan, SpecResult]:
    """The guess, the spec's head that it makes, and what that measures. Leakage is sought later, once."""
    guess = _guess(sources, path.absolute().parent, given, is_copy)
    needed = {role: source for role, source in sources.items() if role != "train" or task_named(guess.task).has_series}
    plan, result = _result_of("\n".join(_head(needed, guess)) + _aggregates(guess), path)
    with _telling_assumptions(guess):
        if result.checks[0].outcome == "error":
            raise InputError(f"{result.checks[0].message}\nNothing was written.")
    return guess, "\n".join(_head(sources, guess)), plan, result


@contextmanager
def _telling_assumptions(guess: Guess) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        assumed = "".join(f"\n  {sentence}" for sentence in guess.assumed)
        raise InputError(f"{error}{assumed and f' Assumed:{assumed}'}") from None


def _baseline(files: Sequence[Path], folder: Path, given: Namespace) -> object:
    """It inherits the columns of `predictions`."""
    sources = [_source(file, folder, given, is_split=False) for file in files]
    runs = [source if len(source) > 1 else source["path"] for source in sources]
    if len(runs) > 1 or (not files[0].exists() and len(matches_of(str(files[0]), Path.cwd())) > 1):
        return {"runs": runs}
    return runs[0]


def _regression_gates(names: Sequence[str], plan: Plan, result: SpecResult) -> Iterator[str]:
    assert plan.task is not None
    limit = "max_regression: 0, fail_when: significant"
    values = overall_rows(result)
    for name in names:
        if name in values and values[name].value is not None and name in result.directions:
            yield f"  - {{metric: {_yaml(name)}, name: {_yaml(f'{name}-no-drop')}, {limit}}}"
    if "recall" in plan.task.class_headline and not plan.task.has_positive_class:
        supports = [
            row.support for row in result.metrics if row.metric == "recall" and row.class_name and not row.slice
        ]
        if max(supports, default=0) >= _CLASS_SUPPORT:
            yield f"  - {{metric: recall, classes: all, min_support: {_CLASS_SUPPORT}, {limit}}}"


def _source(file: Path, folder: Path, given: Namespace, is_split: bool) -> dict[str, str]:
    path = relative_name(file.parent.resolve() / file.name, folder.resolve())
    is_text = (format_by_extension(file.name) or FORMATS["csv"]).is_text
    keys = {"format": given.format if is_split else None, "encoding": is_text and given.encoding}
    return {"path": path} | {key: value for key, value in keys.items() if value}


def _guess(sources: Mapping[str, dict[str, str]], folder: Path, given: Namespace, is_copy: bool) -> Guess:
    file_format = FORMATS.get(given.format) or format_by_extension(given.file.name) or IN_MEMORY
    task = given.task or file_format.implies_task
    if file_format.implies_task or (task and task_named(task).finds_own_columns):
        guess = Guess(str(task), assumed=[] if given.task else [f"The task is {task}, by the format (--task)."])
        if given.label:
            guess.dataset["label"] = given.label
        elif file_format.rows_are_sentences and not given.predictions:
            guess.dataset["label"] = "-2"
            guess.assumed.append("The last two columns are the truth and the prediction (--label).")
        if given.prediction:
            guess.predictions["label"] = given.prediction
        guess.declare_classes(given.classes)
        guess_iou_type(sources, folder, given, guess)
        return guess
    dataset = Dataset.model_validate({"splits": {"test": sources["test"]}})
    headers = [*TRUTH_NAMES, *DECISION_NAMES, *NUMBER_NAMES, "id", *filter(None, (given.label, given.prediction))]
    with Workspace() as workspace:
        opened = Sources(dataset, folder, workspace, headers, bool(task and task_named(task).has_queries))
        split = outputs = opened.split("test")
        if "predictions" in sources:
            source = Predictions.model_validate(sources["predictions"])
            if not opened.same_rows(dataset.splits["test"], source):
                outputs = opened.open(source, "predictions", opened.format_of(dataset.splits["test"]))
        if not len(outputs):
            raise InputError(f"{outputs.name} has no rows. Export it again.")
        return guessed(split, outputs, given, is_copy)


def _yaml(value: Any) -> str:
    if isinstance(value, dict):
        return "{" + ", ".join(f"{key}: {_yaml(part)}" for key, part in value.items()) + "}"
    if isinstance(value, list):
        return f"[{', '.join(map(_yaml, value))}]"
    if _PLAIN.fullmatch(value):
        return value
    quoted = json.dumps(value, ensure_ascii=False)
    return "".join(mark if mark.isprintable() else f"\\U{ord(mark):08x}" for mark in quoted)


def _head(sources: Mapping[str, dict[str, str]], guess: Guess) -> Iterator[str]:
    yield "# Run with `pytest --model-eval`. Paths are relative to this file."
    yield f"task: {guess.task}\ndataset:\n  splits:"
    for name in ("train", "test"):
        if source := sources.get(name):
            yield f"    {name}: {_yaml(source if len(source) > 1 else source['path'])}"
        else:
            yield "    # train: train.csv  # with it, the test rows are checked for leakage"
    yield from (f"  {key}: {_yaml(value)}" for key, value in guess.dataset.items())
    yield "evaluation: {split: test}"
    for section, keys in {
        "predictions": sources.get("predictions", {}) | guess.predictions,
        "options": guess.options,
    }.items():
        if keys:
            yield f"{section}:"
            yield from (f"  {key}: {_yaml(value)}" for key, value in keys.items())


def _aggregates(guess: Guess) -> str:
    return f"\nmetrics: {_yaml([f'mean({column})' for column in guess.aggregated])}" if guess.aggregated else ""


def _gates(names: Sequence[str], plan: Plan, result: SpecResult) -> Iterator[str]:
    assert plan.task is not None
    values = {row.metric: row.value for row in result.metrics if row.class_name is None and not row.slice}
    for name in names:
        if (value := values.get(name)) is None:
            continue
        metric = request_for(plan.task, name).metric
        low, high = metric.bounds
        slack = abs(value) * _RELATIVE_SLACK
        if high == 1 and abs(value) <= 1:
            slack = min(slack, _MOST_SLACK) if metric.better == "higher" else max(slack, _MOST_SLACK / 4)
        # An aggregate has no direction, so it is held from both sides.
        floor = _rounded(value - slack, ROUND_FLOOR)
        ceiling = _rounded(value + slack, ROUND_CEILING)
        limits = [f"min: {floor}"] * (metric.better != "lower" and float(floor) > low)
        limits += [f"max: {ceiling}"] * (metric.better != "higher" and float(ceiling) < (1 if metric.is_rate else high))
        if limits:
            yield f"  - {{metric: {_yaml(name)}, {', '.join(limits)}}}  # now {digits(value)}"


def _rounded(value: float, rounding: str) -> str:
    """To three significant digits."""
    exact = Decimal(f"{value:.12g}")
    return f"{exact.quantize(Decimal(1).scaleb(exact.adjusted() - 2), rounding).normalize():f}"


def _tail(guess: Guess, gates: list[str], has_baseline: bool) -> Iterator[str]:
    first = gates[0].partition("metric: ")[2].partition(", m")[0]
    better = ", better: higher" * bool(guess.aggregated)
    yield "# More gates to try:"
    task = task_named(guess.task)
    if "recall" in task.class_headline and not task.has_positive_class:
        yield "#  - {metric: recall, classes: all, min: 0.5, min_support: 20}"
    if guess.sliceable:
        yield f"#  - {{metric: {first}, slice: {_yaml(guess.sliceable[0])}, max_gap: 0.1, min_support: 20}}"
    if has_baseline:
        yield f'#  - {{metric: {first}, slice: "*", max_regression: 0.02, fail_when: significant{better}}}'
        return
    yield f"#  - {{metric: {first}, max_relative_regression: 0.01{better}}}"
    yield "# That last one needs a baseline: another model's predictions, or a snapshot that"
    yield "# `pytest --model-eval --model-eval-update-baseline` writes."
    yield "# baseline: {snapshot: baseline.json}"


def _create(path: Path, text: str) -> None:
    try:
        with path.open("x", encoding="utf-8") as file:
            try:
                file.write(text)
                file.flush()
            except OSError:
                path.unlink()
                raise
    except OSError as error:
        raise InputError(f"{path} cannot be written: {error.strerror}. Choose another place with --output.") from None


def _account(path: Path, guess: Guess, gates: list[str], result: SpecResult, baselines: int) -> Iterator[str]:
    if guess.assumed:
        yield "Assumed:"
        yield from (f"  {sentence}" for sentence in guess.assumed)
    yield f"Wrote {path}, with {counted(len(gates), 'gate')} from {counted(result.examples, result.unit)}:"
    yield from gates
    for check in result.checks:
        if check.outcome in ("warned", "failed", "error"):
            kind = "leakage check" if check.kind == "leakage" else check.kind
            yield f"The {kind} {shown(check.name)} does not hold: {check.message}"
    if baselines and not any(row.baseline_runs for row in result.metrics):
        yield "One baseline run suits a converted model. For retrains, give --baseline three to five runs."
    yield "Next: pytest --model-eval"
