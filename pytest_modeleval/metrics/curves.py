"""Metrics of ranked scores. Each is exact: equal scores form one step, and no threshold grid is involved."""

from collections.abc import Callable, Hashable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from pytest_modeleval.core.arrays import Array, Floats, Ints, owners_of, ratio
from pytest_modeleval.metrics.decisions import defined_mean, with_averages
from pytest_modeleval.metrics.influence import Average, SlopesOf, average_precision_slopes, influence, roc_auc_slopes
from pytest_modeleval.metrics.ranked import Curves, Ranked
from pytest_modeleval.metrics.registry import BEST_POINT, Formula, Metric, NoiseTraits, Parameter
from pytest_modeleval.metrics.tally import Evidence

# A recall of exactly 7/10 reaches the level 0.7, whichever way the two were rounded.
_REACH = 1 - 1e-12
_PLOTTED_STEPS = 120


def _over_steps(combine: Callable[[Floats, Floats], Floats]) -> Callable[[Formula], Formula]:
    """For a pass over the steps. Averages share its result, and `combine` joins those of two ranges of scores."""

    def decorate(reduction: Formula) -> Formula:
        def once(curves: Curves, *arguments: Hashable) -> Floats:
            if (key := (reduction.__name__, *arguments)) not in curves.reductions:
                assert not curves.reductions.closed
                curves.reductions[key] = (combine, reduction(curves, *arguments))
            return curves.reductions[key][1]

        return once

    return decorate


@_over_steps(np.add)
def _inverted_pairs(curves: Curves) -> Floats:
    pairs = -0.5 * curves.tied
    pairs += curves.false_positives
    pairs *= curves.gain
    return curves.reduce(np.add, pairs)


@_over_steps(np.add)
def _total_precision(curves: Curves) -> Floats:
    return curves.reduce(np.add, curves.gain * curves.precision)


@_over_steps(np.maximum)
def _best_precision(curves: Curves, recall: float) -> Floats:
    reached = curves.true_positives >= curves.at_steps(curves.positives * recall * _REACH)
    return curves.reduce(np.maximum, curves.precision * reached)


@_over_steps(np.maximum)
def _most_found(curves: Curves, precision: float) -> Floats:
    return curves.reduce(np.maximum, curves.true_positives * (curves.precision >= precision * _REACH))


@_over_steps(np.maximum)
def _found_within(curves: Curves, false_positive_rate: float) -> Floats:
    is_allowed = curves.false_positives * _REACH <= curves.at_steps(curves.negatives * false_positive_rate)
    return curves.reduce(np.maximum, curves.true_positives * is_allowed)


@_over_steps(np.add)
def _found_in_top(curves: Curves, share: float) -> Floats:
    """Of the scores that tie at the cut, so large a part counts as fits."""
    size = curves.gain + curves.tied
    above = curves.true_positives + curves.false_positives - size
    room = curves.at_steps((curves.positives + curves.negatives) * share) - above
    return curves.reduce(np.add, curves.gain * np.clip(room / size, 0, 1))


@_over_steps(np.maximum)
def _widest_lead(curves: Curves) -> Floats:
    """Of the true over the false positive rate, times both totals."""
    lead = curves.true_positives * curves.at_steps(curves.negatives)
    return curves.reduce(np.maximum, lead - curves.false_positives * curves.at_steps(curves.positives))


@_over_steps(np.maximum)
def _best_between_levels(curves: Curves, *levels: float) -> Floats:
    recall = curves.true_positives / curves.at_steps(curves.positives)
    cell = owners_of(np.diff(curves.offsets)) * (len(levels) + 1) + np.searchsorted(levels, recall, "right")
    best = np.zeros((*curves.positives.shape, len(levels) + 1))
    np.maximum.at(best.reshape(-1), cell, curves.precision)
    return best


