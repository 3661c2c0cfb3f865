"""The metrics of `binary` and `multiclass`, and the evidence that they share."""

from dataclasses import replace
from typing import Any

import numpy as np

from pytest_modeleval.core.arrays import Floats, ratio
from pytest_modeleval.metrics import decisions, probabilities
from pytest_modeleval.metrics.curves import curve_metrics
from pytest_modeleval.metrics.ranked import Scores
from pytest_modeleval.metrics.registry import Formula, Metric, Parameter, Registry
from pytest_modeleval.metrics.sums import Addends, Sums, Terms, mean, per_example
from pytest_modeleval.tasks.classification.data import Classified


def counts(data: Classified) -> Addends:
    width, decision = len(data.classes), data.decision
    chosen = Terms(column=decision, width=width)
    ignored = list(data.classes.ignored)
    terms = {
        "hits": Terms(decision == data.truth, column=data.truth, width=width),
        "actual": Terms(column=data.truth, width=width),
        "predicted": replace(chosen, value=~np.isin(decision, ignored)) if ignored else chosen,
        "chosen": chosen,
    }
    return Addends(len(decision), terms)


def positive_counts(data: Classified) -> Addends:
    actual, predicted = data.truth == data.positive, data.decision == data.positive
    parts = {"hits": actual & predicted, "actual": actual, "predicted": predicted}
    return Addends(len(actual), {name: Terms(part[:, None]) for name, part in parts.items()})


def right_decisions(data: Classified) -> Addends:
    return per_example(data.decision == data.truth)


def top_hits(data: Classified, k: int) -> Addends:
    return per_example(data.rank_of_truth < k)


def losses(data: Classified) -> Addends:
    return per_example(probabilities.cross_entropy(data.probability_of_truth))


def squared_errors(data: Classified) -> Addends:
    if data.positive is None:
        return per_example(probabilities.squared_error(data.probabilities, data.truth))
    miss = np.clip(data.positive_probability, 0, 1, dtype=np.float64) - (data.truth == data.positive)
    return per_example(miss * miss)


def calibration(data: Classified) -> Addends:
    if data.positive is not None:
        return probabilities.calibration(data.positive_probability, data.truth == data.positive)
    return probabilities.calibration(
        probabilities.pick(data.probabilities, data.top_class), data.top_class == data.truth
    )


def class_scores(data: Classified) -> Scores:
    return Scores(data.class_scores, data.truth)


def pooled_scores(data: Classified) -> Scores:
    return Scores(data.pooled_scores, data.truth, pooled=True)


def positive_scores(data: Classified) -> Scores:
    return Scores(data.positive_score[:, None], (data.truth == data.positive)[:, None])


def complement(sums: Sums) -> Floats:
    """1 - `mean`, without the dust of a subtraction from 1."""
    return ratio(sums["weight"] - sums["sum"], sums["weight"])


def _of_all_classes(name: str, summary: str, formula: Formula, **traits: Any) -> Metric:
    return Metric(name, summary, counts, formula, rests_on=decisions.each_class, **traits)


_TOP = Parameter("k", (1, 1e6), customary=(5,), whole=True, in_evidence=True)
_ONE_CLASS = "the truth has only one class"
WORST_LOSS = -float(np.log(probabilities.EPSILON))

_PER_CLASS = [*decisions.decision_metrics(counts), *curve_metrics(class_scores, pooled_scores)]
_OVERALL = [
    Metric("accuracy", "Share of right decisions", right_decisions, mean),
    Metric("accuracy", "Share of rows with the true class among the top k", top_hits, mean, parameter=_TOP),
    Metric("error_rate", "1 - `accuracy`", right_decisions, complement, better="lower"),
    Metric("error_rate", "1 - `accuracy@k`", top_hits, complement, better="lower", parameter=_TOP),
    _of_all_classes("balanced_accuracy", "Mean recall of the classes in the truth", decisions.balanced_accuracy),
    _of_all_classes("mcc", "Matthews correlation coefficient", decisions.mcc, bounds=(-1, 1), undefined=_ONE_CLASS),
    _of_all_classes("kappa", "Cohen's kappa", decisions.kappa, bounds=(-1, 1), undefined=_ONE_CLASS),
    _of_all_classes("f1_of_means", "F1 of macro precision and macro recall", decisions.f1_of_means),
    Metric("log_loss", "Mean cross-entropy, in nats", losses, mean, better="lower", bounds=(0, WORST_LOSS)),
    Metric("brier", "Mean squared error of the probabilities", squared_errors, mean, better="lower", bounds=(0, 2)),
    Metric(
        "ece", "Expected calibration error, in 10 bins", calibration, probabilities.calibration_error, better="lower"
    ),
]


def _of_positive_class(metric: Metric) -> Metric:
    """For `binary`, a per-class metric's bare name is the positive class's value."""
    if metric.per_class is None:
        return metric
    per_class: Formula = metric.per_class
    return replace(
        metric,
        overall=lambda tally, *at: per_class(tally, *at)[..., 0],
        evidence=positive_counts if metric.evidence is counts else positive_scores,
        class_evidence=metric.evidence,
    )


_HINTS = dict.fromkeys(("auc", "auroc"), "Use roc_auc, or roc_auc_macro for many classes.") | {
    "loss": "Use log_loss.",
    "acc": "Use accuracy.",
}
MULTICLASS_METRICS = Registry([*_OVERALL, *_PER_CLASS], _HINTS)
BINARY_METRICS = Registry([*_OVERALL, *map(_of_positive_class, _PER_CLASS)], _HINTS)
