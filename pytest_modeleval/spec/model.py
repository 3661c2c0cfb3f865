"""The keys of a spec, and the rules that hold within one section."""

from collections.abc import Callable
from itertools import pairwise
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, WithJsonSchema, model_validator

from pytest_modeleval.core.errors import shown
from pytest_modeleval.spec.leakage import Leakage
from pytest_modeleval.spec.section import (
    Columns,
    Limit,
    Margin,
    Name,
    Section,
    Severity,
    Share,
    Texts,
    Threshold,
    Where,
    names_function,
    names_in,
    one_or_many,
    switch_or_mapping,
)
from pytest_modeleval.spec.source import MainSource, Source, SplitSource, path_or_mapping

BASELINE_LIMITS = ("max_regression", "max_relative_regression", "min_improvement")
# These hold one slice against another.
SLICE_LIMITS = ("max_gap", "min_ratio")
LIMITS = ("min", "max", *BASELINE_LIMITS, *SLICE_LIMITS)
ANY_SLICE = "*"
MODEL_ROLES = ("predictions", "baseline")
# The keys that name a model's numbers, each with what those are to a metric.
OUTPUT_KEYS = {
    "probabilities": "probabilities",
    "label_probability": "probabilities",
    "logits": "logits",
    "scores": "scores",
    "ranks": "scores",
    "distances": "scores",
}
# These become scores by a change of sign.
LOWEST_FIRST = ("ranks", "distances")


def _reference_or_function(value: Any) -> Any:
    if not names_function(value):
        raise ValueError(
            f"`call` is {shown(value)}. Write module:function, such as model:predict for model.py beside the spec, "
            "or serving.model:predict for serving/model.py."
        )
    return value


Call = Annotated[Any, BeforeValidator(_reference_or_function), WithJsonSchema({"type": "string"})]


Runs = Annotated[
    list[SplitSource], Field(min_length=1), BeforeValidator(one_or_many, json_schema_input_type=str | list[SplitSource])
]


class Predictions(MainSource):
    """A source, and what its columns mean."""

    runs: Runs | None = Field(None, description="In place of `path`: a glob or a list, with a file per training run")
    label: Columns | None = Field(None, description="The column of decisions")
    probabilities: Columns | None = Field(None, description="A column, a list or a pattern with values in [0, 1]")
    logits: Columns | None = Field(None, description="Raw outputs, before softmax or sigmoid")
    label_probability: Name | None = Field(None, description="The column with the probability of the predicted class")
    scores: Columns | None = Field(None, description="Any numbers that rank, the highest first")
    ranks: Columns | None = Field(None, description="Places in an order, the lowest first")
    distances: Columns | None = Field(None, description="Numbers that rank, the lowest first")
    quantiles: dict[float, Name] | None = Field(None, description="A forecast's column for each level, such as 0.9")
    threshold: Threshold | None = Field(None, description="This model's own, in place of `options.threshold`")
    call: Call = Field(None, description="module:function, a model to run in place of `path`")
    batch_size: int | None = Field(None, ge=1, description="Rows per call; default 256")
    id: Texts | None = Field(None, description="The id column or columns, if named otherwise than the split's")
    match: Literal["id", "position"] | None = Field(None, description="`position` for a table without ids")

    @model_validator(mode="after")
    def _one_meaning(self) -> Self:
        if len(given := [key for key in OUTPUT_KEYS if getattr(self, key) is not None]) > 1:
            raise ValueError(f"{' and '.join(given)} are both given. Keep the one that says what the numbers are.")
        if self.call is not None and (self.path or self.data is not None):
            raise ValueError(f"`call` and `{'path' if self.path else 'data'}` are both given. Keep one of them.")
        if self.runs and (
            other := next((key for key in ("path", "call", "data") if getattr(self, key) is not None), None)
        ):
            raise ValueError(f"`runs` and `{other}` are both given. Keep one of them.")
        if any(run.path is None and run.data is None for run in self.runs or ()):
            raise ValueError("an entry of `runs` lacks the key `path`. Add it.")
        if odd := [level for level in self.quantiles or () if not 0 < level < 1]:
            raise ValueError(f"`quantiles` has the level {odd[0]:g}. Levels lie between 0 and 1: write 90% as 0.9.")
        return self

    @property
    def paths(self) -> list[str]:
        return [*(path for run in self.runs or () for path in run.paths), *super().paths]

    def relocated(self, move: Callable[[str], str]) -> Self:
        moved = super().relocated(move)
        return moved.model_copy(update={"runs": self.runs and [run.relocated(move) for run in self.runs]})

    def of_run(self, run: Source) -> Self:
        """The keys beside `runs` apply to each run, unless it has its own."""
        own = {key: getattr(run, key) for key in run.model_fields_set}
        return self.model_copy(update=own | {"runs": None, "where": self.where | run.where})

    @property
    def output_key(self) -> str | None:
        return next((key for key in OUTPUT_KEYS if getattr(self, key) is not None), None)

    @property
    def named_columns(self) -> list[str]:
        """The names and patterns of its outputs."""
        numbers = getattr(self, self.output_key) if self.output_key else None
        return names_in(self.label, numbers, *(self.quantiles or {}).values())

    @property
    def has_origin(self) -> bool:
        """False when the columns are in the split itself."""
        return bool(self.path or self.runs) or self.call is not None or self.data is not None


