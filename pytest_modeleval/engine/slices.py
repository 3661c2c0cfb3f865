"""Cutting the examples into slices, as one grouping for all of a column's values."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import pairwise, starmap
from typing import NamedTuple

import numpy as np

from pytest_modeleval.core.arrays import Ints, factorize
from pytest_modeleval.core.errors import InputError, listed, shown
from pytest_modeleval.core.memo import once
from pytest_modeleval.sources.features import Term, range_name
from pytest_modeleval.sources.filters import Condition, conditions_of, described
from pytest_modeleval.sources.labels import Labels, label_order
from pytest_modeleval.sources.table import Table
from pytest_modeleval.sources.values.text import folded
from pytest_modeleval.spec.section import Filter

MAX_SLICES = 100_000

Bins = Mapping[str, Sequence[float]]


class View(NamedTuple):
    """The columns to slice by, among the examples that `where` keeps. The default is the whole data.

    `found` narrows it to a slice that a search has formed, and `without` leaves out the rows that meet any such term.
    `weight` is a gate's own column of weights.
    """

    by: tuple[str, ...] = ()
    where: tuple[Condition, ...] = ()
    found: tuple[Term, ...] = ()
    without: tuple[Term, ...] = ()
    weight: str | None = None

    @classmethod
    def of(cls, by: Sequence[str] | None, where: Mapping[str, Filter] | None = None) -> "View":
        return cls(tuple(sorted(set(by or ()))), conditions_of(where or {}))

    @property
    def columns(self) -> list[str]:
        return [*self.by, *(condition.column for condition in self.where)]

    def name_of(self, metric: str) -> str:
        """Values under a gate's own weights are kept apart from the others by their name."""
        return f"{metric} weighted by {self.weight}" if self.weight else metric


WHOLE = View()


# A slice's value in each of a view's `by` columns.
SliceKey = tuple[str, ...]


class SlicesSeen(NamedTuple):
    """The slices that occur, and the labels of each column of the `where`."""

    keys: frozenset[SliceKey]
    labels: dict[str, frozenset[str]]


@dataclass(frozen=True)
class Slices:
    """A view's slices in all the data, in order. The examples that `where` leaves out are one further group."""

    view: View
    keys: Sequence[SliceKey] = field(default=((),), compare=False)

    @classmethod
    def of(cls, view: View, seen: SlicesSeen, bins: Bins, table_name: str) -> "Slices":
        for condition in view.where:
            condition.refuse_absent(seen.labels[condition.column], table_name)
        if not seen.keys:
            raise InputError(f"{table_name}: no example has {described(view.where)}. Loosen `where`.")
        _refuse_too_many(len(seen.keys), view)
        orders = [_bin_names(edges).index if (edges := bins_of(column, bins)) else label_order for column in view.by]
        return cls(
            view, sorted(seen.keys, key=lambda key: [order(name) for order, name in zip(orders, key, strict=True)])
        )

    @property
    def count(self) -> int:
        return len(self.keys) + bool(self.view.where or self.view.found or self.view.without)

    @cached_property
    def names(self) -> list[dict[str, str]]:
        filters = {condition.column: condition.wanted for condition in self.view.where}
        filters |= {term.feature.column: term.words for term in self.view.found}
        return [filters | dict(zip(self.view.by, key, strict=True)) for key in self.keys]


def bins_of(column: str, bins: Bins) -> Sequence[float] | None:
    return next((edges for name, edges in bins.items() if folded(name) == folded(column)), None)


def slice_labels(table: Table, name: str, bins: Bins) -> Labels:
    column = table.require(name, "slicing")
    edges = bins_of(name, bins)
    return _binned(table, column, tuple(edges)) if edges else table.labels(column, True, frozenset())


def own_slices(view: View, labels_of: Callable[[str], Labels], table: Table) -> tuple[list[SliceKey], Ints]:
    """The slices of some examples, and each one's index among them. Those left out by `where` have the next index."""
    kept = np.ones(len(table), bool)
    for term in view.found:
        kept &= term.holds(table)
    for term in view.without:
        kept &= ~term.holds(table)
    for condition in view.where:
        kept &= condition.holds(labels_of(condition.column))
    rows = slice(None) if kept.all() else np.flatnonzero(kept)
    keys: list[SliceKey] = [()] if kept.any() else []
    index: Ints = np.zeros(np.count_nonzero(kept), np.intp)
    for name in view.by:
        labels = labels_of(name)
        pairs, index = factorize(index * len(labels.names) + labels.codes[rows])
        _refuse_too_many(len(pairs), view)
        parents, codes = np.divmod(pairs, len(labels.names))
        keys = [
            (*keys[parent], labels.names[code]) for parent, code in zip(parents.tolist(), codes.tolist(), strict=True)
        ]
    if isinstance(rows, slice):
        return keys, index
    with_rest = np.full(len(table), len(keys))
    with_rest[rows] = index
    return keys, with_rest


def _refuse_too_many(count: int, view: View) -> None:
    if count > MAX_SLICES:
        raise InputError(
            f"slicing by {listed([*map(shown, view.by)])} gives too many slices: the limit is {MAX_SLICES:,}. Slice by "
            "a coarser column, or cut a numeric one with `bins`."
        )


def _bin_names(edges: Sequence[float]) -> list[str]:
    ends = [None, *(f"{edge:.12g}" for edge in edges), None]
    return [*starmap(range_name, pairwise(ends)), ""]


@once
def _binned(table: Table, column: str, edges: Sequence[float]) -> Labels:
    values = table.raw_numbers([column])[:, 0]
    codes = np.searchsorted(np.array(edges, values.dtype), values, "right")
    if len(missing := np.flatnonzero(np.isnan(values))):
        if len(filled := missing[table.texts(column, missing) != ""]):
            raise table.error(filled, column, "not a number, so it fits none of the `bins`. Correct it, or empty it.")
        codes[missing] = len(edges) + 1
    names = _bin_names(edges)
    used, codes = factorize(codes)
    return Labels(codes, [names[code] for code in used.tolist()])
