"""One test for every limit: Gaffke's test for a mean, which weighs the units by exponentials.

With x the units' parts of a measured margin, the p-value is P(sum(E x) - E0 b <= 0). The extra unit b stands for
what the sample may have missed, and makes the test valid at any size. For a proportion this is the exact binomial
(Clopper-Pearson) test, and for paired right-or-wrong answers the exact McNemar test. The tail is computed, not
simulated, so any p-value can be resolved and no seed is involved.
"""

from math import erfc, sqrt
from statistics import NormalDist

import numpy as np

from pytest_modeleval.core.arrays import Floats
from pytest_modeleval.noise.spread import SHARE, Influences

_STEPS = 200


def chance_of_no_margin(influences: Influences, parts: Floats, missed: Floats) -> Floats:
    """The p-value of each cell, by the saddlepoint approximation (Barndorff-Nielsen's r*)."""
    cells = len(missed)
    units = Influences(np.r_[influences.cell, np.arange(cells)], np.r_[influences.copies, np.ones(cells)], parts)
    x = np.r_[parts, -missed]
    scale = units.largest(np.abs(x), cells)
    x = x / np.where(scale > 0, scale, 1)[units.cell]
    x[np.abs(x) < 1e-9] = 0
    above = units.largest(x, cells)
    below = units.largest(-x, cells)
    two_sided = (above > 0) & (below > 0)
    x *= two_sided[units.cell]
    t = _saddlepoint(units, x, -1 / np.where(two_sided, below, 1), 1 / np.where(two_sided, above, 1))
    tx = t[units.cell] * x
    w = np.sign(t) * np.sqrt(np.maximum(2 * units.total(np.log1p(-tx), cells), 0))
    u = t * np.sqrt(units.total((x / (1 - tx)) ** 2, cells))
    with np.errstate(all="ignore"):
        z = np.where(np.abs(w) > 1e-3, w + np.log(u / w) / w, w)
    return np.where(two_sided, [erfc(-value / sqrt(2)) / 2 for value in z.tolist()], np.where(above > 0, 0.0, 1.0))


def _saddlepoint(units: Influences, x: Floats, low: Floats, high: Floats) -> Floats:
    """Where the cumulant function is least, by Newton steps that stay between its poles."""
    t = np.zeros(len(low))
    for _ in range(_STEPS):
        tilted = x / (1 - t[units.cell] * x)
        slope = units.total(tilted, len(t))
        curvature = units.total(tilted * tilted, len(t))
        moving = slope * slope > 1e-16 * curvature
        if not moving.any():
            break
        low = np.where(slope < 0, t, low)
        high = np.where(slope > 0, t, high)
        step = t - slope / np.where(moving, curvature, 1)
        t = np.where(moving, np.where((low < step) & (step < high), step, (low + high) / 2), t)
    return t


def reach(influences: Influences, parts: Floats, missed: Floats, unit_share: Floats, tail: float) -> Floats:
    """How far above its estimate the value may lie: the test inverted, through three moments (Wilson-Hilferty)."""
    cells = len(missed)
    shares = influences.parts[SHARE]
    whole = 1 + unit_share
    centre = missed / whole
    residuals = parts - centre[influences.cell] * shares
    extra = missed - centre * unit_share
    lumpiness = (influences.total(shares**2, cells) + unit_share**2) / whole**2
    variance = (influences.total(residuals**2, cells) + extra**2) / whole**2 / (1 + lumpiness)
    third = 2 * (influences.total(residuals**3, cells) + extra**3) / whole**3 / (1 + lumpiness) / (1 + 2 * lumpiness)
    z = NormalDist().inv_cdf(1 - tail)
    with np.errstate(all="ignore"):
        skew = np.clip(np.nan_to_num(third / variance**1.5), -2, 2)
        skewed = 2 / skew * (np.maximum(1 + skew * z / 6 - skew**2 / 36, 0) ** 3 - 1)
    return np.maximum(centre + np.sqrt(variance) * np.where(np.abs(skew) > 1e-4, skewed, z), 0)


def holm(p_values: Floats) -> Floats:
    """P-values adjusted so that the chance of any false alarm among them all keeps to the level."""
    order = np.argsort(p_values, kind="stable")
    adjusted = np.empty(len(order))
    adjusted[order] = np.minimum(np.maximum.accumulate(p_values[order] * np.arange(len(order), 0, -1)), 1)
    return adjusted