class Baseline(Predictions):
    """The model to compare with: its predictions, a snapshot of its metrics, earlier runs, or a constant."""

    snapshot: Name | None = Field(None, description="A JSON file that --model-eval-update-baseline writes")
    history: int | None = Field(None, ge=1, description="So many of the last passing runs in --model-eval-history")
    constant: bool = Field(False, description="`true` for the best answer that ignores the example")

    @property
    def is_stored(self) -> bool:
        """Whether it has metric values only."""
        return bool(self.snapshot or self.history)

    @property
    def has_outputs(self) -> bool:
        return not (self.is_stored or self.constant)

    @model_validator(mode="after")
    def _one_kind(self) -> Self:
        if not self.has_outputs and len(self.model_fields_set) > 1:
            raise ValueError(
                "a baseline is either a `snapshot` or predictions, or else `history` or `constant`. Remove the other "
                "keys."
            )
        if self.has_outputs and not (self.has_origin or self.named_columns or self.threshold is not None):
            raise ValueError(
                "the baseline would be the candidate itself. Give its `path`, its columns or a `snapshot`."
            )
        return self


class Dataset(Section):
    """The data, and what its columns mean."""

    splits: dict[str, SplitSource] = Field(min_length=1, description="Each split's source, by name")
    id: Texts | None = Field(None, description="The id column, or a list of them; default `id`, where there is one")
    label: Columns | None = Field(None, description="The truth; default `label`, or the only column")
    classes: Columns | None = Field(None, description="The classes in order, or a file with one per line")
    weight: Name | None = Field(None, description="A column of example weights")
    group: Name | None = Field(None, description="A column of rows that belong together: the unit of sampling noise")
    query: Name | None = Field(None, description="The query column of a ranking table")
    series: Name | None = Field(None, description="The column that names a forecast's series")
    time: Name | None = Field(None, description="The column with the date or step that is forecast")
    cutoff: Name | None = Field(None, description="In a backtest, the column with the last time that the model saw")

    @property
    def id_columns(self) -> list[str]:
        return self.id or ["id"]

    @property
    def forecast_keys(self) -> dict[str, str]:
        """The columns that together name a forecast's row, by their key."""
        return {key: name for key in ("series", "time", "cutoff") if (name := getattr(self, key))}


class Training(Section):
    splits: Texts | None = Field(None, description="Default: all but the evaluated split and those named test*")


class Evaluation(Section):
    split: Name | None = Field(None, description="May be left out when there is one split")


class Gate(Section):
    """Limits on one metric. All of them must hold."""

    metric: Name = Field(description="What is judged")
    name: Name | None = Field(None, description="The pytest item's name")
    min: Limit | None = Field(None, description="The lowest value allowed")
    max: Limit | None = Field(None, description="The highest value allowed")
    max_regression: Margin | None = Field(None, description="How much worse than the baseline it may be")
    max_relative_regression: Margin | None = Field(None, description="The same, as a share of the baseline")
    min_improvement: Margin | None = Field(None, description="How much better than the baseline it must be")
    max_gap: Margin | None = Field(None, description="How far apart the best and the worst slice may be")
    min_ratio: Share | None = Field(None, gt=0, description="The least that the lowest slice over the highest may be")
    weight: Name | None = Field(None, description="A column of weights for this gate, in place of `dataset.weight`")
    classes: Columns | None = Field(None, description="`all`, or a list: judge each class")
    slice: Texts | None = Field(
        None, description="Judge each value or combination of these columns, or with `*` any slice"
    )
    where: Where = Field({}, description="Judge only the examples with these values, or with `not`, without them")
    min_support: int = Field(0, ge=0, description="Classes and slices with fewer examples are not judged")
    fail_when: Literal["observed", "significant", "unproven"] = Field(
        "observed", description="Whether the measured value decides, or only evidence beyond sampling noise"
    )
    severity: Severity = Field("fail", description="`warn` reports without blocking")
    better: Literal["higher", "lower"] | None = Field(None, description="The direction of a metric that has none")

    @model_validator(mode="after")
    def _can_judge(self) -> Self:
        if not self.limits:
            raise ValueError(f"the gate on {self.metric} has no limit. Add one of {', '.join(LIMITS)}.")
        if self.min is not None and self.max is not None and self.min > self.max:
            raise ValueError(f"min {self.min:g} is above max {self.max:g}, so nothing could pass. Swap them.")
        for key in SLICE_LIMITS:
            if key in self.limits and not self.slice:
                raise ValueError(f"{key} compares slices. Add `slice` with the column to compare.")
        if ANY_SLICE in (self.slice or ()):
            self._can_search()
        if self.classes == []:
            raise ValueError("`classes` is empty, so nothing would be judged. Write `all` or name some.")
        return self

    def _can_search(self) -> None:
        if not self.searches_slices:
            raise ValueError('`slice: "*"` takes no other column. Name the columns to search under `explain.columns`.')
        if self.fail_when != "significant":
            raise ValueError("among all slices, some break any limit by chance. Add `fail_when: significant`.")
        for key in (*SLICE_LIMITS, "classes"):
            if getattr(self, key) is not None:
                raise ValueError(f'`{key}` cannot be judged with `slice: "*"`. Remove it, or name the slice\'s column.')

    @property
    def searches_slices(self) -> bool:
        return self.slice == [ANY_SLICE]

    @property
    def limits(self) -> dict[str, float]:
        return {key: bound for key in LIMITS if (bound := getattr(self, key)) is not None}


