"""What an evaluation found, as plain records."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from math import isclose
from typing import Any, Literal

from pytest_modeleval.core.errors import suggestion
from pytest_modeleval.core.figures import Figure

Outcome = Literal["passed", "skipped", "warned", "failed", "error"]
Direction = Literal["higher", "lower", "zero"]
CheckKind = Literal["suite", "gate", "leakage", "policy"]
Interval = tuple[float | None, float | None]

_BEST_TO_WORST: tuple[Outcome, ...] = ("passed", "warned", "failed", "error")


def worst(outcomes: Iterable[Outcome]) -> Outcome:
    """The outcome of a whole. A skipped part counts as passed."""
    return max((o for o in outcomes if o != "skipped"), key=_BEST_TO_WORST.index, default="passed")


def badness(value: float, direction: Direction | None) -> float:
    return abs(value) if direction == "zero" else -value if direction == "higher" else value


def matrix_label(values: Mapping[str, str]) -> str:
    return "-".join(values.values())


def matrix_suffix(values: Mapping[str, str]) -> str:
    return f"[{matrix_label(values)}]" if values else ""


def digits(value: float | None, signed: bool = False) -> str:
    """A value as every report shows it: four decimals, but four digits of a small one and six of a large one."""
    if value is None:
        return "undefined"
    sign = "+" if signed else ""
    size = abs(value)
    if 0 < size < 0.1 or size >= 1e15:
        return format(value, sign + ".4g")
    decimals = 0 if size >= 100 and size % 1 == 0 else min(4, max(0, 6 - len(f"{size:.0f}")))
    return format(value, f"{sign},.{decimals}f")


def interval_words(interval: Interval | None, spelt: Callable[[float], str]) -> str:
    low, high = (None if end is None else spelt(end) for end in interval or (None, None))
    if low is None:
        return "" if high is None else f"at most {high}"
    return f"at least {low}" if high is None else f"{low} to {high}"


def percentage(confidence: float) -> str:
    """With two digits of what it lacks of 100%."""
    return f"{100 - float(f'{100 - confidence * 100:.2g}'):.10g}%"


@dataclass(slots=True)
class MetricValue:
    """One metric on one class and slice. None is undefined; an interval's open end is None.

    An interval has a confidence of its own only where that is not the spec's.
    Where a model has several runs, its value is the mean of those in `runs` or `baseline_runs`.
    The slice's values in the `withheld` columns are row content, so `scope` does not tell them.
    """

    metric: str
    class_name: str | None
    slice: dict[str, str]
    value: float | None
    baseline: float | None
    support: int
    interval: Interval | None = None
    difference_interval: Interval | None = None
    interval_confidence: float | None = None
    difference_confidence: float | None = None
    runs: list[float | None] | None = None
    baseline_runs: list[float | None] | None = None
    is_gated: bool = False
    withheld: tuple[str, ...] = ()

    @property
    def difference(self) -> float | None:
        if self.value is None or self.baseline is None:
            return None
        # A snapshot keeps 13 digits.
        return 0.0 if isclose(self.value, self.baseline, rel_tol=1e-12) else self.value - self.baseline

    @property
    def scope(self) -> str:
        """The class and slice in words; empty for the whole data."""
        parts = [] if self.class_name is None else [f"class {self.class_name}"]
        told = {column: "…" if column in self.withheld else value for column, value in self.slice.items()}
        return ", ".join(parts + [f"{column}={value or '(empty)'}" for column, value in told.items()])

    @property
    def revealed(self) -> "MetricValue":
        """For the HTML report, which may hold row content."""
        return replace(self, withheld=()) if self.withheld else self

    @property
    def subject(self) -> str:
        return f"{self.metric} for {self.scope}" if self.scope else self.metric


@dataclass(slots=True)
class Finding:
    """One limit of a gate, held against one value. `excess` is how far it is past the limit; negative within it.

    Between slices, `measured` is the worst slice and `rival` the best. `interval` is that of what the limit judges: the
    value, the change, the gap or the ratio. `over_runs` says that the noise includes the spread between runs.
    """

    measured: MetricValue
    limit: str
    bound: float
    outcome: Outcome
    excess: float | None = None
    p_value: float | None = None
    within_noise: bool | None = None
    rival: MetricValue | None = None
    interval: Interval | None = None
    confidence: float | None = None
    over_runs: bool = False

    @property
    def disparity(self) -> tuple[str, float]:
        """What is judged between the slice and its rival, and its size."""
        low, high = sorted(row.value or 0 for row in (self.measured, self.rival or self.measured))
        return ("ratio", low / high) if self.limit == "min_ratio" else ("gap", high - low)


@dataclass
class Check:
    """The verdict on one item. `details` is a traceback, which only the terminal shows.

    `unjudged` counts the classes and slices of a gate that had too few examples to be judged.
    """

    kind: CheckKind
    name: str
    outcome: Outcome
    message: str
    line: int | None = None
    count: int | None = None
    findings: list[Finding] = field(default_factory=list)
    details: str = ""
    unjudged: int = 0


@dataclass
class Explanation:
    """A slice that accounts for a `share` of the regression, or else of the errors, behind the failed `checks`.

    `where` gives each column's value, or the ends `from` and `below` of its range. `p_value` allows for the search.
    """

    measured: MetricValue
    where: dict[str, str | dict[str, float | str]]
    share: float
    p_value: float
    is_of_regression: bool
    checks: list[str]

    @property
    def portion(self) -> str:
        size = "all" if self.share >= 1 else f"{min(self.share, 0.99):.0%}" if self.share >= 0.01 else "under 1%"
        return f"{size} of the {'regression' if self.is_of_regression else 'errors'}"


@dataclass
class InputFile:
    """A source that was read. `role` is a split's name, `predictions` or `baseline`.

    `digest` is the SHA-256 of a file that holds a model's outputs.
    """

    role: str
    path: str
    rows: int
    files: int = 1
    size: int = 0
    digest: str | None = None


@dataclass
class Sheet:
    """A file for the spec's report folder: CSV under a header, or without one, a line of text per row."""

    file_name: str
    header: Sequence[str] | None
    rows: Callable[[], Iterable[Sequence[object]]]


