"""Whether a binary model's one column of probabilities fits its own decisions."""

from dataclasses import dataclass, replace

import numpy as np

from pytest_modeleval.core.arrays import Bools, Floats
from pytest_modeleval.core.errors import InputError, shown
from pytest_modeleval.tasks.columns import Outputs

# So many decisions of each kind do not all fall on the wrong side by chance.
_ENOUGH_OF_EACH = 5


@dataclass(frozen=True)
class Agreement:
    """The arrays have an entry for the negative decisions and one for the positive: their number, and the lowest and
    the highest probability among them.
    """

    role: str
    source: str
    column: str
    counts: Floats
    lowest: Floats
    highest: Floats

    @classmethod
    def of(cls, model: Outputs, column: str, probabilities: Floats, is_positive: Bools) -> "Agreement":
        sides = [probabilities[~is_positive], probabilities[is_positive]]
        counts = np.array([len(side) for side in sides])
        lowest = np.array([side.min(initial=np.inf) for side in sides])
        highest = np.array([side.max(initial=-np.inf) for side in sides])
        return cls(model.role, model.source.name, column, counts, lowest, highest)

    def merge(self, other: "Agreement") -> "Agreement":
        lowest = np.minimum(self.lowest, other.lowest)
        highest = np.maximum(self.highest, other.highest)
        return replace(self, counts=self.counts + other.counts, lowest=lowest, highest=highest)

    def check(self) -> None:
        """Any threshold would put the negative decisions below the positive ones."""
        subject = f"{self.source}: column {shown(self.column)} contradicts the model's `label`"
        lowest_positive = self.lowest[1] if self.counts[1] else 0.5
        if self.lowest.min() >= 0.5 and self.highest[0] > lowest_positive:
            raise InputError(
                f"{subject}. It is never below 0.5, and reaches {self.highest[0]:.4g} where the decision is negative, "
                "so "
                f"it seems to be the probability of the predicted class. Name it with `{self.role}.label_probability`."
            )
        if self.counts.min() >= _ENOUGH_OF_EACH and self.highest[1] < self.lowest[0]:
            raise InputError(
                f"{subject}. It is lower for every positive decision than for any negative one, so it seems to be the "
                "negative class's probability. Name the positive class's, or correct `options.positive`."
            )
