"""Influences on a metric of sums: the change when a unit's own tally is taken out of its slice's."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from pytest_modeleval.core.arrays import Floats, Ints, factorize, ratio
from pytest_modeleval.metrics.sums import Addends, Sums
from pytest_modeleval.metrics.tally import Grouping
from pytest_modeleval.noise.sample import Sample
from pytest_modeleval.noise.spread import BASELINE, CANDIDATE, SHARE, Influences, Spread

# Units times classes. Beyond it, units are dealt into random blocks, which are just as independent.
_MOST_CELLS = 2_000_000
_FEWEST_BLOCKS = 256


class Units(NamedTuple):
    """Each example's unit, and each unit's slice. One entry stands for `copies` units with the same content."""

    of_example: Ints
    slice: Ints
    copies: Floats


def jackknife(sample: Sample) -> Spread:
    evidence = [found for found in sample.evidence if isinstance(found, Addends)]
    width = max(terms.columns for found in evidence for terms in found.terms.values())
    units, blocks = _units(sample, evidence), 0
    if len(units.slice) * width > _MOST_CELLS:
        blocks = max(_FEWEST_BLOCKS, _MOST_CELLS // (8 * width * sample.grouping.count))
        seats = sample.seats()
        units = _within_slices(sample, np.random.default_rng(0).integers(0, blocks, seats.max() + 1)[seats], blocks)
    step = max(1, _MOST_CELLS // width)
    if len(units.slice) <= step:
        own = [found.tally(Grouping(units.of_example, len(units.slice), sample.grouping.weights)) for found in evidence]
        totals = [_by_slice(tally, units.slice, sample.grouping.count) for tally in own]
        return left_out(sample, [influences_of(sample, totals, own, units.slice, units.copies)], blocks)
    totals, pieces = [found.tally(sample.grouping) for found in evidence], []
    for start in range(0, len(units.slice), step):
        chosen = slice(start, start + step)
        size = len(units.slice[chosen])
        index = np.where(units.of_example < start, size, np.minimum(units.of_example - start, size))
        own = [found.tally(Grouping(index, size + 1, sample.grouping.weights)) for found in evidence]
        own = [Sums({name: total[:size] for name, total in tally.items()}) for tally in own]
        pieces.append(influences_of(sample, totals, own, units.slice[chosen], units.copies[chosen]))
    return left_out(sample, pieces, blocks)


def _units(sample: Sample, evidence: list[Addends]) -> Units:
    if sample.groups is not None:
        return _within_slices(sample, sample.groups, int(sample.groups.max()) + 1)
    every = [terms for found in evidence for terms in found.terms.values()]
    discrete = all(
        t.example is None and (t.value is None or (t.value.dtype == bool and t.value.size == len(t.value)))
        for t in every
    )
    if sample.grouping.weights is not None or not discrete:
        return Units(np.arange(sample.examples), sample.slice_index, np.ones(sample.examples))
    digits = {id(terms.column): (terms.column, terms.columns) for terms in every if terms.column is not None}
    digits |= {id(terms.value): (terms.value.ravel(), 2) for terms in every if terms.value is not None}
    kind, kinds = np.zeros(sample.examples, np.intp), 1
    for values, base in digits.values():
        if kinds * base > 2**40:
            distinct, kind = factorize(kind)
            kinds = len(distinct)
        kind *= base
        kind += values
        kinds *= base
    units = _within_slices(sample, kind, kinds)
    return units._replace(copies=np.bincount(units.of_example).astype(float))


def _within_slices(sample: Sample, codes: Ints, count: int) -> Units:
    distinct, index = factorize(codes if sample.grouping.index is None else sample.grouping.index * count + codes)
    return Units(index, distinct // count, np.ones(len(distinct)))


def _by_slice(own: Sums, slices: Ints, count: int) -> Sums:
    totals = Sums()
    for name, values in own.items():
        totals[name] = values.sum(0, keepdims=True) if count == 1 else np.zeros((count, *values.shape[1:]))
        if count > 1:
            np.add.at(totals[name], slices, values)
    return totals


def influences_of(sample: Sample, totals: list[Sums], own: list[Sums], slices: Ints, count: Floats) -> Influences:
    """`own` holds, per model, the tally of each entry's `count` units together."""
    parts = np.zeros((3, len(slices), sample.columns))
    at = slices if sample.grouping.count > 1 else slice(None)
    for model, (total, tally) in enumerate(zip(totals, own, strict=True)):
        whole = Sums({name: values[at] for name, values in total.items()})
        one = tally if count.max() == 1 else Sums({name: (values.T / count).T for name, values in tally.items()})
        rest = Sums({name: _less(whole[name], values) for name, values in one.items()})
        if sample.averaged:
            parts[model], share = _through_classes(sample, one, whole, rest, sample.values(totals[-1])[at])
        else:
            share = _shares(sample, one, whole)
            # The factor makes the influence on a ratio of sums exact.
            parts[model] = (sample.values(total)[at] - sample.values(rest)) * (1 - share)
        parts[SHARE] += share / len(totals)
    parts[np.isnan(parts)] = 0
    cell = (slices[:, None] * sample.columns + np.arange(sample.columns)).ravel()
    influences = Influences(cell, np.repeat(count, sample.columns), parts.reshape(3, -1))
    return influences.where(np.flatnonzero(influences.parts.any(0))) if sample.per_class else influences


