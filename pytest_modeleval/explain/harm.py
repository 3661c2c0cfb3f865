"""How much each example adds to what a gate objects to."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np

from pytest_modeleval.core.arrays import Bools, Floats
from pytest_modeleval.core.merging import Highest
from pytest_modeleval.engine.batch import Batch, EvidenceKey
from pytest_modeleval.engine.measurements import Measurements, Wanted
from pytest_modeleval.engine.slices import Slices
from pytest_modeleval.engine.spreads import Estimate
from pytest_modeleval.gates.limits import Excess
from pytest_modeleval.metrics.registry import Request
from pytest_modeleval.noise.spread import SHARE


class PerExampleHarm(NamedTuple):
    """`shares` are the examples' weights in the metric, and `inside` says which ones the gate looks at."""

    harms: Floats
    shares: Floats
    inside: Bools


@dataclass(frozen=True, eq=False)
class Harm:
    """`parts` gives three rows: each example's part in the candidate's value and the baseline's, and its share.

    `form` weighs those into the harm. Where it `is_linear`, a slice's harm over its share is about the slice's own
    `Excess`. Otherwise the examples' errors stand in for the metric.
    """

    parts: Callable[[Batch], Floats]
    form: tuple[float, float, float]
    slices: Slices
    is_linear: bool

    @classmethod
    def of(cls, measurements: Measurements, wanted: Wanted, column: int, excess: Excess) -> "Harm":
        """For the value in that class `column` of a view that has one slice."""
        request, view, per_class = wanted
        slices = measurements.slices(view)
        is_paired = bool(excess.of_other)
        measurements.prepare([wanted])
        value, baseline = _values(measurements, wanted, column, is_paired)
        signs = (excess.of_value, -excess.of_value * is_paired, 0.0)
        if request.metric.noise.quantile is not None:
            limit = -(excess.of_other * baseline + excess.offset) / excess.of_value
            beyond = partial(_beyond, key=EvidenceKey.of(request), limit=limit, models=1 + is_paired, slices=slices)
            return cls(beyond, signs, slices, is_linear=False)
        influenced = _with_influence(measurements, request, per_class)
        measurements.prepare([Wanted(influenced, view, per_class)])
        estimate = Estimate(measurements, Wanted(influenced, view, per_class), is_paired, needed=True, decides=False)
        if (parts := estimate.of_examples(column)) is None:
            if request.metric.compares_models:
                return cls(partial(_moves, slices=slices), (1, 0, 0), slices, False)
            cutoffs = measurements.task.cutoffs(measurements)
            errors = partial(_errors, cutoffs=cutoffs, models=1 + is_paired, slices=slices)
            return cls(partial(errors, column=column if per_class else None), (1, -is_paired, 0), slices, False)
        if influenced is not request:
            value, baseline = _values(measurements, Wanted(influenced, view, per_class), column, is_paired)
            return cls(parts, (-1, is_paired, (baseline if is_paired else 1) - value), slices, is_linear=False)
        amount = excess.of_value * value + excess.of_other * baseline + excess.offset
        if request.metric.noise.root_of_mean:
            # The influences are on the value's square.
            amount *= 2 * value - amount * excess.of_value
        return cls(parts, (excess.of_value, excess.of_other, amount), slices, is_linear=True)

    def __call__(self, batch: Batch) -> PerExampleHarm:
        if self not in batch.memo:
            parts = self.parts(batch)
            harms = sum(factor * part for factor, part in zip(self.form, parts, strict=True) if factor)
            batch.memo[self] = PerExampleHarm(np.asarray(harms), parts[SHARE].copy(), batch.inside(self.slices))
        return batch.memo[self]


def _values(measurements: Measurements, wanted: Wanted, column: int, is_paired: bool) -> tuple[float, float]:
    """Of each model's first run, on which the influences are."""
    request, view, per_class = wanted
    values = [measurements.values(request, model, view, per_class)[0, column] for model in range(1 + is_paired)]
    return float(values[0]), float(values[-1])


def _with_influence(measurements: Measurements, request: Request, per_class: bool) -> Request:
    """A point on a curve has no influences in closed form, so an area under the same ranking stands in for it."""
    if request.metric.merging != "score ranges" or request.metric.noise.influence:
        return request
    for metric in measurements.task.metrics:
        has_same_scores = Request(metric).evidence_function(per_class) is request.evidence_function(per_class)
        if metric.noise.influence and has_same_scores and (metric.per_class if per_class else metric.overall):
            return Request(metric)
    return request


def _weighed(batch: Batch, losses: list[Floats], slices: Slices, counts: Bools | bool = True) -> Floats:
    weights = batch.grouping(slices).weights
    shares = (batch.inside(slices) & counts) * (1.0 if weights is None else weights)
    return np.array([losses[0] * shares, losses[-1] * shares, shares])


def _beyond(batch: Batch, key: EvidenceKey, limit: float, models: int, slices: Slices) -> Floats:
    """A quantile is moved by the values on one side of it, however far they are."""
    return _weighed(batch, [batch.evidence(key, model).arrays[0] > limit for model in range(models)], slices)


def _moves(batch: Batch, slices: Slices) -> Floats:
    """For a metric between the models, an example counts by how far they are apart on it."""
    new, old = (batch.task.severity(model) for model in batch.shown.models)
    return _weighed(batch, [np.abs(new - old)], slices)


def _errors(batch: Batch, cutoffs: tuple[float, ...], models: int, slices: Slices, column: int | None) -> Floats:
    losses = [batch.task.severity(model) for model in batch.task.deciding(batch.shown, cutoffs)[:models]]
    if column is None or batch.examples.class_support is None:
        return _weighed(batch, losses, slices)
    example, of_class, _ = batch.examples.class_support.entries(len(batch.examples))
    return _weighed(batch, losses, slices, np.bincount(example[of_class == column], minlength=len(losses[0])) > 0)


class HarmTotals(NamedTuple):
    """`least` is the negated lowest harm per share, which is that of the best example."""

    examples: int
    share: float
    harm: float
    size: float
    least: Highest


def harm_totals(batch: Batch, harm: Harm) -> HarmTotals:
    harms, shares, inside = harm(batch)
    lowest = np.divide(harms, shares, out=np.full(len(harms), np.inf), where=shares > 0).min()
    size = float(np.abs(harms).sum())
    return HarmTotals(int(inside.sum()), float(shares.sum()), float(harms.sum()), size, Highest(-float(lowest)))
