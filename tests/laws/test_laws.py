"""Laws that hold for every metric in every task's registry."""

import pkgutil
from importlib import import_module
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from pytest_modeleval.core.errors import NotApplicable
from pytest_modeleval.engine import suite
from pytest_modeleval.engine.plan import make_plan
from pytest_modeleval.engine.python_spec import from_mapping
from pytest_modeleval.engine.slices import WHOLE, View
from pytest_modeleval.sources.opening import Sources
from pytest_modeleval.sources.workspace import Workspace
from pytest_modeleval.tasks import task_named
from tests.laws import samples

TASKS = [module.name for module in pkgutil.iter_modules(samples.__path__)]
pytestmark = pytest.mark.parametrize("task", TASKS)


def draw_sample(data, task):
    return data.draw(import_module(f"tests.laws.samples.{task}").samples)


def tallies(spec, view=WHOLE):
    """(request, per_class) -> tally, for the customary and the named metrics; and the view's slice keys."""
    plan = make_plan(from_mapping(spec, "sample", Path()))
    found = {}
    with Workspace() as workspace:
        measurements = suite.load(plan, plan.task, Sources(plan.spec.dataset, Path(), workspace), [])
        for request in [*plan.task.metrics.default_requests(), *plan.metrics]:
            for per_class, formula in enumerate([request.metric.overall, request.metric.per_class]):
                try:
                    if formula:
                        found[request.name, per_class] = request, measurements.tally(request, 0, view, bool(per_class))
                except NotApplicable:
                    pass
        return found, measurements.slices(view).keys


def values(spec):
    return {key: request.compute(tally, key[1])[0] for key, (request, tally) in tallies(spec)[0].items()}


def assert_same(actual, expected):
    assert actual.keys() <= expected.keys()
    for key in actual:
        np.testing.assert_allclose(actual[key], expected[key], rtol=1e-9, atol=1e-9, err_msg=str(key))


def test_no_metric_is_left_out(task):
    covered = set()

    @given(st.data())
    def collect(data):
        sample = draw_sample(data, task)
        for (_, per_class), (request, tally) in tallies(sample.spec(sample.examples))[0].items():
            if not np.isnan(request.compute(tally, per_class)).all():
                covered.add(request.metric.pattern.partition("(")[0])

    collect()
    assert {metric.pattern for metric in task_named(task).metrics} <= covered


@given(data=st.data())
def test_values_are_in_range(task, data):
    sample = draw_sample(data, task)
    for (name, per_class), (request, tally) in tallies(sample.spec(sample.examples))[0].items():
        value, (low, high) = request.compute(tally, per_class), request.metric.bounds
        assert not (value < low - 1e-12).any() and not (value > high + 1e-12).any(), name


@given(data=st.data())
def test_a_perfect_model_scores_best(task, data):
    sample = draw_sample(data, task)
    best = values(sample.spec(sample.examples, perfect=True))
    for key, (request, tally) in tallies(sample.spec(sample.examples))[0].items():
        loss = {"higher": np.negative, "lower": np.positive, "zero": np.abs}.get(request.metric.better)
        if loss:
            assert not np.any(loss(request.compute(tally, key[1])[0]) < loss(best[key]) - 1e-9), key


@given(data=st.data())
def test_row_order_and_class_names_do_not_matter(task, data):
    sample = draw_sample(data, task)
    shuffled = data.draw(st.permutations(sample.examples))
    assert_same(values(sample.spec(shuffled, renamed=True)), values(sample.spec(sample.examples)))


@given(data=st.data())
def test_whole_weights_equal_repeated_rows(task, data):
    sample = draw_sample(data, task)
    weights = [1] + [data.draw(st.integers(0, 3)) for _ in sample.examples[1:]]
    repeated = [example for example, weight in zip(sample.examples, weights, strict=True) for _ in range(weight)]
    assert_same(values(sample.spec(sample.examples, weights=weights)), values(sample.spec(repeated)))


@given(data=st.data())
def test_merged_tallies_equal_the_whole(task, data):
    sample = draw_sample(data, task)
    cut = data.draw(st.integers(1, len(sample.examples) - 1))
    first, second = (tallies(sample.spec(part))[0] for part in (sample.examples[:cut], sample.examples[cut:]))
    merged = {key: request.compute(tally.merge(second[key][1]), key[1])[0] for key, (request, tally) in first.items()}
    assert_same(merged, values(sample.spec(sample.examples)))


@given(data=st.data())
def test_a_slice_equals_the_filtered_data(task, data):
    sample = draw_sample(data, task)
    parts = [data.draw(st.sampled_from("abc")) for _ in sample.examples]
    sliced, keys = tallies(sample.spec(sample.examples, slices=parts), View.of(["part"]))
    for group, key in enumerate(keys):
        members = [example for example, part in zip(sample.examples, parts, strict=True) if part == key["part"]]
        in_slice = {key: request.compute(tally, key[1])[group] for key, (request, tally) in sliced.items()}
        assert_same(in_slice, values(sample.spec(members)))
