"""Laws that hold for every metric of every task."""

from dataclasses import replace

import pytest

from pytest_modeleval.tasks import task_named
from tests.laws.samples import sample_of
from tests.laws.samples.base import Names
from tests.laws.support import evaluated, every_task, seeds

pytestmark = every_task
LOSSES = {"higher": lambda value: -value, "lower": lambda value: value, "zero": abs}
NAMES = Names()


def drawn(task, seed):
    sample = sample_of(task, seed)
    return sample, sample.examples(sample.random.randint(2, 20))


def measured(sample, examples, names=NAMES, slices=(), batch_rows=None, **dataset):
    tables = sample.tables(examples, names)
    sources = {role: {"data": rows} for role, rows in tables.items()}
    return evaluated(sample.spec(sources, names, **dataset) | {"slices": slices}, batch_rows=batch_rows)


def values(sample, result, **slice_values):
    """The defined values, by metric and class."""
    named = {request.name for request in sample.requests()}
    rows = [row for row in result.metrics if row.metric in named and row.slice == slice_values]
    return {(row.metric, row.class_name): row.value for row in rows if row.value is not None}


def values_of(sample, examples, **keywords):
    return values(sample, measured(sample, examples, **keywords))


def close_to(expected):
    return pytest.approx(expected, rel=1e-9, abs=1e-9)


def test_no_metric_is_left_out(task):
    sample = sample_of(task, 0)
    defined = {name for name, _ in values_of(sample, sample.examples(60))}
    assert defined == {request.name for request in sample.requests()}
    assert set(task_named(task).metrics) <= {request.metric for request in sample.requests()}


@seeds(cost=5)
def test_values_are_in_range_and_no_better_than_a_perfect_models(task, seed):
    sample, examples = drawn(task, seed)
    metrics = {request.name: request.metric for request in sample.requests()}
    best = values_of(sample, [replace(own, candidate=sample.perfect_output(own.truth)) for own in examples])
    found = values_of(sample, examples)
    for (name, _), value in [*found.items(), *best.items()]:
        low, high = metrics[name].bounds
        assert low - 1e-12 <= value <= high + 1e-12, name
    # A value may be undefined for one of the two, such as the precision of a class that is never predicted.
    for key in found.keys() & best.keys():
        if (loss := LOSSES.get(metrics[key[0]].better)) and not metrics[key[0]].compares_models:
            assert loss(found[key]) >= loss(best[key]) - 1e-9, key


@seeds(cost=5)
def test_row_order_and_class_names_do_not_matter(task, seed):
    sample, examples = drawn(task, seed)
    other_names = Names(classes=tuple(f"kind-{name}" for name in NAMES.classes))
    shuffled = values_of(sample, sample.random.sample(examples, len(examples)), names=other_names)
    renamed_back = {(name, label and label.removeprefix("kind-")): value for (name, label), value in shuffled.items()}
    assert renamed_back == close_to(values_of(sample, examples))


@seeds(cost=5)
def test_whole_weights_equal_repeated_rows(task, seed):
    sample, examples = drawn(task, seed)
    weighted = [replace(own, weight=sample.random.randint(own.number < 2, 3)) for own in examples]
    copies = [own for own in weighted for _ in range(own.weight)]
    repeated = [replace(own, number=number) for number, own in enumerate(copies)]
    expected = values_of(sample, repeated)
    # What describes the evaluation set counts each example once, unless its weight is 0.
    of_the_data = {request.name for request in sample.requests() if request.metric.noise.is_of_the_data}
    unweighted = values_of(sample, [own for own in weighted if own.weight])
    expected |= {key: value for key, value in unweighted.items() if key[0] in of_the_data}
    assert values_of(sample, weighted, weight="w") == close_to(expected)


@seeds(cost=15)
def test_tiny_batches_equal_the_whole(task, seed):
    sample, examples = drawn(task, seed)
    rows = sample.random.randint(1, 3)
    examples = examples[: 3 * rows]
    assert values_of(sample, examples, batch_rows=rows) == close_to(values_of(sample, examples))


@seeds(cost=10)
def test_a_slice_equals_the_filtered_data(task, seed):
    sample, examples = drawn(task, seed)
    sliced = measured(sample, examples, slices=["part"])
    for part in {own.part for own in examples}:
        members = [own for own in examples if own.part == part]
        assert values(sample, sliced, part=part) == close_to(values_of(sample, members))
