"""A classifier's outputs beside the truth."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from pytest_modeleval.core.arrays import Array, Bools, Floats, Ints
from pytest_modeleval.core.errors import NotApplicable
from pytest_modeleval.metrics.gradients import loss_slope, two_sided_gradients
from pytest_modeleval.metrics.layout import by_column, mapped_rows
from pytest_modeleval.metrics.probabilities import first_maximum, log_softmax, logit, pick, rank_of_truth, sigmoid
from pytest_modeleval.metrics.user_metrics import OutputKind
from pytest_modeleval.tasks.classes import Classes


@dataclass(frozen=True, eq=False)
class ClassificationData:
    """`outputs` are as given, of the `kind` probabilities, logits or scores: a column per class, or, where the task is
    binary and has a `positive` class, maybe that class's alone. `labelled` holds decisions that the model gave itself,
    and `label_probability` their probabilities, if that is all that a model of many classes gives.
    `costs` holds what each example costs if it is called negative, and if it is called positive.
    """

    classes: Classes
    truth: Ints
    labelled: Ints | None = None
    outputs: Floats | None = None
    kind: str | None = None
    positive: int | None = None
    threshold: float | None = None
    label_probability: Floats | None = None
    is_constant: bool = False
    costs: tuple[Floats, Floats] | None = None

    @classmethod
    def answering(cls, like: "ClassificationData", shares: Floats) -> "ClassificationData":
        """The commonest class for every example, with the classes' shares as its probabilities."""
        outputs = np.broadcast_to(shares, (len(like), len(shares)))
        commonest = np.full(len(like), shares.argmax())
        own = cls(like.classes, like.truth, commonest, outputs, "probabilities", like.positive)
        return replace(own, is_constant=True, costs=like.costs)

    def with_label_probability(self, probability: Floats) -> "ClassificationData":
        if self.positive is None:
            return replace(self, label_probability=probability)
        of_positive = np.where(self.decision == self.positive, probability, 1 - probability.astype(np.float64))
        return replace(self, outputs=of_positive[:, None], kind="probabilities")

    def __len__(self) -> int:
        return len(self.truth)

    @cached_property
    def decided(self) -> Ints | None:
        if self.labelled is not None or self.outputs is None:
            return self.labelled
        if self.threshold is None and self.outputs.shape[1] > 1:
            return self.top_class
        if self.threshold is None and self.kind == "scores":
            return None
        threshold = 0.5 if self.threshold is None else self.threshold
        is_positive = self.positive_score >= (float(logit(threshold)) if self.kind == "logits" else threshold)
        return (is_positive if self.positive else ~is_positive).astype(np.intp)

    @property
    def decision(self) -> Ints:
        if self.decided is None:
            raise NotApplicable("it needs decisions. Give the predictions a `label`, or set `options.threshold`.")
        return self.decided

    @property
    def numbers(self) -> Floats:
        if self.outputs is None:
            raise NotApplicable("it needs the model's `probabilities`, `logits` or `scores`, not just its labels.")
        return self.outputs

    @cached_property
    def top_class(self) -> Ints:
        return first_maximum(self.numbers)

    @cached_property
    def positive_score(self) -> Floats:
        """What ranks the positive class. Logits stay logits, since a sigmoid would flatten large ones into ties."""
        if self.numbers.shape[1] == 1:
            return self.numbers[:, 0]
        assert self.positive is not None
        if self.kind == "logits":
            return np.subtract(self.numbers[:, self.positive], self.numbers[:, 1 - self.positive], dtype=np.float64)
        return self.numbers[:, self.positive]

    @cached_property
    def class_scores(self) -> Floats:
        """What ranks the examples within each class."""
        if self.numbers.shape[1] == 1:
            return self._both_sides(self.positive_score, -self.positive_score)
        return mapped_rows(log_softmax, self.numbers) if self.kind == "logits" else by_column(self.numbers)

    @cached_property
    def pooled_scores(self) -> Floats:
        """Scores that can be compared across classes."""
        return self.probabilities if self.kind == "probabilities" and self.numbers.shape[1] == 1 else self.class_scores

    @cached_property
    def probabilities(self) -> Floats:
        if self.kind not in ("probabilities", "logits"):
            raise NotApplicable("it needs the model's `probabilities` or `logits`.")
        if self.numbers.shape[1] > 1:
            return np.exp(self.class_scores) if self.kind == "logits" else self.numbers
        if self.kind == "logits":
            return self._both_sides(sigmoid(self.positive_score), sigmoid(-self.positive_score))
        return self._both_sides(self.positive_score, 1 - self.positive_score.astype(np.float64))

    @cached_property
    def positive_probability(self) -> Floats:
        return self.positive_score if self.kind == "probabilities" else self.probabilities[:, self.positive]

    @cached_property
    def probability_of_truth(self) -> Floats:
        if self.kind == "logits" and self.numbers.shape[1] > 1:
            return np.exp(pick(self.class_scores, self.truth))
        return pick(self.probabilities, self.truth)

    @cached_property
    def rank_of_truth(self) -> Ints:
        if self.numbers.shape[1] == 1:
            return (self.decision != self.truth).astype(np.intp)
        # Counting along short rows is slow, so few classes are compared column by column.
        by_class = self.kind != "logits" and len(self.classes) < 64
        return rank_of_truth(self.class_scores if by_class else self.numbers, self.truth)

    @property
    def is_called_positive(self) -> Bools:
        """By precision, recall and F-scores, the best constant calls everything positive, however rare that is."""
        return np.ones(len(self), bool) if self.is_constant else self.decision == self.positive

    def shown_scores(self, rows: Ints) -> list[float | None]:
        """Of the positive class, or else of the true one."""
        if self.outputs is None:
            return [None] * len(rows)
        own = replace(self, truth=self.truth[rows], labelled=None, outputs=self.outputs[rows])
        if self.kind == "scores":
            return (pick(own.numbers, own.truth) if self.positive is None else own.positive_score).tolist()
        return (own.probability_of_truth if self.positive is None else own.positive_probability).tolist()

    def _both_sides(self, positive: Floats, negative: Floats) -> Floats:
        return np.stack([negative, positive] if self.positive else [positive, negative]).T

    def errors(self) -> Floats:
        return (self.decision != self.truth).astype(float)

    def describe(self, rows: Ints) -> tuple[Sequence[str], Sequence[str]]:
        return self.classes.names_at(self.truth[rows]), self.classes.names_at(self.decision[rows])

    def arrays(self, outputs: OutputKind) -> tuple[Array, Array]:
        labels = self.classes.typed()
        if outputs == "decisions":
            return labels[self.truth], labels[self.decision]
        if self.positive is None:
            return labels[self.truth], self.probabilities if outputs == "probabilities" else self.numbers
        positive = self.probabilities[:, self.positive] if outputs == "probabilities" else self.positive_score
        return labels[self.truth], positive

    def named_outputs(self) -> tuple[list[str], Floats]:
        if self.numbers.shape[1] == 1 and self.positive is not None:
            return [self.classes.names[self.positive]], self.numbers
        return self.classes.names, self.numbers

    def gradients(self) -> Floats:
        probabilities = self.probabilities
        rows = np.arange(len(self.truth))
        if self.numbers.shape[1] == 1:
            return two_sided_gradients(self.numbers, (self.truth == self.positive)[:, None], self.kind)
        if self.kind == "logits":
            slopes = probabilities.copy()
            slopes[rows, self.truth] -= 1
        else:
            slopes = np.zeros(probabilities.shape)
            slopes[rows, self.truth] = loss_slope(self.probability_of_truth)
        return slopes
