"""Metrics that are computed only when named: operating points, money, selection, and change between the models."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np

from pytest_modeleval.core.arrays import Floats, ratio
from pytest_modeleval.core.errors import NotApplicable
from pytest_modeleval.metrics import curves
from pytest_modeleval.metrics.ranked import Scores
from pytest_modeleval.metrics.registry import BEST_POINT, NON_NEGATIVE, Formula, Metric, NoiseTraits, Parameter
from pytest_modeleval.metrics.rows import Rows
from pytest_modeleval.metrics.stability import stability_index
from pytest_modeleval.metrics.sums import Addends, Sums, Terms, mean, per_example, quotient, quotient_terms, shares_of
from pytest_modeleval.tasks.classification.data import ClassificationData

Baselines = Sequence[ClassificationData]


def selections(data: ClassificationData) -> Addends:
    return per_example(data.decision == data.positive)


def false_alarms(data: ClassificationData) -> Addends:
    is_negative = data.truth != data.positive
    return quotient_terms(is_negative & (data.decision == data.positive), is_negative)


def costs(data: ClassificationData) -> Addends:
    if data.costs is None:
        raise NotApplicable("it needs `options.costs`, such as {false_negative: amount, false_positive: 5}.")
    if_negative, if_positive = data.costs
    if data.is_constant:
        return Addends(len(data), {"sum": Terms(if_negative), "otherwise": Terms(if_positive)})
    return per_example(np.where(data.decision == data.positive, if_positive, if_negative))


def _mean_cost(sums: Sums) -> Floats:
    """The best constant is the cheaper decision, however rare its class is."""
    return ratio(np.minimum(sums["sum"], sums.get("otherwise", np.inf)), sums["weight"])


def flips(data: ClassificationData, baselines: Baselines) -> Addends:
    return _over_runs([run.decision != data.decision for run in baselines])


def negative_flips(data: ClassificationData, baselines: Baselines) -> Addends:
    return _over_runs([(run.decision == data.truth) & (data.decision != data.truth) for run in baselines])


def _over_runs(runs: list[Floats]) -> Addends:
    return per_example(runs[0] if len(runs) == 1 else np.mean(runs, 0))


def watched_scores(data: ClassificationData, baselines: Baselines) -> Rows:
    models = [data, *baselines]
    scores = tuple(map(_watched_score, models))
    if len({model.kind == "scores" for model in models}) > 1:
        raise NotApplicable("one model gives `scores` and the other probabilities. Give both on one scale.")
    return Rows(scores)


def _watched_score(data: ClassificationData) -> Floats:
    if data.label_probability is not None:
        return data.label_probability
    if data.kind in ("probabilities", "logits"):
        return data.probabilities.max(1) if data.positive is None else data.positive_probability
    return data.numbers.max(1) if data.positive is None else data.positive_score


_of_decisions = partial(Metric, default=False, judges_decisions=True, better="lower")

BETWEEN_MODELS = [
    _of_decisions("flip_rate", "Share of decisions that differ from the baseline's", flips, mean, compares_models=True),
    _of_decisions(
        "negative_flip_rate",
        "Share of rows that the baseline got right and the candidate gets wrong",
        negative_flips,
        mean,
        compares_models=True,
    ),
    stability_index("the positive class's score, or else the top class's", watched_scores),
]

_NO_NEGATIVE = "no example is a negative"
BINARY_DECISIONS = [
    _of_decisions("selection_rate", "Share of rows that are called positive", selections, mean, better=None),
    _of_decisions(
        "false_positive_rate",
        "Share of the negatives that are called positive",
        false_alarms,
        quotient,
        undefined=_NO_NEGATIVE,
        support="negatives",
        noise=NoiseTraits(shares=partial(shares_of, "denominator")),
    ),
    _of_decisions("cost", "Mean cost of a decision, by `options.costs`", costs, _mean_cost, bounds=NON_NEGATIVE),
]


def operating_points(evidence: Callable[..., Scores]) -> list[Metric]:
    """From the ranked scores of the positive class."""

    def metric(name: str, summary: str, formula: Formula, **traits: Any) -> Metric:
        def value(ranked: Any, *at: float) -> Floats:
            return formula(ranked.curves, *at)[..., 0]

        return Metric(name, summary, evidence, value, default=False, merging="score ranges", **traits)

    of_both = partial(metric, undefined="it needs both positive and negative examples", support="rarer")
    in_top = partial(metric, parameter=Parameter("s", (1e-9, 1), prefix="top="))
    of_positives = partial(in_top, undefined="no example is a positive", support="positives")
    return [
        of_both(
            "recall",
            "Best recall with a false positive rate of at most f",
            curves.recall_at_false_positive_rate,
            parameter=Parameter("f", (0, 1), prefix="fpr="),
            noise=BEST_POINT,
        ),
        in_top("precision", "Share of positives in the share s with the highest scores", curves.precision_in_top),
        of_positives("recall", "Share of the positives that are in that top share", curves.recall_in_top),
        of_positives("lift", "`precision@top=s` over the share of positives", curves.lift_in_top, bounds=NON_NEGATIVE),
        of_both(
            "ks", "Largest lead of recall over the false positive rate", curves.kolmogorov_smirnov, noise=BEST_POINT
        ),
        of_both(
            "gini", "2 × `roc_auc` - 1", curves.gini, bounds=(-1, 1), noise=NoiseTraits(influence=curves.gini_influence)
        ),
    ]
