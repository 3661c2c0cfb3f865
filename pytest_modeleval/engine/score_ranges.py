"""Exact curves of more scores than memory holds: each range of scores is ranked alone, below the weight above it."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from math import prod
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple

import numpy as np

from pytest_modeleval.core.arrays import Floats, Ints, in_threads, offsets_of, owners_of, ranges
from pytest_modeleval.core.merging import Accumulator
from pytest_modeleval.core.progress import progress
from pytest_modeleval.engine.runners import Call, Runner
from pytest_modeleval.metrics.curves import plotted_steps
from pytest_modeleval.metrics.ranked import Curves, Entries, Ranked, Reductions
from pytest_modeleval.sources.workspace import Workspace

_SAMPLE = 200_000


class Runs(NamedTuple):
    """Rising scores in runs, two per curve: its positives, then its negatives. Empty `weights` mean 1 each."""

    lengths: Ints
    scores: Floats
    weights: Floats

    def totals(self) -> Floats:
        return (
            np.bincount(owners_of(self.lengths), self.weights, len(self.lengths)) if len(self.weights) else self.lengths
        )

    def without_ties(self) -> "Runs":
        """With equal scores as one entry, if that halves them: one very common score must not swamp its range."""
        is_new = np.ones(len(self.scores) + 1, bool)
        np.not_equal(self.scores[1:], self.scores[:-1], out=is_new[1:-1])
        if 2 * np.count_nonzero(is_new) > len(self.scores):
            return self
        is_new[offsets_of(self.lengths)] = True
        starts = np.flatnonzero(is_new)
        weights = np.add.reduceat(self.weights, starts[:-1]) if len(self.weights) else np.diff(starts).astype(float)
        return Runs(np.diff(np.searchsorted(starts, offsets_of(self.lengths))), self.scores[starts[:-1]], weights)


@dataclass(frozen=True)
class SpilledScores:
    """What stays of a ranked tally whose entries went to files: their weight per range and run, and the ranges."""

    shape: tuple[int, ...]
    edges: Floats
    totals: Floats

    def merge(self, other: "SpilledScores") -> "SpilledScores":
        return replace(self, totals=self.totals + other.totals)


def spill(ranked: Ranked, query: int, edges: Floats | None, files: Sequence[BinaryIO]) -> SpilledScores:
    """Append each range's entries to its file, after the query's number. Without `edges`, this batch's scores choose
    them.
    """
    count = prod(ranked.shape)
    sides = in_threads(lambda curve: ranked.entries(curve).sides(), range(count), ranked.size)
    runs = [run for both in sides for run in both]
    scores, weights = (np.concatenate(parts) for parts in zip(*runs, strict=True))
    if edges is None:
        sample = np.sort(scores[:: 1 + len(scores) // _SAMPLE] if len(scores) else np.zeros(1))
        edges = sample[np.arange(1, len(files)) * len(sample) // len(files)]
    cuts = np.array([[0, *np.searchsorted(run, edges), len(run)] for run, _ in runs])
    starts = offsets_of(cuts[:, -1])[:-1]
    totals = []
    for index, file in enumerate(files):
        lengths = cuts[:, index + 1] - cuts[:, index]
        chosen = ranges(starts + cuts[:, index], lengths)
        piece = Runs(lengths, scores[chosen], weights[chosen] if len(weights) else weights).without_ties()
        totals.append(piece.totals())
        for array in (np.array(query), *piece):
            np.save(file, array)
    return SpilledScores(ranked.shape, edges, np.array(totals, float))


class RangeReader:
    """Reads one range's files from all batches, a tally at a time, in the order in which they were spilled."""

    def __init__(self, files: Sequence[Path]) -> None:
        self._read_to = dict.fromkeys(filter(Path.exists, files), 0)

    def _next_runs(self, query: int) -> list[Runs]:
        pieces = []
        for path, position in self._read_to.items():
            with path.open("rb") as file:
                file.seek(position)
                number = None
                while number != query:
                    number, *runs = (np.load(file, allow_pickle=False) for _ in range(1 + len(Runs._fields)))
                pieces.append(Runs(*runs))
                self._read_to[path] = file.tell()
        return pieces

    def next_curves(self, query: int, shape: tuple[int, ...], above: Floats, totals: Floats) -> Curves:
        """The steps within the range. `above` and `totals` hold each run's weight at higher scores, and at all."""
        pieces = self._next_runs(query)
        lengths = np.array([piece.lengths for piece in pieces])
        order = ranges(offsets_of(lengths.ravel())[:-1].reshape(lengths.shape).T.ravel(), lengths.T.ravel())
        scores = np.concatenate([piece.scores for piece in pieces])[order]
        weights = None
        if any(len(piece.weights) for piece in pieces):
            weights = np.concatenate([p.weights if len(p.weights) else np.ones(len(p.scores)) for p in pieces])[order]
        bounds = offsets_of(lengths.sum(0))

        def entries(curve: int) -> Entries:
            start, middle, end = bounds[2 * curve : 2 * curve + 3]
            positive = np.zeros(end - start, bool)
            positive[: middle - start] = True
            return Entries(scores[start:end], positive, None if weights is None else weights[start:end])

        curves = Ranked(shape, entries, len(scores)).curves
        return replace(
            curves,
            true_positives=curves.true_positives + curves.at_steps(above[0::2]),
            false_positives=curves.false_positives + curves.at_steps(above[1::2]),
            positives=totals[0::2].reshape(shape),
            negatives=totals[1::2].reshape(shape),
        )


