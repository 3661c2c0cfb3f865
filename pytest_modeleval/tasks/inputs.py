"""What a task is given."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Concatenate, ParamSpec, Protocol, TypeVar

from pytest_modeleval.sources.formats import Format
from pytest_modeleval.sources.table import Table
from pytest_modeleval.spec.model import Dataset, Predictions

Found = TypeVar("Found")
Arguments = ParamSpec("Arguments")


@dataclass(frozen=True)
class Model:
    """A model's source as it was read. `role` is `predictions` or `baseline`; `table` may be the split itself."""

    role: str
    spec: Predictions
    table: Table
    format: Format
    in_split: bool = False
    is_constant: bool = False


@dataclass(frozen=True, eq=False)
class Inputs:
    """The whole sources, or one partition of them. `models` holds the candidate, then any baseline with predictions,
    then the further runs of either.

    `attached` tables have rows that belong to the examples, such as an image's true boxes, and have the task's
    `unit_column`. `original` is what `Task.arrange` was given, where it has made other tables of that.
    """

    dataset: Dataset
    options: Any
    folder: Path
    format: Format
    split: Table
    models: Sequence[Model]
    attached: Sequence[Table] = ()
    original: "Inputs | None" = None
    # The names and patterns of every model's outputs, aggregated columns included. Only the whole sources have them.
    output_columns: Sequence[str] = ()
    # The training splits of a task that `has_series`. Only the whole sources have them.
    history: Sequence[Table] = ()
    memo: dict[object, Any] = field(default_factory=dict, init=False)

    @property
    def runs(self) -> list[list[int]]:
        """Where in `models` the candidate's runs are, and those of any baseline."""
        roles = [model.role for model in self.models]
        return [[index for index, own in enumerate(roles) if own == role] for role in dict.fromkeys(roles)]


class Survey(Protocol):
    """The whole data, as `Task.resolve` sees them. They may be larger than memory, so cells are read by `gather`."""

    @property
    def inputs(self) -> Inputs: ...

    @property
    def notes(self) -> list[str]: ...

    def gather(
        self, look: Callable[Concatenate[Inputs, Arguments], Found], *arguments: Arguments.args, **_: Arguments.kwargs
    ) -> Found:
        """What a module's function finds in each partition, merged by `core.merging.merge`."""
