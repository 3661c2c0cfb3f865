"""The metrics of `multilabel`, and the evidence that they share."""

from functools import partial

import numpy as np

from pytest_modeleval.core.arrays import Floats, in_threads
from pytest_modeleval.metrics import decisions
from pytest_modeleval.metrics.curves import curve_metrics, eleven_point_precision
from pytest_modeleval.metrics.probabilities import WORST_LOSS, cross_entropy, row_blocks, sigmoid
from pytest_modeleval.metrics.ranked import Ranked, Scores
from pytest_modeleval.metrics.registry import BEST_POINT, Metric, Registry
from pytest_modeleval.metrics.sums import Addends, complement, mean, per_example
from pytest_modeleval.tasks.multilabel.data import MultilabelData


def counts(data: MultilabelData) -> Addends:
    terms = {"hits": data.hits.terms, "actual": data.truth.terms, "predicted": data.decision.terms}
    return Addends(data.truth.rows, terms)


def wrong_shares(data: MultilabelData) -> Addends:
    return per_example(data.errors())


def exact_rows(data: MultilabelData) -> Addends:
    return per_example(data.wrong_per_row == 0)


def losses(data: MultilabelData) -> Addends:
    numbers = data.likelihoods
    truth = data.truth.mask

    def of_block(rows: slice) -> Floats:
        negative = ~truth[rows]
        # Arithmetic picks each cell's side, since `np.where` stalls on labels that it cannot foresee.
        sided = np.multiply(numbers[rows], 1 - 2 * negative.view(np.int8), dtype=np.float64)
        return cross_entropy(sigmoid(sided) if data.kind == "logits" else sided + negative).mean(1)

    return per_example(np.concatenate(in_threads(of_block, row_blocks(numbers), numbers.size)))


def class_scores(data: MultilabelData) -> Scores:
    return Scores(data.numbers, data.truth.mask)


def pooled_scores(data: MultilabelData) -> Scores:
    return Scores(data.numbers, data.truth.mask, pooled=True)


def _eleven_points(ranked: Ranked) -> Floats:
    return eleven_point_precision(ranked.curves)


_of_decisions = partial(Metric, judges_decisions=True)
METRICS = Registry(
    [
        _of_decisions("hamming_accuracy", "Share of the (row, class) cells decided rightly", wrong_shares, complement),
        _of_decisions("hamming_loss", "1 - `hamming_accuracy`", wrong_shares, mean, better="lower"),
        _of_decisions("subset_accuracy", "Share of the rows with every class decided rightly", exact_rows, mean),
        Metric(
            "log_loss",
            "Mean binary cross-entropy of the cells, in nats",
            losses,
            mean,
            better="lower",
            bounds=(0, WORST_LOSS),
        ),
        Metric(
            "map_voc07",
            "VOC 2007's average precision at 11 recalls; overall, its mean over the classes",
            class_scores,
            lambda ranked: decisions.defined_mean(_eleven_points(ranked)),
            _eleven_points,
            undefined="the class has no examples",
            noise=BEST_POINT,
            merging="score ranges",
        ),
        *decisions.decision_metrics(counts),
        *curve_metrics(class_scores, pooled_scores),
    ],
    {
        "accuracy": "Here it has two meanings: use hamming_accuracy (cells) or subset_accuracy (whole rows).",
        "error_rate": "Use hamming_loss (cells), or subset_accuracy (whole rows).",
        "map": "Use average_precision_macro, or map_voc07 for the 11-point form.",
        "auc": "Use roc_auc_macro, or roc_auc with `classes`.",
        "loss": "Use log_loss.",
    },
)
