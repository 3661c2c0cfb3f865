"""Gates that could not be judged, or could not fail, on any data."""

from collections.abc import Collection, Iterator

from pytest_modeleval.metrics.registry import Request
from pytest_modeleval.spec.model import BASELINE_LIMITS, Gate, Spec

# The key at fault, and why.
Fault = tuple[str, str]


def gate_faults(gate: Gate, request: Request, spec: Spec, percentages: Collection[str]) -> Iterator[Fault]:
    """`percentages` are the keys of the limits that were written with a `%`."""
    yield from _of_the_metric(gate, request)
    for key, bound in gate.limits.items():
        if reason := _out_of_scale(key, bound, request, key in percentages):
            yield key, reason
        if key in BASELINE_LIMITS:
            yield from _against_baseline(key, gate, request, spec)
    if request.metric.compares_models and not (spec.baseline and spec.baseline.has_outputs):
        yield (
            "metric",
            f"{request.name} compares two models example by example. Give `baseline` the other's predictions.",
        )


def _of_the_metric(gate: Gate, request: Request) -> Iterator[Fault]:
    metric = request.metric
    name = request.name
    if gate.classes is not None and metric.per_class is None:
        yield "classes", f"{name} has no value per class. Remove `classes`, or use a metric such as recall."
    if gate.classes is None and metric.overall is None:
        average = name.replace(metric.name, f"{metric.name}_macro", 1)
        yield "metric", f"{name} has a value per class. Add `classes: all` to judge each, or use {average}."
    if metric.noise.is_of_the_data:
        for key in sorted(gate.model_fields_set & {*BASELINE_LIMITS, "fail_when", "min_support"}):
            yield key, f"{name} is an exact count, and the same for every model. Remove `{key}`, and set a `min`."
    if gate.better and (metric.better or metric.noise.is_of_the_data):
        yield "better", f"`better` is for metrics without a direction; {name} knows its direction. Remove it."
    for key in BASELINE_LIMITS if metric.compares_models else ():
        if key in gate.limits:
            yield key, f"{name} is itself a difference from the baseline, which has no value of it. Use `max` or `min`."
    if metric.noise.is_extreme and gate.fail_when != "observed":
        # One example can show that an extreme is beyond a limit, but no sample can show that it is not.
        undecidable = "max" if (metric.noise.quantile == 1) == (gate.fail_when == "unproven") else "min"
        if undecidable in gate.limits:
            reason = (
                f"no sample can tell what lies beyond its extremes, so `{undecidable}` on {name} cannot be judged with "
                f"`fail_when: {gate.fail_when}`. Remove `fail_when`, or gate a percentile."
            )
            yield "fail_when", reason


def _out_of_scale(key: str, bound: float, request: Request, is_percentage: bool) -> str | None:
    """A `5` that was meant as 5% could never fail."""
    metric = request.metric
    name = request.name
    low, high = metric.bounds
    as_share = f"Write 5% as 0.05 or as `5%`; if {bound * 100:g}% is meant, write `{bound * 100:g}%`."
    if key == "min_ratio":
        return None
    if key == "max_relative_regression":
        if (low, high, metric.better) == (0, 1, "higher") and bound >= 1:
            return (
                f"{name} cannot lose more than its value, so a {key} of {bound:g} could never fail. Write 5% as 0.05."
            )
        if bound > 1 and not is_percentage:
            return f"{key} is {bound:g}, but it is a share of the baseline. {as_share}"
        return None
    is_within = low <= bound <= high if key in ("min", "max") else bound < high - low
    if high == 1 and not is_within:
        return f"{key} is {bound:g}, but {name} lies between {low:g} and {high:g}. Write 5% as 0.05."
    if metric.is_rate and bound > 1 and key != "min" and not is_percentage:
        return f"{key} is {bound:g}, but {name} is a rate. {as_share}"
    has_units = metric.column is None and low == 0 and high != 1 and not metric.is_rate
    if key == "max_regression" and is_percentage and has_units:
        return f"{key} is in the units of {name}. For a share of the baseline, use `max_relative_regression`."
    return None


def _against_baseline(key: str, gate: Gate, request: Request, spec: Spec) -> Iterator[Fault]:
    if spec.baseline is None:
        yield key, f"{key} needs a `baseline`. Add the other model's predictions, or {{snapshot: FILE.json}}."
    elif gate.searches_slices and spec.baseline.is_stored:
        yield (
            key,
            f'a stored baseline has no values for `slice: "*"`. Give its predictions, or remove {key}.',
        )
    elif not (gate.better or request.metric.better):
        yield key, f"{key} needs to know which way {request.name} gets better. Add `better: higher` or `lower`."
