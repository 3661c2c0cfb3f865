"""The `metric` decorator, and the metrics that users registered with it. conftest.py imports this, so it is light."""

import re
import sys
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any, Literal, TypeVar

from pytest_modeleval.core.errors import InputError, shown
from pytest_modeleval.core.user_code import blaming

Function = TypeVar("Function", bound=Callable[..., Any])
OutputKind = Literal["decisions", "probabilities", "scores"]

ENTRY_POINT_GROUP = "modeleval.metrics"
_NAME = re.compile(r"[^\W\d]\w*")


@dataclass(frozen=True, eq=False)
class UserMetric:
    """`origin` says where it is defined. Without `tasks` it serves every task."""

    name: str
    function: Callable[..., Any]
    better: Literal["higher", "lower"]
    outputs: OutputKind
    tasks: tuple[str, ...]
    origin: str
    # The split's columns that it takes, by the name of their parameter.
    columns: Mapping[str, str]
    takes_baseline: bool


# By name and origin, so that running a notebook's cell again replaces its metric.
_registered: dict[tuple[str, str], UserMetric] = {}


def metric(
    name: str | None = None,
    *,
    better: Literal["higher", "lower"],
    outputs: OutputKind = "decisions",
    tasks: str | Sequence[str] = (),
    columns: str | Sequence[str] | Mapping[str, str] = (),
    baseline: bool = False,
) -> Callable[[Function], Function]:
    """Make `function(truth, outputs)` a metric that specs can name; by default, by the function's own name.

    It gets numpy arrays with an entry per example, and returns a number, or NaN where it is undefined. It gets the
    examples' weights if it has a parameter named `weights`, `weight` or `sample_weight`. Each of the
    split's `columns` comes as a keyword of its name, or of its key in a mapping. With `baseline`, the keyword
    `baseline` holds the other model's outputs.
    """
    if better not in ("higher", "lower"):
        raise ValueError(f"`better` must be 'higher' or 'lower', not {better!r}.")
    if outputs not in ("decisions", "probabilities", "scores"):
        raise ValueError(f"`outputs` must be 'decisions', 'probabilities' or 'scores', not {outputs!r}.")
    names = [columns] if isinstance(columns, str) else columns
    by_parameter = dict(names) if isinstance(names, Mapping) else {name: name for name in names}
    caller = sys._getframe(1)
    file = caller.f_globals.get("__file__")
    line = caller.f_lineno

    def register(function: Function) -> Function:
        own_name = getattr(function, "__name__", "")
        chosen = own_name if name is None else name
        if not isinstance(chosen, str) or not _NAME.fullmatch(chosen):
            raise ValueError(f"{chosen!r} cannot name a metric. Use letters, digits and _, as in metric('cost', ...).")
        origin = "this session" if file is None else f"{file}:{own_name if own_name.isidentifier() else line}"
        served = (tasks,) if isinstance(tasks, str) else tuple(tasks)
        _registered[chosen, origin] = UserMetric(
            chosen, function, better, outputs, served, origin, by_parameter, baseline
        )
        return function

    return register


def registered(task: str | None = None) -> list[UserMetric]:
    return [entry for entry in _registered.values() if task is None or not entry.tasks or task in entry.tasks]


@cache
def load_installed() -> list[InputError]:
    """Import the packages that offer metrics. One that is broken must not stop the others, so errors are returned."""
    from importlib.metadata import entry_points

    errors = []
    for entry in entry_points(group=ENTRY_POINT_GROUP):
        try:
            with blaming(f"Loading the metrics of {shown(entry.value)}", f"(entry point {ENTRY_POINT_GROUP})"):
                entry.load()
        except InputError as error:
            errors.append(error)
    return errors
