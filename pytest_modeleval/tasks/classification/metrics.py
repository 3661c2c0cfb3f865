"""The metrics of `binary` and `multiclass`, and the evidence that they share."""

from dataclasses import replace
from typing import Any

import numpy as np

from pytest_modeleval.metrics import decisions, probabilities
from pytest_modeleval.metrics.curves import curve_metrics
from pytest_modeleval.metrics.probabilities import WORST_LOSS
from pytest_modeleval.metrics.ranked import Scores
from pytest_modeleval.metrics.registry import Formula, Metric, NoiseTraits, Parameter, Registry
from pytest_modeleval.metrics.sums import Addends, Terms, complement, mean, per_example
from pytest_modeleval.tasks.classification import risk
from pytest_modeleval.tasks.classification.data import ClassificationData


def counts(data: ClassificationData) -> Addends:
    width = len(data.classes)
    decision = data.decision
    chosen = Terms(column=decision, width=width)
    ignored = list(data.classes.ignored)
    terms = {
        "hits": Terms(decision == data.truth, column=data.truth, width=width),
        "actual": Terms(column=data.truth, width=width),
        "predicted": replace(chosen, value=~np.isin(decision, ignored)) if ignored else chosen,
        "chosen": chosen,
    }
    return Addends(len(decision), terms)


def positive_counts(data: ClassificationData) -> Addends:
    actual = data.truth == data.positive
    predicted = data.is_called_positive
    parts = {"hits": actual & predicted, "actual": actual, "predicted": predicted}
    return Addends(len(actual), {name: Terms(part[:, None]) for name, part in parts.items()})


def right_decisions(data: ClassificationData) -> Addends:
    return per_example(data.decision == data.truth)


def top_hits(data: ClassificationData, k: int) -> Addends:
    return per_example(data.rank_of_truth < k)


def losses(data: ClassificationData) -> Addends:
    return per_example(probabilities.cross_entropy(data.probability_of_truth))


def squared_errors(data: ClassificationData) -> Addends:
    if data.positive is None:
        return per_example(probabilities.squared_error(data.probabilities, data.truth))
    miss = np.clip(data.positive_probability, 0, 1, dtype=np.float64) - (data.truth == data.positive)
    return per_example(miss * miss)


def calibration(data: ClassificationData) -> Addends:
    if data.label_probability is not None:
        return probabilities.calibration(data.label_probability, data.decision == data.truth)
    if data.positive is not None:
        return probabilities.calibration(data.positive_probability, data.truth == data.positive)
    return probabilities.calibration(
        probabilities.pick(data.probabilities, data.top_class), data.top_class == data.truth
    )


def class_scores(data: ClassificationData) -> Scores:
    return Scores(data.class_scores, data.truth)


def pooled_scores(data: ClassificationData) -> Scores:
    return Scores(data.pooled_scores, data.truth, pooled=True)


def positive_scores(data: ClassificationData) -> Scores:
    return Scores(data.positive_score[:, None], (data.truth == data.positive)[:, None])


_EACH_CLASS_ALIKE = NoiseTraits(shares=decisions.shares_of_each_class)


def _of_all_classes(
    name: str, summary: str, formula: Formula, noise: NoiseTraits = _EACH_CLASS_ALIKE, **traits: Any
) -> Metric:
    return Metric(name, summary, counts, formula, noise=noise, judges_decisions=True, **traits)


# It adds up the sizes of noisy gaps.
_CALIBRATION_NOISE = NoiseTraits(bias=(2 * probabilities.CALIBRATION_BINS / np.pi) ** 0.5)
_TOP = Parameter("k", (1, 1e6), defaults=(5,), whole=True, in_evidence=True)
_ONE_CLASS = "the truth has only one class"

_PER_CLASS = [*decisions.decision_metrics(counts), *curve_metrics(class_scores, pooled_scores)]
_OVERALL = [
    Metric("accuracy", "Share of right decisions", right_decisions, mean, judges_decisions=True),
    Metric("accuracy", "Share of rows with the true class among the top k", top_hits, mean, parameter=_TOP),
    Metric("error_rate", "1 - `accuracy`", right_decisions, complement, better="lower", judges_decisions=True),
    Metric("error_rate", "1 - `accuracy@k`", top_hits, complement, better="lower", parameter=_TOP),
    _of_all_classes(
        "balanced_accuracy",
        "Mean recall of the classes in the truth",
        decisions.balanced_accuracy,
        noise=decisions.mean_over_classes(decisions.recall, counts_unseen=False),
    ),
    _of_all_classes("mcc", "Matthews correlation coefficient", decisions.mcc, bounds=(-1, 1), undefined=_ONE_CLASS),
    _of_all_classes("kappa", "Cohen's kappa", decisions.kappa, bounds=(-1, 1), undefined=_ONE_CLASS),
    _of_all_classes(
        "f1_of_means",
        "F1 of macro precision and macro recall",
        decisions.f1_of_means,
        noise=decisions.mean_over_classes(decisions.fbeta),
    ),
    Metric("log_loss", "Mean cross-entropy, in nats", losses, mean, better="lower", bounds=(0, WORST_LOSS)),
    Metric("brier", "Mean squared error of the probabilities", squared_errors, mean, better="lower", bounds=(0, 2)),
    Metric(
        "ece",
        "Expected calibration error, in 10 bins",
        calibration,
        probabilities.calibration_error,
        better="lower",
        noise=_CALIBRATION_NOISE,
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
        support="positives" if metric.support == "examples" else metric.support,
    )


_HINTS = {"loss": "Use log_loss."}
MULTICLASS_METRICS = Registry([*_OVERALL, *_PER_CLASS, *risk.BETWEEN_MODELS], _HINTS)
_ON_REQUEST = [*risk.operating_points(positive_scores), *risk.BINARY_DECISIONS, *risk.BETWEEN_MODELS]
BINARY_METRICS = Registry([*_OVERALL, *map(_of_positive_class, _PER_CLASS), *_ON_REQUEST], _HINTS)
