"""Cutting the examples into slices, as one grouping for all of a column's values."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from pytest_modeleval.core.arrays import Ints, factorize
from pytest_modeleval.core.errors import InputError, shown
from pytest_modeleval.sources.labels import Labels, canonical
from pytest_modeleval.sources.opening import chosen_names, described
from pytest_modeleval.sources.table import Table, folded

MAX_SLICES = 100_000


@dataclass(frozen=True)
class View:
    """The columns to slice by, among the examples that `where` keeps. The default is the whole data."""

    by: tuple[str, ...] = ()
    where: tuple[tuple[str, tuple[str, ...]], ...] = ()

    @classmethod
    def of(cls, by: Sequence[str] | None, where: Mapping[str, Sequence[str]] | None = None) -> "View":
        filters = {column: tuple(sorted(set(map(canonical, values)))) for column, values in (where or {}).items()}
        return cls(tuple(sorted(set(by or ()))), tuple(sorted(filters.items())))

    @property
    def columns(self) -> list[str]:
        return [*self.by, *(column for column, _ in self.where)]


WHOLE = View()


@dataclass(frozen=True)
class Slices:
    """Each example's slice. Those that `where` left out are in one further group, which has no key."""

    keys: list[dict[str, str]]
    index: Ints | None = None
    count: int = 1


class Slicer:
    """`tables` have a row per example; a column comes from the first that has it."""

    def __init__(self, tables: Sequence[Table], bins: Mapping[str, Sequence[float]]) -> None:
        self._tables, self._bins = tables, {folded(column): edges for column, edges in bins.items()}
        self._labels: dict[str, Labels] = {}

    def labels(self, name: str) -> Labels:
        if name not in self._labels:
            table = next((table for table in self._tables if table.find(name)), self._tables[0])
            column, edges = table.require(name, "slicing"), self._bins.get(folded(name))
            self._labels[name] = _binned(table, column, edges) if edges else table.labels(column, allow_empty=True)
        return self._labels[name]

    def slices(self, view: View, strict: bool = True) -> Slices:
        """Unless `strict`, a `where` may match nothing."""
        if view == WHOLE:
            return Slices([{}])
        table = self._tables[0]
        kept = np.ones(len(table), bool)
        for name, values in view.where:
            labels = self.labels(name)
            sought = values if strict else list(set(values) & set(labels.names))
            kept &= chosen_names(labels.names, sought, name, table.name)[labels.codes]
        if not kept.any():
            if not strict:
                return Slices([], np.zeros(len(table), np.intp))
            raise InputError(f"{table.name}: no example has {described(dict(view.where))} together. Loosen `where`.")
        rows = slice(None) if kept.all() else np.flatnonzero(kept)
        keys = [{name: "|".join(values) for name, values in view.where}]
        index: Ints = np.zeros(np.count_nonzero(kept), np.intp)
        for name in view.by:
            labels = self.labels(name)
            pairs, index = factorize(index * len(labels.names) + labels.codes[rows])
            if len(pairs) > MAX_SLICES:
                raise InputError(
                    f"slicing by {shown(name)} gives {len(pairs):,} slices, and the limit is {MAX_SLICES:,}. Slice by "
                    "a coarser column, or cut a numeric one with `bins`."
                )
            parents, codes = np.divmod(pairs, len(labels.names))
            keys = [keys[p] | {name: labels.names[c]} for p, c in zip(parents.tolist(), codes.tolist(), strict=True)]
        if isinstance(rows, slice):
            return Slices(keys, index, len(keys))
        with_rest = np.full(len(table), len(keys))
        with_rest[rows] = index
        return Slices(keys, with_rest, len(keys) + 1)


def _binned(table: Table, column: str, edges: Sequence[float]) -> Labels:
    values = table.raw_numbers([column])[:, 0]
    codes = np.searchsorted(np.array(edges, values.dtype), values, "right")
    if len(missing := np.flatnonzero(np.isnan(values))):
        if len(filled := missing[table.texts(column, missing) != ""]):
            raise table.error(filled, column, "not a number, so it fits none of the `bins`. Correct it, or empty it.")
        codes[missing] = len(edges) + 1
    spelt = [f"{edge:.12g}" for edge in edges]
    names = [f"under {spelt[0]}", *(f"{low} to under {high}" for low, high in pairwise(spelt)), f"from {spelt[-1]}", ""]
    used, codes = factorize(codes)
    return Labels(codes, [names[code] for code in used.tolist()])
