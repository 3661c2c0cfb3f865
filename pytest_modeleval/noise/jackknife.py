"""Influences on a metric of sums: the change when a unit's own tally is taken out of its slice's."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from pytest_modeleval.core.arrays import Floats, Ints, factorize
from pytest_modeleval.metrics.sums import Addends, Sums
from pytest_modeleval.metrics.tally import Grouping
from pytest_modeleval.noise.sample import Sample
from pytest_modeleval.noise.spread import BASELINE, CANDIDATE, SHARE, Influences, InfluenceTally

# Units times classes. Beyond it, units are put into random blocks, which are just as independent.
_MOST_CELLS = 2_000_000
_FEWEST_BLOCKS = 256


class Units(NamedTuple):
    """Each example's unit, and each unit's slice. Where they `are_kinds`, one stands for `copies` like units."""

    of_example: Ints
    slice: Ints
    copies: Floats
    are_kinds: bool = False


def jackknife(sample: Sample, totals: Sequence[Sums]) -> InfluenceTally:
    """`totals` holds each model's tally of the whole data, of which the sample may be one partition."""
    evidence: Sequence[Addends] = sample.evidence
    width = _width(evidence)
    units = _units(sample, evidence)
    blocks = 0
    if len(units.slice) * width > _MOST_CELLS:
        blocks = max(_FEWEST_BLOCKS, _MOST_CELLS // (8 * width * sample.grouping.count))
        ids = sample.unit_ids()
        units = _within_slices(sample, np.random.default_rng(0).integers(0, blocks, ids.max() + 1)[ids], blocks)
    pieces = []
    for chosen, parts in _parts_of_units(sample, totals, units, width):
        cell = (units.slice[chosen, None] * sample.columns + np.arange(sample.columns)).ravel()
        piece = Influences(cell, np.repeat(units.copies[chosen], sample.columns), parts.reshape(3, -1))
        pieces.append(piece.where(np.flatnonzero(piece.parts.any(0))) if sample.per_class else piece)
    influences = Influences.joined(pieces)
    tally = InfluenceTally.of(influences, sample.cells, repeats=units.are_kinds)
    if not blocks:
        return tally
    # Blocks differ in size by chance alone, and by more the larger the units in them.
    shares = influences.parts[SHARE]
    if_even = influences.total(shares, sample.cells) ** 2
    unit_share = (influences.total(shares**2, sample.cells) - if_even / blocks) * blocks / (blocks - 1)
    unit_share = np.maximum(unit_share, if_even / sample.examples)
    return replace(tally, largest_share=np.zeros(sample.cells), share_in_blocks=unit_share)


def jackknifed_examples(sample: Sample, totals: Sequence[Sums], column: int) -> Floats:
    """Each example's influences on one class's value in its own slice."""
    units = _units(sample, sample.evidence)
    pieces = [parts[:, :, column] for _, parts in _parts_of_units(sample, totals, units, _width(sample.evidence))]
    parts = np.concatenate(pieces, axis=1)
    if sample.traits.mean_of and len(totals) > 1:
        # Both models' classes were measured from the baseline's mean.
        change = sample.values(totals[CANDIDATE]) - sample.values(totals[BASELINE])
        parts[CANDIDATE] -= parts[SHARE] * np.nan_to_num(change[units.slice, column])
    return parts.take(units.of_example, axis=1)


def _width(evidence: Sequence[Addends]) -> int:
    return max(terms.columns for own in evidence for terms in own.terms.values())


def _parts_of_units(sample: Sample, totals: Sequence[Sums], units: Units, width: int) -> Iterator[tuple[slice, Floats]]:
    """A bounded number of units at a time."""
    totals = [own.on_own_scale(total) for own, total in zip(sample.evidence, totals, strict=True)]
    step = max(1, _MOST_CELLS // width)
    for start in range(0, len(units.slice), step):
        chosen = slice(start, start + step)
        size = len(units.slice[chosen])
        index = units.of_example
        if size < len(units.slice):
            index = np.where(index < start, size, np.minimum(index - start, size))
        tallies = [own.tally(Grouping(index, size + 1, sample.grouping.weights)) for own in sample.evidence]
        tallies = [Sums({name: total[:size] for name, total in tally.items()}) for tally in tallies]
        yield chosen, _parts(sample, totals, tallies, units.slice[chosen], units.copies[chosen])


def _units(sample: Sample, evidence: Sequence[Addends]) -> Units:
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
    kind = np.zeros(sample.examples, np.intp)
    kinds = 1
    for values, base in digits.values():
        if kinds * base > 2**40:
            distinct, kind = factorize(kind)
            kinds = len(distinct)
        kind *= base
        kind += values
        kinds *= base
    units = _within_slices(sample, kind, kinds)
    return units._replace(copies=np.bincount(units.of_example).astype(float), are_kinds=True)


def _within_slices(sample: Sample, codes: Ints, count: int) -> Units:
    distinct, index = factorize(codes if sample.grouping.index is None else sample.grouping.index * count + codes)
    return Units(index, distinct // count, np.ones(len(distinct)))


def _parts(sample: Sample, totals: Sequence[Sums], own: list[Sums], slices: Ints, count: Floats) -> Floats:
    """Of shape (3, entries, columns). `own` holds, per model, the tally of each entry's `count` units together."""
    parts = np.zeros((3, len(slices), sample.columns))
    at = slices if sample.grouping.count > 1 else slice(None)
    for model, (total, tally) in enumerate(zip(totals, own, strict=True)):
        whole = Sums({name: values[at] for name, values in total.items()})
        one = tally if count.max() == 1 else Sums({name: (values.T / count).T for name, values in tally.items()})
        rest = Sums({name: _less(whole[name], values) for name, values in one.items()})
        if sample.traits.mean_of:
            parts[model], share = _through_classes(sample, one, whole, rest, sample.values(totals[-1])[at])
        else:
            share = _shares(sample, one, whole)
            # The factor makes the influence on a ratio of sums exact.
            parts[model] = (sample.values(total)[at] - sample.values(rest)) * (1 - share)
            if sample.traits.additive:
                parts[model] -= share * sample.values(total)[at]
        parts[SHARE] += share / len(totals)
    parts[np.isnan(parts)] = 0
    return parts


def _less(whole: Floats, part: Floats) -> Floats:
    """Rounding must not leave a trace of a class whose only example was taken out."""
    rest = whole - part
    rest[np.abs(rest) <= 1e-13 * np.abs(whole)] = 0
    return rest


def _through_classes(sample: Sample, one: Sums, whole: Sums, rest: Sums, usual: Floats) -> tuple[Floats, Floats]:
    """Influences and shares for a mean over classes. A class's distance from the `usual` value is put down to its own
    examples: leaving one out shows nothing of a class whose two examples both went wrong.
    """
    assert sample.traits.shares is not None
    values = sample.request.averaged_values(whole)
    shares = sample.traits.shares(one, whole)
    counted = ~np.isnan(values + shares)
    shares = np.where(counted, shares, 0)
    within = np.nan_to_num(values - sample.request.averaged_values(rest)) * (1 - shares) * counted
    classes = np.maximum(counted.sum(1, keepdims=True), 1)
    parts = (within + shares * np.nan_to_num(values - usual)).sum(1, keepdims=True)
    return parts / classes, shares.sum(1, keepdims=True) / classes


def _shares(sample: Sample, one: Sums, whole: Sums) -> Floats:
    if sample.traits.shares is None:
        return (one["weight"] / np.where(whole["weight"] > 0, whole["weight"], 1))[:, None]
    shares = sample.traits.shares(one, whole)
    defined = ~np.isnan(shares)
    shares[~defined] = 0
    return shares if sample.per_class else shares.sum(1, keepdims=True) / np.maximum(defined.sum(1, keepdims=True), 1)
