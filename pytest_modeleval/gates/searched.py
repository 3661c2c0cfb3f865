"""A gate with `slice: "*"`: it judges all its examples together, and then each slice that a search suspects."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import NamedTuple

from pytest_modeleval.core.errors import counted
from pytest_modeleval.core.results import digits
from pytest_modeleval.engine.measurements import Measurements, Wanted
from pytest_modeleval.engine.slices import View
from pytest_modeleval.gates.comparisons import GateResult, compare_with_limits


class Suspect(NamedTuple):
    """`cost` is the factor by which its p-value allows for the search."""

    view: View
    cost: float
    withheld: tuple[str, ...]


class Suspects(NamedTuple):
    """`measurements` have the slices' columns at hand."""

    measurements: Measurements
    slices: list[Suspect]
    remark: str


Search = Callable[[GateResult], Suspects]


def suspected(result: GateResult, suspects: Suspects) -> Iterator[GateResult]:
    """The gate's result on each slice in which its metric has a value and enough support."""
    gate = result.gate
    result.remarks.append(suspects.remark)
    suspects.measurements.prepare([Wanted(gate.request, suspect.view) for suspect in suspects.slices])
    for suspect in suspects.slices:
        (row,) = suspects.measurements.measure(gate.request, suspect.view).rows
        if row.support < gate.spec.min_support:
            continue
        own = compare_with_limits(replace(gate, view=suspect.view), suspects.measurements, None, skip_baseline=False)
        row.withheld = suspect.withheld
        for comparison in own.comparisons:
            comparison.search_cost = suspect.cost
        yield own


def drop_cleared(result: GateResult) -> None:
    """The worst of thousands of slices is past any limit by chance, so it gets a remark and is no finding."""
    suspects = [comparison for comparison in result.comparisons if comparison.search_cost]
    past = [own.finding for own in suspects if (own.finding.excess or 0) > 0]
    if past and all(own.finding.outcome == "passed" for own in result.comparisons):
        row = max(past, key=lambda finding: finding.excess or 0).measured
        result.remarks.append(
            f"Furthest past the limit is {row.scope}, at {digits(row.value)} on {counted(row.support, 'example')}, "
            "which chance can explain in so wide a search. A gate that names its columns is more sensitive."
        )
    if not all(comparison.powerless for comparison in suspects):
        result.comparisons = [
            own for own in result.comparisons if not own.search_cost or own.finding.outcome != "passed"
        ]
