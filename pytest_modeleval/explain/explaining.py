"""Adding explanations and examples to a spec whose gates have failed."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import islice, takewhile
from typing import NamedTuple

from pytest_modeleval.core.errors import InputError, NotApplicable, counted
from pytest_modeleval.core.results import Explanation, MetricValue, SpecResult, digits
from pytest_modeleval.engine.measurements import Measurements
from pytest_modeleval.engine.queries import Query
from pytest_modeleval.engine.regressions import is_of_regressions
from pytest_modeleval.engine.slices import View
from pytest_modeleval.explain.axes import FEWEST_EXAMPLES
from pytest_modeleval.explain.columns import MOST_COLUMNS, Searchable
from pytest_modeleval.explain.confirming import SliceTotals, adjusted_p_value, slice_totals
from pytest_modeleval.explain.examples import failing_examples
from pytest_modeleval.explain.failures import Failure, failures_of
from pytest_modeleval.explain.harm import Harm, harm_totals
from pytest_modeleval.explain.sampling import DrawnRows
from pytest_modeleval.explain.search import Proposal
from pytest_modeleval.sources.features import Term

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
    found: dict[Failure, list[Explained]] = {}
    if plan.explains:
        found = _explained(searchable, harms)
        unexplained = {other: failure for failure in harms if not found[failure] and (other := failure.as_errors())}
        for other, own in _explained(searchable, _harms(list(unexplained), measurements)).items():
            found[unexplained[other]] = own
        if len(searchable.columns) > MOST_COLUMNS:
            result.notes.append(f"The first {MOST_COLUMNS:,} columns were searched. `explain.columns` picks others.")
    features = [feature.column for feature in searchable.features] if plan.explains else []
    leads = {failure: own[0].view for failure, own in found.items() if own}
    if listings := failing_examples(measurements, harms, leads, features):
        result.figures = [*listings, *(figure for figure in result.figures if not is_of_regressions(figure))]
    for failure, slices in found.items():
        for explanation, _ in slices:
            result.explanations += [explanation] * (not explanation.checks)
            explanation.checks += failure.checks
    for check in (check for check in result.checks if check.kind == "gate"):
        lines = [_sentence(own) for own in result.explanations if check.name in own.checks]
        check.message = "\n".join([check.message, *lines])


def _harms(failures: Sequence[Failure], measurements: Measurements) -> dict[Failure, Harm]:
    """Gates that slice one metric in different ways share its harm. A user's metric may have no errors to go by."""
    shared: dict[object, Harm] = {}
    harms = {}
    for failure in failures:
        key = (failure.gate.request.name, *failure.wanted[1:], failure.column, failure.excess)
        if key not in shared:
            shared[key] = Harm.of(measurements, failure.wanted, failure.column, failure.excess)
        harms[failure] = shared[key]
    measurements.ask(Query(harm_totals, (harm,)) for harm in shared.values())
    usable = {}
    for failure, harm in harms.items():
        with suppress(NotApplicable):
            if measurements.get(Query(harm_totals, (harm,))).share > 0:
                usable[failure] = harm
    return usable


def _explained(searchable: Searchable, harms: dict[Failure, Harm]) -> dict[Failure, list[Explained]]:
    if not harms:
        return {}
    failures = {harm: failure for failure, harm in harms.items()}
    drawn = DrawnRows.of(searchable, list(failures), _SAMPLED_CELLS, _SAMPLED_ROWS)
    proposals = {}
    for harm in failures:
        promising = takewhile(lambda found: found.is_promising, drawn.best_slices(harm, against_rest=True))
        proposals[harm] = list(islice(promising, _MOST_SLICES))
    searchable.measurements.ask(_totals_query(harm, own) for harm, own in proposals.items() if own)
    found = {harm: list(_confirmed(searchable, failures[harm], harm, own)) for harm, own in proposals.items() if own}
    return {failure: found.get(harm, []) for failure, harm in harms.items()}


def _totals_query(harm: Harm, proposals: Sequence[Proposal]) -> Query[SliceTotals]:
    return Query(slice_totals, (harm, tuple(proposal.terms for proposal in proposals)))


def _confirmed(searchable: Searchable, failure: Failure, harm: Harm, proposals: list[Proposal]) -> Iterator[Explained]:
    measurements = searchable.measurements
    whole = measurements.get(Query(harm_totals, (harm,)))
    totals = measurements.get(_totals_query(harm, proposals))
    # Without a best value, the errors are the distances from the best example.
    has_origin = failure.is_of_regression or (failure.best_value is not None and harm.is_linear)
    shift = 0 if has_origin else whole.least.value
    earlier: list[Term] = []
    for proposal, (examples, share, amount), fresh, rest in zip(proposals, *totals, strict=True):
        amount += shift * share
        if examples < FEWEST_EXAMPLES or amount <= 0:
            continue
        portion = float(amount / max(whole.harm + shift * whole.share, amount))
        if earlier and portion < _LEAST_SHARE:
            continue
        if earlier and failure.gate.request.metric.merging == "score ranges":
            # Misplaced scores also move the places of sound ones, so the harm is measured again without them. The
            # fault may reach beyond an earlier slice, so all that meet any of its conditions are left out.
            others = failure.wanted._replace(view=failure.wanted.view._replace(without=tuple(earlier)))
            try:
                remaining = Harm.of(measurements, others, failure.column, failure.excess)
            except InputError:
                return
            _, (fresh,), (rest,) = measurements.get(_totals_query(remaining, [proposal]))
        if (p_value := adjusted_p_value(fresh, rest, proposal)) > 1 - searchable.plan.spec.confidence:
            continue
        earlier += proposal.terms
        view = failure.wanted.view._replace(found=proposal.terms)
        row = _measured(measurements, failure, view)
        row = replace(row, support=int(examples), withheld=searchable.withheld(proposal.terms))
        where = {term.feature.column: term.record for term in proposal.terms}
        yield Explained(Explanation(row, where, portion, p_value, failure.is_of_regression, []), view)


def _measured(measurements: Measurements, failure: Failure, view: View) -> MetricValue:
    """A slice may hold none of the class, and yet harm its precision."""
    wanted = failure.wanted._replace(view=view)
    measurements.prepare([wanted])
    class_name = failure.faults[0].measured.class_name
    name = view.name_of(wanted.request.name)
    undefined = MetricValue(name, class_name, measurements.slices(view).names[0], None, None, 0)
    with suppress(NotApplicable):
        return next((row for row in measurements.measure(*wanted).rows if row.class_name == class_name), undefined)
    return undefined


def _sentence(explanation: Explanation) -> str:
    row = explanation.measured
    examples = f"The {counted(row.support, 'example')} with {replace(row, class_name=None).scope}"
    of_class = "" if row.class_name is None else f" in class {row.class_name}"
    against = "" if row.baseline is None else f", against the baseline's {digits(row.baseline)}"
    there = "" if row.value is None else f": {row.metric} is {digits(row.value)} there{against}"
    values = " report.html has the slice's values." if row.withheld else ""
    return f"{examples} account for {explanation.portion}{of_class}{there}.{values}"
