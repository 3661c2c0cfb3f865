"""The rows that the search looks at: all of a small split, and of a large one most of those with any harm."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple, cast

import numpy as np

from pytest_modeleval.core.arrays import Floats, Ints
from pytest_modeleval.engine.batch import Batch
from pytest_modeleval.engine.queries import Query
from pytest_modeleval.explain.axes import Axis, number_axis, text_axis
from pytest_modeleval.explain.columns import Searchable
from pytest_modeleval.explain.harm import Harm, HarmTotals, harm_totals
from pytest_modeleval.explain.search import Proposal, best_slices
from pytest_modeleval.sources.building import subtable
from pytest_modeleval.sources.features import Feature, chance_of

# Of a sample, this share is drawn evenly, and the rest in proportion to the size of each example's harm.
_EVEN = 0.3
_FEWEST_ROWS = 5000

# A column of text is its codes and the spellings that they index.
Cells = Floats | tuple[Ints, list[str]]


class _Piece(NamedTuple):
    """`weights` has each harm's counts, shares and harms, scaled up by the chance of being drawn."""

    numbers: Ints
    weights: Floats
    cells: list[Cells]


@dataclass(frozen=True)
class _Pieces:
    pieces: Sequence[_Piece]

    def merge(self, other: "_Pieces") -> "_Pieces":
        return _Pieces([*self.pieces, *other.pieces])


@dataclass(frozen=True)
class DrawnRows:
    axes: list[Axis]
    weights: dict[Harm, Floats]
    totals: dict[Harm, HarmTotals]

    @classmethod
    def of(cls, searchable: Searchable, harms: Sequence[Harm], most_cells: int, most_rows: int) -> "DrawnRows":
        measurements = searchable.measurements
        features = tuple(searchable.features)
        queries = {harm: Query(harm_totals, (harm,)) for harm in harms}
        measurements.ask(queries.values())
        totals = {harm: measurements.get(query) for harm, query in queries.items()}
        rows = min(most_rows, max(_FEWEST_ROWS, most_cells // max(len(features), 1)))
        pieces = measurements.get(Query(_draw, (tuple(harms), features, rows), (totals,))).pieces if features else []
        if not pieces:
            return cls([], {harm: np.zeros((3, 0)) for harm in harms}, totals)
        order = np.argsort(np.concatenate([piece.numbers for piece in pieces]))
        weights = np.concatenate([piece.weights for piece in pieces], axis=2)[:, :, order]
        counts = weights[:, 0].max(0)
        axes = [_axis(own, [piece.cells[at] for piece in pieces], order, counts) for at, own in enumerate(features)]
        varied = [axis for axis in axes if axis and axis.parts_off_enough(counts)]
        return cls(varied, dict(zip(harms, weights, strict=True)), totals)

    def size(self, harm: Harm) -> int:
        return int(np.count_nonzero(self.weights[harm][0]))

    def best_slices(self, harm: Harm, against_rest: bool) -> Iterator[Proposal]:
        counts, shares, harms = self.weights[harm]
        return best_slices(self.axes, counts, shares, harms, against_rest)


def _draw(
    batch: Batch, harms: Sequence[Harm], features: Sequence[Feature], most: int, totals: dict[Harm, HarmTotals]
) -> _Pieces:
    chances = np.zeros(len(batch.table))
    for harm, total in totals.items():
        own = harm(batch)
        if total.examples <= most:
            np.maximum(chances, own.inside, out=chances)
        else:
            chances += own.inside * (most / len(harms) * _EVEN / total.examples)
            chances += np.abs(own.harms) * (most / len(harms) * (1 - _EVEN) / (total.size or 1))
    numbers = batch.table.numbers_of()
    if not len(rows := np.flatnonzero(chance_of(numbers) <= chances)):
        return _Pieces([])
    weights = np.array(
        [[own.inside[rows], own.shares[rows], own.harms[rows]] for own in (harm(batch) for harm in harms)]
    )
    table = batch.table
    if len(rows) < len(table):
        table = subtable(table, [feature.column for feature in features], rows)
    cells = [table.spellings(own.column) if own.kind == "text" else own.numbers(table) for own in features]
    return _Pieces([_Piece(numbers[rows], weights / np.minimum(chances[rows], 1), cells)])


def _axis(feature: Feature, pieces: Sequence[Cells], order: Ints, counts: Floats) -> Axis | None:
    if feature.kind != "text":
        return number_axis(feature, np.concatenate(cast(Sequence[Floats], pieces))[order], counts)
    codes = []
    spellings: list[str] = []
    for own_codes, own_spellings in pieces:
        codes.append(own_codes.astype(np.intp) + len(spellings))
        spellings += own_spellings
    return text_axis(feature, np.concatenate(codes)[order], spellings, counts)
