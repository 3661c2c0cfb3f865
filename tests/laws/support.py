"""What the laws share."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from pytest_modeleval import evaluate
from pytest_modeleval.tasks import TASK_NAMES

every_task = pytest.mark.parametrize("task", TASK_NAMES)


def seeds(cost):
    """Run with several seeds: the profile's number of examples, divided by the `cost` of one."""
    count = settings(max_examples=max(1, settings().max_examples // cost))
    return lambda test: count(given(seed=st.integers(0, 2**32))(test))


def evaluated(spec, **keywords):
    result = evaluate(spec, **keywords)
    assert result.outcome != "error", [
        (check.message, check.details) for check in result.checks if check.outcome == "error"
    ]
    return result