def spread_evenly(true_positives: Array, false_positives: Array) -> Ints:
    """A bounded choice of a curve's steps, spread evenly along both axes."""
    steps = len(true_positives)
    if steps <= _PLOTTED_STEPS:
        return np.arange(steps)
    chosen = [
        np.searchsorted(counts, np.linspace(counts[0], counts[-1], _PLOTTED_STEPS // 2).astype(counts.dtype))
        for counts in (true_positives, false_positives)
    ]
    return np.array(sorted(set(np.minimum(np.concatenate(chosen), steps - 1).tolist())))


def _joined_steps(first: Floats, second: Floats) -> Floats:
    steps = np.concatenate([first, second], axis=1)
    steps = steps[:, np.argsort(steps[0], kind="stable")]
    return steps[:, spread_evenly(steps[0], steps[1])]


@_over_steps(_joined_steps)
def plotted_steps(curves: Curves) -> Floats:
    """Some steps of the first curve, as rows of `true_positives`, `false_positives`, `gain` and `tied`."""
    parts = [
        part[: curves.offsets[1]] for part in (curves.true_positives, curves.false_positives, curves.gain, curves.tied)
    ]
    chosen = spread_evenly(parts[0], parts[1])
    return np.array([part[chosen] for part in parts], float)


def roc_auc(curves: Curves) -> Floats:
    """The share of (positive, negative) pairs in the right order; a tie counts half."""
    return np.maximum(1 - ratio(_inverted_pairs(curves), curves.positives * curves.negatives), 0)


def average_precision(curves: Curves) -> Floats:
    """The mean over the positives of the precision at their score, without interpolation."""
    return ratio(_total_precision(curves), curves.positives)


def precision_at_recall(curves: Curves, recall: float) -> Floats:
    """The best precision among the thresholds that reach the recall."""
    return np.where(curves.positives > 0, _best_precision(curves, recall), np.nan)


def recall_at_precision(curves: Curves, precision: float) -> Floats:
    """The best recall among the thresholds that reach the precision; 0 if none does."""
    return ratio(_most_found(curves, precision), curves.positives)


def recall_at_false_positive_rate(curves: Curves, rate: float) -> Floats:
    """The best recall among the thresholds that keep the rate, without interpolation."""
    return np.where(curves.negatives > 0, ratio(_found_within(curves, rate), curves.positives), np.nan)


def precision_in_top(curves: Curves, share: float) -> Floats:
    return np.minimum(ratio(_found_in_top(curves, share), (curves.positives + curves.negatives) * share), 1)


def recall_in_top(curves: Curves, share: float) -> Floats:
    return ratio(_found_in_top(curves, share), curves.positives)


def lift_in_top(curves: Curves, share: float) -> Floats:
    return recall_in_top(curves, share) / share


def kolmogorov_smirnov(curves: Curves) -> Floats:
    """One-sided, so that a model which ranks the wrong way round gets 0."""
    return np.maximum(ratio(_widest_lead(curves), curves.positives * curves.negatives), 0)


def gini(curves: Curves) -> Floats:
    return 2 * roc_auc(curves) - 1


def gini_influence(*arguments: Any) -> tuple[Floats, Floats]:
    change, share = influence(roc_auc_slopes, "macro", *arguments)
    return 2 * change, share


def interpolated_precision(curves: Curves, levels: Floats) -> Floats:
    """The best precision at or beyond each rising recall level, along a new last axis."""
    envelope = np.maximum.accumulate(_best_between_levels(curves, *levels.tolist())[..., :0:-1], axis=-1)[..., ::-1]
    return np.where(curves.positives[..., None] > 0, envelope, np.nan)


def eleven_point_precision(curves: Curves) -> Floats:
    """VOC 2007's average precision."""
    return interpolated_precision(curves, np.arange(11) / 10 * _REACH).mean(-1)


_SLOPES: dict[Formula, SlopesOf] = {roc_auc: roc_auc_slopes, average_precision: average_precision_slopes}


def curve_metrics(per_class: Callable[..., Evidence], pooled: Callable[..., Evidence]) -> list[Metric]:
    """The per-class metrics of ranked scores with their averages. Micro averages rank the `pooled` evidence."""
    no_positive = "the class has no examples"
    bases: list[tuple[Formula, Metric]] = [
        (
            roc_auc,
            Metric(
                "roc_auc",
                "Area under the ROC curve, one class against the rest",
                per_class,
                undefined="it needs both positive and negative examples",
                support="rarer",
            ),
        ),
        (
            average_precision,
            Metric("average_precision", "Mean precision at the positives' scores", per_class, undefined=no_positive),
        ),
        (
            precision_at_recall,
            Metric(
                "precision",
                "Best precision with a recall of at least r",
                per_class,
                parameter=Parameter("r", (0, 1), defaults=(0.5,), prefix="recall="),
                undefined=no_positive,
            ),
        ),
        (
            recall_at_precision,
            Metric(
                "recall",
                "Best recall with a precision of at least p",
                per_class,
                parameter=Parameter("p", (0, 1), defaults=(0.5,), prefix="precision="),
                undefined=no_positive,
            ),
        ),
    ]
    return [metric for formula, base in bases for metric in _family(formula, base, pooled)]


def _family(formula: Formula, base: Metric, pooled: Callable[..., Evidence]) -> list[Metric]:
    def values(ranked: Ranked, *at: float) -> Floats:
        return formula(ranked.curves, *at)

    per_class, macro, micro, weighted = with_averages(
        replace(
            base, per_class=values, merging="score ranges", noise=NoiseTraits() if formula in _SLOPES else BEST_POINT
        ),
        macro=lambda ranked, *at: defined_mean(values(ranked, *at)),
        micro=values,
        weighted=lambda ranked, *at: defined_mean(values(ranked, *at), ranked.curves.positives),
    )
    macro = replace(macro, noise=replace(macro.noise, mean_of=values))
    family = [per_class, macro, replace(micro, evidence=pooled, support="examples"), weighted]
    if formula not in _SLOPES:
        return family
    averages: list[Average] = ["macro", "macro", "micro", "weighted"]
    family[0] = replace(per_class, averages_skip_undefined=True)
    return [
        replace(metric, noise=replace(metric.noise, influence=partial(influence, _SLOPES[formula], average)))
        for metric, average in zip(family, averages, strict=True)
    ]
