import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from pytest_modeleval.metrics.ordering import descending_order
from pytest_modeleval.metrics.quantiles import quantile
from pytest_modeleval.metrics.ranked import Entries, steps_of


def any_scores(dtype):
    finite = st.floats(allow_nan=False, allow_infinity=False, width=8 * np.dtype(dtype).itemsize)
    return arrays(dtype, st.integers(1, 40), elements=finite | st.sampled_from([0.0, -0.0, 0.5, -3.0]))


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@given(data=st.data())
def test_packed_keys_give_the_steps_of_a_plain_sort(dtype, data):
    scores = data.draw(any_scores(dtype))
    positive = data.draw(arrays(bool, len(scores)))
    packed, plain = (steps_of(Entries(scores, positive, weights)) for weights in (None, np.ones(len(scores))))
    for ours, expected in zip(packed, plain, strict=True):
        np.testing.assert_array_equal(ours, expected)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_order_is_stable_among_scores_that_differ_in_their_last_bits(dtype):
    random = np.random.default_rng(0)
    scores = (random.integers(-3, 4, 9000) * (1 + random.integers(0, 50, 9000) * np.finfo(dtype).eps)).astype(dtype)
    np.testing.assert_array_equal(descending_order(scores), np.argsort(-scores, kind="stable"))


@given(st.lists(st.tuples(st.integers(-9, 9), st.integers(1, 4)), min_size=1), st.floats(0, 1))
def test_quantiles_equal_numpy_on_repeated_rows(rows, share):
    values, weights = np.array(rows, float).T
    repeated = np.repeat(values, weights.astype(int))
    assert quantile(values, weights, share) == pytest.approx(np.quantile(repeated, share), abs=1e-9)
    assert quantile(repeated, None, share) == pytest.approx(np.quantile(repeated, share), abs=1e-9)
