"""The arithmetic under the noise tests, against closed forms and simulation."""

from functools import reduce

import numpy as np
import pytest
from scipy import stats

from pytest_modeleval.noise.spread import Influences, InfluenceTally
from pytest_modeleval.noise.tails import chance_of_no_margin, holm, reach
from tests.gates.support import exact_chance


def of_means(*samples):
    """The influences on each sample's mean, with a baseline that has the values' squares."""
    cell = np.repeat(range(len(samples)), [len(x) for x in samples])
    parts = [np.array([x - x.mean(), x**2 - np.mean(x**2), np.ones(len(x))]) / len(x) for x in samples]
    return Influences(cell, np.ones(len(cell)), np.concatenate(parts, axis=1))


@pytest.mark.parametrize("unit", [1e-12, 1, 1e12])
def test_p_values_match_the_exact_tail_of_weighted_exponentials(unit):
    random = np.random.default_rng(0)
    samples = [random.normal(mean, 1, size) for mean, size in [(-0.5, 5), (0.2, 9), (1, 6), (2, 12), (9, 14)]]
    missed = np.array([1, 2, 3, 2.5, 1])
    found = chance_of_no_margin(of_means(*samples), np.concatenate(samples) * unit, missed * unit)
    assert found == pytest.approx(
        [exact_chance([*x, -b]) for x, b in zip(samples, missed, strict=True)], rel=0.08, abs=0
    )


def test_one_sided_and_balanced_samples():
    samples = [np.array(x, float) for x in ([1, 2], [-1, -2], [0, 0], [0, 0], [1, 1, -1])]
    found = chance_of_no_margin(of_means(*samples), np.concatenate(samples), np.array([0, 1, 0, 1, 1.0]))
    assert found == pytest.approx([0, 1, 1, 1, 0.5])


@pytest.mark.parametrize("tail", [0.005, 0.025, 0.2])
@pytest.mark.parametrize(("right", "rows"), [(0, 5), (1, 8), (3, 10), (10, 21), (17, 20), (2, 300), (700, 1000)])
def test_the_reach_of_a_rate_is_clopper_pearsons(right, rows, tail):
    influences = of_means(1.0 * (np.arange(rows) < right))
    missed, share = np.array([(1 - right / rows) / rows]), np.array([1 / rows])
    exact = stats.beta.isf(tail, right + 1, rows - right) - right / rows
    assert reach(influences, influences.parts[0], missed, share, tail) == pytest.approx([exact], rel=0.1)


def test_holm_equals_a_plain_loop():
    p_values = np.random.default_rng(0).random(12) ** 4
    expected = [min(1, max(q * (p_values >= q).sum() for q in p_values if q <= p)) for p in p_values]
    assert holm(p_values) == pytest.approx(expected)


def moments(influences, cell):
    copies, parts = (part[..., influences.cell == cell] for part in influences[1:])
    parts = np.r_[parts * copies.sum(), np.ones((1, len(copies)))]
    return (parts * copies) @ parts.T


def test_sigma_points_keep_the_moments_and_leave_outliers_and_small_cells_as_they_are():
    random = np.random.default_rng(0)
    whole = of_means(np.r_[random.normal(size=9000), 40], random.normal(size=400), random.exponential(size=3000))
    few = InfluenceTally.of(whole, 3).spread().influences
    assert np.bincount(few.cell).max() == 400
    assert np.isclose(whole.parts[0, 9000:9401, None], few.parts[0], rtol=1e-9).any(1).all()
    for cell in range(3):
        assert moments(few, cell) == pytest.approx(moments(whole, cell), abs=1e-6)


def test_merged_tallies_of_influences_equal_the_whole():
    random = np.random.default_rng(0)
    whole = of_means(np.r_[random.normal(size=9000), 40], random.normal(size=300), random.exponential(size=3000))
    partition = random.integers(0, 7, len(whole.cell))
    tallies = [InfluenceTally.of(whole.where(np.flatnonzero(partition == index)), 3) for index in range(7)]
    found, expected = reduce(InfluenceTally.merge, tallies).spread(), InfluenceTally.of(whole, 3).spread()
    assert found.units.tolist() == [9001, 300, 3000]
    assert np.bincount(found.influences.cell).tolist() == np.bincount(expected.influences.cell).tolist()
    for cell in range(3):
        assert moments(found.influences, cell) == pytest.approx(moments(expected.influences, cell), abs=1e-6)