class Inspection(Section):
    """A per-example file beside the reports."""

    show: Literal["errors", "top_k", "top_frames", "text", "values", "gradients"] = Field(description="What to write")
    k: int | None = Field(None, ge=1, description="How many outputs or frames")
    columns: Texts | None = Field(None, description="The columns to write")
    dictionary: Name | None = Field(None, description="A file with the word of each index, one per line")
    delimited: bool = Field(True, description="Whether words are separated by spaces")
    probability: Name | None = Field(None, description="The column with each sequence's probability")


class Explain(Section):
    """The search for the slices behind a failed gate."""

    enabled: bool = Field(True, description="`false` turns explanations off")
    columns: Texts | None = Field(None, description="The columns to search; default: all but ids, truth and outputs")


class Fleet(Section):
    """The keys that make specs of a file. They are gone from each of those."""

    extends: Texts | None = Field(None, description="Files of shared settings. This one wins; gates and slices add up")
    matrix: dict[str, Texts] = Field({}, description="A spec for each combination; ${name} stands for the value")


class Spec(Fleet):
    """What to evaluate, and the limits that it must keep."""

    version: Annotated[int, Field(ge=1, le=1)] = Field(1, description="The version of the spec format")
    task: Name | None = Field(None, description="Without one, only leakage is checked")
    dataset: Dataset = Field(description="The data, and what its columns mean")
    training: Training | None = Field(None, description="The splits that the model learned from")
    evaluation: Evaluation | None = Field(None, description="The split that is judged")
    predictions: Annotated[
        Predictions | None, BeforeValidator(path_or_mapping, json_schema_input_type=str | Predictions)
    ] = Field(None, description="The candidate's outputs; default: the split's `prediction` column")
    baseline: Annotated[Baseline | None, BeforeValidator(path_or_mapping, json_schema_input_type=str | Baseline)] = (
        Field(None, description="The model to compare with")
    )
    options: dict[str, Any] = Field({}, description="The task's own settings")
    slices: list[Texts] = Field([], description="Columns, or lists of columns, to report by")
    bins: dict[str, list[float]] = Field({}, description="Rising edges that cut a numeric column into slices")
    metrics: list[Name] = Field([], description="Metrics to report beyond the default suite")
    gates: list[Gate] = Field([], max_length=5000, description="The limits")
    confidence: float = Field(0.95, ge=0.5, lt=1, description="Of all `significant` comparisons together")
    leakage: Leakage | None = Field(None, description="Checks for evaluated examples in the training splits")
    explain: Annotated[Explain | None, BeforeValidator(switch_or_mapping, json_schema_input_type=bool | Explain)] = (
        Field(None, description="The search for the slices behind a failed gate")
    )
    inspect: list[Inspection] = Field([], description="Per-example files to write beside the reports")

    @model_validator(mode="before")
    @classmethod
    def _time_check_has_column(cls, tree: Any) -> Any:
        """A forecast has named its column of times already."""
        match tree:
            case {"dataset": {"time": str(column)}, "leakage": {"time": str() | dict() as check} as checks}:
                return tree | {"leakage": {**checks, "time": {"column": column} | switch_or_mapping(check)}}
        return tree

    @model_validator(mode="after")
    def _edges_rise(self) -> Self:
        for column, edges in self.bins.items():
            if not edges or any(low >= high for low, high in pairwise(edges)):
                raise ValueError(f"the `bins` of {column} must be a list of rising numbers, such as [18, 40, 65].")
        return self
