"""What a task must be, and what it gives back."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Generic, Literal, NamedTuple, Protocol, TypeVar, runtime_checkable

from pytest_modeleval.core.arrays import Array, Floats, Hashes, Ints
from pytest_modeleval.core.errors import NotApplicable
from pytest_modeleval.core.figures import ROLES, Figure, ListedCell
from pytest_modeleval.core.notes import Note
from pytest_modeleval.core.results import Sheet
from pytest_modeleval.metrics.registry import Metric, Registry, Request
from pytest_modeleval.metrics.sums import Terms
from pytest_modeleval.metrics.tally import Tally
from pytest_modeleval.metrics.user_metrics import OutputKind
from pytest_modeleval.sources.table import Table
from pytest_modeleval.spec.model import Dataset
from pytest_modeleval.spec.section import Section
from pytest_modeleval.tasks.classes import Classes
from pytest_modeleval.tasks.columns import Outputs, check_matching, matches_by_id, read_weights, truth_columns
from pytest_modeleval.tasks.inputs import Inputs, Model, Survey
from pytest_modeleval.tasks.objections import Objection

ShownColumns = dict[str, Sequence[ListedCell]]


def by_role(columns: Sequence[Sequence[ListedCell]], name: str = "") -> ShownColumns:
    """The candidate's column and any baseline's, each under its heading."""
    headings = (name, f"baseline's {name}") if name else ROLES
    return dict(zip(headings, columns, strict=False))


class NoOptions(Section):
    pass


@dataclass(frozen=True)
class Schema:
    """Every inference that reading needs, made once on the whole data. A task adds its own fields."""

    classes: Classes | None = field(default=None, kw_only=True)
    # The class that a per-class metric's bare name stands for.
    positive: int | None = field(default=None, kw_only=True)


class Scored(Protocol):
    """One model's outputs beside the truth, as arrays. The evidence functions of the task's metrics take it."""

    def __len__(self) -> int:
        """The number of examples."""

    def errors(self) -> Floats:
        """How wrong each example is: 0 when right, and more when worse."""

    def describe(self, rows: Ints) -> tuple[Sequence[str | float], Sequence[str | float]]:
        """The truth and the decision of these examples, for people to read."""

    def arrays(self, outputs: OutputKind) -> tuple[Array, Array]:
        """The truth and those outputs, with an entry per example, as a user's own metric gets them."""


def refuse_numbers(outputs: OutputKind, *offered: OutputKind) -> None:
    if outputs not in ("decisions", *offered):
        raise NotApplicable(f"this task has no {outputs} to give it. Remove its `outputs`.")


@runtime_checkable
class Differentiable(Protocol):
    """`Scored` data with a row of numeric outputs per example. Both methods raise `NotApplicable` without them."""

    def named_outputs(self) -> tuple[list[str], Floats]:
        """The outputs as given, of shape (examples, columns), and each column's name."""

    def gradients(self) -> Floats:
        """Of each example's unweighted loss, with respect to those outputs."""


Data = TypeVar("Data", bound=Scored)


Resolved = TypeVar("Resolved", bound=Schema)


@dataclass(frozen=True)
class Examples(Generic[Data]):
    """The evaluated examples of one partition, in the order of their rows.

    `table` has a row per example, with its id and the columns to slice and group by. `models` follows `Inputs.models`,
    as does `sources`: each model's own table in the examples' order, or None where it has no row per example.
    `class_support` counts each class's examples (or chunks, or boxes). `truth_digests` hashes each example's truth, in
    a way that no file format, row order or release may change. Every partition gives the same `notes` and `objections`,
    in one order, even where they have nothing to say.
    """

    table: Table
    models: Sequence[Data]
    truth_digests: Callable[[], Hashes]
    weights: Floats | None = None
    class_support: Terms | None = None
    sources: Sequence[Table | None] = ()
    notes: Sequence[Note] = ()
    objections: Sequence[Objection] = ()

    def __len__(self) -> int:
        return len(self.table)


