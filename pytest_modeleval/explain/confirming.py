"""Testing the slices that the search proposes, on all the examples and with groups as the units of noise."""

from collections.abc import Sequence
from math import erfc, exp, sqrt
from typing import NamedTuple

import numpy as np

from pytest_modeleval.core.arrays import Bools, Floats
from pytest_modeleval.engine.batch import Batch
from pytest_modeleval.explain.harm import Harm
from pytest_modeleval.explain.search import Proposal, Totals, z_score
from pytest_modeleval.sources.features import Term


class SliceTotals(NamedTuple):
    """For each proposed slice. `whole` has its examples, share and harm.

    `fresh` and `rest` hold the moments of its rows that no earlier slice has, and of the rows that are left after it.
    """

    whole: Floats
    fresh: Floats
    rest: Floats


def slice_totals(batch: Batch, harm: Harm, proposed: Sequence[tuple[Term, ...]]) -> SliceTotals:
    harms, shares, in_view = harm(batch)
    left = in_view
    groups = batch.groups()
    weights = batch.grouping(harm.slices).weights
    whole = []
    fresh = []
    rest = []

    def moments(is_chosen: Bools) -> Floats:
        """Sums over the units of the share, the harm, and their three products."""
        rows = np.flatnonzero(is_chosen)
        share, own = (np.bincount(groups.codes[rows], part[rows]) if groups else part[rows] for part in (shares, harms))
        return np.array([share.sum(), own.sum(), share @ share, share @ own, own @ own])

    for terms in proposed:
        inside = np.logical_and.reduce([in_view, *(term.holds(batch.table) for term in terms)])
        examples = np.count_nonzero(inside if weights is None else inside & (weights > 0))
        whole.append([examples, shares[inside].sum(), harms[inside].sum()])
        fresh.append(moments(left & inside))
        left = left & ~inside
        rest.append(moments(left))
    return SliceTotals(np.array(whole), np.array(fresh), np.array(rest))


def adjusted_p_value(fresh: Floats, rest: Floats, found: Proposal) -> float:
    """Against the slice's having no more harm for its size than the rest."""
    if not (fresh[0] > 0 and rest[0] > 0 and np.isfinite(fresh + rest).all()):
        return 1
    mean = (fresh[1] + rest[1]) / (fresh[0] + rest[0])

    def centred(moments: Floats) -> Totals:
        share, harm, share_squares, products, squares = moments
        return Totals(
            share, harm - mean * share, np.maximum(squares - 2 * mean * products + mean**2 * share_squares, 0)
        )

    z = float(z_score(centred(fresh), centred(fresh + rest), against_rest=True))
    return min(1.0, erfc(z / sqrt(2)) / 2 * exp(found.log_cost))
