"""Faults of the inputs that only all rows together can show."""

from collections.abc import Collection
from dataclasses import dataclass, replace
from typing import Protocol, Self

from pytest_modeleval.core.arrays import Floats
from pytest_modeleval.core.errors import InputError
from pytest_modeleval.sources.table import Table


class Objection(Protocol):
    def merge(self, other: Self) -> Self: ...

    def check(self) -> None:
        """Raises `InputError` if it holds for the rows that were merged into it."""


@dataclass(frozen=True)
class HiddenTruth:
    """Public test sets, such as GLUE's, have -1 in place of every label."""

    split: str
    holds: bool

    @classmethod
    def of(cls, split: Table, truth: Floats) -> "HiddenTruth":
        return cls(split.name, bool(truth[0] == -1 and (truth == -1).all()))

    def merge(self, other: "HiddenTruth") -> "HiddenTruth":
        return replace(self, holds=self.holds and other.holds)

    def check(self) -> None:
        if self.holds:
            raise InputError(
                f"{self.split}: the truth is -1 in every row, as it is in a test set whose labels are withheld. "
                "Evaluate a split that has labels, such as the validation split."
            )


def refuse_hidden_labels(split: Table, labels: Collection[str]) -> None:
    HiddenTruth(split.name, set(labels) == {"-1"}).check()
