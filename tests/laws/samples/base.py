from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any

from pytest_modeleval.metrics.registry import Request
from pytest_modeleval.tasks import task_named

# In German spelling these are 1.500 and 812,125, which only the first example's 1.234,5 settles.
WEIGHTS = (0.0, 750.0, 1000.0, 1500.0, 812.125)
FIRST_WEIGHT = 1234.5


@dataclass(frozen=True)
class Names:
    """How numbered things are spelt. All spellings keep the order of the numbers, by which some ties are broken."""

    id_pattern: str = "{kind:.1}{high:03}{low:02}"
    classes: tuple[str, ...] = ("ant", "bee", "café", "dog", "eel", "fox")

    def id(self, kind, number):
        return self.id_pattern.format(kind=kind, high=number // 10, low=number % 10)


@dataclass(frozen=True)
class Example:
    number: int
    truth: Any
    candidate: Any
    baseline: Any
    part: str
    weight: float
    group: int


class Sample(ABC):
    """Draws a task's examples and writes them as rows. Few distinct values are drawn, so that ties are common."""

    # The column that names an example.
    key = "id"

    def __init__(self, task, random):
        self.task = task
        self.random = random

    @abstractmethod
    def draw_truth(self, number):
        """Only example 1 may have the last class, which is therefore rare."""

    @abstractmethod
    def draw_output(self, truth): ...

    @abstractmethod
    def perfect_output(self, truth): ...

    @abstractmethod
    def truth_rows(self, truth, names): ...

    @abstractmethod
    def output_rows(self, output, names): ...

    def keys(self, names):
        """The spec's `options`, the `outputs` keys of its predictions, and the `classes` that it may declare."""
        return {}

    def requests(self):
        """Every metric of the task."""
        return [Request(metric, _value_for(metric.parameter)) for metric in task_named(self.task).metrics]

    def requests_of_one_model(self):
        return [request for request in self.requests() if not request.metric.compares_models]

    def examples(self, count):
        return [self._example(number, count) for number in range(count)]

    def _example(self, number, count):
        truth = self.draw_truth(number)
        return Example(
            number,
            truth,
            self.draw_output(truth),
            self.draw_output(truth),
            part="rare" if number == 2 else self.random.choice(["north", "south"]),
            weight=self.random.choice(WEIGHTS) if number else FIRST_WEIGHT,
            group=self.random.randrange(count),
        )

    def tables(self, examples, names):
        """The rows of the split, the predictions and the baseline."""
        tables = {"test": [], "predictions": [], "baseline": []}
        for example in examples:
            key = {self.key: names.id("video", example.number)}
            traits = {"part": example.part, "w": example.weight, "owner": names.id("user", example.group)}
            tables["test"] += [key | row | traits for row in self.truth_rows(example.truth, names)]
            tables["predictions"] += [key | row for row in self.output_rows(example.candidate, names)]
            tables["baseline"] += [key | row for row in self.output_rows(example.baseline, names)]
        return tables

    def spec(self, sources, names, declared=True, **dataset):
        """It names every metric, so one that cannot be computed is an error."""
        keys = self.keys(names)
        splits = {name: sources[name] for name in ("train", "test") if name in sources}
        return {
            "task": self.task,
            "dataset": {"splits": splits, "classes": keys.get("classes") if declared else None, **dataset},
            "evaluation": {"split": "test"},
            "predictions": sources["predictions"] | keys.get("outputs", {}),
            "baseline": sources.get("baseline"),
            "options": keys.get("options", {}),
            "metrics": [request.name for request in self.requests()],
        }


def _value_for(parameter):
    if parameter is None:
        return None
    return 2 if parameter.whole else 0.3


def draw_class(random, count, number):
    return count - 1 if number == 1 else random.randrange(max(count - 1, min(count, 2)))
