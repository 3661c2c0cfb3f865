"""What a metric is, and how its one spelling, `name[_average][@parameter]`, is read."""

from collections.abc import Callable, Iterable, Iterator, Sized
from dataclasses import dataclass
from typing import Literal

import numpy as np

from pytest_modeleval.core.arrays import Floats
from pytest_modeleval.core.errors import InputError, shown
from pytest_modeleval.core.results import Direction
from pytest_modeleval.metrics.sums import Count, Sums
from pytest_modeleval.metrics.synonyms import metric_hint
from pytest_modeleval.metrics.tally import Evidence, Tally

Formula = Callable[..., Floats]
UNIT_RANGE = (0.0, 1.0)
NON_NEGATIVE = (0.0, np.inf)
UNBOUNDED = (-np.inf, np.inf)


@dataclass(frozen=True)
class Parameter:
    """What follows the `@`: `symbol` stands for it in docs, and `prefix` is text such as `recall=`.

    `defaults` values are in the default suite. With `in_evidence` the value goes to the evidence, not the formula.
    """

    symbol: str
    bounds: tuple[float, float]
    defaults: tuple[float, ...] = ()
    whole: bool = False
    prefix: str = ""
    in_evidence: bool = False

    def read(self, text: str) -> float | None:
        try:
            value = float(text.removeprefix(self.prefix))
        except ValueError:
            return None
        if not self.bounds[0] <= value <= self.bounds[1] or (self.whole and not value.is_integer()):
            return None
        return int(value) if self.whole else value


@dataclass(frozen=True)
class NoiseTraits:
    """What the tests of sampling noise may know of a metric. They never look at its name."""

    # The value is the root of a mean. Its spread is then that of the mean, which outliers do not distort.
    root_of_mean: bool = False
    # The value is a total, which grows with the number of examples.
    additive: bool = False
    # By up to how many standard errors noise alone lifts the value, and whether it lifts two models' about equally.
    bias: float = 0
    bias_cancels: bool = False
    # For a plain mean over the classes: the values that are averaged, from the same tally.
    mean_of: Formula | None = None
    # For a metric of sums that does not rest on all examples alike: from the tally of some units and that of the
    # whole, their share of each class's denominator. NaN for a class that does not count.
    shares: Callable[[Sums, Sums], Floats] | None = None
    # For a metric of ranked scores: each example's influence on it, which saves resampling.
    influence: Callable[..., tuple[Floats, Floats]] | None = None
    # For a quantile of the first array of `Rows`: which one.
    quantile: float | None = None
    # The value describes the evaluation set itself, so it has no noise and is the same for every model.
    is_of_the_data: bool = False

    @property
    def is_extreme(self) -> bool:
        return self.quantile in (0, 1)


# The best point of a curve is better on few examples than on many.
BEST_POINT = NoiseTraits(bias=0.5, bias_cancels=True)


@dataclass(frozen=True, eq=False)
class Metric:
    """One registry entry, which drives validation, the metric reference and the property tests.

    `evidence` takes a model's data, and raises `NotApplicable` if that lacks what it needs. Metrics with the same
    `evidence` function share one tally. `overall` turns the tally into shape (groups,) and `per_class` into (groups,
    classes), with NaN where the value is undefined; `undefined` says when that is.
    """

    name: str
    summary: str
    evidence: Callable[..., Evidence]
    overall: Formula | None = None
    per_class: Formula | None = None
    better: Direction | None = "higher"
    bounds: tuple[float, float] = UNIT_RANGE
    parameter: Parameter | None = None
    undefined: str = "there are no examples with weight"
    default: bool = True
    weighted: bool = True
    # It is usually read as a percentage, though it can pass 1.
    is_rate: bool = False
    # It looks at which classes were chosen, and not at the numbers behind that.
    judges_decisions: bool = False
    # What `min_support` counts for the overall value. `rarer` is the rarer side of a class, and holds per class too.
    support: Literal["examples", "positives", "negatives", "rarer"] = "examples"
    noise: NoiseTraits = NoiseTraits()
    # How the tallies of partitions come together. Evidence that is `gathered` whole can be `joined`.
    merging: Literal["tallies", "score ranges", "gathered"] = "tallies"
    # Whether reports name the classes that its averages leave out for having no value.
    averages_skip_undefined: bool = False
    # Where `per_class` needs other evidence than `overall`.
    class_evidence: Callable[..., Evidence] | None = None
    # The evidence takes this column's numbers in place of the model's data.
    column: str | None = None
    # The evidence also takes `cells`, an array for each of these columns of the split.
    further_columns: tuple[str, ...] = ()
    # The evidence also takes `baselines`, the data of each run of the baseline, which so has no value of its own.
    compares_models: bool = False
    # The examples of a group count together, so they must be in one partition.
    pools_groups: bool = False

    @property
    def pattern(self) -> str:
        return f"{self.name}@{self.parameter.prefix}{self.parameter.symbol}" if self.parameter else self.name