@dataclass
class SpecResult:
    """Everything known about one spec. `result["accuracy"]` and `result["recall", "rose"]` give values.

    `matrix` has the values of a matrix's spec. `options` has those of the task's that change what its metrics mean.
    `alerts` are notes that belong beside the verdict.
    """

    path: str
    task: str | None = None
    unit: str = "row"
    examples: int = 0
    has_baseline: bool = False
    confidence: float = 0.95
    metrics: list[MetricValue] = field(default_factory=list)
    checks: list[Check] = field(default_factory=list)
    directions: dict[str, Direction] = field(default_factory=dict)
    headline: list[str] = field(default_factory=list)
    class_headline: list[str] = field(default_factory=list)
    figures: list[Figure] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    alerts: list[str] = field(default_factory=list)
    explanations: list[Explanation] = field(default_factory=list)
    inputs: list[InputFile] = field(default_factory=list)
    fingerprint: str | None = None
    batches: int = 1
    matrix: dict[str, str] = field(default_factory=dict)
    options: dict[str, Any] = field(default_factory=dict)
    sheet_names: list[str] = field(default_factory=list)
    sheets: list[Sheet] = field(default_factory=list, repr=False, compare=False)

    @property
    def outcome(self) -> Outcome:
        return worst(check.outcome for check in self.checks)

    @property
    def file(self) -> str:
        """`path` without a matrix's values or a test's name."""
        return self.path.removesuffix(matrix_suffix(self.matrix)).partition("::")[0]

    def to_dict(self) -> dict[str, Any]:
        """Its entry in `results.json`."""
        from pytest_modeleval.report.records import spec_record

        return spec_record(self)

    def find(self, metric: str, class_name: object = None, **slice_values: str) -> MetricValue:
        wanted = (metric, None if class_name is None else str(class_name), slice_values)
        for row in self.metrics:
            if (row.metric, row.class_name, row.slice) == wanted:
                return row
        if errors := [check.message for check in self.checks if check.kind == "suite" and check.outcome == "error"]:
            raise KeyError(f"{metric} was not computed: {errors[0]}")
        if scopes := [row.scope or "the whole data" for row in self.metrics if row.metric == metric]:
            raise KeyError(f"{metric} has no such value. It has one for: {'; '.join(scopes[:10])}")
        raise KeyError(f"{metric} was not computed. {suggestion(metric, {r.metric for r in self.metrics}, 'metrics')}")

    def __getitem__(self, key: str | tuple[str, object]) -> float | None:
        return (self.find(key) if isinstance(key, str) else self.find(*key)).value

    def __repr__(self) -> str:
        from pytest_modeleval.report.notebook import as_text

        return as_text(self)

    def _repr_html_(self) -> str:
        from pytest_modeleval.report.notebook import as_html

        return as_html(self)


@dataclass
class RunResult:
    """All specs of one pytest run. `problems` are faults of the run itself, such as an interrupt."""

    specs: list[SpecResult]
    problems: list[str] = field(default_factory=list)

    @property
    def outcome(self) -> Outcome:
        return "error" if self.problems else worst(spec.outcome for spec in self.specs)
