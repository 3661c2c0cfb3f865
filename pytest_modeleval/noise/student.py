"""Student's t distribution, for any degrees of freedom from 1."""

from functools import cache

import numpy as np

from pytest_modeleval.core.arrays import Floats

_HALVINGS = 50
# Beyond this the distribution is as good as normal, and its peak too narrow for the quadrature.
_MOST_FREEDOM = 500


@cache
def _quadrature() -> tuple[Floats, Floats]:
    nodes, weights = np.polynomial.legendre.leggauss(64)
    return (nodes + 1) / 2, weights / 2


def _mass_beyond(angle: Floats, freedom: Floats) -> Floats:
    """With t = sqrt(freedom) / tan(angle), the density is in proportion to sin(angle) ** (freedom - 1)."""
    nodes, weights = _quadrature()
    return angle * (np.sin(angle[:, None] * nodes) ** (freedom[:, None] - 1) @ weights)


def upper_tail(t: Floats, freedom: Floats) -> Floats:
    freedom = np.minimum(freedom, _MOST_FREEDOM)
    half = _mass_beyond(np.full(len(t), np.pi / 2), freedom)
    tail = _mass_beyond(np.arctan2(np.sqrt(freedom), np.abs(t)), freedom) / half / 2
    return np.where(t < 0, 1 - tail, tail)


def critical_values(tail: float, freedom: Floats) -> Floats:
    """The t whose upper tail is `tail`, which is at most a half."""
    distinct, index = np.unique(np.minimum(freedom, _MOST_FREEDOM), return_inverse=True)
    angle = np.full(len(distinct), np.pi / 2)
    wanted = 2 * tail * _mass_beyond(angle, distinct)
    for halving in range(1, _HALVINGS):
        angle -= np.sign(_mass_beyond(angle, distinct) - wanted) * np.pi / 2 ** (halving + 1)
    return (np.sqrt(distinct) / np.tan(angle))[index]
