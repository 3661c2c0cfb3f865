"""What only large inputs reach gives the plain computation's result."""

import numpy as np
import pytest

from pytest_modeleval.core.arrays import sort_in_place
from pytest_modeleval.metrics.ordering import descending_runs
from pytest_modeleval.metrics.probabilities import first_maximum, rank_of_truth
from pytest_modeleval.metrics.quantiles import quantile, quantiles
from pytest_modeleval.metrics.ranked import Entries, steps_of
from pytest_modeleval.metrics.sums import Terms
from pytest_modeleval.metrics.tally import Grouping

ROWS = 140_001


def values_of(shape):
    random = np.random.default_rng(0)
    values = random.standard_normal(ROWS)
    if shape == "some close":
        values[:3000] = random.integers(-9, 9, 3000) * (1 + random.integers(0, 4, 3000) * 2.0**-52)
    return values.round() if shape == "ties" else values


@pytest.mark.parametrize("shape", ["distinct", "some close", "ties"])
def test_runs_and_steps_of_many_scores(shape):
    scores = values_of(shape)
    order, is_new = descending_runs(scores)
    np.testing.assert_array_equal(order, np.argsort(-scores, kind="stable"))
    np.testing.assert_array_equal(is_new, np.diff(scores[order], prepend=np.inf) != 0)
    positive = np.random.default_rng(1).random(ROWS) < 0.3
    counted, weighed = (steps_of(Entries(scores, positive, weights)) for weights in (None, np.ones(ROWS)))
    for ours, expected in zip(counted, weighed, strict=True):
        np.testing.assert_array_equal(ours, expected)


@pytest.mark.parametrize("shape", ["distinct", "ties"])
@pytest.mark.parametrize("weighing", ["whole", "fractions", "a giant outside the sample"])
def test_weighted_quantile_of_many_values(shape, weighing):
    values, weights = values_of(shape), np.random.default_rng(1).integers(1, 5, ROWS).astype(float)
    if weighing == "fractions":
        weights[1] = 0.01
    elif weighing != "whole":
        weights[1] = ROWS
    shares = np.array([0, 0.001, 0.5, 0.99, 1])
    assert [quantile(values, weights, share) for share in shares] == pytest.approx(
        quantiles(values, weights, shares), abs=1e-9
    )


def test_sorting_in_halves():
    keys = np.random.default_rng(0).integers(0, 1000, 2_000_001, np.uint32)
    expected = np.sort(keys)
    sort_in_place(keys)
    assert np.array_equal(keys, expected)


def test_a_weighted_share_of_everything_is_exactly_one():
    grouping = Grouping(weights=np.random.default_rng(0).random(ROWS))
    assert Terms(np.ones(ROWS, bool)).total(grouping, ROWS) == Terms().total(grouping, ROWS)
    values = values_of("distinct")
    assert Terms(values).total(grouping, ROWS) == pytest.approx(values @ grouping.weights)


@pytest.mark.parametrize("classes", [2, 255, 256, 300])
@pytest.mark.parametrize("levels", [3, 10**12])
def test_top_class_and_rank_by_columns(classes, levels):
    random = np.random.default_rng(0)
    scores = np.asfortranarray(random.integers(0, levels, (900, classes)), float)
    truth, order = random.integers(0, classes, 900), np.argsort(-scores, kind="stable")
    np.testing.assert_array_equal(first_maximum(scores), order[:, 0])
    np.testing.assert_array_equal(rank_of_truth(scores, truth), (order == truth[:, None]).argmax(1))
