"""Metrics of decisions, from `Sums` with the per-class totals `hits`, `actual` and `predicted`."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from pytest_modeleval.core.arrays import Bools, Floats, ratio
from pytest_modeleval.metrics.registry import Formula, Metric, NoiseTraits, Parameter
from pytest_modeleval.metrics.sums import Sums
from pytest_modeleval.metrics.tally import Evidence


class Counts(NamedTuple):
    hits: Floats
    actual: Floats
    predicted: Floats
    total: Floats

    @classmethod
    def of(cls, sums: Sums) -> "Counts":
        return cls(sums["hits"], sums["actual"], sums["predicted"], sums["weight"][..., None])

    @property
    def occurrences(self) -> Floats:
        return self.actual + self.predicted

    @property
    def present(self) -> Bools:
        return self.occurrences > 0

    def pooled(self) -> "Counts":
        return Counts(*(part.sum(-1) for part in (self.hits, self.actual, self.predicted, self.total * self.present)))


def precision(counts: Counts) -> Floats:
    """0 for a class that has examples and is never predicted, so that dropping a class cannot pass a gate."""
    return np.where((counts.predicted == 0) & (counts.actual > 0), 0.0, ratio(counts.hits, counts.predicted))


def recall(counts: Counts) -> Floats:
    return ratio(counts.hits, counts.actual)


def specificity(counts: Counts) -> Floats:
    negatives = _without_rounding_error(counts.total - counts.actual, counts.total)
    return np.clip(1 - ratio(counts.predicted - counts.hits, negatives), 0, 1)


def fbeta(counts: Counts, beta: float = 1) -> Floats:
    return ratio((1 + beta**2) * counts.hits, beta**2 * counts.actual + counts.predicted)


def defined_mean(values: Floats, weights: Floats | Bools | float = 1.0) -> Floats:
    """The weighted mean over the classes where the value is defined."""
    undefined = np.isnan(values)
    weights = np.where(undefined, 0.0, weights)
    return ratio((np.where(undefined, 0.0, values) * weights).sum(-1), weights.sum(-1))


def averaged_values(formula: Formula, counts: Counts, *at: float) -> Floats:
    """As in scikit-learn, a class that is only predicted has recall 0."""
    values = formula(counts, *at)
    return np.nan_to_num(values) if formula is recall else values


def macro(formula: Formula, counts: Counts, *at: float) -> Floats:
    """Over the classes in the truth or the predictions."""
    return defined_mean(averaged_values(formula, counts, *at), counts.present)


def f1_of_means(sums: Sums) -> Floats:
    mean_precision = macro(precision, Counts.of(sums))
    mean_recall = macro(recall, Counts.of(sums))
    both = mean_precision + mean_recall
    return np.where(both == 0, 0.0, ratio(2 * mean_precision * mean_recall, both))


def accuracy(sums: Sums) -> Floats:
    return ratio(sums["hits"].sum(-1), sums["actual"].sum(-1))


def balanced_accuracy(sums: Sums) -> Floats:
    return defined_mean(recall(Counts.of(sums)))


def mcc(sums: Sums) -> Floats:
    """0 for a model that always gives one class. `chosen` is `predicted` with the ignored classes left in."""
    actual = _shares(sums["actual"])
    chosen = _shares(sums["chosen"])
    truth_spread = (actual * (1 - actual)).sum(-1)
    decision_spread = (chosen * (1 - chosen)).sum(-1)
    value = ratio(accuracy(sums) - (actual * chosen).sum(-1), np.sqrt(truth_spread * decision_spread))
    return np.where((decision_spread == 0) & (truth_spread > 0), 0.0, value)


def kappa(sums: Sums) -> Floats:
    by_chance = (_shares(sums["actual"]) * _shares(sums["chosen"])).sum(-1)
    return ratio(accuracy(sums) - by_chance, 1 - by_chance)


def _shares(totals: Floats) -> Floats:
    return ratio(totals, totals.sum(-1, keepdims=True))


def _without_rounding_error(difference: Floats, scale: Floats) -> Floats:
    return np.where(difference > 1e-12 * scale, difference, 0.0)


_BETA = Parameter("beta", (0.001, 1000), defaults=(2,))
_NO_CLASS = "the class is in neither the truth nor the predictions"
_FORMULAS: dict[str, tuple[Formula, Parameter | None, str, str]] = {
    "precision": (precision, None, "Share of the predictions of a class that are right", _NO_CLASS),
    "recall": (recall, None, "Share of the examples of a class that are found", "the class has no examples"),
    "specificity": (specificity, None, "Share of the other examples not given the class", "no example is a negative"),
    "f1": (fbeta, None, "Harmonic mean of precision and recall", _NO_CLASS),
    "fbeta": (fbeta, _BETA, "F-score in which recall counts beta times as much as precision", _NO_CLASS),
}


_DENOMINATORS: dict[Formula, Formula] = {
    precision: lambda counts: counts.predicted,
    recall: lambda counts: counts.actual,
    specificity: lambda counts: np.maximum(counts.total - counts.actual, 0),
    fbeta: lambda counts: counts.occurrences,
}


def shares_of_each_class(part: Sums, whole: Sums) -> Floats:
    """For a metric in which a rare class counts as much as a common one."""
    return ratio(part["actual"], whole["actual"])


def _class_shares(formula: Formula, part: Sums, whole: Sums) -> Floats:
    """The precision of a class that is never predicted rests on its examples."""
    own, every = (_DENOMINATORS[formula](Counts.of(sums)) for sums in (part, whole))
    return (
        ratio(own, every) if every.all() else np.where(every > 0, ratio(own, every), shares_of_each_class(part, whole))
    )


def _pooled_shares(formula: Formula, part: Sums, whole: Sums) -> Floats:
    own, every = (_DENOMINATORS[formula](Counts.of(sums)).sum(-1, keepdims=True) for sums in (part, whole))
    return ratio(own, every)


def mean_over_classes(formula: Formula, counts_unseen: bool = True) -> NoiseTraits:
    """The traits of a plain mean of a formula. Unless it `counts_unseen`, classes that the truth lacks are left out."""

    def values(sums: Sums, *at: float) -> Floats:
        return averaged_values(formula, Counts.of(sums), *at) if counts_unseen else formula(Counts.of(sums), *at)

    def shares(part: Sums, whole: Sums) -> Floats:
        own = Counts.of(part)
        every = Counts.of(whole)
        found = ratio(_DENOMINATORS[formula](own), _DENOMINATORS[formula](every))
        found = np.where(np.isnan(found), ratio(own.occurrences, every.occurrences), found)
        return np.where(every.present, found, np.nan)

    return NoiseTraits(mean_of=values, shares=shares)


def with_averages(base: Metric, macro: Formula, micro: Formula, weighted: Formula) -> list[Metric]:
    """A per-class metric followed by its three averages."""
    averages = {
        "macro": (macro, f"Mean of `{base.pattern}` over the classes"),
        "micro": (micro, f"`{base.pattern}` of all classes pooled"),
        "weighted": (weighted, f"Mean of `{base.pattern}`, weighted by each class's support"),
    }
    return [base] + [
        replace(base, name=f"{base.name}_{average}", summary=summary, overall=formula, per_class=None)
        for average, (formula, summary) in averages.items()
    ]


def decision_metrics(evidence: Callable[..., Evidence], names: tuple[str, ...] = tuple(_FORMULAS)) -> list[Metric]:
    """The per-class metrics of decisions with their averages, for any task whose evidence has the three totals."""
    return [metric for name in names for metric in _family(name, evidence)]


def _family(name: str, evidence: Callable[..., Evidence]) -> list[Metric]:
    formula, parameter, summary, undefined = _FORMULAS[name]

    def per_class(sums: Sums, *at: float) -> Floats:
        return formula(Counts.of(sums), *at)

    noise = NoiseTraits(shares=partial(_class_shares, formula))
    base, macro_average, *pooled = with_averages(
        Metric(
            name,
            summary,
            evidence,
            None,
            per_class,
            parameter=parameter,
            undefined=undefined,
            noise=noise,
            judges_decisions=True,
        ),
        macro=lambda sums, *at: macro(formula, Counts.of(sums), *at),
        micro=lambda sums, *at: formula(Counts.of(sums).pooled(), *at),
        weighted=lambda sums, *at: defined_mean(per_class(sums, *at), sums["actual"]),
    )
    pooled = [replace(metric, noise=NoiseTraits(shares=partial(_pooled_shares, formula))) for metric in pooled]
    if formula is specificity:
        base = replace(base, support="negatives")
    return [base, replace(macro_average, noise=mean_over_classes(formula)), *pooled]
