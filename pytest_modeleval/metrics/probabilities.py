"""Per-example arithmetic on a model's outputs: links, losses, calibration and ranks."""

import numpy as np

from pytest_modeleval.core.arrays import Array, Bools, Floats, Ints, in_threads, ratio
from pytest_modeleval.metrics.sums import Addends, Sums, Terms

EPSILON = float(np.finfo(np.float64).eps)
WORST_LOSS = -float(np.log(EPSILON))
CALIBRATION_BINS = 10
_BLOCK_CELLS = 1 << 17
_SHORT_ROW = 32


def sigmoid(logits: Floats) -> Floats:
    with np.errstate(over="ignore"):
        return 1 / (1 + np.exp(-logits.astype(np.float64)))


def logit(probability: float | Floats) -> Floats:
    with np.errstate(divide="ignore"):
        return np.log(probability) - np.log1p(-np.asarray(probability))


def log_softmax(logits: Floats) -> Floats:
    """It keeps confident rows apart, where the probabilities themselves would all round to 1."""
    shifted = np.subtract(logits, logits.max(1, keepdims=True), dtype=np.float64)
    top = shifted == 0
    rest = np.exp(shifted)
    rest -= top
    shifted -= np.log1p(rest.sum(1) + (top.sum(1) - 1))[:, None]
    return shifted


def cross_entropy(probability_of_truth: Floats) -> Floats:
    """Clipped at float64's epsilon whatever the input's width, so that the file format does not change the loss."""
    losses = np.clip(probability_of_truth, EPSILON, 1 - EPSILON, dtype=np.float64)
    return np.negative(np.log(losses, out=losses), out=losses)


def probability_of_side(probability: Floats, positive: Bools) -> Floats:
    """P(truth) from P(positive)."""
    wide = probability.astype(np.float64, copy=False)
    return np.where(positive, wide, 1 - wide)


def first_maximum(scores: Floats) -> Ints:
    classes = scores.shape[1]
    countdown = np.arange(classes, 0, -1, dtype=np.min_scalar_type(classes))

    def first(rows: slice) -> Array:
        if scores.flags.c_contiguous and classes > _SHORT_ROW:
            return scores[rows].argmax(1)
        # `argmax` goes row by row, which is slow unless rows are long and contiguous. These go down whole columns.
        block = np.asfortranarray(scores[rows])
        return classes - ((block == block.max(1, keepdims=True)) * countdown).max(1)

    return np.concatenate(in_threads(first, row_blocks(scores), scores.size), dtype=np.intp)


def pick(scores: Floats, column: Ints) -> Floats:
    """One score of each row."""
    return scores[np.arange(len(column)), column]


def rank_of_truth(scores: Floats, truth: Ints) -> Ints:
    """How many classes come before the true one. A tie goes to the lower class index."""
    classes = np.arange(scores.shape[1], dtype=np.min_scalar_type(scores.shape[1]))

    def ranks(rows: slice) -> Array:
        block = scores[rows]
        own = pick(scores[rows], truth[rows])[:, None]
        ahead = block > own
        level = block == own
        if np.count_nonzero(level) > len(block):
            ahead |= level & (classes < truth[rows, None])
        return ahead.view(np.uint8).sum(1, dtype=classes.dtype)

    return np.concatenate(in_threads(ranks, row_blocks(scores), scores.size), dtype=np.int32)


def squared_error(probabilities: Floats, truth: Ints) -> Floats:
    """The squared distance of each row from its one-hot truth."""

    def errors(rows: slice) -> Array:
        block = np.clip(probabilities[rows], 0, 1, dtype=np.float64)
        block[np.arange(len(block)), truth[rows]] -= 1
        return np.einsum("ij,ij->i", block, block)

    return np.concatenate(in_threads(errors, row_blocks(probabilities), probabilities.size))


def row_blocks(matrix: Array) -> list[slice]:
    """Runs of rows whose scratch arrays stay in the processor's cache."""
    step = max(256, _BLOCK_CELLS // max(matrix.shape[1], 1))
    return [slice(start, start + step) for start in range(0, max(len(matrix), 1), step)]


def calibration(confidence: Floats, came_true: Bools) -> Addends:
    """Equal bins, closed on the left; the last also holds 1."""
    confidence = np.clip(confidence, 0, 1)
    # Multiplying at the input's width puts a float32 0.7 in the same bin as the text "0.7".
    bins = np.minimum((confidence * CALIBRATION_BINS).astype(np.intp), CALIBRATION_BINS - 1)
    parts = {"size": None, "confidence": confidence, "came_true": came_true}
    terms = {name: Terms(value, column=bins, width=CALIBRATION_BINS) for name, value in parts.items()}
    return Addends(len(bins), terms)


def calibration_error(sums: Sums) -> Floats:
    return ratio(np.abs(sums["confidence"] - sums["came_true"]).sum(-1), sums["weight"])
