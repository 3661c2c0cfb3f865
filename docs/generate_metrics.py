"""Write metrics.md from the tasks' registries: `python docs/generate_metrics.py`."""

from collections.abc import Iterable
from math import isinf
from pathlib import Path

from pytest_modeleval.metrics.registry import Metric
from pytest_modeleval.tasks import TASK_NAMES, task_named
from pytest_modeleval.tasks.aggregates import SPELT_AGGREGATES

PAGE = Path(__file__).with_name("metrics.md")
_INTRODUCTION = """\
# Metric reference

<!-- Written by docs/generate_metrics.py from the tasks' registries. Change those, and run it again. -->

A metric has one spelling, `name[_average][@parameter]`, in specs, reports and Python.

- **Of** says whether it has an overall value, a value per class, or both. A gate judges the classes with `classes`.
- **Default** says whether it is computed unasked where the inputs allow, and at which parameters. Name any other under
  `metrics` or in a gate. Detection's default is the VOC-style metrics for `voc` data, and COCO's otherwise.
- Every metric is undefined on no examples, and **Undefined when** gives its other cases. A gate on an undefined value
  is an error.

[Coming from other tools](coming-from.md) maps their names to these.
"""
_HEADER = ("Metric", "Meaning", "Of", "Better", "Range", "Default", "Undefined when")
_BETTER = {"higher": "higher", "lower": "lower", "zero": "nearer 0", None: "as `better` says"}


def page() -> str:
    sections = [_INTRODUCTION, "Tasks: " + ", ".join(f"[{name}](#{name})" for name in TASK_NAMES) + ".\n"]
    for name in TASK_NAMES:
        task = task_named(name)
        rows = [_row(metric, metric.pattern, _default(metric)) for metric in task.metrics]
        lead = f"An example is one {task.unit}."
        if not task.needs_truth:
            lead = "The aggregates of a column x also work beside every task that is read from a table."
            rows += [_row(metric, spelling, "no") for spelling, metric in SPELT_AGGREGATES.items()]
        sections.append(f"## {name}\n\n{lead}\n\n{_table(rows)}")
    return "\n".join(sections)


def _row(metric: Metric, spelling: str, default: str) -> tuple[str, ...]:
    scope = "both" if metric.overall and metric.per_class else "overall" if metric.overall else "class"
    meaning = metric.summary + ("" if metric.weighted else ". It cannot use weights")
    undefined = "" if metric.undefined == Metric.undefined else metric.undefined
    better = "neither" if metric.noise.is_of_the_data else _BETTER[metric.better]
    return f"`{spelling}`", meaning, scope, better, _range(*metric.bounds), default, undefined


def _default(metric: Metric) -> str:
    if metric.default and metric.parameter:
        return ", ".join(f"{value:g}" for value in metric.parameter.defaults) or "no"
    return "yes" if metric.default else "no"


def _range(low: float, high: float) -> str:
    if isinf(low):
        return "any" if isinf(high) else f"up to {high:.4g}"
    return f"from {low:.4g}" if isinf(high) else f"{low:.4g} to {high:.4g}"


def _table(rows: Iterable[tuple[str, ...]]) -> str:
    lines = [_HEADER, ("---",) * len(_HEADER), *rows]
    return "".join("| " + " | ".join(cell.replace("|", r"\|") for cell in line) + " |\n" for line in lines)


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8")
