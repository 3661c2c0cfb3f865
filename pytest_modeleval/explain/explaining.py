"""Adding explanations and examples to a spec whose gates have failed."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import chain, islice, takewhile
from typing import NamedTuple

from pytest_modeleval.core.errors import NotApplicable, counted
from pytest_modeleval.core.results import Explanation, SpecResult, digits
from pytest_modeleval.engine.measurements import Measurements, Wanted
from pytest_modeleval.engine.queries import Query
from pytest_modeleval.engine.regressions import is_of_regressions
from pytest_modeleval.engine.slices import View
from pytest_modeleval.explain.axes import FEWEST_EXAMPLES
from pytest_modeleval.explain.columns import MOST_COLUMNS, Searchable
from pytest_modeleval.explain.confirming import SliceTotals, adjusted_p_value, slice_totals
from pytest_modeleval.explain.examples import failing_examples
from pytest_modeleval.explain.failures import Failure, failures_of
from pytest_modeleval.explain.harm import Harm, HarmTotals, harm_totals
from pytest_modeleval.explain.sampling import DrawnRows
from pytest_modeleval.explain.search import Proposal

_MOST_SLICES = 3
_SAMPLED_ROWS = 40_000
_SAMPLED_CELLS = 2_000_000
# After the first slice, one with less than this share of the harm is not worth a line.
_LEAST_SHARE = 0.05


class Explained(NamedTuple):
    explanation: Explanation
    view: View


def explain(searchable: Searchable, result: SpecResult) -> None:
    plan = searchable.plan
    measurements = searchable.measurements if plan.explains else searchable.whole
    harms = _harms(failures_of(plan, result.checks, measurements), measurements)
    found: dict[Failure, list[Explained]] = {failure: [] for failure in harms}
    if plan.explains:
        found |= _explained(searchable, harms)
        unexplained = {other: failure for failure in harms if not found[failure] and (other := failure.as_errors())}
        for other, own in _explained(searchable, _harms(list(unexplained), measurements)).items():
            found[unexplained[other]] = own
        if len(searchable.columns) > MOST_COLUMNS:
            result.notes.append(f"The first {MOST_COLUMNS:,} columns were searched. `explain.columns` picks others.")
    features = [feature.column for feature in searchable.features] if plan.explains else []
    leads = {failure: own[0].view for failure, own in found.items() if own}
    if listings := failing_examples(measurements, harms, leads, features):
        result.figures = [*listings, *(figure for figure in result.figures if not is_of_regressions(figure))]
    result.explanations = [own.explanation for own in chain.from_iterable(found.values())]
    for check in (check for check in result.checks if check.kind == "gate"):
        lines = [_sentence(own) for own in result.explanations if check.name in own.checks]
        check.message = "\n".join([check.message, *lines])


def _harms(failures: Sequence[Failure], measurements: Measurements) -> dict[Failure, Harm]:
    """Without those of a user's own metric that has no errors to go by."""
    harms = {failure: failure.harm(measurements) for failure in failures}
    measurements.ask(Query(harm_totals, (harm,)) for harm in harms.values())
    usable = {}
    for failure, harm in harms.items():
        with suppress(NotApplicable):
            if measurements.get(Query(harm_totals, (harm,))).share > 0:
                usable[failure] = harm
    return usable


def _explained(searchable: Searchable, harms: dict[Failure, Harm]) -> dict[Failure, list[Explained]]:
    if not harms:
        return {}
    measurements = searchable.measurements
    drawn = DrawnRows.of(searchable, list(harms.values()), _SAMPLED_CELLS, _SAMPLED_ROWS)
    proposals = {}
    queries = {}
    for failure, harm in harms.items():
        promising = takewhile(lambda found: found.is_promising, drawn.best_slices(harm, against_rest=True))
        if proposed := list(islice(promising, _MOST_SLICES)):
            proposals[failure] = proposed
            queries[failure] = Query(slice_totals, (harm, tuple(found.terms for found in proposed)))
    measurements.ask(queries.values())
    return {
        failure: list(
            _confirmed(
                searchable,
                failure,
                proposals[failure],
                measurements.get(query),
                drawn.totals[harms[failure]],
                harms[failure],
            )
        )
        for failure, query in queries.items()
    }


def _confirmed(
    searchable: Searchable,
    failure: Failure,
    proposed: list[Proposal],
    totals: SliceTotals,
    whole: HarmTotals,
    harm: Harm,
) -> Iterator[Explained]:
    measurements = searchable.measurements
    request, view, per_class = failure.wanted
    # Without a best value, the errors are the distances from the best example.
    has_origin = failure.is_of_regression or (failure.best_value is not None and harm.is_linear)
    shift = 0 if has_origin else whole.least.value
    for rank, (found, (examples, share, amount), fresh, rest) in enumerate(zip(proposed, *totals, strict=True)):
        amount += shift * share
        p_value = adjusted_p_value(fresh, rest, found)
        if examples < FEWEST_EXAMPLES or amount <= 0 or p_value > 1 - searchable.plan.spec.confidence:
            continue
        portion = float(amount / max(whole.harm + shift * whole.share, amount))
        if rank and portion < _LEAST_SHARE:
            continue
        own = view._replace(found=found.terms)
        measurements.prepare([Wanted(request, own, per_class)])
        measured = measurements.measure(request, own, per_class)
        for row in (row for row, cell in zip(measured.rows, measured.cells, strict=True) if cell[1] == failure.column):
            row = replace(row, support=int(examples), withheld=searchable.withheld(found.terms))
            where = {term.feature.column: term.record for term in found.terms}
            yield Explained(Explanation(row, where, portion, p_value, failure.is_of_regression, failure.checks), own)


def _sentence(explanation: Explanation) -> str:
    row = explanation.measured
    against = "" if row.baseline is None else f" against the baseline's {digits(row.baseline)}"
    values = " report.html has the slice's values." if row.withheld else ""
    return (
        f"The {counted(row.support, 'example')} with {replace(row, class_name=None).scope} account for "
        f"{explanation.portion}{f' of class {row.class_name}' * (row.class_name is not None)}: "
        f"{row.metric} is {digits(row.value)} there{against}.{values}"
    )
