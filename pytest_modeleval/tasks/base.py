"""What a task is given, and what it must give back."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Generic, Protocol, TypeVar, runtime_checkable

from pytest_modeleval.core.arrays import Array, Floats, Hashes, Ints
from pytest_modeleval.core.figures import Figure
from pytest_modeleval.core.results import Sheet
from pytest_modeleval.metrics.registry import Registry, Request
from pytest_modeleval.metrics.sums import Terms
from pytest_modeleval.metrics.tally import Tally
from pytest_modeleval.sources.table import Table
from pytest_modeleval.spec.model import Dataset, Predictions, Section
from pytest_modeleval.tasks.classes import Classes


class NoOptions(Section):
    pass


@dataclass(frozen=True)
class Model:
    """A model's source as it was read. `role` is `predictions` or `baseline`; `table` may be the split itself."""

    role: str
    spec: Predictions
    table: Table
    in_split: bool


@dataclass(frozen=True)
class Inputs:
    """`models` holds the candidate, then any baseline that has predictions. `notes` go to the report."""

    dataset: Dataset
    options: Any
    folder: Path
    split: Table
    models: Sequence[Model]
    format: str | None = None
    notes: list[str] = field(default_factory=list)


class Scored(Protocol):
    """One model's outputs beside the truth, as arrays. The evidence functions of the task's metrics take it."""

    def errors(self) -> Floats:
        """How wrong each example is: 0 when right, and more when worse."""

    def describe(self, rows: Ints) -> tuple[Sequence[str | float], Sequence[str | float]]:
        """The truth and the decision of these examples, for people to read."""

    def arrays(self) -> tuple[Array, Array]:
        """The truth and the outputs, with an entry per example, as a user's own metric gets them."""


@runtime_checkable
class Differentiable(Protocol):
    """`Scored` data with a row of numeric outputs per example. Both methods raise `NotApplicable` without them."""

    def named_outputs(self) -> tuple[list[str], Floats]:
        """The outputs as given, of shape (examples, columns), and each column's name."""

    def gradients(self) -> Floats:
        """Of each example's unweighted loss, with respect to those outputs."""


Data = TypeVar("Data", bound=Scored)


@dataclass(frozen=True)
class Examples(Generic[Data]):
    """The evaluated examples.

    `table` has a row per example, with its id and the columns to slice and group by. `models` follows `Inputs.models`,
    as does `sources`: each model's own table in the examples' order, or None where it has no row per example.
    `class_support` counts each class's examples (or chunks, or boxes). `truth_digests` hashes each example's truth, in
    a way that no file format, row order or release may change. `kept` gives each example's row in the task's
    `leakage_view`, if some were dropped.
    """

    table: Table
    models: Sequence[Data]
    truth_digests: Callable[[], Hashes]
    weights: Floats | None = None
    classes: Classes | None = None
    class_support: Terms | None = None
    sources: Sequence[Table | None] = ()
    kept: Ints | None = None

    def __len__(self) -> int:
        return len(self.table)

    def ids(self, rows: Ints | None = None) -> list[str]:
        """Rows that were dropped still count, so that a number leads to its row of the split."""
        if self.table.id_column or self.kept is None:
            return self.table.ids(rows)
        return [str(row + 1) for row in (self.kept if rows is None else self.kept[rows]).tolist()]


class Summary(Tally, Protocol):
    """A tally that reports show whole, such as a confusion matrix."""

    def figure(self) -> Figure: ...

    def sheet(self) -> Sheet: ...


# The tally of a metric, by name, on all examples, for the model at that index.
Tallies = Callable[[str, int], Tally]


class Task(ABC, Generic[Data]):
    """`headline` names the metrics of the terminal and of every slice, and `class_headline` those shown per class."""

    name: str
    unit = "row"
    options: type[Section] = NoOptions
    metrics: Registry
    headline: tuple[str, ...]
    class_headline: tuple[str, ...] = ()

    @abstractmethod
    def read(self, inputs: Inputs) -> Examples[Data]: ...

    @abstractmethod
    def figures(self, examples: Examples[Data], tallies: Tallies) -> list[Figure]: ...

    def summary(self, examples: Examples[Data]) -> Summary | None:
        return None

    def default_metrics(self, examples: Examples[Data]) -> list[Request]:
        """The default suite. Those that the inputs do not allow are dropped later."""
        return self.metrics.customary()

    def leakage_view(self, split: Table, dataset: Dataset) -> Table:
        """Any split as a row per example, in `read`'s order, with its id and the columns that say what the example is.

        The label is never compared, so a task whose content is its label offers that under another name too.
        """
        return split

    def in_memory(self, truth: Any, outputs: dict[str, Any], columns: dict[str, Any]) -> dict[str, Any]:
        """The `dataset` and `predictions` of a spec for `score()`, from its outputs and its other columns by key."""
        table = {"truth": truth, **outputs, **columns}
        return {
            "dataset": {"splits": {"data": {"data": table}}, "label": "truth", **{key: key for key in columns}},
            "predictions": {key: key for key in outputs},
        }
