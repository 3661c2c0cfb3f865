"""The slices to hold against a gate with `slice: "*"`."""

from itertools import islice
from math import exp

from pytest_modeleval.core.errors import InputError, NotApplicable, counted, listed
from pytest_modeleval.engine.measurements import Wanted
from pytest_modeleval.explain.axes import FEWEST_EXAMPLES
from pytest_modeleval.explain.columns import MOST_COLUMNS, Searchable
from pytest_modeleval.explain.harm import Harm
from pytest_modeleval.explain.sampling import DrawnRows
from pytest_modeleval.explain.search import slice_counts
from pytest_modeleval.gates.comparisons import GateResult
from pytest_modeleval.gates.searched import Suspect, Suspects

_MOST_SLICES = 3
# A gate looks at far more rows than an explanation does, since what it misses would pass.
_SAMPLED_ROWS = 2_000_000
_SAMPLED_CELLS = 50_000_000


def suspect_slices(searchable: Searchable, result: GateResult) -> Suspects:
    """For each limit, those that are furthest past it. `result` is the gate's on all its examples."""
    gate = result.gate
    if len(searchable.columns) > MOST_COLUMNS:
        raise InputError(f'`slice: "*"` searches up to {MOST_COLUMNS:,} columns. Name them under `explain.columns`.')
    measurements = searchable.measurements
    harms = [Harm.of(measurements, Wanted(gate.request, gate.view), 0, own.excess) for own in result.comparisons]
    try:
        drawn = DrawnRows.of(searchable, harms, _SAMPLED_CELLS, _SAMPLED_ROWS)
    except NotApplicable as reason:
        raise InputError(
            f'`slice: "*"` cannot search {gate.request.name}: {reason} Name the slice\'s column.'
        ) from None
    if not drawn.axes:
        raise InputError(
            f'`slice: "*"` has no slice to judge: no column of {measurements.inputs.split.name}, other than ids, the '
            f"truth and the outputs, parts off {FEWEST_EXAMPLES} examples. Add such columns, or remove `slice`."
        )
    suspects = {}
    for harm in harms:
        for found in islice(drawn.best_slices(harm, against_rest=not harm.is_linear), _MOST_SLICES):
            view = gate.view._replace(found=found.terms)
            suspects[view] = Suspect(view, exp(found.log_cost), searchable.withheld(found.terms))
    columns = listed([axis.feature.column for axis in drawn.axes], 20)
    remark = f"The search covered {counted(int(slice_counts(drawn.axes).sum()), 'slice')} by {columns}"
    if (size := drawn.size(harms[0])) < drawn.totals[harms[0]].examples:
        remark += f", on the {counted(size, 'example')} of a sample that favours the harmed ones"
    return Suspects(measurements, list(suspects.values()), f"{remark}.")