def _less(whole: Floats, part: Floats) -> Floats:
    """Rounding must not leave a trace of a class whose only example was taken out."""
    rest = whole - part
    rest[np.abs(rest) <= 1e-13 * np.abs(whole)] = 0
    return rest


def _through_classes(sample: Sample, one: Sums, whole: Sums, rest: Sums, usual: Floats) -> tuple[Floats, Floats]:
    """Influences and shares for a mean over classes. A class's distance from the `usual` value is put down to its own
    examples: leaving one out shows nothing of a class whose two examples both went wrong.
    """
    averaged = sample.averaged
    assert averaged is not None and averaged.metric.rests_on is not None
    values, masses = averaged.compute(whole, per_class=True), averaged.metric.rests_on
    present = whole["actual"] + whole["predicted"] > 0
    if averaged.metric.name == "recall" and sample.request.metric.name == "recall_macro":
        values = np.nan_to_num(values)
    counted = present & ~np.isnan(values)
    shares = ratio(masses(one), masses(whole))
    if not (masses(whole) > 0)[counted].all():
        shares = np.where(np.isnan(shares), ratio(*(s["actual"] + s["predicted"] for s in (one, whole))), shares)
    shares = np.nan_to_num(shares) * counted
    within = np.nan_to_num(values - averaged.compute(rest, per_class=True)) * (1 - shares) * counted
    classes = np.maximum(counted.sum(1, keepdims=True), 1)
    parts = (within + shares * np.nan_to_num(values - usual)).sum(1, keepdims=True)
    return parts / classes, shares.sum(1, keepdims=True) / classes


def _shares(sample: Sample, one: Sums, whole: Sums) -> Floats:
    rests_on = sample.request.metric.rests_on
    if rests_on is None:
        return (one["weight"] / np.where(whole["weight"] > 0, whole["weight"], 1))[:, None]
    mass = rests_on(whole)
    shares = ratio(rests_on(one), mass)
    if "actual" in whole and whole["actual"].shape == mass.shape and not mass.all():
        # The precision of a class that is never predicted rests on its examples.
        shares = np.where(mass > 0, shares, ratio(one["actual"], whole["actual"]))
    defined = ~np.isnan(shares)
    shares[~defined] = 0
    return shares if sample.per_class else shares.sum(1, keepdims=True) / np.maximum(defined.sum(1, keepdims=True), 1)


def left_out(sample: Sample, pieces: list[Influences], blocks: int) -> Spread:
    """The spread of these influences, whose units are random blocks if `blocks` counts those."""
    influences, cells = Influences.joined(pieces), sample.cells
    shares = influences.parts[SHARE]
    for model in (CANDIDATE, BASELINE)[: len(sample.evidence)]:
        influences.parts[model] -= shares * influences.total(influences.parts[model], cells)[influences.cell]
    spread = Spread.of(influences, cells)
    if not blocks:
        return spread
    # Blocks differ in size by chance alone, and by more the larger the units that they were dealt.
    unit_share = (influences.total(shares**2, cells) - 1 / blocks) * blocks / (blocks - 1)
    return replace(spread, unit_share=np.maximum(unit_share, 1 / sample.examples))
