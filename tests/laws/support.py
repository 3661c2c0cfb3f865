"""What the laws share."""

import re
from dataclasses import fields, is_dataclass
from math import isclose, isnan

import pytest
from hypothesis import Phase, given, settings
from hypothesis import strategies as st

from pytest_modeleval import evaluate
from pytest_modeleval.tasks import TASK_NAMES

every_task = pytest.mark.parametrize("task", TASK_NAMES)


def seeds(cost):
    """Run with several seeds: the profile's number of examples, divided by the `cost` of one."""
    # A smaller seed is no simpler a case, so there is nothing to shrink.
    count = settings(max_examples=max(1, settings().max_examples // cost), phases=[Phase.explicit, Phase.generate])
    return lambda test: count(given(seed=st.integers(0, 2**32))(test))


def evaluated(spec, **keywords):
    result = evaluate(spec, **keywords)
    assert result.outcome != "error", [
        (check.message, check.details) for check in result.checks if check.outcome == "error"
    ]
    return result


def assert_same(actual, expected, respell=lambda text: text):
    """Two results say the same in all but their plots, which may be thinned. `respell` evens out their texts."""
    ours = dict(_leaves(_told(actual), ""))
    theirs = dict(_leaves(_told(expected), ""))
    differences = [
        f"{path}: {ours.get(path)!r} instead of {theirs.get(path)!r}"
        for path in {**theirs, **ours}
        if not _is_same(ours.get(path), theirs.get(path), respell)
    ]
    assert not differences, "\n".join(differences[:8])


def _told(result):
    return {
        "checks": result.checks,
        "examples": result.examples,
        "notes": result.notes,
        "metrics": {f"{row.metric} {row.scope}": row for row in result.metrics},
        "figures": {figure.title: "a plot" if figure.kind == "plot" else figure for figure in result.figures},
        "sheets": {sheet.file_name: [sheet.header, *map(list, sheet.rows())] for sheet in result.sheets},
    }


def _leaves(value, path):
    if is_dataclass(value):
        value = {field.name: getattr(value, field.name) for field in fields(value)}
    if isinstance(value, list | tuple):
        value = dict(enumerate(value))
    if isinstance(value, dict):
        for key, part in value.items():
            yield from _leaves(part, f"{path}/{key}")
    else:
        yield path, value


def _is_same(ours, theirs, respell):
    if isinstance(ours, str) and isinstance(theirs, str):
        return ours == theirs or _is_same_text(respell(ours), respell(theirs))
    if isinstance(ours, float) and isinstance(theirs, float):
        return isclose(ours, theirs, rel_tol=1e-6, abs_tol=1e-9) or (isnan(ours) and isnan(theirs))
    return ours == theirs


def _is_same_text(ours, theirs):
    """A value such as 0.62625 is rounded up or down, by the order in which it was summed."""
    rounded = re.compile(r"\d+\.\d{3,}")
    pairs = zip(rounded.findall(ours), rounded.findall(theirs), strict=True)
    return rounded.split(ours) == rounded.split(theirs) and all(
        isclose(float(a), float(b), abs_tol=1.5 * 10 ** -len(a.partition(".")[2])) for a, b in pairs
    )