@dataclass(frozen=True)
class Request:
    """A metric with its parameter's value."""

    metric: Metric
    at: float | None = None

    @property
    def name(self) -> str:
        parameter = self.metric.parameter
        return f"{self.metric.name}@{parameter.prefix}{self.at:.12g}" if parameter else self.metric.name

    @property
    def evidence_arguments(self) -> tuple[float | None, ...]:
        return (self.at,) if self.metric.parameter and self.metric.parameter.in_evidence else ()

    def evidence_function(self, per_class: bool = False) -> Callable[..., Evidence]:
        return (per_class and self.metric.class_evidence) or self.metric.evidence

    def compute(self, tally: Tally, per_class: bool = False) -> Floats:
        return self._apply(self.metric.per_class if per_class else self.metric.overall, tally)

    def averaged_values(self, tally: Tally) -> Floats:
        return self._apply(self.metric.noise.mean_of, tally)

    def _apply(self, formula: Formula | None, tally: Tally) -> Floats:
        assert formula is not None
        takes_parameter = self.metric.parameter and not self.evidence_arguments
        with np.errstate(all="ignore"):
            values = formula(tally, self.at) if takes_parameter else formula(tally)
        return np.where(np.isfinite(values), values, np.nan)


def _count(data: Sized) -> Count:
    return Count(len(data))


EXAMPLES = Metric(
    "examples",
    "The number of examples, without those of weight 0",
    _count,
    lambda sums: sums["count"],
    better=None,
    bounds=NON_NEGATIVE,
    default=False,
    noise=NoiseTraits(additive=True, is_of_the_data=True),
)


class Registry:
    """The metrics of one task. `hints` answers the names for which no synonym would be enough."""

    def __init__(self, metrics: Iterable[Metric], hints: dict[str, str] | None = None) -> None:
        self._metrics = [*metrics, EXAMPLES]
        self._hints = hints or {}

    def __iter__(self) -> Iterator[Metric]:
        return iter(self._metrics)

    def default_requests(self) -> list[Request]:
        return [
            Request(metric, at)
            for metric in self._metrics
            if metric.default
            for at in (metric.parameter.defaults if metric.parameter else (None,))
        ]

    def request(self, spelling: str) -> Request:
        name, at_sign, argument = spelling.replace(" ", "").partition("@")
        namesakes = [metric for metric in self._metrics if metric.name == name]
        for metric in namesakes:
            parameter = metric.parameter
            if parameter is None and not at_sign:
                return Request(metric)
            if parameter and at_sign and argument.startswith(parameter.prefix):
                if (value := parameter.read(argument)) is not None:
                    return Request(metric, value)
                kind = "whole number" if parameter.whole else "number"
                low, high = parameter.bounds
                raise InputError(f"in {shown(spelling)}, {parameter.symbol} must be a {kind} from {low:g} to {high:g}.")
        if namesakes:
            forms = " or ".join(metric.pattern for metric in namesakes)
            raise InputError(f"unknown metric {shown(spelling)}. Write it as {forms}.")
        patterns = [metric.pattern for metric in self._metrics]
        hint = self._hints.get(name) or metric_hint(spelling, patterns)
        raise InputError(f"unknown metric {shown(spelling)}. {hint}")