class Measured(Protocol[Resolved]):
    """What has been found in all the examples."""

    schema: Resolved

    def summary(self) -> Any:
        """What `Task.summary` gave for the partitions, merged."""

    def tallies(self, metric: str) -> list[Tally]:
        """Of each model in turn, up to the first whose inputs do not allow that metric."""


class Parts(NamedTuple):
    """The rows that examples are made of, such as a query's documents, and each one's row in the leakage view."""

    table: Table
    examples: Ints


class Task(ABC, Generic[Data, Resolved]):
    """A kind of model. `resolve` infers, on the whole data; `read` infers nothing, and sees one partition."""

    name: str
    # What an example is called.
    unit = "row"
    options: type[Section] = NoOptions
    # The options that describe the model or the files. A snapshot records the others, which change what is measured.
    incidental_options: frozenset[str] = frozenset()
    metrics: Registry
    # The metrics of the terminal and of every slice, those shown per class, and those that `modeleval init` gates.
    headline: tuple[str, ...] = ()
    class_headline: tuple[str, ...] = ()
    usual_gates: tuple[str, ...] = ()
    # The metrics that need the most scratch memory, to compute while little else is held.
    largest_metrics: tuple[str, ...] = ()
    has_classes = False
    has_positive_class = False
    has_queries = False
    # Its rows are the times of series, whose history is the training splits.
    has_series = False
    # The columns that it adds to the split, and that the report slices by unasked.
    slice_columns: tuple[str, ...] = ()
    # What a snapshot's fingerprint covers.
    fingerprinted = "the ids, labels and weights"
    # Without one, the aggregated columns are the model's outputs.
    needs_truth = True
    label_may_be_columns = False
    # The keys of `predictions` that it takes beyond those that every task does.
    model_keys: frozenset[str] = frozenset()
    # The numbers of a row rank its classes or its document.
    takes_scores = False
    # A row's scores are decoded into text.
    decodes_scores = False
    # It overrides `cutoffs`.
    has_cutoffs = False
    # It overrides `best_constant` and `answering`.
    has_constant = False
    # What an example's truth is, if it is one cell that a feature could give away.
    target: Literal["class", "number"] | None = None
    # The sources have columns with customary names, so that a spec need not name any.
    finds_own_columns = False
    # What a failure of the leakage check `id` adds.
    shared_id_remark = ""

    def arrange(self, inputs: Inputs, notes: list[str]) -> Inputs:
        """Check that the whole sources can be matched, and add whatever partitioning them needs."""
        check_matching(inputs, truth_columns(inputs.split, inputs.dataset))
        return inputs

    def unit_column(self, inputs: Inputs) -> str | None:
        """The split's column whose equal values must be in one partition."""
        return inputs.split.id_column

    def link_column(self, inputs: Inputs, model: Model) -> str | None:
        """The model's column that holds the values of `unit_column`. None where its rows match by position."""
        return model.table.id_column if matches_by_id(inputs.split, model) else None

    def unnamed_columns(self, table: Table, inputs: Inputs) -> Iterable[str]:
        """The columns that `read` may look for though the spec does not name them."""
        return ()

    @abstractmethod
    def resolve(self, survey: Survey) -> Resolved: ...

    def example_table(self, inputs: Inputs) -> Table:
        """`Examples.table`, without the work of reading the rest."""
        return inputs.split

    @abstractmethod
    def read(self, inputs: Inputs, schema: Resolved) -> Examples[Data]: ...

    def default_metrics(self, schema: Resolved) -> list[Request]:
        """The default suite. Those that the inputs do not allow are dropped later."""
        return self.metrics.default_requests()

    def summary(self, examples: Examples[Data]) -> Any:
        """What the figures need of a partition beside the metrics' tallies. It must merge."""
        return None

    def gate_fault(self, measured: Measured[Resolved], request: Request) -> str | None:
        """Why every model would get the same value of that metric on these data, if so, and what to do."""
        return None

    def undefined_cause(self, measured: Measured[Resolved], metric: Metric) -> str:
        """What a gate on an undefined value adds about these data."""
        return ""

    def baseline_fault(self, measured: Measured[Resolved], model: int, metric: Metric) -> str | None:
        """Why no candidate could do worse than this model on that metric, if so. It follows the source's name."""
        return None

    def figures(self, measured: Measured[Resolved]) -> list[Figure]:
        return []

    def sheets(self, measured: Measured[Resolved]) -> list[Sheet]:
        return []

    def cutoffs(self, measured: Measured[Resolved]) -> tuple[float, ...]:
        """Each model's score from which its outputs count as decisions, where only all examples together tell."""
        return ()

    def deciding(self, examples: Examples[Data], cutoffs: tuple[float, ...]) -> Sequence[Data]:
        return examples.models

    def severity(self, model: Data) -> Floats:
        """As `errors`, but it may also tell a near miss from a gross one."""
        return model.errors()

    def shown(self, table: Table, models: Sequence[Data], rows: Ints, column: int | None) -> ShownColumns:
        """What the report lists of some examples beside their ids. `column` is the class in question, if any."""
        described = [model.describe(rows) for model in models]
        return {"truth": described[0][0], **by_role([answers for _, answers in described])}

    def best_constant(self, splits: Sequence[Inputs], schema: Resolved) -> Any:
        """What a model would learn from the truth of these splits if it ignored the examples."""
        raise NotImplementedError

    def answering(self, model: Data, constant: Any) -> Data:
        """The same examples, answered by what `best_constant` has learned."""
        raise NotImplementedError

    def leakage_view(self, split: Table, dataset: Dataset) -> Table:
        """Any split as a row per example, with its id and the columns that say what the example is.

        Its rows have the numbers of the examples. The label is never compared, so a task whose content is its label
        offers that under another name too.
        """
        return split

    def leakage_parts(self, split: Table, dataset: Dataset) -> Parts | None:
        """For a task whose examples have several rows each."""
        return None

    def model_inputs(self, split: Table, dataset: Dataset) -> tuple[Table, list[str]]:
        """The table whose rows a live model is called on, and its columns that do not give the truth away."""
        has_truth = self.needs_truth or dataset.label is not None or split.find("label")
        truth = truth_columns(split, dataset).columns if has_truth else []
        return split, [column for column in split.columns if column not in truth]

    def listed_files(self, inputs: Inputs) -> list[list[Path]]:
        """Where cells are paths of files that hold the values: those of the truth, and then of each model."""
        return []

    def compacted(self, name: str, outputs: Array) -> Array:
        """A column of a live model's batch, in the form in which it is kept and saved."""
        return outputs

    def in_memory(self, truth: Any, outputs: dict[str, Any], columns: dict[str, Any]) -> dict[str, Any]:
        """The `dataset` and `predictions` of a spec for `score()`, from its outputs and its other columns by key."""
        table = {"truth": truth, **outputs, **columns}
        return {
            "dataset": {"splits": {"data": {"data": table}}, "label": "truth", **{key: key for key in columns}},
            "predictions": {key: key for key in outputs},
        }


def shares_no_class(measured: Measured[Any], model: int, metric: Metric) -> bool:
    """Whether a metric of decisions has a model that never chooses any of the truth's classes."""
    if not metric.judges_decisions or len(tallies := measured.tallies("f1")) <= model:
        return False
    is_true = tallies[model]["actual"] > 0
    return bool(is_true.any() and not tallies[model]["predicted"][is_true].any())


def row_examples(
    inputs: Inputs,
    outputs: Sequence[Outputs],
    models: Sequence[Data],
    truth_digests: Callable[[], Hashes],
    class_support: Terms | None = None,
    notes: Sequence[Note] = (),
    objections: Sequence[Objection] = (),
) -> Examples[Data]:
    """For a task whose examples are the split's rows."""
    return Examples(
        inputs.split,
        models,
        truth_digests,
        read_weights(inputs.split, inputs.dataset),
        class_support,
        [model.table for model in outputs],
        [*(model.unused for model in outputs), *notes],
        objections,
    )