@dataclass(frozen=True)
class Reduced:
    """Stands for a ranked tally towards the formulas."""

    curves: Curves

    @classmethod
    def of(cls, spilled: SpilledScores, reductions: Reductions) -> "Reduced":
        """Curves without steps, of which every needed reduction is known."""
        totals = spilled.totals.sum(0)
        none = np.zeros(0)
        sides = (totals[side::2].reshape(spilled.shape) for side in (0, 1))
        curves = Curves(np.zeros(prod(spilled.shape) + 1, np.intp), none, none, none, none, *sides)
        curves.reductions.update(reductions)
        curves.reductions.closed = True
        return cls(curves)


Formulas = Sequence[Callable[[Reduced], object]]


def ranked_in_ranges(
    spilled: Mapping[int, tuple[SpilledScores, Formulas]], range_files: Sequence[Sequence[Any]], runner: Runner
) -> dict[int, Reduced]:
    """By query, a tally from which its formulas can be read. `range_files` is by partition and range."""
    if not spilled:
        return {}
    calls = []
    for index, files in enumerate(zip(*range_files, strict=True)):
        wanted = [
            (query, scores.shape, scores.totals[index + 1 :].sum(0), scores.totals.sum(0), formulas)
            for query, (scores, formulas) in spilled.items()
        ]
        calls.append(Call((wanted,), files))
    total = Accumulator[list[Reductions]]()
    with progress("Ranking", len(calls), "range") as advance:
        for done in runner.run(_reduce_range, calls):
            total.add(done.value)
            advance(1)
    return {query: Reduced.of(spilled[query][0], own) for query, own in zip(spilled, total.total(), strict=True)}


def _reduce_range(
    _: Workspace,
    files: list[Path],
    __: list[Path],
    wanted: Sequence[tuple[int, tuple[int, ...], Floats, Floats, Formulas]],
) -> list[Reductions]:
    reader = RangeReader(files)
    found = []
    for query, shape, above, totals, formulas in wanted:
        tally = Reduced(reader.next_curves(query, shape, above, totals))
        for formula in formulas:
            formula(tally)
        if prod(shape) == 1:
            plotted_steps(tally.curves)
        found.append(tally.curves.reductions)
    return found
