"""The spread of a gate's values, by the way that suits its metric."""

from dataclasses import replace
from functools import cache
from typing import Any

import numpy as np

from pytest_modeleval.core.arrays import Floats, factorize
from pytest_modeleval.engine.measurements import Measurements
from pytest_modeleval.engine.plan import PlannedGate
from pytest_modeleval.metrics.ranked import Scores
from pytest_modeleval.metrics.registry import Metric, Request
from pytest_modeleval.metrics.rows import Rows
from pytest_modeleval.metrics.sums import Addends, mean, per_example
from pytest_modeleval.noise.jackknife import jackknife
from pytest_modeleval.noise.ranking import closed_form
from pytest_modeleval.noise.resampling import resampled
from pytest_modeleval.noise.sample import Sample
from pytest_modeleval.noise.spread import Spread

# The entries to tally over all draws, and the least and most draws: where noise decides, and where it only informs.
_DECIDING = (10_000_000, 60, 200)
_INFORMING = (1_000_000, 20, 60)


def spread_of(gate: PlannedGate, measurements: Measurements, paired: bool, needed: bool) -> Spread | None:
    """None where only intervals are wanted, and resampling for them would take longer than the run itself."""
    return measurements.once(("spread", gate.name), lambda: _spread(gate, measurements, paired, needed))


def record_spreads(gate: PlannedGate, batch: Measurements) -> None:
    """Have a batch make every spread that judging the gate may ask for, with the values that pooling needs."""
    no_baseline = batch.measure(gate.request, gate.view, gate.per_class).no_baseline
    models = 1 if no_baseline else len(batch.examples.models)

    def with_values() -> Spread | None:
        spread = _spread(gate, batch, models > 1, needed=gate.gate.fail_when != "observed")
        sample = _sample(gate, batch, models > 1)
        values = np.array([sample.values(evidence.tally(sample.grouping)).ravel() for evidence in sample.evidence])
        return spread and replace(spread, values=values, additive=gate.request.name.startswith("sum("))

    batch.once(("spread", gate.name), with_values)
    for limit in {"min", "max"} & set(gate.gate.limits) if gate.request.metric.quantile is not None else ():
        beyond_limit(gate, batch, limit)


def _spread(gate: PlannedGate, measurements: Measurements, paired: bool, needed: bool) -> Spread | None:
    sample = _sample(gate, measurements, paired)
    metric, key = gate.request.metric, ("spread of", gate.request.name, gate.view, gate.per_class, paired)
    if all(isinstance(evidence, Addends) for evidence in sample.evidence):
        return measurements.once(key, lambda: jackknife(sample))
    if metric.influence and all(isinstance(evidence, Scores) for evidence in sample.evidence):
        return measurements.once((*key, needed), lambda: closed_form(sample, thin=not needed))
    budget, fewest, most = _INFORMING if gate.gate.fail_when == "observed" else _DECIDING
    affordable = budget // max(getattr(sample.evidence[0], "size", sample.examples), 100 * sample.grouping.count)
    if affordable < fewest and not needed:
        return None
    draws = int(np.clip(affordable, fewest, most))
    return measurements.once((*key, draws), lambda: resampled(sample, draws))


def beyond_limit(gate: PlannedGate, measurements: Measurements, limit: str) -> tuple[Spread, Floats]:
    """For a quantile: the spread of the share of values past its `min` or `max`, and that share per slice."""

    @cache
    def sample() -> Sample:
        whole, bound = _sample(gate, measurements, paired=False), gate.gate.limits[limit]
        (rows,) = whole.evidence
        assert isinstance(rows, Rows)
        evidence = per_example(rows.arrays[0] > bound if limit == "max" else rows.arrays[0] < bound)
        return replace(
            whole, request=Request(Metric("share", "", per_example, mean)), evidence=[evidence], averaged=None
        )

    sums: Any = measurements.once(("beyond", gate.name, limit), lambda: sample().evidence[0].tally(sample().grouping))
    spread = measurements.once(
        ("spread", gate.name, limit), lambda: replace(jackknife(sample()), values=mean(sums)[None])
    )
    return spread, mean(sums)


def units_beyond(gate: PlannedGate, measurements: Measurements, model: int, factors: Floats, offsets: Floats) -> Floats:
    """For a quantile: per slice, how many units have a value v of that model with `factor * v + offset` above 0."""
    sample = _sample(gate, measurements, paired=True)
    rows, index = sample.evidence[model], sample.slice_index
    assert isinstance(rows, Rows)
    beyond = factors[index] * rows.arrays[0] + offsets[index] > 0
    if sample.grouping.weights is not None:
        beyond &= sample.grouping.weights > 0
    if sample.groups is None:
        return np.bincount(index[beyond], minlength=len(factors))
    units = factorize(index[beyond] * sample.examples + sample.groups[beyond])[0]
    return np.bincount(units // sample.examples, minlength=len(factors))


def _sample(gate: PlannedGate, measurements: Measurements, paired: bool) -> Sample:
    examples = measurements.examples

    def class_values(model: int) -> Floats:
        assert gate.averaged is not None
        return gate.averaged.compute(measurements.tally(gate.averaged, model, gate.view, True), per_class=True)

    return Sample(
        gate.request,
        gate.per_class,
        [measurements.evidence(gate.request, model, gate.per_class) for model in range(1 + paired)],
        measurements.grouping(gate.view),
        len(examples),
        len(examples.classes or ()) if gate.per_class else 1,
        measurements.groups(),
        examples.class_support,
        measurements.example_digests,
        gate.averaged,
        class_values,
    )
