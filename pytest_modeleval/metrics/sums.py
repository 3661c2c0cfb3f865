"""Tallies that add: confusion counts, loss sums, moments, edit counts, per-query values."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from pytest_modeleval.core.arrays import Array, Floats, Hashes, Ints, mix, ratio
from pytest_modeleval.metrics.tally import Grouping, number_bits

_BLOCK = 1 << 15


@dataclass(frozen=True, eq=False)
class Terms:
    """The terms of one sum, or of one sum per column (a class, a bin) when `width` is given.

    Term i adds `value[i]` (default 1) to `column[i]`, on behalf of `example[i]` (default i), times that example's
    weight. Without `column`, a `value` of shape (terms, width) adds to every column.
    """

    value: Array | None = None
    example: Ints | None = None
    column: Ints | None = None
    width: int | None = None

    @property
    def columns(self) -> int:
        return self.value.shape[1] if self.value is not None and self.value.ndim == 2 else self.width or 1

    def entries(self, examples: int) -> tuple[Ints, Ints, Array]:
        """Each term's example, column and value, spelt out."""
        example = np.arange(examples) if self.example is None else self.example
        if self.value is not None and self.value.ndim == 2:
            term, column = np.nonzero(self.value)
            return example[term], column, self.value[term, column]
        column = np.zeros(len(example), np.intp) if self.column is None else self.column
        return example, column, np.ones(len(example)) if self.value is None else self.value

    def digests(self, examples: int) -> Hashes:
        example, column, value = self.entries(examples)
        digests = np.zeros(examples, np.uint64)
        np.add.at(digests, example, mix(column, number_bits(value)))
        return digests

    @classmethod
    def joined(cls, parts: Sequence["Terms"], positions: Sequence[Ints]) -> "Terms":
        entries = [part.entries(len(own)) for part, own in zip(parts, positions, strict=True)]
        examples = [own[example] for (example, _, _), own in zip(entries, positions, strict=True)]
        _, column, value = map(np.concatenate, zip(*entries, strict=True))
        return cls(value, np.concatenate(examples), column, parts[0].columns)

    def total(self, grouping: Grouping, examples: int) -> Floats:
        """Of shape (groups,) or (groups, width)."""
        grouping = grouping.of_entries(self.example)
        if self.value is not None and self.value.ndim == 2:
            return _dense_total(self.value, grouping)
        cell = grouping.index
        weights = grouping.weights
        if self.column is not None and self.width is not None:
            cell = self.column if cell is None else cell.astype(np.intp, copy=False) * self.width + self.column
        shape = (grouping.count,) if self.width is None else (grouping.count, self.width)
        if cell is None and weights is not None:
            return np.full(shape, grouping.total_weight if self.value is None else _weighted_sum(self.value, weights))
        amount = _product(self.value, weights)
        if cell is not None:
            return np.bincount(cell, amount, np.prod(shape)).astype(np.float64, copy=False).reshape(shape)
        if amount is None:
            return np.full(shape, float(examples if self.example is None else len(self.example)))
        return np.full(shape, np.count_nonzero(amount) if amount.dtype == bool else amount.sum(dtype=float), float)


def _product(value: Array | None, weights: Floats | None) -> Array | None:
    if value is None or weights is None:
        return weights if value is None else value
    return value * weights


def _weighted_sum(value: Array, weights: Floats) -> float:
    """In blocks that stay in the cache. It adds as `sum` does, so that values of 1 give exactly the total weight."""
    if len(value) <= _BLOCK:
        return float((value * weights).sum(dtype=float))
    half = len(value) // 16 * 8
    return _weighted_sum(value[:half], weights[:half]) + _weighted_sum(value[half:], weights[half:])


def _dense_total(value: Array, grouping: Grouping) -> Floats:
    totals = np.empty((grouping.count, value.shape[1]))
    for index, column in enumerate(value.T):
        totals[:, index] = Terms(column).total(grouping, len(column))
    return totals


class Sums(dict[str, Floats]):
    """Named totals. Formulas index only the last axis, so that any leading axes broadcast."""

    def merge(self, other: "Sums") -> "Sums":
        return Sums({name: total + other[name] for name, total in self.items()})


@dataclass(frozen=True, eq=False)
class Addends:
    """Evidence for `Sums`. Every tally also has `weight`, the total weight of the examples."""

    examples: int
    terms: Mapping[str, Terms]

    def tally(self, grouping: Grouping) -> Sums:
        totals = {terms: terms.total(grouping, self.examples) for terms in set(self.terms.values())}
        named = {name: totals[terms] for name, terms in self.terms.items()}
        return Sums(named, weight=Terms().total(grouping, self.examples))

    def digests(self) -> Iterator[Hashes]:
        return (terms.digests(self.examples) for terms in self.terms.values())

    def on_own_scale(self, tally: Sums) -> Sums:
        """A tally of more examples as plain sums, from which those of these examples can be subtracted."""
        return tally


@dataclass(frozen=True)
class Count:
    """Evidence for the number of examples. One of weight 0 is as good as absent, and other weights do not matter."""

    examples: int

    def tally(self, grouping: Grouping) -> Sums:
        present = None if grouping.weights is None else grouping.weights > 0
        return Sums(count=Terms(present).total(Grouping(grouping.index, grouping.count), self.examples))

    def digests(self) -> Iterator[Hashes]:
        return iter(())


def per_example(values: Array) -> Addends:
    """Evidence for `mean`."""
    return Addends(len(values), {"sum": Terms(values)})


def mean(sums: Sums) -> Floats:
    return ratio(sums["sum"], sums["weight"])


def complement(sums: Sums) -> Floats:
    """1 - `mean`, without the rounding error of a subtraction from 1."""
    return ratio(sums["weight"] - sums["sum"], sums["weight"])


def defined_per_example(values: Floats) -> Addends:
    """Evidence for `mean_if_defined`. It overwrites the values that are not finite."""
    undefined = np.flatnonzero(~np.isfinite(values))
    values[undefined] = 0
    return Addends(len(values), {"sum": Terms(values), "undefined": Terms(example=undefined)})


def mean_if_defined(sums: Sums) -> Floats:
    return np.where(sums["undefined"] > 0, np.nan, mean(sums))


def quotient_terms(numerators: Array, denominators: Array) -> Addends:
    """Evidence for `quotient`."""
    return Addends(len(numerators), {"sum": Terms(numerators), "denominator": Terms(denominators)})


def quotient(sums: Sums) -> Floats:
    return ratio(sums["sum"], sums["denominator"])


def shares_of(total: str, part: Sums, whole: Sums) -> Floats:
    """`NoiseTraits.shares` of a metric that divides by that total."""
    return ratio(part[total], whole[total])[:, None]
